//! Any node serves any request.

use std::collections::BTreeSet;

use futures::future::join_all;
use serde_json::json;

use super::{LONG, config, held, outline};
use crate::harness::{Server, Stream, TaskJson, eventually, text, until};
use crate::push::Receiver;

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_task_is_sent_on_one_node_streamed_on_another_and_approved_on_a_third() {
    let [a, b, c] = Server::cluster(&config(LONG)).await;
    let task = a.agent("boss").send(text("approve")).await;
    assert_eq!(task.state(), "AUTH_REQUIRED");
    let mut streams =
        join_all([&a, &b, &c].map(async |it| it.agent("boss").subscribe(&task).await)).await;
    for stream in &mut streams {
        stream.task().await;
    }
    let resumed = b
        .agent("boss")
        .request("SubscribeToTask", json!({"id": task.id()}));
    let resumed = resumed.header("Last-Event-ID", streams[0].last_id);
    assert_eq!(
        c.rule(&c.next_item().await, "approve", json!({})).await.0,
        200
    );

    let seen = join_all(streams.iter_mut().map(Stream::rest)).await;
    assert!(
        outline(&seen[0]).ends_with(&["artifact", "COMPLETED"]),
        "{seen:#?}"
    );
    let stored = Stream::open(resumed).await.rest().await;
    assert!(seen.iter().all(|events| *events == stored), "{seen:#?}");
    assert_eq!(a.project.calls("irreversible"), ["paid"]);
    b.project.run(&["audit", "verify"]).await.exits(0);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_task_in_a_call_on_one_node_takes_answers_rulings_and_webhooks_from_the_others() {
    let [a, b, c] = Server::cluster(&config(LONG)).await;
    let task = held(&a, &a, "busy", "write").await;
    let receiver = Receiver::start().await;
    let webhook = json!({"taskId": task.id(), "url": receiver.url});
    c.agent("busy")
        .call("CreateTaskPushNotificationConfig", webhook)
        .await
        .unwrap();

    // The same answer on every node at once is one answer.
    let answer = text("red");
    let replies = [&a, &b, &c].map(async |it| it.agent("busy").answer(&task, answer.clone()).await);
    for reply in join_all(replies).await {
        assert_eq!(reply.status_text(), "Two?");
    }
    assert_eq!(
        b.agent("busy").answer(&task, text("blue")).await.state(),
        "AUTH_REQUIRED"
    );
    let item = b.next_item().await;
    let rulings = join_all([&b, &c].map(|it| it.rule(&item, "approve", json!({})))).await;
    assert_eq!(
        rulings.iter().filter(|(status, _)| *status == 200).count(),
        1,
        "{rulings:?}"
    );

    a.project.write("go", "");
    assert_eq!(
        c.agent("busy")
            .wait_for(&task, "COMPLETED")
            .await
            .result_text(),
        "red blue"
    );
    assert_eq!(a.project.calls("write"), ["held"]);
    assert_eq!(a.project.calls("irreversible"), ["paid"]);
    let events = eventually("the last notification", async || {
        let events: Vec<_> = receiver.take(1).await.into_iter().map(|it| it.1).collect();
        outline(&events).ends_with(&["COMPLETED"]).then_some(events)
    });
    let events = events.await;
    let distinct: BTreeSet<_> = events.iter().map(ToString::to_string).collect();
    assert_eq!(distinct.len(), events.len(), "{events:#?}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_cancel_and_a_refusal_come_from_the_node_that_runs_the_task() {
    let [a, b] = Server::cluster(&config(LONG)).await;
    let task = held(&a, &a, "boss", "read").await;
    let mut message = text("too early");
    message["taskId"] = task.id().into();
    let params = json!({"message": message});
    assert_eq!(
        b.agent("boss").error_code("SendMessage", params).await,
        -32004
    );

    assert_eq!(b.agent("boss").cancel(&task).await.state(), "CANCELED");
    let children = b.agent("job").list(json!({})).await;
    assert_eq!(children["tasks"][0].state(), "CANCELED");
    until("the call to be cancelled", || {
        a.project.path("cancelled-held").exists()
    })
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_message_that_reaches_every_node_at_once_is_one_task() {
    let nodes: [_; 3] = Server::cluster(&config(LONG)).await;
    let rounds = (0..20).map(async |_| {
        let message = text("quick");
        let streamed = async {
            nodes[0]
                .agent("job")
                .stream(message.clone())
                .await
                .task()
                .await
        };
        let sent = nodes[1..]
            .iter()
            .map(async |it| it.agent("job").send(message.clone()).await);
        let (streamed, sent) = tokio::join!(streamed, join_all(sent));
        for task in sent {
            assert_eq!((task.id(), task.state()), (streamed.id(), "COMPLETED"));
        }
    });
    join_all(rounds).await;
    assert_eq!(nodes[0].project.calls("write").len(), 40);
    assert_eq!(nodes[1].agent("job").list(json!({})).await["totalSize"], 20);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_node_leaves_alone_the_tasks_of_agents_that_it_does_not_have() {
    let [mut a] = Server::cluster(&config("1s")).await;
    let waiting = a.agent("job").send(text("approve")).await;
    let running = held(&a, &a, "boss", "read").await;
    let b = a.sibling("agents: {other: {output: hi}}").serve().await;
    assert!(!b.log().contains("is gone"), "{}", b.log());

    a.kill().await;
    // The dead node may still seem to have the agents when this one starts.
    let late = a.sibling("agents: {other: {output: hi}}").serve().await;
    a.project.write("go", "");
    assert_eq!(
        b.rule(&b.next_item().await, "approve", json!({})).await.0,
        200
    );
    let database = b.project.database.as_ref().unwrap();
    until("the lease to end", || {
        database.run("SELECT count(*) FROM nodes WHERE 'job' = ANY (agents)") == "0"
    })
    .await;
    assert_eq!(b.agent("other").send(text("hi")).await.state(), "COMPLETED");
    let (_, report) = b.admin(&format!("/tasks/{}", running.id()), None).await;
    assert_eq!(
        (report["task"].state(), &report["restarts"]),
        ("WORKING", &json!([]))
    );
    until("the orphans' names", || late.log().contains(running.id())).await;
    assert!(!b.log().contains("cannot go on:"), "{}", b.log());

    a.restart().await;
    a.agent("job").wait_for(&waiting, "COMPLETED").await;
    a.agent("boss").wait_for(&running, "COMPLETED").await;
    assert_eq!(a.project.calls("irreversible"), ["paid"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_tool_is_pinned_once_and_a_change_is_accepted_for_every_node() {
    let config = format!(
        "{}  probe: {{steps: [{{tool: test.plain}}]}}\n",
        config(LONG)
    );
    let [mut a, mut b] = Server::cluster(&config).await;
    join_all([&a, &b].map(async |it| it.agent("probe").send(text("hi")).await)).await;
    let (_, audit) = a.admin("/audit", None).await;
    assert_eq!(audit["head"]["seq"], 1, "{audit:#}");

    let tool = json!([{"name": "plain", "description": "New", "inputSchema": {"type": "object"}}]);
    a.project.write("tools.json", tool.to_string());
    a.restart().await;
    b.restart().await;
    let (_, differences) = a.admin("/trust", None).await;
    let path = format!("/trust/{}", differences[0]["digest"].as_str().unwrap());
    assert_eq!(b.admin(&path, Some(json!({}))).await.0, 200);
    assert_eq!(a.admin("/trust", None).await.1, json!([]));
    assert_eq!(a.admin("/audit", None).await.1["head"]["seq"], 2);
}
