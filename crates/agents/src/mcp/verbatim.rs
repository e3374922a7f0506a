//! Carries what a server wrote through rmcp as text.
//!
//! rmcp reads JSON into numbers of 64 bits, which would round a long id, and into types that drop
//! what they do not know. So each transport turns a tool's structured content, or the whole of a
//! result that we read ourselves, into a string before rmcp sees it.

use std::borrow::Cow;

use crosstie_a2a::Json;
use rmcp::model::ServerResult;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::elicitation;

/// As deep as serde_json reads, which is what expressions and schemas do with the data later.
const DEEPEST: usize = 120;

/// Under this method, which rmcp does not know, a question keeps its parameters.
pub(super) const QUESTION: &str = "crosstie/elicitation";

#[derive(Deserialize)]
struct Message<'a, R> {
    #[serde(borrow)]
    method: Option<&'a RawValue>,
    result: Option<R>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Shape<'a> {
    #[serde(borrow)]
    structured_content: Option<&'a RawValue>,
    #[serde(borrow)]
    result_type: Option<&'a RawValue>,
    content: Option<IgnoredAny>,
    task_id: Option<IgnoredAny>,
    contents: Option<IgnoredAny>,
    messages: Option<IgnoredAny>,
    completion: Option<IgnoredAny>,
    resources: Option<IgnoredAny>,
    resource_templates: Option<IgnoredAny>,
    prompts: Option<IgnoredAny>,
}

impl Shape<'_> {
    /// Whether it is a kind of result that we read ourselves.
    fn is_ours(&self) -> bool {
        let marks = [
            self.task_id,
            self.contents,
            self.messages,
            self.completion,
            self.resources,
            self.resource_templates,
            self.prompts,
        ];
        let is_a_tools = self.content.is_some() || self.structured_content.is_some();
        self.result_type
            .is_some_and(|it| it.get() != r#""complete""#)
            || !is_a_tools && marks.iter().any(Option::is_some)
    }
}

/// A JSON-RPC message as rmcp is to read it.
pub(super) fn pack(message: &str) -> Cow<'_, str> {
    let Ok(read) = serde_json::from_str::<Message<'_, Shape<'_>>>(message) else {
        return message.into();
    };
    let is_question =
        |method: &&RawValue| String::deserialize(*method).is_ok_and(|it| it == elicitation::METHOD);
    let put_away = match read.result {
        Some(shape) if shape.is_ours() => {
            let whole = serde_json::from_str::<Message<'_, &RawValue>>(message);
            whole.ok().and_then(|whole| whole.result)
        }
        Some(shape) => shape.structured_content,
        None => None,
    };
    let (old, new) = match (put_away, read.method.filter(is_question)) {
        (Some(raw), _) => (raw.get(), raw.get()),
        (None, Some(method)) => (method.get(), QUESTION),
        (None, None) => return message.into(),
    };
    // `old` is a slice of `message`.
    let start = old.as_ptr().addr() - message.as_ptr().addr();
    let (before, after) = (&message[..start], &message[start + old.len()..]);
    format!("{before}{}{after}", Value::from(new)).into()
}

/// What [`pack`] put away, unless it nests too deep.
pub(super) fn unpack(packed: &Value) -> Option<Json> {
    let text = packed.as_str()?;
    let is_readable = !Json::nests_deeper_than(text.as_bytes(), DEEPEST);
    is_readable.then(|| text.parse().ok())?
}

/// A result that [`pack`] put away whole.
pub(super) fn result(reply: &ServerResult) -> Option<Json> {
    match reply {
        ServerResult::CustomResult(packed) => unpack(&packed.0),
        _ => None,
    }
}

/// A result that came inside another, as if it had come by itself.
pub(super) fn reply(result: &Json) -> Option<ServerResult> {
    let message = format!(r#"{{"result": {result}}}"#);
    let packed = pack(&message);
    let read = serde_json::from_str::<Message<'_, ServerResult>>(&packed);
    read.ok()?.result
}
