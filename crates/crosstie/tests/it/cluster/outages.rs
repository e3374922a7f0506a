//! A database that goes away and comes back.

use std::sync::Arc;

use serde_json::json;

use super::{LONG, SHORT, config, held};
use crate::harness::{Instance, Line, Project, Server, TestDatabase, eventually, text};

fn config_on(url: &str, lease: &str) -> String {
    let settings = format!("server:\n  database: {url}\n  secret: planted-cluster-secret\n");
    config(lease).replacen("server:\n", &settings, 1)
}

async fn assert_refuses(node: &Server) {
    let refusal = node
        .agent("job")
        .call("SendMessage", json!({"message": text("quick")}))
        .await;
    let refusal = refusal.unwrap_err().to_string();
    assert!(
        refusal.contains("UNAVAILABLE") && refusal.contains("try again"),
        "{refusal}"
    );
    await_readiness(node, 503).await;
}

async fn await_readiness(node: &Server, status: u16) {
    eventually("/readyz to change", async || {
        let response = node.http.get(format!("{}/readyz", node.url)).send().await;
        (response.unwrap().status() == status).then_some(())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_crash_of_the_database_that_outlasts_the_lease_loses_no_result() {
    let instance = Instance::new();
    let config = config_on(&instance.start(&[]), SHORT);
    let a = Project::on_sqlite(&config).serve().await;
    let b = a.sibling(&config).serve().await;
    let tasks = [
        held(&a, &a, "boss", "write").await,
        held(&a, &b, "boss", "write").await,
    ];
    let mut stream = b.agent("boss").subscribe(&tasks[0]).await;
    stream.task().await;

    instance.crash();
    a.project.write("go", "");
    assert_refuses(&a).await;
    assert_refuses(&b).await;
    assert!(stream.rest().await.pop().unwrap()["error"].is_object());
    tokio::time::sleep(humantime::parse_duration(SHORT).unwrap()).await;
    instance.start(&[]);

    await_readiness(&a, 200).await;
    for task in tasks {
        a.agent("boss").wait_for(&task, "COMPLETED").await;
    }
    assert_eq!(a.project.calls("write").len(), 6);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_database_that_falls_silent_is_an_error_and_not_a_hang() {
    let database = Arc::new(TestDatabase::new());
    let line = Line::to(&database).await;
    let project = Project::on(Some(database));
    project.configure(&config_on(&line.url, LONG));
    let node = project.serve().await;
    let task = held(&node, &node, "job", "write").await;

    line.silence();
    node.project.write("go", "");
    assert_refuses(&node).await;
    line.mend();
    await_readiness(&node, 200).await;
    node.agent("job").wait_for(&task, "COMPLETED").await;
    assert_eq!(node.project.calls("write"), ["first", "held", "last"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_task_that_needs_the_database_while_it_is_away_waits_for_it() {
    let database = Arc::new(TestDatabase::new());
    let line = Line::to(&database).await;
    let project = Project::on(Some(database));
    let other = format!("mcp:\n  other: {}\n", crate::tools::server_yaml(&project));
    let config = config_on(&line.url, LONG).replacen("mcp:\n", &other, 1);
    // The first contact with a server stores its pin.
    let steps = "[{tool: test.read, with: {key: held, hold: go}}, {tool: other.read}]";
    project.configure(&format!("{config}  meets: {{steps: {steps}}}\n"));
    let node = project.serve().await;
    let task = held(&node, &node, "meets", "read").await;

    line.cut();
    await_readiness(&node, 503).await;
    node.project.write("go", "");
    assert_refuses(&node).await;
    line.mend();
    await_readiness(&node, 200).await;
    node.agent("meets").wait_for(&task, "COMPLETED").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn of_several_hosts_the_one_that_takes_writes_is_used() {
    let (standby, primary) = (Instance::new(), Instance::new());
    let urls = [
        standby.start(&["default_transaction_read_only=on"]),
        primary.start(&[]),
    ];
    let hosts = urls
        .each_ref()
        .map(|url| url.split(['@', '/']).nth(3).unwrap());
    let url = format!("postgres://postgres@{}/postgres", hosts.join(","));
    let node = Project::on_sqlite(&config_on(&url, LONG)).serve().await;
    let task = node.agent("job").send(text("quick")).await;
    node.agent("job").wait_for(&task, "COMPLETED").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_node_is_not_ready_while_its_writes_are_refused() {
    let database = Arc::new(TestDatabase::new());
    let project = Project::on(Some(Arc::clone(&database)));
    project.configure(&config(LONG));
    let node = project.serve().await;

    database.run(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql
         AS 'BEGIN RAISE disk_full; END';
         CREATE TRIGGER no_room BEFORE INSERT ON segments EXECUTE FUNCTION no_room();
         CREATE TRIGGER no_room BEFORE UPDATE ON probe EXECUTE FUNCTION no_room()",
    );
    assert_refuses(&node).await;
    database.run("DROP FUNCTION no_room CASCADE");
    await_readiness(&node, 200).await;
    assert_eq!(node.agent("job").list(json!({})).await["totalSize"], 0);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_lost_synchronous_standby_is_an_error_and_not_a_hang() {
    let instance = Instance::new();
    let url = instance.start(&[]);
    let node = Project::on_sqlite(&config_on(&url, LONG)).serve().await;
    let job = node.agent("job");
    job.send(text("quick")).await;

    instance.set("synchronous_standby_names", "absent");
    // The setting takes a moment to reach every process.
    let (message, refusal) = eventually("a commit to hang", async || {
        let message = text("quick");
        let sent = job.call("SendMessage", json!({"message": message})).await;
        sent.err().map(|refusal| (message, refusal.to_string()))
    })
    .await;
    assert!(refusal.contains("try again"), "{refusal}");
    assert_refuses(&node).await;

    instance.set("synchronous_standby_names", "");
    await_readiness(&node, 200).await;
    let task = eventually("the repeat to be taken", async || {
        let sent = job.call("SendMessage", json!({"message": message})).await;
        sent.ok().map(|mut sent| sent["task"].take())
    })
    .await;
    job.wait_for(&task, "COMPLETED").await;
    let tasks = job.list(json!({})).await["totalSize"].as_u64().unwrap();
    assert_eq!(node.project.calls("write").len() as u64, 2 * tasks);
}
