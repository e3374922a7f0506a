//! What a model is offered, and what becomes of its calls.

use serde_json::json;

use super::{assert_answered, assert_ended, config, serve};
use crate::harness::{Project, Server, TaskJson, text, until};
use crate::provider::{Provider, Wire, call, calls, say};
use crate::tools::server_entry;

#[tokio::test]
async fn an_undescribed_tool_waits_for_approval_and_a_denial_goes_back_to_the_model() {
    let plain = |key| call("t__plain", json!({"key": key}));
    let provider = Provider::playing(Wire::OpenAi, [plain("a"), plain("b"), say("Done")]).await;
    let server = serve(
        &provider,
        "tools: [t.plain]\n  written: {steps: [{tool: t.plain, with: {key: c}}]}",
    )
    .await;
    let agent = server.agent("a");

    let task = agent.send(text("Go")).await;
    assert_ended(
        &task,
        "AUTH_REQUIRED",
        "`approval: never` in `mcp.t.tools.plain`",
    );
    let item = server.next_item().await;
    assert_eq!(item["arguments"], json!({"key": "a"}));
    server
        .rule(&item, "deny", json!({"reason": "not today"}))
        .await;
    server
        .rule(&server.next_item().await, "approve", json!({}))
        .await;
    assert_answered(&agent.wait_for(&task, "COMPLETED").await, "Done");
    let denial = "Error: t.plain was denied by operator: not today";
    assert_eq!(provider.requests()[2].results(), [denial, r#"{"key":"b"}"#]);

    // An author's own call needs nobody.
    assert_eq!(
        server.agent("written").send(text("Go")).await.state(),
        "COMPLETED"
    );
    assert_eq!(server.project.calls("plain"), ["b", "c"]);
}

#[tokio::test]
async fn only_an_effect_or_never_lifts_that_approval() {
    for (rule, state) in [
        (json!({"effect": "write"}), "COMPLETED"),
        (json!({"approval": "never"}), "COMPLETED"),
        (json!({"approval": {"unless": true}}), "AUTH_REQUIRED"),
    ] {
        let script = [call("t__plain", json!({"key": "a"})), say("Done")];
        let provider = Provider::playing(Wire::OpenAi, script).await;
        let project = Project::empty();
        let mut tools = server_entry(&project);
        tools["tools"] = json!({"plain": rule});
        let config = config(&provider.entry(), "tools: [t.plain]");
        project.configure(&config.replace("TEST_TOOLS", &tools.to_string()));
        let server = project.serve().await;
        assert_eq!(server.agent("a").send(text("Go")).await.state(), state);
    }
}

#[tokio::test]
async fn the_calls_of_one_reply_run_side_by_side() {
    let held = |key| ("t__read", json!({"key": key, "hold": "go"}));
    let provider =
        Provider::playing(Wire::OpenAi, [calls([held("a"), held("b")]), say("Done")]).await;
    let server = serve(&provider, "tools: [t.read]").await;
    let task = server.agent("a").start(text("Go")).await;
    until("both calls", || server.project.calls("read").len() == 2).await;
    server.project.write("go", "");
    server.agent("a").wait_for(&task, "COMPLETED").await;
    assert_eq!(
        provider.requests()[1].results(),
        [r#"{"key":"a"}"#, r#"{"key":"b"}"#]
    );
}

#[tokio::test]
async fn a_call_that_makes_no_sense_is_explained_and_not_made() {
    for wire in [Wire::OpenAi, Wire::Anthropic] {
        let mistakes = calls([
            ("t__write", json!({"key": "a"})),
            ("t__echo", json!("{\"a\": ")),
            ("ask_caller", json!({})),
            ("grump", json!({"message": "Help"})),
            ("t__echo", json!("")),
        ]);
        let provider = Provider::playing(wire, [mistakes, say("Sorry")]).await;
        let agent =
            "tools: [t.echo]\n    delegates: [grump]\n  grump: {steps: [{reject: Not mine}]}";
        let server = serve(&provider, agent).await;
        assert_answered(&server.agent("a").send(text("Go")).await, "Sorry");
        let expected = [
            "unknown function `t__write`",
            "not a JSON object",
            "`question`",
            "Not mine",
            "{}",
        ];
        for (result, expected) in provider.requests()[1].results().into_iter().zip(expected) {
            assert!(result.contains(expected), "{result}");
        }
        assert!(server.project.calls("write").is_empty());
    }
}

#[tokio::test]
async fn a_rejection_ends_the_task_before_any_other_call() {
    let reply = calls([
        ("t__write", json!({"key": "a"})),
        ("reject_task", json!({"reason": "I only do invoices"})),
    ]);
    let provider = Provider::playing(Wire::OpenAi, [reply, say("Hello")]).await;
    let agent = "tools: [t.write]\n  bare: {model: main, may_ask: false, may_reject: false}";
    let server = serve(&provider, agent).await;
    let task = server.agent("a").send(text("Sing")).await;
    assert_ended(&task, "REJECTED", "I only do invoices");
    assert!(server.project.calls("write").is_empty());

    assert_answered(&server.agent("bare").send(text("Hi")).await, "Hello");
    assert!(provider.requests()[1].body["tools"].is_null());
}

#[tokio::test]
async fn a_delegates_question_goes_to_the_caller_and_its_schema_to_the_model() {
    let work = call("clerk", json!({"message": "File", "data": {"n": 1}}));
    let provider = Provider::playing(Wire::OpenAi, [work, say("Filed")]).await;
    let agent = "delegates: [clerk]
  clerk:
    input_schema: {properties: {n: {type: integer}}}
    steps: [{ask: Where to}]";
    let server = serve(&provider, agent).await;
    let task = server.agent("a").send(text("Go")).await;
    assert_ended(&task, "INPUT_REQUIRED", "Where to");
    assert_answered(
        &server.agent("a").answer(&task, text("Left")).await,
        "Filed",
    );
    let request = &provider.requests()[1];
    let data = &request.functions["clerk"].schema["properties"]["data"];
    assert_eq!(data["properties"]["n"]["type"], "integer");
    assert_eq!(request.results(), ["Left"]);
}

#[tokio::test]
async fn a_dead_server_is_named_and_hides_no_other() {
    let both = calls([("t__echo", json!({"a": 1})), ("u__echo", json!({"b": 2}))]);
    let provider = Provider::playing(Wire::OpenAi, [both, say("Done")]).await;
    let config = config(&provider.entry(), "tools: [dead.*, t.echo, u.echo, u.ehco]");
    let servers = "mcp:\n  dead: {command: ./no-such-program}\n  u: TEST_TOOLS";
    let server = Server::start(&config.replace("mcp:", servers)).await;
    let events = server.agent("a").stream(text("Go")).await.rest().await;
    let request = &provider.requests()[1];
    assert_eq!(request.results(), [r#"{"a":1}"#, r#"{"b":2}"#]);
    for told in [
        json!(events).to_string(),
        request.system.clone(),
        server.log(),
    ] {
        assert!(
            told.contains("server `dead`") && told.contains("`u.ehco`"),
            "{told}"
        );
    }
    // An error may hold the server's own words, which must not take the system role.
    let gap = "server `dead` (it is not available, and the log says why)";
    assert!(request.system.contains(gap), "{}", request.system);
    assert!(server.log().contains("no-such-program"));
}

#[tokio::test]
async fn awkward_names_and_schemas_are_accepted_with_no_field_lost() {
    let node = json!({"type": "object", "properties": {
        "label": {"type": "string"},
        "children": {"type": "array", "items": {"$ref": "#/$defs/node"}},
    }});
    let schema = json!({
        "type": "object",
        "properties": {"tree": {"$ref": "#/$defs/node"}, "$filter": true, "list": {"type": "array"}},
        "anyOf": [{"required": ["tree"]}, {"properties": {"extra": {}}, "required": ["extra"]}],
        "$defs": {"node": node},
    });
    let tool = |name: &str| json!({"name": name, "inputSchema": schema, "annotations": {"readOnlyHint": true}});
    let long = "x".repeat(70);
    let names = [
        "echo",
        "a.b",
        "a/b",
        "a_b",
        "größe",
        &format!("{long}1"),
        &format!("{long}2"),
    ];
    for wire in Wire::ALL {
        let provider = Provider::start(wire, |request| {
            let properties = request.functions["t__echo"].schema["properties"].as_object();
            let filter = properties
                .unwrap()
                .keys()
                .find(|key| key.contains("filter"));
            let dotted = request
                .functions
                .iter()
                .find(|(_, it)| it.description.contains("t.a.b"));
            match request.results()[..] {
                [] => calls([
                    ("t__echo", json!({filter.unwrap(): "x", "extra": 1})),
                    (dotted.unwrap().0, json!({"key": "k", "extra": 1})),
                ]),
                _ => say("Done"),
            }
        });
        let provider = provider.await;
        let project = Project::new(&config(&provider.entry(), "tools: [t.*]"));
        project.write("tools.json", json!(names.map(tool)).to_string());
        let server = project.serve().await;
        assert_answered(&server.agent("a").send(text("Go")).await, "Done");

        let request = &provider.requests()[1];
        assert_eq!(request.results()[0], r#"{"$filter":"x","extra":1}"#);
        assert_eq!(server.project.calls("a.b"), ["k"]);
        let schemas = request
            .functions
            .values()
            .map(|it| &it.schema["properties"]);
        let schemas: Vec<_> = schemas.filter(|it| it["extra"].is_object()).collect();
        assert_eq!(schemas.len(), names.len());
        let child = &schemas[0]["tree"]["properties"]["children"]["items"];
        assert_eq!(child["properties"]["label"]["type"], "string");
    }
}

#[tokio::test]
async fn a_peer_is_described_by_its_card_and_reached() {
    let peer =
        "agents:\n  b:\n    description: Knows the rates\n    output: 19 for ${{ input.text }}";
    let peer = Server::start(peer).await;
    let script = [call("rates", json!({"message": "Germany"})), say("Done")];
    let provider = Provider::playing(Wire::OpenAi, script).await;
    let agent = format!(
        "delegates: [rates]\npeers:\n  rates: {{url: '{}'}}",
        peer.agent("b").url
    );
    let server = serve(&provider, &agent).await;
    assert_answered(&server.agent("a").send(text("Go")).await, "Done");
    let request = &provider.requests()[1];
    assert!(
        request.functions["rates"]
            .description
            .contains("Knows the rates")
    );
    assert_eq!(request.results(), ["19 for Germany"]);
}
