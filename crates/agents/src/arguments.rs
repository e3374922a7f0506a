//! A message to a program or a peer, as rules and approvers see it.

use std::collections::HashSet;
use std::sync::Arc;

use crosstie_a2a::{Json, Message, Part, Payload};
use crosstie_engine::{Approval, Condition, Content, Facts, Failure, Rules};
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

const ANSWERS: &str = "answers";

/// Longer arguments are not written out in the journal: the task's messages have them.
const JOURNALED_BYTES: usize = 1024;

pub(crate) struct Arguments {
    input: Map<String, Value>,
    answers: Vec<Value>,
    state: Option<Value>,
}

impl Arguments {
    /// `message` is given if the program gets more of it than the parts.
    pub(crate) fn new(input: &Content, message: Option<&Message>) -> Self {
        let mut input = describe(input);
        let metadata = message.and_then(|message| message.metadata.as_ref());
        input.extend(metadata.map(|metadata| ("metadata".into(), value(metadata))));
        Self {
            input,
            answers: Vec::new(),
            state: None,
        }
    }

    pub(crate) fn add_answer(&mut self, question: &str, answer: &Content, state: Option<&Json>) {
        let mut entry = Map::from_iter([("question".into(), question.into())]);
        entry.extend(describe(answer));
        self.answers.push(entry.into());
        self.state = state.map(value);
    }

    pub(crate) fn to_value(&self) -> Value {
        let mut arguments = self.input.clone();
        if !self.answers.is_empty() {
            arguments.insert(ANSWERS.into(), self.answers.clone().into());
            arguments.insert("state".into(), self.state.clone().into());
        }
        arguments.into()
    }
}

/// What the journal keeps of the arguments of each attempt.
pub(crate) fn abridged(arguments: &Json) -> Json {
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
pub(crate) fn covering_answers(mut rules: Rules) -> Rules {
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

/// Data goes on as the text that it came in. With a key twice, the rules would judge one value and
/// the receiver might take the other.
pub(crate) fn check_judgeable(rules: &Rules, parts: &[Part]) -> Result<(), Failure> {
    for data in parts
        .iter()
        .filter_map(Part::as_data)
        .filter(|_| rules.is_guarded())
    {
        let unclear = |why| Failure::rejected(format!("the data cannot be judged: {why}"));
        data.parse::<NoKeyTwice>().map_err(unclear)?;
    }
    Ok(())
}

struct NoKeyTwice;

impl<'de> Deserialize<'de> for NoKeyTwice {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($visit:ident($($scalar:ty)?))*) => {$(
        fn $visit<E>(self $(, _: $scalar)?) -> Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de> Visitor<'de> for NoKeyTwice {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("JSON")
    }

    accept! { visit_unit() visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64) visit_str(&str) }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self, A::Error> {
        while list.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::new();
        while let Some((key, Self)) = map.next_entry::<String, Self>()? {
            if let Some(key) = seen.replace(key) {
                return Err(de::Error::custom(format!("it has the key `{key}` twice")));
            }
        }
        Ok(self)
    }
}
