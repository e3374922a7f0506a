//! Crashes, errors, and replays that take another path.

use std::collections::HashMap;

use crosstie::{Agent, Chunk, Context, Error, Json, Result};
use serde_json::{Value, json};

use super::{file, has_written, held_write, note, restart, start, write};
use crate::harness::{TaskJson, data, text, until};

pub(super) fn agents() -> Vec<Agent> {
    vec![
        Agent::new("order", order),
        Agent::new("fickle", fickle),
        Agent::new("chatty", chatty),
        Agent::new("errs", errs),
        Agent::new("asked", async |task| {
            task.tool("test.write", task.input().data::<Value>()?).await
        }),
        Agent::new("astray", async |task| {
            let is_changed = std::fs::exists("change")?;
            held_write(&task, if is_changed { "b" } else { "a" }).await
        }),
    ]
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Order {
    number: u64,
}

async fn order(task: Context) -> Result<Json<Order>> {
    let order: Order = task.input().data()?;
    let price = async {
        note("runs", "price");
        task.status("Pricing");
        task.chunk("log", "a", Chunk::First)?;
        Ok(order)
    };
    let order = task.step("price", price).await?;
    task.chunk("log", "b", Chunk::Next)?;
    // A hash map is in another order on each run.
    let mut arguments: HashMap<_, _> = (0..20).map(|n| (n.to_string(), "")).collect();
    arguments.insert("key".into(), "order");
    task.tool("test.write", arguments).await?;
    let echo = task.delegate("echo", "c").await?;
    task.chunk("log", echo, Chunk::Last)?;
    let slow = async {
        note("runs", "slow");
        task.chunk("slow", "d", Chunk::First)?;
        file("go").await;
        task.chunk("slow", "e", Chunk::Last)
    };
    task.step("slow", slow).await?;
    task.ask("Sure?").await?;
    Ok(Json(order))
}

#[tokio::test]
async fn after_a_kill_only_the_unfinished_step_runs_again() {
    let mut server = start().await;
    let agent = server.agent("order");
    let number = json!({"number": 9_007_199_254_740_993_u64});
    let task = agent.start(data(number.clone())).await;
    until("the slow step", || {
        server.project.read("runs").contains("slow")
    })
    .await;
    restart(&mut server).await;
    server.project.write("go", "");
    agent.wait_for(&task, "INPUT_REQUIRED").await;
    restart(&mut server).await;
    let task = agent.answer(&task, text("yes")).await;
    assert_eq!(task.result_data(), &number);
    assert_eq!(task.result_text(), "abcde");
    assert_eq!(server.project.read("runs"), "price\nslow\nslow\n");
    assert_eq!(server.project.calls("write"), ["order"]);
}

/// Does what its input says at first, and what the file `change` says once that is there.
async fn fickle(task: Context) -> Result<&'static str> {
    let plan = std::fs::read_to_string("change").unwrap_or(task.input().text());
    for word in plan.split_whitespace() {
        match word.split_once(':').unwrap() {
            ("write", key) => drop(write(&task, key).await),
            ("read", key) => drop(task.tool("test.read", json!({"key": key})).await),
            ("ask", question) => drop(task.ask(question).await),
            ("echo", text) => drop(task.delegate("echo", text).await),
            ("step", name) => drop(task.step(name, async { Ok(()) }).await),
            ("both", key) => drop(tokio::join!(write(&task, key), write(&task, "z"))),
            ("fail", why) => return Err(Error::fail(why)),
            _ => std::future::pending().await,
        }
    }
    Ok("done")
}

#[tokio::test]
async fn a_replay_that_takes_another_path_fails_with_no_effect() {
    let server = start().await;
    let agent = server.agent("fickle");
    let cases = [
        ("write:a", "write:b", "a call to test.write is not the same"),
        ("write:a", "read:a", "now asks for a call to test.read"),
        (
            "write:a",
            "ask:a",
            "has a call to test.write, and it now asks for a question",
        ),
        (
            "",
            "write:b",
            "has a question, and it now asks for a call to test.write",
        ),
        ("", "ask:other write:b", "a question is not the same"),
        ("echo:a", "echo:b", "a delegation to echo is not the same"),
        (
            "step:a",
            "step:b",
            "has the step `a`, and it now asks for the step `b`",
        ),
        ("step:a", "write:b", "has the step `a`"),
        (
            "write:a",
            "",
            "has a call to test.write, and it now returns",
        ),
        ("write:a", "write:a", "has a question, and it now returns"),
        ("write:a", "fail:why", "now fails (why)"),
        ("write:a", "hang:", "now waits for something else"),
        ("both:a", "write:a write:z", "now waits for something else"),
        (
            "write:a write:z",
            "both:a",
            "now asks for a call to test.write",
        ),
    ];
    for (before, after, expected) in cases {
        drop(std::fs::remove_file(server.project.path("change")));
        let task = agent.send(text(&format!("{before} ask:sure"))).await;
        assert_eq!(task.state(), "INPUT_REQUIRED", "{before}");
        let calls = crate::tools::ledger(&server.project);
        server.project.write("change", after);
        let task = agent.answer(&task, text("yes")).await;
        let reason = task.status_text();
        assert_eq!(task.state(), "FAILED", "{before} -> {after}");
        assert!(reason.starts_with("the agent took another path on replay"));
        assert!(reason.contains(expected), "{before} -> {after}: {reason}");
        assert_eq!(crate::tools::ledger(&server.project), calls);
    }
}

#[tokio::test]
async fn a_replay_that_goes_astray_still_tells_of_a_write_in_doubt() {
    let mut server = start().await;
    let agent = server.agent("astray");
    let task = agent.start(text("hi")).await;
    has_written(&server, "a").await;
    server.project.write("change", "");
    restart(&mut server).await;
    let reason = agent.wait_for(&task, "FAILED").await.status_text();
    assert!(
        reason.ends_with("Whether the call to test.write took effect is unknown."),
        "{reason}"
    );
    assert_eq!(server.project.calls("write"), ["a"]);
}

async fn chatty(task: Context) -> Result<()> {
    if std::fs::exists("change")? {
        task.status("A status that is new in the code");
    }
    task.chunk("log", "a", Chunk::Next)?;
    task.ask("Sure?").await?;
    task.chunk("log", "b", Chunk::Next)
}

#[tokio::test]
async fn a_new_status_in_the_code_neither_fails_a_replay_nor_repeats_a_chunk() {
    let server = start().await;
    let agent = server.agent("chatty");
    let task = agent.send(text("hi")).await;
    server.project.write("change", "");
    assert_eq!(agent.answer(&task, text("yes")).await.result_text(), "ab");
}

async fn errs(task: Context) -> Result<String> {
    let secret = || std::io::Error::other("password=hunter2");
    match task.input().text().as_str() {
        "plain" => Err(secret())?,
        "anyhow" => Err(anyhow::Error::new(secret()).context("connecting"))?,
        "step" => {
            let work = async { Err::<(), _>(secret().into()) };
            let first = task.step("connect", work).await.unwrap_err();
            task.ask(first.to_string()).await?;
            Err(first)
        }
        "result" => {
            let result = task.tool("test.echo", json!({"number": "hunter2"})).await?;
            Ok(result.data::<Order>()?.number.to_string())
        }
        "told" => Err(Error::fail("closed today")),
        _ => Ok(task.input().data::<Order>()?.number.to_string()),
    }
}

#[tokio::test]
async fn the_caller_reads_only_the_errors_that_the_author_chose() {
    let server = start().await;
    let agent = server.agent("errs");
    let hidden = "the agent met an error; see the server's log";
    let outcome = |task: &Value| format!("{} {}", task.state(), task.status_text());
    for (count, input) in (1..).zip(["plain", "anyhow", "step", "result"]) {
        let mut task = agent.send(text(input)).await;
        if input == "step" {
            task = agent.answer(&task, text("oh")).await;
        }
        assert_eq!(outcome(&task), format!("FAILED {hidden}"));
        assert!(!task.to_string().contains("hunter2"));
        assert_eq!(server.log().matches("hunter2").count(), count, "{input}");
    }
    let told = agent.send(text("told")).await;
    assert_eq!(outcome(&told), "FAILED closed today");
    let unfit = outcome(&agent.send(data(json!({}))).await);
    assert!(unfit.starts_with("REJECTED the input does not fit: missing field `number`"));
}

#[tokio::test]
async fn a_workflow_does_not_take_over_the_journal_of_a_function() {
    let mut server = start().await;
    let agent = server.agent("fickle");
    let task = agent.send(text("write:a ask:sure")).await;
    let config = server.project.read("crosstie.yaml");
    let server_section = &config[config.find("\nserver:").unwrap()..];
    server.project.configure(&format!(
        "mcp:\n  test: TEST_TOOLS\nagents:\n  fickle: {{steps: [{{tool: test.write, with: {{key: a}}}}]}}{server_section}"
    ));
    server.restart().await;
    let mut answer = text("yes");
    answer["taskId"] = task["id"].clone();
    agent.start(answer).await;
    until("the warning", || server.log().contains("cannot go on")).await;
    assert_eq!(server.project.calls("write"), ["a"]);
}

#[tokio::test]
async fn a_tools_question_to_a_function_survives_a_kill() {
    let mut server = start().await;
    let agent = server.agent("asked");
    let form = json!({"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}});
    let task = agent
        .send(data(json!({"key": "k", "ask": [{"sure": form}]})))
        .await;
    restart(&mut server).await;
    let done = agent.answer(&task, text("yes")).await;
    assert_eq!(done.result_data()["answers"]["sure"]["action"], "accept");
    assert_eq!(server.project.calls("round"), ["k"]);
}
