//! Push notifications, to a receiver on loopback.

use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use crate::harness::{Agent, Server, TaskJson, text, until};

const AGENTS: &str = r#"
agents:
  asks: {description: Asks, steps: [{ask: "Well?"}]}
"#;

async fn start() -> Server {
    Server::start(&format!(
        "server:\n  allow_addresses: [127.0.0.1]\n{AGENTS}"
    ))
    .await
}

/// A webhook. It takes what comes to `/hook` while its status is a success.
#[derive(Clone, Default)]
pub(crate) struct Receiver {
    pub(crate) url: String,
    state: Arc<Mutex<Received>>,
}

#[derive(Default)]
struct Received {
    status: StatusCode,
    refusals: usize,
    taken: Vec<(HeaderMap, Value)>,
}

impl Receiver {
    pub(crate) async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let receiver = Self {
            url: format!("http://{}/hook", listener.local_addr().unwrap()),
            state: Arc::default(),
        };
        let take =
            async |State(receiver): State<Self>, uri: axum::http::Uri, headers, body: String| {
                let mut state = receiver.state.lock().unwrap();
                let status = if uri == "/hook" {
                    state.status
                } else {
                    StatusCode::OK
                };
                match status.is_success() {
                    true => state
                        .taken
                        .push((headers, serde_json::from_str(&body).unwrap())),
                    false => state.refusals += 1,
                }
                (status, [("location", "/elsewhere")])
            };
        let router = axum::Router::new()
            .fallback(take)
            .with_state(receiver.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        receiver
    }

    pub(crate) fn answer_with(&self, status: StatusCode) {
        self.state.lock().unwrap().status = status;
    }

    pub(crate) async fn refuse(&self, times: usize) {
        until("the refusals", || {
            self.state.lock().unwrap().refusals >= times
        })
        .await;
    }

    /// Waits for at least this many notifications.
    pub(crate) async fn take(&self, count: usize) -> Vec<(HeaderMap, Value)> {
        until("the notifications", || {
            self.state.lock().unwrap().taken.len() >= count
        })
        .await;
        self.state.lock().unwrap().taken.clone()
    }
}

fn outline(taken: &[(HeaderMap, Value)]) -> Vec<&str> {
    let events = taken
        .iter()
        .map(|(_, event)| event.get("task").or(event.get("statusUpdate")));
    events
        .map(|status| status.map_or("artifact", TaskJson::state))
        .collect()
}

async fn send_with(agent: &Agent, webhook: Value) -> Result<Value, Value> {
    let params =
        json!({"message": text("hi"), "configuration": {"taskPushNotificationConfig": webhook}});
    Ok(agent.call("SendMessage", params).await?["task"].take())
}

#[tokio::test]
async fn events_arrive_in_order_with_credentials_through_an_outage_and_a_restart() {
    let (mut server, receiver) = (start().await, Receiver::start().await);
    receiver.answer_with(StatusCode::SERVICE_UNAVAILABLE);
    let asks = server.agent("asks");
    let authentication = json!({"scheme": "Bearer", "credentials": "planted-secret"});
    let webhook =
        json!({"url": receiver.url, "token": "planted-token", "authentication": authentication});
    let task = send_with(&asks, webhook).await.unwrap();
    asks.answer(&task, text("yes")).await;
    receiver.refuse(2).await;
    server.restart().await;
    receiver.answer_with(StatusCode::NO_CONTENT);

    let taken = receiver.take(5).await;
    assert_eq!(
        outline(&taken),
        [
            "SUBMITTED",
            "INPUT_REQUIRED",
            "WORKING",
            "artifact",
            "COMPLETED"
        ]
    );
    for (headers, _) in &taken {
        assert_eq!(headers["authorization"], "Bearer planted-secret");
        assert_eq!(headers["x-a2a-notification-token"], "planted-token");
    }
    let listed = asks
        .call(
            "ListTaskPushNotificationConfigs",
            json!({"taskId": task["id"]}),
        )
        .await
        .unwrap();
    assert_eq!(
        listed["configs"][0]["authentication"],
        json!({"scheme": "Bearer"})
    );
    let files = std::fs::read_dir(server.project.path(".crosstie")).unwrap();
    let files = files.map(|file| {
        String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap()).into_owned()
    });
    for place in files.chain([listed.to_string(), server.log()]) {
        assert!(!place.contains("planted"));
    }
}

#[tokio::test]
async fn webhooks_are_created_read_listed_and_deleted() {
    let (server, kept, deleted) = (
        start().await,
        Receiver::start().await,
        Receiver::start().await,
    );
    let asks = server.agent("asks");
    let task = asks.send(text("hi")).await;
    let create = async |id: &str, url: &str| {
        let params = json!({"taskId": task["id"], "id": id, "url": url});
        asks.call("CreateTaskPushNotificationConfig", params)
            .await
            .unwrap()
    };
    let minted = create("", &kept.url).await;
    assert_eq!(create("", &kept.url).await, minted);
    let named = create("mine", &deleted.url).await;
    let mine = json!({"taskId": task["id"], "id": "mine"});
    assert_eq!(
        asks.call("GetTaskPushNotificationConfig", mine.clone())
            .await,
        Ok(named.clone())
    );
    let list = async |params| {
        asks.call("ListTaskPushNotificationConfigs", params)
            .await
            .unwrap()
    };
    let first = list(json!({"taskId": task["id"], "pageSize": 1})).await;
    let second = list(json!({"taskId": task["id"], "pageToken": first["nextPageToken"]})).await;
    assert_eq!(
        (&first["configs"], &second["configs"]),
        (&json!([minted]), &json!([named]))
    );

    for _ in 0..2 {
        asks.call("DeleteTaskPushNotificationConfig", mine.clone())
            .await
            .unwrap();
    }
    assert_eq!(
        asks.error_code("GetTaskPushNotificationConfig", mine).await,
        -32001
    );
    let unknown = json!({"taskId": "invented", "url": kept.url});
    assert_eq!(
        asks.error_code("CreateTaskPushNotificationConfig", unknown)
            .await,
        -32001
    );
    asks.answer(&task, text("yes")).await;
    assert_eq!(
        outline(&kept.take(3).await),
        ["WORKING", "artifact", "COMPLETED"]
    );
    assert!(deleted.take(0).await.is_empty());
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (server, receiver) = (start().await, Receiver::start().await);
    receiver.answer_with(StatusCode::TEMPORARY_REDIRECT);
    send_with(&server.agent("asks"), json!({"url": receiver.url}))
        .await
        .unwrap();
    receiver.refuse(2).await;
    assert!(receiver.take(0).await.is_empty());
}

#[tokio::test]
async fn loopback_is_refused_unless_it_is_listed_also_behind_a_name() {
    let (mut server, receiver) = (start().await, Receiver::start().await);
    let asks = server.agent("asks");
    let by_name = receiver.url.replace("127.0.0.1", "localhost");
    let task = send_with(&asks, json!({"url": by_name})).await.unwrap();
    receiver.take(2).await;

    server.project.configure(AGENTS);
    server.restart().await;
    for url in [&receiver.url, &by_name] {
        let error = send_with(&asks, json!({"url": url})).await.unwrap_err();
        assert!(
            error["message"]
                .as_str()
                .unwrap()
                .contains("allow_addresses"),
            "{error}"
        );
    }
    assert_eq!(asks.list(json!({})).await["totalSize"], 1);
    asks.answer(&task, text("yes")).await;
    until("the refusal", || {
        server.log().contains("not a public address")
    })
    .await;
    let taken = receiver.take(0).await;
    assert!(!outline(&taken).contains(&"WORKING"));
}
