//! The metrics, with what only an engine knows.

use crosstie_a2a::{ListTasksRequest, TaskState};

use super::Engine;
use crate::store::Read;
use crate::telemetry::metrics::{self, Gauges};
use crate::{Health, View};

impl Engine {
    /// The process's metrics, as text of the type [`metrics::CONTENT_TYPE`]. A store that fails
    /// takes only its own counts away, since that is when the rest is needed most.
    pub async fn metrics(&self) -> String {
        let mut waiting = Vec::new();
        for state in [TaskState::InputRequired, TaskState::AuthRequired] {
            let request = ListTasksRequest {
                status: state,
                page_size: Some(1),
                ..ListTasksRequest::default()
            };
            let listed = self.page(&View::everything(), request, Read::Head).await;
            waiting.extend(listed.map(|(page, _)| (state, page.total)));
        }
        let agents = self.agents();
        let peers = agents.iter().filter_map(|agent| {
            let health = agent.agent.remote()?.sighting().health;
            (health != Health::Unknown).then(|| (agent.name.clone(), health == Health::Up))
        });
        metrics::expose(Gauges {
            agents: agents.iter().map(|agent| agent.name.clone()).collect(),
            running: self.shared.running() as u64,
            waiting,
            peers: peers.collect(),
        })
    }
}
