//! Agents in which a language model picks among tools and delegates.
//!
//! `run` is the loop. Each turn of it is one journaled call, which holds only the reply: the
//! transcript is put together again on a replay. Only `provider` knows the wire formats.

mod agent;
mod answerer;
mod files;
mod functions;
mod memory;
mod provider;
mod run;
mod spec;
mod transcript;
mod turn;

use std::sync::Arc;

use indexmap::IndexMap;

pub(crate) use self::agent::ModelAgent;
pub(crate) use self::answerer::Answerer;
pub use self::functions::name as function_name;
use self::provider::Model;
pub use self::spec::{BudgetSpec, MemorySpec, ModelSpec, Provider};
use crate::{Place, Problem};

/// The default limit on the turns of one task.
pub const DEFAULT_TURN_LIMIT: usize = 25;

/// The models of one configuration.
#[derive(Default)]
pub struct Models(IndexMap<String, Option<Arc<Model>>>);

impl Models {
    /// Checks one entry of the `models` section. This contacts nobody. Without a `spec` only the
    /// name is kept, so that an entry with a mistake does not make its agents look wrong too.
    pub fn add(&mut self, name: &str, spec: Option<ModelSpec>, problems: &mut Vec<Problem>) {
        let place = Place::default().key("models").key(name);
        let model = spec.and_then(|spec| {
            let model = Model::new(name, spec, &place);
            model.map_err(|problem| problems.push(problem)).ok()
        });
        self.0.insert(name.to_owned(), model.map(Arc::new));
    }

    fn find(&self, name: &str, place: &Place, problems: &mut Vec<Problem>) -> Option<Arc<Model>> {
        if !self.0.contains_key(name) {
            let problem = Problem::unknown(place, "model", name, self.0.keys().map(String::as_str));
            problems.push(match self.0.is_empty() {
                true => problem.suggest("`model` names an entry of the `models` section; add one"),
                false => problem,
            });
        }
        self.0.get(name)?.clone()
    }
}
