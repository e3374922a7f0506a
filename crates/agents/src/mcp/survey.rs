//! How a server is doing, for the map.

use std::sync::Arc;

use crosstie_engine::map::{PATIENCE, Survey};
use crosstie_engine::{Health, secrets};

use super::server::Server;

/// Has the tools listed again, since only a request shows that a connection is still good.
pub(super) async fn survey(server: Arc<Server>) -> Survey {
    let mut survey = Survey {
        name: server.name.clone(),
        health: Health::Unknown,
        tools: Vec::new(),
    };
    if server.is_personal() {
        return survey;
    }
    server.forget_tools();
    match tokio::time::timeout(PATIENCE, server.session()).await {
        Ok(Ok(session)) => {
            survey.health = Health::Up;
            survey.tools = session.catalog.profiles();
        }
        Ok(Err(error)) => survey.health = Health::Down(secrets::masked(error.for_operator())),
        Err(_still_starting) => {}
    }
    survey
}
