//! What only gRPC has: tenants, frames, trailers and pings.

use a2a_pb::proto::a2a_service_client::A2aServiceClient;
use a2a_pb::proto::{SendMessageRequest, SubscribeToTaskRequest};
use prost::Message;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::CONFIG;
use super::wire::Wire;
use crate::harness::{Server, TaskJson, data, message, soon, text};

#[tokio::test]
async fn the_tenant_may_be_left_out_only_where_one_agent_is_served() {
    let one = CONFIG.replace("Asks twice\n", "Asks twice\n    private: true\n");
    for (config, is_clear) in [(CONFIG, false), (&one, true)] {
        let server = Server::start(config).await;
        let mut wire = Wire::to(&server, "echo", "GRPC").await;
        assert_eq!(std::mem::take(&mut wire.tenant), "echo");
        match wire
            .call("SendMessage", json!({"message": text("Hi")}))
            .await
        {
            Ok(reply) => assert!(is_clear && reply["task"].result_text() == "Hi"),
            Err(refusal) => assert!(!is_clear && refusal.field == "tenant", "{refusal:?}"),
        }
    }
}

#[tokio::test]
async fn the_trailers_say_where_to_go_on_from() {
    let server = Server::start(CONFIG).await;
    let mut client = A2aServiceClient::connect(server.url.clone()).await.unwrap();
    let request = json!({"tenant": "interview", "message": text("Hi")});
    let request: a2a_pb::protojson::SendMessageRequest = serde_json::from_value(request).unwrap();
    let request = SendMessageRequest::decode(&request.encode_to_vec()[..]).unwrap();
    let events = client.send_streaming_message(request).await.unwrap();
    let trailers = soon(events.into_inner().trailers()).await.unwrap().unwrap();
    let last_id = trailers.get("last-event-id").unwrap();

    let agent = server.agent("interview");
    let task = agent.list(json!({})).await["tasks"][0].take();
    agent.cancel(&task).await;
    let mut request = tonic::Request::new(SubscribeToTaskRequest {
        tenant: "interview".into(),
        id: task.id().into(),
    });
    request
        .metadata_mut()
        .insert("last-event-id", last_id.clone());
    let mut events = client
        .subscribe_to_task(request)
        .await
        .unwrap()
        .into_inner();
    let only = soon(events.message()).await.unwrap().unwrap();
    assert!(format!("{only:?}").contains("Canceled"), "{only:?}");
    assert_eq!(soon(events.message()).await.unwrap(), None);
}

#[tokio::test]
async fn each_mistake_is_named() {
    let server = Server::start(CONFIG).await;
    let http = reqwest::Client::builder()
        .no_proxy()
        .http2_prior_knowledge();
    let http = http.build().unwrap();
    let post = |method| http.post(format!("{}/lf.a2a.v1.A2AService/{method}", server.url));
    for (method, body, code, words) in [
        ("Nope", &[0, 0, 0, 0, 0][..], "12", "Nope"),
        ("GetTask", &[1, 0, 0, 0, 0], "12", "compressed"),
        ("GetTask", &[0, 0, 0, 0, 9], "3", "whole"),
        ("GetTask", &[0; 10], "3", "exactly"),
        ("GetTask", &[0, 0, 0, 0, 1, 0xff], "3", "protobuf"),
    ] {
        let request = post(method).header("content-type", "application/grpc+proto");
        let response = soon(request.body(body.to_vec()).send()).await.unwrap();
        let message = response.headers()["grpc-message"].to_str().unwrap();
        assert!(message.contains(words), "{message}");
        assert_eq!(response.headers()["grpc-status"], code);
    }
    let response = soon(post("GetTask").json(&json!({})).send()).await.unwrap();
    assert_eq!(response.status(), 415);

    let wire = Wire::to(&server, "echo", "GRPC").await;
    let deep = (0..60).fold(json!(1), |inner, _| json!([inner]));
    let refusal = wire
        .call("SendMessage", json!({"message": data(deep)}))
        .await;
    assert!(refusal.unwrap_err().message.contains("recursion limit"));
    // Clients drop a status whose headers are too long.
    let refusal = wire.call("GetTask", json!({"id": "é".repeat(9000)})).await;
    assert_eq!(refusal.unwrap_err().reason, "TASK_NOT_FOUND");

    let part = json!({"text": "Hi", "metadata": {"size": "HUGE"}});
    let huge = json!({"message": message(json!([part]))}).to_string();
    let send = server
        .http
        .post(format!("{}/message:send", server.agent("echo").url));
    let sent = send
        .body(huge.replace(r#""HUGE""#, "1e999"))
        .send()
        .await
        .unwrap();
    assert_eq!(sent.status(), 200);
    let refusal = wire.call("ListTasks", json!({"historyLength": 1})).await;
    assert!(refusal.unwrap_err().message.contains("use a JSON binding"));
}

#[tokio::test]
async fn a_quiet_connection_gets_pings() {
    const EMPTY_SETTINGS: [u8; 9] = [0, 0, 0, 4, 0, 0, 0, 0, 0];
    const PING: u8 = 6;
    let config = CONFIG.replace("server:\n", "server:\n  keep_alive: 50ms\n");
    let server = Server::start(&config).await;
    let address = server.url.trim_start_matches("http://");
    let mut socket = tokio::net::TcpStream::connect(address).await.unwrap();
    let hello = [&b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"[..], &EMPTY_SETTINGS].concat();
    socket.write_all(&hello).await.unwrap();
    let mut head = [0; 9];
    while head[3] != PING {
        soon(socket.read_exact(&mut head)).await.unwrap();
        let mut payload = vec![0; head[2].into()];
        soon(socket.read_exact(&mut payload)).await.unwrap();
    }
}
