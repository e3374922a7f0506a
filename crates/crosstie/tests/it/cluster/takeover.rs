//! Nodes that die, pause or drain.

use axum::http::StatusCode;
use rustix::process::{Signal, kill_process};
use serde_json::json;

use super::{LONG, SHORT, config, held, outline};
use crate::harness::{Server, TaskJson, text, until};
use crate::push::Receiver;

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_dead_nodes_tasks_timers_and_webhooks_go_on_elsewhere() {
    let [mut a, b] = Server::cluster(&config(SHORT)).await;
    let receiver = Receiver::start().await;
    receiver.answer_with(StatusCode::SERVICE_UNAVAILABLE);
    let reading = held(&a, &a, "boss", "read").await;
    let writing = held(&a, &a, "job", "write").await;
    let unwanted = held(&a, &a, "job", "read").await;
    let configuration = json!({"taskPushNotificationConfig": {"url": receiver.url}});
    let params = json!({"message": text("hi"), "configuration": configuration});
    let timed = a
        .agent("impatient")
        .call("SendMessage", params)
        .await
        .unwrap();
    let mut stream = b.agent("boss").subscribe(&reading).await;
    stream.task().await;

    a.kill().await;
    // It waits for the takeover.
    assert_eq!(b.agent("job").cancel(&unwanted).await.state(), "CANCELED");
    a.project.write("go", "");
    receiver.answer_with(StatusCode::OK);
    assert!(outline(&stream.rest().await).ends_with(&["artifact", "COMPLETED"]));
    let item = b.next_item().await;
    assert_eq!(
        (&item["kind"], &item["task_id"]),
        (&json!("unknown_outcome"), &writing["id"])
    );
    b.rule(&item, "settle", json!({"result": {}})).await;
    b.agent("job").wait_for(&writing, "COMPLETED").await;
    b.agent("impatient")
        .wait_for(&timed["task"], "FAILED")
        .await;
    assert_eq!(
        receiver.take(3).await[2].1["statusUpdate"].state(),
        "FAILED"
    );
    let mut writes = a.project.calls("write");
    writes.sort();
    assert_eq!(writes, ["first", "first", "first", "held", "last", "last"]);
}

/// Pauses a node in a write until another has settled it and ended the task, and wakes it.
async fn pause_past_the_lease(a: &Server, b: &Server) -> serde_json::Value {
    let task = held(a, a, "job", "write").await;
    kill_process(a.pid(), Signal::STOP).unwrap();
    a.project.write("go", "");
    b.rule(&b.next_item().await, "settle", json!({"result": {}}))
        .await;
    let ended = b.agent("job").wait_for(&task, "COMPLETED").await;
    kill_process(a.pid(), Signal::CONT).unwrap();
    ended
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_paused_node_that_wakes_writes_nothing_and_serves_again() {
    let [mut a, b] = Server::cluster(&config(SHORT)).await;
    let ended = pause_past_the_lease(&a, &b).await;
    until("it to notice", || a.log().contains("server.lease")).await;
    assert_eq!(
        a.agent("job").send(text("ask")).await.state(),
        "INPUT_REQUIRED"
    );
    // Once it has drained, it has done all that it was going to.
    a.terminate();
    assert_eq!(a.exit_code().await, Some(0));
    assert_eq!(b.agent("job").get(&ended).await, ended);
    assert_eq!(a.project.calls("write"), ["first", "held", "last", "first"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn without_fencing_the_same_pause_repeats_a_write() {
    let [a, b] = Server::cluster(&config(SHORT)).await;
    let database = a.project.database.as_ref().unwrap();
    database.run(include_str!("../../../../store/tests/unfence.sql"));
    pause_past_the_lease(&a, &b).await;
    until("the repeat", || {
        a.project.calls("write") == ["first", "held", "last", "last"]
    })
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_node_that_drains_hands_its_tasks_over_without_waiting_for_the_lease() {
    let [mut a, b] = Server::cluster(&config(LONG)).await;
    let task = held(&a, &a, "boss", "write").await;
    a.terminate();
    until("the drain", || a.log().contains("stopping")).await;
    a.project.write("go", "");
    assert_eq!(a.exit_code().await, Some(0));
    b.agent("boss").wait_for(&task, "COMPLETED").await;
    assert_eq!(a.project.calls("write"), ["first", "held", "last"]);
    assert_eq!(
        a.project
            .database
            .as_ref()
            .unwrap()
            .run("SELECT count(*) FROM nodes"),
        "1"
    );
}
