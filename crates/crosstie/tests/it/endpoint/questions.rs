//! A task's questions, for clients that show forms and for those that do not.

use serde_json::{Value, json};

use super::client::{CURRENT, Dialogue, LEGACY, Mcp};
use super::{accept, eliciting, first_text, only_task, serve, serve_with, state, task_id};
use crate::harness::{TaskJson, text};

const ERAS: [&str; 3] = [CURRENT, LEGACY, "2025-06-18"];

fn hi() -> Value {
    json!({"message": "hi"})
}

#[tokio::test]
async fn a_childs_questions_become_forms_and_outlive_a_crash() {
    for version in ERAS {
        let mut server = serve().await;
        let mcp = Mcp::connect(&server, version, eliciting()).await;
        let mut call = Dialogue::new(&mcp, "relays", hi());
        let form = call.elicitation().await;
        assert_eq!(form["message"], "First?");
        assert_eq!(form["requestedSchema"]["required"], json!(["answer"]));

        // The process that takes the reply has seen neither the session nor the elicitation.
        server.restart().await;
        call.reply(accept(json!({"answer": "one"}))).await;
        call.reconnect().await;
        assert_eq!(call.elicitation().await["message"], "Second?");
        server.restart().await;
        call.reconnect().await;
        call.reply(accept(json!({"answer": "two"}))).await;
        assert_eq!(first_text(&call.result().await), "one two");
        only_task(&server, "relays", "COMPLETED").await;
        only_task(&server, "asks", "COMPLETED").await;
    }
}

#[tokio::test]
async fn a_repeated_reply_does_not_answer_the_next_question() {
    let server = serve().await;
    let mcp = Mcp::connect(&server, CURRENT, eliciting()).await;
    let asked = mcp.tool("asks", hi()).await;
    let key = asked["inputRequests"]
        .as_object()
        .unwrap()
        .keys()
        .next()
        .unwrap();
    let retry = json!({
        "name": "asks",
        "arguments": hi(),
        "requestState": asked["requestState"],
        "inputResponses": {key: accept(json!({"answer": "one"})), "unasked": 5},
    });
    let retries = (0..5).map(|_| mcp.call("tools/call", retry.clone()));
    for result in futures::future::join_all(retries).await {
        assert!(
            result.unwrap()["inputRequests"]
                .to_string()
                .contains("Second?")
        );
    }

    let mcp = Mcp::connect(&server, LEGACY, eliciting()).await;
    let mut call = mcp.begin("asks", hi()).await;
    let id = call.expect("elicitation/create").await["id"].take();
    let reply = json!({"id": id, "result": accept(json!({"answer": "one"}))});
    assert_eq!(mcp.post(reply.clone()).await, 202);
    let second = call.expect("elicitation/create").await["id"].take();
    assert_eq!(mcp.post(reply).await, 202);
    mcp.post(json!({"id": second, "result": accept(json!({"answer": "two"}))}))
        .await;
    assert_eq!(first_text(&call.end().await.unwrap()), "one two");
}

#[tokio::test]
async fn a_request_state_opens_only_unchanged_and_for_its_tool() {
    let server = serve().await;
    let mcp = Mcp::connect(&server, CURRENT, eliciting()).await;
    let asked = mcp.tool("asks", hi()).await;
    let sealed = asked["requestState"].as_str().unwrap();
    let retry = |name, state: &str| json!({"name": name, "arguments": hi(), "requestState": state});
    for wrong in [
        retry("asks", &sealed[4..]),
        retry("asks", ""),
        retry("relays", sealed),
    ] {
        assert_eq!(
            mcp.call("tools/call", wrong).await.unwrap_err()["code"],
            -32602
        );
    }
    let unanswered = mcp.call("tools/call", retry("asks", sealed)).await.unwrap();
    assert_eq!(unanswered["inputRequests"], asked["inputRequests"]);
}

#[tokio::test]
async fn a_schema_is_the_form_and_an_answer_that_does_not_fit_is_asked_for_again() {
    let server = serve().await;
    for version in ERAS {
        let mcp = Mcp::connect(&server, version, eliciting()).await;
        let mut call = Dialogue::new(&mcp, "counts", hi());
        let field = json!({"type": "integer", "minimum": 1});
        assert_eq!(
            call.elicitation().await["requestedSchema"]["properties"]["n"],
            field
        );
        call.reply(accept(json!({"n": 0}))).await;
        let again = call.elicitation().await;
        assert!(again["message"].as_str().unwrap().contains("does not fit"));
        let large = json!({"n": 9_007_199_254_740_993_u64});
        call.reply(accept(large.clone())).await;
        assert_eq!(call.result().await["structuredContent"]["data"], large);
    }
}

#[tokio::test]
async fn declining_fails_the_step_and_dismissing_leaves_the_question_open() {
    let server = serve().await;
    for version in ERAS {
        let mcp = Mcp::connect(&server, version, eliciting()).await;
        let ended_by = async |tool, action| {
            let mut call = Dialogue::new(&mcp, tool, hi());
            call.elicitation().await;
            call.reply(json!({ "action": action })).await;
            call.result().await
        };
        for tool in ["relays", "counts"] {
            let declined = ended_by(tool, "decline").await;
            assert_eq!(state(&declined), "failed");
            assert!(first_text(&declined).contains("declined to answer"));
        }

        let dismissed = ended_by("asks", "cancel").await;
        assert_eq!(state(&dismissed), "input-required");
        let mut call = Dialogue::new(&mcp, "asks", json!({"task_id": task_id(&dismissed)}));
        for (question, answer) in [("First?", "one"), ("Second?", "two")] {
            assert_eq!(call.elicitation().await["message"], question);
            call.reply(accept(json!({ "answer": answer }))).await;
        }
        assert_eq!(first_text(&call.result().await), "one two");
    }
}

#[tokio::test]
async fn a_client_without_forms_gets_the_question_and_a_task_id() {
    let server = serve().await;
    for (version, capabilities) in [
        (CURRENT, json!({})),
        (CURRENT, json!({"elicitation": {"url": {}}})),
        (LEGACY, json!({})),
    ] {
        let mcp = Mcp::connect(&server, version, capabilities).await;
        let asked = mcp.tool("relays", hi()).await;
        assert_eq!(
            (state(&asked), &asked["isError"]),
            ("input-required", &json!(false))
        );
        let id = asked["structuredContent"]["task_id"].as_str().unwrap();
        assert!(first_text(&asked).contains("First?") && first_text(&asked).contains(id));
        let answer = json!({"task_id": id, "message": "one", "message_id": "mine"});
        for _ in 0..2 {
            let next = mcp.tool("relays", answer.clone()).await;
            assert_eq!(next["structuredContent"]["message"], "Second?");
        }
        let done = mcp
            .tool("relays", json!({"task_id": id, "message": "two"}))
            .await;
        assert_eq!(first_text(&done), "one two");

        let form = mcp.tool("counts", hi()).await;
        assert_eq!(
            form["structuredContent"]["schema"]["required"],
            json!(["n"])
        );
        let filled = json!({"task_id": task_id(&form), "data": {"n": 2}});
        assert_eq!(state(&mcp.tool("counts", filled).await), "completed");
    }
}

#[tokio::test]
async fn a_form_is_withdrawn_when_its_question_is_answered_over_a2a() {
    let server = serve().await;
    let mcp = Mcp::connect(&server, LEGACY, eliciting()).await;
    let mut call = mcp.begin("asks", hi()).await;
    let first = call.expect("elicitation/create").await;
    let task = only_task(&server, "asks", "INPUT_REQUIRED").await;
    let task = server.agent("asks").answer(&task, text("one")).await;
    assert_eq!(task.status_text(), "Second?");
    let withdrawn = call.expect("notifications/cancelled").await;
    assert_eq!(withdrawn["params"]["requestId"], first["id"]);

    let second = call.expect("elicitation/create").await;
    let error = json!({"code": -32603, "message": "no window"});
    mcp.post(json!({"id": second["id"], "error": error})).await;
    assert_eq!(state(&call.end().await.unwrap()), "input-required");
}

#[tokio::test]
async fn a_person_at_a_form_is_given_longer_than_a_task() {
    let server = serve_with("mcp_wait: 100ms\n  keep_alive: 200ms").await;
    let mcp = Mcp::connect(&server, LEGACY, eliciting()).await;
    let asked = server.agent("asks").send(text("hi")).await;
    let mut call = mcp.begin("asks", json!({"task_id": asked["id"]})).await;
    let form = call.expect("elicitation/create").await;
    call.expect_keep_alives(6).await;
    let dismissal = json!({"id": form["id"], "result": {"action": "cancel"}});
    assert_eq!(mcp.post(dismissal).await, 202);
    assert_eq!(state(&call.end().await.unwrap()), "input-required");
}
