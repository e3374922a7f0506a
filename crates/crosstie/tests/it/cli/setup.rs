//! `init`, `check`, `schema` and `serve`.

use serde_json::{Value, json};

use super::{AGENTS, closed_pipe};
use crate::harness::{Output, Project, Server, TaskJson, text, until};

#[tokio::test]
async fn init_writes_a_valid_starter_and_never_overwrites() {
    let project = Project::empty();
    project.write(".gitignore", "target\r\n.env");
    project
        .run(&["init"])
        .await
        .exits(0)
        .prints(&["crosstie serve"]);
    assert_eq!(project.read(".gitignore"), "target\r\n.env\n.crosstie/\n");
    let checked = project.run(&["check", "--connect"]).await;
    checked.exits(0).prints(&["4 agents", "office", "6 tools"]);

    project.write("crosstie.yaml", "mine");
    project
        .run(&["init"])
        .await
        .exits(1)
        .notes("already exists");
    assert_eq!(project.read("crosstie.yaml"), "mine");

    let nested = project.run(&["init", "new/agents"]).await.exits(0);
    nested.prints(&["serve --config new/agents/crosstie.yaml"]);
    assert_eq!(project.read("new/agents/.gitignore"), ".crosstie/\n.env\n");
}

#[tokio::test]
async fn check_and_serve_show_a_mistake_with_its_line_and_a_suggestion() {
    let project = Project::new("agents:\n  a:\n    descripton: A\n    output: a\n");
    for command in ["check", "serve"] {
        let output = project.run(&[command]).await.exits(1);
        output.notes("crosstie.yaml:3").notes("description");
    }
    let output = project.run(&["check", "--json"]).await.exits(1);
    assert_eq!(output.json()["error"]["mistakes"][0]["line"], 3);
    assert!(!project.path(".crosstie").exists());
}

#[tokio::test]
async fn only_connecting_finds_a_dead_server_or_a_missing_tool() {
    let dead = AGENTS.replace("mcp:\n", "mcp:\n  dead: {command: ./no-such-program}\n");
    let misspelt = AGENTS.replace("tools.write", "tools.wrote");
    for (config, culprit) in [
        (dead, "no-such-program"),
        (misspelt, "did you mean `write`?"),
    ] {
        let project = Project::new(&config);
        project.run(&["check"]).await.exits(0);
        let found = project.run(&["check", "--connect"]).await.exits(1);
        assert!((found.stdout + &found.stderr).contains(culprit));
        let report = project.run(&["check", "--connect", "--json"]).await;
        assert_eq!(report.exits(1).json()["ok"], false);
    }
}

#[tokio::test]
async fn connecting_shows_the_standard_error_of_only_the_servers_that_fail() {
    let dying = "mcp:\n  dying: {command: sh, args: [-c, 'echo no such module >&2']}\n";
    let project = Project::new(&AGENTS.replace("mcp:\n", dying));
    let found = project.run(&["check", "--connect"]).await.exits(1);
    assert_eq!(found.stderr, "dying: no such module\n");
}

#[tokio::test]
async fn schema_needs_no_file_and_minds_no_closed_pipe() {
    let project = Project::empty();
    let schema = project.run(&["schema"]).await.exits(0).json();
    assert!(schema["properties"]["agents"].is_object());

    let mut command = project.command(&["schema"]);
    let child = command
        .stdout(closed_pipe())
        .stderr(std::process::Stdio::piped());
    let output = child.spawn().unwrap().wait_with_output().await.unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
}

#[tokio::test]
async fn serve_says_what_it_serves_and_lets_a_call_finish_before_it_stops() {
    let mut server = Server::start(AGENTS).await;
    let address = format!("{}/agents/writing", server.url);
    until("the agents", || server.log().contains(&address)).await;
    let task = server.agent("writing").start(text("a")).await;
    until("the call", || server.project.calls("write") == ["a"]).await;

    server.terminate();
    until("the stop", || server.log().contains("stopping")).await;
    server.project.write("go", "");
    assert_eq!(server.exit_code().await, Some(0));
    assert!(!server.log().contains('\x1b'));

    server.restart().await;
    let task = server.agent("writing").wait_for(&task, "COMPLETED").await;
    assert_eq!(task.result_data(), &json!({"key": "a"}));
    assert_eq!(server.project.calls("write"), ["a"]);
}

#[tokio::test]
async fn serve_writes_only_json_when_asked() {
    let project = Project::new(AGENTS);
    let command = project.command(&["serve", "--json"]);
    let mut server = Server::running(project, command).await;
    server.terminate();
    assert_eq!(server.exit_code().await, Some(0));
    let log = server.log();
    let lines: Vec<Value> = log
        .lines()
        .map(|it| serde_json::from_str(it).unwrap())
        .collect();
    assert!(
        lines
            .iter()
            .any(|line| line["url"] == server.url && line["agents"][0] == "echo")
    );
}

#[tokio::test]
async fn bash_completes_a_command_with_the_script() {
    let project = Project::empty();
    let script = project.run(&["completions", "bash"]).await.exits(0).stdout;
    let press_tab = "COMP_WORDS=(crosstie tasks pu); COMP_CWORD=2; _crosstie crosstie pu tasks";
    project.write(
        "try.sh",
        format!("{script}\n{press_tab}; echo ${{COMPREPLY[*]}}").as_str(),
    );
    let mut bash = tokio::process::Command::new("bash");
    let output = bash.arg(project.path("try.sh")).output().await.unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "purge\n");
}

#[tokio::test]
async fn commands_that_need_the_server_say_how_to_start_it() {
    let project = Project::new(AGENTS);
    let commands: [&[&str]; 3] = [&["inbox"], &["tasks", "list"], &["send", "echo", "hi"]];
    for args in commands {
        project.run(args).await.exits(4).notes("crosstie serve");
    }
    let mut server = project.serve().await;
    server.kill().await;
    for args in commands {
        server
            .project
            .run(args)
            .await
            .exits(4)
            .notes("crosstie serve");
    }
    let elsewhere = Output::of(&mut Project::empty().command(&["inbox"])).await;
    elsewhere.notes("crosstie.yaml");
}
