//! A program's `tools` and `delegates`. The program is a script that hands its token to the test,
//! which then makes the calls, and tells the script when to end.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use serde_json::{Value, json};

use super::{Mcp, assert_error, client, names, serve};
use crate::harness::{Server, TaskJson, eventually, text, until};

const SCRIPT: &str = r#"
    echo "$CROSSTIE_MCP_URL $CROSSTIE_MCP_TOKEN $CROSSTIE_MCP_LINK" >> runs
    while [ ! -e end ]; do sleep 0.02; done
    echo "$CROSSTIE_MCP_TOKEN"
    exit $(cat end)
"#;

async fn serve_clerk(mut clerk: Value) -> Server {
    clerk["command"] = json!(["sh", "-c", SCRIPT]);
    let agents = json!({
        "clerk": clerk,
        "asker": {"private": true, "steps": [{"ask": "Which day?"}]},
        "writer": {"private": true, "steps": [{"tool": "t.write", "with": {"key": "child"}}]},
        "retrier": {"steps": [{"agent": "clerk", "retry": {"attempts": 3, "backoff": "10ms"}}]},
    });
    let auth = "auth: {anonymous: true}";
    serve(json!({}), &format!("{auth}\nagents: {agents}")).await
}

fn runs(server: &Server) -> Vec<Vec<String>> {
    let runs = server.project.read("runs");
    let lines = runs.split_inclusive('\n').filter(|it| it.ends_with('\n'));
    let words = lines.map(|line| line.split_whitespace().map(Into::into).collect());
    words.collect()
}

/// Waits for the run with this number, from 0, and calls as it would.
async fn run(server: &Server, number: usize) -> Mcp {
    let run = eventually("the run", async || runs(server).into_iter().nth(number)).await;
    let mut program = client(server).with_token(&run[1]);
    program.url.clone_from(&run[0]);
    program
}

async fn start(server: &Server) -> (Value, Mcp) {
    let task = server.agent("clerk").start(text("go")).await;
    (task, run(server, 0).await)
}

fn end(server: &Server, code: &str) {
    server.project.write("ending", code);
    std::fs::rename(server.project.path("ending"), server.project.path("end")).unwrap();
}

#[tokio::test]
async fn the_token_opens_only_the_agents_own_tools_and_only_during_its_run() {
    let server = serve_clerk(json!({"tools": ["t.e*", "t.write"], "delegates": ["writer"]})).await;
    let (task, program) = start(&server).await;
    assert_eq!(names(&program).await, ["t.echo", "t.write", "writer"]);
    let result = program.tool("t.echo", json!({"n": 7})).await;
    assert_eq!(result["structuredContent"], json!({"n": 7}));
    let failed = program.tool("t.write", json!({"key": "a", "fail": true}));
    assert_error(&failed.await, "the tool was told to fail");
    let result = program.tool("writer", json!({"message": "go"})).await;
    assert_eq!(result["structuredContent"], json!({"key": "child"}));
    for name in ["t.read", "u.echo", "clerk", "asker"] {
        let result = program.tool(name, json!({"message": "go"})).await;
        assert_error(&result, "is not among this agent's");
    }

    let mut by_link = client(&server);
    by_link.url = format!("{}&server=t", runs(&server)[0][2]);
    assert_eq!(names(&by_link).await, ["echo", "write"]);
    assert_eq!(
        by_link.tool("echo", json!({"n": 1})).await["structuredContent"]["n"],
        1
    );

    let token = runs(&server)[0][1].clone();
    let elsewhere = server.agent("clerk").request("ListTasks", json!({}));
    assert_eq!(
        elsewhere.bearer_auth(&token).send().await.unwrap().status(),
        401
    );
    let altered = program.with_token(&format!("{token}00"));
    assert_eq!(altered.begin("t.echo", json!({})).await.status, 401);

    end(&server, "0");
    let task = server.agent("clerk").wait_for(&task, "COMPLETED").await;
    assert_eq!(task.result_text(), "[secret]");
    assert_eq!(program.begin("t.echo", json!({})).await.status, 401);
    let tree = server
        .project
        .run(&["tasks", "show", task.id()])
        .await
        .stdout;
    for line in [
        "t.echo (read)  done",
        "t.write (write)  failed",
        "writer  completed",
    ] {
        assert!(tree.contains(line), "{tree}");
    }
}

#[tokio::test]
async fn a_call_is_held_for_its_approval_and_a_retry_finds_it() {
    let server = serve_clerk(json!({"tools": ["t.*"]})).await;
    let (task, program) = start(&server).await;
    let given_up = program.begin("t.plain", json!({"key": "a"})).await;
    let item = server.next_item().await;
    assert_eq!(item["task_id"], task.id());
    server.agent("clerk").wait_for(&task, "AUTH_REQUIRED").await;
    // Any sooner, and the same call may be meant as a second one.
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    drop(given_up);

    let held = program.begin("t.plain", json!({"key": "a"})).await;
    names(&program).await;
    assert_eq!(server.inbox().await.len(), 1);
    server.rule(&item, "approve", json!({})).await;
    assert_eq!(held.end().await.unwrap()["structuredContent"]["key"], "a");

    let held = program.begin("t.plain", json!({"key": "a"})).await;
    server
        .rule(&server.next_item().await, "deny", json!({}))
        .await;
    assert_error(&held.end().await.unwrap(), "denied");
    assert_eq!(server.project.calls("plain"), ["a"]);
}

#[tokio::test]
async fn a_delegates_question_goes_to_the_programs_caller() {
    let server = serve_clerk(json!({"delegates": ["asker"]})).await;
    let (task, program) = start(&server).await;
    let held = program.begin("asker", json!({"message": "go"})).await;
    let clerk = server.agent("clerk");
    let asked = clerk.wait_for(&task, "INPUT_REQUIRED").await;
    assert_eq!(asked.status_text(), "Which day?");
    let mut answer = text("Monday");
    answer["taskId"] = task.id().into();
    clerk.start(answer).await;
    assert_eq!(held.end().await.unwrap()["content"][0]["text"], "Monday");
}

#[tokio::test]
async fn at_the_programs_end_an_approval_is_withdrawn_and_a_write_finishes() {
    let server = serve_clerk(json!({"tools": ["t.*"]})).await;
    let (task, program) = start(&server).await;
    let _waiting = program.begin("t.irreversible", json!({"key": "a"})).await;
    let _writing = program
        .begin("t.write", json!({"key": "b", "hold": "go"}))
        .await;
    let item = server.next_item().await;
    until("the write", || server.project.calls("write") == ["b"]).await;

    end(&server, "0");
    let is_empty = async || server.inbox().await.is_empty().then_some(());
    eventually("the withdrawal", is_empty).await;
    assert_eq!(server.rule(&item, "approve", json!({})).await.0, 409);
    assert_eq!(server.agent("clerk").get(&task).await.state(), "WORKING");
    server.project.write("go", "");
    server.agent("clerk").wait_for(&task, "COMPLETED").await;
    assert!(!server.project.path("cancelled-b").exists());
    assert_eq!(server.project.calls("irreversible"), [""; 0]);
}

#[tokio::test]
async fn after_a_crash_a_program_that_has_only_read_runs_again_with_the_same_keys() {
    let mut server = serve_clerk(json!({"effect": "read", "tools": ["t.*"]})).await;
    let key = async |program: &Mcp| {
        let about = program.tool("t.about", json!({})).await;
        about["structuredContent"]["meta"]["crosstie/idempotencyKey"].clone()
    };
    let (task, first) = start(&server).await;
    let keys = [key(&first).await, key(&first).await];
    assert_ne!(keys[0], keys[1]);
    let _waiting = first.begin("t.irreversible", json!({"key": "a"})).await;
    server.next_item().await;
    server.restart().await;

    let second = run(&server, 1).await;
    assert_eq!([key(&second).await, key(&second).await], keys);
    assert_eq!(server.inbox().await, [Value::Null; 0]);
    assert_eq!(first.begin("t.echo", json!({})).await.status, 401);
    end(&server, "0");
    server.agent("clerk").wait_for(&task, "COMPLETED").await;
}

#[tokio::test]
async fn after_a_crash_a_program_that_has_written_waits_for_a_person() {
    for (name, arguments) in [
        ("t.write", json!({"key": "a"})),
        ("writer", json!({"message": "go"})),
    ] {
        let settings = json!({"effect": "read", "tools": ["t.*"], "delegates": ["writer"]});
        let mut server = serve_clerk(settings).await;
        let (task, program) = start(&server).await;
        program.tool(name, arguments).await;
        server.restart().await;

        let item = server.next_item().await;
        assert_eq!(item["kind"], "unknown_outcome");
        assert_eq!(item["callee"], "clerk");
        assert!(item["reason"].as_str().unwrap().contains(name), "{item}");
        assert_eq!(runs(&server).len(), 1);
        end(&server, "0");
        server.rule(&item, "retry", json!({})).await;
        server.agent("clerk").wait_for(&task, "COMPLETED").await;
        assert_eq!(runs(&server).len(), 2);
    }
}

#[tokio::test]
async fn a_step_retries_a_failed_program_only_if_it_has_not_written() {
    for (tool, expected_runs) in [("t.read", 3), ("t.write", 1)] {
        let server = serve_clerk(json!({"effect": "read", "tools": ["t.*"]})).await;
        let task = server.agent("retrier").start(text("go")).await;
        run(&server, 0).await.tool(tool, json!({"key": "a"})).await;
        end(&server, "1");
        server.agent("retrier").wait_for(&task, "FAILED").await;
        assert_eq!(runs(&server).len(), expected_runs);
    }
}

#[tokio::test]
async fn a_service_that_has_written_is_not_sent_a_newer_token() {
    for (tool, expected_runs) in [("t.read", 2), ("t.write", 1)] {
        let tokens = Arc::new(AtomicU32::new(0));
        let issue = async move || {
            let token = format!("planted-token-{}", tokens.fetch_add(1, Ordering::Relaxed));
            axum::Json(json!({"access_token": token, "token_type": "Bearer"}))
        };
        let refuse = async move |headers: HeaderMap| {
            let params = json!({"name": tool, "arguments": {"key": "a"}});
            let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
            let http = reqwest::Client::builder().no_proxy().build().unwrap();
            let request = http.post(headers["crosstie-mcp-url"].to_str().unwrap());
            let request = request.bearer_auth(headers["crosstie-mcp-token"].to_str().unwrap());
            request.json(&call).send().await.unwrap();
            StatusCode::UNAUTHORIZED
        };
        let routes = axum::Router::new().route("/token", post(issue));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, routes.route("/run", post(refuse))).into_future());

        let credential = json!({
            "grant": "client_credentials",
            "token_url": format!("{url}/token"),
            "client_id": "crosstie",
            "client_secret": "planted-client-secret",
        });
        let clerk = json!({"http": format!("{url}/run"), "credentials": "c", "tools": ["t.*"]});
        let rest = format!("credentials: {{c: {credential}}}\nagents: {{clerk: {clerk}}}");
        let server = serve(json!({}), &rest).await;
        let task = server.agent("clerk").send(text("go")).await;
        assert!(task.status_text().contains("401"), "{task}");
        assert_eq!(crate::tools::ledger(&server.project).len(), expected_runs);
    }
}

#[tokio::test]
async fn a_program_can_call_its_tools_while_the_server_stops() {
    let mut server = serve_clerk(json!({"tools": ["t.*"]})).await;
    let (task, program) = start(&server).await;
    server.terminate();
    eventually("the drain", async || {
        let ready = server.http.get(format!("{}/readyz", server.url)).send();
        (ready.await.unwrap().status() == 503).then_some(())
    })
    .await;
    program.tool("t.write", json!({"key": "a"})).await;
    end(&server, "0");
    assert_eq!(server.exit_code().await, Some(0));
    server.restart().await;
    assert_eq!(server.agent("clerk").get(&task).await.state(), "COMPLETED");
    assert_eq!(server.project.calls("write"), ["a"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn any_node_takes_a_programs_call() {
    let agents = json!({"clerk": {"command": ["sh", "-c", SCRIPT], "tools": ["t.*"]}});
    let config = format!("server:\n  lease: 1h\nmcp:\n  t: TEST_TOOLS\nagents: {agents}\n");
    let [home, other] = Server::cluster(&config).await;
    let (task, mut program) = start(&home).await;
    program.url = format!("{}/mcp", other.url);
    assert!(names(&program).await.contains(&"t.plain".into()));

    let held = program.begin("t.plain", json!({"key": "a"})).await;
    let item = other.next_item().await;
    other.rule(&item, "approve", json!({})).await;
    assert_eq!(held.end().await.unwrap()["structuredContent"]["key"], "a");
    end(&home, "0");
    other.agent("clerk").wait_for(&task, "COMPLETED").await;
    assert_eq!(program.begin("t.echo", json!({})).await.status, 401);
}
