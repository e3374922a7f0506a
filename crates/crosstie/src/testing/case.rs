//! A file of cases, as it is written. `docs/testing.md` explains each key.

use std::io;
use std::path::{Path, PathBuf};

use crosstie_a2a::{Part, TaskState};
use crosstie_agents::Period;
use crosstie_agents::rules::EffectSpec;
use crosstie_engine::Verdict;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::short::{OrText, Several};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Cases {
    pub(super) defaults: Case,
    pub(super) cases: Vec<Case>,
}

pub(super) type Script = Several<OrText<Reply>>;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Case {
    pub(super) name: String,
    pub(super) agent: Option<String>,
    pub(super) caller: Option<Caller>,
    pub(super) skill: Option<String>,
    pub(super) input: Option<OrText<Said>>,
    pub(super) answers: Option<Vec<OrText<Said>>>,
    pub(super) approvals: IndexMap<String, Several<Ruling>>,
    pub(super) tools: IndexMap<String, Script>,
    pub(super) models: IndexMap<String, Script>,
    pub(super) peers: IndexMap<String, Script>,
    pub(super) agents: IndexMap<String, Script>,
    pub(super) effects: IndexMap<String, EffectSpec>,
    pub(super) skills: IndexMap<String, Vec<String>>,
    pub(super) real: Option<Vec<String>>,
    pub(super) env: IndexMap<String, String>,
    pub(super) timeout: Option<Period>,
    pub(super) expect: Option<Expect>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Caller {
    pub(super) id: Option<String>,
    #[serde(default)]
    pub(super) roles: Vec<String>,
}

/// A message from the caller.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Said {
    pub(super) text: Option<String>,
    pub(super) data: Option<Value>,
    pub(super) files: Vec<PathBuf>,
}

/// What a stand-in answers.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Reply {
    pub(super) when: Option<Value>,
    pub(super) text: Option<String>,
    pub(super) data: Option<Value>,
    pub(super) files: Vec<PathBuf>,
    pub(super) calls: Vec<Pick>,
    pub(super) ask: Option<String>,
    pub(super) reject: Option<String>,
    pub(super) error: Option<String>,
    pub(super) lost: bool,
}

/// A call that a model picks.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Pick {
    pub(super) tool: Option<String>,
    pub(super) agent: Option<String>,
    pub(super) with: Option<Value>,
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Ruling(pub(super) Verdict);

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Expect {
    pub(super) state: Option<State>,
    pub(super) message: Option<Value>,
    pub(super) output: Option<Value>,
    pub(super) artifacts: IndexMap<String, Value>,
    pub(super) questions: Option<Vec<Value>>,
    pub(super) calls: IndexMap<String, Value>,
}

/// The states in which a task can come to rest.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum State {
    Completed,
    Failed,
    Rejected,
    InputRequired,
    AuthRequired,
}

impl Case {
    /// This case, with what it leaves out taken from `defaults`.
    pub(super) fn over(self, defaults: &Self) -> Self {
        fn merged<T>(
            mut base: IndexMap<String, T>,
            own: IndexMap<String, T>,
        ) -> IndexMap<String, T> {
            base.extend(own);
            base
        }
        let defaults = defaults.clone();
        Self {
            name: self.name,
            agent: self.agent.or(defaults.agent),
            caller: self.caller.or(defaults.caller),
            skill: self.skill.or(defaults.skill),
            input: self.input.or(defaults.input),
            answers: self.answers.or(defaults.answers),
            approvals: merged(defaults.approvals, self.approvals),
            tools: merged(defaults.tools, self.tools),
            models: merged(defaults.models, self.models),
            peers: merged(defaults.peers, self.peers),
            agents: merged(defaults.agents, self.agents),
            effects: merged(defaults.effects, self.effects),
            skills: merged(defaults.skills, self.skills),
            real: self.real.or(defaults.real),
            env: merged(defaults.env, self.env),
            timeout: self.timeout.or(defaults.timeout),
            expect: self.expect.or(defaults.expect),
        }
    }

    /// The tools that it has a script for, or has a model pick.
    pub(super) fn named_tools(&self) -> impl Iterator<Item = &String> {
        let replies = self.models.values().flat_map(|script| &script.0);
        let picks = replies.flat_map(|reply| &reply.0.calls);
        self.tools.keys().chain(picks.flat_map(|pick| &pick.tool))
    }

    pub(super) fn is_real(&self, name: &str) -> bool {
        self.real.iter().flatten().any(|real| real == name)
    }
}

impl Said {
    pub(super) fn parts(&self, folder: &Path) -> io::Result<Vec<Part>> {
        let text = self.text.as_deref().map(Part::text);
        let parts = text.into_iter().chain(self.data.as_ref().map(Part::data));
        let files = self.files.iter();
        let files = files.map(|path| crate::file::part(&folder.join(path)));
        parts.map(Ok).chain(files).collect()
    }
}

impl Reply {
    pub(super) fn said(&self) -> Said {
        Said {
            text: self.text.clone(),
            data: self.data.clone(),
            files: self.files.clone(),
        }
    }
}

impl From<String> for Said {
    fn from(text: String) -> Self {
        Self {
            text: Some(text),
            ..Self::default()
        }
    }
}

impl From<String> for Reply {
    fn from(text: String) -> Self {
        Self {
            text: Some(text),
            ..Self::default()
        }
    }
}

impl TryFrom<Value> for Ruling {
    type Error = &'static str;

    fn try_from(written: Value) -> Result<Self, Self::Error> {
        let verdict = serde_json::from_str(&written.to_string()).map(Self);
        verdict.map_err(|_| "expected `approve`, `deny`, `retry` or `{settle: RESULT}`")
    }
}

impl From<State> for TaskState {
    fn from(state: State) -> Self {
        match state {
            State::Completed => Self::Completed,
            State::Failed => Self::Failed,
            State::Rejected => Self::Rejected,
            State::InputRequired => Self::InputRequired,
            State::AuthRequired => Self::AuthRequired,
        }
    }
}
