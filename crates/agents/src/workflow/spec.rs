//! A step, as a configuration writes it.

use std::num::{NonZeroU32, NonZeroUsize};

use schemars::JsonSchema;
use serde::Deserialize;

use super::DecideSpec;
use crate::expr::Source;
use crate::rules::not_blank;
use crate::{Period, Place, Problem, SchemaSpec};

/// A step. It has exactly one of `tool`, `resource`, `prompt`, `agent`, `skill`, `ask`,
/// `parallel`, `each`, `decide`, `reject` and `fail`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Step")]
pub struct StepSpec {
    /// Later steps find its result at `steps.ID`.
    pub id: Option<String>,
    /// Unless this holds, the step is skipped.
    #[serde(rename = "if", deserialize_with = "not_blank")]
    pub condition: Option<Source>,
    /// Progress text for the caller, sent as the step begins.
    pub status: Option<Source>,
    /// How long one try may take. The default is 5 minutes for a tool, and else no limit.
    pub timeout: Option<Period>,
    /// Tries the step again after a failure that is safe to repeat.
    pub retry: Option<RetrySpec>,
    /// What a failure of this step does to the task.
    pub on_error: OnError,
    /// Calls the tool `SERVER.TOOL`.
    pub tool: Option<String>,
    /// Reads the resource `SERVER.URI`. With `with`, the URI is a template.
    pub resource: Option<Source>,
    /// Gets the prompt `SERVER.NAME`.
    pub prompt: Option<String>,
    /// Hands work to another agent, or to a peer.
    pub agent: Option<String>,
    /// Hands work to the one agent or peer that offers the skill with this id.
    pub skill: Option<String>,
    /// The arguments of a `tool`, `resource` or `prompt`, or the message for other agents (by
    /// default `input`).
    pub with: Option<Source>,
    /// Puts a question to the caller. The answer is the result.
    pub ask: Option<Source>,
    /// Makes an `ask` a form: an answer that does not fit is asked for again.
    pub schema: Option<SchemaSpec>,
    /// Runs these steps side by side.
    pub parallel: Option<Vec<StepSpec>>,
    /// Runs `steps` for each `item` of this list, side by side.
    pub each: Option<Source>,
    /// What `each` runs.
    pub steps: Option<Vec<StepSpec>>,
    /// How many items `each` works on at once. The default is 16.
    pub concurrency: Option<NonZeroUsize>,
    /// Asks several agents, and picks an answer by rule.
    pub decide: Option<DecideSpec>,
    /// Ends the task as rejected, with this reason.
    pub reject: Option<Source>,
    /// Ends the task as failed, with this reason.
    pub fail: Option<Source>,
}

impl StepSpec {
    /// The keys that are missing, or that do not go together.
    pub(super) fn misfits(&self, place: &Place) -> Vec<Problem> {
        let kinds = [
            ("tool", self.tool.is_some()),
            ("resource", self.resource.is_some()),
            ("prompt", self.prompt.is_some()),
            ("agent", self.agent.is_some()),
            ("skill", self.skill.is_some()),
            ("ask", self.ask.is_some()),
            ("parallel", self.parallel.is_some()),
            ("each", self.each.is_some()),
            ("decide", self.decide.is_some()),
            ("reject", self.reject.is_some()),
            ("fail", self.fail.is_some()),
        ];
        let mut given = kinds.iter().filter(|(_, is_given)| *is_given);
        let Some(&(kind, _)) = given.next() else {
            let kinds = kinds.map(|(kind, _)| kind).join("`, `");
            let problem = Problem::new(place, "this step does nothing");
            return vec![problem.suggest(format!("give it one of `{kinds}`"))];
        };
        let at_key = |key, message| Problem::new(&place.key(key), message).at_key();
        let mut problems: Vec<_> = given
            .map(|&(other, _)| {
                at_key(
                    other,
                    format!("a step cannot have both `{kind}` and `{other}`"),
                )
                .suggest("start a new step with `- `")
            })
            .collect();

        let options: [(_, _, &[_]); 4] = [
            (
                "with",
                self.with.is_some(),
                &["tool", "resource", "prompt", "agent", "skill", "decide"],
            ),
            ("schema", self.schema.is_some(), &["ask"]),
            ("steps", self.steps.is_some(), &["each"]),
            ("concurrency", self.concurrency.is_some(), &["each"]),
        ];
        for (key, is_given, owners) in options {
            if is_given && !owners.contains(&kind) {
                let owners = owners.join("` or `");
                problems.push(at_key(
                    key,
                    format!("`{key}` goes with `{owners}`, not with `{kind}`"),
                ));
            }
        }
        let inner = self.parallel.as_ref().or(self.steps.as_ref());
        if matches!(kind, "parallel" | "each") && inner.is_none_or(Vec::is_empty) {
            problems.push(at_key(kind, format!("this `{kind}` has no steps to run")));
        }
        problems
    }
}

/// How often to try a step.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Retry")]
pub struct RetrySpec {
    /// The most tries, the first included. The default is 3.
    pub attempts: Option<NonZeroU32>,
    /// The wait before the second try, which then doubles. The default is 1 second.
    pub backoff: Option<Period>,
}

/// What a failure of a step does to the task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnError {
    /// The task fails.
    #[default]
    Fail,
    /// The task goes on. The step's result has `.ok` false, and the reason in `.error`.
    Continue,
}
