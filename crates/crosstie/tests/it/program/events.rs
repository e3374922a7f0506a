//! Programs with `events: true`.

use serde_json::{Value, json};

use super::{assert_status, parts, script, serve};
use crate::harness::{Server, TaskJson, eventually, message, text};

fn with_events(work: &str) -> Value {
    script(work, json!({"events": true, "effect": "idempotent"}))
}

fn requests(server: &Server) -> Vec<Value> {
    let notes = server.notes();
    notes.iter().map(|line| line.parse().unwrap()).collect()
}

#[tokio::test]
async fn statuses_and_chunks_arrive_while_it_runs() {
    let work = r#"printf '\357\273\277{"status": "Thinking"}\r\n{"text": "Hel"}\r\n'; hold
        echo '{"data": {"n": 1}}'
        echo '{"file": {"raw": "AP8=", "filename": "f", "mediaType": "image/png"}}'
        printf '{"text": "lo"}'"#;
    let server = serve(json!({"a": with_events(work)})).await;
    server.hold_scripts();
    let mut stream = server.agent("a").stream(text("go")).await;
    let task = stream.task().await;
    let mut statuses = String::new();
    let first = loop {
        let event = stream.next().await.unwrap();
        match event.get("artifactUpdate") {
            Some(chunk) => break chunk.clone(),
            None => statuses += &event["statusUpdate"].status_text(),
        }
    };
    assert_eq!(statuses, "Thinking");
    assert_eq!(first["artifact"]["parts"], json!([{"text": "Hel"}]));
    server.release_scripts();
    let rest = stream.rest().await;
    let chunks: Vec<_> = rest
        .iter()
        .filter_map(|it| it.get("artifactUpdate"))
        .collect();
    assert!(chunks.iter().all(|chunk| chunk["append"] == true));
    assert_eq!(chunks.last().unwrap()["lastChunk"], true);
    let task = server.agent("a").get(&task).await;
    assert_eq!(task.result_text(), "Hello");
    assert_eq!(task.result_data(), &json!({"n": 1}));
    let file = json!({"raw": "AP8=", "filename": "f", "mediaType": "image/png"});
    assert_eq!(parts(&task)[2], file);
}

/// Asks twice. Its third run can be held after a first chunk.
const ASKS_TWICE: &str = r#"read -r line; note "$line"
    case $line in
    *'"state":null'*) echo '{"text": "one "}'; echo '{"ask": "Who?", "state": {"at": 1}}';;
    *'"at": 1'*) echo '{"ask": "Where?", "state": {"at": 2}}';;
    *) echo '{"text": "two "}'; hold; echo '{"text": "three"}';;
    esac"#;

#[tokio::test]
async fn a_question_survives_a_crash_and_the_next_run_gets_the_conversation() {
    let mut server = serve(json!({"a": with_events(ASKS_TWICE)})).await;
    let agent = server.agent("a");
    let input = message(json!([{"text": "go"}, {"data": [1]}]));
    let task = agent.send(input.clone()).await;
    assert_status(&task, "INPUT_REQUIRED", "Who?");
    server.restart().await;
    let mut answer = text("Ada");
    answer["metadata"] = json!({"via": "form"});
    assert_status(
        &agent.answer(&task, answer.clone()).await,
        "INPUT_REQUIRED",
        "Where?",
    );
    let task = agent.answer(&task, text("Bonn")).await;
    assert_eq!(task.result_text(), "one two three");

    let [first, second, third] = &requests(&server)[..] else {
        panic!("{:?}", server.notes());
    };
    let expected = json!({
        "taskId": task["id"], "contextId": task["contextId"], "attempt": 1,
        "message": task["history"][0], "history": [], "state": null,
    });
    assert_eq!(first, &expected);
    assert_eq!(first["message"]["parts"], input["parts"]);
    for field in ["messageId", "metadata", "parts"] {
        assert_eq!(second["message"][field], answer[field]);
    }
    let history = task["history"].as_array().unwrap();
    assert_eq!(third["history"], json!(history[..4]));
    assert_eq!(third["message"], history[4]);
    assert_eq!(
        (&third["state"], &third["attempt"]),
        (&json!({"at": 2}), &json!(1))
    );
}

#[tokio::test]
async fn a_run_that_is_repeated_after_a_crash_doubles_no_text() {
    let parent = json!({"steps": [{"agent": "a"}]});
    for name in ["a", "parent"] {
        let mut server = serve(json!({"a": with_events(ASKS_TWICE), "parent": parent})).await;
        let agent = server.agent(name);
        server.hold_scripts();
        let task = agent.send(text("go")).await;
        agent.answer(&task, text("Ada")).await;
        let mut last = text("Bonn");
        last["taskId"] = task.id().into();
        agent.start(last).await;
        let own = json!({"id": server.noted(3).await[2].parse::<Value>().unwrap()["taskId"]});
        eventually("the chunk", async || {
            let shown = server.admin(&format!("/tasks/{}", own.id()), None).await.1;
            shown.to_string().contains("two ").then_some(())
        })
        .await;
        server.restart().await;
        server.noted(4).await;
        server.release_scripts();
        let task = agent.wait_for(&task, "COMPLETED").await;
        assert_eq!(task.result_text(), "one two three");
        assert_eq!(requests(&server)[3]["attempt"], 2);
    }
}

#[tokio::test]
async fn a_repeat_that_says_nothing_leaves_nothing_of_the_first_attempt() {
    let work = r#"if grep -q '"attempt":1'; then echo '{"text": "stale"}'; kill -9 $$; fi"#;
    let server = serve(json!({"a": script(work, json!({"events": true}))})).await;
    let task = server.agent("a").send(text("go")).await;
    assert_eq!(task.result_text(), "stale");
    server
        .rule(&server.next_item().await, "retry", json!({}))
        .await;
    let task = server.agent("a").wait_for(&task, "COMPLETED").await;
    assert_eq!(task.result_text(), "");
}

#[tokio::test]
async fn a_run_ends_as_its_last_word_or_its_exit_says() {
    let cases = [
        (
            r#"echo '{"reject": "Not mine"}'; exit 1"#,
            "REJECTED",
            "Not mine",
        ),
        (
            r#"echo '{"fail": "No stock"}'; echo trace; exit 1"#,
            "FAILED",
            "No stock",
        ),
        (r#"echo '{"ask": "Who?"}'; exit 2"#, "FAILED", "code 2"),
        (r#"printf '{"text": "a'; kill -9 $$"#, "FAILED", "signal 9"),
        (r#"printf '{"text": "a'"#, "FAILED", "line 1 of its output"),
        (
            r#"echo '{"text": "a"}'; echo debug; sleep 300"#,
            "FAILED",
            "line 2 of its output",
        ),
        (r#"yes ''"#, "FAILED", "`limits.reply`"),
    ];
    let names = (0..).map(|index| format!("a{index}"));
    let agents = names.clone().zip(cases.map(|(work, ..)| with_events(work)));
    let server = serve(agents.collect()).await;
    for (name, (_, state, reason)) in names.zip(cases) {
        assert_status(&server.agent(&name).send(text("go")).await, state, reason);
    }
}

#[tokio::test]
async fn output_that_has_a_schema_is_held_back_until_it_fits() {
    let work = r#"case $(cat) in
        *'"state":null'*) echo '{"text": "[1,"}'; echo '{"ask": "More?", "state": 1}';;
        *yes*) echo '{"text": "2]"}';;
        esac"#;
    let mut checked = with_events(work);
    checked["output_schema"] = json!({"type": "array"});
    let server = serve(json!({"a": checked})).await;
    let agent = server.agent("a");
    let task = agent
        .answer(&agent.send(text("go")).await, text("yes"))
        .await;
    assert_eq!(task.result_data(), &json!([1, 2]));
    let task = agent
        .answer(&agent.send(text("go")).await, text("no"))
        .await;
    assert_status(&task, "FAILED", "the output does not fit");
    assert_eq!(task.result_text(), "");
}
