//! Which rules hold for a tool: the configuration's first, then the server's annotations.

use std::collections::HashMap;
use std::sync::Arc;

use crosstie_engine::{Condition, Effect, Facts, Rules};
use globset::{Glob, GlobMatcher};
use parking_lot::Mutex;
use rmcp::model::{Tool, ToolAnnotations};
use serde_json::Value;
use url::Url;

use super::method::Method;
use super::pinning::Pinning;
use super::spec::ServerSpec;
use crate::rules::Rule;
use crate::{Place, Problem};

pub(super) struct Policy {
    /// Exact names first, then globs in the order of the file.
    rules: Vec<ToolRule>,
    effect: Option<Effect>,
    /// Of the server's `tools`.
    place: Place,
    /// The strictest that each tool has been annotated, so that a server cannot loosen an effect.
    annotated: Mutex<HashMap<String, Option<Effect>>>,
    pub(super) pinning: Pinning,
}

struct ToolRule {
    pattern: String,
    glob: Option<GlobMatcher>,
    place: Place,
    rule: Rule,
}

impl ToolRule {
    fn matches(&self, tool: &str) -> bool {
        self.pattern == tool || self.glob.as_ref().is_some_and(|glob| glob.is_match(tool))
    }
}

impl Policy {
    pub(super) fn new(spec: &ServerSpec, place: &Place, problems: &mut Vec<Problem>) -> Self {
        let mut rules = Vec::new();
        for (pattern, rule) in &spec.tools {
            let place = place.key("tools").key(pattern);
            let is_glob = pattern.contains(['*', '?', '[', '{']);
            match is_glob.then(|| Glob::new(pattern)).transpose() {
                Ok(glob) => rules.push(ToolRule {
                    pattern: pattern.clone(),
                    glob: glob.map(|glob| glob.compile_matcher()),
                    rule: rule.compile(&place, problems),
                    place,
                }),
                Err(error) => problems.push(Problem::new(&place, error.to_string()).at_key()),
            }
        }
        rules.sort_by_key(|rule| rule.glob.is_some());
        Self {
            rules,
            effect: spec.effect.map(Effect::from),
            place: place.key("tools"),
            annotated: Mutex::default(),
            pinning: Pinning::new(spec.pin.unwrap_or(true)),
        }
    }

    pub(super) fn rules_for(&self, tool: &Tool) -> Rules {
        let (effect, _) = self.stated(&tool.name);
        let effect = effect.or_else(|| self.annotated_effect(tool));
        Rules {
            is_effect_assumed: effect.is_none(),
            is_open_world: tool
                .annotations
                .as_ref()
                .is_some_and(|it| it.open_world_hint == Some(true)),
            ..self.guards(&tool.name, effect.unwrap_or(Effect::Write))
        }
    }

    /// The rules for a reserved name, such as the one that reads a resource.
    pub(super) fn rules_to_read(&self, name: &str, arguments: &Value) -> Rules {
        let uri = arguments["uri"].as_str().and_then(|it| Url::parse(it).ok());
        Rules {
            // A server may fetch such an address, and whoever picked it can put anything in it.
            is_open_world: uri.is_some_and(|it| matches!(it.scheme(), "http" | "https")),
            ..self.guards(name, Effect::Read)
        }
    }

    /// Each setting comes from the first rule that has it, so that a rule which only gives an
    /// effect does not drop the guard of a glob. Every `deny` applies.
    fn guards(&self, name: &str, effect: Effect) -> Rules {
        let rules: Vec<_> = self.matching(name).collect();
        let denials: Vec<_> = rules.iter().filter_map(|rule| rule.deny.clone()).collect();
        let approval = rules.iter().find_map(|rule| rule.approval.clone());
        Rules {
            setting: self.place.key(name).to_string(),
            deny: (!denials.is_empty()).then(|| Arc::new(Any(denials)) as _),
            approval: approval.unwrap_or_default(),
            ..Rules::new(effect)
        }
    }

    /// The effect that the configuration gives a tool, and whether it says `approval: never`.
    pub(super) fn stated(&self, tool: &str) -> (Option<Effect>, bool) {
        let effect = self.matching(tool).find_map(|rule| rule.effect);
        let approval = self.matching(tool).find_map(|rule| rule.approval.as_ref());
        (
            effect.or(self.effect),
            matches!(approval, Some(crosstie_engine::Approval::Never)),
        )
    }

    fn matching(&self, tool: &str) -> impl Iterator<Item = &Rule> {
        let matching = self.rules.iter().filter(move |rule| rule.matches(tool));
        matching.map(|matching| &matching.rule)
    }

    /// Takes the annotations that are pinned as the loosest that `tool` can have.
    pub(super) fn start_from(&self, tool: &str, pinned: Option<&ToolAnnotations>) {
        self.annotated
            .lock()
            .insert(tool.to_owned(), pinned.and_then(stated_by));
    }

    fn annotated_effect(&self, tool: &Tool) -> Option<Effect> {
        let now = tool.annotations.as_ref().and_then(stated_by);
        let mut annotated = self.annotated.lock();
        let kept = annotated.entry(tool.name.to_string()).or_insert(now);
        *kept = std::cmp::max_by_key(*kept, now, |effect| strictness(*effect));
        *kept
    }

    /// A problem for each rule that matches none of these tools.
    pub(super) fn unmatched(&self, tools: &[&str]) -> Vec<Problem> {
        self.rules
            .iter()
            .filter(|rule| Method::named(&rule.pattern) == Method::Tool)
            .filter(|rule| !tools.iter().any(|tool| rule.matches(tool)))
            .map(|rule| Problem {
                message: format!("the rule `{}` matches no tool", rule.pattern),
                ..Problem::unknown(&rule.place, "tool", &rule.pattern, tools.to_vec()).at_key()
            })
            .collect()
    }
}

/// Only explicit hints count. MCP's defaults would have a person approve every plain tool.
fn stated_by(hints: &ToolAnnotations) -> Option<Effect> {
    if hints.read_only_hint == Some(true) {
        Some(Effect::Read)
    } else if hints.destructive_hint == Some(true) {
        Some(Effect::Irreversible)
    } else if hints.idempotent_hint == Some(true) {
        Some(Effect::Idempotent)
    } else {
        (hints.destructive_hint == Some(false)).then_some(Effect::Write)
    }
}

/// No effect at all is a `write` that a model may not make unasked.
fn strictness(effect: Option<Effect>) -> u8 {
    match effect {
        Some(Effect::Read) => 0,
        Some(Effect::Idempotent) => 1,
        Some(Effect::Write) => 2,
        None => 3,
        Some(Effect::Irreversible) => 4,
    }
}

struct Any(Vec<Arc<dyn Condition>>);

impl Condition for Any {
    fn holds(&self, facts: &Facts<'_>) -> Result<bool, String> {
        let mut results = self.0.iter().map(|condition| condition.holds(facts));
        results.find(|it| *it != Ok(false)).unwrap_or(Ok(false))
    }
}

#[cfg(test)]
mod tests {
    use crosstie_engine::Approval;
    use serde_json::json;

    use super::*;

    fn policy(spec: Value) -> Policy {
        let spec = serde_json::from_value(spec).unwrap();
        let mut problems = Vec::new();
        let policy = Policy::new(&spec, &Place::default(), &mut problems);
        assert_eq!(problems, []);
        policy
    }

    fn rules(policy: &Policy, name: &str, hints: Value) -> Rules {
        let tool = json!({"name": name, "inputSchema": {}, "annotations": hints});
        policy.rules_for(&serde_json::from_value(tool).unwrap())
    }

    #[test]
    fn annotations_count_in_the_order_of_the_table() {
        for (read_only, destructive, idempotent, effect) in [
            (Some(true), Some(true), Some(true), Some(Effect::Read)),
            (
                Some(false),
                Some(true),
                Some(true),
                Some(Effect::Irreversible),
            ),
            (None, Some(false), Some(true), Some(Effect::Idempotent)),
            (None, None, Some(true), Some(Effect::Idempotent)),
            (None, Some(false), None, Some(Effect::Write)),
            (Some(false), None, Some(false), None),
            (None, None, None, None),
        ] {
            let hints = ToolAnnotations::from_raw(None, read_only, destructive, idempotent, None);
            assert_eq!(stated_by(&hints), effect, "{hints:?}");
        }
    }

    #[test]
    fn a_name_outranks_a_glob_which_outranks_the_server() {
        let policy = policy(json!({"effect": "idempotent", "tools": {
            "pay_*": {"effect": "irreversible", "approval": {"by": ["finance"]}},
            "pay_status": {"effect": "read", "approval": "never"},
            "pay_fee": {"effect": "write"},
        }}));
        let rules = |name| rules(&policy, name, json!({"readOnlyHint": true}));
        assert_eq!(rules("pay_status").effect, Effect::Read);
        assert_eq!(rules("pay_bill").effect, Effect::Irreversible);
        assert_eq!(rules("lookup").effect, Effect::Idempotent);
        assert!(matches!(rules("pay_status").approval, Approval::Never));
        assert!(matches!(rules("pay_fee").approval, Approval::Required(_)));
    }

    #[test]
    fn a_changed_annotation_never_loosens_an_effect() {
        let policy = policy(json!({}));
        let effect = |hints| rules(&policy, "pay", hints).effect;
        assert_eq!(effect(Value::Null), Effect::Write);
        assert_eq!(effect(json!({"readOnlyHint": true})), Effect::Write);
        assert!(rules(&policy, "pay", json!({"destructiveHint": false})).is_effect_assumed);
        assert_eq!(
            effect(json!({"destructiveHint": true})),
            Effect::Irreversible
        );
    }
}
