//! What Rust lets an agent do with its calls: join, race, drop, spawn and panic.

use std::time::Duration;

use crosstie::{Agent, Content, Context, Error, Result};
use futures::future::{join_all, try_join_all};
use futures::{StreamExt, TryStreamExt};
use serde_json::json;

use super::{file, has_written, held_write, note, restart, start, write};
use crate::harness::{TaskJson, eventually, text, until};

const MOMENT: Duration = Duration::from_millis(50);

pub(super) fn agents() -> Vec<Agent> {
    vec![
        Agent::new("joins", joins),
        Agent::new("races", races),
        Agent::new("many", many),
        Agent::new("gives-up", gives_up),
        Agent::new("impatient", impatient),
        Agent::new("own-io", own_io),
        Agent::new("parks", parks),
        Agent::new("misuses", misuses),
    ]
}

fn key(content: &Content) -> Result<String> {
    let data: serde_json::Value = content.data()?;
    Ok(data["key"].as_str().unwrap().to_owned())
}

async fn chain(task: &Context, first: &str, second: &str) -> Result<String> {
    let first = key(&held_write(task, first).await?)?;
    Ok(first + &key(&write(task, second).await?)?)
}

async fn joins(task: Context) -> Result<String> {
    let (left, right) = tokio::join!(chain(&task, "a", "b"), chain(&task, "c", "d"));
    task.ask("Sure?").await?;
    Ok(left? + &right?)
}

#[tokio::test]
async fn joined_chains_replay_however_they_interleaved() {
    let mut server = start().await;
    let agent = server.agent("joins");
    let task = agent.start(text("hi")).await;
    server.project.write("c.go", "");
    has_written(&server, "d").await;
    server.project.write("a.go", "");
    agent.wait_for(&task, "INPUT_REQUIRED").await;
    restart(&mut server).await;
    assert_eq!(agent.answer(&task, text("yes")).await.result_text(), "abcd");
    assert_eq!(server.project.calls("write").len(), 4);
}

async fn races(task: Context) -> Result<String> {
    let winner = tokio::select! {
        won = async { key(&held_write(&task, "a").await?) } => won?,
        won = async { key(&held_write(&task, "b").await?) } => won?,
        _ = task.sleep(Duration::from_secs(3600)) => "time".into(),
    };
    note("winners", &winner);
    for _ in 0..12 {
        task.ask("Again?").await?;
    }
    Ok(winner)
}

#[tokio::test]
async fn a_select_has_the_same_winner_on_every_replay() {
    let server = start().await;
    let agent = server.agent("races");
    let task = agent.start(text("hi")).await;
    has_written(&server, "a").await;
    server.project.write("b.go", "");
    let mut task = agent.wait_for(&task, "INPUT_REQUIRED").await;
    server.project.write("a.go", "");
    eventually("the loser's result", async || {
        let shown = server.project.run(&["tasks", "show", task.id()]).await;
        (shown.stdout.matches("done").count() == 2).then_some(())
    })
    .await;
    while task.state() == "INPUT_REQUIRED" {
        task = agent.answer(&task, text("yes")).await;
    }
    assert_eq!(task.result_text(), "b", "{task}");
    assert_eq!(server.project.read("winners"), "b\n".repeat(13));
    assert_eq!(server.project.calls("write").len(), 2);
}

/// More than `join_all` polls in turn, with a semaphore, and in the order of their ends.
async fn many(task: Context) -> Result<()> {
    let (task, permits) = (&task, &tokio::sync::Semaphore::new(7));
    let limited = (0..150).map(|n| async move {
        let _permit = permits.acquire().await?;
        let name = format!("square {n}");
        let square = task.step(&name, async { Ok(n * n) }).await?;
        key(&write(task, &square.to_string()).await?)
    });
    let keys = try_join_all(limited).await?;
    let reads = keys
        .into_iter()
        .map(|it| async move { key(&task.tool("test.read", json!({"key": it})).await?) });
    let reads = futures::stream::iter(reads).buffer_unordered(20);
    let order: Vec<String> = reads.try_collect().await?;
    note("orders", &order.join(" "));
    task.ask("Sure?").await.map(drop)
}

#[tokio::test]
async fn a_wide_fan_out_replays_in_the_order_in_which_it_ended() {
    let mut server = start().await;
    let agent = server.agent("many");
    let task = agent.send(text("hi")).await;
    restart(&mut server).await;
    let task = agent.answer(&task, text("yes")).await;
    assert_eq!(task.state(), "COMPLETED", "{task}");
    let orders = server.project.read("orders");
    let orders: Vec<_> = orders.lines().collect();
    assert_eq!((orders.len(), orders[0]), (2, orders[1]));
    assert_eq!(crate::tools::ledger(&server.project).len(), 300);
}

/// Drops a running write, a question, an approval and a child, by an error or by a panic.
async fn gives_up(task: Context) -> Result<()> {
    let trouble = async {
        let wait = async {
            file("trouble").await;
            Ok(())
        };
        task.step("wait", wait).await?;
        assert_ne!(task.input().text(), "panic");
        Err::<(), _>(Error::fail("trouble"))
    };
    tokio::try_join!(
        held_write(&task, "a"),
        task.ask("Sure?"),
        task.tool("test.irreversible", json!({"key": "b"})),
        task.delegate("asks", "hi"),
        trouble,
    )
    .map(drop)
}

#[tokio::test]
async fn dropped_calls_are_called_off_and_a_running_write_ends_first() {
    for (input, reason) in [("error", "trouble"), ("panic", "the agent panicked")] {
        let server = start().await;
        let agent = server.agent("gives-up");
        let task = agent.send(text(input)).await;
        has_written(&server, "a").await;
        server.next_item().await;
        server.project.write("trouble", "");
        agent.wait_for(&task, "WORKING").await;
        assert_eq!(server.inbox().await.len(), 0);
        server.project.write("a.go", "");
        let told = agent.wait_for(&task, "FAILED").await.status_text();
        assert!(
            told.starts_with(reason) && !told.contains("unknown"),
            "{told}"
        );
        let children = server.agent("asks").list(json!({})).await;
        assert_eq!(children["tasks"][0].state(), "CANCELED");
        assert_eq!(server.project.calls("irreversible").len(), 0);
    }
}

#[tokio::test]
async fn a_dropped_write_that_a_kill_interrupts_goes_to_the_inbox() {
    let mut server = start().await;
    let agent = server.agent("gives-up");
    let task = agent.send(text("error")).await;
    has_written(&server, "a").await;
    server.project.write("trouble", "");
    agent.wait_for(&task, "WORKING").await;
    restart(&mut server).await;
    let item = server.next_item().await;
    assert_eq!(item["kind"], "unknown_outcome");
    server.rule(&item, "settle", json!({"result": {}})).await;
    assert_eq!(
        agent.wait_for(&task, "FAILED").await.status_text(),
        "trouble"
    );
    assert_eq!(server.project.calls("write"), ["a"]);
}

async fn impatient(task: Context) -> Result<String> {
    let by_tokio = tokio::time::timeout(MOMENT, task.ask("First?")).await;
    let by_task = task.timeout(MOMENT, task.ask("Second?")).await?;
    let never = task.step("never", std::future::pending::<Result<()>>());
    let step = tokio::time::timeout(MOMENT, never).await;
    assert!(by_tokio.is_err() && by_task.is_none() && step.is_err());
    let in_time = tokio::time::timeout(Duration::from_secs(3600), write(&task, "a"));
    in_time.await??;
    Ok(task.ask("Third?").await?.text())
}

#[tokio::test]
async fn a_timeout_withdraws_its_question_and_has_the_same_end_on_replay() {
    let mut server = start().await;
    let agent = server.agent("impatient");
    let task = agent.start(text("hi")).await;
    eventually("the last question", async || {
        (agent.get(&task).await.status_text() == "Third?").then_some(())
    })
    .await;
    restart(&mut server).await;
    assert_eq!(agent.answer(&task, text("3")).await.result_text(), "3");
    assert_eq!(server.project.calls("write"), ["a"]);
}

async fn own_io(task: Context) -> Result<Content> {
    let own = async {
        file("go").await;
        write(&task, "a").await
    };
    Ok(tokio::try_join!(task.ask("Sure?"), own)?.0)
}

#[tokio::test]
async fn a_branch_that_waits_for_its_own_io_goes_on_beside_a_question() {
    let server = start().await;
    let agent = server.agent("own-io");
    let task = agent.send(text("hi")).await;
    assert_eq!(task.state(), "INPUT_REQUIRED");
    server.project.write("go", "");
    has_written(&server, "a").await;
    assert_eq!(agent.answer(&task, text("yes")).await.result_text(), "yes");
    assert_eq!(server.project.calls("write"), ["a"]);
}

async fn parks(task: Context) -> Result<()> {
    struct InMemory;

    impl Drop for InMemory {
        fn drop(&mut self) {
            note("left", "once");
            panic!("not even this stops the task");
        }
    }

    let guard = InMemory;
    let own = async { Ok(tokio::fs::read("crosstie.yaml").await?.len()) };
    task.step("own", own).await?;
    let questions = join_all(["First?", "Second?"].map(|it| task.ask(it)));
    let day = Duration::from_secs(24 * 3600);
    task.timeout(day, async { Ok(questions.await) }).await?;
    std::mem::forget(guard);
    Ok(())
}

#[tokio::test]
async fn a_function_that_waits_only_for_its_calls_leaves_memory_and_keeps_them() {
    let server = start().await;
    let agent = server.agent("parks");
    let task = agent.send(text("hi")).await;
    until("it to leave", || !server.project.read("left").is_empty()).await;
    assert_eq!(agent.get(&task).await.status_text(), "First?");
    let task = agent.answer(&task, text("1")).await;
    assert_eq!(task.status_text(), "Second?");
    assert_eq!(agent.answer(&task, text("2")).await.state(), "COMPLETED");
}

/// It ignores each error, which must not help it.
async fn misuses(task: Context) -> Result<()> {
    let clone = task.clone();
    let slow = || std::future::pending::<Result<()>>();
    match task.input().text().as_str() {
        "spawn" => drop(tokio::spawn(async move { write(&clone, "a").await }).await),
        "thread" => drop(std::thread::spawn(move || clone.artifact("a", "b")).join()),
        "status" => drop(tokio::spawn(async move { clone.status("Fine") }).await),
        "nested" => {
            let work = async { write(&task, "a").await.map(drop) };
            drop(task.step("outer", work).await);
        }
        "twins" => drop(tokio::join!(task.step("x", slow()), task.step("x", slow()))),
        _ => drop(task.step::<()>("x", async { panic!("hunter2") }).await),
    }
    write(&task, &task.input().text()).await.map(drop)
}

#[tokio::test]
async fn what_a_replay_could_not_follow_fails_at_once_and_says_what_to_do() {
    let server = start().await;
    let agent = server.agent("misuses");
    for (input, expected) in [
        ("spawn", "a call to test.write came from a spawned task"),
        (
            "thread",
            "the artifact `a` came from a spawned task or thread",
        ),
        ("nested", "a call to test.write is inside a step"),
        ("twins", "the step `x` runs twice at once"),
        ("panic", "the agent panicked; see the server's log"),
    ] {
        let task = agent.send(text(input)).await;
        assert_eq!(task.state(), "FAILED", "{input}");
        assert!(task.status_text().starts_with(expected), "{task}");
    }
    assert_eq!(agent.send(text("status")).await.state(), "COMPLETED");
    assert_eq!(server.project.calls("write"), ["status"]);
}
