//! Turns a spec into a program, and finds what is wrong with it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crosstie_engine::{Effect, Rules};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::http::Address;
use super::{Calls, Command, Home, Http, Program, Transport};
use crate::agent::{AgentSpec, Names, Reach, Resources};
use crate::arguments;
use crate::rules::RuleSpec;
use crate::{Place, Problem};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60 * 60);
const DEFAULT_PROCESSES: u32 = 16;
const DEFAULT_REQUESTS: u32 = 64;

/// What an agent's stored definitions take from today's, which is the first to be built.
#[derive(Default)]
pub struct Today {
    slots: Mutex<HashMap<String, Slots>>,
    /// Those of the configuration before.
    earlier_slots: HashMap<String, Slots>,
    addresses: Mutex<HashMap<String, Address>>,
    /// The same for every configuration.
    pub home: Arc<Home>,
}

#[derive(Clone)]
struct Slots {
    concurrency: u32,
    permits: Arc<Semaphore>,
}

impl Today {
    /// For the next configuration, in which the runs that are under way still take up their slots.
    pub fn successor(&self) -> Self {
        Self {
            earlier_slots: self.slots.lock().clone(),
            home: self.home.clone(),
            ..Self::default()
        }
    }

    fn slots(&self, agent: &str, concurrency: u32) -> Arc<Semaphore> {
        let new = || match self.earlier_slots.get(agent) {
            Some(earlier) if earlier.concurrency == concurrency => earlier.clone(),
            _ => Slots {
                concurrency,
                permits: Arc::new(Semaphore::new(concurrency as usize)),
            },
        };
        let mut slots = self.slots.lock();
        Arc::clone(&slots.entry(agent.into()).or_insert_with(new).permits)
    }

    /// A stored definition lacks the headers that were written out in the file.
    fn complete(&self, agent: &str, address: Address) -> Address {
        let mut addresses = self.addresses.lock();
        let today = addresses.entry(agent.into());
        let today = today.or_insert_with(|| address.clone());
        address.with_headers_of(today)
    }
}

impl Program {
    pub(crate) fn compile(
        spec: &AgentSpec,
        name: &str,
        resources: &Resources,
        names: Option<Names<'_>>,
        place: &Place,
        problems: &mut Vec<Problem>,
    ) -> Option<Self> {
        let rules = Arc::new(rules(spec, place, problems));
        let today = &resources.programs;
        let calls = (!spec.tools.is_empty() || !spec.delegates.is_empty()).then(|| Calls {
            reach: Reach::compile(spec, names, place, problems),
            home: today.home.clone(),
        });
        let (transport, concurrency) = match &spec.http {
            Some(url) => {
                let address = Address::new(url, spec, &resources.credentials, place);
                let http = address.map(|address| Http::new(today.complete(name, address)));
                (http.map(Transport::Http), DEFAULT_REQUESTS)
            }
            None => {
                let command = Command::new(spec, &resources.folder, place);
                (command.map(Transport::Command), DEFAULT_PROCESSES)
            }
        };
        Some(Self {
            name: name.to_owned(),
            transport: transport.map_err(|problem| problems.push(problem)).ok()?,
            rules,
            calls,
            slots: today.slots(name, spec.concurrency.map_or(concurrency, Into::into)),
            timeout: spec.timeout.map_or(DEFAULT_TIMEOUT, Into::into),
            reply_limit: resources.reply_limit,
            has_events: spec.events == Some(true),
            is_checked: spec.output_schema.is_some(),
        })
    }
}

fn rules(spec: &AgentSpec, place: &Place, problems: &mut Vec<Problem>) -> Rules {
    let rule = RuleSpec {
        effect: spec.effect,
        deny: spec.deny.clone(),
        approval: spec.approval.clone(),
    };
    let rule = rule.compile(place, problems);
    arguments::covering_answers(Rules {
        is_open_world: false,
        deny: rule.deny,
        approval: rule.approval.unwrap_or_default(),
        is_effect_assumed: rule.effect.is_none(),
        setting: place.to_string(),
        ..Rules::new(rule.effect.unwrap_or(Effect::Write))
    })
}
