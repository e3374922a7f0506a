//! Signing in with a link or a key, asking who is signed in, and signing out.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use crosstie_a2a::jsonrpc;
use crosstie_engine::Caller;
use serde::Deserialize;
use serde_json::json;

use super::session::{Session, issuers};
use super::{guard, link, oidc};
use crate::reply::{self, Refusal};
use crate::routes::App;
use crate::{admin, body};

/// Anyone may send this much. It holds the longest token.
const LARGEST_BODY: usize = 64 * 1024;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Credential {
    /// From a one-time link.
    Ticket(String),
    /// A key, a token or the operator token.
    Key(String),
}

/// Says who is signed in, and what ways there are to sign in.
pub(super) async fn show(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let session = Session::of(&app, &headers).await?.map(|session| {
        json!({
            "id": session.caller.id,
            "roles": session.caller.roles,
            "name": session.name,
            "is_operator": session.caller == Caller::operator(),
            "sends_as": admin::sender(&app.options).id,
            "csrf_token": session.csrf_token(),
            "version": env!("CARGO_PKG_VERSION"),
        })
    });
    let ways = json!({
        "session": session,
        "has_auth": app.options.auth.is_some(),
        "providers": oidc::providers(&app.options),
    });
    Ok(reply::json(StatusCode::OK, &ways))
}

pub(super) async fn begin(State(app): State<Arc<App>>, sent: Body) -> Result<Response, Refusal> {
    let sent = body::read(sent, &app.options, LARGEST_BODY, 0).await?;
    let (options, issuers) = (&app.options, issuers(&app.options));
    let proven = match jsonrpc::read_object::<Credential>(&sent)? {
        Credential::Ticket(ticket) => link::spend(options, &ticket).await.map(|it| (it, None)),
        Credential::Key(key) => app.door.prove(key.trim(), issuers).await,
    };
    let (proof, latest) = proven.inspect_err(Refusal::count)?;
    let cookie = Session::begin(&app.options, proof, None, latest).await?;
    Ok((StatusCode::NO_CONTENT, [cookie]).into_response())
}

pub(super) async fn end(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let session = guard::signed_in(&app, &headers).await?;
    guard::check_token(&session, &headers)?;
    let cookie = session.end(&app.options).await?;
    Ok((StatusCode::NO_CONTENT, [cookie]).into_response())
}
