//! How MCP servers and peers differ from their pins.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use crosstie_a2a::Error;
use crosstie_engine::Caller;
use crosstie_engine::trust::Difference;
use schemars::JsonSchema;
use serde::Deserialize;

use super::extract::{Operator, Path, Reply};
use crate::reply::Refusal;
use crate::routes::App;

#[derive(Deserialize, JsonSchema)]
pub(super) struct DifferencePath {
    /// The `digest` of the difference.
    digest: String,
}

pub(super) async fn differences(
    _: Operator,
    State(app): State<Arc<App>>,
) -> Reply<Vec<Difference>> {
    Reply(app.options.trust.differences().await)
}

pub(super) async fn accept(
    _: Operator,
    State(app): State<Arc<App>>,
    Path(DifferencePath { digest }): Path<DifferencePath>,
) -> Result<Reply<Difference>, Refusal> {
    let accepted = app.options.trust.accept(&digest, &Caller::operator()).await;
    accepted.map_err(Error::from)?.map(Reply).ok_or_else(|| {
        let message = "that is not how anything differs from its pin now; look again";
        Refusal::new(StatusCode::CONFLICT, message)
    })
}
