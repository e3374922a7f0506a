//! Where a server is.

use std::fmt;
use std::path::Path;

use url::Url;

use super::http::Headers;
use super::spec::{ServerSpec, TransportKind};
use crate::credentials::Login;
use crate::process::{self, Program};
use crate::{Place, Problem, Stamps, address};

/// The protocol needs these for itself.
const RESERVED_HEADERS: [&str; 2] = ["mcp-protocol-version", "mcp-session-id"];

#[derive(Clone, PartialEq)]
pub(super) enum Endpoint {
    Stdio(Program),
    Http {
        url: Url,
        headers: Headers,
        login: Option<Login>,
        /// Whether it speaks the HTTP+SSE transport of 2024.
        is_sse: bool,
    },
}

impl Endpoint {
    pub(super) fn new(spec: &ServerSpec, base: &Path, place: &Place) -> Result<Self, Problem> {
        match (&spec.command, &spec.url) {
            (Some(command), None) => Self::stdio(command, spec, base, place),
            (None, Some(url)) => Self::http(url, spec, place),
            (Some(_), Some(_)) => {
                let message = "a server has `command` or `url`, not both";
                Err(Problem::new(&place.key("url"), message).at_key())
            }
            (None, None) => Err(Problem::new(place, "a server needs `command` or `url`").at_key()),
        }
    }

    /// The files of its code, as they are now.
    pub(super) fn code(&self) -> Stamps {
        match self {
            Self::Stdio(program) => Stamps::of(program.code()),
            _ => Stamps::default(),
        }
    }

    /// Whether it is on this machine.
    pub(super) fn is_local(&self) -> bool {
        match self {
            Self::Stdio(_) => true,
            Self::Http { url, .. } => crate::client::is_loopback(url),
        }
    }

    pub(super) fn login(&self) -> Option<&Login> {
        match self {
            Self::Stdio(_) => None,
            Self::Http { login, .. } => login.as_ref(),
        }
    }

    pub(super) fn with_login(mut self, new: Option<Login>) -> Self {
        if let Self::Http { login, .. } = &mut self {
            *login = new;
        }
        self
    }

    pub(super) fn is_sse(&self) -> bool {
        matches!(self, Self::Http { is_sse: true, .. })
    }

    pub(super) fn over_sse(mut self) -> Self {
        if let Self::Http { is_sse, .. } = &mut self {
            *is_sse = true;
        }
        self
    }

    fn stdio(
        command: &str,
        spec: &ServerSpec,
        base: &Path,
        place: &Place,
    ) -> Result<Self, Problem> {
        let is_http = spec.kind.is_some_and(|kind| kind != TransportKind::Stdio);
        let foreign = [
            ("type", is_http),
            ("headers", !spec.headers.is_empty()),
            ("credentials", spec.credentials.is_some()),
        ];
        refuse_foreign(&foreign, "command", place)?;
        if command.trim().is_empty() {
            return Err(Problem::new(&place.key("command"), "the command is empty"));
        }
        if process::is_command_line(base, command) {
            let message = "`command` is one program, and no shell reads it";
            return Err(Problem::new(&place.key("command"), message)
                .suggest("put the words after the first in `args`"));
        }
        let program = Program::new(base, command, &spec.args);
        Ok(Self::Stdio(program.env(&spec.env).cwd(spec.cwd.as_deref())))
    }

    fn http(url: &str, spec: &ServerSpec, place: &Place) -> Result<Self, Problem> {
        let foreign = [
            ("type", spec.kind == Some(TransportKind::Stdio)),
            ("args", !spec.args.is_empty()),
            ("env", !spec.env.is_empty()),
            ("cwd", spec.cwd.is_some()),
        ];
        refuse_foreign(&foreign, "url", place)?;
        Ok(Self::Http {
            url: address::url(url, "https://tools.example.com/mcp", place)?,
            headers: address::headers(&spec.headers, "MCP", &RESERVED_HEADERS, place)?,
            login: None,
            is_sse: spec.kind == Some(TransportKind::Sse),
        })
    }
}

/// Refuses the first key that is set although it belongs to the other transport.
fn refuse_foreign(keys: &[(&str, bool)], chosen: &str, place: &Place) -> Result<(), Problem> {
    match keys.iter().find(|(_, is_set)| *is_set) {
        Some((key, _)) => {
            let message = format!("this `{key}` does not go with `{chosen}`");
            Err(Problem::new(&place.key(*key), message).at_key())
        }
        None => Ok(()),
    }
}

/// For the log: without arguments, password or query, where people put keys.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdio(program) => program.path().display().fmt(f),
            Self::Http { url, .. } => address::for_log(url).fmt(f),
        }
    }
}
