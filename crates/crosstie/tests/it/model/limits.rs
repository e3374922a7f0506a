//! Budgets, limits and mistakes in the configuration.

use serde_json::json;

use super::{assert_ended, config};
use crate::harness::{Project, Server, text};
use crate::provider::{Provider, Step, Wire, call, refuse, say};

#[tokio::test]
async fn a_model_that_never_finishes_is_stopped_by_a_named_budget() {
    for (setting, turns, reason) in [
        ("", 25, "25 turns (limits.model_turns)"),
        (
            "\nlimits: {model_turns: 4}",
            4,
            "4 turns (limits.model_turns)",
        ),
        ("budget: {turns: 2}", 2, "2 turns (budget.turns)"),
        ("budget: {tokens: 300}", 3, "300 tokens (budget.tokens)"),
    ] {
        let provider =
            Provider::start(Wire::OpenAi, |_| call("t__read", json!({"key": "a"}))).await;
        let agent = format!("tools: [t.read]\n    {setting}");
        let server = Server::start(&config(&provider.entry(), &agent)).await;
        assert_ended(&server.agent("a").send(text("Go")).await, "FAILED", reason);
        assert_eq!(provider.requests().len(), turns);
        assert_eq!(server.project.calls("read").len(), turns - 1);
    }
}

#[tokio::test]
async fn a_provider_that_hangs_floods_or_keeps_failing_fails_the_task() {
    let flood = "word ".repeat(1_000);
    let limit = "\nlimits: {reply: 1 kB}";
    for (model, agent, script, reason) in [
        (
            json!({}),
            "timeout: 1s",
            vec![say("Hm").held()],
            "timed out after 1s",
        ),
        (
            json!({"timeout": "1s"}),
            "",
            vec![say("Hm").held()],
            "did not answer within 1s",
        ),
        (json!({}), limit, vec![say(&flood).held()], "limits.reply"),
        (
            json!({}),
            limit,
            vec![call("x", json!({"a": flood}))],
            "limits.reply",
        ),
        (json!({}), "", vec![Step::Busy(86_400)], "over an hour"),
        (
            json!({"attempts": 2}),
            "",
            vec![Step::Busy(0), refuse(500, "down"), say("Too late")],
            "500: down; gave up after 2 tries (models.main.attempts)",
        ),
    ] {
        let provider = Provider::playing(Wire::OpenAi, script).await;
        let mut entry = provider.entry();
        entry
            .as_object_mut()
            .unwrap()
            .extend(model.as_object().unwrap().clone());
        let server = Server::start(&config(&entry, agent)).await;
        assert_ended(&server.agent("a").send(text("Go")).await, "FAILED", reason);
    }
}

#[tokio::test]
async fn a_models_settings_reach_its_provider() {
    let provider = Provider::playing(Wire::OpenAi, [say("Hello")]).await;
    let mut entry = provider.entry();
    entry["temperature"] = json!(0);
    entry["max_tokens"] = json!(64);
    entry["extra_body"] = json!({"seed": 7});
    let key = entry["api_key"].take();
    entry["headers"] = json!({"Authorization": format!("Bearer {}", key.as_str().unwrap())});
    let server = Server::start(&config(&entry, "")).await;
    assert_ended(&server.agent("a").send(text("Go")).await, "COMPLETED", "");
    let body = &provider.requests()[0].body;
    let sent = json!([body["temperature"], body["max_tokens"], body["seed"]]);
    assert_eq!(sent, json!([0.0, 64, 7]));
}

#[tokio::test]
async fn mistakes_are_shown_with_their_remedy() {
    let project = Project::new(
        "models:
  main: {provider: ollama, model: m}
  hosted: {provider: anthropic, model: m}
  odd: {provider: openia, model: m}
  far: {provider: openai, model: m, base_url: 'localhost:8080'}
agents:
  a: {model: mian, tools: [lookup, erp.*], delegates: [clrek]}
  clerk: {output: x, tools: [erp.x]}
  c: {model: hosted, budget: {turns: 26}, instructions: '${{ input.text }}'}
",
    );
    let stderr = project.run(&["check"]).await.stderr;
    for expected in [
        "needs an `api_key`",
        "did you mean `openai`?",
        "not an HTTP address",
        "did you mean `main`?",
        "write SERVER.TOOL",
        "unknown MCP server `erp`",
        "did you mean `clerk`?",
        "`tools` goes with `model`",
        "raise `limits.model_turns`",
        "unknown variable `input`",
    ] {
        assert!(stderr.contains(expected), "{expected}: {stderr}");
    }
    assert!(!stderr.contains("unknown model `hosted`"), "{stderr}");
}

#[tokio::test]
async fn the_manuals_example_is_valid() {
    let manual = include_str!("../../../../../docs/models.md");
    let (_, example) = manual.split_once("```yaml\n").unwrap();
    let project = Project::new(example.split_once("```").unwrap().0);
    project.write(".env", "LLM_KEY=some-key");
    let output = project.run(&["check"]).await;
    assert_eq!(output.code, 0, "{output:?}");
}
