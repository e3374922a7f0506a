//! JSON-RPC errors, with the codes and HTTP statuses of MCP.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use crosstie_a2a::{Error, ErrorKind};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::message;

const PARSE_ERROR: i64 = -32700;
const INVALID_REQUEST: i64 = -32600;
const METHOD_NOT_FOUND: i64 = -32601;
const INVALID_PARAMS: i64 = -32602;
const INTERNAL_ERROR: i64 = -32603;
const HEADER_MISMATCH: i64 = -32020;
const MISSING_CAPABILITY: i64 = -32021;
const UNSUPPORTED_VERSION: i64 = -32022;

/// An error of the protocol. A tool that fails is not one: that is a result.
#[derive(Debug, Serialize)]
pub(super) struct Fault {
    code: i64,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Box<Value>>,
    #[serde(skip)]
    pub(super) status: StatusCode,
}

/// Marks a response as that of a [`Fault`] with this code.
#[derive(Clone)]
pub(super) struct Code(pub(super) i64);

impl Code {
    pub(super) fn is_ours(&self) -> bool {
        self.0 == INTERNAL_ERROR
    }
}

#[derive(Serialize)]
struct Failure<'a> {
    jsonrpc: &'static str,
    id: &'a RawValue,
    error: &'a Fault,
}

impl Fault {
    pub(super) fn new(code: i64, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            data: None,
            status: StatusCode::OK,
        }
    }

    pub(super) fn with_data(self, data: Value) -> Self {
        let data = Some(Box::new(data));
        Self { data, ..self }
    }

    pub(super) fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    fn bad_request(code: i64, message: impl Into<String>) -> Self {
        Self::new(code, message).with_status(StatusCode::BAD_REQUEST)
    }

    pub(super) fn not_json(error: serde_json::Error) -> Self {
        Self::bad_request(PARSE_ERROR, format!("the request is not JSON: {error}"))
    }

    pub(super) fn invalid_request(message: impl Into<String>) -> Self {
        Self::bad_request(INVALID_REQUEST, message)
    }

    /// What [`read_json`](crate::body::read_json) refused.
    pub(super) fn unreadable(status: StatusCode, error: Error) -> Self {
        let status = match (status, error.kind) {
            (_, ErrorKind::ContentTypeNotSupported) => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            (StatusCode::OK, _) => StatusCode::BAD_REQUEST,
            _ => status,
        };
        Self::invalid_request(error.message).with_status(status)
    }

    pub(super) fn post_only(message: &str) -> Self {
        Self::invalid_request(message).with_status(StatusCode::METHOD_NOT_ALLOWED)
    }

    pub(super) fn method_not_found(message: impl Into<String>) -> Self {
        Self::new(METHOD_NOT_FOUND, message)
    }

    pub(super) fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(INVALID_PARAMS, message)
    }

    pub(super) fn internal(message: impl Into<String>) -> Self {
        Self::new(INTERNAL_ERROR, message)
    }

    pub(super) fn header_mismatch(message: impl Into<String>) -> Self {
        Self::bad_request(HEADER_MISMATCH, message)
    }

    pub(super) fn missing_capability(message: impl Into<String>, required: Value) -> Self {
        Self::bad_request(MISSING_CAPABILITY, message)
            .with_data(json!({ "requiredCapabilities": required }))
    }

    pub(super) fn unsupported_version(requested: &str, supported: &[&str]) -> Self {
        let requested = format!("{requested:.80}");
        let message = format!(
            "this server does not speak MCP {requested}; it speaks {}",
            supported.join(", ")
        );
        Self::bad_request(UNSUPPORTED_VERSION, message)
            .with_data(json!({"supported": supported, "requested": requested}))
    }

    /// The response to the request with this id, as one line.
    pub(super) fn line(&self, id: &RawValue) -> String {
        message::line(&Failure {
            jsonrpc: "2.0",
            id,
            error: self,
        })
    }

    pub(super) fn respond(&self, id: &RawValue) -> Response {
        let mut response = message::respond(self.status, self.line(id));
        response.extensions_mut().insert(Code(self.code));
        if self.status == StatusCode::METHOD_NOT_ALLOWED {
            let allowed = HeaderValue::from_static("POST");
            response.headers_mut().insert(header::ALLOW, allowed);
        }
        response
    }
}

/// For what is not a request, and so has no id. Its sender goes by the status alone.
impl IntoResponse for Fault {
    fn into_response(mut self) -> Response {
        self.status = match (self.status, self.code) {
            (StatusCode::OK, INTERNAL_ERROR) => StatusCode::SERVICE_UNAVAILABLE,
            (StatusCode::OK, _) => StatusCode::BAD_REQUEST,
            (status, _) => status,
        };
        self.respond(RawValue::NULL)
    }
}

/// A2A's own codes lie in a range that MCP reserves, so only their reason is passed on.
impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let code = match is_callers_mistake(&error) {
            true => INVALID_PARAMS,
            false => INTERNAL_ERROR,
        };
        Self::new(code, error.message).with_data(json!({"reason": error.kind.reason()}))
    }
}

/// Whether another request, rather than another time, would do better.
pub(super) fn is_callers_mistake(error: &Error) -> bool {
    use ErrorKind::{Internal, InvalidAgentResponse, Unavailable};
    !matches!(error.kind, Internal | InvalidAgentResponse | Unavailable)
}
