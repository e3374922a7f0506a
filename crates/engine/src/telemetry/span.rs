//! What a span says.

use std::fmt::Display;
use std::time::SystemTime;

use crosstie_a2a::Timestamp;
use opentelemetry::trace::{Event, SpanKind, Status};
use opentelemetry::{KeyValue, StringValue, Value};

use crate::secrets;

/// Collectors refuse a whole batch that is too large, so one text must not fill it.
const LONGEST_TEXT: usize = 8 * 1024;

const ERROR_TYPE: &str = "error.type";

/// The name and the attributes of a span. Texts are cut at 8 KiB, and their secrets are masked.
#[derive(Debug)]
pub struct Span {
    pub(super) name: String,
    pub(super) kind: SpanKind,
    pub(super) attributes: Vec<KeyValue>,
    pub(super) events: Vec<Event>,
    pub(super) status: Status,
}

impl Span {
    pub(super) fn new(kind: SpanKind, name: impl Display) -> Self {
        Self {
            name: clean(name),
            kind,
            attributes: Vec::new(),
            events: Vec::new(),
            status: Status::Unset,
        }
    }

    /// Gives it the name that its convention asks for.
    pub fn name(&mut self, name: impl Display) -> &mut Self {
        self.name = clean(name);
        self
    }

    /// Sets an attribute that is a text. It must hold nothing of a message.
    pub fn text(&mut self, key: &'static str, text: impl Display) -> &mut Self {
        self.set(key, clean(text))
    }

    /// Sets an attribute that is a count.
    pub fn count(&mut self, key: &'static str, count: u64) -> &mut Self {
        self.set(key, i64::try_from(count).unwrap_or(i64::MAX))
    }

    /// Sets an attribute that is a list of one word.
    pub fn words(&mut self, key: &'static str, word: &'static str) -> &mut Self {
        self.set(key, Value::Array(vec![StringValue::from(word)].into()))
    }

    /// Sets an attribute of any other type.
    pub fn set(&mut self, key: &'static str, value: impl Into<Value>) -> &mut Self {
        self.attributes.retain(|known| known.key.as_str() != key);
        self.attributes.push(KeyValue::new(key, value));
        self
    }

    /// Names the server that is called. The rest of its address may hold a credential.
    pub fn server(&mut self, host: Option<&str>, port: Option<u16>) -> &mut Self {
        if let Some((host, port)) = host.zip(port) {
            self.text("server.address", host.trim_matches(['[', ']']));
            self.count("server.port", port.into());
        }
        self
    }

    /// Marks it as failed. `kind` is one of a few words, and the first that is given stands.
    pub fn fail(&mut self, kind: impl Display) -> &mut Self {
        if self.status == Status::Unset {
            self.status = Status::error("");
            self.text(ERROR_TYPE, kind);
        }
        self
    }

    /// Says why it failed, in words that may quote a message.
    pub(super) fn explain(&mut self, reason: &str) {
        if self.status != Status::Unset {
            self.status = Status::error(clean(reason));
        }
    }

    pub(super) fn get(&self, key: &str) -> Option<&Value> {
        let found = self.attributes.iter().find(|it| it.key.as_str() == key);
        found.map(|it| &it.value)
    }

    pub(super) fn event(&mut self, name: &'static str, at: Timestamp) {
        let event = Event::new(name, system_time(at), Vec::new(), 0);
        self.events.push(event);
    }
}

/// Masked before it is cut, since half a secret would not be found.
pub(super) fn clean(text: impl Display) -> String {
    let mut text = secrets::masked(text.to_string());
    text.truncate(text.floor_char_boundary(LONGEST_TEXT));
    text.shrink_to_fit();
    text
}

pub(super) fn system_time(at: Timestamp) -> SystemTime {
    SystemTime::UNIX_EPOCH + at.since(Timestamp::EPOCH)
}
