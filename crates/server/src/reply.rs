//! JSON replies, and errors in the form of `google.rpc.Status`.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use crosstie_a2a::{Error, ErrorKind};
use serde::Serialize;
use serde_json::{Value, json};

pub(crate) const JSON: HeaderValue = HeaderValue::from_static("application/json");

pub(crate) fn json(status: StatusCode, value: &impl Serialize) -> Response {
    let mut body = Vec::with_capacity(2048);
    serde_json::to_writer(&mut body, value).expect("our types have only string keys");
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, JSON);
    response
}

/// An error that is not inside a JSON-RPC response.
#[derive(Debug)]
pub(crate) struct Refusal {
    status: StatusCode,
    /// The name of the `google.rpc.Code`.
    code: &'static str,
    message: String,
    details: Vec<Value>,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let code = match status {
            StatusCode::UNAUTHORIZED => "UNAUTHENTICATED",
            StatusCode::FORBIDDEN => "PERMISSION_DENIED",
            StatusCode::NOT_FOUND => "NOT_FOUND",
            StatusCode::CONFLICT => "FAILED_PRECONDITION",
            StatusCode::PAYLOAD_TOO_LARGE => "RESOURCE_EXHAUSTED",
            StatusCode::INTERNAL_SERVER_ERROR => "INTERNAL",
            StatusCode::SERVICE_UNAVAILABLE => "UNAVAILABLE",
            _ => "INVALID_ARGUMENT",
        };
        Self {
            status,
            code,
            message: message.into(),
            details: Vec::new(),
        }
    }

    pub(crate) fn body(&self) -> Value {
        json!({"error": {
            "code": self.status.as_u16(),
            "status": self.code,
            "message": self.message,
            "details": self.details,
        }})
    }
}

/// Follows section 5.4 of the A2A specification.
impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        use ErrorKind::*;
        let (status, code) = match error.kind {
            TaskNotFound | MethodNotFound => (StatusCode::NOT_FOUND, "NOT_FOUND"),
            Parse | InvalidRequest | InvalidParams | ContentTypeNotSupported => {
                (StatusCode::BAD_REQUEST, "INVALID_ARGUMENT")
            }
            Internal | InvalidAgentResponse => (StatusCode::INTERNAL_SERVER_ERROR, "INTERNAL"),
            Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "UNAVAILABLE"),
            TaskNotCancelable
            | PushNotificationNotSupported
            | UnsupportedOperation
            | ExtendedAgentCardNotConfigured
            | ExtensionSupportRequired
            | VersionNotSupported => (StatusCode::BAD_REQUEST, "FAILED_PRECONDITION"),
        };
        Self {
            status,
            code,
            details: error.details(),
            message: error.message,
        }
    }
}

/// An error that must have this status, unless that is 200.
impl From<(StatusCode, Error)> for Refusal {
    fn from((status, error): (StatusCode, Error)) -> Self {
        match status {
            StatusCode::OK => error.into(),
            _ => Self {
                details: error.details(),
                ..Self::new(status, error.message)
            },
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = json(self.status, &self.body());
        if self.status == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
