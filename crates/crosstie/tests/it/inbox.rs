//! Approvals and unknown outcomes.

use serde_json::json;

use crate::harness::{Server, TaskJson, text, until};

const CONFIG: &str = r#"
mcp:
  test: TEST_TOOLS
agents:
  pays:
    description: Needs approval
    steps:
      - {tool: test.irreversible, with: {key: "${{ input.text }}"}}
  boss: {description: Delegates, steps: [{agent: pays}]}
  both:
    description: Waits for a person and for the caller at once
    steps:
      - parallel:
          - {tool: test.irreversible, with: {key: both}}
          - {ask: "First?"}
          - {ask: "Second?"}
          - {tool: test.write, with: {key: meanwhile}}
  hangs:
    description: Makes a write that does not answer in time
    steps:
      - {tool: test.read, with: {key: connect}}
      - {tool: test.write, with: {key: "${{ input.text }}", hold: go}, timeout: 2s, retry: {attempts: 3}}
  sibling-fails:
    description: Fails in one branch while another writes and a third waits
    steps:
      - parallel:
          - {tool: test.write, with: {key: sibling, hold: go}}
          - {tool: test.irreversible, with: {key: never}}
          - {tool: test.read, with: {key: doomed, hold: fail, fail: true}}
"#;

#[tokio::test]
async fn an_irreversible_call_waits_for_a_person_and_no_message_approves_it() {
    let server = Server::start(CONFIG).await;
    let boss = server.agent("boss");
    let task = boss.send(text("a")).await;
    assert_eq!(task.state(), "AUTH_REQUIRED");
    let item = server.next_item().await;
    assert!(task.status_text().contains(item.id()), "{task}");
    assert_eq!(
        (&item["kind"], &item["callee"]),
        (&json!("approval"), &json!("test.irreversible"))
    );
    assert_eq!(
        (&item["arguments"], &item["caller"]),
        (&json!({"key": "a"}), &json!("local"))
    );
    assert_eq!(
        (&item["root_task_id"], &item["agents"]),
        (&task["id"], &json!(["boss", "pays"]))
    );

    let after = boss.answer(&task, text("approved")).await;
    assert_eq!(after["status"], task["status"]);
    assert_eq!(after["history"][1]["parts"][0]["text"], "approved");
    for (verdict, body) in [("retry", json!({})), ("settle", json!({"result": 1}))] {
        assert_eq!(server.rule(&item, verdict, body).await.0, 409);
    }
    assert!(server.project.calls("irreversible").is_empty());

    let approve = || server.rule(&item, "approve", json!({}));
    let (first, second) = tokio::join!(approve(), approve());
    assert_eq!((first.0.min(second.0), first.0.max(second.0)), (200, 409));
    boss.wait_for(&task, "COMPLETED").await;
    assert_eq!(server.project.calls("irreversible"), ["a"]);
    assert!(server.inbox().await.is_empty());
}

#[tokio::test]
async fn a_denial_fails_the_step_with_its_reason() {
    let server = Server::start(CONFIG).await;
    let pays = server.agent("pays");
    let task = pays.send(text("a")).await;
    server
        .rule(
            &server.next_item().await,
            "deny",
            json!({"reason": "over budget"}),
        )
        .await;
    let reason = pays.wait_for(&task, "FAILED").await.status_text();
    assert!(
        reason.contains("denied by operator: over budget"),
        "{reason}"
    );
    assert!(server.project.calls("irreversible").is_empty());
}

#[tokio::test]
async fn the_item_of_a_canceled_task_is_withdrawn() {
    let server = Server::start(CONFIG).await;
    let boss = server.agent("boss");
    let task = boss.send(text("a")).await;
    let item = server.next_item().await;
    boss.cancel(&task).await;
    assert!(server.inbox().await.is_empty());
    let (status, refusal) = server.rule(&item, "approve", json!({})).await;
    assert_eq!(status, 409);
    assert!(refusal.to_string().contains("canceled"), "{refusal}");
}

#[tokio::test]
async fn questions_come_one_at_a_time_and_before_approvals_while_the_rest_runs() {
    let server = Server::start(CONFIG).await;
    let both = server.agent("both");
    let task = both.send(text("hi")).await;
    let item = server.next_item().await;
    until("the other branch", || {
        server.project.calls("write") == ["meanwhile"]
    })
    .await;
    assert_eq!(both.get(&task).await.status_text(), "First?");
    assert_eq!(both.answer(&task, text("a")).await.status_text(), "Second?");
    assert_eq!(both.answer(&task, text("b")).await.state(), "AUTH_REQUIRED");
    server.rule(&item, "approve", json!({})).await;
    both.wait_for(&task, "COMPLETED").await;
}

#[tokio::test]
async fn an_unknown_outcome_is_settled_retried_or_denied_and_never_approved() {
    let server = Server::start(CONFIG).await;
    let hangs = server.agent("hangs");
    let [settled, retried, denied] =
        ["settled", "retried", "denied"].map(|key| hangs.send(text(key)));
    let (settled, retried, denied) = tokio::join!(settled, retried, denied);
    server.project.write("go", "");
    for item in server.inbox().await {
        assert_eq!(item["kind"], "unknown_outcome");
        assert_eq!(server.rule(&item, "approve", json!({})).await.0, 409);
        let (verdict, body) = match item["arguments"]["key"].as_str().unwrap() {
            "settled" => ("settle", json!({"result": {"receipt": 7}})),
            "retried" => ("retry", json!({})),
            _ => ("deny", json!({})),
        };
        assert_eq!(server.rule(&item, verdict, body).await.0, 200);
    }
    assert_eq!(
        hangs.wait_for(&settled, "COMPLETED").await.result_data(),
        &json!({"receipt": 7})
    );
    hangs.wait_for(&retried, "COMPLETED").await;
    hangs.wait_for(&denied, "FAILED").await;
    let mut writes = server.project.calls("write");
    writes.sort();
    assert_eq!(writes, ["denied", "retried", "retried", "settled"]);
}

#[tokio::test]
async fn a_failing_branch_withdraws_approvals_and_never_hides_an_unknown_outcome() {
    let mut server = Server::start(CONFIG).await;
    let agent = server.agent("sibling-fails");
    let task = agent.send(text("hi")).await;
    until("the write", || server.project.calls("write") == ["sibling"]).await;
    server.project.write("fail", "");
    agent.wait_for(&task, "WORKING").await;
    assert!(server.inbox().await.is_empty());

    server.restart().await;
    let item = server.next_item().await;
    assert_eq!(
        (&item["kind"], &item["callee"]),
        (&json!("unknown_outcome"), &json!("test.write"))
    );
    server.rule(&item, "settle", json!({"result": null})).await;
    let reason = agent.wait_for(&task, "FAILED").await.status_text();
    assert!(reason.contains("told to fail"), "{reason}");
    assert!(server.project.calls("irreversible").is_empty());
}
