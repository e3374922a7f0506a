//! `tasks purge` and `server.retention`.

use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::join_all;
use serde_json::{Value, json};

use crate::harness::{Project, Server, TaskJson, eventually, text};

const CONFIG: &str = r#"
server:
  dedupe_window: 24h
mcp:
  test: TEST_TOOLS
agents:
  echo: {output: "${{ input }}"}
  twin: {output: "${{ input }}"}
  asks: {steps: [{agent: twin}, {ask: "Well?"}]}
  pays:
    steps:
      - decide: {among: [echo, twin]}
      - {tool: test.irreversible, with: {key: paid}}
"#;

async fn purge(server: &Server, args: &[&str]) -> Value {
    let args = [&["tasks", "purge", "--json"], args].concat();
    let output = server.project.run(&args).await.exits(0);
    serde_json::from_str::<Value>(&output.stdout).unwrap()["tasks"].take()
}

async fn total(server: &Server) -> Value {
    server.admin("/tasks", None).await.1["total"].take()
}

async fn paid(server: &Server) -> Value {
    let pays = server.agent("pays");
    let task = pays.send(text("Hi")).await;
    server
        .rule(&server.next_item().await, "approve", json!({}))
        .await;
    pays.wait_for(&task, "COMPLETED").await
}

#[tokio::test]
async fn a_purge_takes_finished_trees_and_leaves_the_audit_log_whole() {
    let server = Server::start(CONFIG).await;
    let (echo, asks) = (server.agent("echo"), server.agent("asks"));
    let (message, finished) = (text("Once"), paid(&server).await);
    let (first, waiting) = (
        echo.send(message.clone()).await,
        asks.send(text("Hi")).await,
    );
    let audit = async || {
        server
            .project
            .run(&["audit", "export"])
            .await
            .exits(0)
            .stdout
    };
    let before = audit().await;
    assert!(before.contains(finished.id()));

    assert_eq!(purge(&server, &["--older-than", "1h"]).await, 0);
    assert_eq!(purge(&server, &["--older-than", "0", "--dry-run"]).await, 4);
    assert_eq!(total(&server).await, 6);
    assert_eq!(
        purge(&server, &["--older-than", "0", "--agent", "echo"]).await,
        1
    );
    assert_eq!(purge(&server, &["--older-than", "0"]).await, 3);
    assert_eq!(total(&server).await, 2);
    let gone = server
        .agent("pays")
        .error_code("GetTask", json!({"id": finished.id()}))
        .await;
    assert_eq!(gone, -32001);

    assert_eq!(audit().await, before);
    paid(&server).await;
    let verified = server
        .project
        .run(&["audit", "verify", "--json"])
        .await
        .exits(0);
    assert!(
        verified
            .stdout
            .replace(' ', "")
            .contains(r#""decisions":2"#),
        "{verified:?}"
    );

    let again = echo.send(message.clone()).await;
    assert_ne!(again.id(), first.id());
    assert_eq!(echo.send(message).await.id(), again.id());
    assert_eq!(
        asks.answer(&waiting, text("Yes")).await.state(),
        "COMPLETED"
    );
}

#[tokio::test]
async fn one_task_is_purged_or_the_refusal_says_why_not() {
    let server = Server::start(CONFIG).await;
    let asks = server.agent("asks");
    let (task, other) = (
        asks.send(text("Hi")).await,
        server.agent("echo").send(text("Hi")).await,
    );
    let child = server.agent("twin").list(json!({})).await["tasks"][0].take();
    for (args, code, words) in [
        (&[task.id()][..], 1, "cancel it first"),
        (&[child.id()], 1, task.id()),
        (&["nobody"], 1, "there is no task"),
        (&[], 2, "required"),
        (&["--older-than", "30"], 2, "with its unit"),
    ] {
        let output = server
            .project
            .run(&[&["tasks", "purge"], args].concat())
            .await;
        assert!(
            output.code == code && output.stderr.contains(words),
            "{output:?}"
        );
    }
    asks.cancel(&task).await;
    assert_eq!(purge(&server, &[task.id()]).await, 2);
    assert_eq!(server.agent("echo").get(&other).await, other);
}

#[tokio::test]
async fn callers_are_served_while_purges_run() {
    let server = Server::start(CONFIG).await;
    let (asks, is_over) = (server.agent("asks"), AtomicBool::new(false));
    let callers = join_all((0..8).map(async |_| {
        let mut tasks = 0;
        while !is_over.load(Ordering::Relaxed) {
            let task = asks.send(text("Hi")).await;
            assert_eq!(asks.answer(&task, text("Yes")).await.state(), "COMPLETED");
            tasks += 2;
        }
        tasks
    }));
    let purges = async {
        let mut purged = 0;
        while purged < 200 {
            purged += purge(&server, &["--older-than", "1s"])
                .await
                .as_u64()
                .unwrap();
        }
        is_over.store(true, Ordering::Relaxed);
        purged
    };
    let (made, purged) = tokio::join!(callers, purges);
    assert_eq!(total(&server).await, made.iter().sum::<u64>() - purged);
}

#[tokio::test]
async fn retention_purges_by_itself_once_it_is_set() {
    let server = Server::start(CONFIG).await;
    let waiting = server.agent("asks").send(text("Hi")).await;
    paid(&server).await;
    assert_eq!(total(&server).await, 5);
    server.edit("dedupe_window: 24h", "dedupe_window: 24h\n  retention: 1s");
    server.reload().await.unwrap();
    eventually("the purge", async || {
        (total(&server).await == 2).then_some(())
    })
    .await;
    server.agent("asks").answer(&waiting, text("Yes")).await;
    eventually("the next", async || {
        (total(&server).await == 0).then_some(())
    })
    .await;
    server.project.run(&["audit", "verify"]).await.exits(0);

    let never = Project::new(&CONFIG.replace("dedupe_window: 24h", "retention: 0"));
    assert!(
        never
            .run(&["check"])
            .await
            .stderr
            .contains("for ever, leave it out")
    );
}
