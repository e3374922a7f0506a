//! What is repeated, and what needs a person.

use serde_json::{Value, json};

use super::{assert_status, parts, script, serve};
use crate::harness::{TaskJson, data, message, text, until};

const NOTE_KEY: &str = "note $CROSSTIE_IDEMPOTENCY_KEY";

fn retrying(agent: &str) -> Value {
    json!({"steps": [{"agent": agent, "retry": {"attempts": 2, "backoff": "1ms"}}]})
}

#[tokio::test]
async fn how_a_run_ended_decides_whether_it_is_retried() {
    let cases = [
        ("exit 3", "read", "FAILED", "code 3", 2),
        ("exit 3", "write", "FAILED", "code 3", 1),
        ("kill -9 $$", "idempotent", "FAILED", "signal 9", 2),
        ("kill -9 $$", "write", "AUTH_REQUIRED", "signal 9", 1),
        ("yes", "write", "AUTH_REQUIRED", "`limits.reply`", 1),
    ];
    for (end, effect, state, reason, runs) in cases {
        let child = script(&format!("{NOTE_KEY}; {end}"), json!({"effect": effect}));
        let server = serve(json!({"parent": retrying("child"), "child": child})).await;
        let task = server.agent("parent").send(text("go")).await;
        assert_status(&task, state, reason);
        let keys = server.notes();
        assert_eq!(keys.len(), runs, "{end} as {effect}");
        assert_eq!(keys[0], keys[runs - 1]);
    }
}

#[tokio::test]
async fn each_task_and_each_step_has_a_key_of_its_own() {
    let twice = json!({"steps": [{"agent": "child"}, {"agent": "child"}]});
    let server = serve(json!({"twice": twice, "child": script(NOTE_KEY, json!({}))})).await;
    for agent in ["twice", "twice", "child", "child"] {
        server.agent(agent).send(text("go")).await;
    }
    let keys: std::collections::HashSet<_> = server.notes().into_iter().collect();
    assert_eq!(keys.len(), 6);
}

#[tokio::test]
async fn a_missing_program_was_not_sent_so_even_a_write_is_retried() {
    let child = json!({"command": ["./no-such-program"]});
    let server = serve(json!({"parent": retrying("child"), "child": child})).await;
    let task = server.agent("parent").send(text("go")).await;
    assert_status(&task, "FAILED", "child was not run");
    assert!(!task.status_text().contains("no-such-program"));
    let tries = || server.log().matches("no-such-program").count();
    until("two tries in the log", || tries() == 2).await;
}

#[tokio::test]
async fn a_write_that_times_out_goes_to_the_inbox_and_can_run_again() {
    let work = format!("{NOTE_KEY}; hold; echo done");
    let server = serve(json!({"a": script(&work, json!({"timeout": "3s"}))})).await;
    server.hold_scripts();
    let task = server.agent("a").send(text("go")).await;
    assert_status(&task, "AUTH_REQUIRED", "a timed out");
    let item = server.next_item().await;
    assert_eq!(item["kind"], "unknown_outcome");
    server.release_scripts();
    server.rule(&item, "retry", json!({})).await;
    let task = server.agent("a").wait_for(&task, "COMPLETED").await;
    assert_eq!(task.result_text(), "done");
    let keys = server.notes();
    assert_eq!(keys[1..], keys[..1]);
}

#[tokio::test]
async fn after_a_crash_a_write_is_not_repeated_and_can_be_settled() {
    let mut server = serve(json!({"a": script("note ran; hold", json!({}))})).await;
    server.hold_scripts();
    let task = server.agent("a").start(text("go")).await;
    server.noted(1).await;
    server.restart().await;
    let item = server.next_item().await;
    assert_eq!(item["kind"], "unknown_outcome");
    let result = json!({"result": {"paid": true}});
    server.rule(&item, "settle", result).await;
    let task = server.agent("a").wait_for(&task, "COMPLETED").await;
    assert_eq!(parts(&task), &json!([{"data": {"paid": true}}]));
    assert_eq!(server.notes(), ["ran"]);
}

#[tokio::test]
async fn rules_see_the_input_and_an_approval_is_for_one_task() {
    let settings = json!({
        "deny": "${{ args.data.amount > 1000 }}",
        "approval": {"unless": "${{ args.data.amount < 10 }}"},
    });
    let server = serve(json!({"a": script("note $(cat)", settings)})).await;
    let agent = server.agent("a");
    let pay = async |amount| agent.send(data(json!({"amount": amount}))).await;
    assert_status(&pay(5000).await, "FAILED", "its `deny` rule forbids");
    assert_eq!(pay(5).await.state(), "COMPLETED");
    let (first, second) = (pay(50).await, pay(50).await);
    let items = server.inbox().await;
    let arguments = json!({"text": "", "data": {"amount": 50}, "files": []});
    assert_eq!(items[0]["arguments"], arguments);
    server.rule(&items[0], "approve", json!({})).await;
    agent.wait_for(&first, "COMPLETED").await;
    server.rule(&items[1], "deny", json!({})).await;
    agent.wait_for(&second, "FAILED").await;
    assert_eq!(server.notes(), [r#"{"amount":5}"#, r#"{"amount":50}"#]);
}

#[tokio::test]
async fn an_approver_sees_all_of_a_text_and_the_digest_of_a_file() {
    let agent = json!({"command": ["true"], "events": true, "effect": "irreversible"});
    let server = serve(json!({"a": agent})).await;
    let long = "word ".repeat(5000);
    let input = json!([{"text": long}, {"data": 1}, {"data": 2}, {"raw": "YWJj", "filename": "f"}]);
    server.agent("a").send(message(input)).await;
    let sha256 = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    let file = json!({"filename": "f", "media_type": "", "size": 3, "sha256": sha256});
    let expected = json!({"text": long, "data": 1, "more_data": [2], "files": [file]});
    assert_eq!(server.next_item().await["arguments"], expected);
}

const ASKS_ONCE: &str = r#"read -r line; note "$line"
    case $line in *'"state":null'*) echo '{"ask": "To whom?", "state": 7}';; esac"#;

#[tokio::test]
async fn the_run_after_an_answer_needs_an_approval_of_its_own() {
    let settings = json!({"events": true, "effect": "irreversible"});
    let server = serve(json!({"a": script(ASKS_ONCE, settings)})).await;
    let agent = server.agent("a");
    let task = agent.send(text("Pay")).await;
    agent.answer(&task, text("smuggled")).await;
    server
        .rule(&server.next_item().await, "approve", json!({}))
        .await;
    agent.wait_for(&task, "INPUT_REQUIRED").await;
    assert_eq!(
        agent.answer(&task, text("Ada")).await.state(),
        "AUTH_REQUIRED"
    );
    agent.answer(&task, text("smuggled")).await;

    let item = server.next_item().await;
    let answer = json!({"question": "To whom?", "text": "Ada", "data": null, "files": []});
    let expected =
        json!({"text": "Pay", "data": null, "files": [], "answers": [answer], "state": 7});
    assert_eq!(item["arguments"], expected);
    assert_eq!(server.notes().len(), 1);
    server.rule(&item, "approve", json!({})).await;
    agent.wait_for(&task, "COMPLETED").await;
    let runs = server.notes();
    assert!(runs[1].contains("Ada") && !runs.concat().contains("smuggled"));
}

#[tokio::test]
async fn an_answer_gets_past_no_rule() {
    let settings = json!({
        "events": true,
        "deny": "${{ args.data.amount > 1000 }}",
        "approval": {"unless": "${{ args.data.amount < 10 }}"},
    });
    let server = serve(json!({"a": script(ASKS_ONCE, settings)})).await;
    let agent = server.agent("a");
    for (answer, state) in [
        (text("Ada"), "COMPLETED"),
        (data(json!({"amount": 50})), "AUTH_REQUIRED"),
        (data(json!({"amount": 5000})), "FAILED"),
    ] {
        let task = agent.send(data(json!({"amount": 5}))).await;
        assert_eq!(agent.answer(&task, answer).await.state(), state);
    }
}
