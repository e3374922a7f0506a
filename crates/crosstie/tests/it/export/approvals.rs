//! Exported calls that wait for a person.

use serde_json::json;

use super::{Mcp, assert_error, client, serve};
use crate::harness::{Project, Server, until};

#[tokio::test]
async fn a_retry_finds_the_same_item_and_then_the_result_once() {
    let mut server = serve(json!({"export": true}), "").await;
    let caller = client(&server);
    let first = caller.tool("t.irreversible", json!({"key": "a", "n": 1}));
    assert_error(&first.await, "make the same call again");
    let item = server.next_item().await;
    server.restart().await;

    let again = json!({"n": 1, "key": "a"});
    let held = caller.begin("t.irreversible", again.clone()).await;
    assert_eq!(server.inbox().await.len(), 1);
    server.rule(&item, "approve", json!({})).await;
    let result = held.end().await.unwrap();
    assert_eq!(result["structuredContent"], json!({"key": "a"}), "{result}");

    assert_error(&caller.tool("t.irreversible", again).await, "approve");
    assert_ne!(server.next_item().await["id"], item["id"]);
    assert_eq!(server.project.calls("irreversible"), ["a"]);
    let audit = server.project.run(&["audit", "export"]).await.stdout;
    assert_eq!(audit.matches("t.irreversible").count(), 3, "{audit}");
}

#[tokio::test]
async fn a_ruling_between_two_tries_reaches_only_the_same_callers_same_call() {
    let auth = "auth: {keys: {ana: {key: planted-ana-key-0123456789}, \
                ben: {key: planted-ben-key-0123456789}}}";
    let server = serve(json!({"export": true}), auth).await;
    let ana = client(&server).with_token("planted-ana-key-0123456789");
    let ben = client(&server).with_token("planted-ben-key-0123456789");
    let call = async |caller: &Mcp, key| caller.tool("t.plain", json!({"key": key})).await;

    assert_error(
        &call(&ana, "a").await,
        "`approval: never` in `mcp.t.tools.plain`",
    );
    let item = server.next_item().await;
    server.rule(&item, "approve", json!({})).await;
    until("the call", || server.project.calls("plain") == ["a"]).await;

    assert_error(&call(&ben, "a").await, "approve");
    assert_error(&call(&ana, "b").await, "approve");
    assert_eq!(call(&ana, "a").await["structuredContent"]["key"], "a");

    for item in server.inbox().await {
        server
            .rule(&item, "deny", json!({"reason": "not today"}))
            .await;
    }
    assert_error(&call(&ana, "b").await, "not today");
    assert_eq!(server.project.calls("plain"), ["a"]);
}

#[tokio::test]
async fn a_write_that_a_crash_cut_off_is_not_made_again_by_a_retry() {
    let mut server = serve(json!({"export": true}), "").await;
    let (caller, arguments) = (client(&server), json!({"key": "a", "hold": "never"}));
    let _cut_off = caller.begin("t.write", arguments.clone()).await;
    until("the call", || server.project.calls("write") == ["a"]).await;
    server.restart().await;

    let held = caller.begin("t.write", arguments).await;
    let item = server.next_item().await;
    assert_eq!(item["kind"], "unknown_outcome");
    server
        .rule(&item, "settle", json!({"result": {"paid": true}}))
        .await;
    let result = held.end().await.unwrap();
    assert_eq!(
        result["structuredContent"],
        json!({"paid": true}),
        "{result}"
    );
    assert_eq!(server.project.calls("write"), ["a"]);
}

#[tokio::test]
async fn two_writes_side_by_side_are_both_made() {
    let server = serve(json!({"export": true}), "").await;
    let (caller, arguments) = (client(&server), json!({"key": "a", "hold": "never"}));
    let _first = caller.begin("t.write", arguments.clone()).await;
    until("the first", || server.project.calls("write") == ["a"]).await;
    let _second = caller.begin("t.write", arguments).await;
    until("the second", || server.project.calls("write") == ["a", "a"]).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_retry_on_another_node_waits_for_the_write_of_one_that_died() {
    let ledger = Project::empty();
    let mut entry = crate::tools::server_entry(&ledger);
    entry["export"] = true.into();
    let config = format!("server:\n  lease: 3s\nmcp: {}\n", json!({"t": entry}));
    let [mut a, b] = Server::cluster(&config).await;
    let arguments = json!({"key": "a", "hold": "never"});
    let _cut_off = client(&a).begin("t.write", arguments.clone()).await;
    until("the call", || ledger.calls("write") == ["a"]).await;
    a.kill().await;

    let held = client(&b).begin("t.write", arguments).await;
    b.rule(&b.next_item().await, "settle", json!({"result": {"n": 1}}))
        .await;
    assert_eq!(held.end().await.unwrap()["structuredContent"]["n"], 1);
    assert_eq!(ledger.calls("write"), ["a"]);
}
