//! Where a server is.

use std::fmt;

use url::Url;

use super::http::Headers;
use crate::process::Program;

pub(super) enum Endpoint {
    Stdio(Program),
    Http { url: Url, headers: Headers },
}

/// For the log: without arguments, password or query, where people put keys.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdio(program) => program.path().display().fmt(f),
            Self::Http { url, .. } => {
                write!(f, "{}{}", url.origin().ascii_serialization(), url.path())
            }
        }
    }
}
