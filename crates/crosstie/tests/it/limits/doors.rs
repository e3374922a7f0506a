//! The interfaces that take a body, each as plain HTTP.

use std::convert::Infallible;

use axum::body::Bytes;
use futures::{Stream, StreamExt, stream};
use prost::Message;
use serde_json::{Value, json};

use crate::harness::{Server, data, soon};

const MCP_REVISION: &str = "2026-07-28";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Door {
    JsonRpc,
    JsonRpc03,
    Rest,
    Grpc,
    Mcp,
    Admin,
}

/// What came back, whatever the interface makes of an error.
#[derive(Debug)]
pub(super) struct Answer {
    pub(super) status: u16,
    pub(super) text: String,
}

impl Door {
    pub(super) const ALL: [Self; 6] = [
        Self::JsonRpc,
        Self::JsonRpc03,
        Self::Rest,
        Self::Grpc,
        Self::Mcp,
        Self::Admin,
    ];

    /// A request that gives `agent` this JSON.
    pub(super) fn body(self, agent: &str, json: &str) -> Vec<u8> {
        let rpc =
            |method, params| json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let message = data("DATA".into());
        let body = match self {
            Self::JsonRpc => rpc("SendMessage", json!({"message": message})),
            Self::JsonRpc03 => {
                let parts = json!([{"kind": "data", "data": {"a": "DATA"}}]);
                let old = json!({"kind": "message", "messageId": message["messageId"], "role": "user", "parts": parts});
                rpc("message/send", json!({"message": old}))
            }
            Self::Rest => json!({"message": message}),
            Self::Mcp => {
                let meta = json!({
                    "io.modelcontextprotocol/protocolVersion": MCP_REVISION,
                    "io.modelcontextprotocol/clientCapabilities": {},
                });
                let arguments = json!({"data": {"a": "DATA"}});
                rpc(
                    "tools/call",
                    json!({"name": agent, "arguments": arguments, "_meta": meta}),
                )
            }
            Self::Admin => json!({"result": "DATA"}),
            Self::Grpc => {
                let value: Value = serde_json::from_str(json).unwrap();
                let request = json!({"tenant": agent, "message": data(value)});
                let request: a2a_pb::protojson::SendMessageRequest =
                    serde_json::from_value(request).unwrap();
                let length = (request.encoded_len() as u32).to_be_bytes();
                return [&[0], &length[..], &request.encode_to_vec()].concat();
            }
        };
        body.to_string().replace(r#""DATA""#, json).into()
    }

    pub(super) async fn send(self, server: &Server, agent: &str, json: &str) -> Answer {
        self.post(server, agent, self.body(agent, json).into())
            .await
    }

    pub(super) async fn post(self, server: &Server, agent: &str, body: reqwest::Body) -> Answer {
        let (mut http, mut media_type) = (
            reqwest::Client::builder().no_proxy().tls_certs_only([]),
            "application/json",
        );
        let path = match self {
            Self::JsonRpc | Self::JsonRpc03 => format!("/agents/{agent}"),
            Self::Rest => format!("/agents/{agent}/message:send"),
            Self::Mcp => "/mcp".into(),
            Self::Admin => "/admin/inbox/none/settle".into(),
            Self::Grpc => {
                (http, media_type) = (http.http2_prior_knowledge(), "application/grpc");
                "/lf.a2a.v1.A2AService/SendMessage".into()
            }
        };
        let request = http.build().unwrap().post(format!("{}{path}", server.url));
        let request = request
            .header("content-type", media_type)
            .bearer_auth(server.token());
        let request = match self {
            Self::Mcp => request
                .header("accept", "application/json, text/event-stream")
                .header("mcp-protocol-version", MCP_REVISION)
                .header("mcp-method", "tools/call")
                .header("mcp-name", agent),
            _ => request,
        };
        let response = soon(request.body(body).send()).await.unwrap();
        let status = response.status().as_u16();
        let text = match response.headers().get("grpc-message") {
            Some(message) => message.to_str().unwrap().to_owned(),
            None => soon(response.text()).await.unwrap(),
        };
        Answer { status, text }
    }
}

impl Answer {
    #[track_caller]
    pub(super) fn assert_names(&self, setting: &str, door: Door) {
        assert!(
            self.text.contains(setting),
            "{door:?}: {} {:.400}",
            self.status,
            self.text
        );
    }

    /// gRPC has its status in a header of its own.
    #[track_caller]
    pub(super) fn assert_is(&self, status: u16, setting: &str, door: Door) {
        self.assert_names(setting, door);
        assert_eq!(
            self.status,
            if door == Door::Grpc { 200 } else { status },
            "{door:?}"
        );
    }
}

/// A body of no declared length.
pub(super) fn streamed(pieces: impl Stream<Item = Bytes> + Send + 'static) -> reqwest::Body {
    reqwest::Body::wrap_stream(pieces.map(Ok::<_, Infallible>))
}

pub(super) fn spaces(kilobytes: usize) -> impl Stream<Item = Bytes> + Send {
    stream::repeat(Bytes::from_static(&[b' '; 10_000])).take(kilobytes / 10)
}
