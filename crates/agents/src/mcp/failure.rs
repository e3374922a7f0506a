//! What went wrong, once for the caller and once for the log.

use std::error::Error;

use crosstie_a2a::Json;
use crosstie_engine::{Need, secrets};
use rmcp::model::{ErrorCode, ErrorData};
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;

use super::http::{self, Fault};
use crate::process;

const MAX_REASON_BYTES: usize = 4096;

/// Why a server cannot be used. It displays without addresses, paths or secrets.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}")]
pub struct ConnectError {
    reason: String,
    detail: Option<String>,
    /// What the caller can supply to mend it.
    pub(super) need: Option<Box<Need>>,
}

impl ConnectError {
    pub(super) fn new(reason: impl Into<String>) -> Self {
        Self {
            reason: secrets::masked(reason.into()),
            detail: None,
            need: None,
        }
    }

    fn with_detail(mut self, detail: impl ToString) -> Self {
        self.detail = Some(secrets::masked(detail.to_string()));
        self
    }

    /// The reason with all that is known about it, for the operator only.
    pub fn for_operator(&self) -> String {
        match &self.detail {
            Some(detail) => format!("{}: {detail}", self.reason),
            None => self.reason.clone(),
        }
    }
}

impl From<process::Error> for ConnectError {
    fn from(error: process::Error) -> Self {
        Self::new("its program could not be started").with_detail(error)
    }
}

impl From<Fault> for ConnectError {
    fn from(fault: Fault) -> Self {
        Self::from(&fault)
    }
}

impl From<&Fault> for ConnectError {
    fn from(fault: &Fault) -> Self {
        let plain = Self::new(fault.to_string());
        let root_cause = std::iter::successors(fault.source(), |error| (*error).source()).last();
        match (fault, root_cause) {
            (Fault::Needs(need), _) => Self {
                need: Some(need.clone()),
                ..plain
            },
            (Fault::Status { status, .. }, _) if matches!(status.as_u16(), 401 | 403) => {
                plain.with_detail("check its `credentials` or `headers`")
            }
            (Fault::Status { error: Some(e), .. }, _) => plain.with_detail(&e.message),
            (_, Some(cause)) => plain.with_detail(cause),
            (_, None) => plain,
        }
    }
}

impl From<ClientInitializeError> for ConnectError {
    fn from(error: ClientInitializeError) -> Self {
        use ClientInitializeError as Handshake;
        let ended = || {
            Self::new("it ended before it had answered")
                .with_detail("a program's standard error may say why")
        };
        match error {
            Handshake::LegacyFallbackFailed { fallback, .. } => (*fallback).into(),
            Handshake::TransportError { error, .. } => {
                http_fault(&error).map_or_else(ended, Self::from)
            }
            Handshake::ConnectionClosed(_) => ended(),
            other => Self::new("the MCP handshake failed").with_detail(other),
        }
    }
}

impl From<Failure> for ConnectError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Unreachable(error) | Failure::Lost(error) => error,
            other => Self::new(other.to_string()),
        }
    }
}

/// Why a request has no result.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    /// It reached no tool, and a new connection may do better.
    #[error("the connection had ended")]
    Stale,
    /// It was not sent.
    #[error("{0}")]
    Unreachable(ConnectError),
    /// It may have run.
    #[error("{0}")]
    Lost(ConnectError),
    /// It ran, but how that went is in the reply that we dropped.
    #[error("its reply is over the limit of {0} bytes (`limits.reply`)")]
    TooLarge(usize),
    /// The server answered with an error.
    #[error("{why}")]
    Refused { why: String, reply: Box<Refusal> },
}

/// How a server said no.
#[derive(Debug)]
pub(super) enum Refusal {
    Error(ErrorData),
    /// A result with `isError`.
    Result(Json),
    Other,
}

impl Failure {
    pub(super) fn lost(why: impl Into<String>) -> Self {
        Self::Lost(ConnectError::new(why))
    }

    pub(super) fn refused(why: impl Into<String>) -> Self {
        Self::refused_with(why, Refusal::Other)
    }

    /// A reason is stored and shown in many places, so it is cut here.
    pub(super) fn refused_with(why: impl Into<String>, reply: Refusal) -> Self {
        let mut why = secrets::masked(why.into());
        if why.len() > MAX_REASON_BYTES {
            why.truncate(why.floor_char_boundary(MAX_REASON_BYTES));
            why.push_str("...");
        }
        let reply = reply.into();
        Self::Refused { why, reply }
    }

    /// What the caller can supply to mend it.
    pub(super) fn need(&self) -> Option<&Need> {
        match self {
            Self::Unreachable(error) => error.need.as_deref(),
            _ => None,
        }
    }

    /// The JSON-RPC error that it is.
    pub(super) fn error(&self) -> Option<&ErrorData> {
        match self {
            Self::Refused { reply, .. } => match &**reply {
                Refusal::Error(error) => Some(error),
                _ => None,
            },
            _ => None,
        }
    }

    pub(super) fn has_code(&self, code: ErrorCode) -> bool {
        self.error().is_some_and(|error| error.code == code)
    }
}

impl From<ErrorData> for Failure {
    fn from(error: ErrorData) -> Self {
        Self::refused_with(error.message.to_string(), Refusal::Error(error))
    }
}

impl From<&Fault> for Failure {
    fn from(fault: &Fault) -> Self {
        match fault {
            // A gateway that gave up does not know what the server behind it did.
            Fault::Status { status, error, .. } if !matches!(status.as_u16(), 502 | 504) => {
                match error {
                    Some(error) => Self::refused_with(
                        format!("{fault}: {}", error.message),
                        Refusal::Error(error.clone()),
                    ),
                    None => Self::refused(fault.to_string()),
                }
            }
            _ => Self::Lost(fault.into()),
        }
    }
}

/// Our own error, out of rmcp's wrappers.
pub(super) fn http_fault(error: &DynamicTransportError) -> Option<&Fault> {
    match error.error.downcast_ref()? {
        http::Error::Client(fault) => Some(fault),
        _ => None,
    }
}
