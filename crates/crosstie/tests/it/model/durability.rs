//! What survives `kill -9`.

use serde_json::json;

use super::{assert_answered, config, serve};
use crate::harness::{TaskJson, eventually, text};
use crate::provider::{Provider, Step, Wire, call, say};

#[tokio::test]
async fn a_crash_in_five_turns_repeats_only_the_unfinished_one() {
    for (wire, crash_at) in Wire::ALL.into_iter().zip([2, 4, 3, 1]) {
        let mut has_held = false;
        let provider = Provider::start(wire, move |request| {
            let turn = request.results().len();
            let step = match turn {
                4 => say("This is turn 4."),
                _ => call("t__write", json!({"key": turn.to_string()})),
            };
            let step = step.saying(&format!("This is turn {turn}."));
            match turn == crash_at && !std::mem::replace(&mut has_held, true) {
                true => step.held(),
                false => step,
            }
        });
        let provider = provider.await;
        let mut server = serve(&provider, "tools: [t.write]").await;
        let agent = server.agent("a");
        let task = agent.start(text("Go")).await;
        eventually("the turn's text to be stored", async || {
            let shown = agent.get(&task).await.result_text();
            (shown == format!("This is turn {crash_at}.")).then_some(())
        })
        .await;
        server.restart().await;

        assert_answered(&agent.wait_for(&task, "COMPLETED").await, "This is turn 4.");
        let turns = Vec::from_iter(provider.requests().iter().map(|it| it.results().len()));
        let expected = Vec::from_iter((0..=crash_at).chain(crash_at..5));
        assert_eq!(turns, expected, "{wire:?}");
        let requests = provider.requests();
        assert_eq!(requests[crash_at].body, requests[crash_at + 1].body);
        assert_eq!(server.project.calls("write"), ["0", "1", "2", "3"]);
    }
}

#[tokio::test]
async fn a_wait_for_the_provider_outlasts_a_crash() {
    let provider = Provider::playing(Wire::OpenAi, [Step::Busy(600), say("Too soon")]).await;
    let mut server = serve(&provider, "").await;
    let agent = server.agent("a");
    let task = agent.start(text("Go")).await;
    eventually("the wait", async || {
        let status = agent.get(&task).await.status_text();
        status.contains("trying again in 10m").then_some(())
    })
    .await;
    server.restart().await;
    // The answer that the first task would have taken is still there.
    assert_answered(&agent.send(text("Another")).await, "Too soon");
    assert_eq!(agent.cancel(&task).await.state(), "CANCELED");
    assert_eq!(provider.requests().len(), 2);
}

#[tokio::test]
async fn a_task_keeps_its_functions_and_goes_on_with_todays_model() {
    let question = call("ask_caller", json!({"question": "Sure?"}));
    let before = Provider::playing(Wire::Gemini, [question]).await;
    let mut server = serve(&before, "tools: [t.*]").await;
    let task = server.agent("a").send(text("Go")).await;
    assert_eq!(task.state(), "INPUT_REQUIRED");

    let after = Provider::playing(Wire::Anthropic, [say("Done"), say("Done")]).await;
    let new_tool = json!([{"name": "new", "inputSchema": {"type": "object"}}]);
    server.project.write("tools.json", new_tool.to_string());
    server
        .project
        .configure(&config(&after.entry(), "tools: [t.*]"));
    server.restart().await;
    server.project.run(&["trust", "t"]).await.exits(0);
    assert_answered(&server.agent("a").answer(&task, text("Yes")).await, "Done");
    assert_answered(&server.agent("a").send(text("Anew")).await, "Done");

    let (first, later) = (&before.requests()[0], after.requests());
    assert!(first.functions.keys().eq(later[0].functions.keys()));
    assert!(later[1].functions.contains_key("t__new"));
}

#[tokio::test]
async fn the_journal_holds_each_result_once() {
    let provider = Provider::start(Wire::OpenAi, |request| match request.results().len() {
        20 => say("Done"),
        _ => call("t__big", json!({"bytes": 10_000})),
    });
    let provider = provider.await;
    let server = serve(&provider, "tools: [t.big]").await;
    let task = server.agent("a").send(text("Go")).await;
    assert_answered(&task, "Done");
    let report = server
        .project
        .run(&["tasks", "show", task.id(), "--json"])
        .await;
    assert!(
        (200_000..300_000).contains(&report.stdout.len()),
        "{}",
        report.stdout.len()
    );
}
