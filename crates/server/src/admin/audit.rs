//! The audit log.

use std::sync::Arc;

use axum::extract::State;
use crosstie_engine::audit::Page;
use schemars::JsonSchema;
use serde::Deserialize;

use super::extract::{Operator, Query, Reply};
use crate::reply::Refusal;
use crate::routes::App;

#[derive(Deserialize, JsonSchema)]
pub(super) struct AuditQuery {
    /// The page begins after the record with this number.
    #[serde(default)]
    after: u64,
}

pub(super) async fn page(
    _: Operator,
    State(app): State<Arc<App>>,
    Query(query): Query<AuditQuery>,
) -> Result<Reply<Page>, Refusal> {
    Ok(Reply(app.engine.audit(query.after).await?))
}
