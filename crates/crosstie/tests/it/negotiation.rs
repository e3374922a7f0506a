//! Media types, extensions and referenced tasks.

use serde_json::{Value, json};

use crate::harness::{Agent, Server, TaskJson, data, message, text};

const MODES: &str = r#"
agents:
  any: {output: "${{ input }}"}
  scanner:
    input_modes: [image/*, Application/PDF]
    output_modes: [text/csv]
    skills:
      - {id: scan}
      - {id: read, input_modes: [text/markdown], output_modes: [audio/wav]}
    steps: [{ask: Sure?}]
"#;

fn file(media_type: &str) -> Value {
    message(json!([{"raw": "AP8=", "mediaType": media_type}]))
}

fn for_skill(skill: &str, mut message: Value) -> Value {
    message["metadata"] = json!({"skillId": skill});
    message
}

async fn card(server: &Server, agent: &Agent) -> Value {
    let url = format!("{}/.well-known/agent-card.json", agent.url);
    server
        .http
        .get(url)
        .send()
        .await
        .unwrap()
        .json()
        .await
        .unwrap()
}

#[tokio::test]
async fn a_part_or_a_caller_outside_the_modes_is_refused_with_the_types() {
    let server = Server::start(MODES).await;
    let scanner = server.agent("scanner");
    let png = || file("image/png");
    for (message, accepted, refusal) in [
        (file("IMAGE/PNG"), json!([]), ""),
        (file("application/pdf; version=1.7"), json!(["TEXT/*"]), ""),
        (png(), json!(["image/png", "text"]), ""),
        (text("# any skill"), json!(["audio/wav"]), ""),
        (for_skill("read", text("# it")), json!(["*/*"]), ""),
        (file("*/*"), json!([]), "is */*"),
        (file(""), json!([]), "is application/octet-stream"),
        (
            data(json!({})),
            json!([]),
            "is application/json, and this agent takes image/*, ",
        ),
        (for_skill("scan", text("hi")), json!([]), "is text/plain"),
        (for_skill("read", png()), json!([]), "takes text/markdown"),
        (
            png(),
            json!(["image/png"]),
            "only image/png, and this agent makes text/csv",
        ),
        (
            for_skill("scan", png()),
            json!(["audio/*"]),
            "makes text/csv",
        ),
    ] {
        let params =
            json!({"message": message, "configuration": {"acceptedOutputModes": accepted}});
        match scanner.call("SendMessage", params.clone()).await {
            Ok(_) => assert_eq!(refusal, "", "{params}"),
            Err(error) => {
                assert_eq!(error["code"], -32005);
                let is_named = error["message"].to_string().contains(refusal);
                assert!(is_named && !refusal.is_empty(), "{params}: {error}");
            }
        }
    }
    let asked = scanner.send(png()).await;
    let answered = scanner.answer(&asked, data(json!(true))).await;
    assert_eq!(answered.state(), "COMPLETED");
}

#[tokio::test]
async fn an_agent_without_modes_takes_and_returns_anything_and_says_so() {
    let server = Server::start(MODES).await;
    let any = server.agent("any");
    let configuration = json!({"acceptedOutputModes": ["model/stl"]});
    let params = json!({"message": file("model/stl"), "configuration": configuration});
    let task = &any.call("SendMessage", params).await.unwrap()["task"];
    assert_eq!(task["artifacts"][0]["parts"][0]["mediaType"], "model/stl");
    let card = card(&server, &any).await;
    for key in ["defaultInputModes", "defaultOutputModes"] {
        assert_eq!(card[key], json!(["text/plain", "application/json", "*/*"]));
    }
}

#[tokio::test]
async fn referenced_tasks_are_contents_with_an_id_and_a_state() {
    let server = Server::start(
        r#"
agents:
  echo: {output: "${{ input }}"}
  again:
    artifacts:
      whole: ${{ task.references[0] }}
      list: ${{ task.references.map(it, [it.id, it.state, it.text, it.data]) }}
  count: {output: "${{ size(task.references) }}"}
"#,
    )
    .await;
    let parts = json!([{"text": "a"}, {"data": {"n": 7}}, {"raw": "AP8="}]);
    let first = server.agent("echo").send(message(parts.clone())).await;
    let mut referring = text("again");
    referring["referenceTaskIds"] = json!(["no such task", first.id()]);
    let task = server.agent("again").send(referring).await;
    assert_eq!(task["artifacts"][0]["parts"], parts, "{task}");
    let list = json!([[first.id(), "completed", "a", {"n": 7}]]);
    assert_eq!(task["artifacts"][1]["parts"][0]["data"], list);
    let none = server.agent("count").send(text("hi")).await;
    assert_eq!(none.result_data(), &json!(0));
}
