//! What the gate decides before a call.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Context;

/// What a call does to the world, which decides what may be repeated and what needs a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// It changes nothing.
    Read,
    /// Doing it twice is the same as doing it once.
    Idempotent,
    /// It changes something, so it is never repeated unasked.
    Write,
    /// It cannot be undone, so a person approves it first.
    Irreversible,
}

impl Effect {
    /// Whether a call may be made again when its outcome is not known.
    pub fn is_repeatable(self) -> bool {
        matches!(self, Self::Read | Self::Idempotent)
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Read => "read",
            Self::Idempotent => "idempotent",
            Self::Write => "write",
            Self::Irreversible => "irreversible",
        })
    }
}

/// The rules for one callee.
#[derive(Clone)]
pub struct Rules {
    /// What a call does.
    pub effect: Effect,
    /// Whether `effect` is only a default, because nothing states one.
    pub is_effect_assumed: bool,
    /// Whether a call may reach parties that nobody has named, so that even a `read` can leak.
    pub is_open_world: bool,
    /// Where the operator sets these rules, such as `mcp.erp.tools.pay`, for messages.
    pub setting: String,
    /// Refuses the calls for which it holds.
    pub deny: Option<Arc<dyn Condition>>,
    /// When a person must approve.
    pub approval: Approval,
}

/// When a person must approve a call.
#[derive(Clone, Default)]
pub enum Approval {
    /// When it is irreversible.
    #[default]
    ByEffect,
    /// Never.
    Never,
    /// Whatever the effect.
    Required(ApprovalRule),
}

/// Who approves a call, and for how long they may.
#[derive(Clone)]
pub struct ApprovalRule {
    /// The roles that may rule, besides the operator.
    pub by: Vec<String>,
    /// After this long, the approval counts as denied.
    pub expires: Duration,
    /// Waives the approval for the calls for which it holds, until a decision has had dissent.
    pub unless: Option<Arc<dyn Condition>>,
}

impl Default for ApprovalRule {
    fn default() -> Self {
        Self {
            by: Vec::new(),
            expires: Duration::from_secs(7 * 24 * 60 * 60),
            unless: None,
        }
    }
}

/// A test on a call, written by the operator.
pub trait Condition: Send + Sync {
    /// Whether it holds, or why that cannot be told.
    fn holds(&self, facts: &Facts<'_>) -> Result<bool, String>;
}

/// What a [`Condition`] can see.
pub struct Facts<'a> {
    /// The arguments of the call.
    pub arguments: &'a Value,
    /// The task that makes it, with its caller.
    pub task: &'a Context,
}

/// Who decided on a call.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Choice {
    /// Whoever wrote the agent.
    Written,
    /// A model or a caller, as the task ran. This is trusted less.
    Picked,
    /// A model that may have read a peer's words, directly or by handing over the work.
    Swayed,
}

/// What the rules say about one call.
pub(crate) enum Judgement {
    Allow,
    /// `unless` holds, which allows the call if no decision has had dissent.
    Waived(ApprovalRule),
    Deny(String),
    /// A person must approve, for this reason.
    Ask(ApprovalRule, String),
}

impl Rules {
    /// Whether a rule or a person looks at the arguments of a call.
    pub fn is_guarded(&self) -> bool {
        self.deny.is_some()
            || self.effect == Effect::Irreversible
            || matches!(self.approval, Approval::Required(_))
    }

    /// Whether a person approves an author's calls, unless a condition waives that.
    pub fn asks_for_approval(&self) -> bool {
        match self.approval {
            Approval::ByEffect => self.effect == Effect::Irreversible,
            Approval::Never => false,
            Approval::Required(_) => true,
        }
    }

    /// The rules of a callee that has only an effect.
    pub fn new(effect: Effect) -> Self {
        Self {
            effect,
            is_effect_assumed: false,
            is_open_world: false,
            setting: String::new(),
            deny: None,
            approval: Approval::ByEffect,
        }
    }

    /// A condition that cannot be evaluated counts against the call.
    pub(crate) fn judge(&self, facts: &Facts<'_>, choice: Choice) -> Judgement {
        match self.deny.as_ref().map(|deny| deny.holds(facts)) {
            Some(Ok(true)) => return Judgement::Deny("its `deny` rule forbids this call".into()),
            Some(Err(error)) => return Judgement::Deny(format!("its `deny` rule failed: {error}")),
            Some(Ok(false)) | None => {}
        }
        let (rule, is_asked_for) = match &self.approval {
            Approval::Never => return Judgement::Allow,
            Approval::ByEffect => (ApprovalRule::default(), self.effect == Effect::Irreversible),
            Approval::Required(rule) => {
                let waiver = rule.unless.as_ref().map(|unless| unless.holds(facts));
                (rule.clone(), waiver != Some(Ok(true)))
            }
        };
        let why = match self.effect {
            Effect::Irreversible if is_asked_for => Some("it cannot be undone".into()),
            _ if is_asked_for => Some("its rules ask for approval".into()),
            _ => self.distrust(choice),
        };
        match why {
            Some(why) => Judgement::Ask(rule, why),
            None if rule.unless.is_some() => Judgement::Waived(rule),
            None => Judgement::Allow,
        }
    }

    /// Why a call that an author could make unasked needs a person all the same.
    fn distrust(&self, choice: Choice) -> Option<String> {
        if choice == Choice::Swayed && (self.effect != Effect::Read || self.is_open_world) {
            return Some(format!(
                "a model that has read a peer's words is behind this call; \
                 to lift this, set `approval: never` in `{}`",
                self.setting
            ));
        }
        (choice != Choice::Written && self.is_effect_assumed).then(|| {
            format!(
                "no author chose this call, and nothing states its effect; \
                 to lift this, set `effect` or `approval: never` in `{}`",
                self.setting
            )
        })
    }
}
