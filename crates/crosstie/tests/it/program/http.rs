//! Agents behind an HTTP address.

use std::io;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Notify;

use super::{assert_status, config, parts, serve};
use crate::harness::{Project, TaskJson, data, eventually, message, text};

/// A web service, which keeps the headers of each request.
#[derive(Default)]
struct Service {
    requests: Mutex<Vec<HeaderMap>>,
    proceed: Notify,
}

async fn service() -> (String, Arc<Service>) {
    let service = Arc::<Service>::default();
    let router = Router::new().route("/{path}", axum::routing::post(answer));
    let router = router.with_state(service.clone());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    (url, service)
}

async fn answer(
    State(service): State<Arc<Service>>,
    Path(path): Path<String>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    service.requests.lock().unwrap().push(headers.clone());
    let last = match path.as_str() {
        "echo" => return ([("content-type", &headers["content-type"])], body).into_response(),
        "large" => return vec![b'a'; 5 << 20].into_response(),
        "whole" => Ok(r#"{"text": "lo"}"#),
        "broken" => Err(io::Error::other("the service died")),
        status => {
            let status: StatusCode = status.parse().unwrap();
            return (status, [("location", "/echo")], format!("{headers:?}")).into_response();
        }
    };
    let first = stream::iter([Ok("{\"text\": \"Hel\"}\n")]);
    let last = stream::once(async move {
        service.proceed.notified().await;
        last
    });
    Body::from_stream(first.chain(last)).into_response()
}

impl Service {
    fn header(&self, name: &str) -> Vec<String> {
        let requests = self.requests.lock().unwrap();
        let values = requests.iter().map(|headers| headers.get(name));
        let values = values.map(|value| value.map_or("", |value| value.to_str().unwrap()));
        values.map(String::from).collect()
    }
}

#[tokio::test]
async fn the_message_is_posted_as_what_it_is() {
    let (url, service) = service().await;
    let server = serve(json!({"a": {"http": format!("{url}/echo")}})).await;
    let file = json!({"raw": "AP8=", "mediaType": "image/png"});
    for part in [json!({"text": "Grüße"}), json!({"data": {"n": 7}}), file] {
        let task = server.agent("a").send(message(json!([part]))).await;
        assert_eq!(parts(&task), &json!([part]));
    }
    let hostile = json!([{"raw": "AP8=", "mediaType": "a/b\r\nX-Admin: yes"}]);
    server.agent("a").send(message(hostile)).await;
    let expected = [
        "text/plain; charset=utf-8",
        "application/json",
        "image/png",
        "application/octet-stream",
    ];
    assert_eq!(service.header("content-type"), expected);
}

#[tokio::test]
async fn a_reply_is_definite_or_lost_and_no_secret_shows() {
    let cases = [
        ("500", "write", "FAILED", "HTTP 500", 1),
        ("500", "read", "FAILED", "HTTP 500", 2),
        ("307", "write", "FAILED", "no redirect is followed", 1),
        ("502", "write", "AUTH_REQUIRED", "HTTP 502", 1),
        ("504", "write", "AUTH_REQUIRED", "HTTP 504", 1),
        ("504", "idempotent", "FAILED", "HTTP 504", 2),
        ("large", "read", "FAILED", "`limits.reply`", 2),
    ];
    for (path, effect, state, reason, requests) in cases {
        let (url, service) = service().await;
        let headers = json!({"Authorization": "Bearer hunter2", "X-Key": "${KEY}"});
        let project = Project::new(&config(json!({
            "parent": {"steps": [{"agent": "a", "retry": {"attempts": 2, "backoff": "1ms"}}]},
            "a": {"http": format!("{url}/{path}?key=${{KEY}}"), "headers": headers, "effect": effect},
        })));
        project.write(".env", "KEY=hunter3");
        let server = project.serve().await;
        let task = server.agent("parent").send(text("go")).await;
        assert_status(&task, state, reason);
        assert!(!task.status_text().contains("127.0.0.1"));
        assert_eq!(
            service.header("authorization"),
            vec!["Bearer hunter2"; requests]
        );
        assert_eq!(service.header("x-key"), vec!["hunter3"; requests]);
        let keys = service.header("idempotency-key");
        assert!(keys.iter().all(|key| key.len() == 32 && *key == keys[0]));
        for kept in [task.to_string(), server.log(), server.stored()] {
            assert!(!kept.contains("hunter"), "{path}");
        }
    }
}

#[tokio::test]
async fn a_refused_connection_was_not_sent() {
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/?key=hunter2", closed.local_addr().unwrap());
    let server = serve(json!({"a": {"http": url}})).await;
    let task = server.agent("a").send(text("go")).await;
    assert_status(&task, "FAILED", "a was not run: no connection");
    assert!(!(task.status_text() + &server.log()).contains("hunter2"));
}

#[tokio::test]
async fn events_stream_and_a_broken_stream_is_an_unknown_outcome() {
    let (url, service) = service().await;
    let agent = |path| json!({"http": format!("{url}/{path}"), "events": true});
    let server = serve(json!({"whole": agent("whole"), "broken": agent("broken")})).await;
    for (name, state, result) in [
        ("whole", "COMPLETED", "Hello"),
        ("broken", "AUTH_REQUIRED", "Hel"),
    ] {
        let agent = server.agent(name);
        let task = agent.start(text("go")).await;
        eventually("the first chunk", async || {
            (agent.get(&task).await.result_text() == "Hel").then_some(())
        })
        .await;
        service.proceed.notify_one();
        assert_eq!(agent.wait_for(&task, state).await.result_text(), result);
    }
}

#[tokio::test]
async fn an_old_task_gets_the_headers_of_today_only_at_the_same_origin() {
    let (url, service) = service().await;
    let (elsewhere, _) = self::service().await;
    let agents = |url: &str, key: &str| -> Value {
        let headers = json!({"X-Key": key, "X-Team": "${TEAM:-red}"});
        json!({"a": {"http": format!("{url}/echo"), "headers": headers, "approval": {}, "version": key.len()}})
    };
    let mut server = serve(agents(&url, "old")).await;
    let agent = server.agent("a");
    let tasks = [
        agent.send(data(json!([1]))).await,
        agent.send(data(json!([2]))).await,
    ];
    for (task, today) in tasks.iter().zip([&url, &elsewhere]) {
        server.project.configure(&config(agents(today, "rotated")));
        server.restart().await;
        server
            .rule(&server.next_item().await, "approve", json!({}))
            .await;
        server.agent("a").wait_for(task, "COMPLETED").await;
    }
    assert_eq!(service.header("x-key"), ["rotated", ""]);
    assert_eq!(service.header("x-team"), ["red", "red"]);
}
