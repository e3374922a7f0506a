use serde_json::{Value, json};

use super::{Protocol, file};

fn card(changes: Value) -> Vec<u8> {
    let mut card = json!({
        "name": "Café", "description": "d", "version": "1", "capabilities": {},
        "defaultInputModes": ["text/plain"], "defaultOutputModes": ["text/plain"],
        "skills": [{"id": "a", "name": "a", "description": "a", "tags": []}],
    });
    for (key, value) in changes.as_object().unwrap() {
        card[key] = value.clone();
    }
    format!("\u{feff}{card:#}").replace('\n', "\r\n").into()
}

fn at(url: &str, binding: &str, version: &str) -> Value {
    let interface = json!({"url": url, "protocolBinding": binding, "protocolVersion": version});
    json!({"supportedInterfaces": [interface]})
}

fn old(key: &str, value: Value) -> Value {
    let mut fields = json!({"url": "http://a/", "protocolVersion": "0.3.0"});
    fields[key] = value;
    fields
}

#[test]
fn a_good_card_of_either_version_has_no_findings() {
    let new = at("https://a/", "JSONRPC", "1.0");
    for (fields, version) in [(new, "1.0"), (old("provider", Value::Null), "0.3.0")] {
        let found = file(&card(fields));
        assert!(found.findings.is_empty(), "{found:?}");
        assert_eq!((&*found.name, &*found.offers[0].name), ("Café", "a"));
        assert_eq!(found.interfaces[0].version, version);
    }
}

#[test]
fn each_fault_of_a_card_is_named() {
    let extensions = json!({"extensions": [{"uri": "urn:x", "required": true}]});
    for (fields, is_usable, words) in [
        (json!({}), false, "names no address"),
        (old("url", json!("")), false, "`url` is empty"),
        (
            old("url", json!("localhost:80")),
            false,
            "not an HTTP address",
        ),
        (
            old("preferredTransport", json!("GRPC")),
            false,
            "only over JSONRPC",
        ),
        (
            old("capabilities", json!({"streaming": "True"})),
            false,
            "capabilities.streaming",
        ),
        (at("http://a/", "REST", "1.0"), false, "none of JSONRPC"),
        (at("http://a/", "JSONRPC", "2.0"), false, "speaks 1.0"),
        (at("/a2a", "HTTP+JSON", "1.0"), true, "relative"),
        (at("http://0.0.0.0/", "JSONRPC", "1.0"), true, "listen on"),
        (json!({"url": "http://a/"}), true, "taken for 0.2"),
        (
            json!({"url": "http://a/", "authentication": {}}),
            true,
            "tasks/send",
        ),
        (old("url", json!("http://a/mcp")), true, "under mcp:"),
        (old("interfaces", json!([])), true, "`interfaces`"),
        (
            old("defaultInputModes", json!(["text"])),
            true,
            "`text` is not",
        ),
        (
            old("skills", json!([{"id": "a"}])),
            true,
            "skills[0] lacks `name`",
        ),
        (old("security", json!([{"key": []}])), true, "`key`"),
        (old("capabilities", extensions), true, "urn:x"),
    ] {
        let found = file(&card(fields));
        assert_eq!(found.protocol, Some(Protocol::A2a));
        assert_eq!(found.is_usable(), is_usable, "{found:?}");
        assert!(found.findings[0].message.contains(words), "{found:?}");
    }
}

#[test]
fn what_is_no_card_is_said_to_be_none() {
    for (text, protocol, words) in [
        ("<html>", None, "not JSON"),
        ("[]", None, "not a JSON object"),
        (r#"{"name": "a"}"#, None, "not an A2A card"),
        (
            r#"{"name": "a", "url": "/", "capabilities": ["book"]}"#,
            None,
            "not an A2A card",
        ),
        (r#"{"mcpServers": {}}"#, Some(Protocol::Mcp), "under mcp:"),
    ] {
        let found = file(text.as_bytes());
        assert_eq!((found.protocol, found.is_usable()), (protocol, false));
        assert!(found.findings[0].message.contains(words), "{found:?}");
    }
}
