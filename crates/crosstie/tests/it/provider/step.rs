//! What a provider does about one request.

use serde_json::Value;

pub(crate) enum Step {
    Reply(Reply),
    Refuse(u16, String),
    /// A 429 that asks for a wait of so many seconds, in the provider's own way.
    Busy(u64),
    /// The data of each server-sent event, for what only one server does.
    Events(Vec<Value>),
}

#[derive(Default)]
pub(crate) struct Reply {
    text: String,
    pub(super) calls: Vec<(String, Value)>,
    pub(super) ending: Ending,
    pub(super) is_held: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Ending {
    #[default]
    Whole,
    OutOfTokens,
    Broken,
    Error,
}

/// Streams a text, word by word.
pub(crate) fn say(text: &str) -> Step {
    Step::Reply(Reply::default()).saying(text)
}

pub(crate) fn call(name: &str, arguments: Value) -> Step {
    calls([(name, arguments)])
}

/// Arguments that are a string go out as that text, which need not be JSON.
pub(crate) fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Step {
    let calls = calls.into_iter().map(|(name, it)| (name.to_owned(), it));
    Step::Reply(Reply {
        calls: calls.collect(),
        ..Reply::default()
    })
}

pub(crate) fn refuse(status: u16, message: &str) -> Step {
    Step::Refuse(status, message.to_owned())
}

impl Step {
    pub(crate) fn saying(self, text: &str) -> Self {
        self.with(|reply| reply.text = text.to_owned())
    }

    /// After its text, the reply waits for [`Provider::release`](super::Provider::release).
    pub(crate) fn held(self) -> Self {
        self.with(|reply| reply.is_held = true)
    }

    /// After its text, the stream just ends.
    pub(crate) fn broken(self) -> Self {
        self.with(|reply| reply.ending = Ending::Broken)
    }

    /// After its text, the stream has an error.
    pub(crate) fn overloaded(self) -> Self {
        self.with(|reply| reply.ending = Ending::Error)
    }

    pub(crate) fn out_of_tokens(self) -> Self {
        self.with(|reply| reply.ending = Ending::OutOfTokens)
    }

    fn with(mut self, change: impl FnOnce(&mut Reply)) -> Self {
        match &mut self {
            Self::Reply(reply) => change(reply),
            _ => panic!("this step is not a reply"),
        }
        self
    }
}

impl Reply {
    pub(super) fn words(&self) -> impl Iterator<Item = &str> {
        self.text.split_inclusive(' ')
    }

    /// Picks a provider's word for why the reply ends.
    pub(super) fn reason<'a>(&self, [done, calls, length]: [&'a str; 3]) -> &'a str {
        match self.ending {
            Ending::OutOfTokens => length,
            _ if self.calls.is_empty() => done,
            _ => calls,
        }
    }
}

/// Arguments as the pieces of text in which they are streamed.
pub(super) fn fragments(arguments: &Value) -> Vec<String> {
    let text = arguments.as_str().map_or(arguments.to_string(), Into::into);
    let characters: Vec<_> = text.chars().collect();
    characters.chunks(7).map(String::from_iter).collect()
}
