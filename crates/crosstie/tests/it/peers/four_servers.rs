//! The onboarding example, with each department on a server of its own.

use serde_json::{Value, json};

use super::only_task;
use crate::harness::{Server, TaskJson, text, until};

const NAMES: [&str; 4] = ["onboarding", "hr", "it", "facilities"];

fn example(path: &str) -> String {
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");
    std::fs::read_to_string(format!("{examples}/{path}/crosstie.yaml")).unwrap()
}

/// Starts a server of the example on a free port. It finds the `departments` where they are.
async fn start(name: &str, departments: &[&Server]) -> Server {
    let mut config = example(&format!("four-servers/{name}"));
    let place = NAMES.iter().position(|known| *known == name).unwrap();
    config = config.replace(&format!("127.0.0.1:740{place}"), "127.0.0.1:0");
    for (place, department) in (1..).zip(departments) {
        config = config.replace(&format!("http://127.0.0.1:740{place}"), &department.url);
    }
    Server::start(&config).await
}

#[test]
fn the_agents_are_those_of_the_single_server_but_for_their_retries() {
    let single: Value = serde_saphyr::from_str(&example("onboarding")).unwrap();
    for name in NAMES {
        let config = example(&format!("four-servers/{name}"));
        let lines = config.lines().filter(|line| !line.contains("retry:"));
        let own: Value = serde_saphyr::from_str(&lines.collect::<Vec<_>>().join("\n")).unwrap();
        assert_eq!(own["agents"], json!({name: single["agents"][name]}));
    }
}

#[tokio::test]
async fn it_survives_a_kill_of_each_server_with_one_laptop_ordered() {
    let mut hr = start("hr", &[]).await;
    let mut it = start("it", &[]).await;
    let mut facilities = start("facilities", &[]).await;
    let mut coordinator = start("onboarding", &[&hr, &it, &facilities]).await;
    let onboarding = coordinator.agent("onboarding");

    hr.kill().await;
    let task = onboarding.start(text("Ada Lovelace")).await;
    until("HR to be missed", || coordinator.log().contains(&hr.url)).await;
    hr.restart().await;

    let asked = onboarding.wait_for(&task, "INPUT_REQUIRED").await;
    assert_eq!(
        asked.status_text(),
        "Peer `facilities` asks: Which floor should Ada Lovelace sit on?"
    );
    facilities.kill().await;
    let mut floor = text("3");
    floor["taskId"] = task.id().into();
    onboarding.start(floor).await;
    onboarding.wait_for(&task, "AUTH_REQUIRED").await;
    let item = it.next_item().await;
    it.restart().await;
    facilities.restart().await;

    coordinator.kill().await;
    it.rule(&item, "approve", json!({})).await;
    coordinator.restart().await;

    let done = onboarding.wait_for(&task, "COMPLETED").await;
    assert_eq!(done.result_data()["laptop_order"], "PO-5001");
    assert_eq!(done.result_data()["desk"], "3-01");
    let badge = done["artifacts"][1]["parts"].as_array().unwrap();
    assert!(badge.iter().any(|part| part["filename"] == "badge.pdf"));
    assert_eq!(it.project.read("records/laptops.jsonl").lines().count(), 1);
    for (server, name) in [&coordinator, &hr, &it, &facilities].into_iter().zip(NAMES) {
        only_task(server, name).await;
    }
}
