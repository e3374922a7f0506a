//! The catalogue at `/agents`: the served agents and the peers, with what they can do.
//!
//! An entry is built field by field and never from a whole card, which has a peer's addresses.

use std::sync::Arc;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use crosstie_a2a::{AgentSkill, Timestamp};
use crosstie_engine::{Health, Registration, Sighting};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::reply::{self, Refusal};
use crate::routes::App;

/// An entry must fit all that is given.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Search {
    /// The id of one of its skills.
    skill: String,
    /// A tag of one of its skills, in any case.
    tag: String,
    /// Words that are all somewhere in its texts, in any case.
    q: String,
}

#[derive(Serialize)]
struct Entry {
    name: String,
    description: String,
    version: String,
    input_modes: Vec<String>,
    output_modes: Vec<String>,
    skills: Vec<Skill>,
    #[serde(flatten)]
    kind: Kind,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Kind {
    Agent {
        url: String,
    },
    Peer {
        health: &'static str,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
        checked_at: Option<Timestamp>,
    },
}

#[derive(Serialize)]
struct Skill {
    id: String,
    name: String,
    description: String,
    tags: Vec<String>,
    examples: Vec<String>,
}

pub(crate) async fn list(
    State(app): State<Arc<App>>,
    search: Result<Query<Search>, QueryRejection>,
    head: axum::http::request::Parts,
) -> Result<Response, Refusal> {
    let identity = app.door.admit(&head).await?;
    let Query(search) =
        search.map_err(|wrong| Refusal::new(StatusCode::BAD_REQUEST, wrong.body_text()))?;
    let base = app.options.public_url.as_str().trim_end_matches('/');
    // Whom we work with is not for the world to see.
    let is_shown = |agent: &&Registration| {
        identity.may_call(agent) && !(agent.private && identity.caller.is_anonymous())
    };
    let agents = app.engine.agents();
    let agents = agents.iter().filter(is_shown);
    let entries = agents.filter_map(|agent| Entry::of(agent, base));
    let entries: Vec<_> = entries.filter(|entry| search.finds(entry)).collect();
    Ok(reply::json(StatusCode::OK, &json!({ "agents": entries })))
}

impl Entry {
    fn of(agent: &Registration, base: &str) -> Option<Self> {
        let kind = match agent.agent.remote() {
            Some(peer) => peer.sighting().into(),
            None if agent.private => return None,
            None => Kind::Agent {
                url: format!("{base}/agents/{}", agent.name),
            },
        };
        let known = agent.known_card();
        let card = known.as_deref().unwrap_or(&agent.card);
        Some(Self {
            name: agent.name.clone(),
            description: card.description.clone(),
            version: card.version.clone(),
            input_modes: card.default_input_modes.clone(),
            output_modes: card.default_output_modes.clone(),
            skills: card.skills.iter().cloned().map(Skill::from).collect(),
            kind,
        })
    }

    fn texts(&self) -> impl Iterator<Item = &String> {
        let of_skills = self.skills.iter().flat_map(|skill| {
            let texts = [&skill.id, &skill.name, &skill.description].into_iter();
            texts.chain(&skill.tags).chain(&skill.examples)
        });
        [&self.name, &self.description].into_iter().chain(of_skills)
    }
}

impl From<Sighting> for Kind {
    fn from(sighting: Sighting) -> Self {
        let (health, reason) = match sighting.health {
            Health::Unknown => ("unknown", None),
            Health::Up => ("up", None),
            Health::Down(reason) => ("down", Some(reason)),
        };
        Self::Peer {
            health,
            reason,
            checked_at: sighting.checked_at,
        }
    }
}

impl From<AgentSkill> for Skill {
    fn from(skill: AgentSkill) -> Self {
        Self {
            id: skill.id,
            name: skill.name,
            description: skill.description,
            tags: skill.tags,
            examples: skill.examples,
        }
    }
}

impl Search {
    fn finds(&self, entry: &Entry) -> bool {
        let (tag, words) = (self.tag.to_lowercase(), self.q.to_lowercase());
        let mut tags = entry.skills.iter().flat_map(|skill| &skill.tags);
        let texts: Vec<_> = entry.texts().map(|text| text.to_lowercase()).collect();
        (self.skill.is_empty() || entry.skills.iter().any(|skill| skill.id == self.skill))
            && (tag.is_empty() || tags.any(|known| known.to_lowercase() == tag))
            && (words.split_whitespace()).all(|word| texts.iter().any(|text| text.contains(word)))
    }
}
