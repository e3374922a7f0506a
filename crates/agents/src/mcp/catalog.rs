//! The tools that a server listed, each with its rules.

use std::sync::Arc;

use crosstie_engine::map::ToolProfile;
use crosstie_engine::{Effect, ExportedTool, Rules};
use indexmap::IndexMap;
use rmcp::model::Tool;
use serde_json::{Value, json};

use super::Listed;
use super::arguments::Schema;
use super::method::Method;
use super::pinning::Standings;
use super::policy::Policy;
use crate::{Place, Problem};

/// In an output schema, fastmcp's mark that it put the real result under `result`.
const WRAP_MARK: &str = "x-fastmcp-wrap-result";

const CHANGED: &str = "it has changed since it was pinned, and these arguments do not fit it now; \
                       `crosstie trust` shows the change";

pub(super) struct Catalog {
    tools: IndexMap<String, Entry>,
    unmatched_rules: Vec<Problem>,
}

struct Entry {
    tool: Tool,
    rules: Arc<Rules>,
    schema: Schema,
    wraps_result: bool,
    is_withheld: bool,
}

impl Entry {
    fn description(&self) -> String {
        let description = self.tool.description.as_deref();
        let description = description.or(self.tool.title.as_deref());
        description.unwrap_or_default().to_owned()
    }
}

impl Catalog {
    pub(super) fn new(listed: Vec<Tool>, policy: &Policy, standings: &Standings) -> Self {
        let mut tools = IndexMap::new();
        let is_callable = |tool: &Tool| Method::named(&tool.name) == Method::Tool;
        for tool in listed.into_iter().filter(is_callable) {
            let mark = tool.output_schema.as_ref().and_then(|it| it.get(WRAP_MARK));
            let standing = standings.get(&*tool.name);
            let pinned = standing.and_then(|it| it.annotations.as_ref());
            if standing.is_some() {
                policy.start_from(&tool.name, pinned);
            }
            let mut rules = policy.rules_for(&tool);
            rules.is_open_world |= pinned.is_some_and(|it| it.open_world_hint == Some(true));
            let entry = Entry {
                rules: Arc::new(rules),
                is_withheld: standing.is_some_and(|it| it.is_withheld),
                wraps_result: mark == Some(&Value::Bool(true)),
                schema: Schema::new(tool.input_schema.clone()),
                tool,
            };
            tools.entry(entry.tool.name.to_string()).or_insert(entry);
        }
        let names: Vec<_> = tools.keys().map(String::as_str).collect();
        Self {
            unmatched_rules: policy.unmatched(&names),
            tools,
        }
    }

    /// The rules for a call, or why it cannot be made. A model may read why, so that holds no word
    /// of a tool that is withheld.
    pub(super) fn admit(&self, tool: &str, arguments: &Value) -> Result<Arc<Rules>, String> {
        let Some(entry) = self.tools.get(tool) else {
            let known = self.trusted().map(|entry| &*entry.tool.name);
            return Err(Problem::unknown(&Place::default(), "tool", tool, known).to_string());
        };
        // The rule may be a guard with a typo, and meant for this very tool.
        if let Some(problem) = self.unmatched_rules.first()
            && entry.rules.effect != Effect::Read
        {
            let problem = match self.trusted().count() == self.tools.len() {
                true => problem.to_string(),
                false => problem.message.clone(),
            };
            return Err(format!(
                "only `read` tools run until this rule is mended: {problem}"
            ));
        }
        match entry.schema.check(tool, arguments) {
            Err(_) if entry.is_withheld => return Err(CHANGED.into()),
            checked => checked?,
        }
        Ok(entry.rules.clone())
    }

    /// Whether a tool is new or has changed since its server was pinned.
    pub(super) fn withholds(&self, tool: &str) -> bool {
        self.tools.get(tool).is_some_and(|entry| entry.is_withheld)
    }

    /// A tool that callers may pick.
    pub(super) fn exported(&self, tool: &str) -> Option<ExportedTool> {
        let entry = self.tools.get(tool).filter(|entry| !entry.is_withheld)?;
        (!super::is_reserved(tool)).then(|| ExportedTool {
            input_schema: entry.tool.input_schema.clone(),
            may_wait: entry.rules.is_guarded() || !entry.rules.effect.is_repeatable(),
        })
    }

    pub(super) fn wraps_result(&self, tool: &str) -> bool {
        self.tools.get(tool).is_some_and(|entry| entry.wraps_result)
    }

    /// Those that are as they were pinned.
    fn trusted(&self) -> impl Iterator<Item = &Entry> + Clone {
        self.tools.values().filter(|entry| !entry.is_withheld)
    }

    pub(super) fn listed(&self) -> Vec<Listed> {
        let listed = self.trusted().map(|entry| Listed {
            name: entry.tool.name.to_string(),
            description: entry.description(),
            input_schema: entry.tool.input_schema.clone(),
            definition: json!(entry.tool),
            rules: entry.rules.clone(),
        });
        listed.collect()
    }

    pub(super) fn profiles(&self) -> Vec<ToolProfile> {
        let profiles = self.tools.iter().map(|(name, entry)| ToolProfile {
            name: name.clone(),
            description: entry.description(),
            effect: entry.rules.effect,
            is_effect_assumed: entry.rules.is_effect_assumed,
            needs_approval: entry.rules.asks_for_approval(),
            is_withheld: entry.is_withheld,
        });
        profiles.collect()
    }

    pub(super) fn effects(&self) -> Vec<(String, Effect)> {
        let tools = self.tools.iter();
        tools
            .map(|(name, entry)| (name.clone(), entry.rules.effect))
            .collect()
    }

    pub(super) fn assumed(&self) -> Vec<String> {
        let tools = self
            .tools
            .iter()
            .filter(|(_, entry)| entry.rules.is_effect_assumed);
        tools.map(|(name, _)| name.clone()).collect()
    }

    pub(super) fn unmatched_rules(&self) -> &[Problem] {
        &self.unmatched_rules
    }
}
