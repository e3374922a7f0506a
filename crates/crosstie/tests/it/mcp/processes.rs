//! The programs behind stdio servers.

use serde_json::{Value, json};

use super::{config, serve_entry, serve_with};
use crate::harness::{Project, Server, TaskJson, all_end, data, is_alive, until};
use crate::tools;

/// Has the MCP server start a process that ignores SIGTERM, and gives the ids of both.
async fn spawn(server: &Server) -> Vec<Value> {
    let result = server.result_of("spawn", json!({})).await;
    let pids = result["pids"].as_array().unwrap().clone();
    assert!(pids.iter().all(is_alive));
    pids
}

/// An entry that starts the tools from a shell script, in which `"$@"` is their command.
fn wrapped(project: &Project, script: &str) -> Value {
    let mut entry = tools::server_entry(project);
    let mut args = vec!["-c".into(), script.into(), "sh".into()];
    args.push(std::mem::replace(&mut entry["command"], "sh".into()));
    args.append(entry["args"].as_array_mut().unwrap());
    entry["args"] = args.into();
    entry
}

#[tokio::test]
async fn no_descendant_outlives_kill_9() {
    let mut server = serve_with(json!({})).await;
    let pids = spawn(&server).await;
    server.kill().await;
    all_end(&pids).await;
}

#[tokio::test]
async fn no_descendant_outlives_a_clean_stop() {
    let mut server = serve_with(json!({})).await;
    let pids = spawn(&server).await;
    server.terminate();
    assert_eq!(server.exit_code().await, Some(0));
    all_end(&pids).await;
}

#[tokio::test]
async fn a_dead_server_is_noticed_although_its_child_holds_the_pipes() {
    let server = serve_with(json!({})).await;
    let pids = spawn(&server).await;
    let exit = json!({"key": "a", "exit": true});
    server.fails_with("read", exit, "gave no result").await;
    all_end(&pids).await;
}

#[tokio::test]
async fn a_server_gets_a_minimal_environment_in_the_folder_of_the_configuration() {
    let project = Project::empty();
    project.configure(&config(&tools::server_entry(&project)));
    let mut command = project.command(&["serve"]);
    command.env("DATABASE_PASSWORD", "hunter2");
    let server = Server::running(project, command).await;
    let about = server.result_of("about", json!({})).await;
    let names = about["env"].as_array().unwrap();
    for (name, is_set) in [
        ("PATH", true),
        ("TEST_TOOLS_DIR", true),
        ("DATABASE_PASSWORD", false),
        ("CARGO_MANIFEST_DIR", false),
    ] {
        assert_eq!(names.contains(&name.into()), is_set, "{name}");
    }
    let folder = server.project.path("").canonicalize().unwrap();
    assert_eq!(about["cwd"], json!(folder));
}

#[tokio::test]
async fn a_server_that_exits_at_the_discovery_probe_is_started_again_without_it() {
    let project = Project::empty();
    let script = r#"read -r first; case $first in *server/discover*) exit 1;; esac
        { printf '%s\n' "$first"; cat; } | "$@""#;
    let entry = wrapped(&project, script);
    let server = serve_entry(project, &entry).await;
    let about = server.result_of("about", json!({})).await;
    assert_eq!(about["version"], "2025-11-25");
}

#[tokio::test]
async fn a_server_that_does_not_know_the_probe_is_initialized() {
    let project = Project::empty();
    let script = r#"read -r probe
        echo '{"jsonrpc":"2.0","id":0,"error":{"code":-32601,"message":"no such method"}}'
        exec "$@""#;
    let entry = wrapped(&project, script);
    let server = serve_entry(project, &entry).await;
    let about = server.result_of("about", json!({})).await;
    assert_eq!(about["version"], "2025-11-25");
}

#[tokio::test]
async fn a_server_that_is_down_fails_only_the_calls_that_need_it() {
    let server = Server::start(
        "
mcp:
  one: TEST_TOOLS
  two: TEST_TOOLS
  missing: {command: ./no-such-program}
  crashing: {command: sh, args: [-c, 'echo no licence >&2; exit 1']}
agents:
  all:
    description: Calls every server
    steps:
      - {id: missing, tool: missing.write, on_error: continue}
      - {id: crashing, tool: crashing.write, on_error: continue}
      - {tool: one.write, with: {key: a}}
      - {tool: two.write, with: {key: b}}
    output: ['${{ steps.missing.error }}', '${{ steps.crashing.error }}']
",
    )
    .await;
    let task = server.agent("all").send(data(json!({}))).await;
    let expected = json!([
        "missing.write was not called: the MCP server `missing` is not available: \
         its program could not be started",
        "crashing.write was not called: the MCP server `crashing` is not available: \
         it ended before it had answered",
    ]);
    assert_eq!(task.result_data(), &expected);
    assert_eq!(server.project.calls("write"), ["a", "b"]);
    for cause in ["no-such-program", "no licence"] {
        until(cause, || server.log().contains(cause)).await;
    }
}
