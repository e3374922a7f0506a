//! Who is let in, and how much.

use serde_json::{Value, json};

use crate::harness::{Server, TaskJson, text, until};

const CONFIG: &str = r#"
limits: {running_tasks: 2, delegation_depth: 1}
mcp:
  test: TEST_TOOLS
agents:
  echo: {description: Says it back, output: "${{ input }}"}
  slow: {description: Waits for a file, steps: [{tool: test.read, with: {key: a, hold: go}}]}
  asks: {description: Asks, steps: [{ask: "Well?"}]}
  middle: {description: Delegates, steps: [{agent: echo}]}
  top: {description: Delegates further, steps: [{agent: middle}]}
"#;

#[tokio::test]
async fn without_auth_only_this_machine_is_served() {
    let server = Server::start(CONFIG).await;
    let echo = server.agent("echo");
    for (header, value, status) in [
        ("Host", "localhost:1", 200),
        ("Host", "[::1]", 200),
        ("Origin", "http://127.0.0.1:3000", 200),
        ("Host", "site.example", 403),
        ("Host", "localhost.site.example", 403),
        ("Host", "127.0.0.1.site.example", 403),
        ("Origin", "https://site.example", 403),
        ("Origin", "null", 403),
    ] {
        let card = server
            .http
            .get(format!("{}/.well-known/agent-card.json", server.url));
        let inbox = server
            .http
            .get(format!("{}/admin/inbox", server.url))
            .bearer_auth(server.token());
        for request in [echo.request("ListTasks", json!({})), card, inbox] {
            let response = request.header(header, value).send().await.unwrap();
            assert_eq!(response.status(), status, "{header}: {value}");
        }
    }
}

#[tokio::test]
async fn the_admin_api_needs_the_operator_token() {
    let server = Server::start(CONFIG).await;
    let task = server.agent("asks").send(text("hi")).await;
    let of_task = |rest: &str| format!("/tasks/{}{rest}", task.id());
    let gets = [
        "/tasks".into(),
        of_task(""),
        of_task("/events"),
        "/inbox".into(),
    ];
    let posts = [of_task("/cancel"), "/inbox/a/approve".into()];
    let url = |path: String| format!("{}/admin{path}", server.url);
    let gets = gets.map(|path| server.http.get(url(path)));
    for request in gets
        .into_iter()
        .chain(posts.map(|path| server.http.post(url(path))))
    {
        let wrong = request
            .try_clone()
            .unwrap()
            .bearer_auth(&server.token()[1..]);
        assert_eq!(wrong.send().await.unwrap().status(), 401);
        assert_eq!(request.send().await.unwrap().status(), 401);
    }
}

#[tokio::test]
async fn delegation_ends_at_the_depth_limit() {
    let server = Server::start(CONFIG).await;
    assert_eq!(
        server.agent("middle").send(text("hi")).await.result_text(),
        "hi"
    );
    let task = server.agent("top").send(text("hi")).await;
    assert_eq!(task.state(), "FAILED");
    assert!(
        task.status_text().contains("limits.delegation_depth"),
        "{task}"
    );
}

#[tokio::test]
async fn running_tasks_are_limited_and_waiting_ones_do_not_count() {
    let server = Server::start(CONFIG).await;
    let (slow, asks) = (server.agent("slow"), server.agent("asks"));
    let mut waiting = Value::Null;
    for _ in 0..5 {
        waiting = asks.send(text("hi")).await;
    }
    slow.start(text("a")).await;
    slow.start(text("b")).await;
    until("both reads", || server.project.calls("read").len() == 2).await;
    let error = slow
        .call("SendMessage", json!({"message": text("c")}))
        .await
        .unwrap_err();
    assert_eq!(error["data"][0]["reason"], "UNAVAILABLE");
    assert!(
        error["message"]
            .as_str()
            .unwrap()
            .contains("limits.running_tasks")
    );
    assert_eq!(
        asks.answer(&waiting, text("yes")).await.state(),
        "COMPLETED"
    );
}
