//! SIGTERM, and `/readyz`.

use serde_json::json;

use crate::harness::{Project, Server, TaskJson, eventually, text, until};

const CONFIG: &str = r#"
server:
  grace: 1h
mcp:
  test: TEST_TOOLS
agents:
  reads: {steps: [{tool: test.read, with: {key: read, hold: go}}]}
  writes: {steps: [{tool: test.write, with: {key: written, hold: go}}]}
  hello: {output: Hello}
"#;

#[tokio::test]
async fn a_stopping_server_is_not_ready_and_refuses_work_as_retryable() {
    let mut server = Server::start(CONFIG).await;
    assert_eq!(server.readiness().await, (200, "ready\n".into()));
    let task = server.agent("writes").start(text("Hi")).await;
    until("the write", || !server.project.calls("write").is_empty()).await;
    server.terminate();
    let unready = eventually("the drain", async || {
        Some(server.readiness().await).filter(|(status, _)| *status != 200)
    });
    assert_eq!(unready.await, (503, "shutting down\n".into()));
    let hello = server.agent("hello");
    let refused = hello
        .call("SendMessage", json!({"message": text("Hi")}))
        .await;
    assert_eq!(refused.unwrap_err()["data"][0]["reason"], "UNAVAILABLE");
    assert_eq!(server.agent("writes").get(&task).await.state(), "WORKING");
    server.project.write("go", "");
    assert_eq!(server.exit_code().await, Some(0));
}

#[tokio::test]
async fn a_call_that_outlasts_the_grace_ends_as_in_a_crash_and_fails_no_task() {
    let mut server = Server::start(CONFIG).await;
    let (reads, writes) = (server.agent("reads"), server.agent("writes"));
    let (reading, writing) = (
        reads.start(text("Hi")).await,
        writes.start(text("Hi")).await,
    );
    until("both calls", || {
        crate::tools::ledger(&server.project).len() == 2
    })
    .await;
    server.edit("grace: 1h", "grace: 100ms");
    server.reload().await.unwrap();
    server.terminate();
    assert_eq!(server.exit_code().await, Some(0));
    assert!(server.log().contains("after 100ms (server.grace)"));

    server.project.write("go", "");
    server.restart().await;
    reads.wait_for(&reading, "COMPLETED").await;
    let item = server.next_item().await;
    assert_eq!(item["kind"], "unknown_outcome");
    assert_eq!(item["task_id"], writing["id"]);
    assert_eq!(server.project.calls("write"), ["written"]);
}

/// Other systems cannot change the limits of a running process.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_server_whose_disk_refuses_is_not_ready_until_it_recovers() {
    use rustix::process::{Resource, Rlimit, prlimit};

    let server = Project::on_sqlite(CONFIG).serve().await;
    let limit_files = |current| {
        let maximum = None;
        prlimit(
            Some(server.pid()),
            Resource::Fsize,
            Rlimit { current, maximum },
        )
        .unwrap();
    };
    assert_eq!(server.readiness().await.0, 200);
    limit_files(Some(0));
    let hello = server.agent("hello");
    hello
        .call("SendMessage", json!({"message": text("Hi")}))
        .await
        .unwrap_err();
    for _ in 0..2 {
        assert_eq!(
            server.readiness().await,
            (503, "the store is unavailable\n".into())
        );
    }
    limit_files(None);
    assert_eq!(server.readiness().await.0, 200);
}
