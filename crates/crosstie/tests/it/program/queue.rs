//! The bound on runs at once.

use serde_json::{Value, json};

use super::{config, script, serve};
use crate::harness::{Server, TaskJson, eventually, text};

const WORK: &str = "note in; hold; sleep 0.05; note out";

/// Starts one task that runs and is held, and others that wait for it.
async fn line_up(server: &Server, waiting: usize) -> (Value, Vec<Value>) {
    server.hold_scripts();
    let running = server.agent("a").start(text("first")).await;
    server.noted(1).await;
    let mut queued = Vec::new();
    for _ in 0..waiting {
        queued.push(server.agent("a").start(text("later")).await);
    }
    (running, queued)
}

async fn all_complete(server: &Server, tasks: &[Value]) {
    for task in tasks {
        server.agent("a").wait_for(task, "COMPLETED").await;
    }
}

#[tokio::test]
async fn the_wait_is_longer_than_the_timeout_and_every_run_has_its_turn() {
    let settings = json!({"concurrency": 1, "timeout": "3s"});
    let server = serve(json!({"a": script("note in; sleep 0.3; note out", settings)})).await;
    let agent = server.agent("a");
    let tasks = futures::future::join_all((0..12).map(|_| agent.send(text("go")))).await;
    assert!(tasks.iter().all(|task| task.state() == "COMPLETED"));
    assert_eq!(server.notes(), ["in", "out"].repeat(12));
}

#[tokio::test]
async fn after_a_crash_only_the_running_write_is_in_doubt_and_the_bound_covers_old_tasks() {
    let mut server = serve(json!({"a": script(WORK, json!({"concurrency": 1}))})).await;
    let (running, mut queued) = line_up(&server, 3).await;
    let changed = script("note in; sleep 0.05; note out", json!({"concurrency": 1}));
    server.project.configure(&config(json!({"a": changed})));
    server.restart().await;
    server.noted(2).await;
    queued.push(server.agent("a").start(text("new")).await);
    assert_eq!(server.next_item().await["task_id"], running["id"]);
    server.release_scripts();
    all_complete(&server, &queued).await;
    assert_eq!(server.inbox().await.len(), 1);
    // The run that the crash cut off may have had time to note its end.
    let notes = server.notes();
    assert_eq!(notes.iter().filter(|note| *note == "in").count(), 5);
    assert_eq!(notes[notes.len() - 6..], ["in", "out"].repeat(3));
}

#[tokio::test]
async fn a_shutdown_waits_for_the_running_call_and_starts_no_other() {
    let agent = script(WORK, json!({"concurrency": 1}));
    let mut server = serve(json!({"a": agent, "other": {"output": "x"}})).await;
    let (running, queued) = line_up(&server, 2).await;
    server.terminate();
    eventually("the server to refuse work", async || {
        let params = json!({"message": text("go")});
        server
            .agent("other")
            .call("SendMessage", params)
            .await
            .err()
    })
    .await;
    server.release_scripts();
    assert_eq!(server.exit_code().await, Some(0));
    assert_eq!(server.notes(), ["in", "out"]);
    assert!(!server.log().contains("still in a call"));
    server.restart().await;
    all_complete(&server, &[running]).await;
    all_complete(&server, &queued).await;
    assert_eq!(server.notes(), ["in", "out"].repeat(3));
}

#[tokio::test]
async fn a_canceled_run_keeps_its_slot_until_it_has_ended() {
    let work = r#"for pid in $(cat notes); do ! kill -0 $pid || exit 9; done
        trap '' TERM; note $$; hold"#;
    let server = serve(json!({"a": script(work, json!({"concurrency": 1}))})).await;
    let agent = server.agent("a");
    let (running, queued) = line_up(&server, 2).await;
    let withdrawn = agent.cancel(&queued[0]).await;
    assert!(!withdrawn.status_text().contains("unknown"));
    agent.cancel(&running).await;
    server.noted(2).await;
    server.release_scripts();
    all_complete(&server, &queued[1..]).await;
    assert_eq!(server.notes().len(), 2);
}
