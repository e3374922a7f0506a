//! A blocking `SendMessage` over gRPC, with only those fields of `a2a.proto` that its check needs.

use anyhow::{Context, ensure};
use axum::http::{Request, Uri};
use bytes::Bytes;
use h2::client::SendRequest;
use prost::Message as _;

use super::Client;
use super::http::Endpoint;
use super::task::{TEXT_BYTES, random_text};

const ROLE_USER: i32 = 1;
const TASK_STATE_COMPLETED: i32 = 3;

/// A flag for compression, and the message's length.
const PREFIX: usize = 5;

#[derive(prost::Message)]
struct SendMessageRequest {
    #[prost(message, tag = "2")]
    message: Option<Message>,
}

#[derive(prost::Message)]
struct Message {
    #[prost(string, tag = "1")]
    message_id: String,
    #[prost(int32, tag = "4")]
    role: i32,
    #[prost(message, repeated, tag = "5")]
    parts: Vec<Part>,
}

#[derive(prost::Message)]
struct Part {
    #[prost(string, tag = "1")]
    text: String,
}

#[derive(prost::Message)]
struct SendMessageResponse {
    #[prost(message, tag = "1")]
    task: Option<Task>,
}

#[derive(prost::Message)]
struct Task {
    #[prost(message, tag = "3")]
    status: Option<TaskStatus>,
    #[prost(message, repeated, tag = "4")]
    artifacts: Vec<Artifact>,
}

#[derive(prost::Message)]
struct TaskStatus {
    #[prost(int32, tag = "1")]
    state: i32,
}

#[derive(prost::Message)]
struct Artifact {
    #[prost(message, repeated, tag = "4")]
    parts: Vec<Part>,
}

/// A connection of its own, as each client of the other bindings has.
pub struct GrpcSender {
    connection: SendRequest<Bytes>,
    uri: Uri,
}

impl GrpcSender {
    pub async fn open(endpoint: &Endpoint) -> anyhow::Result<Self> {
        let (connection, frames) = h2::client::handshake(endpoint.connect().await?).await?;
        tokio::spawn(frames);
        let port = endpoint.port;
        let uri = format!("http://127.0.0.1:{port}/lf.a2a.v1.A2AService/SendMessage").parse()?;
        Ok(Self { connection, uri })
    }

    async fn call(&mut self, request: &SendMessageRequest) -> anyhow::Result<SendMessageResponse> {
        let length = request.encoded_len();
        let mut frame = Vec::with_capacity(PREFIX + length);
        frame.push(0);
        frame.extend(u32::try_from(length)?.to_be_bytes());
        request.encode(&mut frame)?;
        let head = Request::post(self.uri.clone())
            .header("content-type", "application/grpc")
            .header("te", "trailers")
            .header("a2a-version", "1.0");
        std::future::poll_fn(|cx| self.connection.poll_ready(cx)).await?;
        let (response, mut stream) = self.connection.send_request(head.body(())?, false)?;
        stream.send_data(frame.into(), true)?;

        let (head, mut body) = response.await?.into_parts();
        let mut frame = Vec::new();
        while let Some(data) = body.data().await.transpose()? {
            body.flow_control().release_capacity(data.len())?;
            frame.extend_from_slice(&data);
        }
        let trailers = body.trailers().await?.unwrap_or(head.headers);
        let is_ok = trailers.get("grpc-status").is_some_and(|it| it == "0");
        ensure!(is_ok, "the server answered {trailers:?}");
        let message = frame.get(PREFIX..).context("the reply has no message")?;
        Ok(SendMessageResponse::decode(message)?)
    }
}

impl Client for GrpcSender {
    async fn once(&mut self) -> anyhow::Result<()> {
        let text = random_text(fastrand::u64(..), TEXT_BYTES);
        let message = Some(Message {
            message_id: format!("{:032x}", fastrand::u128(..)),
            role: ROLE_USER,
            parts: vec![Part { text: text.clone() }],
        });
        let reply = self.call(&SendMessageRequest { message }).await?;
        let task = reply.task.context("the reply is no task")?;
        let state = task.status.as_ref().map(|status| status.state);
        let parts = task.artifacts.iter().flat_map(|artifact| &artifact.parts);
        ensure!(
            state == Some(TASK_STATE_COMPLETED) && parts.map(|part| &part.text).eq([&text]),
            "wrong reply: {task:?}"
        );
        Ok(())
    }
}
