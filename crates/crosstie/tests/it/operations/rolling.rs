//! Restarts under load.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::future::join_all;
use serde_json::{Value, json};

use crate::harness::{Agent, Server, TaskJson, soon, text, until};

/// No task can wait out this lease, so each that ends was handed over.
const CONFIG: &str = r#"
server:
  lease: 1h
  grace: 1m
mcp:
  test: TEST_TOOLS
agents:
  boss: {steps: [{agent: job}]}
  job:
    steps:
      - {tool: test.write, with: {key: "${{ task.id }}/first"}}
      - agent: slow
      - {tool: test.write, with: {key: "${{ task.id }}/last"}}
  slow: {command: [sleep, "0.2"]}
  held: {steps: [{tool: test.write, with: {key: "${{ task.id }}/held", hold: "${{ input.text }}"}}]}
"#;

/// Does as a client behind a load balancer: the same message to the next node, until one answers.
async fn send_anywhere(nodes: &[Agent], first: usize) -> Value {
    let params = json!({"message": text("Hi")});
    for node in nodes.iter().cycle().skip(first) {
        let reply = async {
            node.request("SendMessage", params.clone())
                .send()
                .await?
                .json()
                .await
        };
        let mut reply: Value = reply.await.unwrap_or_default();
        if reply["result"].is_object() {
            return reply["result"]["task"].take();
        }
        assert!(
            reply.is_null() || reply["error"]["data"][0]["reason"] == "UNAVAILABLE",
            "{reply}"
        );
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    unreachable!("there is a node");
}

async fn roll(nodes: &mut [Server], restarts: usize) {
    let bosses: Vec<_> = nodes.iter().map(|node| node.agent("boss")).collect();
    let (bosses, is_over) = (&bosses, &AtomicBool::new(false));
    let callers = join_all((0..9).map(async |caller| {
        let mut completed = 0;
        while !is_over.load(Ordering::Relaxed) {
            let task = soon(send_anywhere(bosses, caller)).await;
            assert_eq!(task.state(), "COMPLETED", "{task:#}");
            completed += 1;
        }
        completed
    }));
    let operator = async {
        for round in 0..restarts {
            // Whatever the load is doing, this write is in flight when its node is told to stop.
            let (place, hold) = (round % nodes.len(), format!("go-{round}"));
            let held = nodes[place].agent("held").start(text(&hold)).await;
            let key = format!("{}/held", held.id());
            until("the write", || {
                nodes[0].project.calls("write").contains(&key)
            })
            .await;
            let stops = |node: &Server| node.log().matches("stopping once").count();
            let before = stops(&nodes[place]);
            nodes[place].terminate();
            until("the drain", || stops(&nodes[place]) > before).await;
            nodes[0].project.write(&hold, "");
            assert_eq!(nodes[place].exit_code().await, Some(0));
            nodes[place].restart().await;
            nodes[place]
                .agent("held")
                .wait_for(&held, "COMPLETED")
                .await;
        }
        is_over.store(true, Ordering::Relaxed);
    };
    let (completed, ()) = tokio::join!(callers, operator);
    assert_eq!(nodes[0].inbox().await, [Value::Null; 0]);
    let writes = nodes[0].project.calls("write");
    assert_eq!(writes.len(), 2 * completed.iter().sum::<usize>() + restarts);
    assert_eq!(writes.iter().collect::<BTreeSet<_>>().len(), writes.len());
}

#[tokio::test]
async fn restarts_of_one_server_leave_no_outcome_unknown() {
    roll(&mut [Server::start(CONFIG).await], 4).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_rolling_restart_of_three_nodes_leaves_no_outcome_unknown() {
    roll(&mut Server::cluster::<3>(CONFIG).await, 6).await;
}
