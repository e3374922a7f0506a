//! What only REST has: paths, queries and media types.

use serde_json::{Value, json};

use super::CONFIG;
use crate::harness::{Server, Stream, TaskJson, text};

#[tokio::test]
async fn the_reply_has_the_media_type_that_the_caller_used() {
    let server = Server::start(CONFIG).await;
    let base = server.agent("echo").url;
    for media_type in ["application/json", "application/a2a+json"] {
        let send = server.http.post(format!("{base}/message:send"));
        let body = json!({"message": text("Hi")}).to_string();
        let send = send.header("content-type", media_type).body(body);
        let missing = server.http.get(format!("{base}/tasks/nope"));
        for (request, status) in [(send, 200), (missing.header("accept", media_type), 404)] {
            let response = request.send().await.unwrap();
            assert_eq!(response.status(), status);
            assert_eq!(response.headers()["content-type"], media_type);
        }
    }
}

#[tokio::test]
async fn a_public_path_and_a_trailing_slash_change_nothing_but_grpc_is_not_advertised() {
    let settings = "server:\n  public_url: http://localhost:8080/team\n  keep_alive: 50ms\n";
    let server = Server::start(&CONFIG.replace("server:\n", settings)).await;
    let task = server.agent("interview").send(text("Hi")).await;
    let get = |path: &str| server.http.get(format!("{}{path}", server.url));
    for (prefix, slash) in [("", "/"), ("/team", ""), ("/team", "/")] {
        let path = format!("{prefix}/agents/interview/tasks/{}", task.id());
        let response = get(&format!("{path}{slash}")).send().await.unwrap();
        assert_eq!(response.json::<Value>().await.unwrap(), task);
        let mut events = Stream::open(get(&format!("{path}:subscribe{slash}"))).await;
        assert_eq!(events.task().await, task);
        while events.comments == 0 {
            events.line().await.unwrap();
        }
    }
    let card = get("/.well-known/agent-card.json").send().await.unwrap();
    let card = card.text().await.unwrap();
    assert!(
        card.contains("HTTP+JSON") && !card.contains("GRPC"),
        "{card}"
    );
}

#[tokio::test]
async fn each_mistake_is_named() {
    let server = Server::start(CONFIG).await;
    let base = server.agent("echo").url;
    let get = |path| server.http.get(format!("{base}{path}"));
    let post = |path, body: &'static str| server.http.post(format!("{base}{path}")).body(body);
    let as_text = post("/message:send", "{}").header("content-type", "text/plain");
    let wrong_role = r#"{"message": {"role": "user"}}"#;
    for (request, status, words) in [
        (post("/message:send", "{"), 400, "not JSON"),
        (post("/message:send", "[]"), 400, "one JSON object"),
        (post("/message:send", wrong_role), 400, "message.role"),
        (as_text, 400, "Content-Type"),
        (post("/v1/message:send", "{}"), 404, "no /v1"),
        (get("/message:send"), 404, "POST /message:send"),
        (get("/tasks/x:cancel"), 404, "no operation GET"),
        (get("/tasks?pageSize=many"), 400, "pageSize"),
        (get("/tasks?status=done"), 400, "TASK_STATE_COMPLETED"),
        (get("/tasks?includeArtifacts=yes"), 400, "includeArtifacts"),
        (get("/tasks?A2A-Version=2.0"), 400, "not 2.0"),
    ] {
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), status, "{words}");
        let reply: Value = response.json().await.unwrap();
        let message = reply["error"]["message"].as_str().unwrap();
        assert!(message.contains(words), "{message}");
    }
    let lenient = get("/tasks?page_size=3&pageToken=&status=3&other=1");
    let list: Value = lenient.send().await.unwrap().json().await.unwrap();
    let empty = json!({"tasks": [], "nextPageToken": "", "pageSize": 3, "totalSize": 0});
    assert_eq!(list, empty);
}
