//! What must work the same with every provider.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{assert_answered, assert_ended, config, serve, views};
use crate::harness::{Project, Server, TaskJson, text};
use crate::provider::{KEY, Provider, Step, Wire, call, calls, refuse, say};

#[tokio::test]
async fn a_model_calls_tools_delegates_and_asks() {
    let agent = "instructions: Serve ${{ caller.id }}.
    tools: [t.echo, t.re*]
    delegates: [clerk]
  clerk:
    description: Files things
    output: ${{ input.text }} ${{ input.data.n }}";
    for wire in Wire::ALL {
        let first = calls([
            ("t__echo", json!({"n": 9_007_199_254_740_993_u64})),
            ("t__read", json!({"key": "a", "fail": true})),
            ("clerk", json!({"message": "File", "data": {"n": 7}})),
        ]);
        let question = call("ask_caller", json!({"question": "Which café?"}));
        let script = [first.saying("Let me see."), question, say("The old café.")];
        let provider = Provider::playing(wire, script).await;
        let server = serve(&provider, agent).await;

        let task = server.agent("a").send(text("Go")).await;
        assert_ended(&task, "INPUT_REQUIRED", "Which café?");
        let task = server.agent("a").answer(&task, text("The old one")).await;
        assert_answered(&task, "The old café.");

        let [first, _, last] = &provider.requests()[..] else {
            panic!("{wire:?} did not get three requests");
        };
        assert_eq!(first.system, "Serve local.");
        assert_eq!(
            Vec::from_iter(first.functions.keys()),
            [
                "ask_caller",
                "clerk",
                "reject_task",
                "t__echo",
                "t__read",
                "t__reply"
            ]
        );
        assert!(
            first.functions["clerk"]
                .description
                .contains("Files things")
        );
        assert_eq!(last.texts(), ["Go", "Let me see."]);
        let error = "Error: t.read failed: the tool was told to fail";
        assert_eq!(
            last.results(),
            [r#"{"n":9007199254740993}"#, error, "File 7", "The old one"]
        );

        let shown = server
            .project
            .run(&["tasks", "show", task.id()])
            .await
            .stdout;
        assert!(
            shown.contains("3 model turns, 300 tokens in, 30 out"),
            "{shown}"
        );
    }
}

#[tokio::test]
async fn tokens_stream_and_each_turn_replaces_the_last() {
    for wire in Wire::ALL {
        let look = call("t__echo", json!({})).saying("Let me look.");
        let provider = Provider::playing(wire, [look, say("It is forty two.").held()]).await;
        let server = serve(&provider, "tools: [t.echo]").await;
        let mut stream = server.agent("a").stream(text("Go")).await;
        let task = stream.task().await;
        let mut events = Vec::new();
        while views(&events)
            .last()
            .is_none_or(|it| it != "It is forty two.")
        {
            events.push(stream.next().await.unwrap());
        }
        assert_eq!(server.agent("a").get(&task).await.state(), "WORKING");
        provider.release();
        events.extend(stream.rest().await);
        for view in views(&events) {
            let is_clean =
                "Let me look.".starts_with(&view) || "It is forty two.".starts_with(&view);
            assert!(is_clean, "{wire:?}: {view}");
        }
        let task = server.agent("a").get(&task).await;
        assert_eq!(
            task["artifacts"][0]["parts"],
            json!([{"text": "It is forty two."}])
        );
    }
}

#[tokio::test]
async fn a_429_is_waited_out_for_as_long_as_the_provider_asks() {
    let runs = Wire::ALL.map(async |wire| {
        let provider = Provider::playing(wire, [Step::Busy(3), say("Done")]).await;
        let server = serve(&provider, "").await;
        let start = Instant::now();
        assert_answered(&server.agent("a").send(text("Go")).await, "Done");
        assert!(start.elapsed() >= Duration::from_secs(3), "{wire:?}");
    });
    futures::future::join_all(runs).await;
}

#[tokio::test]
async fn a_stream_that_breaks_is_asked_for_again_and_nothing_is_doubled() {
    let runs = Wire::ALL.map(async |wire| {
        let script = [
            say("One two ").broken(),
            say("One ").overloaded(),
            refuse(503, "away"),
            say("One two three"),
        ];
        let provider = Provider::playing(wire, script).await;
        let server = serve(&provider, "").await;
        let mut stream = server.agent("a").stream(text("Count")).await;
        let task = stream.task().await;
        for view in views(&stream.rest().await) {
            assert!("One two three".starts_with(&view), "{wire:?}: {view}");
        }
        assert_answered(&server.agent("a").get(&task).await, "One two three");
        assert_eq!(provider.requests()[3].texts(), ["Count"]);
    });
    futures::future::join_all(runs).await;
}

#[tokio::test]
async fn a_reply_that_ran_out_of_tokens_is_no_answer_and_calls_nothing() {
    for wire in Wire::ALL {
        let reply = call("t__write", json!({"key": "a"})).out_of_tokens();
        let provider = Provider::playing(wire, [reply]).await;
        let server = serve(&provider, "tools: [t.write]").await;
        let task = server.agent("a").send(text("Go")).await;
        assert_ended(&task, "FAILED", "models.main.max_tokens");
        assert!(server.project.calls("write").is_empty());
    }
}

#[tokio::test]
async fn a_key_that_a_provider_quotes_goes_no_further() {
    for wire in Wire::ALL {
        let script = [refuse(400, &format!("{KEY} may not use this model"))];
        let provider = Provider::playing(wire, script).await;
        let project = Project::new(&config(&provider.entry(), ""));
        let mut command = project.command(&["serve"]);
        command.env("CROSSTIE_LOG", "trace");
        let mut server = Server::running(project, command).await;
        let task = server.agent("a").send(text("Go")).await;
        assert_ended(&task, "FAILED", "400: [hidden] may not use this model");
        assert!(!task.to_string().contains(&provider.url));
        assert_eq!(provider.requests().len(), 1);

        server.kill().await;
        assert!(server.log().contains(&provider.url) && !server.log().contains(KEY));
        for file in std::fs::read_dir(server.project.path(".crosstie")).unwrap() {
            let bytes = std::fs::read(file.unwrap().path()).unwrap();
            assert!(!String::from_utf8_lossy(&bytes).contains(KEY));
        }
    }
}

#[tokio::test]
async fn no_key_is_taken_from_the_environment_unasked() {
    for wire in Wire::ALL {
        let provider = Provider::playing(wire, [say("Let in")]).await;
        let mut entry = provider.entry();
        entry.as_object_mut().unwrap().remove("api_key");
        let project = Project::new(&config(&entry, ""));
        let mut command = project.command(&["serve"]);
        for name in ["OPENAI", "ANTHROPIC", "GEMINI", "OLLAMA"] {
            command.env(format!("{name}_API_KEY"), KEY);
        }
        let server = Server::running(project, command).await;
        let task = server.agent("a").send(text("Go")).await;
        assert_ended(&task, "FAILED", "401: check the model's `api_key`");
    }
}

#[tokio::test]
async fn a_compatible_server_may_count_calls_from_one_and_tokens_not_at_all() {
    for (field, sent_back) in [
        ("reasoning_content", json!("Hm")),
        ("reasoning", json!(null)),
    ] {
        let function = json!({"name": "t__write", "arguments": r#"{"key": "a"}"#});
        let delta =
            json!({field: "Hm", "tool_calls": [{"index": 1, "id": "x", "function": function}]});
        let events = vec![json!({"choices": [{"delta": delta}]}), json!("[DONE]")];
        let provider = Provider::playing(Wire::OpenAi, [Step::Events(events), say("Done")]).await;
        let server = serve(&provider, "tools: [t.write]").await;
        let task = server.agent("a").send(text(&"word ".repeat(800))).await;
        assert_answered(&task, "Done");
        assert_eq!(server.project.calls("write"), ["a"]);
        let reply = &provider.requests()[1].body["messages"][1];
        assert_eq!(reply["reasoning_content"], sent_back);
        let (_, report) = server.admin(&format!("/tasks/{}", task.id()), None).await;
        let tokens = report["usage"]["input_tokens"].as_u64().unwrap();
        assert!((1_100..1_400).contains(&tokens), "{tokens}");
    }
}

#[tokio::test]
async fn what_a_providers_filter_withholds_is_rejected_at_once() {
    let choice = json!({"delta": {}, "finish_reason": "content_filter"});
    for (wire, event, reason) in [
        (Wire::OpenAi, json!({"choices": [choice]}), "content_filter"),
        (
            Wire::Gemini,
            json!({"promptFeedback": {"blockReason": "SAFETY"}}),
            "SAFETY",
        ),
    ] {
        let provider = Provider::playing(wire, [Step::Events(vec![event, json!("[DONE]")])]).await;
        let server = serve(&provider, "").await;
        assert_ended(
            &server.agent("a").send(text("Go")).await,
            "REJECTED",
            reason,
        );
    }
}
