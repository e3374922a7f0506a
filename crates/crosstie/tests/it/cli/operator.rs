//! `tasks`, `inbox` and the rulings.

use serde_json::json;

use super::{AGENTS, follow_up, start};
use crate::harness::{Output, Project, Server, TaskJson, soon, text, until};

#[tokio::test]
async fn tasks_are_listed_by_filter_and_across_pages() {
    let server = Server::start(AGENTS).await;
    let run = async |args: &[&str]| {
        server
            .project
            .run(&[&["tasks", "list"], args].concat())
            .await
    };
    run(&[]).await.exits(0).prints(&["no such tasks"]);
    let echo = server.agent("echo");
    futures::future::join_all((0..105).map(|_| echo.send(text("x")))).await;
    let failed = server.agent("failing").send(text("x")).await;

    let all = run(&["--limit", "1000", "--json"]).await.json();
    assert_eq!(all.as_array().unwrap().len(), 106);
    let first = run(&[]).await.notes("50 of 106");
    assert_eq!(first.stdout.lines().count(), 51);
    let context = failed["contextId"].as_str().unwrap();
    for filter in [
        ["--state", "failed"],
        ["--agent", "failing"],
        ["--context", context],
    ] {
        let listed = run(&filter)
            .await
            .prints(&[failed.id(), "failing", "local"]);
        assert_eq!(listed.stdout.lines().count(), 2);
    }
    run(&["--state", "sleepy"])
        .await
        .exits(2)
        .notes("input-required");
}

#[tokio::test]
async fn a_task_is_watched_across_a_restart_until_it_is_canceled() {
    let mut server = Server::start(AGENTS).await;
    let task = server.agent("asking").send(text("x")).await;
    let mut watch = start(&server.project, &["tasks", "watch", task.id()]);
    until("the question", || {
        server.project.read("out").contains("Which color?")
    })
    .await;
    server.restart().await;

    let project = &server.project;
    let cancel = ["tasks", "cancel", task.id()];
    project.run(&cancel).await.exits(0).prints(&["canceled"]);
    assert_eq!(soon(watch.wait()).await.unwrap().code(), Some(1));
    assert!(project.read("out").contains("canceled"));
    project
        .run(&cancel)
        .await
        .exits(1)
        .notes("already canceled");
    let ended = project.run(&["tasks", "watch", task.id(), "--json"]).await;
    assert_eq!(ended.exits(1).json()["task"].state(), "CANCELED");
    for command in ["show", "watch", "cancel"] {
        project.run(&["tasks", command, ""]).await.exits(2);
        project
            .run(&["tasks", command, "no/such?task"])
            .await
            .exits(1)
            .notes("no/such?task");
    }
}

#[tokio::test]
async fn an_approval_is_given_once_or_denied_with_its_reason() {
    let server = Server::start(AGENTS).await;
    let project = &server.project;
    project
        .run(&["inbox"])
        .await
        .exits(0)
        .prints(&["Nothing waits"]);
    for (verdict, code) in [("approve", 0), ("deny", 1)] {
        let sent = project.run(&["send", "paying", verdict]).await.exits(3);
        let item = project.run(&["inbox", "--json"]).await.json()[0].take();
        assert_eq!(item["kind"], "approval");
        let id = item["id"].as_str().unwrap();
        let (arguments, command) = (json!({"key": verdict}), format!("crosstie {verdict} {id}"));
        let inbox = project.run(&["inbox"]).await;
        inbox.prints(&["tools.irreversible", &arguments.to_string(), &command]);

        project
            .run(&["retry", id])
            .await
            .exits(1)
            .notes("approve or deny");
        project
            .run(&[verdict, id, "--reason", "the budget"])
            .await
            .exits(0);
        follow_up(project, &sent, "").await.exits(code);
        project.run(&["approve", id]).await.exits(1);
        let shown = project
            .run(&["tasks", "show", item["task_id"].as_str().unwrap()])
            .await;
        shown.prints(&["approval of tools.irreversible", "by operator: the budget"]);
    }
    assert_eq!(project.calls("irreversible"), ["approve"]);
}

#[tokio::test]
async fn an_unknown_outcome_is_settled_or_retried() {
    let mut server = Server::start(AGENTS).await;
    let agent = server.agent("writing");
    let (settled, retried) = (agent.start(text("a")).await, agent.start(text("b")).await);
    until("both calls", || server.project.calls("write").len() == 2).await;
    server.restart().await;
    let project = &server.project;
    project.write("go", "");

    for (task, ruling, result) in [
        (
            &settled,
            &["settle", "--result", r#"{"key": "by hand"}"#][..],
            "by hand",
        ),
        (&retried, &["retry"], "b"),
    ] {
        agent.wait_for(task, "AUTH_REQUIRED").await;
        let inbox = server.inbox().await;
        let item = inbox.iter().find(|item| item["task_id"] == task.id());
        let id = item.unwrap()["id"].as_str().unwrap();
        project
            .run(&["inbox"])
            .await
            .prints(&["unknown_outcome", &format!("settle {id}")]);
        project
            .run(&["approve", id])
            .await
            .exits(1)
            .notes("settle, retry or deny");
        project.run(&[ruling, &[id]].concat()).await.exits(0);
        assert_eq!(
            agent.wait_for(task, "COMPLETED").await.result_data()["key"],
            result
        );
    }
    assert_eq!(project.calls("write")[2..], ["b"]);
    let shown = project.run(&["tasks", "show", settled.id()]).await;
    shown.prints(&["tools.write (write)", "restarted", "settled as", "by hand"]);
}

#[tokio::test]
async fn the_server_is_found_by_its_section_alone_or_by_url_and_token() {
    let server = Server::start(AGENTS).await;
    let broken = server
        .project
        .read("crosstie.yaml")
        .replace("paid", "${NEVER_SET_ANYWHERE}");
    server.project.write("crosstie.yaml", broken);
    server
        .project
        .run(&["inbox", "--url", &server.url])
        .await
        .exits(0);

    let elsewhere = Project::empty();
    let config = server.project.path("crosstie.yaml");
    let (config, url, token) = (config.to_str().unwrap(), &server.url, server.token());
    elsewhere.run(&["inbox", "--config", config]).await.exits(0);
    elsewhere
        .run(&["inbox", "--url", url, "--token", &token])
        .await
        .exits(0);
    let mut by_variable = elsewhere.command(&["inbox", "--url", url]);
    Output::of(by_variable.env("CROSSTIE_TOKEN", &token))
        .await
        .exits(0);
    elsewhere
        .run(&["send", "echo", "hi", "--url", url])
        .await
        .exits(0);

    elsewhere
        .run(&["inbox", "--url", url])
        .await
        .exits(2)
        .notes("--token");
    let wrong = elsewhere
        .run(&["inbox", "--url", url, "--token", "wrong", "--json"])
        .await;
    let message = wrong.exits(1).json()["error"]["message"].take();
    assert!(message.as_str().unwrap().contains("operator token"));
}
