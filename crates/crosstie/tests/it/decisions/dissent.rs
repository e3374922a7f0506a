//! `unless` waives an approval only while all have agreed, in the whole tree of tasks.

use serde_json::{Value, json};

use super::{member, outcomes, serve, vote};
use crate::harness::{Server, TaskJson, data, eventually};

fn pay() -> Value {
    json!({"tool": "tools.irreversible", "with": {"key": "payment"}})
}

fn agreed() -> Value {
    data(json!({"a": 1, "b": 1, "c": 1}))
}

fn split() -> Value {
    data(json!({"a": 1, "b": 1, "c": 2}))
}

/// Waits for the approval of the payment, and denies it.
async fn held_payment(server: &Server) -> Value {
    let item = server.next_item().await;
    assert_eq!(item["callee"], "tools.irreversible", "{item}");
    assert!(item["reason"].as_str().unwrap().contains("had dissent"));
    assert_eq!(server.rule(&item, "deny", json!({})).await.0, 200);
    item
}

#[tokio::test]
async fn a_split_before_a_payment_stops_in_the_inbox_with_the_dissent_on_show() {
    let server = serve(json!({"front": {"steps": [vote(json!({})), pay()]}})).await;
    let front = server.agent("front");
    let task = front.start(split()).await;
    let item = server.next_item().await;
    assert_eq!(item["kind"], "approval");
    assert_eq!(item["arguments"], json!({"key": "payment"}));
    let ballots = &item["decisions"][0]["ballots"];
    assert_eq!(outcomes(ballots), ["chosen", "chosen", "outvoted"]);
    server.project.run(&["inbox"]).await.exits(0).prints(&[
        r#"{"key":"payment"}"#,
        "front, for local",
        "a decision had dissent",
        "front, step vote (majority): 1, with dissent",
        "c  2  outvoted: 1 of 3 gave this value",
    ]);
    assert!(server.project.calls("irreversible").is_empty());

    // Another tree is not affected.
    assert_eq!(front.send(agreed()).await.state(), "COMPLETED");
    server.rule(&item, "approve", json!({})).await;
    front.wait_for(&task, "COMPLETED").await;
    assert_eq!(server.project.calls("irreversible").len(), 2);
}

#[tokio::test]
async fn dissent_reaches_every_relative() {
    let step = |agent| json!({"agent": agent});
    let server = serve(json!({
        "voter": {"steps": [vote(json!({}))]},
        "payer": {"steps": [pay()]},
        "to-voter": {"steps": [step("voter")]},
        "to-payer": {"steps": [step("payer")]},
        "parent": {"steps": [vote(json!({})), step("to-payer")]},
        "child": {"steps": [step("voter"), pay()]},
        "grandchild": {"steps": [step("to-voter"), pay()]},
        "cousin": {"steps": [step("to-voter"), step("to-payer")]},
    }))
    .await;
    for (paid, name) in (1..).zip(["parent", "child", "grandchild", "cousin"]) {
        let agent = server.agent(name);
        assert_eq!(agent.send(agreed()).await.state(), "COMPLETED", "{name}");
        let task = agent.start(split()).await;
        let item = held_payment(&server).await;
        assert_eq!(item["decisions"].as_array().unwrap().len(), 1, "{name}");
        agent.wait_for(&task, "FAILED").await;
        assert_eq!(server.project.calls("irreversible").len(), paid, "{name}");
    }
}

#[tokio::test]
async fn the_dissent_of_a_running_sibling_counts_after_a_restart() {
    let wait = |file| json!({"tool": "tools.read", "with": {"key": file, "hold": file}});
    let mut server = serve(json!({
        "voter": {"steps": [vote(json!({})), wait("never")]},
        "payer": {"steps": [wait("go"), pay()]},
        "front": {"steps": [{"parallel": [{"agent": "voter"}, {"agent": "payer"}]}]},
    }))
    .await;
    server.agent("front").start(split()).await;
    eventually("the vote", async || {
        let calls = server.project.calls("read");
        calls.into_iter().find(|key| key == "never")
    })
    .await;
    server.restart().await;
    server.project.write("go", "");
    let item = held_payment(&server).await;
    assert_eq!(item["agents"], json!(["front", "payer"]));
    assert_eq!(item["decisions"][0]["agents"], json!(["front", "voter"]));
}

#[tokio::test]
async fn whatever_falls_short_of_all_agreeing_is_dissent() {
    let then_pay = |step| json!({"steps": [step, pay()]});
    let with = |third| json!(["a", "b", third]);
    let cut_short = json!({
        "parallel": [vote(json!({"among": with("slow")}))],
        "timeout": "1s",
        "on_error": "continue",
    });
    let server = serve(json!({
        "broken": {"steps": [{"fail": "no luck"}]},
        "slow": member("c", Some("never")),
        "swayed": {"output": {"says": "${{ has(input.data.other_answers) ? 1 : 2 }}"}},
        "error": then_pay(vote(json!({"among": with("broken")}))),
        "late": then_pay(vote(json!({"among": ["swayed", "slow"], "rule": "priority", "timeout": "3s"}))),
        "checked": then_pay(vote(json!({"check": "${{ answer.data.by != 'c' }}"}))),
        "rounds": then_pay(vote(json!({"among": with("swayed"), "rule": "unanimous", "rounds": 2}))),
        "stopped": then_pay(cut_short),
        "settled": then_pay(vote(json!({"rule": "unanimous"}))),
    }))
    .await;
    for name in ["error", "late", "checked", "rounds", "stopped"] {
        server.agent(name).start(agreed()).await;
        assert_eq!(held_payment(&server).await["agents"], json!([name]));
    }
    server.agent("settled").start(split()).await;
    let item = server.next_item().await;
    server.rule(&item, "settle", json!({"result": 1})).await;
    let item = held_payment(&server).await;
    assert_eq!(item["decisions"][1]["ruling"]["by"], "operator");
    assert!(server.project.calls("irreversible").is_empty());
}
