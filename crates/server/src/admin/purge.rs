//! Deleting finished tasks.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use crosstie_a2a::Error;
use crosstie_engine::TaskId;
use crosstie_engine::store::Purged;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::{Body, Operator, Reply};
use crate::reply::Refusal;
use crate::routes::App;

/// What to purge. It has either `task` or `older_than_seconds`.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PurgeRequest {
    /// The root of one tree. If the tree must be kept, the refusal says why.
    pub task: Option<String>,
    /// Every tree whose last task ended at least this long ago.
    pub older_than_seconds: Option<u32>,
    /// Of those, only the ones that began with this agent.
    pub agent: Option<String>,
    /// The `next` of the step before.
    pub from: Option<TaskId>,
    /// Count the tasks, and delete nothing.
    pub dry_run: bool,
}

pub(super) async fn step(
    _: Operator,
    State(app): State<Arc<App>>,
    Body(request): Body<PurgeRequest>,
) -> Result<Reply<Purged>, Refusal> {
    let PurgeRequest {
        agent,
        from,
        dry_run,
        ..
    } = request;
    let purged = match (request.task, request.older_than_seconds) {
        (Some(task), None) if agent.is_none() && from.is_none() => {
            app.engine.purge_tree(&task, dry_run).await
        }
        (None, Some(seconds)) => {
            let age = Duration::from_secs(seconds.into());
            app.engine.purge(age, agent, from, dry_run).await
        }
        _ => Err(Error::invalid_field(
            "task",
            "give either this alone, or `older_than_seconds`",
        )),
    };
    Ok(Reply(purged?))
}
