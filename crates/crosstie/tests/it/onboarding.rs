//! The onboarding example, as a new user meets it.

use crate::cli::follow_up;
use crate::cli::terminal::Terminal;
use crate::harness::{Output, Project, TaskJson};

/// `demo`, with the project as its place for temporary folders.
fn demo(project: &Project, args: &[&str]) -> tokio::process::Command {
    let mut command = project.command(&[&["demo"], args].concat());
    command.env("TMPDIR", project.as_ref()).env("NO_COLOR", "1");
    command
}

#[tokio::test]
async fn without_a_terminal_the_demo_plays_the_person_and_leaves_nothing_behind() {
    let project = Project::empty();
    Output::of(&mut demo(&project, &[]))
        .await
        .exits(0)
        .prints(&[
            "plays your part",
            "Handing over to HR",
            "Setting up e-mail for Ada Lovelace",
            "Which floor should Ada Lovelace sit on?",
            "office.order_laptop",
            "approved by operator",
            "badge.pdf",
            "1 laptop order",
        ]);
    let task = Output::of(&mut demo(&project, &["--json"])).await.json();
    assert_eq!(task.state(), "COMPLETED");
    assert_eq!(std::fs::read_dir(&project).unwrap().count(), 0);
}

#[tokio::test]
async fn on_a_terminal_the_person_answers_and_rules() {
    for (ruling, outcome) in [("y", "1 laptop order"), ("n", "0 laptop orders")] {
        let project = Project::empty();
        let mut terminal = Terminal::run(demo(&project, &[]));
        terminal.shows("Your answer").await;
        terminal.enter("roof");
        terminal.shows("Approve").await;
        terminal.enter(ruling);
        terminal.shows(outcome).await;
        assert_eq!(terminal.exit_code().await, Some(0));
        assert!(terminal.screen().contains(r#"answered "roof""#));
    }
}

#[tokio::test]
async fn the_starter_runs_to_the_end_with_one_laptop() {
    let project = Project::empty();
    project.run(&["init"]).await.exits(0);
    project.configure(&project.read("crosstie.yaml"));
    let server = project.serve().await;
    let project = &server.project;

    let sent = project
        .run(&["send", "onboarding", "Ada Lovelace", "--json"])
        .await;
    let task = sent.exits(3).json();
    // The approval and the question come at about the same time.
    server
        .agent("onboarding")
        .wait_for(&task, "INPUT_REQUIRED")
        .await;
    let asked = project
        .run(&["send", "onboarding", "--task", task.id()])
        .await;
    let asked = asked
        .exits(3)
        .prints(&["Which floor should Ada Lovelace sit on?"]);
    let answered = follow_up(project, &asked, "3").await.exits(3);
    assert_eq!(project.read("records/laptops.jsonl"), "");

    let item = server.next_item().await;
    project
        .run(&["approve", item["id"].as_str().unwrap()])
        .await
        .exits(0);
    let done = follow_up(project, &answered, "").await.exits(0);
    done.prints(&["PO-5001", "3-01"]).notes("Saved badge.pdf");
    assert!(
        std::fs::read(project.path("badge.pdf"))
            .unwrap()
            .starts_with(b"%PDF")
    );
    assert_eq!(project.read("records/laptops.jsonl").lines().count(), 1);

    let shown = project.run(&["tasks", "show", task.id()]).await;
    shown.prints(&[
        "├─ it  completed",
        "office.order_laptop (irreversible)",
        r#"answered "3""#,
    ]);
}
