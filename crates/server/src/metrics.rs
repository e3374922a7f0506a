//! Prometheus metrics.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use crosstie_engine::Engine;
use crosstie_engine::telemetry::metrics::CONTENT_TYPE;

use crate::admin::Operator;
use crate::routes::App;

pub(crate) const PATH: &str = "/metrics";

/// The metrics and nothing else, without credentials, for an address of their own.
pub fn metrics_router(engine: Engine) -> Router {
    let scrape = get(async |State(engine): State<Engine>| respond(&engine).await);
    Router::new()
        .route(&format!("{PATH}/"), scrape.clone())
        .route(PATH, scrape)
        .with_state(engine)
}

pub(crate) async fn for_operator(_: Operator, State(app): State<Arc<App>>) -> Response {
    respond(&app.engine).await
}

async fn respond(engine: &Engine) -> Response {
    let headers = [(header::CONTENT_TYPE, CONTENT_TYPE)];
    (headers, engine.metrics().await).into_response()
}
