//! An agent's definition: its part of the file, as it is stored with its tasks.
//!
//! `${NAME}` stays unexpanded, so no secret is stored. Schema files are inlined, so a task keeps
//! the schemas that it began with.

use std::path::Path;
use std::sync::Arc;

use crosstie_agents::agent::{AgentSpec, Names, Resources};
use crosstie_agents::expr::Environment;
use crosstie_agents::{Place, Problem};
use crosstie_engine::{Agent, Compiler, Registration, secrets};
use serde_json::Value;

use super::document::Document;
use super::reader::Reading;
use super::secrets::{is_reference, says_secret};

/// Stands for a secret in a stored definition.
const WITHHELD: &str = "${SECRET_THAT_WAS_WRITTEN_HERE}";

/// Builds the agent `name`, or notes why it cannot be built.
pub(super) fn build(
    name: &str,
    definition: &Value,
    resources: &Resources,
    names: Option<Names<'_>>,
    reading: &Reading<'_>,
) -> Option<Registration> {
    let spec: AgentSpec = reading.read(definition, &place_of(name))?;
    Some(Registration {
        definition: Some(stored(definition)),
        ..reading.check(|problems| spec.compile(name, resources, names, problems))?
    })
}

/// What is written out and may be a secret is left out. A rebuilt agent takes it from today's file.
fn stored(definition: &Value) -> String {
    let mut definition = definition.clone();
    let is_reference = |value: &Value| value.as_str().is_some_and(is_reference);
    if let Some(Value::Object(headers)) = definition.get_mut("headers") {
        headers.retain(|name, value| {
            let is_plain = |text: &str| text.contains("${") && !secrets::are_in(text);
            is_reference(value) || !says_secret(name) && value.as_str().is_some_and(is_plain)
        });
    }
    if let Some(Value::Object(env)) = definition.get_mut("env") {
        let written = env
            .iter_mut()
            .filter(|(name, value)| says_secret(name) && !is_reference(value));
        written.for_each(|(_, value)| *value = WITHHELD.into());
    }
    withhold(&mut definition);
    definition.to_string()
}

fn withhold(value: &mut Value) {
    match value {
        Value::String(text) if secrets::are_in(&*text) => *text = WITHHELD.into(),
        Value::Array(elements) => elements.iter_mut().for_each(withhold),
        Value::Object(entries) => entries.values_mut().for_each(withhold),
        _ => {}
    }
}

/// Puts in each withheld place what `today` has there. Where it has nothing, the name stays unset.
fn restore(value: &mut Value, today: &Value) {
    match value {
        Value::String(text) if text == WITHHELD && !today.is_null() => *value = today.clone(),
        Value::Array(elements) => {
            (elements.iter_mut().enumerate()).for_each(|(index, it)| restore(it, &today[index]));
        }
        Value::Object(entries) => entries
            .iter_mut()
            .for_each(|(key, it)| restore(it, &today[key])),
        _ => {}
    }
}

pub(super) fn place_of(name: &str) -> Place {
    Place::default().key("agents").key(name)
}

/// Replaces the path of each schema file in an agent, or in its steps, with the schema.
pub(super) fn inline_schemas(
    value: &mut Value,
    place: &Place,
    folder: &Path,
    reading: &Reading<'_>,
) {
    for (key, value) in value.as_object_mut().into_iter().flatten() {
        let place = place.key(key);
        match (key.as_str(), &mut *value) {
            ("input_schema" | "output_schema" | "schema", Value::String(_)) => {
                let path: String = reading.read(value, &place).unwrap_or_default();
                *value = read_schema(&folder.join(path), &place).unwrap_or_else(|problem| {
                    reading.note(problem);
                    Value::Bool(true)
                });
            }
            ("steps" | "parallel", Value::Array(steps)) => {
                for (index, step) in steps.iter_mut().enumerate() {
                    inline_schemas(step, &place.index(index), folder, reading);
                }
            }
            _ => {}
        }
    }
}

fn read_schema(path: &Path, place: &Place) -> Result<Value, Problem> {
    let advice = "a schema's path is relative to the configuration file";
    let mut schema = Document::read(path, advice).map_err(|error| {
        let mistake = &error.mistakes[0];
        let line = mistake
            .line
            .map(|line| format!(":{line}"))
            .unwrap_or_default();
        Problem {
            suggestion: mistake.suggestion.clone(),
            ..Problem::new(
                place,
                format!("{}{line}: {}", mistake.file, mistake.message),
            )
        }
    })?;
    escape(&mut schema.value);
    Ok(schema.value)
}

/// In a schema file, `${` is only text.
fn escape(value: &mut Value) {
    match value {
        Value::String(text) => *text = text.replace("${", "$${"),
        Value::Array(elements) => elements.iter_mut().for_each(escape),
        Value::Object(entries) => entries.values_mut().for_each(escape),
        _ => {}
    }
}

/// Builds agents from stored definitions, with today's environment and resources.
pub(super) struct Rebuilder {
    pub(super) environment: Environment,
    /// The `agents` of today's file.
    pub(super) today: Value,
    pub(super) resources: Arc<Resources>,
}

impl Compiler for Rebuilder {
    fn compile(&self, name: &str, definition: &str) -> Result<Arc<dyn Agent>, String> {
        let mut definition = serde_json::from_str(definition).map_err(|error| error.to_string())?;
        restore(&mut definition, &self.today[name]);
        let reading = Reading::new(&self.environment, None);
        let built = build(name, &definition, &self.resources, None, &reading);
        let problems = reading.finish();
        match built {
            Some(built) if problems.is_empty() => Ok(built.agent),
            _ => {
                let problems: Vec<_> = problems
                    .into_iter()
                    .map(|problem| problem.message)
                    .collect();
                Err(format!(
                    "the definition of {name} that it began with no longer works: {}",
                    problems.join("; ")
                ))
            }
        }
    }
}
