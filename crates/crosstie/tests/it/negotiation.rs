//! Media types, extensions and referenced tasks.

use crosstie_a2a::ErrorKind;
use crosstie_a2a::client::{Client, Error, Options, find_card};
use serde_json::{Value, json};

use crate::harness::{Project, Server, TaskJson, data, message, text};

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
    let card = any.card().await;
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

const EXTENSIONS: &str = r#"
agents:
  a:
    extensions:
      - {uri: "urn:pay:v1", required: true, description: Payments, params: {most: 7}}
      - {uri: "urn:geo:v1"}
    output: {active: "${{ task.extensions }}", metadata: "${{ task.metadata }}"}
"#;

#[tokio::test]
async fn extensions_are_required_activated_and_echoed_on_each_binding() {
    let server = Server::start(EXTENSIONS).await;
    let agent = server.agent("a");
    let declared = json!([
        {"uri": "urn:pay:v1", "description": "Payments", "required": true, "params": {"most": 7}},
        {"uri": "urn:geo:v1"},
    ]);
    assert_eq!(agent.card().await["capabilities"]["extensions"], declared);

    let params = |role: &str| {
        let mut message = text("hi");
        message["role"] = json!(role);
        message["metadata"] = json!({"urn:pay:v1": 2.5});
        json!({"message": message})
    };
    let old =
        json!({"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": params("user")});
    let rest = server.http.post(format!("{}/message:send", agent.url));
    for (request, header) in [
        (
            agent.request("SendMessage", params("ROLE_USER")),
            "A2A-Extensions",
        ),
        (rest.json(&params("ROLE_USER")), "A2A-Extensions"),
        (server.http.post(&agent.url).json(&old), "X-A2A-Extensions"),
    ] {
        let listing = |list| request.try_clone().unwrap().header(header, list).send();
        let refused = listing("urn:pay:v2, urn:geo:v1").await.unwrap();
        let refused = refused.text().await.unwrap();
        assert!(refused.contains("EXTENSION_SUPPORT_REQUIRED") && refused.contains("urn:pay:v1"));

        let response = listing("urn:other, urn:pay:v1").await.unwrap();
        assert_eq!(response.headers()[header], "urn:pay:v1");
        let seen = r#"{"active":["urn:pay:v1"],"metadata":{"urn:pay:v1":2.5}}"#;
        let body = response.text().await.unwrap();
        assert!(body.contains(seen), "{body}");
    }

    let address = agent.url.parse().unwrap();
    let mut grpc = find_card(&address, &Options::default()).await.unwrap();
    grpc.supported_interfaces
        .retain(|it| it.protocol_binding == "GRPC");
    for (list, kind) in [
        ("urn:geo:v1", ErrorKind::ExtensionSupportRequired),
        ("urn:pay:v1", ErrorKind::TaskNotFound),
    ] {
        let mut options = Options::default();
        options
            .headers
            .insert("a2a-extensions", list.parse().unwrap());
        let client = Client::from_card(&grpc, &address, &options).unwrap();
        let error = client.get("x", None).await.unwrap_err();
        assert!(
            matches!(&error, Error::Refused(it) if it.kind == kind),
            "{error}"
        );
    }

    let send = ["send", &agent.url, "hi", "--extension", "urn:pay:v1"];
    assert_eq!(server.project.run(&send[..3]).await.code, 1);
    assert_eq!(server.project.run(&send).await.code, 0);
}

#[tokio::test]
async fn an_extension_needs_a_uri_of_its_own_that_fits_a_header() {
    for list in [
        "{uri: pay}",
        "{uri: 'urn:a,b'}",
        "{uri: 'urn:a'}, {uri: 'urn:a'}",
    ] {
        let project = Project::new(&format!(
            "agents: {{a: {{output: hi, extensions: [{list}]}}}}"
        ));
        let output = project.run(&["check"]).await;
        assert!(
            output.code == 1 && output.stderr.contains("URI"),
            "{}",
            output.stderr
        );
    }
}
