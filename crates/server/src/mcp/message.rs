//! JSON-RPC messages. What a caller wrote stays text until it is needed, so numbers keep their digits.

use axum::http::{StatusCode, header};
use axum::response::Response;
use crosstie_a2a::jsonrpc;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::Fault;
use crate::reply::JSON;

/// A request's id and its progress token are repeated in every event of its stream.
const LONGEST_ID: usize = 512;

/// What a client can post.
pub(super) enum Incoming<'a> {
    Request(Request<'a>),
    Notification {
        method: String,
        params: Option<&'a RawValue>,
    },
    /// The reply to a request of ours. Without a result it is an error.
    Response {
        id: &'a RawValue,
        result: Option<&'a RawValue>,
    },
}

/// A request whose parameters have not been read yet.
pub(super) struct Request<'a> {
    pub(super) id: &'a RawValue,
    pub(super) method: String,
    params: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Envelope<'a> {
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    #[serde(borrow, deserialize_with = "even_if_null")]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<&'a RawValue>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

fn even_if_null<'de, D: Deserializer<'de>>(from: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(from).map(Some)
}

impl<'a> Incoming<'a> {
    /// Reads a message. A fault comes with the id to answer under.
    pub(super) fn parse(body: &'a [u8]) -> Result<Self, (&'a RawValue, Fault)> {
        let envelope = Envelope::parse(body).map_err(|fault| (RawValue::NULL, fault))?;
        let invalid = |problem| {
            let id = envelope.id.unwrap_or(RawValue::NULL);
            (id, Fault::invalid_request(problem))
        };
        if envelope.jsonrpc.map(RawValue::get) != Some(r#""2.0""#) {
            return Err(invalid(r#"`jsonrpc` must be "2.0""#));
        }
        let Envelope { params, result, .. } = envelope;
        let method = envelope.method.map(|raw| serde_json::from_str(raw.get()));
        match (method, envelope.id) {
            (Some(Ok(method)), Some(id)) => Ok(Self::Request(Request { id, method, params })),
            (Some(Ok(method)), None) => Ok(Self::Notification { method, params }),
            (None, Some(id)) if result.or(envelope.error).is_some() => {
                Ok(Self::Response { id, result })
            }
            _ => Err(invalid("`method` must be a string")),
        }
    }
}

impl<'a> Envelope<'a> {
    fn parse(body: &'a [u8]) -> Result<Self, Fault> {
        let envelope = match serde_json::from_slice::<Self>(body) {
            Ok(envelope) if body.trim_ascii_start().starts_with(b"{") => envelope,
            _ => {
                serde_json::from_slice::<&RawValue>(body).map_err(Fault::not_json)?;
                let message = "send one JSON-RPC message as an object; batches are not taken";
                return Err(Fault::invalid_request(message));
            }
        };
        if let Some(id) = envelope.id {
            check_id("id", id.get())?;
        }
        Ok(envelope)
    }
}

/// Checks the JSON text of something that names a request.
pub(super) fn check_id(field: &str, id: &str) -> Result<(), Fault> {
    let is_string_or_number = id.starts_with(|first| matches!(first, '"' | '-' | '0'..='9'));
    if is_string_or_number && id.len() <= LONGEST_ID {
        return Ok(());
    }
    Err(Fault::invalid_request(format!(
        "`{field}` must be a string or a number, of at most {LONGEST_ID} bytes"
    )))
}

impl Request<'_> {
    /// Reads the parameters. A fault names the field that is wrong.
    pub(super) fn params<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        let params = self.params.map_or("{}", RawValue::get);
        Ok(jsonrpc::read_object(params.as_bytes())?)
    }
}

/// A message as one line.
pub(super) fn line(message: &impl Serialize) -> String {
    serde_json::to_string(message).expect("our types have only string keys")
}

#[derive(Serialize)]
struct Notification<'a, T> {
    jsonrpc: &'static str,
    method: &'a str,
    params: T,
}

pub(super) fn notification(method: &str, params: impl Serialize) -> String {
    line(&Notification {
        jsonrpc: "2.0",
        method,
        params,
    })
}

/// A request of ours to the client.
pub(super) fn request(id: &str, method: &str, params: serde_json::Value) -> String {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string()
}

/// A reply that is one message.
pub(super) fn respond(status: StatusCode, line: String) -> Response {
    let mut response = Response::new(line.into());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, JSON);
    response
}
