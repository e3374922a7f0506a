use http::StatusCode;

use crate::ErrorKind;

/// How a call went wrong. The text leaves out the address, which may be internal.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The request certainly never left.
    #[error("no connection: {0}")]
    NotSent(String),
    /// The request may have arrived, and its reply did not.
    #[error("the reply was lost: {0}")]
    Lost(String),
    /// The server said no, with an error of the protocol.
    #[error(transparent)]
    Refused(#[from] crate::Error),
    /// The server said no, with an HTTP status.
    #[error("{message} (HTTP {})", status.as_u16())]
    Status {
        /// The status.
        status: StatusCode,
        /// The server's explanation, or else the name of the status.
        message: String,
    },
    /// A reply came, and it is not what the protocol prescribes.
    #[error("the reply is not valid: {0}")]
    Invalid(String),
    /// A reply came, and it has more than this many bytes.
    #[error("the reply is larger than the limit of {0} bytes")]
    TooLarge(usize),
    /// There is no card, or it offers nothing that this client speaks.
    #[error("{0}")]
    Card(String),
}

impl Error {
    /// Whether the trouble may pass by itself.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::NotSent(_) | Self::Lost(_) => true,
            Self::Refused(error) => error.kind == ErrorKind::Unavailable,
            Self::Status { status, .. } => matches!(status.as_u16(), 408 | 429 | 503),
            Self::Invalid(_) | Self::TooLarge(_) | Self::Card(_) => false,
        }
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let mut cause: &dyn std::error::Error = &error;
        while let Some(deeper) = cause.source() {
            cause = deeper;
        }
        if error.is_connect() || error.is_builder() {
            Self::NotSent(cause.to_string())
        } else {
            Self::Lost(cause.to_string())
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Invalid(error.to_string())
    }
}
