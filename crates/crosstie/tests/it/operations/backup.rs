//! `backup` and `restore`.

use std::os::unix::fs::PermissionsExt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::join_all;
use serde_json::{Value, json};

use crate::harness::{Project, Server, TaskJson, text, until};

const CONFIG: &str = r#"
server:
  allow_addresses: [127.0.0.1]
mcp:
  test: TEST_TOOLS
agents:
  echo: {output: "${{ input }}"}
  pays: {steps: [{tool: test.irreversible, with: {key: paid}}]}
"#;

async fn signing_keys(server: &Server) -> Value {
    let url = format!("{}/.well-known/jwks.json", server.url);
    server
        .http
        .get(url)
        .send()
        .await
        .unwrap()
        .json()
        .await
        .unwrap()
}

#[tokio::test]
async fn a_backup_of_a_busy_server_has_all_that_was_acknowledged_and_the_keys() {
    let server = Project::on_sqlite(CONFIG).serve().await;
    let (echo, pays) = (server.agent("echo"), server.agent("pays"));
    let waiting = pays.send(text("Hi")).await;
    let webhook =
        json!({"taskId": waiting.id(), "id": "w", "url": format!("{}/healthz", server.url)});
    pays.call("CreateTaskPushNotificationConfig", webhook.clone())
        .await
        .unwrap();

    let (told, is_over) = (Mutex::new(Vec::new()), AtomicBool::new(false));
    let callers = join_all((0..4).map(async |_| {
        while !is_over.load(Ordering::Relaxed) {
            let message = text("Hi");
            let task = echo.send(message.clone()).await;
            told.lock().unwrap().push((message, task));
        }
    }));
    let backup = async {
        until("some tasks", || told.lock().unwrap().len() >= 20).await;
        let before = told.lock().unwrap().clone();
        server.project.run(&["backup", "copy.db"]).await.exits(0);
        is_over.store(true, Ordering::Relaxed);
        before
    };
    let (_, before) = tokio::join!(callers, backup);
    let file = server.project.path("copy.db");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    for is_copied_by_hand in [false, true] {
        let project = Project::on_sqlite(CONFIG);
        if is_copied_by_hand {
            std::fs::create_dir(project.path(".crosstie")).unwrap();
            std::fs::copy(&file, project.path(".crosstie/crosstie.db")).unwrap();
        } else {
            project
                .run(&["restore", file.to_str().unwrap()])
                .await
                .exits(0);
        }
        let restored = project.serve().await;
        assert_eq!(restored.token(), server.token());
        assert_eq!(signing_keys(&restored).await, signing_keys(&server).await);
        let key = restored.project.read(".crosstie/secret.key");
        let database = std::fs::read(restored.project.path(".crosstie/crosstie.db")).unwrap();
        assert!(!String::from_utf8_lossy(&database).contains(key.trim()));

        let (echo, pays) = (restored.agent("echo"), restored.agent("pays"));
        for (message, task) in &before {
            assert_eq!(&echo.send(message.clone()).await, task);
        }
        let which = json!({"taskId": waiting.id(), "id": "w"});
        let unsealed = pays.call("GetTaskPushNotificationConfig", which).await;
        assert_eq!(unsealed.unwrap()["url"], webhook["url"]);
        restored
            .rule(&restored.next_item().await, "approve", json!({}))
            .await;
        pays.wait_for(&waiting, "COMPLETED").await;
        restored.project.run(&["audit", "verify"]).await.exits(0);
    }
}

#[tokio::test]
async fn nothing_is_overwritten_and_nothing_but_a_backup_is_restored() {
    let refuses = async |project: &Project, args: &[&str], words: &str| {
        let output = project.run(args).await;
        assert!(
            output.code != 0 && output.stderr.contains(words),
            "{output:?}"
        );
    };
    let fresh = Project::on_sqlite(CONFIG);
    refuses(&fresh, &["backup", "a.db"], "no server has run").await;
    let settings = "database: postgres://127.0.0.1/none\n  secret: planted-cluster-secret\n  allow";
    let node = Project::on_sqlite(&CONFIG.replace("allow", settings));
    refuses(&node, &["backup", "a.db"], "pg_dump").await;

    let mut server = Project::on_sqlite(CONFIG).serve().await;
    server.agent("echo").send(text("Hi")).await;
    let project = &server.project;
    project.run(&["backup", "a.db"]).await.exits(0);
    for (args, words) in [
        (&["backup", "a.db"][..], "exists already"),
        (&["backup", ".crosstie/crosstie.db"], "exists already"),
        (&["backup", "missing/a.db"], "missing/a.db"),
        (&["backup", "b.db", "--url", &server.url], "without --url"),
        (&["restore", "a.db"], "another Crosstie server is using"),
    ] {
        refuses(project, args, words).await;
    }
    server.kill().await;
    let project = &server.project;
    refuses(project, &["restore", "a.db"], "has a database already").await;
    project.run(&["backup", "stopped.db"]).await.exits(0);

    let whole = std::fs::read(project.path("stopped.db")).unwrap();
    fresh.write("half.db", &whole[..whole.len() / 2]);
    fresh.write("empty.db", "");
    for (file, words) in [
        ("nowhere.db", "No such file"),
        ("crosstie.yaml", "not a database"),
        ("empty.db", "not made by `crosstie backup`"),
        ("half.db", "malformed"),
    ] {
        refuses(&fresh, &["restore", file], words).await;
    }
    fresh.write("whole.db", whole);
    fresh.run(&["restore", "whole.db"]).await.exits(0);
    let restored = fresh.serve().await;
    assert_eq!(restored.agent("echo").list(json!({})).await["totalSize"], 1);
}
