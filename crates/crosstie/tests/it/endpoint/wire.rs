//! The transport: versions, headers, sessions and limits.

use reqwest::Method;
use serde_json::{Value, json};

use super::client::{CURRENT, Exchange, LEGACY, Mcp};
use super::{first_text, serve, state};
use crate::harness::Server;

const VERSION: &str = "io.modelcontextprotocol/protocolVersion";

/// The HTTP status and the error's code, which is 0 for a result.
async fn post(server: &Server, headers: &[(&str, &str)], body: impl ToString) -> (u16, i64) {
    let mut request = server.http.post(format!("{}/mcp", server.url));
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    let exchange = Exchange::of(request.body(body.to_string())).await;
    let status = exchange.status;
    (
        status,
        exchange
            .end()
            .await
            .err()
            .map_or(0, |it| it["code"].as_i64().unwrap()),
    )
}

#[tokio::test]
async fn both_openings_are_answered_with_and_without_a_slash() {
    let server = serve().await;
    for slash in ["", "/"] {
        let mut mcp = Mcp::new(&server, CURRENT, json!({}));
        mcp.url.push_str(slash);
        let found = mcp.call("server/discover", json!({})).await.unwrap();
        assert_eq!(found["supportedVersions"][0], CURRENT);
        assert!(found["capabilities"]["extensions"]["io.modelcontextprotocol/tasks"].is_object());
        assert_eq!(
            found["_meta"]["io.modelcontextprotocol/serverInfo"]["name"],
            "crosstie"
        );
    }
    let mcp = Mcp::new(&server, LEGACY, json!({}));
    for (wanted, agreed) in [
        ("2025-06-18", "2025-06-18"),
        (CURRENT, LEGACY),
        ("1999", LEGACY),
    ] {
        let opened = mcp
            .call("initialize", json!({ "protocolVersion": wanted }))
            .await;
        assert_eq!(opened.unwrap()["protocolVersion"], agreed);
    }
    assert_eq!(mcp.call("ping", json!({})).await.unwrap(), json!({}));
}

#[tokio::test]
async fn a_request_of_2026_says_the_same_in_its_headers_and_its_body() {
    let server = serve().await;
    let mcp = Mcp::new(&server, CURRENT, json!({}));
    let call = mcp.body(
        "tools/call",
        json!({"name": "echo", "arguments": {"message": "hi"}}),
    );
    let (version, method) = (
        ("mcp-protocol-version", CURRENT),
        ("mcp-method", "tools/call"),
    );
    let name = ("mcp-name", "echo");
    let changed = |change: fn(&mut Value)| {
        let mut call = call.clone();
        change(&mut call["params"]["_meta"]);
        call
    };
    let future = changed(|meta| meta[VERSION] = "2099-01-01".into());
    let bare = changed(|meta| *meta = json!({ VERSION: CURRENT }));
    for (headers, body, expected) in [
        (
            &[version, method, ("mcp-name", "=?base64?ZWNobw==?=")][..],
            &call,
            (200, 0),
        ),
        (
            &[version, method, ("mcp-name", "pays")],
            &call,
            (400, -32020),
        ),
        (&[version, method], &call, (400, -32020)),
        (
            &[version, ("mcp-method", "tools/list"), name],
            &call,
            (400, -32020),
        ),
        (&[method, name], &call, (400, -32020)),
        (
            &[("mcp-protocol-version", "2099-01-01"), method, name],
            &future,
            (400, -32022),
        ),
        (&[version, method, name], &bare, (400, -32602)),
        (
            &[version, method, name],
            &changed(|meta| *meta = json!({})),
            (400, -32602),
        ),
    ] {
        assert_eq!(
            post(&server, headers, body).await,
            expected,
            "{headers:?} {body}"
        );
    }
    for method in ["ping", "initialize", "nothing"] {
        let exchange = mcp.send(method, json!({})).await;
        assert_eq!(exchange.status, 404);
        assert_eq!(exchange.end().await.unwrap_err()["code"], -32601);
    }
}

#[tokio::test]
async fn only_an_unknown_session_gets_404_in_2025() {
    let server = serve().await;
    let mut mcp = Mcp::connect(&server, LEGACY, json!({})).await;
    assert_eq!(mcp.send("nothing", json!({})).await.status, 200);
    assert_eq!(Exchange::of(mcp.http(Method::DELETE)).await.status, 405);
    mcp.session = Some("0b7e0c2c-6a7e-4f6b-9d0e-2f1f6f5c1a11".into());
    assert_eq!(mcp.send("tools/list", json!({})).await.status, 404);
    assert_eq!(
        mcp.post(json!({"method": "notifications/initialized"}))
            .await,
        404
    );
    let mcp = mcp.opened().await;
    assert_eq!(
        state(&mcp.tool("echo", json!({"message": "hi"})).await),
        "completed"
    );
}

#[tokio::test]
async fn a_bare_request_gets_plain_json_however_long_it_takes() {
    let server = super::serve_with("mcp_wait: 600ms").await;
    let params =
        json!({"name": "holds", "arguments": {"message": "a"}, "_meta": {"progressToken": 1}});
    let body = json!({"jsonrpc": "2.0", "id": "a", "method": "tools/call", "params": params});
    let response = server
        .http
        .post(format!("{}/mcp", server.url))
        .json(&body)
        .send();
    let reply: Value = response.await.unwrap().json().await.unwrap();
    assert_eq!(
        (state(&reply["result"]), &reply["id"]),
        ("working", &json!("a"))
    );
}

#[tokio::test]
async fn what_is_not_one_message_is_refused() {
    let server = serve().await;
    let ping = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
    for (body, expected) in [
        (format!("\u{feff}{ping}\r\n"), (200, 0)),
        ("{".into(), (400, -32700)),
        (String::new(), (400, -32700)),
        (format!("[{ping}]"), (400, -32600)),
        (ping.replace("2.0", "1.0"), (400, -32600)),
        (ping.replace(":1", ":null"), (400, -32600)),
        (
            ping.replace(":1", &format!(":\"{}\"", "x".repeat(600))),
            (400, -32600),
        ),
        (ping.replace("\"ping\"", "5"), (400, -32600)),
        (
            r#"{"jsonrpc":"2.0","id":1,"result":{}}"#.into(),
            (400, -32600),
        ),
    ] {
        assert_eq!(post(&server, &[], &body).await, expected, "{body}");
    }
    assert_eq!(
        post(&server, &[("content-type", "text/plain")], ping).await,
        (415, -32600)
    );
}

#[tokio::test]
async fn a_limit_is_named_with_its_setting() {
    let server = Server::start(&format!(
        "limits: {{request_body: 2 KiB, json_depth: 8, running_tasks: 1}}{}",
        super::AGENTS
    ))
    .await;
    let mcp = Mcp::new(&server, CURRENT, json!({}));
    let _running = mcp.begin("holds", json!({"message": "a"})).await;
    for (arguments, status, setting) in [
        (
            json!({"message": "x".repeat(3000)}),
            413,
            "limits.request_body",
        ),
        (json!({"data": [[[[[[[[]]]]]]]]}), 400, "limits.json_depth"),
        (json!({"message": "hi"}), 200, "limits.running_tasks"),
    ] {
        let exchange = mcp.begin("echo", arguments).await;
        assert_eq!(exchange.status, status);
        let error = exchange.end().await.unwrap_err();
        assert!(
            error["message"].as_str().unwrap().contains(setting),
            "{error}"
        );
    }
}

#[tokio::test]
async fn text_that_looks_like_the_end_of_an_event_stays_text() {
    let server = Server::start("agents:\n  a: {steps: [{status: '${{ input.text }}', agent: b}]}\n  b: {output: '${{ input.text }}'}\n").await;
    let odd = "a\n\ndata: b\r\u{2028}c";
    let mut call = Mcp::new(&server, CURRENT, json!({}))
        .begin("a", json!({ "message": odd }))
        .await;
    assert_eq!(
        call.expect("notifications/progress").await["params"]["message"],
        odd
    );
    assert_eq!(first_text(&call.end().await.unwrap()), odd);
}
