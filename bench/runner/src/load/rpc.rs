//! Any JSON-RPC request, for the work in which the client's own speed does not count.

use anyhow::ensure;
use serde_json::{Value, json};

use super::http::{Connection, Endpoint};
use super::task::{COMPLETED, Response, WAITING};
use super::{Client, checked};

pub struct Rpc(pub Connection);

/// A message of one text, with a random id.
pub fn message(text: &str) -> Value {
    let id = format!("{:032x}", fastrand::u128(..));
    json!({"messageId": id, "role": "ROLE_USER", "parts": [{"text": text}]})
}

/// The body of a request with the id 1.
pub(super) fn request(method: &str, params: Value) -> Vec<u8> {
    let mut request = json!({"jsonrpc": "2.0", "id": 1, "method": method});
    request["params"] = params;
    request.to_string().into()
}

/// Checks that a task is completed, and that its first part has this value under `key`.
pub fn completed_with(task: &Value, key: &str, value: impl Into<Value>) -> anyhow::Result<()> {
    let is_right = task["artifacts"][0]["parts"][0][key] == value.into();
    ensure!(
        task["status"]["state"] == COMPLETED && is_right,
        "wrong task: {:.2000}",
        task.to_string()
    );
    Ok(())
}

impl Rpc {
    pub async fn open(endpoint: &Endpoint) -> anyhow::Result<Self> {
        Connection::open(endpoint).await.map(Self)
    }

    pub async fn call(&mut self, method: &str, params: Value) -> anyhow::Result<Value> {
        let reply = self.0.post(&request(method, params)).await?;
        checked(reply, Response::result_of(1, reply))
    }

    /// A blocking send, which gives the task.
    pub async fn send(&mut self, message: Value) -> anyhow::Result<Value> {
        let params = Value::from_iter([("message", message)]);
        Ok(self.call("SendMessage", params).await?["task"].take())
    }

    /// The same, where the task must complete with the message's text.
    pub async fn echo(&mut self, message: Value) -> anyhow::Result<Value> {
        let text = message["parts"][0]["text"].clone();
        let task = self.send(message).await?;
        completed_with(&task, "text", text)?;
        Ok(task)
    }

    /// The same, where the task must wait for input. It gives the task's id.
    pub async fn start_waiting(&mut self, text: &str) -> anyhow::Result<Value> {
        let mut task = self.send(message(text)).await?;
        ensure!(task["status"]["state"] == WAITING, "wrong task: {task}");
        Ok(task["id"].take())
    }
}

/// Leaves a task that waits for input each time.
pub struct Waiter {
    rpc: Rpc,
    pub ids: Vec<Value>,
}

impl Waiter {
    pub async fn open(endpoint: &Endpoint) -> anyhow::Result<Self> {
        let (rpc, ids) = (Rpc::open(endpoint).await?, Vec::new());
        Ok(Self { rpc, ids })
    }
}

impl Client for Waiter {
    async fn once(&mut self) -> anyhow::Result<()> {
        self.ids.push(self.rpc.start_waiting("wait").await?);
        Ok(())
    }
}
