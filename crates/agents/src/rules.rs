//! The `effect`, `deny` and `approval` settings of anything that an agent can call.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use crosstie_a2a::Json;
use crosstie_engine::{Approval, ApprovalRule, Condition, Effect, Facts};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de};

use crate::expr::{Datum, Scope, Source, Template, Variable, Vocabulary};
use crate::origin::{self, Origin};
use crate::{Period, Place, Problem};

const VOCABULARY: Vocabulary<'static> = Vocabulary {
    variables: &[Variable::any("args"), origin::CALLER, origin::TASK],
    steps: None,
};

/// What a call does to the world.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Effect")]
pub enum EffectSpec {
    /// It changes nothing.
    Read,
    /// Doing it twice is the same as doing it once.
    Idempotent,
    /// It changes something, so it is never repeated unasked.
    Write,
    /// It cannot be undone, so a person approves it first.
    Irreversible,
}

impl From<EffectSpec> for Effect {
    fn from(spec: EffectSpec) -> Self {
        match spec {
            EffectSpec::Read => Self::Read,
            EffectSpec::Idempotent => Self::Idempotent,
            EffectSpec::Write => Self::Write,
            EffectSpec::Irreversible => Self::Irreversible,
        }
    }
}

/// The rules for a tool.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Rule")]
pub struct RuleSpec {
    /// What a call does.
    pub effect: Option<EffectSpec>,
    /// Refuses the calls for which this holds. It sees `args`, `caller` and `task`.
    #[serde(default, deserialize_with = "not_blank")]
    pub deny: Option<Source>,
    /// Whether a person approves each call.
    #[serde(default, deserialize_with = "not_blank")]
    pub approval: Option<ApprovalSpec>,
}

/// Whether a person approves each call.
#[derive(Clone, Debug)]
pub enum ApprovalSpec {
    /// No, not even an irreversible one.
    Never,
    /// Yes, whatever its effect.
    Required(ApproversSpec),
}

/// Who approves a call.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Approvers")]
pub struct ApproversSpec {
    /// The roles that may rule, besides the operator.
    #[serde(default)]
    pub by: Vec<String>,
    /// After this long the approval counts as denied. The default is 7 days.
    pub expires: Option<Period>,
    /// Waives the approval for the calls for which this holds.
    pub unless: Option<Source>,
}

/// A compiled [`RuleSpec`]. What it does not say is left to other rules and to defaults.
#[derive(Clone, Default)]
pub struct Rule {
    /// What a call does.
    pub effect: Option<Effect>,
    /// Refuses the calls for which it holds.
    pub deny: Option<Arc<dyn Condition>>,
    /// When a person must approve.
    pub approval: Option<Approval>,
}

impl RuleSpec {
    /// Compiles the rule at `place`. After a problem the result must not be used.
    pub fn compile(&self, place: &Place, problems: &mut Vec<Problem>) -> Rule {
        let approval = self.approval.as_ref().map(|approval| match approval {
            ApprovalSpec::Never => Approval::Never,
            ApprovalSpec::Required(spec) => {
                Approval::Required(spec.compile(&place.key("approval"), problems))
            }
        });
        Rule {
            effect: self.effect.map(Effect::from),
            deny: (self.deny.as_ref()).map(|deny| condition(deny, &place.key("deny"), problems)),
            approval,
        }
    }
}

impl ApproversSpec {
    fn compile(&self, place: &Place, problems: &mut Vec<Problem>) -> ApprovalRule {
        if self.expires.is_some_and(|expires| expires.0.is_zero()) {
            let message = "an approval that expires at once denies every call";
            problems.push(Problem::new(&place.key("expires"), message));
        }
        let unless = self.unless.as_ref();
        ApprovalRule {
            by: self.by.clone(),
            expires: self
                .expires
                .map_or(ApprovalRule::default().expires, Into::into),
            unless: unless.map(|unless| condition(unless, &place.key("unless"), problems)),
        }
    }
}

/// Reads an optional guard so that a key with no value is a mistake, not a guard that is absent.
pub(crate) fn not_blank<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

fn condition(source: &Source, place: &Place, problems: &mut Vec<Problem>) -> Arc<dyn Condition> {
    Arc::new(Test(Template::condition(
        source, VOCABULARY, place, problems,
    )))
}

struct Test(Template);

impl Condition for Test {
    fn holds(&self, facts: &Facts<'_>) -> Result<bool, String> {
        let call = Datum::json(&Json::from(facts.arguments)).map(|args| Call {
            args,
            origin: Origin::of(facts.task),
        });
        let holds = call.and_then(|call| self.0.holds(&call));
        holds.map_err(|error| error.to_string())
    }
}

struct Call<'a> {
    args: Datum,
    origin: Origin<'a>,
}

impl Scope for Call<'_> {
    fn variable(&self, name: &str) -> Option<&Datum> {
        match name {
            "args" => Some(&self.args),
            _ => self.origin.variable(name),
        }
    }
}

impl<'de> Deserialize<'de> for ApprovalSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = ApprovalSpec;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("`never`, or a map with any of `by`, `expires` and `unless`")
            }

            fn visit_str<E: de::Error>(self, word: &str) -> Result<ApprovalSpec, E> {
                match word {
                    "never" => Ok(ApprovalSpec::Never),
                    _ => Err(E::invalid_value(de::Unexpected::Str(word), &self)),
                }
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<ApprovalSpec, A::Error> {
                ApproversSpec::deserialize(de::value::MapAccessDeserializer::new(map))
                    .map(ApprovalSpec::Required)
            }
        }

        deserializer.deserialize_any(Visitor)
    }
}

impl JsonSchema for ApprovalSpec {
    fn schema_name() -> Cow<'static, str> {
        "Approval".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"const": "never"}, generator.subschema_for::<ApproversSpec>()]})
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_rule_sees_only_the_call_and_must_be_a_condition() {
        let spec = json!({
            "deny": "args.amount > 100",
            "approval": {"by": ["finance"], "unless": "${{ arg.amount < 1 }}"},
        });
        let spec: RuleSpec = serde_json::from_value(spec).unwrap();
        let mut problems = Vec::new();
        spec.compile(&Place::default(), &mut problems);
        let problems: Vec<_> = problems.iter().map(Problem::to_string).collect();
        assert_eq!(
            problems,
            [
                "approval.unless: unknown variable `arg`; did you mean `args`?",
                "deny: a condition must be `true`, `false` or one expression; \
                 put all of it inside one `${{ }}`"
            ]
        );
    }
}
