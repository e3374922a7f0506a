//! The agents that an engine has, and the older definitions that its tasks still need.

use std::sync::Arc;

use dashmap::DashMap;
use foldhash::HashMap;

use crate::id::Fingerprint;
use crate::store::{Store, StoreError};
use crate::{Agent, Compiler, Registration};

pub(crate) struct Roster {
    agents: Arc<[Registration]>,
    /// For each name, the place in `agents` and the id of the definition.
    by_name: HashMap<String, (usize, Option<Arc<str>>)>,
    compiler: Option<Arc<dyn Compiler>>,
    older: DashMap<Arc<str>, Arc<dyn Agent>>,
}

impl Roster {
    /// Stores the definitions first, so that no task can refer to one that is not there.
    pub(crate) async fn open(
        agents: Vec<Registration>,
        compiler: Option<Arc<dyn Compiler>>,
        store: &dyn Store,
    ) -> Result<Self, StoreError> {
        let mut by_name = HashMap::default();
        let mut definitions = Vec::new();
        for (place, agent) in agents.iter().enumerate() {
            let id = agent.definition.as_ref().map(|definition| {
                let hash = Fingerprint::default().with(&agent.name).with(definition);
                let id = hex::encode(hash.finish::<12>());
                definitions.push((id.clone(), definition.clone()));
                id.into()
            });
            by_name.insert(agent.name.clone(), (place, id));
        }
        store.put_definitions(definitions).await?;
        Ok(Self {
            agents: agents.into(),
            by_name,
            compiler,
            older: DashMap::new(),
        })
    }

    pub(crate) fn all(&self) -> &Arc<[Registration]> {
        &self.agents
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Registration> {
        self.by_name
            .get(name)
            .map(|(place, _)| &self.agents[*place])
    }

    /// The id of the definition that a new task of this agent begins with.
    pub(crate) fn definition_id(&self, name: &str) -> Option<Arc<str>> {
        self.by_name.get(name)?.1.clone()
    }

    /// The agent as it was when a task began, or why it cannot be had here.
    pub(super) async fn agent(
        &self,
        name: &str,
        definition: Option<&Arc<str>>,
        store: &dyn Store,
    ) -> Result<Result<Arc<dyn Agent>, String>, StoreError> {
        let Some((place, current)) = self.by_name.get(name) else {
            return Ok(Err(format!("there is no longer an agent named {name}")));
        };
        if definition.is_none() && current.is_some() {
            // Its journal means nothing to an agent of another kind, which would begin again.
            return Ok(Err(format!(
                "{name} was not in the configuration's `agents` when it began, and now is"
            )));
        }
        let Some(id) = definition.filter(|id| Some(*id) != current.as_ref()) else {
            return Ok(Ok(Arc::clone(&self.agents[*place].agent)));
        };
        if let Some(agent) = self.older.get(id) {
            return Ok(Ok(Arc::clone(&agent)));
        }
        let (Some(text), Some(compiler)) =
            (store.definition(id.to_string()).await?, &self.compiler)
        else {
            return Ok(Err(format!(
                "the definition of {name} that it began with cannot be loaded"
            )));
        };
        Ok(compiler.compile(name, &text).inspect(|agent| {
            self.older.insert(Arc::clone(id), Arc::clone(agent));
        }))
    }
}
