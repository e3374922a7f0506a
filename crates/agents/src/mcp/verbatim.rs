//! Carries a result's structured content through rmcp as the text that the server wrote.
//!
//! rmcp reads JSON into numbers of 64 bits, which would round a long id. So each transport turns
//! that member into a string before rmcp sees it, and `result` turns it back.

use std::borrow::Cow;

use crosstie_a2a::Json;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// As deep as serde_json reads, which is what expressions and schemas do with the data later.
const DEEPEST: usize = 120;

#[derive(Deserialize)]
struct Reply<'a> {
    #[serde(borrow)]
    result: ToolResult<'a>,
}

#[derive(Deserialize)]
struct ToolResult<'a> {
    #[serde(borrow, rename = "structuredContent")]
    data: Option<&'a RawValue>,
}

/// A JSON-RPC message with its structured content, if it has any, as a string of JSON.
pub(super) fn pack(message: &str) -> Cow<'_, str> {
    let reply = serde_json::from_str::<Reply<'_>>(message).ok();
    let Some(data) = reply.and_then(|reply| reply.result.data).map(RawValue::get) else {
        return message.into();
    };
    // `data` is a slice of `message`.
    let start = data.as_ptr().addr() - message.as_ptr().addr();
    let (before, after) = (&message[..start], &message[start + data.len()..]);
    format!("{before}{}{after}", Value::from(data)).into()
}

/// What [`pack`] put away, unless it nests too deep.
pub(super) fn unpack(packed: &Value) -> Option<Json> {
    let text = packed.as_str()?;
    let is_readable = !Json::nests_deeper_than(text.as_bytes(), DEEPEST);
    is_readable.then(|| text.parse().ok())?
}
