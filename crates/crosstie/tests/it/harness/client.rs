//! A2A as plain JSON, so that the tests see what is on the wire and share no code with the server.

use serde_json::{Value, json};

use super::{Stream, eventually, soon};

/// One agent's JSON-RPC address.
#[derive(Clone)]
pub(crate) struct Agent {
    http: reqwest::Client,
    pub(crate) url: String,
}

/// A message with a fresh id.
pub(crate) fn message(parts: Value) -> Value {
    let id = format!("{:032x}", rand::random::<u128>());
    json!({"messageId": id, "role": "ROLE_USER", "parts": parts})
}

pub(crate) fn text(text: &str) -> Value {
    message(json!([{"text": text}]))
}

pub(crate) fn data(data: Value) -> Value {
    message(json!([{"data": data}]))
}

impl Agent {
    pub(crate) fn new(http: reqwest::Client, url: String) -> Self {
        Self { http, url }
    }

    pub(crate) async fn card(&self) -> Value {
        let url = format!("{}/.well-known/agent-card.json", self.url);
        let response = soon(self.http.get(url).send()).await.unwrap();
        response.json().await.unwrap()
    }

    pub(crate) fn request(&self, method: &str, params: Value) -> reqwest::RequestBuilder {
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        self.http
            .post(&self.url)
            .header("A2A-Version", "1.0")
            .json(&body)
    }

    /// The `result`, or the `error`.
    pub(crate) async fn call(&self, method: &str, params: Value) -> Result<Value, Value> {
        let response = self.request(method, params).send().await.unwrap();
        let mut reply = super::planted::json(response).await;
        match reply["error"].take() {
            Value::Null => Ok(reply["result"].take()),
            error => Err(error),
        }
    }

    /// The code of the error that the call must end in.
    pub(crate) async fn error_code(&self, method: &str, params: Value) -> i64 {
        self.call(method, params).await.unwrap_err()["code"]
            .as_i64()
            .unwrap()
    }

    /// A blocking send.
    pub(crate) async fn send(&self, message: Value) -> Value {
        self.call("SendMessage", json!({"message": message}))
            .await
            .unwrap()["task"]
            .take()
    }

    /// A send that returns at once.
    pub(crate) async fn start(&self, message: Value) -> Value {
        let params = json!({"message": message, "configuration": {"returnImmediately": true}});
        self.call("SendMessage", params).await.unwrap()["task"].take()
    }

    /// A blocking send to a task, with its id alone.
    pub(crate) async fn answer(&self, task: &Value, mut message: Value) -> Value {
        message["taskId"] = task.id().into();
        self.send(message).await
    }

    /// The task as it is now.
    pub(crate) async fn get(&self, task: &Value) -> Value {
        self.call("GetTask", json!({"id": task.id()}))
            .await
            .unwrap()
    }

    pub(crate) async fn cancel(&self, task: &Value) -> Value {
        self.call("CancelTask", json!({"id": task.id()}))
            .await
            .unwrap()
    }

    pub(crate) async fn list(&self, params: Value) -> Value {
        self.call("ListTasks", params).await.unwrap()
    }

    /// Waits for the task to be in a state such as `COMPLETED`.
    pub(crate) async fn wait_for(&self, task: &Value, state: &str) -> Value {
        eventually(state, async || {
            let task = self.get(task).await;
            let has_ended = ["COMPLETED", "FAILED", "CANCELED", "REJECTED"].contains(&task.state());
            assert!(
                task.state() == state || !has_ended,
                "expected {state}: {task:#}"
            );
            (task.state() == state).then_some(task)
        })
        .await
    }

    pub(crate) async fn stream(&self, message: Value) -> Stream {
        Stream::open(self.request("SendStreamingMessage", json!({"message": message}))).await
    }

    pub(crate) async fn subscribe(&self, task: &Value) -> Stream {
        Stream::open(self.request("SubscribeToTask", json!({"id": task.id()}))).await
    }
}

/// Reads a task, or a status update.
pub(crate) trait TaskJson {
    fn id(&self) -> &str;
    /// Without `TASK_STATE_`.
    fn state(&self) -> &str;
    /// The text of the status message.
    fn status_text(&self) -> String;
    /// The text parts of all artifacts, run together.
    fn result_text(&self) -> String;
    /// The first data part of any artifact.
    fn result_data(&self) -> &Value;
}

impl TaskJson for Value {
    fn id(&self) -> &str {
        self["id"].as_str().unwrap()
    }

    fn state(&self) -> &str {
        self["status"]["state"]
            .as_str()
            .unwrap()
            .trim_start_matches("TASK_STATE_")
    }

    fn status_text(&self) -> String {
        items(&self["status"]["message"]["parts"])
            .filter_map(|part| part["text"].as_str())
            .collect()
    }

    fn result_text(&self) -> String {
        result_parts(self)
            .filter_map(|part| part["text"].as_str())
            .collect()
    }

    fn result_data(&self) -> &Value {
        let data = result_parts(self).find_map(|part| part.get("data"));
        data.unwrap_or_else(|| panic!("the task has no data: {self:#}"))
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn result_parts(task: &Value) -> impl Iterator<Item = &Value> {
    items(&task["artifacts"]).flat_map(|artifact| items(&artifact["parts"]))
}
