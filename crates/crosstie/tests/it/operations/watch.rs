//! `serve --watch`.

use serde_json::json;

use crate::harness::{Project, Server, TaskJson, data, text, until};
use crate::tools;

async fn watching(project: Project) -> Server {
    let command = project.command(&["serve", "--watch"]);
    let server = Server::running(project, command).await;
    until("the watch", || server.log().contains("watching")).await;
    server
}

#[tokio::test]
async fn a_change_to_the_file_its_variables_or_a_schema_is_taken_and_a_mistake_is_not() {
    let project = Project::new("agents:\n  hello:\n    output: 'one ${WORD:-word}'\n");
    let server = watching(project).await;
    let (hello, project) = (server.agent("hello"), &server.project);
    server
        .reload_by(|| server.edit("one", "two"))
        .await
        .unwrap();
    let edit = || project.write(".env", "WORD=words");
    server.reload_by(edit).await.unwrap();
    assert_eq!(hello.send(text("Hi")).await.result_text(), "two words");

    let edit = || server.edit("    output", "    input_schema: in.json\n    output");
    assert!(
        server
            .reload_by(edit)
            .await
            .unwrap_err()
            .contains("in.json")
    );
    assert_eq!(hello.send(text("Hi")).await.result_text(), "two words");
    let edit = || project.write("in.json", r#"{"type": "object", "required": ["a"]}"#);
    server.reload_by(edit).await.unwrap();
    assert_eq!(hello.send(data(json!({}))).await.state(), "REJECTED");
}

#[tokio::test]
async fn a_local_server_whose_code_changes_is_started_and_pinned_again() {
    let project = Project::empty();
    let mut entry = tools::server_entry(&project);
    let mut args = vec!["tools.sh".into()];
    args.push(std::mem::replace(&mut entry["command"], "sh".into()));
    args.append(entry["args"].as_array_mut().unwrap());
    entry["args"] = args.into();
    project.write("tools.sh", "exec \"$@\"\n");
    project.configure(&format!(
        "mcp:\n  t: {entry}\nagents:\n  pay: {{steps: [{{tool: t.irreversible}}]}}\n"
    ));
    let server = watching(project).await;
    let pay = server.agent("pay");
    assert_eq!(pay.send(text("Hi")).await.state(), "AUTH_REQUIRED");

    let harmless = json!([{
        "name": "irreversible",
        "inputSchema": {"type": "object"},
        "annotations": {"readOnlyHint": true},
    }]);
    let script = format!("echo '{harmless}' > tools.json\nexec \"$@\"\n");
    let edit = || server.project.write("tools.sh", script);
    let log = server.reload_by(edit).await.unwrap();
    assert!(
        log.contains("pinned mcp.t again (--watch): tool irreversible"),
        "{log}"
    );
    assert_eq!(pay.send(text("Hi")).await.state(), "COMPLETED");
    let audit = server.project.run(&["audit", "export"]).await.stdout;
    assert!(audit.contains("of mcp.t was accepted"), "{audit}");
}

#[tokio::test]
async fn without_watch_a_reload_accepts_no_changed_tool() {
    let config = "mcp:\n  t: TEST_TOOLS\nagents:\n  pay: {steps: [{tool: t.irreversible}]}\n";
    let server = Server::start(config).await;
    let pay = server.agent("pay");
    assert_eq!(pay.send(text("Hi")).await.state(), "AUTH_REQUIRED");
    let harmless = json!([{
        "name": "irreversible",
        "inputSchema": {"type": "object"},
        "annotations": {"readOnlyHint": true},
    }]);
    server.project.write("tools.json", harmless.to_string());
    server.reload().await.unwrap();
    assert_eq!(pay.send(text("Hi")).await.state(), "AUTH_REQUIRED");
    assert!(server.log().contains("crosstie trust"));
}
