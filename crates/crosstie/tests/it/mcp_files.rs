//! `mcp_files`: servers from the files of desktop hosts and editors.

use serde_json::{Value, json};

use crate::harness::{Output, Project, TaskJson, text};
use crate::tools::{self, Http, HttpMode};

fn project(file: &str, settings: &str) -> Project {
    let project = Project::new(&format!("mcp_files: [{file}]\n{settings}"));
    std::fs::create_dir_all(project.path(file).parent().unwrap()).unwrap();
    project
}

/// One agent for each server, which calls its tool `about`.
fn agents(servers: &[&str]) -> String {
    let agent = |server| format!("  {server}: {{steps: [{{tool: {server}.about}}]}}\n");
    format!("agents:\n{}", servers.iter().map(agent).collect::<String>())
}

/// An entry that notes its arguments and environment in `seen`, and then serves the test tools.
fn spy(project: &Project, args: &[&str]) -> Value {
    let mut entry = tools::server_entry(project);
    let words = entry["args"].as_array().unwrap().iter();
    let words = [&entry["command"]].into_iter().chain(words);
    let words: Vec<_> = words.map(Value::to_string).collect();
    let script = format!(
        "{{ printf '%s\\n' \"$@\"; env | grep ^SEEN_ | sort; }} > seen; exec {}",
        words.join(" ")
    );
    entry["command"] = "sh".into();
    entry["args"] = [&["-c", &script, "sh"], args].concat().into();
    entry
}

#[tokio::test]
async fn an_editors_file_loads_as_it_is_and_starts_nothing() {
    let project = project("app/.vscode/mcp.json", &agents(&["io_example_local"]));
    let args = [
        "${workspaceFolder}${/}a",
        "${workspaceFolderBasename}",
        "${env:REGION} ${REGION} ${UNSET:-é}",
        "Authorization:${SEEN_PORT}",
        "d:\\MCP Servers\\server.py",
    ];
    let mut entry = spy(&project, &args);
    entry["env"]["SEEN_PORT"] = 8080.into();
    entry["env"]["SEEN_EMPTY"] = "".into();
    entry["env"]["SEEN_NOT"] = Value::Null;
    entry["envFile"] = "${workspaceFolder}/.env.local".into();
    entry["dev"] = json!({"watch": "dist/**/*.js"});
    project.write(
        "app/.vscode/mcp.json",
        format!(
            "\u{feff}{{\r\n // \"old\": {{}},\r\n \"servers\": {{\r\n\
             \"io.example.local\": {entry}, /* é */\r\n }},\r\n}}"
        ),
    );
    project.write("app/.env.local", "SEEN_PORT=1\nSEEN_FILE='from a file'\n");
    project.write(".env", "REGION=eu\n");

    let checked = project.run(&["check"]).await;
    assert_eq!(checked.code, 0, "{checked:?}");
    let server = project.serve().await;
    assert!(!server.project.path("app/seen").exists());

    let task = server.agent("io_example_local").send(text("go")).await;
    let workspace = server.project.path("app").canonicalize().unwrap();
    assert_eq!(task.result_data()["cwd"], json!(workspace), "{task}");
    assert_eq!(
        server.project.read("app/seen"),
        format!(
            "{}/a\napp\neu eu é\nAuthorization:${{SEEN_PORT}}\nd:\\MCP Servers\\server.py\n\
             SEEN_EMPTY=\nSEEN_FILE=from a file\nSEEN_PORT=8080\n",
            workspace.display()
        )
    );
}

#[tokio::test]
async fn what_cannot_be_supplied_is_named_and_stops_only_its_server() {
    let stopped = [
        ("asks", "set CROSSTIE_INPUT_SITE_NAME in the environment"),
        ("asks", "set CROSSTIE_INPUT_SITE_KEY in the environment"),
        ("editor", "only an editor knows `${config:python}`"),
        ("unset", "set NOT_SET_ANYWHERE"),
        ("no_file", "`envFile` \"missing.env\" cannot be read"),
        ("socket", "its type is \"ws\""),
        ("empty", "needs `command` or `url`"),
        ("odd", "`args` should hold a list"),
        ("boxed", "sandbox"),
    ];
    let mut names: Vec<_> = stopped.iter().map(|(name, _)| *name).collect();
    names.dedup();
    names.extend(["fine", "off"]);
    let project = project("mcp.json", &agents(&names));
    let mut fine = tools::server_entry(&project);
    fine["command"] = format!("env {}", fine["command"]).into();
    let servers = json!({
        "fine": fine,
        "asks": {"url": "http://127.0.0.1:1/${input:site-name}", "headers": {"k": "${input:site-key}"}},
        "editor": {"command": "${config:python}"},
        "unset": {"command": "x", "args": ["${env:NOT_SET_ANYWHERE}"]},
        "no_file": {"command": "x", "envFile": "missing.env"},
        "socket": {"type": "ws", "url": "ws://127.0.0.1:1"},
        "empty": {},
        "odd": {"command": "x", "args": "-y"},
        "boxed": {"command": "x", "sandboxEnabled": true},
        "off": {"command": "x", "disabled": true},
    });
    project.write("mcp.json", json!({"servers": servers}).to_string());

    let checked = project.run(&["check"]).await;
    assert_eq!(checked.code, 0, "{checked:?}");
    let tried = project.run(&["check", "--connect", "--json"]).await;
    assert_eq!(tried.code, 1, "{tried:?}");
    let tried: Value = tried.stdout.parse().unwrap();
    let tried = tried["servers"].as_array().unwrap();
    let failed = tried.iter().filter(|it| it["error"].is_string());
    assert_eq!((tried.len(), failed.count()), (9, 8), "{tried:?}");

    let server = project.serve().await;
    for (name, remedy) in stopped {
        assert!(checked.stdout.contains(remedy), "{}", checked.stdout);
        assert!(server.log().contains(&format!("`{name}`")), "{name}");
        let task = server.agent(name).send(text("go")).await;
        assert!(task.status_text().contains(remedy), "{task}");
    }
    let off = server.agent("off").send(text("go")).await;
    assert!(off.status_text().contains("disabled"), "{off}");
    let fine = server.agent("fine").send(text("go")).await;
    assert_eq!(fine.state(), "COMPLETED", "{fine}");
}

#[tokio::test]
async fn an_input_comes_from_the_environment_or_its_default() {
    let project = project(".cursor/mcp.json", &agents(&["web"]));
    let web = Http::start(&project, HttpMode::Modern);
    let url = web.url().replace("/mcp", "/${input:path}");
    let headers = json!({"Authorization": "Bearer ${input:api-key}"});
    let file = json!({
        "inputs": [{"id": "api-key", "password": true}, {"id": "path", "default": "mcp"}],
        "mcpServers": {"web": {"transport": {"type": "http", "url": url, "headers": headers}}},
    });
    project.write(".cursor/mcp.json", file.to_string());
    project.write(".env", "CROSSTIE_INPUT_API_KEY=planted-tools-token\n");
    let server = project.serve().await;
    let task = server.agent("web").send(text("go")).await;
    assert_eq!(task.state(), "COMPLETED", "{task}");
}

#[tokio::test]
async fn the_mcp_section_adds_rules_and_values_and_a_files_keys_are_secrets() {
    let settings = r#"
mcp:
  erp:
    env: {SEEN_USER: ana}
    tools: {write: {deny: "${{ true }}"}}
  replaced: TEST_TOOLS
agents:
  writer: {steps: [{tool: erp.write}]}
  replaced: {steps: [{tool: replaced.about}]}
  teller: {output: "${{ 'plan' + 'ted-in-a-file' }}"}
"#;
    let project = project("claude_desktop_config.json", settings);
    let mut entry = spy(&project, &[]);
    entry["env"]["SEEN_USER"] = "${input:user}".into();
    entry["env"]["ERP_KEY"] = "planted-in-a-file".into();
    let file = json!({"mcpServers": {"erp": entry, "replaced": {"command": "${input:x}"}}});
    project.write("claude_desktop_config.json", file.to_string());
    let server = project.serve().await;

    let task = server.agent("writer").send(text("go")).await;
    assert!(task.status_text().contains("`deny` rule"), "{task}");
    assert_eq!(server.project.read("seen").trim(), "SEEN_USER=ana");
    let task = server.agent("replaced").send(text("go")).await;
    assert_eq!(task.state(), "COMPLETED", "{task}");
    let task = server.agent("teller").send(text("go")).await;
    assert_eq!(task.result_text(), "[secret]");
}

#[tokio::test]
async fn a_file_that_cannot_be_read_is_a_mistake_that_shows_no_key() {
    let project = project("mcp.json", "agents: {hello: {output: Hello}}\n");
    let refusal = async || {
        let Output { code, stderr, .. } = project.run(&["check"]).await;
        assert_ne!(code, 0);
        stderr
    };
    let said = refusal().await;
    assert!(said.contains("there is no file"), "{said}");
    assert!(said.contains("crosstie.yaml:1"), "{said}");

    project.write("mcp.json", "{\"servers\": {\n\"k\": \"planted-key\" : }");
    let said = refusal().await;
    assert!(said.contains("not valid JSON"), "{said}");
    assert!(said.contains("mcp.json:2"), "{said}");

    project.write("mcp.json", "{\"tools\": {}}");
    assert!(refusal().await.contains("has no `mcpServers`"));
}
