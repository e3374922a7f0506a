//! Agents that are Rust functions. The test binary serves them by running itself again, so that
//! they can be killed.

mod concurrency;
mod replay;
mod replies;
mod serving;

use std::io::Write;
use std::process::Stdio;

use crosstie::{Agent, Content, Context, Result};
use serde_json::json;
use tokio::process::Command;

use crate::harness::{Project, Server, TaskJson, text, until};

const SERVE: &str = "TEST_LIBRARY_SERVE";

const CONFIG: &str = r#"
mcp:
  test: TEST_TOOLS
agents:
  asks: {steps: [{ask: "Well?"}]}
  echo: {output: "${{ input.text }}"}
  relay: {steps: [{agent: chat}]}
"#;

fn program(project: &Project) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--exact", "library::serves_until_it_is_told_to_stop"])
        .arg("--nocapture")
        .env(SERVE, "1")
        .current_dir(project)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    command
}

async fn start() -> Server {
    let project = Project::new(CONFIG);
    let command = program(&project);
    Server::running(project, command).await
}

/// `kill -9`, and a start.
async fn restart(server: &mut Server) {
    server.restart_with(program(&server.project)).await;
}

/// For agents: adds a line to a file of the project, behind the journal's back.
fn note(file: &str, line: &str) {
    let file = std::fs::File::options()
        .create(true)
        .append(true)
        .open(file);
    file.unwrap()
        .write_all(format!("{line}\n").as_bytes())
        .unwrap();
}

/// For agents: waits for a file of the project, behind the journal's back.
async fn file(name: &str) {
    while !std::fs::exists(name).unwrap() {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
}

async fn write(task: &Context, key: &str) -> Result<Content> {
    task.tool("test.write", json!({"key": key})).await
}

/// A write that runs until the file `KEY.go` is there.
async fn held_write(task: &Context, key: &str) -> Result<Content> {
    let arguments = json!({"key": key, "hold": format!("{key}.go")});
    task.tool("test.write", arguments).await
}

async fn has_written(server: &Server, key: &str) {
    let has = || server.project.calls("write").iter().any(|it| it == key);
    until(key, has).await;
}

/// With the environment variable this is the server. Without it, it tests the server.
#[test]
fn serves_until_it_is_told_to_stop() {
    if std::env::var_os(SERVE).is_some() {
        let agents = [concurrency::agents(), replay::agents(), replies::agents()];
        let server = crosstie::Server::from_file("crosstie.yaml")
            .agent(Agent::new("hello", async |_| Ok("Hello")));
        let agents = agents.into_iter().flatten();
        return agents.fold(server, crosstie::Server::agent).run().unwrap();
    }
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut server = start().await;
        let task = server.agent("hello").send(text("hi")).await;
        assert_eq!(task.result_text(), "Hello");
        let listed = server.project.run(&["tasks", "list"]).await;
        assert!(listed.stdout.contains(task.id()), "{listed:?}");
        server.terminate();
        assert_eq!(server.exit_code().await, Some(0));
        assert!(server.log().contains("serving hello at"));
    });
}
