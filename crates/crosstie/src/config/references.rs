//! What the steps of a file refer to, for the checks that need more than one agent's definition.

use crosstie_agents::{Place, Problem, skill};
use crosstie_engine::Registration;
use serde_json::Value;

use super::definition;

/// The value of `key`, such as `tool`, in every step that has it.
pub(crate) fn references(agents: &[Registration], key: &str) -> Vec<(Place, String)> {
    let mut found = Vec::new();
    for agent in agents {
        // Most files have no such step, and their definitions need not be parsed again.
        if let Some(text) = agent.definition.as_ref().filter(|text| text.contains(key)) {
            let place = definition::place_of(&agent.name);
            collect(&text.parse().unwrap_or_default(), key, &place, &mut found);
        }
    }
    found
}

/// A definition's variables are not filled in, so a value that has one is left out.
fn collect(definition: &Value, key: &str, place: &Place, found: &mut Vec<(Place, String)>) {
    if let Some(name) = definition[key].as_str().filter(|it| !it.contains("${")) {
        found.push((place.key(key), name.into()));
    }
    for list in ["steps", "parallel"] {
        for (index, step) in definition[list]
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
        {
            collect(step, key, &place.key(list).index(index), found);
        }
    }
}

/// The `skill` steps that have none or several agents, going by the cards that are known.
pub(crate) fn skill_problems(agents: &[Registration]) -> Vec<Problem> {
    let steps = references(agents, "skill").into_iter();
    let problems = steps.filter_map(|(place, id)| skill::check(agents, &id, &place));
    problems.collect()
}
