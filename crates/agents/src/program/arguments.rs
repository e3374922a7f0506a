//! A run's input as rules and approvers see it.

use std::sync::Arc;

use crosstie_a2a::{Json, Message, Part, Payload};
use crosstie_engine::{Approval, Condition, Content, Facts, Rules};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

const ANSWERS: &str = "answers";

/// Longer arguments are not written out in the journal: the task's messages have them.
const JOURNALED_BYTES: usize = 1024;

pub(super) struct Arguments {
    input: Map<String, Value>,
    answers: Vec<Value>,
    state: Option<Value>,
}

impl Arguments {
    /// `message` is given if the program gets more of it than the parts.
    pub(super) fn new(input: &Content, message: Option<&Message>) -> Self {
        let mut input = describe(input);
        let metadata = message.and_then(|message| message.metadata.as_ref());
        input.extend(metadata.map(|metadata| ("metadata".into(), value(metadata))));
        Self {
            input,
            answers: Vec::new(),
            state: None,
        }
    }

    pub(super) fn add_answer(&mut self, question: &str, answer: &Content, state: Option<&Json>) {
        let mut entry = Map::from_iter([("question".into(), question.into())]);
        entry.extend(describe(answer));
        self.answers.push(entry.into());
        self.state = state.map(value);
    }

    pub(super) fn to_value(&self) -> Value {
        let mut arguments = self.input.clone();
        if !self.answers.is_empty() {
            arguments.insert(ANSWERS.into(), self.answers.clone().into());
            arguments.insert("state".into(), self.state.clone().into());
        }
        arguments.into()
    }
}

/// What the journal keeps of the arguments of each attempt.
pub(super) fn abridged(arguments: &Json) -> Json {
    let text = arguments.as_str();
    if text.len() <= JOURNALED_BYTES {
        return arguments.clone();
    }
    let beginning = &text[..text.floor_char_boundary(JOURNALED_BYTES / 4)];
    json!({"beginning": beginning, "size": text.len()}).into()
}

fn describe(content: &Content) -> Map<String, Value> {
    let mut data = content.parts.iter().filter_map(Part::as_data).map(value);
    let mut described = Map::from_iter([
        ("text".into(), content.text().into()),
        ("data".into(), data.next().into()),
        ("files".into(), content.files().map(file).collect()),
    ]);
    let more: Vec<_> = data.collect();
    if !more.is_empty() {
        described.insert("more_data".into(), more.into());
    }
    described
}

/// A digest says which bytes are meant, and can be read.
fn file(part: &Part) -> Value {
    let mut file = json!({"filename": part.filename, "media_type": part.media_type});
    match &part.payload {
        Payload::Raw(bytes) => {
            file["size"] = bytes.len().into();
            file["sha256"] = hex::encode(Sha256::digest(bytes)).into();
        }
        Payload::Url(url) => file["url"] = url.as_str().into(),
        Payload::Text(_) | Payload::Data(_) => {}
    }
    file
}

/// JSON that no `Value` can hold, such as 1e999, is shown as its text.
fn value(json: &Json) -> Value {
    json.parse().unwrap_or_else(|_| json.as_str().into())
}

/// Makes `deny` and `unless` hold for the caller's answers too, so that what they would stop in the
/// first message cannot be sent in the second.
pub(super) fn covering_answers(mut rules: Rules) -> Rules {
    let cover = |condition, stricter| -> Arc<dyn Condition> {
        Arc::new(OverAnswers {
            condition,
            stricter,
        })
    };
    rules.deny = rules.deny.map(|deny| cover(deny, true));
    if let Approval::Required(rule) = &mut rules.approval {
        rule.unless = rule.unless.take().map(|unless| cover(unless, false));
    }
    rules
}

struct OverAnswers {
    condition: Arc<dyn Condition>,
    /// The value that decides, if the condition has it for any answer.
    stricter: bool,
}

impl Condition for OverAnswers {
    fn holds(&self, facts: &Facts<'_>) -> Result<bool, String> {
        let mut answers = facts.arguments[ANSWERS].as_array().into_iter().flatten();
        // An answer seldom has the fields of the input, and then the condition is not about it.
        let is_decided = answers.any(|arguments| {
            let facts = Facts {
                arguments,
                ..*facts
            };
            self.condition.holds(&facts) == Ok(self.stricter)
        });
        match is_decided {
            true => Ok(self.stricter),
            false => self.condition.holds(facts),
        }
    }
}
