//! The example as its user runs it.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

/// Starts the example, and reads its agent's address from its log.
async fn start(folder: &Path) -> (Child, String) {
    let mut program = Command::new(env!("CARGO_BIN_EXE_rust-agent"))
        .current_dir(folder)
        .env("LISTEN", "127.0.0.1:0")
        .env_remove("CROSSTIE_LOG")
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut log = BufReader::new(program.stderr.take().unwrap()).lines();
    while let Some(line) = log.next_line().await.unwrap() {
        let entry: Value = serde_json::from_str(&line).unwrap();
        let message = entry["message"].as_str().unwrap();
        if let Some(url) = message.strip_prefix("serving desks at ") {
            return (program, url.to_owned());
        }
    }
    panic!("the example did not start");
}

async fn send(url: &str, task_id: &Value, part: Value) -> Value {
    let message =
        json!({"messageId": "1", "taskId": task_id, "role": "ROLE_USER", "parts": [part]});
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let request = http.post(format!("{url}/message:send"));
    let request = request.header("A2A-Version", "1.0");
    let response = request.json(&json!({"message": message})).send().await;
    response.unwrap().json::<Value>().await.unwrap()["task"].take()
}

#[tokio::test]
async fn an_order_keeps_its_number_across_a_kill() {
    let folder = tempfile::tempdir().unwrap();
    let config = include_str!("../../crosstie.yaml");
    std::fs::write(folder.path().join("crosstie.yaml"), config).unwrap();

    let (mut program, url) = start(folder.path()).await;
    let none = send(&url, &Value::Null, json!({"data": {"count": 0}})).await;
    assert_eq!(none["status"]["state"], "TASK_STATE_REJECTED");
    let asked = send(&url, &Value::Null, json!({"data": {"count": 3}})).await;
    program.kill().await.unwrap();

    let (_program, url) = start(folder.path()).await;
    let done = send(&url, &asked["id"], json!({"text": "yes"})).await;
    let receipt = &done["artifacts"][0]["parts"][0]["data"];
    assert_eq!(receipt["euros"], 750);
    assert_eq!(
        asked["status"]["message"]["parts"][0]["text"],
        format!("Order {} costs €750. Go ahead?", receipt["number"])
    );
}
