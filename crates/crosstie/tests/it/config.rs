//! How a configuration file reaches the server, and how its mistakes reach the user.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crosstie::DataDir;
use serde_json::json;

use crate::harness::{Project, Server, TaskJson, data, text};

#[tokio::test]
async fn a_mistake_is_shown_with_its_file_line_text_and_remedy() {
    let project = Project::new("agents:\n  a:\n    descripton: é\n    output: ${{ inptu.text }}\n");
    for command in ["check", "serve"] {
        let output = project.run(&[command]).await;
        assert_ne!(output.code, 0);
        for expected in [
            "crosstie.yaml:3:5",
            "3 |     descripton: é",
            "did you mean `description`?",
            "crosstie.yaml:4:17",
            "did you mean `input`?",
        ] {
            assert!(output.stderr.contains(expected), "{}", output.stderr);
        }
    }
    assert!(!project.path(".crosstie").exists());
}

#[tokio::test]
async fn without_auth_another_address_is_refused() {
    for setting in [
        "listen: 0.0.0.0:0",
        "public_url: https://agents.example.com",
    ] {
        let project = Project::new(&format!(
            "server:\n  {setting}\nagents: {{a: {{output: x}}}}"
        ));
        let output = project.run(&["check"]).await;
        assert_ne!(output.code, 0);
        assert!(output.stderr.contains("this machine only"), "{output:?}");
    }
}

#[tokio::test]
async fn a_secret_stays_data_is_not_stored_and_is_read_again_after_a_restart() {
    let config = "agents:\n  a:\n    input_schema: in.json\n    steps: [{ask: Go?}]\n    output: VERSION ${SECRET}";
    let project = Project::new(&config.replace("VERSION", "first"));
    project.write(".env", "SECRET=hunter2");
    project.write("in.json", r#"{"required": ["n"]}"#);
    let mut server = project.serve().await;
    let agent = server.agent("a");
    let task = agent.send(data(json!({"n": 1}))).await;
    assert_eq!(task.state(), "INPUT_REQUIRED");
    server.kill().await;
    for file in std::fs::read_dir(server.project.path(".crosstie")).unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("hunter2"));
    }

    server
        .project
        .configure(&config.replace("VERSION", "second"));
    server.project.write(".env", "SECRET='a: ${{ 1 + 1 }} # b'");
    server
        .project
        .write("in.json", r#"{"required": ["other"]}"#);
    server.restart().await;
    let task = server.agent("a").answer(&task, text("yes")).await;
    assert_eq!(task.result_text(), "first a: ${{ 1 + 1 }} # b");
}

#[tokio::test]
async fn paths_are_relative_to_the_file_and_the_environment_outranks_dot_env() {
    let project = Project::new("agents:\n  a:\n    output: ${ONE} ${TWO}");
    project.write(".env", "ONE=file\nTWO=file");
    std::fs::create_dir(project.path("elsewhere")).unwrap();
    let mut command = project.command(&["serve", "--config", "../crosstie.yaml"]);
    command
        .current_dir(project.path("elsewhere"))
        .env("TWO", "process");
    let server = Server::running(project, command).await;
    assert_eq!(
        server.agent("a").send(text("x")).await.result_text(),
        "file process"
    );
}

#[tokio::test]
async fn the_data_folder_is_private_and_tells_where_a_running_server_is() {
    let mut server = Project::on_sqlite("agents: {a: {output: x}}").serve().await;
    server.agent("a").send(text("x")).await;
    let folder = DataDir::new(server.project.path(".crosstie"));
    let mode = |name| {
        folder
            .path()
            .join(name)
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    assert_eq!(mode("."), 0o700);
    for file in ["operator.token", "crosstie.db", "crosstie.db-wal"] {
        assert_eq!(mode(file), 0o600, "{file}");
    }
    assert_eq!(folder.server_url().unwrap(), server.url.parse().ok());

    let token = server.token();
    server.kill().await;
    assert_eq!(folder.server_url().unwrap(), None);
    server.restart().await;
    assert_eq!(server.token(), token);
}

#[tokio::test]
async fn a_card_comes_from_the_agents_settings() {
    let server = Server::start(
        "agents:
  plain: {description: Says hi, output: hi}
  full:
    version: 2.10
    output_modes: [application/pdf]
    skills: [{id: print, name: Printing, tags: [pdf], examples: [Print a badge]}]
    output: hi",
    )
    .await;
    let skill =
        json!({"id": "plain", "name": "plain", "description": "Says hi", "tags": ["plain"]});
    assert_eq!(server.agent("plain").card().await["skills"], json!([skill]));
    let full = server.agent("full").card().await;
    assert_eq!(full["version"], "2.10");
    assert_eq!(full["defaultOutputModes"], json!(["application/pdf"]));
    assert_eq!(full["skills"][0]["examples"], json!(["Print a badge"]));
}

#[test]
fn every_yaml_example_in_the_manual_is_a_valid_configuration() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let pages = [root.clone(), root.join("docs")].map(|folder| folder.read_dir().unwrap());
    let pages = pages.into_iter().flatten().map(|page| page.unwrap().path());
    let mut examples = 0;
    for page in pages.filter(|page| page.extension().is_some_and(|end| end == "md")) {
        let markdown = std::fs::read_to_string(&page).unwrap();
        for rest in markdown.split("```yaml\n").skip(1) {
            let example = rest.split("```").next().unwrap();
            if let Err(error) = load_example(example) {
                panic!("in {}:\n{error}", page.display());
            }
            examples += 1;
        }
    }
    assert!(examples >= 10, "only {examples} examples were found");
}

/// An example may leave out `agents`, and may read variables and an editor's file.
fn load_example(example: &str) -> Result<(), crosstie::config::Error> {
    let project = Project::empty();
    let has_agents = example.lines().any(|line| line.starts_with("agents:"));
    let agents = if has_agents {
        ""
    } else {
        "agents: {a: {output: x}}"
    };
    project.write("crosstie.yaml", format!("{example}{agents}"));
    std::fs::create_dir(project.path(".vscode")).unwrap();
    let servers = r#"{"servers": {"netbox": {"command": "netbox-mcp"}}}"#;
    project.write(".vscode/mcp.json", servers);
    let names = example
        .split("${")
        .skip(1)
        .filter_map(|rest| rest.split('}').next());
    let names = names.filter(|name| name.chars().all(|c| c.is_ascii_uppercase() || c == '_'));
    project.write(
        ".env",
        names.map(|name| format!("{name}=1\n")).collect::<String>(),
    );
    crosstie::config::Config::load(&project.path("crosstie.yaml")).map(drop)
}
