//! A2A 0.3, served beside 1.0 and spoken by our client.

use crosstie_a2a::client::{Client, Options};
use crosstie_a2a::v0_3::card;
use crosstie_a2a::{Message, Part, Role, SendMessageResponse, TaskState};
use serde_json::{Value, json};

use crate::harness::{Agent, Server, Stream, soon};

const AGENTS: &str = r#"
agents:
  echo:
    output: ${{ input }}
  greeter:
    steps: [{id: name, ask: Who?}]
    output: Hello, ${{ steps.name.text }}
"#;

fn request(server: &Server, agent: &Agent, method: &str, params: Value) -> reqwest::RequestBuilder {
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    server.http.post(&agent.url).json(&body)
}

async fn reply(request: reqwest::RequestBuilder) -> Value {
    soon(request.send()).await.unwrap().json().await.unwrap()
}

fn saying(id: &str, parts: Value) -> Value {
    json!({"message": {"kind": "message", "messageId": id, "role": "user", "parts": parts}})
}

fn hello(id: &str) -> Value {
    saying(id, json!([{"kind": "text", "text": id}]))
}

#[tokio::test]
async fn parts_come_back_as_they_were_sent_and_both_versions_see_one_task() {
    let server = Server::start(AGENTS).await;
    let echo = server.agent("echo");
    let parts = json!([
        {"kind": "text", "text": "a"},
        {"kind": "data", "data": {"n": [7, 2.5, 9007199254740993_u64]}},
        {"kind": "file", "file": {"bytes": "AP8=", "name": "f.png", "mimeType": "image/png"}},
    ]);
    let sent = request(&server, &echo, "message/send", saying("m", parts.clone()));
    let task = &reply(sent).await["result"];
    assert_eq!(task["kind"], "task");
    assert_eq!(task["status"]["state"], "completed");
    assert_eq!(task["artifacts"][0]["parts"], parts);
    let new = echo.get(task).await;
    assert_eq!(new["artifacts"][0]["parts"][2]["raw"], "AP8=");
}

#[tokio::test]
async fn only_the_last_event_of_a_stream_is_final() {
    let server = Server::start(AGENTS).await;
    let greeter = server.agent("greeter");
    let open = |method, params| Stream::open(request(&server, &greeter, method, params));
    let ends_in = |events: &[Value], state: &str| {
        let (last, others) = events.split_last().unwrap();
        assert_eq!(last["status"]["state"], state);
        assert_eq!(last["final"], true);
        assert!(others.iter().all(|event| event["final"] != true));
    };
    let events = open("message/stream", hello("hi")).await.rest().await;
    ends_in(&events, "input-required");

    let id = &events[0]["id"];
    let mut watcher = open("tasks/resubscribe", json!({"id": id})).await;
    let mut answer = hello("Ada");
    answer["message"]["taskId"] = id.clone();
    let answered = open("message/stream", answer).await.rest().await;
    for events in [answered, watcher.rest().await] {
        ends_in(&events, "completed");
        let update = events.iter().find(|it| it["kind"] == "artifact-update");
        let parts = json!([{"kind": "text", "text": "Hello, Ada"}]);
        assert_eq!(update.unwrap()["artifact"]["parts"], parts);
    }
}

#[tokio::test]
async fn no_blank_line_follows_a_comment_in_a_quiet_stream() {
    let config = format!("server: {{listen: '127.0.0.1:0', keep_alive: 10ms}}{AGENTS}");
    let server = Server::start(&config).await;
    let greeter = server.agent("greeter");
    let sent = reply(request(&server, &greeter, "message/send", hello("hi"))).await;
    let task = json!({"id": sent["result"]["id"]});
    let mut stream = Stream::open(request(&server, &greeter, "tasks/resubscribe", task)).await;
    stream.next().await.unwrap();
    for line in ["", ": keep-alive", ": keep-alive"] {
        assert_eq!(stream.line().await.unwrap(), line);
    }
}

#[tokio::test]
async fn a_refused_stream_is_a_stream_of_the_error() {
    let server = Server::start(AGENTS).await;
    let mut answer = hello("Ada");
    answer["message"]["taskId"] = json!("missing");
    for (method, params, code) in [
        ("tasks/resubscribe", json!({"id": "missing"}), -32001),
        ("message/stream", answer, -32001),
        ("message/stream", json!({}), -32602),
    ] {
        let sent = request(&server, &server.agent("greeter"), method, params);
        let response = soon(sent.send()).await.unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        let body = response.text().await.unwrap();
        let data = body.strip_prefix("event: error\ndata: ").unwrap();
        let event: Value = serde_json::from_str(data).unwrap();
        assert_eq!(event["error"]["code"], code);
    }
}

#[tokio::test]
async fn a_webhook_is_set_read_called_with_a_bare_task_and_deleted() {
    let (sender, mut received) = tokio::sync::mpsc::unbounded_channel();
    let receiver =
        axum::Router::new().fallback(async move |axum::Json(body): axum::Json<Value>| {
            sender.send(body).unwrap();
        });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, receiver).into_future());

    let config = format!("server: {{listen: '127.0.0.1:0', allow_addresses: [127.0.0.1]}}{AGENTS}");
    let server = Server::start(&config).await;
    let greeter = server.agent("greeter");
    let call = |method: &str, params| reply(request(&server, &greeter, method, params));
    let push = |verb, params| call(&format!("tasks/pushNotificationConfig/{verb}"), params);
    let id = &call("message/send", hello("hi")).await["result"]["id"];

    let stored = json!({"taskId": id, "pushNotificationConfig": {"id": "w", "url": url}});
    let mut webhook = stored.clone();
    webhook["pushNotificationConfig"]["token"] = json!("dummy");
    assert_eq!(push("set", webhook).await["result"], stored);
    let (task, named) = (
        json!({"id": id}),
        json!({"id": id, "pushNotificationConfigId": "w"}),
    );
    assert_eq!(push("get", task.clone()).await["result"], stored);
    assert_eq!(push("get", named.clone()).await["result"], stored);
    assert_eq!(push("list", task.clone()).await["result"], json!([stored]));

    let canceled = call("tasks/cancel", task.clone()).await;
    assert_eq!(canceled["result"]["status"]["state"], "canceled");
    assert_eq!(soon(received.recv()).await.unwrap(), canceled["result"]);

    assert_eq!(
        push("delete", named).await.get("result"),
        Some(&Value::Null)
    );
    assert_eq!(push("get", task).await["error"]["code"], -32001);
}

#[tokio::test]
async fn the_header_and_the_method_must_agree() {
    let server = Server::start(AGENTS).await;
    let echo = server.agent("echo");
    for (version, method, code, words) in [
        ("", "tasks/get", -32001, "task"),
        ("", "GetTask", -32001, "task"),
        ("0.3.0", "tasks/get", -32001, "task"),
        ("0.3", "GetTask", -32009, "message/send"),
        ("1.0", "tasks/get", -32601, "SendMessage"),
        ("9.9", "tasks/get", -32009, "1.0 and 0.3"),
        ("", "tasks/send", -32601, "message/send"),
        ("0.3", "tasks/sendSubscribe", -32601, "message/stream"),
        ("0.3", "tasks/list", -32601, "tasks/list"),
        ("", "agent/getAuthenticatedExtendedCard", -32004, "card"),
    ] {
        let request = request(&server, &echo, method, json!({"id": "x"}));
        let error = &reply(request.header("A2A-Version", version)).await["error"];
        assert_eq!(error["code"], code, "{version} {method}");
        assert!(error["message"].to_string().contains(words), "{error}");
    }
}

#[tokio::test]
async fn our_client_holds_a_conversation_by_the_old_half_of_the_card() {
    let server = Server::start(AGENTS).await;
    let greeter = server.agent("greeter");
    let mut old = greeter.card().await;
    old.as_object_mut().unwrap().remove("supportedInterfaces");
    for streaming in [true, false] {
        old["capabilities"]["streaming"] = json!(streaming);
        let card = card::read(old.to_string().as_bytes()).unwrap();
        let address = greeter.url.parse().unwrap();
        let client = Client::from_card(&card, &address, &Options::default()).unwrap();
        let error = client.list(Default::default()).await.unwrap_err();
        assert!(error.to_string().contains("0.3"), "{error}");

        let hello = Message::new(Role::User, vec![Part::text("hi")]);
        let mut watcher = client.start(hello).await.unwrap();
        soon(watcher.settle(|_| {})).await.unwrap();
        assert_eq!(watcher.task().status.state, TaskState::InputRequired);
        let answer = watcher.task().answer(vec![Part::text("Ada")]);
        let answering = async { client.start(answer).await?.settle(|_| {}).await };
        let replies = soon(async { tokio::join!(watcher.settle(|_| {}), answering) }).await;
        for reply in [replies.0, replies.1] {
            let Ok(SendMessageResponse::Task(task)) = reply else {
                panic!("{reply:?}");
            };
            assert_eq!(task.artifacts[0].parts, [Part::text("Hello, Ada")]);
        }
    }
}

#[tokio::test]
async fn a_card_that_has_not_changed_is_not_sent_again() {
    let server = Server::start(AGENTS).await;
    let get = |agent: &str| {
        let url = format!("{}/agents/{agent}/.well-known/agent-card.json", server.url);
        server.http.get(url)
    };
    let first = get("echo").send().await.unwrap();
    let header = |name| first.headers()[name].to_str().unwrap();
    assert_eq!(header("cache-control"), "max-age=300");
    let (tag, time) = (header("etag"), header("last-modified"));
    for (agent, name, value, status) in [
        ("echo", "if-none-match", tag, 304),
        ("echo", "if-none-match", &format!("\"x\", W/{tag}"), 304),
        ("greeter", "if-none-match", tag, 200),
        ("echo", "if-modified-since", time, 304),
        (
            "echo",
            "if-modified-since",
            "Sat, 01 Jan 2000 00:00:00 GMT",
            200,
        ),
    ] {
        let response = get(agent).header(name, value).send().await.unwrap();
        assert_eq!(response.status(), status, "{name}: {value}");
        assert!(response.headers().contains_key("etag"));
    }
}

#[tokio::test]
async fn the_server_can_be_narrowed_to_the_current_version() {
    let config = format!("server: {{listen: '127.0.0.1:0', a2a_versions: [1.0]}}{AGENTS}");
    let server = Server::start(&config).await;
    let echo = server.agent("echo");
    let card = echo.card().await;
    assert!(card.get("url").is_none() && !card.to_string().contains("\"0.3"));
    let refused = reply(request(&server, &echo, "message/send", hello("hi"))).await;
    assert_eq!(refused["error"]["code"], -32009);
}
