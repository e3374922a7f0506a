//! JSON replies, and errors in the form of `google.rpc.Status`.

use std::borrow::Cow;

use axum::body::{Body, HttpBody};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use crosstie_a2a::grpc::{Code, Status};
use crosstie_a2a::{Error, ErrorKind};
use crosstie_engine::telemetry::metrics::{self, Refused};
use http_body_util::BodyExt;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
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

/// Keeps `held` for as long as a stream is being sent. With any other reply it is dropped at once.
pub(crate) fn holding(response: Response, held: impl Send + 'static) -> Response {
    if response.body().size_hint().exact().is_some() {
        return response;
    }
    response.map(|stream| {
        Body::new(stream.map_frame(move |frame| {
            let _held = &held;
            frame
        }))
    })
}

/// An error that is not inside a JSON-RPC response.
#[derive(Debug)]
pub(crate) struct Refusal {
    status: StatusCode,
    cause: Status,
    retry_after: Option<std::time::Duration>,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let cause = Status {
            code: code_of(status),
            message: message.into(),
            kind: None,
            field: None,
        };
        Self::of(status, cause)
    }

    pub(crate) fn retry_after(self, wait: std::time::Duration) -> Self {
        let retry_after = Some(wait);
        Self {
            retry_after,
            ..self
        }
    }

    /// Notes that a request got no further than the door.
    pub(crate) fn count(&self) {
        metrics::count_refusal(match self.status {
            StatusCode::UNAUTHORIZED => Refused::Unauthenticated,
            StatusCode::FORBIDDEN => Refused::Forbidden,
            StatusCode::TOO_MANY_REQUESTS => Refused::RateLimited,
            _ => return,
        });
        let (status, reason) = (self.status.as_u16(), &self.cause.message);
        tracing::debug!(target: "crosstie::request", status, reason, "refused a request");
    }

    fn of(status: StatusCode, cause: Status) -> Self {
        Self {
            status,
            cause,
            retry_after: None,
        }
    }

    pub(crate) fn body(&self) -> Value {
        let details = self.cause.error().map(|error| error.details());
        json!({"error": {
            "code": self.status.as_u16(),
            "status": self.cause.code_name(),
            "message": self.cause.message,
            "details": details.unwrap_or_default(),
        }})
    }
}

/// Of [`Refusal::body`].
impl JsonSchema for Refusal {
    fn schema_name() -> Cow<'static, str> {
        "Refusal".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "An error, in the form of `google.rpc.Status`.",
            "type": "object",
            "required": ["error"],
            "properties": {"error": {
                "type": "object",
                "required": ["code", "status", "message", "details"],
                "properties": {
                    "code": {"type": "integer", "description": "The HTTP status."},
                    "status": {"type": "string", "description": "Such as `NOT_FOUND`."},
                    "message": {"type": "string"},
                    "details": {"type": "array", "items": {"type": "object"}},
                },
            }},
        })
    }
}

fn code_of(status: StatusCode) -> Code {
    match status {
        StatusCode::UNAUTHORIZED => Code::Unauthenticated,
        StatusCode::FORBIDDEN => Code::PermissionDenied,
        StatusCode::NOT_FOUND => Code::NotFound,
        StatusCode::REQUEST_TIMEOUT => Code::DeadlineExceeded,
        StatusCode::CONFLICT => Code::FailedPrecondition,
        StatusCode::PAYLOAD_TOO_LARGE | StatusCode::TOO_MANY_REQUESTS => Code::ResourceExhausted,
        StatusCode::INTERNAL_SERVER_ERROR => Code::Internal,
        StatusCode::SERVICE_UNAVAILABLE => Code::Unavailable,
        _ => Code::InvalidArgument,
    }
}

/// Follows section 5.4 of the A2A specification.
impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        use ErrorKind::*;
        let (status, code) = match error.kind {
            TaskNotFound | MethodNotFound => (StatusCode::NOT_FOUND, Code::NotFound),
            Parse | InvalidRequest | InvalidParams | ContentTypeNotSupported => {
                (StatusCode::BAD_REQUEST, Code::InvalidArgument)
            }
            Internal | InvalidAgentResponse => (StatusCode::INTERNAL_SERVER_ERROR, Code::Internal),
            Unavailable => (StatusCode::SERVICE_UNAVAILABLE, Code::Unavailable),
            TaskNotCancelable
            | PushNotificationNotSupported
            | UnsupportedOperation
            | ExtendedAgentCardNotConfigured
            | ExtensionSupportRequired
            | VersionNotSupported => (StatusCode::BAD_REQUEST, Code::FailedPrecondition),
        };
        let cause = Status::of(code, error);
        Self::of(status, cause)
    }
}

/// An error that must have this status, unless that is 200.
impl From<(StatusCode, Error)> for Refusal {
    fn from((status, error): (StatusCode, Error)) -> Self {
        match status {
            StatusCode::OK => error.into(),
            _ => {
                let cause = Status::of(code_of(status), error);
                Self::of(status, cause)
            }
        }
    }
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        refusal.cause
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = json(self.status, &self.body());
        if let Some(wait) = self.retry_after {
            response
                .headers_mut()
                .insert(header::RETRY_AFTER, (wait.as_secs() + 1).into());
        }
        if self.status == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
