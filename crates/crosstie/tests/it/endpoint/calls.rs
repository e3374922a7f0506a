//! Tools, their arguments and their results.

use serde_json::{Value, json};

use super::client::{CURRENT, LEGACY, Mcp};
use super::{first_text, only_task, serve, serve_with, state, task_id};
use crate::harness::{Server, TaskJson, text};

#[tokio::test]
async fn each_served_agent_is_a_tool_whose_task_is_an_a2a_task() {
    let server = serve().await;
    for version in [CURRENT, LEGACY, "2025-06-18", "2025-03-26"] {
        let mcp = Mcp::connect(&server, version, json!({})).await;
        let list = mcp.call("tools/list", json!({})).await.unwrap();
        let names: Vec<_> = list["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["name"])
            .collect();
        assert_eq!(names, ["echo", "holds", "asks", "relays", "counts", "pays"]);
        assert_eq!(list["tools"][0]["description"], "Repeats");
        assert_eq!(list["cacheScope"] == "private", version == CURRENT);

        let result = mcp
            .tool(
                "echo",
                json!({"message": "Zoë", "task_id": "", "files": null}),
            )
            .await;
        assert_eq!((first_text(&result), state(&result)), ("Zoë", "completed"));
        assert_eq!(result["structuredContent"]["text"], "Zoë");
        assert_eq!(result["resultType"] == "complete", version == CURRENT);
        let task = server
            .agent("echo")
            .get(&json!({"id": task_id(&result)}))
            .await;
        assert_eq!(task.result_text(), "Zoë");
        let ids: Value =
            serde_json::from_str(result["content"][1]["text"].as_str().unwrap()).unwrap();
        assert_eq!(
            (&ids["task_id"], &ids["context_id"]),
            (&task["id"], &task["contextId"])
        );

        let next = mcp
            .tool(
                "echo",
                json!({"message": "more", "context_id": task["contextId"]}),
            )
            .await;
        assert_eq!(next["structuredContent"]["context_id"], task["contextId"]);
        for name in ["hidden", "nobody"] {
            let error = mcp
                .call("tools/call", json!({"name": name}))
                .await
                .unwrap_err();
            assert_eq!(error["code"], -32602);
        }
    }
}

#[tokio::test]
async fn numbers_keep_their_digits_and_files_their_bytes() {
    let server = serve().await;
    let mcp = Mcp::connect(&server, CURRENT, json!({})).await;
    let files = json!([
        {"filename": "a.png", "media_type": "image/png", "base64": "AP8="},
        {"media_type": "audio/wav", "base64": "AQ=="},
        {"filename": "Zoë 1.pdf", "media_type": "application/pdf", "base64": "Ag=="},
        {"filename": "far.txt", "url": "https://example.com/far.txt"},
    ]);
    let data = json!({"a": [7, 2.5, 9_007_199_254_740_993_u64]});
    let result = mcp
        .tool("echo", json!({"data": data, "files": files}))
        .await;
    assert_eq!(first_text(&result), r#"{"a":[7,2.5,9007199254740993]}"#);
    assert_eq!(result["structuredContent"]["data"], data);
    let blocks = &result["content"];
    assert_eq!(
        (&blocks[1]["type"], &blocks[1]["data"]),
        (&json!("image"), &json!("AP8="))
    );
    assert_eq!(blocks[1]["_meta"]["crosstie/a2a"]["filename"], "a.png");
    assert_eq!(blocks[2]["type"], "audio");
    assert_eq!(blocks[3]["resource"]["blob"], "Ag==");
    let uri = blocks[3]["resource"]["uri"].as_str().unwrap();
    assert!(uri.ends_with("/Zo%C3%AB%201.pdf"), "{uri}");
    assert_eq!(blocks[4]["type"], "resource_link");
    assert_eq!(blocks[4]["uri"], "https://example.com/far.txt");
}

#[tokio::test]
async fn chunks_become_one_text_and_several_artifacts_keep_their_names() {
    let server = Server::start(
        r#"
agents:
  chunks:
    command: [sh, -c, 'echo "{\"text\":\"a\"}"; echo "{\"text\":\"b\"}"']
    events: true
  two: {artifacts: {words: hello, figures: {n: 1}}}
"#,
    )
    .await;
    let mcp = Mcp::connect(&server, CURRENT, json!({})).await;
    assert_eq!(
        first_text(&mcp.tool("chunks", json!({"message": ""})).await),
        "ab"
    );
    let result = mcp.tool("two", json!({"message": ""})).await;
    let expected = json!({"words": {"text": "hello"}, "figures": {"data": {"n": 1}}});
    assert_eq!(result["structuredContent"]["artifacts"], expected);
}

#[tokio::test]
async fn failure_rejection_and_cancellation_differ_and_fit_the_declared_schemas() {
    let server = Server::start(
        r##"
agents:
  moody:
    input_schema:
      type: object
      properties: {mood: {$ref: "#/$defs/mood"}}
      $defs: {mood: {enum: [fail, reject, ask, work]}}
    output_schema: {type: object, required: [n], properties: {n: {type: integer}}}
    steps:
      - {if: "${{ input.data.mood == 'fail' }}", fail: It broke}
      - {if: "${{ input.data.mood == 'reject' }}", reject: Not for me}
      - {if: "${{ input.data.mood == 'ask' }}", ask: "Sure?"}
    output: {n: 1}
"##,
    )
    .await;
    let mcp = Mcp::connect(&server, CURRENT, json!({})).await;
    let tool = &mcp.call("tools/list", json!({})).await.unwrap()["tools"][0];
    let input = jsonschema::validator_for(&tool["inputSchema"]).unwrap();
    assert!(input.is_valid(&json!({"data": {"mood": "ask"}})));
    assert!(!input.is_valid(&json!({"data": {"mood": "other"}})));
    let output = jsonschema::validator_for(&tool["outputSchema"]).unwrap();

    let asked = mcp.tool("moody", json!({"data": {"mood": "ask"}})).await;
    server
        .agent("moody")
        .cancel(&json!({"id": task_id(&asked)}))
        .await;
    for (arguments, expected, reason) in [
        (json!({"data": {"mood": "work"}}), "completed", r#"{"n":1}"#),
        (json!({"data": {"mood": "fail"}}), "failed", "It broke"),
        (
            json!({"data": {"mood": "reject"}}),
            "rejected",
            "Not for me",
        ),
        (
            json!({"task_id": task_id(&asked)}),
            "canceled",
            "Canceled on request",
        ),
    ] {
        let result = mcp.tool("moody", arguments).await;
        assert_eq!(state(&result), expected);
        assert_eq!(result["isError"], expected != "completed");
        assert!(first_text(&result).contains(reason), "{result:#}");
        assert!(output.is_valid(&result["structuredContent"]), "{result:#}");
    }
    assert!(output.is_valid(&asked["structuredContent"]));
}

#[tokio::test]
async fn a_wrong_argument_is_an_error_that_a_model_can_read() {
    let server = serve().await;
    let mcp = Mcp::connect(&server, CURRENT, json!({})).await;
    let done = mcp.tool("echo", json!({"message": "hi"})).await;
    for (arguments, expected) in [
        (json!({}), "give `message`, `data` or `files`"),
        (json!([]), "expected a JSON object"),
        (json!({"mesage": "hi"}), "unknown field `mesage`"),
        (json!({"message": 5}), "message"),
        (
            json!({"files": [{"filename": "a"}]}),
            "exactly one of `base64` and `url`",
        ),
        (json!({"files": [{"base64": "!"}]}), "not base64"),
        (json!({"task_id": "nothing"}), "there is no task nothing"),
        (
            json!({"task_id": task_id(&done), "message": "more"}),
            "takes no more messages",
        ),
    ] {
        let result = mcp.tool("echo", arguments).await;
        assert_eq!(result["isError"], true);
        assert!(first_text(&result).contains(expected), "{result:#}");
    }
    only_task(&server, "echo", "COMPLETED").await;
}

#[tokio::test]
async fn progress_streams_in_order_before_the_result() {
    for version in [CURRENT, LEGACY] {
        let server = serve().await;
        let mcp = Mcp::connect(&server, version, json!({})).await;
        let mut call = mcp.begin("holds", json!({"message": "a"})).await;
        let first = call.expect("notifications/progress").await["params"].take();
        server.project.write("go", "");
        let second = call.expect("notifications/progress").await["params"].take();
        assert_eq!(
            [&first["message"], &second["message"]],
            ["Starting", "Ending"]
        );
        assert_eq!(first["progressToken"], "p");
        assert!(first["progress"].as_u64() < second["progress"].as_u64());
        assert_eq!(state(&call.end().await.unwrap()), "completed");
    }
}

#[tokio::test]
async fn a_long_task_gives_its_id_and_can_be_waited_for_whoever_began_it() {
    let server = serve_with("mcp_wait: 300ms").await;
    let mcp = Mcp::connect(&server, CURRENT, json!({})).await;
    let running = mcp.tool("holds", json!({"message": "a"})).await;
    assert_eq!(
        (state(&running), &running["isError"]),
        ("working", &json!(false))
    );
    assert!(first_text(&running).contains(task_id(&running).as_str().unwrap()));
    let over_a2a = server.agent("holds").start(text("b")).await;
    server.project.write("go", "");
    for id in [task_id(&running), &over_a2a["id"]] {
        let mut result = running.clone();
        while state(&result) != "completed" {
            result = mcp.tool("holds", json!({ "task_id": id })).await;
        }
        assert_eq!(result["structuredContent"]["data"], json!({"done": true}));
        let elsewhere = mcp.tool("echo", json!({ "task_id": id })).await;
        assert!(first_text(&elsewhere).contains("there is no task"));
    }
}
