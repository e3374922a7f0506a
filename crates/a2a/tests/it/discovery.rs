use axum::response::{IntoResponse, Redirect};
use crosstie_a2a::client::{Client, Error, FoundCard, Options, find_card};
use serde_json::json;

use crate::stub::{Stub, card, plain, result, status, task};

fn with_credentials() -> Options {
    let mut options = Options::default();
    let value = "Bearer dummy".parse().unwrap();
    options.headers.insert("authorization", value);
    let extension = "urn:x".parse().unwrap();
    options.headers.insert("a2a-extensions", extension);
    options
}

#[tokio::test]
async fn a_card_is_found_beneath_a_prefix_under_its_old_name_or_at_its_own_url() {
    for (given, misses, asked) in [
        ("/", 0, "/.well-known/agent-card.json"),
        ("/team/hr", 0, "/team/hr/.well-known/agent-card.json"),
        ("/team/hr/", 0, "/team/hr/.well-known/agent-card.json"),
        ("/team/hr", 1, "/team/hr/.well-known/agent.json"),
        ("/cards/hr.json?v=2", 0, "/cards/hr.json?v=2"),
        ("/cards/hr", 2, "/cards/hr"),
    ] {
        let replies = (0..misses).map(|_| status(404));
        let stub = Stub::start(replies.chain([card("/", true)])).await;
        let address = stub.url.join(given).unwrap();
        let found = find_card(&address, &Options::default()).await.unwrap();
        assert_eq!(found.name, "stub");
        assert_eq!(stub.seen()[misses].uri, asked);
    }
}

#[tokio::test]
async fn a_site_without_a_card_and_an_older_agent_are_explained() {
    let pages = ["<html>".into_response(), plain(json!({"ok": true}))];
    let old = [plain(
        json!({"name": "old", "url": "/", "protocolVersion": "0.1.0"}),
    )];
    for (stub, words) in [
        (Stub::start(pages).await, "no valid A2A card"),
        (Stub::start(old).await, "offers JSONRPC 0.1.0"),
    ] {
        let error = Client::discover(&stub.url, &Options::default()).await.err();
        assert!(matches!(error, Some(Error::Card(text)) if text.contains(words)));
    }
}

#[tokio::test]
async fn requests_carry_the_version_the_tenant_and_the_credentials() {
    let page = result(json!({"tasks": [task("WORKING")]}));
    let stub = Stub::start([card("/rpc", true), page, result(task("CANCELED"))]).await;
    let client = Client::discover(&stub.url, &with_credentials())
        .await
        .unwrap();
    assert_eq!(
        client.list(Default::default()).await.unwrap().tasks.len(),
        1
    );
    assert!(client.cancel("t").await.unwrap().status.state.is_terminal());
    assert_eq!(stub.methods()[1..], ["ListTasks", "CancelTask"]);
    for request in &stub.seen()[1..] {
        assert_eq!(request.uri, "/rpc");
        assert_eq!(request.headers["a2a-version"], "1.0");
        assert_eq!(request.headers["authorization"], "Bearer dummy");
        assert_eq!(request.body["params"]["tenant"], "acme");
    }
}

#[tokio::test]
async fn a_card_cannot_send_credentials_to_another_origin() {
    let other = Stub::start([result(task("WORKING"))]).await;
    let stub = Stub::start([card(other.url.as_str(), true)]).await;
    let client = Client::discover(&stub.url, &with_credentials())
        .await
        .unwrap();
    client.get("t", None).await.unwrap();
    assert!(!other.seen()[0].headers.contains_key("authorization"));
    assert_eq!(other.seen()[0].headers["a2a-extensions"], "urn:x");
}

#[tokio::test]
async fn redirects_are_followed_only_within_the_origin() {
    let other = Stub::start([]).await;
    let to = |place: &str| Redirect::temporary(place).into_response();
    let stub = Stub::start([
        to("/moved"),
        result(task("WORKING")),
        to(other.url.as_str()),
    ])
    .await;
    let client = Client::at(stub.url.clone(), &with_credentials()).unwrap();
    assert_eq!(client.get("t", None).await.unwrap().id, "t");
    let error = client.get("t", None).await.unwrap_err();
    assert!(error.to_string().contains("another origin"), "{error}");
    assert!(other.seen().is_empty());
}

#[tokio::test]
async fn a_card_is_revalidated_where_it_was_found() {
    let tagged = ([("etag", "\"1\"")], card("/old", true)).into_response();
    let stub = Stub::start([status(404), tagged, status(304), card("/new", true)]).await;
    let options = Options::default();
    let first = FoundCard::find(&stub.url, &options).await.unwrap();
    let second = first.refreshed(&options).await.unwrap();
    assert_eq!(second.card, first.card);
    assert_eq!(stub.seen()[2].uri, "/.well-known/agent.json");
    assert_eq!(stub.seen()[2].headers["if-none-match"], "\"1\"");
    assert_ne!(second.refreshed(&options).await.unwrap().card, first.card);
}

#[tokio::test]
async fn a_card_of_0_2_is_called_in_0_3_and_one_of_both_versions_in_1_0() {
    let old = json!({"name": "a", "url": "/"});
    let both = json!({"name": "a", "url": "/", "supportedInterfaces": [
        {"url": "/", "protocolBinding": "JSONRPC", "protocolVersion": "0.3"},
        {"url": "/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"},
    ]});
    for (card, method, version) in [(old, "tasks/get", "0.3"), (both, "GetTask", "1.0")] {
        let stub = Stub::start([plain(card), result(task("WORKING"))]).await;
        let client = Client::discover(&stub.url, &Options::default()).await;
        assert_eq!(client.unwrap().get("t", None).await.unwrap().id, "t");
        assert_eq!(stub.methods()[1], method);
        assert_eq!(stub.seen()[1].headers["a2a-version"], version);
    }
}
