//! SIGHUP.

use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::join_all;
use serde_json::{Value, json};

use crate::harness::{Agent, Project, Server, TaskJson, all_end, is_alive, text, until};
use crate::provider::{Provider, Wire, say};

const CONFIG: &str = r#"
mcp:
  test: TEST_TOOLS
agents:
  hello: {output: "first ${WORD:-version}"}
  pid: {steps: [{id: about, tool: test.about}], output: "${{ [steps.about.data.pid] }}"}
  asks: {steps: [{ask: "Well?"}], output: first answer}
  job:
    steps:
      - {tool: test.write, with: {key: held, hold: go}}
      - {tool: test.idempotent, with: {key: after}}
    output: first result
"#;

async fn says(server: &Server, agent: &str) -> String {
    server.agent(agent).send(text("Hi")).await.result_text()
}

async fn tool_pid(server: &Server) -> Value {
    server.agent("pid").send(text("Hi")).await.result_data()[0].clone()
}

async fn card_status(server: &Server, agent: &str) -> u16 {
    let url = format!("{}/.well-known/agent-card.json", server.agent(agent).url);
    server.http.get(url).send().await.unwrap().status().as_u16()
}

async fn held_job(server: &Server) -> Value {
    let task = server.agent("job").start(text("Hi")).await;
    until("the write", || server.project.calls("write") == ["held"]).await;
    task
}

#[tokio::test]
async fn new_tasks_get_the_change_and_work_under_way_is_not_hurt() {
    let server = Server::start(CONFIG).await;
    let (job, asks) = (server.agent("job"), server.agent("asks"));
    let (running, waiting) = (held_job(&server).await, asks.send(text("Hi")).await);
    let mut stream = job.subscribe(&running).await;
    stream.task().await;
    let pid = tool_pid(&server).await;

    server.edit("first", "second");
    server.edit("agents:", "agents:\n  added: {output: new}");
    server.project.write(".env", "WORD=edition\n");
    server.reload().await.unwrap();
    assert_eq!(says(&server, "hello").await, "second edition");
    assert_eq!(says(&server, "added").await, "new");
    assert_eq!(tool_pid(&server).await, pid);

    server.project.write("go", "");
    let last = stream.rest().await.pop().unwrap();
    assert_eq!(last["statusUpdate"].state(), "COMPLETED");
    assert_eq!(job.get(&running).await.result_text(), "first result");
    assert_eq!(server.project.calls("write"), ["held"]);
    let answered = asks.answer(&waiting, text("Yes")).await;
    assert_eq!(answered.result_text(), "first answer");
}

#[tokio::test]
async fn a_configuration_that_cannot_be_taken_whole_changes_nothing() {
    let server = Server::start(CONFIG).await;
    let pid = tool_pid(&server).await;
    let good = server.project.read("crosstie.yaml");
    for (from, to, words) in [
        (
            "steps.about",
            "steps.abuot",
            "crosstie.yaml:6: unknown step `abuot`",
        ),
        ("agents:", "agents: [", "crosstie.yaml:"),
        ("${WORD:-version}", "${UNSET_WORD}", "UNSET_WORD"),
        (
            "127.0.0.1:0",
            "127.0.0.1:1",
            "`server.listen` needs a restart",
        ),
        (
            "server:\n",
            "server:\n  data_dir: other\n",
            "`server.data_dir` needs a restart",
        ),
    ] {
        server
            .project
            .write("crosstie.yaml", good.replace("first", "second"));
        server.edit(from, to);
        let log = server.reload().await.unwrap_err();
        assert!(log.contains(words), "{log}");
        assert_eq!(says(&server, "hello").await, "first version");
        assert_eq!(tool_pid(&server).await, pid);
    }
    std::fs::remove_file(server.project.path("crosstie.yaml")).unwrap();
    assert!(server.reload().await.unwrap_err().contains("no such file"));
    server
        .project
        .write("crosstie.yaml", good.replace("first", "second"));
    server.reload().await.unwrap();
    assert_eq!(says(&server, "hello").await, "second version");
}

#[tokio::test]
async fn a_changed_mcp_server_ends_only_after_its_calls() {
    let server = Server::start(CONFIG).await;
    let old = tool_pid(&server).await;
    let task = held_job(&server).await;
    server.edit(r#""env":{"#, r#""env":{"MORE":"1","#);
    server.reload().await.unwrap();
    assert_ne!(tool_pid(&server).await, old);
    assert!(is_alive(&old));
    server.project.write("go", "");
    server.agent("job").wait_for(&task, "COMPLETED").await;
    all_end(&[old]).await;
}

#[tokio::test]
async fn a_new_rule_holds_for_the_next_call_of_a_running_task_and_restarts_nothing() {
    let server = Server::start(CONFIG).await;
    let pid = tool_pid(&server).await;
    let task = held_job(&server).await;
    let rule = r#""tools":{"idempotent":{"deny":"${{ true }}"}},"env":"#;
    server.edit(r#""env":"#, rule);
    // The second takes over a connection that the first has not used.
    server.reload().await.unwrap();
    server.reload().await.unwrap();
    server.project.write("go", "");
    let reason = server
        .agent("job")
        .wait_for(&task, "FAILED")
        .await
        .status_text();
    assert!(reason.contains("test.idempotent was refused"), "{reason}");
    assert_eq!(tool_pid(&server).await, pid);
}

#[tokio::test]
async fn the_tasks_of_a_removed_agent_are_named_and_go_on_when_it_is_back() {
    let config = "
mcp:
  test: TEST_TOOLS
agents:
  pays: {steps: [{tool: test.irreversible, with: {key: paid}}]}
";
    let server = Server::start(config).await;
    let task = server.agent("pays").send(text("Hi")).await;
    server.edit("pays:", "other:");
    assert!(server.reload().await.unwrap().contains(task.id()));
    assert_eq!(card_status(&server, "pays").await, 404);
    server
        .rule(&server.next_item().await, "approve", json!({}))
        .await;
    until("the stall", || server.log().contains("cannot go on")).await;
    server.edit("other:", "pays:");
    server.reload().await.unwrap();
    server.agent("pays").wait_for(&task, "COMPLETED").await;
    assert_eq!(server.project.calls("irreversible"), ["paid"]);
}

#[tokio::test]
async fn keys_and_limits_change_on_a_connection_that_is_already_open() {
    let auth = "auth: {keys: {ana: {key: the-old-key-of-ana}}}\nlimits: {request_body: 9000}";
    let server = Server::start(&format!("{auth}{CONFIG}")).await;
    let pooled = reqwest::Client::builder().no_proxy().build().unwrap();
    let hello = Agent::new(pooled, server.agent("hello").url);
    let status = async |key: &str, size: usize| {
        let request = hello.request("SendMessage", json!({"message": text(&"x".repeat(size))}));
        let response = request.bearer_auth(key).send().await.unwrap();
        let status = response.status();
        response.bytes().await.unwrap();
        status
    };
    assert_eq!(status("the-old-key-of-ana", 5000).await, 200);
    server.edit("the-old-key", "the-new-key");
    server.edit("request_body: 9000", "request_body: 4000");
    server.reload().await.unwrap();
    assert_eq!(status("the-old-key-of-ana", 1).await, 401);
    assert_eq!(status("the-new-key-of-ana", 1).await, 200);
    assert_eq!(status("the-new-key-of-ana", 5000).await, 413);
}

#[tokio::test]
async fn models_and_peers_are_replaced() {
    let one = Provider::start(Wire::OpenAi, |_| say("One")).await;
    let two = Provider::start(Wire::OpenAi, |_| say("Two")).await;
    let remote = Server::start("agents: {east: {output: East}, west: {output: West}}").await;
    let project = Project::empty();
    let configure = |project: &Project, provider: &Provider, peer: &str| {
        project.configure(&format!(
            "models:\n  main: {}\npeers:\n  far: {{url: '{}'}}\n\
             agents:\n  thinks: {{model: main}}\n  passes: {{steps: [{{agent: far}}]}}\n",
            provider.entry(),
            remote.agent(peer).url
        ));
    };
    configure(&project, &one, "east");
    let server = project.serve().await;
    assert_eq!(says(&server, "thinks").await, "One");
    assert_eq!(says(&server, "passes").await, "East");
    configure(&server.project, &two, "west");
    server.reload().await.unwrap();
    assert_eq!(says(&server, "thinks").await, "Two");
    assert_eq!(says(&server, "passes").await, "West");
}

#[tokio::test]
async fn a_program_keeps_its_concurrency_across_a_reload() {
    let config = r#"
agents:
  alone:
    command: [sh, -c, "mkdir lock && until [ -e go ]; do sleep 0.02; done && rmdir lock"]
    concurrency: 1
  other: {command: [echo, done]}
"#;
    let server = Server::start(config).await;
    let alone = server.agent("alone");
    let first = alone.start(text("Hi")).await;
    until("the first run", || server.project.path("lock").exists()).await;
    server.reload().await.unwrap();
    let second = alone.start(text("Hi")).await;
    // By now a second run would have been started too, and would have found the lock.
    assert_eq!(says(&server, "other").await, "done");
    server.project.write("go", "");
    for task in [first, second] {
        alone.wait_for(&task, "COMPLETED").await;
    }
}

#[tokio::test]
async fn reloads_under_load_fail_no_task_and_repeat_no_write() {
    let config = r#"
mcp:
  test: TEST_TOOLS
agents:
  boss: {steps: [{agent: job}]}
  job: {steps: [{tool: test.write, with: {key: "${{ task.id }}"}}], output: version 0}
"#;
    let server = Server::start(config).await;
    server.edit(r#""env":{"#, r#""env":{"ROUND":"version 0","#);
    let is_over = AtomicBool::new(false);
    let callers = join_all((0..8).map(async |_| {
        let mut sent = 0;
        while !is_over.load(Ordering::Relaxed) {
            assert!(says(&server, "boss").await.starts_with("version"));
            sent += 1;
        }
        sent
    }));
    let reloads = async {
        for round in 0..6 {
            let before = server.project.calls("write").len();
            until("a write", || server.project.calls("write").len() > before).await;
            server.edit(
                &format!("version {round}"),
                &format!("version {}", round + 1),
            );
            server.reload().await.unwrap();
        }
        is_over.store(true, Ordering::Relaxed);
    };
    let (sent, ()) = tokio::join!(callers, reloads);
    assert_eq!(
        server.project.calls("write").len(),
        sent.iter().sum::<usize>()
    );
}
