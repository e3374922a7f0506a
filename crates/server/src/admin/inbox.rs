//! What waits for a person, and rulings on it.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use crosstie_a2a::{Error, Json};
use crosstie_engine::{InboxDigest, Item, ItemId, ItemReport, RulingError, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::{Approver, Body, Path, Query, Reply};
use crate::reply::Refusal;
use crate::routes::App;

/// What goes with a ruling.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RulingRequest {
    /// Why, for the record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// For `settle`: the data of the call's result, which may be `null`.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub result: Option<Json>,
}

fn present<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(deserializer).map(Some)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DigestQuery {
    /// The most items; 100 when absent.
    limit: Option<usize>,
    /// The `revision` of an earlier reply. While it is current, the reply is `null`.
    unless: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ItemPath {
    /// The item.
    id: ItemId,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct RulingPath {
    /// The item.
    id: ItemId,
    /// One of the item's ways out.
    verdict: WayOut,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum WayOut {
    Approve,
    Deny,
    Retry,
    Settle,
}

pub(super) async fn list(
    Approver(caller): Approver,
    State(app): State<Arc<App>>,
) -> Result<Reply<Vec<Item>>, Refusal> {
    Ok(Reply(app.engine.inbox(&caller).await?))
}

pub(super) async fn digest(
    Approver(caller): Approver,
    State(app): State<Arc<App>>,
    Query(DigestQuery { limit, unless }): Query<DigestQuery>,
) -> Result<Reply<Option<InboxDigest>>, Refusal> {
    let digest = app
        .engine
        .inbox_digest(&caller, limit.unwrap_or(100), unless.as_deref());
    Ok(Reply(digest.await?))
}

pub(super) async fn show(
    Approver(caller): Approver,
    State(app): State<Arc<App>>,
    Path(ItemPath { id }): Path<ItemPath>,
) -> Result<Reply<ItemReport>, Refusal> {
    let report = app.engine.item(&caller, id).await;
    report.map(Reply).map_err(refusal)
}

pub(super) async fn rule(
    Approver(caller): Approver,
    State(app): State<Arc<App>>,
    Path(RulingPath { id, verdict }): Path<RulingPath>,
    Body(RulingRequest { reason, result }): Body<RulingRequest>,
) -> Result<Reply<Item>, Refusal> {
    let verdict = match (verdict, result) {
        (WayOut::Approve, None) => Verdict::Approve,
        (WayOut::Deny, None) => Verdict::Deny,
        (WayOut::Retry, None) => Verdict::Retry,
        (WayOut::Settle, Some(result)) => Verdict::Settle(result),
        _ => {
            let problem = "is required for settle, and only for settle";
            return Err(Error::invalid_field("result", problem).into());
        }
    };
    let ruled = app.engine.rule(&caller, id, verdict, reason).await;
    ruled.map(Reply).map_err(refusal)
}

fn refusal(error: RulingError) -> Refusal {
    match error {
        RulingError::Failed(error) => error.into(),
        RulingError::OwnTask => Refusal::new(StatusCode::FORBIDDEN, error.to_string()),
        RulingError::NotFound(_) => Refusal::new(StatusCode::NOT_FOUND, error.to_string()),
        RulingError::Closed(_) | RulingError::WrongVerdict(_) => {
            Refusal::new(StatusCode::CONFLICT, error.to_string())
        }
    }
}
