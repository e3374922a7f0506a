//! What a caller sets out to do, and what must come of it.

use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::rig::Caller;

/// The answer to every question.
pub(crate) const ANSWER: &str = "Ada";

/// The value that the operator picks when a vote is tied.
pub(crate) const TIEBREAK: &str = "edge";

/// The step whose approval the operator denies.
pub(crate) const DENIED: &str = "denied";

/// One message, and all that follows from it.
#[derive(Clone, Debug)]
pub(crate) struct Job {
    /// Also the text, the id and the context of its first message.
    pub(crate) name: String,
    pub(crate) kind: Kind,
    pub(crate) style: Style,
    pub(crate) has_webhook: bool,
    /// Whether the nodes report its commits, so that the trap can hold one.
    pub(crate) is_watched: bool,
}

/// `agents.yaml` has the agent of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Echo,
    Steps,
    Children,
    Question,
    /// Cancels the task at its child's question.
    Cancel,
    Approval,
    Denial,
    Vote,
    Tie,
    Chunks,
}

/// How the caller learns what happens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Style {
    Blocking,
    /// `returnImmediately`, and then `GetTask`.
    Polling,
    /// A stream, which it resumes with `Last-Event-ID`.
    Resuming,
    /// A stream, which it begins anew with a snapshot.
    Resubscribing,
}

/// What a call is given besides its key.
#[derive(Clone, Copy)]
pub(crate) enum With {
    Text(&'static str),
    /// The receipt of this step.
    Receipt(&'static str),
}

impl Job {
    pub(crate) fn random(name: String, random: &mut impl RngExt) -> Self {
        use Style::{Blocking, Polling, Resubscribing, Resuming};
        let kind = Kind::MIX.choose_weighted(random, |(_, share)| *share);
        let styles = [Blocking, Blocking, Polling, Resuming, Resubscribing];
        Self {
            name,
            kind: kind.expect("the mix has shares").0,
            style: styles[random.random_range(..styles.len())],
            has_webhook: random.random_ratio(1, 10),
            is_watched: false,
        }
    }

    pub(crate) fn caller(&self) -> Caller {
        Caller {
            key: match self.is_watched {
                true => "the-key-of-the-watched",
                false => "the-key-of-the-load",
            },
            agent: self.kind.agents()[0],
        }
    }

    /// The key of one of its calls in the ledger.
    pub(crate) fn key(&self, step: &str) -> String {
        format!("{}/{step}", self.name)
    }
}

impl Kind {
    /// Each kind, with its share of the load in percent.
    pub(crate) const MIX: [(Self, u32); 10] = [
        (Self::Echo, 30),
        (Self::Steps, 30),
        (Self::Children, 8),
        (Self::Question, 7),
        (Self::Cancel, 2),
        (Self::Approval, 8),
        (Self::Denial, 2),
        (Self::Vote, 4),
        (Self::Tie, 2),
        (Self::Chunks, 7),
    ];

    /// The agents that get exactly one task each. The first is the one that is called.
    pub(crate) fn agents(self) -> &'static [&'static str] {
        match self {
            Self::Echo => &["echo"],
            Self::Steps => &["steps"],
            Self::Children => &["children", "left", "right"],
            Self::Question | Self::Cancel => &["question", "asker"],
            Self::Approval => &["approval"],
            Self::Denial => &["denial"],
            Self::Vote => &["vote", "aye", "yea", "nay"],
            Self::Tie => &["tie", "heads", "tails"],
            Self::Chunks => &["chunks"],
        }
    }

    /// The calls that take effect, by the name of their step.
    pub(crate) fn calls(self) -> &'static [(&'static str, With)] {
        use With::{Receipt, Text};
        match self {
            Self::Steps => &[
                ("read", Text("")),
                ("write", Receipt("read")),
                ("upsert", Receipt("write")),
            ],
            Self::Children => &[("left", Text("")), ("right", Text(""))],
            Self::Question => &[("answered", Text(ANSWER))],
            Self::Approval => &[("paid", Text(""))],
            Self::Vote => &[("voted", Text("for"))],
            Self::Tie => &[("settled", Text(TIEBREAK))],
            Self::Echo | Self::Cancel | Self::Denial | Self::Chunks => &[],
        }
    }
}
