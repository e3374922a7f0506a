//! Finding the one agent or peer that offers a skill.

use crosstie_a2a::{Json, Message};
use crosstie_engine::{Content, Context, Failure, Health, Registration, SKILL_KEY};
use futures::future::join_all;
use serde_json::json;

use crate::{Place, Problem};

/// Why a skill has no one agent.
enum NoChoice {
    /// The skills that are offered.
    Nobody(Vec<String>),
    /// The agents that offer it.
    Several(Vec<String>),
    /// Nobody is known to offer it, and these peers have not shown a card.
    Unseen(Vec<String>),
}

fn choose<'a>(agents: &'a [Registration], skill: &str) -> Result<&'a str, NoChoice> {
    let (mut offering, mut unseen, mut offered) = (Vec::new(), Vec::new(), Vec::new());
    for agent in agents {
        match agent.known_card() {
            Some(card) if card.skills.iter().any(|it| it.id == skill) => offering.push(&agent.name),
            Some(card) => offered.extend(card.skills.iter().map(|it| it.id.clone())),
            None => unseen.push(agent.name.clone()),
        }
    }
    match offering[..] {
        [only] => Ok(only),
        [] if unseen.is_empty() => Err(NoChoice::Nobody(offered)),
        [] => Err(NoChoice::Unseen(unseen)),
        _ => Err(NoChoice::Several(offering.into_iter().cloned().collect())),
    }
}

impl NoChoice {
    fn problem(&self, skill: &str, place: &Place) -> Problem {
        match self {
            Self::Nobody(offered) => {
                Problem::unknown(place, "skill", skill, offered.iter().map(String::as_str))
            }
            Self::Several(agents) => {
                let agents = agents.join(" and ");
                Problem::new(place, format!("the skill `{skill}` is offered by {agents}"))
                    .suggest("name one of them with `agent`")
            }
            Self::Unseen(peers) => {
                let peers = peers.join(" or ");
                let message = format!(
                    "nobody is known to offer the skill `{skill}`, \
                     and no card could be read from peer {peers}"
                );
                Problem::new(place, message)
            }
        }
    }
}

/// What is wrong with the `skill` at `place`, as far as the cards that are known can tell.
pub fn check(agents: &[Registration], skill: &str, place: &Place) -> Option<Problem> {
    match choose(agents, skill) {
        Ok(_) | Err(NoChoice::Unseen(_)) => None,
        Err(wrong) => Some(wrong.problem(skill, place)),
    }
}

/// Hands work to whoever offers `skill`. The choice is journaled, because cards change.
pub(crate) async fn delegate(
    task: &Context,
    skill: &str,
    message: Message,
) -> Result<Content, Failure> {
    let choice = task.step(&format!("find the skill {skill}"), async |task| {
        find(task.agents(), skill).await.map(Content::from)
    });
    let agent = choice.await?.text();
    let message = Message {
        metadata: Some(Json::from(json!({ SKILL_KEY: skill }))),
        ..message
    };
    task.delegate_message(&agent, message).await
}

async fn find<'a>(agents: &'a [Registration], skill: &str) -> Result<&'a str, Failure> {
    let peers = || agents.iter().filter_map(|agent| agent.agent.remote());
    // The choice must not depend on which peer was quickest after a start.
    let untried = peers().filter(|peer| peer.sighting().health == Health::Unknown);
    join_all(untried.map(|peer| peer.look())).await;
    // A peer that is down delays only the steps that nobody else can take.
    if let Err(NoChoice::Nobody(_) | NoChoice::Unseen(_)) = choose(agents, skill) {
        join_all(peers().map(|peer| peer.look())).await;
    }
    choose(agents, skill).map_err(|wrong| {
        let reason = wrong.problem(skill, &Place::default()).to_string();
        match wrong {
            NoChoice::Unseen(_) => Failure::transient(reason),
            NoChoice::Nobody(_) | NoChoice::Several(_) => Failure::permanent(reason),
        }
    })
}
