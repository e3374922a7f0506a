//! A decision, as a configuration writes it.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::num::{NonZeroU32, NonZeroUsize};

use crosstie_engine::decision::Rule;
use crosstie_engine::{Otherwise, Panel, Retry};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de};

use super::StepSpec;
use crate::expr::Source;
use crate::rules::not_blank;
use crate::{Period, Place, Problem, agent};

/// Asks several agents the same thing, and picks an answer by rule.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Decision")]
pub struct DecideSpec {
    /// The members: agents and peers.
    pub among: Vec<String>,
    /// What they are asked. The default is `input`.
    pub with: Option<Source>,
    /// What is compared, made from `answer`. The default is the whole answer.
    #[serde(default, deserialize_with = "not_blank")]
    pub compare: Option<Source>,
    /// An `answer` for which this does not hold is out.
    #[serde(default, deserialize_with = "not_blank")]
    pub check: Option<Source>,
    /// The most rounds. Later ones show each member the others' answers. The default is 1.
    pub rounds: Option<NonZeroU32>,
    /// What picks the winner. The default is `majority`.
    #[serde(default)]
    pub rule: RuleSpec,
    /// How long a member has in each round. The default is no limit.
    pub timeout: Option<Period>,
    /// What happens if no answer wins.
    #[serde(default)]
    pub otherwise: OtherwiseSpec,
    /// The roles that may rule on it then, besides the operator.
    #[serde(default)]
    pub by: Vec<String>,
}

/// What happens to a decision without a winner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Otherwise")]
pub enum OtherwiseSpec {
    /// It waits for a person.
    #[default]
    Inbox,
    /// The step fails.
    Fail,
}

/// What picks the winner.
#[derive(Clone, Copy, Debug, Default)]
pub struct RuleSpec(Rule);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Quorum {
    /// So many members must give the same value.
    quorum: NonZeroUsize,
}

impl DecideSpec {
    /// The panel of the `step` at `place`. After a problem it must not be used.
    pub(super) fn panel(
        &self,
        step: &StepSpec,
        retry: Option<Retry>,
        place: &Place,
        problems: &mut Vec<Problem>,
    ) -> Panel {
        let place = &place.key("decide");
        problems.extend(self.misfits(step, place));
        Panel {
            among: self.among.clone(),
            rule: self.rule.0,
            rounds: self.rounds.map_or(1, Into::into),
            timeout: agent::timeout(self.timeout, place, problems).or(step.timeout.map(Into::into)),
            retry,
            otherwise: match self.otherwise {
                OtherwiseSpec::Inbox => Otherwise::Inbox(self.by.clone()),
                OtherwiseSpec::Fail => Otherwise::Fail,
            },
        }
    }

    fn misfits(&self, step: &StepSpec, place: &Place) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut note = |place: Place, message: String, advice: &str| {
            problems.push(Problem::new(&place, message).suggest(advice));
        };
        let (among, members) = (place.key("among"), self.among.len());
        if members == 0 {
            let message = "this decision has no members".into();
            note(among.clone(), message, "list the agents and peers to ask");
        }
        let mut seen = HashSet::new();
        for (index, name) in self.among.iter().enumerate() {
            if !seen.insert(name) {
                let message = format!("`{name}` is listed twice");
                note(among.index(index), message, "each member has one ballot");
            }
        }
        if let Rule::Quorum(needed) = self.rule.0
            && needed > members
        {
            let message = format!("a quorum of {needed} cannot be met by a list of {members}");
            note(place.key("rule"), message, "lower it, or add to `among`");
        }
        // Every member would agree on a constant, such as an expression without its braces.
        let compare = self.compare.as_ref().map(|it| it.0.to_string());
        let reads_answer = |text: &String| {
            let expressions = text.split_once("${{").map_or("", |(_, rest)| rest);
            let mut paths = expressions.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c));
            paths.any(|path| path.split('.').next() == Some("answer"))
        };
        if compare.is_some_and(|text| !reads_answer(&text)) {
            let message = "`compare` does not read `answer`, so all answers would agree".into();
            let advice = "for example `${{ answer.data.verdict }}`";
            note(place.key("compare"), message, advice);
        }
        if self.otherwise == OtherwiseSpec::Fail && !self.by.is_empty() {
            let message = "with `otherwise: fail` nobody rules on the decision".into();
            note(place.key("by"), message, "remove `by` or `otherwise`");
        }
        for (key, is_twice) in [
            ("with", self.with.is_some() && step.with.is_some()),
            ("timeout", self.timeout.is_some() && step.timeout.is_some()),
        ] {
            if is_twice {
                let message = format!("the step has a `{key}` too, which means the same");
                note(place.key(key), message, "keep one of them");
            }
        }
        problems
    }
}

impl<'de> Deserialize<'de> for RuleSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Rule;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("`majority`, `unanimous`, `priority` or `{quorum: N}`")
            }

            fn visit_str<E: de::Error>(self, word: &str) -> Result<Rule, E> {
                match word {
                    "majority" => Ok(Rule::Majority),
                    "unanimous" => Ok(Rule::Unanimous),
                    "priority" => Ok(Rule::Priority),
                    "quorum" => Err(E::invalid_value(de::Unexpected::Str(word), &self)),
                    _ => Err(E::unknown_variant(word, &WORDS)),
                }
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Rule, A::Error> {
                let spec = Quorum::deserialize(de::value::MapAccessDeserializer::new(map))?;
                Ok(Rule::Quorum(spec.quorum.into()))
            }
        }

        deserializer.deserialize_any(Visitor).map(Self)
    }
}

const WORDS: [&str; 3] = ["majority", "unanimous", "priority"];

impl JsonSchema for RuleSpec {
    fn schema_name() -> Cow<'static, str> {
        "DecisionRule".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"enum": WORDS}, generator.subschema_for::<Quorum>()]})
    }
}
