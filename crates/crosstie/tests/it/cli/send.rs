//! `send`.

use std::fs::{self, File};

use axum::http::HeaderMap;
use axum::routing::{get, post};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::terminal::Terminal;
use super::{AGENTS, closed_pipe, follow_up, start};
use crate::harness::{Output, Project, Server, TaskJson, soon, until};

#[tokio::test]
async fn the_exit_code_tells_how_the_task_ended() {
    let server = Server::start(AGENTS).await;
    let run = async |args: &[&str]| server.project.run(&[&["send"], args].concat()).await;
    assert_eq!(run(&["echo", "héllo"]).await.exits(0).stdout, "héllo\n");
    let failed = run(&["failing", "today"]).await.exits(1);
    assert_eq!(failed.notes("no luck: today").stdout, "");
    run(&["picky", "x"])
        .await
        .exits(1)
        .notes("rejected: not for me");
    run(&["echo", "x", "--task", "gone"])
        .await
        .exits(1)
        .notes("gone");

    run(&["echo"]).await.exits(2).notes("nothing to send");
    run(&["nobody", "x"])
        .await
        .exits(2)
        .notes("no agent named nobody");
    run(&["echo", "--data", "{"])
        .await
        .exits(2)
        .notes("--data is not JSON");
    run(&["echo", "--file", "gone.pdf"])
        .await
        .exits(2)
        .notes("gone.pdf");
    run(&["example.com/agent", "x"])
        .await
        .exits(2)
        .notes("http://");
    let no_agent = format!("{}/nothing", server.url);
    run(&[&no_agent, "x"])
        .await
        .exits(4)
        .notes("no valid A2A card");

    let mut unread = server.project.command(&["send", "asking", "x"]);
    let status = unread.stdout(closed_pipe()).stderr(closed_pipe()).status();
    assert_eq!(soon(status).await.unwrap().code(), Some(3));
}

#[tokio::test]
async fn data_comes_from_the_argument_a_file_or_standard_input_and_keeps_its_digits() {
    let server = Server::start(AGENTS).await;
    let project = &server.project;
    let data = r#"{"n":9007199254740993,"m":7}"#;
    project.write("data.json", format!("\u{feff}{data}\r\n"));
    for source in [data, "@data.json", "-"] {
        let mut command = project.command(&["send", "echo", "--data", source]);
        command.stdin(File::open(project.path("data.json")).unwrap());
        assert_eq!(Output::of(&mut command).await.exits(0).stdout.trim(), data);
    }
}

#[tokio::test]
async fn a_file_comes_back_unchanged_beside_the_original() {
    let server = Server::start(AGENTS).await;
    let project = &server.project;
    let bytes: Vec<u8> = (0..=255).collect();
    project.write("scan.pdf", &bytes);
    let send = ["send", "echo", "--file", "scan.pdf"];

    let task = project.run(&[&send[..], &["--json"]].concat()).await.json();
    assert_eq!(task["history"], Value::Null);
    assert_eq!(
        task["artifacts"][0]["parts"][0]["mediaType"],
        "application/pdf"
    );
    project.run(&send).await.exits(0).notes("Saved scan-2.pdf");
    assert_eq!(fs::read(project.path("scan-2.pdf")).unwrap(), bytes);
}

#[tokio::test]
async fn without_a_terminal_a_question_gives_the_command_that_continues() {
    let server = Server::start(AGENTS).await;
    let project = &server.project;
    for agent in ["asking", &server.agent("asking").url] {
        let first = project
            .run(&["send", agent, "hi", "--context", "ours"])
            .await;
        let first = first.exits(3).prints(&["Which color?"]).notes("Thinking");
        let second = follow_up(project, &first, "red").await;
        let second = second.exits(3).prints(&["Which size?"]);
        let done = follow_up(project, &second, "large").await;
        assert_eq!(done.exits(0).stdout, "red and large\n");
    }
    let listed = server
        .agent("asking")
        .list(json!({"contextId": "ours"}))
        .await;
    assert_eq!(listed["totalSize"], 2);
}

#[tokio::test]
async fn on_a_terminal_questions_are_answered_and_approvals_are_waited_for() {
    let server = Server::start(AGENTS).await;
    let mut command = server.project.command(&["send", "asking", "hi"]);
    command.env("NO_COLOR", "1");
    let mut terminal = Terminal::run(command);
    terminal.shows("Which color?").await;
    terminal.enter("red");
    terminal.shows("Which size?").await;
    terminal.enter("");
    terminal.enter("large");
    terminal.shows("red and large").await;
    assert_eq!(terminal.exit_code().await, Some(0));
    assert!(!terminal.screen().contains('\x1b'));

    let mut command = server.project.command(&["send", "paying", "a"]);
    command.env_remove("NO_COLOR");
    let mut terminal = Terminal::run(command);
    terminal.shows("crosstie inbox").await;
    server
        .rule(&server.next_item().await, "approve", json!({}))
        .await;
    terminal.shows("paid").await;
    assert_eq!(terminal.exit_code().await, Some(0));
    assert!(terminal.screen().contains('\x1b'));
}

#[tokio::test]
async fn a_task_is_followed_across_a_crash_of_the_server() {
    let mut server = Server::start(AGENTS).await;
    let mut send = start(&server.project, &["send", "paying", "a", "--wait"]);
    until("the wait", || {
        server.project.read("out").contains("Waiting")
    })
    .await;
    server.restart().await;
    server
        .rule(&server.next_item().await, "approve", json!({}))
        .await;
    assert!(soon(send.wait()).await.unwrap().success());
    assert!(server.project.read("out").ends_with("paid\n"));
    assert_eq!(server.project.calls("irreversible"), ["a"]);
}

#[tokio::test]
async fn an_interruption_leaves_the_task_running() {
    let server = Server::start(AGENTS).await;
    let project = &server.project;
    let mut send = start(project, &["send", "writing", "a"]);
    until("progress", || project.read("out").contains("Writing a")).await;
    let pid = Pid::from_raw(send.id().unwrap().try_into().unwrap());
    kill_process(pid.unwrap(), Signal::INT).unwrap();
    let interrupted = Output {
        code: soon(send.wait()).await.unwrap().code().unwrap(),
        stdout: String::new(),
        stderr: project.read("out"),
    };
    project.write("go", "");
    let done = follow_up(project, &interrupted.exits(130), "").await;
    assert_eq!(done.exits(0).json(), json!({"key": "a"}));
}

#[tokio::test]
async fn its_tasks_are_those_of_any_local_client() {
    let server = Server::start(AGENTS).await;
    let task = server
        .project
        .run(&["send", "whoami", "x", "--json"])
        .await
        .json();
    assert_eq!(
        server.agent("whoami").get(&task).await.result_text(),
        "local"
    );
}

#[tokio::test]
async fn no_escape_sequence_from_an_agent_reaches_the_terminal() {
    let server = Server::start(AGENTS).await;
    let project = &server.project;
    project.write("go", "");
    let hostile = "a\x1b]0;title\x07\x1b[2J\u{9b}1m\rb";
    let mut commands = vec![vec!["inbox".to_owned()]];
    for agent in ["echo", "failing", "writing", "paying"] {
        let sent = project.run(&["send", agent, hostile, "--json"]).await;
        let task = sent.json();
        if agent == "echo" {
            assert_eq!(task.result_text(), hostile);
        }
        commands.push(["tasks", "show", task.id()].map(Into::into).into());
        if agent != "paying" {
            commands.push(["tasks", "watch", task.id()].map(Into::into).into());
            commands.push(["send", agent, hostile].map(Into::into).into());
        }
    }
    for args in commands {
        let mut command = project.command(&[]);
        // With colors forced, nothing is taken out on the way.
        command
            .args(&args)
            .env_remove("NO_COLOR")
            .env("CLICOLOR_FORCE", "1");
        let output = Output::of(&mut command).await;
        let shown = output.stdout + &output.stderr;
        assert!(shown.contains(r"\u001b[2J"), "{args:?}: {shown}");
        for sequence in ["\x1b]", "\x1b[2J", "\x07", "\u{9b}", "\r"] {
            assert!(!shown.contains(sequence), "{args:?}: {shown:?}");
        }
    }
}

/// Someone else's agent, which gives one reply to everything and reports each `Authorization`.
async fn stranger(reply: Value) -> (String, mpsc::UnboundedReceiver<Option<String>>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let card = json!({
        "name": "stranger",
        "capabilities": {"streaming": true},
        "supportedInterfaces": [{"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}],
    });
    let (report, credentials) = mpsc::unbounded_channel();
    let answer = |body: Value| {
        let report = report.clone();
        move |headers: HeaderMap| async move {
            let value = headers.get("authorization");
            drop(report.send(value.map(|value| value.to_str().unwrap().to_owned())));
            axum::Json(body)
        }
    };
    let app = axum::Router::new()
        .route("/", post(answer(reply)))
        .fallback(get(answer(card)));
    tokio::spawn(axum::serve(listener, app).into_future());
    (url, credentials)
}

#[tokio::test]
async fn a_stranger_gets_no_operator_token_and_cannot_choose_where_files_go() {
    let server = Server::start(AGENTS).await;
    let project = &server.project;
    let parts = json!([{"raw": "aGk=", "filename": "../crosstie.yaml"}]);
    let (url, mut credentials) = stranger(json!({"result": {"message": {"parts": parts}}})).await;
    let config = project.read("crosstie.yaml");

    let token = server.token();
    let mut send = project.command(&["send", &url, "hi", "--output", "results"]);
    Output::of(send.env("CROSSTIE_TOKEN", &token))
        .await
        .exits(0);
    assert_eq!(project.read("results/crosstie.yaml"), "hi");
    let ours = ["send", &url, "hi", "--url", &server.url, "--token", &token];
    project.run(&ours).await.exits(0);
    assert_eq!(project.read("crosstie.yaml"), config);
    project
        .run(&["inbox", "--url", &url])
        .await
        .exits(2)
        .notes("--token");
    let seen: Vec<_> = std::iter::from_fn(|| credentials.try_recv().ok()).collect();
    assert_eq!(seen, [None, None, None, None]);

    project
        .run(&["send", &url, "hi", "--token", "theirs"])
        .await
        .exits(0);
    assert_eq!(credentials.recv().await.unwrap().unwrap(), "Bearer theirs");
}

#[tokio::test]
async fn an_error_in_reply_to_the_streaming_call_is_a_failure() {
    let (url, _) = stranger(json!({"error": {"code": -32004, "message": "not today"}})).await;
    let sent = Project::empty().run(&["send", &url, "hi"]).await;
    sent.exits(1).notes("not today");
}

#[tokio::test]
async fn a_text_in_chunks_is_printed_whole() {
    let parts = json!([{"text": "Hel"}, {"text": "lo"}]);
    let task = json!({
        "id": "t",
        "status": {"state": "TASK_STATE_COMPLETED"},
        "artifacts": [{"artifactId": "a", "parts": parts}],
    });
    let (url, _) = stranger(json!({"result": {"task": task}})).await;
    let sent = Project::empty().run(&["send", &url, "hi"]).await;
    assert_eq!(sent.exits(0).stdout, "Hello\n");
}

#[tokio::test]
async fn a_proxy_is_not_used_for_this_machine() {
    let server = Server::start(AGENTS).await;
    let (proxy, mut requests) = stranger(Value::Null).await;
    for args in [&["send", "echo", "hi"][..], &["inbox"]] {
        let mut command = server.project.command(args);
        command.env("http_proxy", &proxy).env("HTTP_PROXY", &proxy);
        command.env_remove("no_proxy").env_remove("NO_PROXY");
        Output::of(&mut command).await.exits(0);
    }
    assert!(requests.try_recv().is_err());
}
