//! From SQLite to PostgreSQL.

use std::sync::Arc;

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::setup::signing_keys;
use super::{LONG, config, held};
use crate::harness::{Project, Server, TaskJson, TestDatabase, text};
use crate::push::Receiver;

/// All that a server shows of what it stores.
async fn picture(server: &Server, tasks: &[&Value]) -> Vec<Value> {
    let mut picture = vec![server.token().into(), signing_keys(server).await.into()];
    let reports = tasks.iter().map(|task| format!("/tasks/{}", task.id()));
    for path in reports.chain(["/audit".into(), "/tasks?agent=boss".into()]) {
        let (status, body) = server.admin(&path, None).await;
        assert_eq!(status, 200, "{body}");
        picture.push(body);
    }
    picture.push(server.inbox().await.swap_remove(0));
    picture
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_migrated_server_goes_on_where_it_stopped() {
    let config = config(LONG).replacen("server:\n", "server:\n  secret: planted-secret\n", 1);
    let mut server = Project::on_sqlite(&config).serve().await;
    let (job, boss) = (server.agent("job"), server.agent("boss"));
    let receiver = Receiver::start().await;
    receiver.answer_with(StatusCode::SERVICE_UNAVAILABLE);
    let message = text("quick");
    let ended = boss.send(message.clone()).await;
    let unapproved = boss.send(text("approve")).await;
    let webhook =
        json!({"taskPushNotificationConfig": {"url": receiver.url, "token": "planted-token"}});
    let asking = boss.call(
        "SendMessage",
        json!({"message": text("ask"), "configuration": webhook}),
    );
    let asking = asking.await.unwrap()["task"].take();
    let running = held(&server, &server, "job", "write").await;
    let before = picture(&server, &[&ended, &unapproved, &asking]).await;

    let database = TestDatabase::new();
    let migrate = ["migrate", "--to", &database.url];
    let refused = server.project.run(&migrate).await.exits(1);
    assert!(refused.stderr.contains("stop it first"), "{refused:?}");
    server.kill().await;
    server
        .project
        .run(&migrate)
        .await
        .exits(0)
        .prints(&["7 tasks"]);
    for command in [&["serve"][..], &migrate] {
        let refused = server.project.run(command).await.exits(1);
        assert!(refused.stderr.contains("were moved to"), "{refused:?}");
    }
    std::fs::remove_file(server.project.path(".crosstie/migrated")).unwrap();
    let refused = server.project.run(&migrate).await.exits(1);
    assert!(refused.stderr.contains("tasks of its own"), "{refused:?}");

    std::fs::remove_dir_all(server.project.path(".crosstie")).unwrap();
    let setting = format!("server:\n  database: {}\n", database.url);
    // A task goes on with the definition that it began with.
    server.project.configure(
        &config
            .replacen("server:\n", &setting, 1)
            .replace("output: done", "output: new"),
    );
    server.restart().await;
    assert_eq!(
        picture(&server, &[&ended, &unapproved, &asking]).await,
        before
    );
    assert_eq!(boss.send(message).await, ended);
    assert_eq!(
        boss.list(json!({"contextId": ended["contextId"]})).await["totalSize"],
        1
    );

    receiver.answer_with(StatusCode::OK);
    assert_eq!(
        boss.answer(&asking, text("yes")).await.result_text(),
        "done"
    );
    assert_eq!(receiver.take(5).await[0].1["task"].state(), "SUBMITTED");
    server
        .rule(&server.next_item().await, "approve", json!({}))
        .await;
    server
        .rule(&server.next_item().await, "settle", json!({"result": {}}))
        .await;
    boss.wait_for(&unapproved, "COMPLETED").await;
    job.wait_for(&running, "COMPLETED").await;
    server.kill().await;
    server.project.run(&["audit", "verify"]).await.exits(0);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_migration_that_fails_at_its_commit_is_run_again_and_not_served() {
    let database = Arc::new(TestDatabase::new());
    let trial = Project::on(Some(Arc::clone(&database)));
    trial.configure(&config(LONG));
    trial.serve().await.kill().await;
    database.run(
        "DELETE FROM nodes;
         CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql
         AS 'BEGIN RAISE disk_full; END';
         CREATE CONSTRAINT TRIGGER no_room AFTER INSERT ON imports INITIALLY DEFERRED
         FOR EACH ROW EXECUTE FUNCTION no_room()",
    );

    let config = config(LONG).replacen("server:\n", "server:\n  secret: planted-secret\n", 1);
    let mut server = Project::on_sqlite(&config).serve().await;
    let task = server.agent("job").send(text("quick")).await;
    server.kill().await;
    let project = &server.project;
    let use_database = |url: &str| {
        let setting = format!("server:\n  database: {url}\n");
        project.configure(&config.replacen("server:\n", &setting, 1));
    };
    let assert_refused = async |command: &str, why: &str| {
        let refused = project.run(&[command]).await.exits(1);
        assert!(refused.stderr.contains(why), "{refused:?}");
    };

    use_database(&database.url);
    assert_refused("migrate", "`crosstie migrate` again").await;
    assert_refused("serve", "did not finish").await;
    let other = TestDatabase::new();
    use_database(&other.url);
    assert_refused("migrate", "were moved to").await;
    assert_refused("serve", "sent them to").await;

    database.run("DROP FUNCTION no_room CASCADE");
    use_database(&database.url);
    project.run(&["migrate"]).await.exits(0);
    server.restart().await;
    assert_eq!(server.agent("job").get(&task).await, task);
}
