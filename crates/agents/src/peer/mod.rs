//! Peers: A2A agents on other servers.
//!
//! A peer is a private agent that stands in for the remote one. A delegation to it is an ordinary
//! child task, so progress, questions, cancels, timeouts and retries need nothing of their own.

mod arrivals;
mod belief;
mod brief;
mod errand;
mod follow;
mod inquiry;
mod line;
mod link;
mod proxy;
mod question;
mod spec;
mod trouble;

use std::sync::Arc;

use crosstie_a2a::AgentCard;
use crosstie_engine::{Effect, Registration, Rules};
use futures::future::join_all;

use self::inquiry::Inquiry;
use self::link::Link;
use self::proxy::Proxy;
pub use self::spec::{PeerSpec, QuestionsSpec};
use crate::credentials::Credentials;
use crate::model::Models;
use crate::rules::RuleSpec;
use crate::{Place, Problem, agent};

/// The peers of one configuration. A clone is the same peers.
#[derive(Clone, Default)]
pub struct Peers(Vec<Arc<Link>>);

impl Peers {
    /// Checks the peer `name`, and gives the agent that stands in for it. This contacts nobody.
    pub fn add(
        &mut self,
        name: &str,
        spec: &PeerSpec,
        credentials: &Credentials,
        models: &Models,
        reply_limit: usize,
        problems: &mut Vec<Problem>,
    ) -> Option<Registration> {
        let place = Place::default().key("peers").key(name);
        if !agent::is_name(name) {
            let problem = Problem::new(&place, format!("`{name}` cannot be a peer's name"));
            problems.push(problem.at_key().suggest(agent::NAME_RULE));
        }
        let rule = RuleSpec {
            effect: spec.effect,
            deny: spec.deny.clone(),
            approval: spec.approval.clone(),
        };
        let rule = rule.compile(&place, problems);
        let inquiry = Inquiry::new(name, spec, models, reply_limit, problems);
        let link = Link::new(name, spec, credentials, reply_limit, &place);
        let link = Arc::new(link.map_err(|problem| problems.push(problem)).ok()?);
        self.0.push(Arc::clone(&link));
        let rules = Arc::new(crate::arguments::covering_answers(Rules {
            effect: rule.effect.unwrap_or(Effect::Write),
            is_effect_assumed: rule.effect.is_none(),
            is_open_world: false,
            setting: format!("peers.{name}"),
            deny: rule.deny,
            approval: rule.approval.unwrap_or_default(),
        }));
        Some(Registration {
            name: name.to_owned(),
            card: AgentCard {
                name: name.to_owned(),
                description: spec.description.clone().unwrap_or_default(),
                ..AgentCard::default()
            },
            private: true,
            allow: None,
            definition: None,
            agent: Arc::new(Proxy {
                link,
                rules,
                inquiry,
            }),
        })
    }

    /// Reads every peer's card at once. An error is for the operator: it has the address.
    pub async fn connect(&self) -> Vec<(String, Result<Arc<AgentCard>, String>)> {
        let trials = self.0.iter().map(async |link| {
            let contact = link.discover().await;
            let card = contact.map(|contact| contact.card);
            (link.name.clone(), card.map_err(|it| it.for_operator))
        });
        join_all(trials).await
    }

    /// Keeps every peer's card and health up to date, until it is dropped.
    pub async fn keep_fresh(self) {
        join_all(self.0.iter().map(|link| link.keep_fresh())).await;
    }
}
