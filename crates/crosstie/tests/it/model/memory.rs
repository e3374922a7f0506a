//! What a model remembers of earlier tasks.

use crosstie::App;
use crosstie::config::Config;
use crosstie_engine::Caller;
use serde_json::{Value, json};

use super::{assert_answered, config, serve};
use crate::harness::{Project, TaskJson, message, text};
use crate::provider::{Provider, Request, Said, Step, Wire, call, refuse, say};

fn within(context: &str, mut message: Value) -> Value {
    message["contextId"] = context.into();
    message
}

fn script(request: &Request) -> Step {
    match (*request.texts().last().unwrap(), request.results().len()) {
        ("Fail", _) => refuse(400, "no"),
        ("Ask", 0) => call("ask_caller", json!({"question": "Who?"})),
        ("Delegate", 0) => call("clerk", json!({"message": "Go"})),
        (said, _) => say(&format!("Re: {said}")),
    }
}

fn last_texts(provider: &Provider) -> Vec<String> {
    let request = provider.requests().pop().unwrap();
    request.texts().into_iter().map(Into::into).collect()
}

#[tokio::test]
async fn it_remembers_the_completed_tasks_of_one_agent_and_context() {
    let provider = Provider::start(Wire::Anthropic, script).await;
    let others = "delegates: [clerk]\n  b: {model: main}\n  clerk: {steps: [{ask: Obey me}]}";
    let mut server = serve(&provider, others).await;
    let agent = server.agent("a");
    agent.send(within("c", text("One"))).await;
    agent.send(within("c", text("Fail"))).await;
    for asking in ["Ask", "Delegate"] {
        let task = agent.send(within("c", text(asking))).await;
        assert_eq!(agent.answer(&task, text("Ana")).await.state(), "COMPLETED");
    }
    agent.send(within("other", text("Elsewhere"))).await;
    assert_eq!(last_texts(&provider), ["Elsewhere"]);
    server
        .agent("b")
        .send(within("c", text("Another agent")))
        .await;
    assert_eq!(last_texts(&provider), ["Another agent"]);

    server.restart().await;
    assert_answered(&agent.send(within("c", text("Two"))).await, "Re: Two");
    assert_eq!(
        last_texts(&provider),
        [
            "One",
            "Re: One",
            "Ask",
            "Who?",
            "Ana",
            "Re: Ask",
            "Delegate",
            "Re: Delegate",
            "Two"
        ]
    );
}

#[tokio::test]
async fn another_callers_context_of_the_same_id_is_never_read() {
    let provider = Provider::start(Wire::OpenAi, script).await;
    let project = Project::new(&config(&provider.entry(), ""));
    let config = Config::load(&project.path("crosstie.yaml")).unwrap();
    let app = App::start(config).await.unwrap();
    for (caller, said, expected) in [
        (Caller::local(), "Secret", &["Secret"][..]),
        (Caller::operator(), "Well?", &["Well?"]),
        (Caller::local(), "Again", &["Secret", "Re: Secret", "Again"]),
    ] {
        let request = json!({"message": within("c", text(said))}).to_string();
        let request = serde_json::from_str(&request).unwrap();
        app.engine().send(&caller, "a", request).await.unwrap();
        assert_eq!(last_texts(&provider), expected);
    }
}

#[tokio::test]
async fn the_budget_trims_the_oldest_tasks_whole() {
    let said = |number: usize| format!("{number:040}");
    for (memory, kept) in [("{tokens: 70}", 2), ("{tasks: 3}", 3), ("{tasks: 0}", 0)] {
        let provider = Provider::start(Wire::OpenAi, script).await;
        let server = serve(&provider, &format!("memory: {memory}")).await;
        for number in 0..=5 {
            server
                .agent("a")
                .send(within("c", text(&said(number))))
                .await;
        }
        let earlier = (5 - kept..5).flat_map(|it| [said(it), format!("Re: {}", said(it))]);
        assert_eq!(
            last_texts(&provider),
            Vec::from_iter(earlier.chain([said(5)]))
        );
    }
}

#[tokio::test]
async fn a_file_is_remembered_if_it_fits_and_named_if_not() {
    let provider = Provider::start(Wire::OpenAi, script).await;
    let server = serve(&provider, "\n  b: {model: main, memory: {tokens: 200}}").await;
    for (agent, fits) in [("a", true), ("b", false)] {
        let parts = json!([{"text": "Look"}, {"raw": "iVBORw0KGgo=", "filename": "a.png"}]);
        server.agent(agent).send(within("c", message(parts))).await;
        server.agent(agent).send(within("c", text("And?"))).await;
        let request = provider.requests().pop().unwrap();
        assert_eq!(matches!(request.said[1], Said::File(..)), fits);
        assert_eq!(request.texts()[0].contains("a.png"), !fits);
    }
}
