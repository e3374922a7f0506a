//! What an agent's tool takes, and the message that it makes.

use crosstie_a2a::{Error, Json, Message, Part, Role, jsonrpc};
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::Work;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Arguments {
    message: Option<String>,
    data: Option<Json>,
    files: Option<Vec<File>>,
    task_id: Option<String>,
    context_id: Option<String>,
    message_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    filename: Option<String>,
    media_type: Option<String>,
    base64: Option<String>,
    url: Option<String>,
}

/// Models fill in what they do not need with null or with nothing. Either counts as left out.
fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

pub(super) fn work(agent: &str, arguments: Option<&Json>) -> Result<Work, Error> {
    let arguments = arguments.map_or("{}", Json::as_str);
    if !arguments.starts_with('{') {
        return Err(Error::invalid_field("arguments", "expected a JSON object"));
    }
    let arguments: Arguments = jsonrpc::read_object(arguments.as_bytes())?;
    let task_id = arguments.task_id.unwrap_or_default();
    let has_message = arguments.message.is_some();
    let mut parts = Vec::from_iter(given(arguments.message).map(Part::text));
    parts.extend(arguments.data.map(Part::data));
    for (index, file) in arguments.files.into_iter().flatten().enumerate() {
        let part = file.into_part();
        parts.push(part.map_err(|why| Error::invalid_field(format!("files[{index}]"), why))?);
    }
    if parts.is_empty() && task_id.is_empty() {
        if !has_message {
            let problem = "give `message`, `data` or `files`, or the `task_id` of an earlier call";
            return Err(Error::invalid_field("arguments", problem));
        }
        parts.push(Part::text(""));
    }
    let mut message = Message {
        task_id,
        context_id: arguments.context_id.unwrap_or_default(),
        ..Message::new(Role::User, parts)
    };
    let message_id = given(arguments.message_id);
    let is_repeatable = message_id.is_some();
    message.message_id = message_id.unwrap_or(message.message_id);
    Ok(Work {
        agent: agent.into(),
        message,
        is_repeatable,
    })
}

impl File {
    fn into_part(self) -> Result<Part, String> {
        let mut part = json!({"filename": self.filename, "mediaType": self.media_type});
        // A file may be empty, so its bytes count as left out only beside an address.
        match (self.base64, given(self.url)) {
            (Some(bytes), None) => part["raw"] = bytes.into(),
            (bytes, Some(url)) if bytes.as_deref().is_none_or(str::is_empty) => {
                part["url"] = url.into();
            }
            _ => return Err("a file needs exactly one of `base64` and `url`".into()),
        }
        serde_json::from_value(part).map_err(|_| "`base64` is not base64".into())
    }
}

/// The tool's `inputSchema`, around the schema of the agent's data.
pub(super) fn schema(data: Option<Value>) -> Value {
    let text = |description| json!({"type": "string", "description": description});
    let any_data = || json!({"type": "object", "description": "Structured input."});
    json!({
        "type": "object",
        "properties": {
            "message": text("The request in words. With task_id, the answer to the task's question."),
            "data": data.unwrap_or_else(any_data),
            "files": {
                "type": "array",
                "description": "Files, each with either base64 or url.",
                "items": {
                    "type": "object",
                    "properties": {
                        "filename": {"type": "string"},
                        "media_type": {"type": "string"},
                        "base64": {"type": "string"},
                        "url": {"type": "string"},
                    },
                },
            },
            "task_id": text("From an earlier result, to answer that task. Alone, it waits for the task. Leave it out for new work."),
            "context_id": text("From an earlier result, to continue that conversation."),
            "message_id": text("An id of your choosing. A repeat of the call with the same id finds its task instead of starting another."),
        },
        "additionalProperties": false,
    })
}
