//! What a program is sent.

use bytes::Bytes;
use crosstie_a2a::{Json, Message, Part, Payload};
use crosstie_engine::{Call, Content, Failure};
use serde::Serialize;

const JSON: &str = "application/json";

#[derive(Clone)]
pub(super) enum Request {
    Plain(Body),
    Events {
        input: Content,
        /// How many of its questions have been answered.
        answers: usize,
        state: Option<Json>,
    },
}

#[derive(Clone)]
pub(super) struct Body {
    pub(super) bytes: Bytes,
    /// Empty if it is not known.
    pub(super) media_type: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    task_id: String,
    context_id: &'a str,
    attempt: u32,
    message: Option<Message>,
    history: Vec<Message>,
    state: &'a Option<Json>,
}

impl Request {
    /// Rejects a message that cannot be delivered whole.
    pub(super) fn plain(parts: &[Part]) -> Result<Self, Failure> {
        if parts.iter().all(|part| part.as_text().is_some()) {
            let text = Part::joined_text(parts);
            return Ok(Self::Plain(Body::new(text, "text/plain; charset=utf-8")));
        }
        // Chat clients send an empty text along with an attachment.
        let parts = parts.iter().filter(|part| part.as_text() != Some(""));
        // Beside a file or a list there is no room for the others' answers, so it just votes again.
        let parts = parts.filter(|part| {
            part.as_text().is_none() || part.filename != crosstie_engine::decision::OTHER_ANSWERS
        });
        let parts: Vec<_> = parts.collect();
        let body = match (&parts[0].payload, parts.len()) {
            (Payload::Data(data), 1) => Body::new(data.to_string(), JSON),
            (Payload::Raw(bytes), 1) => Body::new(bytes.clone(), &parts[0].media_type),
            (Payload::Url(_), 1) => return Err(undeliverable("a file's bytes, not its address")),
            _ => {
                let takes = "text, or one data part, or one file, and not a mixture";
                return Err(undeliverable(takes));
            }
        };
        Ok(Self::Plain(body))
    }

    pub(super) fn events(input: Content) -> Self {
        Self::Events {
            input,
            answers: 0,
            state: None,
        }
    }

    /// Makes this the request for the run after one more question.
    pub(super) fn add_answer(&mut self, new_state: Option<Json>) {
        if let Self::Events { answers, state, .. } = self {
            *answers += 1;
            *state = new_state;
        }
    }

    pub(super) fn body(&self, call: &Call) -> Body {
        let (input, answers, state) = match self {
            Self::Plain(body) => return body.clone(),
            Self::Events {
                input,
                answers,
                state,
            } => (input, answers, state),
        };
        let mut history = call.task.conversation();
        history.truncate(1 + 2 * answers);
        history[0].parts.clone_from(&input.parts);
        let line = Line {
            task_id: call.task.id().to_string(),
            context_id: call.task.context_id(),
            attempt: call.attempt,
            message: history.pop(),
            history,
            state,
        };
        let mut line = serde_json::to_vec(&line).expect("messages have only string keys");
        line.push(b'\n');
        Body::new(line, JSON)
    }
}

impl Body {
    fn new(bytes: impl Into<Bytes>, media_type: &str) -> Self {
        Self {
            bytes: bytes.into(),
            media_type: media_type.to_owned(),
        }
    }
}

fn undeliverable(takes: &str) -> Failure {
    Failure::rejected(format!(
        "this agent takes {takes}; it would need `events: true` to get this message whole"
    ))
}
