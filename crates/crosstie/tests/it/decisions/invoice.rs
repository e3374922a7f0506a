//! The invoice example.

use crosstie::example::invoice::{ACCOUNTANT, ACCOUNTANT_URL, AGREED, CONFIG, DISPUTED};
use serde_json::json;

use super::result;
use crate::harness::{Output, Project, Server, TaskJson};

#[tokio::test]
async fn the_demo_pays_one_invoice_unasked_and_holds_the_disputed_one() {
    let project = Project::empty();
    let demo = async |args: &[&str]| {
        let mut command = project.command(&[&["demo", "invoice"], args].concat());
        command.env("TMPDIR", project.as_ref()).env("PATH", "");
        Output::of(&mut command).await.exits(0)
    };
    let told = demo(&[]).await.prints(&[
        "decision vat (quorum of 2): 950\n",
        "decision vat (quorum of 2): 1520, with dissent",
        "accountant  560  outvoted",
        "approved by operator",
        "2 payments",
    ]);
    assert_eq!(told.stdout.matches("Approve?").count(), 1);
    let task = demo(&["--json"]).await.json();
    assert_eq!(result(&task)["dissenters"], json!(["accountant"]));
    assert_eq!(std::fs::read_dir(&project).unwrap().count(), 0);
}

#[tokio::test]
async fn what_is_paid_comes_from_the_pdf() {
    let peer = Server::start(&ACCOUNTANT.replace(":7401", ":0")).await;
    let server = Server::start(&CONFIG.replace(ACCOUNTANT_URL, &peer.url)).await;
    let send = async |pdf: String| {
        server.project.write("invoice.pdf", pdf);
        let args = ["send", "invoice", "--file", "invoice.pdf", "--json"];
        server.project.run(&args).await.json()
    };
    let text = |pdf: &[u8]| String::from_utf8(pdf.to_vec()).unwrap();

    let cheaper = text(AGREED.1).replace("50.00", "20.00");
    let paid = send(cheaper.replace("59.50", "23.80")).await;
    assert_eq!(result(&paid)["cents"], 2380);
    let wrong = send(cheaper).await;
    assert_eq!(wrong.state(), "REJECTED");
    assert!(wrong.status_text().contains("should be 380 cents"));
    let broken = send("not a PDF".into()).await;
    assert!(broken.status_text().contains("not a readable PDF"));
    assert_eq!(send(text(DISPUTED.1)).await.state(), "AUTH_REQUIRED");
    let payments = server.project.read("records/payments.jsonl");
    assert_eq!(payments.lines().count(), 1);
}
