//! A blocking `SendMessage`, and the check of its reply.

use std::borrow::Cow;
use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use serde::Deserialize;

use super::http::Connection;

const TEXT_BYTES: usize = 200;

/// Letters and spaces. There are 32, so that a random byte picks one without a division.
const ALPHABET: &[u8; 32] = b"abcdefghijklmnopqrstuvwxyz      ";

pub struct Sender {
    connection: Connection,
    random: fastrand::Rng,
    request: Vec<u8>,
    number: u64,
}

impl Sender {
    pub fn new(connection: Connection) -> Self {
        Self {
            connection,
            random: fastrand::Rng::new(),
            request: Vec::new(),
            number: 0,
        }
    }

    /// Sends new text under a random message id, checks the reply, and returns how long it took.
    pub async fn send(&mut self) -> anyhow::Result<Duration> {
        let mut text = [0; TEXT_BYTES];
        self.random.fill(&mut text);
        let text = text.map(|byte| ALPHABET[usize::from(byte) % ALPHABET.len()]);
        let text = str::from_utf8(&text)?;
        let message_id = self.random.u128(..);
        self.number += 1;
        let id = self.number;

        self.request.clear();
        write!(
            self.request,
            r#"{{"jsonrpc":"2.0","id":{id},"method":"SendMessage","params":{{"message":"#
        )?;
        write!(
            self.request,
            r#"{{"messageId":"{message_id:032x}","role":"ROLE_USER","parts":[{{"text":"{text}"}}]}}}}}}"#
        )?;

        let start = Instant::now();
        let reply = self.connection.post(&self.request).await?;
        let latency = start.elapsed();
        check(reply, id, text)
            .with_context(|| format!("wrong reply: {:?}", String::from_utf8_lossy(reply)))?;
        Ok(latency)
    }
}

// One-element arrays make the parser refuse a reply with any other number of artifacts or parts.
#[derive(Deserialize)]
struct Reply<'a> {
    id: u64,
    #[serde(borrow)]
    result: Sent<'a>,
}

#[derive(Deserialize)]
struct Sent<'a> {
    #[serde(borrow)]
    task: Task<'a>,
}

#[derive(Deserialize)]
struct Task<'a> {
    #[serde(borrow)]
    status: Status<'a>,
    artifacts: [Artifact<'a>; 1],
}

#[derive(Deserialize)]
struct Status<'a> {
    state: &'a str,
}

#[derive(Deserialize)]
struct Artifact<'a> {
    #[serde(borrow)]
    parts: [Part<'a>; 1],
}

#[derive(Deserialize)]
struct Part<'a> {
    #[serde(borrow)]
    text: Cow<'a, str>,
}

fn check(reply: &[u8], id: u64, text: &str) -> anyhow::Result<()> {
    let reply: Reply = serde_json::from_slice(reply)?;
    let task = reply.result.task;
    ensure!(reply.id == id, "it answers another request");
    ensure!(
        task.status.state == "TASK_STATE_COMPLETED",
        "the task is not completed"
    );
    ensure!(
        task.artifacts[0].parts[0].text == text,
        "the artifact is not the text that was sent"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const RIGHT: &str = r#"{"jsonrpc":"2.0","id":1,"result":{"task":{
        "status":{"state":"TASK_STATE_COMPLETED"},
        "history":[{"parts":[{"text":"hello"}]}],
        "artifacts":[{"artifactId":"a","parts":[{"text": "hello"}]}]}}}"#;

    #[test]
    fn only_a_completed_echo_passes() {
        check(RIGHT.as_bytes(), 1, "hello").unwrap();
        for (right, wrong) in [
            (r#""id":1"#, r#""id":2"#),
            ("COMPLETED", "WORKING"),
            (r#" "hello""#, r#" "hullo""#),
            (r#" "hello"}"#, r#" "hello"},{"text":"again"}"#),
            ("artifacts", "metadata"),
            ("result", "error"),
        ] {
            let reply = RIGHT.replace(right, wrong);
            assert!(check(reply.as_bytes(), 1, "hello").is_err(), "{reply}");
        }
    }
}
