//! The headers of the transport, which must say what the body says.

use std::borrow::Cow;

use axum::http::{HeaderMap, HeaderValue, header};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::Fault;

pub(super) const VERSION: &str = "mcp-protocol-version";
pub(super) const SESSION: &str = "mcp-session-id";
pub(super) const METHOD: &str = "mcp-method";
pub(super) const NAME: &str = "mcp-name";

/// A header's text. One that cannot be read is empty, and so wrong.
pub(super) fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().unwrap_or_default().trim())
}

/// The text that a header stands for. What a header cannot hold travels as `=?base64?...?=`.
pub(super) fn decode(value: &HeaderValue) -> Option<Cow<'_, str>> {
    let text = value.to_str().ok()?.trim();
    match (text.strip_prefix("=?base64?")).and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?)
            .ok()
            .map(Cow::Owned),
        None => Some(text.into()),
    }
}

/// A gateway in front may have gone by the header, so it must not differ from the body.
pub(super) fn check(headers: &HeaderMap, name: &str, in_body: &str) -> Result<(), Fault> {
    let mut values = headers.get_all(name).iter().peekable();
    let problem = if values.peek().is_none() {
        "is missing"
    } else if values.all(|value| decode(value).as_deref() == Some(in_body)) {
        return Ok(());
    } else {
        "differs from the body"
    };
    Err(Fault::header_mismatch(format!(
        "the header {name} {problem}; it must be {in_body:.200}"
    )))
}

pub(super) fn accepts_streams(headers: &HeaderMap) -> bool {
    let mut accepted = headers.get_all(header::ACCEPT).iter();
    accepted.any(|value| (value.to_str()).is_ok_and(|types| types.contains("text/event-stream")))
}
