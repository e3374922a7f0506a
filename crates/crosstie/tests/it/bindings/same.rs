//! Each test runs on every interface that the card advertises.

use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::wire::Wire;
use super::{BINDINGS, CONFIG};
use crate::harness::{Server, TaskJson, data, message, soon, text};

fn answer(task: &Value, words: &str) -> Value {
    let mut message = text(words);
    message["taskId"] = task.id().into();
    message
}

fn last_state(events: &[Value]) -> &str {
    events.last().unwrap()["statusUpdate"].state()
}

#[tokio::test]
async fn every_advertised_interface_works_and_they_share_their_tasks() {
    let server = Server::start(CONFIG).await;
    let card = server.agent("echo").card().await;
    let interfaces = card["supportedInterfaces"].as_array().unwrap().iter();
    let current = interfaces.filter(|it| it["protocolVersion"] == "1.0");
    let advertised: Vec<_> = current.map(|it| &it["protocolBinding"]).collect();
    assert_eq!(advertised, BINDINGS);

    let parts = json!([
        {"text": "Zoë \u{0} \u{2028}", "mediaType": "text/markdown"},
        {"raw": "AP8QgA==", "filename": "a.bin", "mediaType": "application/octet-stream"},
        {"url": "https://files.example/a.pdf", "metadata": {"size": 2.5}},
        {"data": [null, {"a": true}]},
    ]);
    for sender in BINDINGS {
        let sender = Wire::to(&server, "echo", sender).await;
        let task = sender.send(message(parts.clone())).await;
        assert_eq!(task.state(), "COMPLETED");
        for reader in BINDINGS {
            let reader = Wire::to(&server, "echo", reader).await;
            let read = reader.ok("GetTask", json!({"id": task.id()})).await;
            assert_eq!(read["history"][0]["parts"], parts, "{}", reader.binding);
            assert_eq!(read["artifacts"], task["artifacts"]);
            let bare = json!({"id": task.id(), "historyLength": 0});
            assert!(reader.ok("GetTask", bare).await["history"].is_null());
        }
        let task = sender.send(data(json!({"count": 7}))).await;
        let stored = server.agent("echo").get(&task).await;
        assert_eq!(stored.result_data().to_string(), r#"{"count":7}"#);
    }
}

#[tokio::test]
async fn a_stream_ends_at_a_question_and_a_subscription_at_the_end() {
    let server = Server::start(CONFIG).await;
    for binding in BINDINGS {
        let wire = Wire::to(&server, "interview", binding).await;
        let params = json!({"message": text("Hello")});
        let events = wire.open("SendStreamingMessage", params).await;
        let events: Vec<_> = soon(events.try_collect()).await.unwrap();
        let task = &events[0]["task"];
        assert_eq!(last_state(&events), "INPUT_REQUIRED");

        let mut events = wire.open("SubscribeToTask", json!({"id": task.id()})).await;
        let first = soon(events.next()).await.unwrap().unwrap();
        assert_eq!(first["task"].status_text(), "First?");
        assert_eq!(wire.send(answer(task, "a")).await.status_text(), "Second?");
        assert_eq!(wire.send(answer(task, "b")).await.result_text(), "a and b");
        let events: Vec<_> = soon(events.try_collect()).await.unwrap();
        assert_eq!(last_state(&events), "COMPLETED");
    }
}

#[tokio::test]
async fn a_subscriber_gets_what_it_missed_also_across_a_restart() {
    let mut server = Server::start(CONFIG).await;
    let agent = server.agent("interview");
    let mut stream = agent.stream(text("Hello")).await;
    let task = stream.task().await;
    stream.rest().await;
    agent.answer(&task, text("a")).await;
    server.restart().await;
    agent.answer(&task, text("b")).await;

    let mut missed = Vec::new();
    for binding in BINDINGS {
        let wire = Wire::to(&server, "interview", binding).await;
        let wire = wire.with("last-event-id", stream.last_id);
        let events = wire.open("SubscribeToTask", json!({"id": task.id()})).await;
        let events: Vec<_> = soon(events.try_collect()).await.unwrap();
        assert_eq!(last_state(&events), "COMPLETED");
        let gist = |event: &Value| match event.get("statusUpdate") {
            Some(update) => update.status_text(),
            None => event["artifactUpdate"]["artifact"]["parts"].to_string(),
        };
        missed.push(events.iter().map(gist).collect::<Vec<_>>());
    }
    assert!(missed[0].contains(&"Second?".into()) && !missed[0].contains(&"First?".into()));
    assert!(missed.iter().all(|each| *each == missed[0]), "{missed:?}");
}

#[tokio::test]
async fn a_stream_says_why_it_ends_when_the_server_stops() {
    let server = Server::start(CONFIG).await;
    let task = server.agent("interview").send(text("Hello")).await;
    let mut streams = Vec::new();
    for binding in BINDINGS {
        let wire = Wire::to(&server, "interview", binding).await;
        let mut events = wire.open("SubscribeToTask", json!({"id": task.id()})).await;
        soon(events.next()).await.unwrap().unwrap();
        streams.push(events);
    }
    server.terminate();
    for mut events in streams {
        let refusal = soon(events.next()).await.unwrap().unwrap_err();
        assert_eq!(refusal.reason, "UNAVAILABLE");
    }
}

#[tokio::test]
async fn lists_are_filtered_and_paged_and_tasks_are_canceled() {
    let server = Server::start(CONFIG).await;
    for binding in BINDINGS {
        let wire = Wire::to(&server, "interview", binding).await;
        let mut tasks = Vec::new();
        for _ in 0..3 {
            let mut message = text("Hello");
            message["contextId"] = binding.into();
            tasks.push(wire.send(message).await);
        }
        let canceled = wire.ok("CancelTask", json!({"id": tasks[2].id()})).await;
        assert_eq!(canceled.state(), "CANCELED");

        let mut query = json!({
            "contextId": binding, "status": "TASK_STATE_INPUT_REQUIRED", "pageSize": 1,
            "includeArtifacts": true, "statusTimestampAfter": tasks[0]["status"]["timestamp"],
        });
        let page = wire.ok("ListTasks", query.clone()).await;
        assert_eq!(page["totalSize"], 2, "{binding}");
        assert_eq!(page["tasks"][0].id(), tasks[1].id());
        query["pageToken"] = page["nextPageToken"].clone();
        let page = wire.ok("ListTasks", query).await;
        assert_eq!(page["tasks"][0].id(), tasks[0].id());
    }
}

#[tokio::test]
async fn webhooks_are_created_read_listed_and_deleted() {
    let server = Server::start(CONFIG).await;
    for binding in BINDINGS {
        let wire = Wire::to(&server, "interview", binding).await;
        let task = wire.send(text("Hello")).await;
        let key = json!({"taskId": task.id(), "id": "a/b ü"});
        let mut webhook = key.clone();
        webhook["url"] = format!("{}/healthz", server.url).into();
        let mut with_token = webhook.clone();
        with_token["token"] = "secret".into();
        wire.ok("CreateTaskPushNotificationConfig", with_token)
            .await;

        let read = async || {
            wire.call("GetTaskPushNotificationConfig", key.clone())
                .await
        };
        assert_eq!(read().await.unwrap(), webhook);
        let all = json!({"taskId": task.id()});
        let all = wire.ok("ListTaskPushNotificationConfigs", all).await;
        assert_eq!(all["configs"], json!([webhook]));
        let deleted = wire
            .ok("DeleteTaskPushNotificationConfig", key.clone())
            .await;
        assert_eq!(deleted, json!({}));
        assert_eq!(read().await.unwrap_err().reason, "TASK_NOT_FOUND");
    }
}

#[tokio::test]
async fn errors_follow_the_specification() {
    const MISSING: [&str; 3] = ["-32001", "404 NOT_FOUND", "NotFound"];
    let precondition = |code| [code, "400 FAILED_PRECONDITION", "FailedPrecondition"];
    let invalid = |code| [code, "400 INVALID_ARGUMENT", "InvalidArgument"];
    let server = Server::start(CONFIG).await;
    let ended = json!({"id": server.agent("echo").send(text("Hi")).await.id()});
    let elsewhere = json!({"id": server.agent("interview").send(text("Hi")).await.id()});
    let deep = (0..20).fold(json!(1), |inner, _| json!([inner]));
    let large = text(&"x".repeat(20_000));
    #[rustfmt::skip]
    let cases = [
        ("GetTask", json!({"id": "nope"}), "TASK_NOT_FOUND", MISSING),
        ("GetTask", elsewhere.clone(), "TASK_NOT_FOUND", MISSING),
        ("SubscribeToTask", elsewhere, "TASK_NOT_FOUND", MISSING),
        ("CancelTask", ended.clone(), "TASK_NOT_CANCELABLE", precondition("-32002")),
        ("SubscribeToTask", ended, "UNSUPPORTED_OPERATION", precondition("-32004")),
        ("GetExtendedAgentCard", json!({}), "UNSUPPORTED_OPERATION", precondition("-32004")),
        ("SendStreamingMessage", json!({}), "INVALID_PARAMS", invalid("-32602")),
        ("SendMessage", json!({"message": data(deep)}), "INVALID_REQUEST", invalid("-32600")),
        ("SendMessage", json!({"message": large}), "INVALID_REQUEST",
            ["-32600", "413 RESOURCE_EXHAUSTED", "ResourceExhausted"]),
    ];
    for binding in BINDINGS {
        let wire = Wire::to(&server, "echo", binding).await;
        for (method, params, reason, codes) in cases.clone() {
            let refusal = wire.call(method, params).await.unwrap_err();
            let found = (&*refusal.reason, &*refusal.code);
            assert_eq!(found, (reason, wire.pick(codes)), "{method}: {refusal:?}");
        }
        let refusal = wire.call("ListTasks", json!({"pageSize": 101})).await;
        assert_eq!(refusal.unwrap_err().field, "pageSize");

        let list = async |wire: Wire| wire.call("ListTasks", json!({})).await;
        assert_eq!(
            list(wire.with("a2a-version", "1.0.1")).await.unwrap()["totalSize"],
            1
        );
        let refusal = list(wire.with("a2a-version", "2.0")).await.unwrap_err();
        assert_eq!(refusal.reason, "VERSION_NOT_SUPPORTED");
        assert_eq!(refusal.code, wire.pick(precondition("-32009")));

        let foreign = wire.with("origin", "https://site.example");
        let refusal = list(foreign).await.unwrap_err();
        assert!(refusal.message.contains("this machine only"), "{refusal:?}");
        let denied = "403 PERMISSION_DENIED";
        assert_eq!(
            refusal.code,
            wire.pick([denied, denied, "PermissionDenied"])
        );

        let mut private = wire.clone();
        private.url = wire.url.replace("echo", "hidden");
        private.tenant = "hidden".into();
        let refusal = list(private).await.unwrap_err();
        assert_eq!(refusal.message, "no agent named hidden is served here");
    }
}
