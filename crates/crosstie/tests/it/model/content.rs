//! Files in, and checked data out.

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use serde_json::json;

use super::{assert_answered, assert_ended, config, serve};
use crate::harness::{Server, TaskJson, message, text};
use crate::provider::{Provider, Said, Wire, call, say};

/// The first bytes of a PNG, which are not UTF-8.
const PNG: &str = "iVBORw0KGgo=";
const VERDICT: &str =
    "output_schema: {type: object, required: [pay], properties: {pay: {type: boolean}}}";

#[tokio::test]
async fn files_reach_a_model_that_takes_them_and_others_are_rejected() {
    for wire in Wire::ALL {
        let image = json!({"type": "image", "data": PNG, "mimeType": "image/png"});
        let script = [call("t__reply", json!({"content": [image]})), say("Seen")];
        let provider = Provider::playing(wire, script).await;
        let server = serve(&provider, "tools: [t.reply]").await;
        let parts = json!([
            {"text": "Look"},
            {"data": {"n": 7}},
            // A byte order mark, and "é,1".
            {"raw": "77u/w6ksMQ==", "filename": "a.csv"},
            {"raw": PNG, "filename": "b.png"},
        ]);
        assert_answered(&server.agent("a").send(message(parts)).await, "Seen");
        let said = &provider.requests()[1].said;
        let words = "Look\n\n{\"n\":7}\n\n[the file \"a.csv\" (text/csv)]\né,1";
        let image = Said::File("image/png".into(), PNG.into());
        assert_eq!(
            said[..2],
            [Said::User(words.into()), image.clone()],
            "{wire:?}"
        );
        assert!(said.len() > 4 && said.last() == Some(&image), "{said:?}");

        let archive = message(json!([{"raw": PNG, "filename": "c.zip"}]));
        assert_ended(&server.agent("a").send(archive).await, "REJECTED", "c.zip");
        assert_eq!(provider.requests().len(), 2);
    }
}

#[tokio::test]
async fn a_file_by_address_is_fetched_only_where_callers_may_reach() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let files = Router::new()
        .route("/moved", get(async || Redirect::temporary("/notes.txt")))
        .route("/notes.txt", get(async || "Buy milk"))
        .route("/large", get(async || "x".repeat(100_000)));
    tokio::spawn(async { axum::serve(listener, files).await });
    let file = |path| message(json!([{"url": format!("{url}{path}")}]));
    let provider = Provider::playing(Wire::OpenAi, [say("Read")]).await;

    let closed = serve(&provider, "").await;
    let task = closed.agent("a").send(file("/notes.txt")).await;
    assert_ended(&task, "FAILED", "server.allow_addresses");

    let settings = "server:\n  allow_addresses: [127.0.0.1]\nlimits: {reply: 50 kB}\n";
    let open = Server::start(&(config(&provider.entry(), "") + settings)).await;
    assert_ended(
        &open.agent("a").send(file("/large")).await,
        "FAILED",
        "limits.reply",
    );
    assert_answered(&open.agent("a").send(file("/moved")).await, "Read");
    let shown = "[the file \"notes.txt\" (text/plain)]\nBuy milk";
    assert_eq!(provider.requests()[0].texts(), [shown]);
}

#[tokio::test]
async fn an_answer_is_repaired_until_it_fits_the_schema() {
    let script = [
        say("Pay it."),
        say(r#"{"pay": "yes"}"#),
        say("```json\n{\"pay\": true}\n```"),
    ];
    let provider = Provider::playing(Wire::Anthropic, script).await;
    let server = serve(&provider, VERDICT).await;
    let task = server.agent("a").send(text("Well?")).await;
    assert_eq!(
        task["artifacts"][0]["parts"],
        json!([{"data": {"pay": true}}])
    );
    let request = &provider.requests()[2];
    assert!(request.system.contains(r#""required":["pay"]"#));
    assert!(request.texts()[2].contains("not JSON") && request.texts()[4].contains("field `pay`"));
}

#[tokio::test]
async fn repairs_come_to_an_end_and_deliver_nothing() {
    let provider = Provider::start(Wire::OpenAi, |_| say("{}")).await;
    let server = serve(&provider, VERDICT).await;
    let task = server.agent("a").send(text("Well?")).await;
    assert_ended(&task, "FAILED", "\"pay\" is a required property");
    assert_eq!(
        (task.result_text(), provider.requests().len()),
        (String::new(), 3)
    );
}

#[tokio::test]
async fn an_empty_message_or_answer_is_never_sent_as_one() {
    for wire in Wire::ALL {
        let provider = Provider::playing(wire, [say(""), say(" "), say("Hello")]).await;
        let server = serve(&provider, "").await;
        assert_answered(&server.agent("a").send(text(" ")).await, "Hello");
    }
}
