//! A blocking `SendMessage` over JSON-RPC or REST, and the check of its reply.

use std::io::Write;

use serde::Deserialize;

use super::http::{Connection, Endpoint};
use super::task::{Response, TEXT_BYTES, Task, random_text};
use super::{Client, checked};

/// Sends new text under a random message id each time.
pub struct Sender {
    connection: Connection,
    request: Vec<u8>,
    /// The id of the last JSON-RPC request. REST has none.
    number: Option<u64>,
    /// The tasks that it has made, if it is to keep them.
    pub sent: Option<Vec<Sent>>,
}

/// A task's id, and the seed of its text.
pub type Sent = (String, u64);

impl Sender {
    pub async fn jsonrpc(endpoint: &Endpoint) -> anyhow::Result<Self> {
        Ok(Self {
            number: Some(0),
            ..Self::rest(endpoint).await?
        })
    }

    pub async fn rest(endpoint: &Endpoint) -> anyhow::Result<Self> {
        Ok(Self {
            connection: Connection::open(endpoint).await?,
            request: Vec::new(),
            number: None,
            sent: None,
        })
    }
}

impl Client for Sender {
    async fn once(&mut self) -> anyhow::Result<()> {
        let (seed, message_id) = (fastrand::u64(..), fastrand::u128(..));
        let text = random_text(seed, TEXT_BYTES);
        self.number = self.number.map(|number| number + 1);

        self.request.clear();
        if let Some(id) = self.number {
            write!(
                self.request,
                r#"{{"jsonrpc":"2.0","id":{id},"method":"SendMessage","params":"#
            )?;
        }
        write!(
            self.request,
            r#"{{"message":{{"messageId":"{message_id:032x}","role":"ROLE_USER","parts":[{{"text":"{text}"}}]}}}}"#
        )?;
        self.request.extend(self.number.map(|_| b'}'));

        let reply = self.connection.post(&self.request).await?;
        let id = checked(reply, check(reply, self.number, &text))?;
        if let Some(sent) = &mut self.sent {
            sent.push((id.to_owned(), seed));
        }
        Ok(())
    }
}

#[derive(Deserialize)]
struct Reply<'a> {
    #[serde(borrow)]
    task: Task<'a>,
}

/// Gives the task's id.
fn check<'a>(reply: &'a [u8], number: Option<u64>, text: &str) -> anyhow::Result<&'a str> {
    let Reply { task } = match number {
        Some(id) => Response::result_of(id, reply)?,
        None => serde_json::from_slice(reply)?,
    };
    task.check_echo_of(text)?;
    Ok(task.id)
}

#[cfg(test)]
mod tests {
    use super::*;

    const RIGHT: &str = r#"{"jsonrpc":"2.0","id":1,"result":{"task":{"id":"t",
        "status":{"state":"TASK_STATE_COMPLETED"},
        "history":[{"parts":[{"text":"hello"}]}],
        "artifacts":[{"artifactId":"a","parts":[{"text": "hello"}]}]}}}"#;

    #[test]
    fn only_a_completed_echo_passes() {
        check(RIGHT.as_bytes(), Some(1), "hello").unwrap();
        for (right, wrong) in [
            (r#""id":1"#, r#""id":2"#),
            ("COMPLETED", "WORKING"),
            (r#" "hello""#, r#" "hullo""#),
            (r#" "hello"}"#, r#" "hello"},{"text":"again"}"#),
            ("artifacts", "metadata"),
            ("result", "error"),
        ] {
            let reply = RIGHT.replace(right, wrong);
            assert!(
                check(reply.as_bytes(), Some(1), "hello").is_err(),
                "{reply}"
            );
        }
    }
}
