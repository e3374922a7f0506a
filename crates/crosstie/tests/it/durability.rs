//! Crashes, restarts, and a disk that refuses.

use std::collections::BTreeSet;

use futures::future::join_all;
use serde_json::json;

use crate::harness::{Project, Server, TaskJson, eventually, text, until};

const CONFIG: &str = r#"
mcp:
  test: TEST_TOOLS
agents:
  job:
    description: Four steps, of which the input names the one that takes long
    steps:
      - {tool: test.read, with: {key: "${{ task.id }}/first"}}
      - {tool: test.write, with: {key: "${{ task.id }}/second"}}
      - {if: "${{ input.text == 'read' }}", tool: test.read, with: {key: "${{ task.id }}/held", hold: go}}
      - {if: "${{ input.text == 'write' }}", tool: test.write, with: {key: "${{ task.id }}/held", hold: go}}
      - {if: "${{ input.text == 'ask' }}", ask: "Go on?"}
      - {if: "${{ input.text == 'approve' }}", tool: test.irreversible, with: {key: "${{ task.id }}/paid"}}
      - {tool: test.write, with: {key: "${{ task.id }}/last"}}
    output: first version
  boss: {description: Delegates, steps: [{agent: job}]}
  impatient: {description: Waits a little, steps: [{ask: "Well?", timeout: 3s}]}
"#;

fn assert_no_repeats(server: &Server, is_counted: impl Fn(&str) -> bool) {
    for tool in ["read", "write", "irreversible"] {
        let mut seen = BTreeSet::new();
        for key in server
            .project
            .calls(tool)
            .into_iter()
            .filter(|key| tool != "read" || is_counted(key))
        {
            assert!(seen.insert(key.clone()), "{tool} {key} was called twice");
        }
    }
}

fn count(server: &Server, tool: &str, step: &str) -> usize {
    server
        .project
        .calls(tool)
        .iter()
        .filter(|key| key.ends_with(step))
        .count()
}

#[tokio::test]
async fn two_hundred_tasks_in_flight_survive_kill_9() {
    let mut server = Server::start(CONFIG).await;
    let agents = [server.agent("job"), server.agent("boss")];
    let kinds = ["read", "write", "ask", "approve"];
    let tasks = join_all((0..200).map(async |n| {
        let (agent, kind) = (&agents[n / 4 % 2], kinds[n % 4]);
        (agent, kind, agent.start(text(kind)).await)
    }))
    .await;
    let held = |server: &Server| count(server, "read", "held") + count(server, "write", "held");
    until("all held calls", || held(&server) == 100).await;
    for (agent, kind, task) in &tasks {
        match *kind {
            "ask" => drop(agent.wait_for(task, "INPUT_REQUIRED").await),
            "approve" => drop(agent.wait_for(task, "AUTH_REQUIRED").await),
            _ => {}
        }
    }

    server.kill().await;
    server.project.write("go", "");
    server.restart().await;
    let inbox = eventually("100 items", async || {
        Some(server.inbox().await).filter(|inbox| inbox.len() == 100)
    })
    .await;
    for item in inbox {
        let (status, _) = match item["kind"].as_str().unwrap() {
            "approval" => server.rule(&item, "approve", json!({})).await,
            _ => server.rule(&item, "settle", json!({"result": {}})).await,
        };
        assert_eq!(status, 200);
    }
    for (agent, kind, task) in &tasks {
        if *kind == "ask" {
            assert_eq!(
                agent.answer(task, text("yes")).await["contextId"],
                task["contextId"]
            );
        }
        agent.wait_for(task, "COMPLETED").await;
    }
    assert_no_repeats(&server, |key| key.ends_with("first"));
    assert_eq!(
        count(&server, "read", "held"),
        100,
        "an unfinished read runs again"
    );
    assert_eq!(count(&server, "irreversible", "paid"), 50);
    assert_eq!(count(&server, "write", "last"), 200);
    assert_eq!(agents[0].list(json!({})).await["totalSize"], 200);
}

#[tokio::test]
async fn kills_in_the_middle_of_busy_work_repeat_no_write() {
    let mut server = Server::start(CONFIG).await;
    let boss = server.agent("boss");
    let mut tasks = Vec::new();
    for _ in 0..4 {
        let before = server.project.calls("write").len();
        tasks.extend(join_all((0..50).map(|_| boss.start(text("quick")))).await);
        until("some writes", || {
            server.project.calls("write").len() > before
        })
        .await;
        server.restart().await;
    }
    let completed = json!({"status": "TASK_STATE_COMPLETED"});
    eventually("every task to complete", async || {
        for item in server.inbox().await {
            server.rule(&item, "settle", json!({"result": {}})).await;
        }
        (boss.list(completed.clone()).await["totalSize"] == tasks.len()).then_some(())
    })
    .await;
    assert_no_repeats(&server, |_| false);
}

#[tokio::test]
async fn a_task_keeps_the_definition_that_it_began_with() {
    let mut server = Server::start(CONFIG).await;
    let job = server.agent("job");
    let task = job.send(text("ask")).await;
    let config = server.project.read("crosstie.yaml");
    server.project.write(
        "crosstie.yaml",
        config.replace("first version", "second version"),
    );
    server.restart().await;
    assert_eq!(
        job.answer(&task, text("yes")).await.result_text(),
        "first version"
    );
    assert_eq!(
        job.send(text("quick")).await.result_text(),
        "second version"
    );
}

#[tokio::test]
async fn tasks_whose_agent_is_gone_are_named_and_can_be_shown_and_canceled() {
    let mut server = Server::start(CONFIG).await;
    let job = server.agent("job");
    let (canceled, kept) = (job.send(text("ask")).await, job.send(text("approve")).await);
    let config = server.project.read("crosstie.yaml");
    server
        .project
        .write("crosstie.yaml", config.replace("job", "renamed"));
    server.restart().await;
    until("the log to name them", || {
        server.log().contains(canceled.id())
    })
    .await;
    let path = format!("/tasks/{}", canceled.id());
    assert_eq!(server.admin(&path, None).await.1["task"], canceled);
    assert_eq!(
        server
            .admin(&format!("{path}/cancel"), Some(json!({})))
            .await
            .1
            .state(),
        "CANCELED"
    );
    assert_eq!(
        server
            .rule(&server.next_item().await, "approve", json!({}))
            .await
            .0,
        200
    );

    server.project.write("crosstie.yaml", config);
    server.restart().await;
    job.wait_for(&kept, "COMPLETED").await;
}

#[tokio::test]
async fn a_timeout_holds_across_a_restart() {
    let mut server = Server::start(CONFIG).await;
    let agent = server.agent("impatient");
    let task = agent.send(text("hi")).await;
    server.restart().await;
    let reason = agent.wait_for(&task, "FAILED").await.status_text();
    assert!(reason.contains("timed out after 3s"), "{reason}");
}

#[tokio::test]
async fn sigterm_lets_a_running_write_finish_and_starts_no_other() {
    let mut server = Server::start(CONFIG).await;
    let job = server.agent("job");
    let task = job.start(text("write")).await;
    until("the write", || count(&server, "write", "held") == 1).await;
    server.terminate();
    eventually("the drain", async || {
        let ready = server
            .http
            .get(format!("{}/readyz", server.url))
            .send()
            .await
            .unwrap();
        (ready.status() == 503).then_some(())
    })
    .await;
    server.project.write("go", "");
    assert_eq!(server.exit_code().await, Some(0));
    assert_eq!(count(&server, "write", "last"), 0);
    server.restart().await;
    job.wait_for(&task, "COMPLETED").await;
    assert_no_repeats(&server, |_| true);
}

#[tokio::test]
async fn a_second_server_on_the_same_folder_is_refused_and_disturbs_nothing() {
    let server = Project::on_sqlite(CONFIG).serve().await;
    let second = server.project.run(&["serve"]).await;
    assert_ne!(second.code, 0);
    assert!(
        second.stderr.contains("another Crosstie server is using"),
        "{second:?}"
    );
    assert_eq!(server.project.run(&["inbox"]).await.code, 0);
}

/// Other systems cannot change the limits of a running process.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_disk_that_refuses_gives_prompt_errors_and_loses_no_result() {
    use rustix::process::{Resource, Rlimit, prlimit};

    let server = Project::on_sqlite(CONFIG).serve().await;
    let limit_files = |current| {
        let limit = Rlimit {
            current,
            maximum: None,
        };
        prlimit(Some(server.pid()), Resource::Fsize, limit).unwrap();
    };
    let job = server.agent("job");
    let (writing, asking) = (job.start(text("write")).await, job.send(text("ask")).await);
    until("the write", || count(&server, "write", "held") == 1).await;
    let mut stream = job.subscribe(&writing).await;
    stream.task().await;

    limit_files(Some(0));
    server.project.write("go", "");
    assert_eq!(stream.rest().await.pop().unwrap()["error"]["code"], -32603);
    let mut answer = text("yes");
    answer["taskId"] = asking["id"].clone();
    let refused = text("quick");
    for message in [&refused, &answer] {
        assert_eq!(
            job.error_code("SendMessage", json!({"message": message}))
                .await,
            -32603
        );
    }
    assert_eq!(job.get(&asking).await, asking);

    limit_files(None);
    job.wait_for(&writing, "COMPLETED").await;
    assert_eq!(job.send(refused).await.state(), "COMPLETED");
    assert_eq!(job.send(answer).await.state(), "COMPLETED");
    assert_eq!(job.list(json!({})).await["totalSize"], 3);
    assert_no_repeats(&server, |_| false);
}
