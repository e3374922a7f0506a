//! The harness searches the replies, the log and the data folder of each of these tests.

use serde_json::json;

use crate::harness::{Project, Server, TaskJson, text};
use crate::provider::{Provider, Wire, say};

#[tokio::test]
async fn a_program_that_echoes_its_key_gives_nothing_away() {
    let script = r#"echo "$ERP_KEY" >&2; printf '{"status": "%s"}\n{"data": ["%s"]}\n{"fail": "%s"}\n' "$ERP_KEY" "$ERP_KEY" "$DATABASE""#;
    let env =
        json!({"ERP_KEY": "planted-erp", "DATABASE": "postgres://me:planted-password@db/erp"});
    let agent = json!({"command": ["sh", "-c", script], "env": env, "events": true});
    let server = Server::start(&format!("agents:\n  a: {agent}\n")).await;
    let task = server.agent("a").send(text("hi")).await;
    assert_eq!(task.result_data(), &json!(["[secret]"]));
    assert!(
        task.status_text().contains("postgres://me:[secret]@db/erp"),
        "{task:#}"
    );
    crate::harness::until("its standard error", || server.log().contains("[secret]")).await;
}

#[tokio::test]
async fn a_task_that_outlives_its_definition_takes_the_secret_from_the_file() {
    let config = |word: &str, key: &str| {
        let script = format!(r#"printf "{word} %s" "$PIN_TOKEN" | tr a-z A-Z"#);
        let agent = json!({"command": ["sh", "-c", script], "env": {"PIN_TOKEN": key}, "effect": "irreversible"});
        format!("agents:\n  a: {agent}\n")
    };
    let mut server = Server::start(&config("old", "planted-one")).await;
    let task = server.agent("a").send(text("hi")).await;
    server.project.configure(&config("new", "planted-two"));
    server.restart().await;
    server
        .rule(&server.next_item().await, "approve", json!({}))
        .await;
    let task = server.agent("a").wait_for(&task, "COMPLETED").await;
    assert_eq!(task.result_text(), "OLD PLANTED-TWO");
}

#[tokio::test]
async fn what_holds_a_secret_is_not_sent() {
    let provider = Provider::playing(Wire::OpenAi, [say("never asked")]).await;
    let project = Project::new(&format!(
        r#"credentials:
  erp: {{key: "${{ERP}}"}}
models:
  main: {}
mcp:
  t: TEST_TOOLS
peers:
  peer: {{url: '{}'}}
agents:
  program: {{command: [tee, got]}}
  to-tool: {{steps: [{{tool: t.write, with: {{key: "is ${{ERP}}"}}}}]}}
  to-peer: {{steps: [{{agent: peer, with: "${{ERP}}"}}]}}
  to-program: {{steps: [{{agent: program, with: "${{ERP}}"}}]}}
  to-model: {{model: main, instructions: "Use ${{ERP}}"}}
  to-caller: {{output: "is ${{ERP}}"}}
"#,
        provider.entry(),
        super::Service::start(None).await.url,
    ));
    project.write(".env", "ERP=planted-erp\n");
    let server = project.serve().await;
    for agent in ["to-tool", "to-peer", "to-program", "to-model"] {
        let task = server.agent(agent).send(text("hi")).await;
        assert!(
            task.status_text().contains("one of this server's secrets"),
            "{task:#}"
        );
    }
    assert_eq!(
        server
            .agent("to-caller")
            .send(text("hi"))
            .await
            .result_text(),
        "is [secret]"
    );
    assert!(server.project.calls("write").is_empty() && provider.requests().is_empty());
    assert!(!server.project.path("got").exists());
}
