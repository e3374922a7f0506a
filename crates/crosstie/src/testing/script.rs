//! Picks the stand-ins' replies, and keeps the ledger of what they were asked. It outlives a crash.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::calls::Call;
use super::case::{Case, Reply, Script};
use super::pattern::{fits, shown};

/// The sections of a case that hold scripts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Tool,
    Model,
    Peer,
    Agent,
}

/// What a stand-in was asked.
pub(super) struct Request {
    pub(super) kind: Kind,
    pub(super) name: String,
    /// What `when` is held against.
    pub(super) input: Value,
    /// The same for every attempt at one call.
    pub(super) identity: String,
}

#[derive(Default)]
pub(super) struct Ledger {
    /// By the name that the journal has for the callee.
    callees: IndexMap<String, Callee>,
    /// The requests that had no reply in the case.
    pub(super) unscripted: IndexSet<String>,
}

#[derive(Default)]
struct Callee {
    /// The identity of each request, with the place of its reply in the script.
    requests: Vec<(String, usize)>,
    /// How many replies a crash has kept from the journal, and are given again if asked for.
    unheard: usize,
}

impl Kind {
    fn scripts(self, case: &Case) -> (&'static str, &IndexMap<String, Script>) {
        match self {
            Self::Tool => ("tools", &case.tools),
            Self::Model => ("models", &case.models),
            Self::Peer => ("peers", &case.peers),
            Self::Agent => ("agents", &case.agents),
        }
    }
}

impl Ledger {
    /// Of the replies whose `when` fits, the first that has not been given, or else the last.
    pub(super) fn reply(&mut self, case: &Case, request: Request) -> Reply {
        let Request {
            kind, name, input, ..
        } = &request;
        let (section, scripts) = kind.scripts(case);
        let replies = scripts.get(name).map_or(&[][..], |script| &script.0);
        let callee = self.callees.entry(match kind {
            Kind::Model => format!("model {name}"),
            _ => name.clone(),
        });
        let callee = callee.or_default();

        let is_fit =
            |place: &usize| (replies[*place].0.when.as_ref()).is_none_or(|it| fits(it, input));
        let mut fitting = (0..replies.len()).filter(is_fit);
        let is_new = |place: &usize| callee.requests.iter().all(|(_, given)| given != place);
        let next = fitting.clone().find(is_new).or(fitting.next_back());
        let Some(place) = callee.take_unheard(&request.identity).or(next) else {
            let input = shown(input);
            self.unscripted.insert(match replies {
                [] => format!("{name} was called with {input}; give it a reply under `{section}`, or list it in `real`"),
                _ => format!("{name} was called with {input}, which fits no `when` of its replies"),
            });
            return Reply {
                error: Some("the test case has no reply for this".into()),
                ..Reply::default()
            };
        };
        callee.requests.push((request.identity, place));
        replies[place].0.clone()
    }

    /// Notes a crash, at which the journal had these calls.
    pub(super) fn crashed(&mut self, calls: &[Call]) {
        for (name, callee) in &mut self.callees {
            let heard = calls.iter().filter(|it| it.callee == *name && !it.is_open);
            callee.unheard = callee.requests.len().saturating_sub(heard.count());
        }
    }

    /// For each callee, how many of its requests were for a call that it had already been sent.
    pub(super) fn repeats(&self) -> impl Iterator<Item = (&str, usize)> {
        self.callees.iter().map(|(name, callee)| {
            let calls = callee.requests.iter().map(|(identity, _)| identity);
            let calls = HashSet::<_>::from_iter(calls);
            (name.as_str(), callee.requests.len() - calls.len())
        })
    }
}

impl Callee {
    fn take_unheard(&mut self, identity: &str) -> Option<usize> {
        let (_, place) = self.requests.iter().rfind(|(it, _)| it == identity)?;
        self.unheard = self.unheard.checked_sub(1)?;
        Some(*place)
    }
}
