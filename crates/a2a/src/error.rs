use serde_json::{Value, json};

/// Whose reasons these are, in a `google.rpc.ErrorInfo`.
pub(crate) const DOMAIN: &str = "a2a-protocol.org";

/// An error that a server reports to a client.
#[derive(Clone, Debug, PartialEq, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[error("{message}")]
pub struct Error {
    /// What a program should branch on.
    pub kind: ErrorKind,
    /// What a person should read.
    pub message: String,
    /// The field of the request that is wrong, if one is.
    pub field: Option<String>,
}

/// The errors of JSON-RPC, and of section 5.4 of the specification.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum ErrorKind {
    /// The body is not JSON.
    Parse,
    /// The body is not a request.
    InvalidRequest,
    /// No such operation.
    MethodNotFound,
    /// The operation's parameters are wrong.
    InvalidParams,
    /// The server failed.
    Internal,
    /// The server cannot do this now, and the client may try again.
    Unavailable,
    /// No such task, or it is someone else's.
    TaskNotFound,
    /// The task has already ended.
    TaskNotCancelable,
    /// The agent has no webhooks.
    PushNotificationNotSupported,
    /// The agent, or the task in its state, does not allow this.
    UnsupportedOperation,
    /// The agent does not take or produce this media type.
    ContentTypeNotSupported,
    /// The agent answered with something that the protocol does not allow.
    InvalidAgentResponse,
    /// The agent announces an extended card and has none.
    ExtendedAgentCardNotConfigured,
    /// The client did not activate an extension that the agent requires.
    ExtensionSupportRequired,
    /// The agent does not speak this version.
    VersionNotSupported,
}

/// Each kind with its JSON-RPC code and its `google.rpc.ErrorInfo` reason.
#[rustfmt::skip]
const KINDS: [(ErrorKind, i64, &str); 15] = [
    (ErrorKind::Parse, -32700, "PARSE_ERROR"),
    (ErrorKind::InvalidRequest, -32600, "INVALID_REQUEST"),
    (ErrorKind::MethodNotFound, -32601, "METHOD_NOT_FOUND"),
    (ErrorKind::InvalidParams, -32602, "INVALID_PARAMS"),
    (ErrorKind::Internal, -32603, "INTERNAL"),
    (ErrorKind::Unavailable, -32603, "UNAVAILABLE"),
    (ErrorKind::TaskNotFound, -32001, "TASK_NOT_FOUND"),
    (ErrorKind::TaskNotCancelable, -32002, "TASK_NOT_CANCELABLE"),
    (ErrorKind::PushNotificationNotSupported, -32003, "PUSH_NOTIFICATION_NOT_SUPPORTED"),
    (ErrorKind::UnsupportedOperation, -32004, "UNSUPPORTED_OPERATION"),
    (ErrorKind::ContentTypeNotSupported, -32005, "CONTENT_TYPE_NOT_SUPPORTED"),
    (ErrorKind::InvalidAgentResponse, -32006, "INVALID_AGENT_RESPONSE"),
    (ErrorKind::ExtendedAgentCardNotConfigured, -32007, "EXTENDED_AGENT_CARD_NOT_CONFIGURED"),
    (ErrorKind::ExtensionSupportRequired, -32008, "EXTENSION_SUPPORT_REQUIRED"),
    (ErrorKind::VersionNotSupported, -32009, "VERSION_NOT_SUPPORTED"),
];

impl ErrorKind {
    /// The JSON-RPC error code.
    pub fn code(self) -> i64 {
        KINDS[self as usize].1
    }

    /// The reason in the error's `google.rpc.ErrorInfo`.
    pub fn reason(self) -> &'static str {
        KINDS[self as usize].2
    }

    /// The kind with this JSON-RPC error code.
    pub fn from_code(code: i64) -> Option<Self> {
        KINDS.iter().find(|row| row.1 == code).map(|row| row.0)
    }

    /// The kind with this reason.
    pub fn from_reason(reason: &str) -> Option<Self> {
        KINDS.iter().find(|row| row.2 == reason).map(|row| row.0)
    }
}

impl Error {
    /// An error of this kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            field: None,
        }
    }

    /// One field of the request is wrong.
    pub fn invalid_field(field: impl Into<String>, problem: impl std::fmt::Display) -> Self {
        let field = field.into();
        Self {
            kind: ErrorKind::InvalidParams,
            message: format!("{field}: {problem}"),
            field: Some(field),
        }
    }

    /// The error that these `google.rpc` details name, if they name one of the protocol.
    pub fn from_details(message: &str, details: &Value) -> Option<Self> {
        let details = details.as_array()?;
        let mut reasons = details
            .iter()
            .filter_map(|detail| detail["reason"].as_str());
        let kind = reasons.find_map(ErrorKind::from_reason)?;
        let mut fields = details
            .iter()
            .map(|detail| &detail["fieldViolations"][0]["field"]);
        Some(Self {
            kind,
            message: if message.is_empty() {
                kind.reason()
            } else {
                message
            }
            .into(),
            field: fields.find_map(Value::as_str).map(str::to_owned),
        })
    }

    /// The `google.rpc` details that every binding sends along.
    pub fn details(&self) -> Vec<Value> {
        let mut details = vec![json!({
            "@type": "type.googleapis.com/google.rpc.ErrorInfo",
            "reason": self.kind.reason(),
            "domain": DOMAIN,
            "metadata": {},
        })];
        if let Some(field) = &self.field {
            details.push(json!({
                "@type": "type.googleapis.com/google.rpc.BadRequest",
                "fieldViolations": [{"field": field, "description": self.message}],
            }));
        }
        details
    }
}
