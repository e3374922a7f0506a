//! What an agent says about itself.

use std::collections::HashSet;

use crosstie_a2a::{AgentCapabilities, AgentCard, AgentExtension, AgentSkill};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use super::{AgentSpec, SkillSpec};
use crate::{Place, Problem};

/// Anything. The first two are for clients that compare modes as plain words.
const DEFAULT_MODES: [&str; 3] = ["text/plain", "application/json", "*/*"];

/// An extension of A2A that an agent knows.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Extension")]
pub struct ExtensionSpec {
    /// What callers list to activate it.
    pub uri: String,
    /// How the agent uses it.
    #[serde(default)]
    pub description: String,
    /// Whether a caller that does not activate it is refused.
    #[serde(default)]
    pub required: bool,
    /// Its settings, for the card.
    pub params: Option<Map<String, Value>>,
}

pub(super) fn card(
    name: &str,
    spec: &AgentSpec,
    place: &Place,
    problems: &mut Vec<Problem>,
) -> AgentCard {
    check_modes(&spec.input_modes, &spec.output_modes, place, problems);
    let mut ids = HashSet::new();
    for (index, skill) in spec.skills.iter().enumerate() {
        let place = place.key("skills").index(index);
        check_modes(&skill.input_modes, &skill.output_modes, &place, problems);
        if skill.id.is_empty() || !ids.insert(&skill.id) {
            problems.push(Problem::new(
                &place.key("id"),
                "each skill needs an id of its own",
            ));
        }
    }

    let description = spec.description.as_deref().unwrap_or(name);
    let skills = spec.skills.iter().map(|spec| skill(spec, description));
    let mut skills: Vec<_> = skills.collect();
    if skills.is_empty() {
        skills.push(plain_skill(name, description));
    }
    AgentCard {
        name: name.to_owned(),
        description: description.to_owned(),
        version: spec.version.as_deref().unwrap_or("1.0.0").to_owned(),
        default_input_modes: or_default(&spec.input_modes, &DEFAULT_MODES),
        default_output_modes: or_default(&spec.output_modes, &DEFAULT_MODES),
        skills,
        capabilities: AgentCapabilities {
            extensions: extensions(&spec.extensions, &place.key("extensions"), problems),
            ..AgentCapabilities::default()
        },
        ..AgentCard::default()
    }
}

fn extensions(
    specs: &[ExtensionSpec],
    place: &Place,
    problems: &mut Vec<Problem>,
) -> Vec<AgentExtension> {
    let mut uris = HashSet::new();
    let extensions = specs.iter().enumerate().map(|(index, spec)| {
        let fits_a_list = spec
            .uri
            .bytes()
            .all(|it| it.is_ascii_graphic() && it != b',');
        if !fits_a_list || Url::parse(&spec.uri).is_err() || !uris.insert(&spec.uri) {
            let message =
                "each extension needs a URI of its own, in ASCII without spaces or commas";
            let problem = Problem::new(&place.index(index).key("uri"), message);
            problems.push(problem.suggest("for example `https://example.com/extensions/pay/v1`"));
        }
        AgentExtension {
            uri: spec.uri.clone(),
            description: spec.description.clone(),
            required: spec.required,
            params: spec.params.clone().map(|params| Value::from(params).into()),
        }
    });
    extensions.collect()
}

/// A skill with only the fields that A2A requires.
fn plain_skill(id: &str, description: &str) -> AgentSkill {
    AgentSkill {
        id: id.to_owned(),
        name: id.to_owned(),
        description: description.to_owned(),
        tags: vec![id.to_owned()],
        ..AgentSkill::default()
    }
}

fn skill(spec: &SkillSpec, description: &str) -> AgentSkill {
    let description = spec.description.as_deref().unwrap_or(description);
    AgentSkill {
        name: spec.name.as_ref().unwrap_or(&spec.id).clone(),
        tags: or_default(&spec.tags, &[&spec.id]),
        examples: spec.examples.clone(),
        input_modes: spec.input_modes.clone(),
        output_modes: spec.output_modes.clone(),
        ..plain_skill(&spec.id, description)
    }
}

fn or_default(given: &[String], default: &[&str]) -> Vec<String> {
    match given {
        [] => default.iter().map(ToString::to_string).collect(),
        _ => given.to_vec(),
    }
}

fn check_modes(input: &[String], output: &[String], place: &Place, problems: &mut Vec<Problem>) {
    for (key, modes) in [("input_modes", input), ("output_modes", output)] {
        for (index, mode) in modes.iter().enumerate() {
            if !mode.contains('/') {
                let message = format!("`{mode}` is not a media type");
                let problem = Problem::new(&place.key(key).index(index), message);
                problems.push(problem.suggest("write one such as `text/plain` or `image/*`"));
            }
        }
    }
}
