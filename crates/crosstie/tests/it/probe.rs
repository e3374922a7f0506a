//! Telling A2A from MCP, at the command line and at run time.

use axum::Router;
use axum::routing::{get, post};
use serde_json::{Value, json};

use crate::harness::{Project, Server, TaskJson, text};
use crate::tools::{Http, HttpMode, ledger};

/// What the tests' MCP server wants.
const TOKEN: &str = "planted-tools-token";
const GREETER: &str = "agents: {greeter: {description: Says hi, output: hi}}";

async fn probe(project: &Project, target: &str) -> (i32, Value) {
    let output = project
        .run(&["probe", target, "--json", "--token", TOKEN])
        .await;
    (output.code, serde_json::from_str(&output.stdout).unwrap())
}

async fn site(routes: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    url
}

#[tokio::test]
async fn our_own_agent_has_no_fault_and_gets_no_task() {
    let mut server = Server::start(GREETER).await;
    let greeter = server.agent("greeter");
    let (code, found) = probe(&server.project, &greeter.url).await;
    assert_eq!((code, &found["findings"]), (0, &json!([])));
    assert_eq!(found["protocol"], "a2a");
    assert_eq!(
        found["offers"],
        json!([{"name": "greeter", "description": "Says hi"}])
    );
    let old = json!({"version": "0.3", "transport": "JSONRPC", "url": greeter.url});
    assert!(found["interfaces"].as_array().unwrap().contains(&old));
    assert_eq!(greeter.list(json!({})).await["totalSize"], 0);

    server.kill().await;
    assert_eq!(probe(&server.project, &greeter.url).await.0, 4);
}

#[tokio::test]
async fn an_mcp_server_is_named_as_one_and_no_tool_is_called() {
    let project = Project::empty();
    for mode in [HttpMode::Modern, HttpMode::Sessions] {
        let http = Http::start(&project, mode);
        let (code, found) = probe(&project, &http.url()).await;
        assert_eq!((code, &found["protocol"]), (0, &json!("mcp")), "{found}");
        assert!(
            found["offers"]
                .as_array()
                .unwrap()
                .iter()
                .any(|it| it["name"] == "echo")
        );
        let sent = project
            .run(&["send", &http.url(), "hi", "--token", TOKEN])
            .await;
        assert!(
            sent.stderr
                .contains("this is an MCP server; list it under mcp:"),
            "{}",
            sent.stderr
        );
    }
    assert_eq!(ledger(&project), [] as [Value; 0]);
}

#[tokio::test]
async fn an_agent_under_mcp_is_explained_by_check_and_by_the_step() {
    let other = Server::start(GREETER).await;
    let url = other.agent("greeter").url;
    let config = format!("mcp: {{t: {{url: '{url}'}}}}\nagents: {{a: {{steps: [{{tool: t.x}}]}}}}");
    let server = Server::start(&config).await;
    let checked = server.project.run(&["check", "--connect"]).await;
    let reason = server.agent("a").send(text("hi")).await.status_text();
    for said in [checked.stdout, reason] {
        assert!(
            said.contains("this is an A2A agent; list it under peers:"),
            "{said}"
        );
        assert!(!said.contains(&url));
    }
}

#[tokio::test]
async fn what_cannot_be_used_is_explained() {
    let card = json!({"name": "a", "url": "/nowhere", "skills": []});
    let no_task = json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -32001, "message": "no"}});
    let greeting = (
        [("content-type", "text/event-stream")],
        "event: endpoint\ndata: /m\n\n",
    );
    let routes = Router::new()
        .route("/stale/.well-known/agent.json", get(axum::Json(card)))
        .route("/rpc", post(axum::Json(no_task)))
        .route("/sse", get(greeting))
        .route("/page", get("<html>"))
        .route("/locked", get(axum::http::StatusCode::UNAUTHORIZED));
    let site = site(routes).await;
    for (path, protocol, words) in [
        ("stale", json!("a2a"), "did not answer a request for a task"),
        ("rpc", json!("a2a"), "address of its card"),
        ("sse", json!("mcp"), "HTTP+SSE"),
        ("page", Value::Null, "no valid A2A card"),
        ("locked", Value::Null, "credentials"),
    ] {
        let (code, found) = probe(&Project::empty(), &format!("{site}/{path}")).await;
        assert_eq!((code, &found["protocol"]), (1, &protocol), "{found}");
        assert!(
            found["findings"][0]["message"].to_string().contains(words),
            "{found}"
        );
    }
}

#[tokio::test]
async fn the_address_in_a_file_or_at_another_origin_is_not_contacted() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let card = json!({"name": "a\u{1b}[2J", "url": url});
    let project = Project::empty();
    project.write("card.json", card.to_string());
    let site = site(Router::new().fallback(get(axum::Json(card)))).await;
    for target in ["card.json", &site] {
        let output = project.run(&["probe", target]).await;
        assert_eq!(output.code, 0, "{}", output.stdout);
        assert!(output.stdout.contains(&url) && !output.stdout.contains('\u{1b}'));
    }
    assert!(listener.accept().is_err());
    assert_eq!(project.run(&["probe", "missing.json"]).await.code, 2);
}
