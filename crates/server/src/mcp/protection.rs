//! The endpoint as an OAuth protected resource (RFC 9728), and pages that must not call it.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use serde_json::json;
use url::Url;

use super::PATH;
use crate::auth::Identity;
use crate::reply::{self, Refusal};
use crate::routes::App;
use crate::{Options, is_local_host};

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

/// The RFC puts the resource's path after the well-known one. Clients also try without it.
pub(crate) fn metadata_routes(options: &Options) -> Vec<(String, MethodRouter<Arc<App>>)> {
    let paths = BTreeSet::from([resource_path(options), PATH.into(), String::new()]);
    let route = |path| (format!("{WELL_KNOWN}{path}"), get(metadata));
    paths.into_iter().map(route).collect()
}

fn resource_path(options: &Options) -> String {
    format!("{}{PATH}", options.public_path())
}

fn origin(options: &Options) -> String {
    options.public_url.origin().ascii_serialization()
}

/// In the order of the configuration, since clients take the first.
fn issuers(options: &Options) -> Vec<&str> {
    let mut seen = BTreeSet::new();
    let issuers = options.auth.iter().flat_map(|auth| &auth.issuers);
    let issuers = issuers.map(|it| it.issuer.as_str());
    issuers.filter(|issuer| seen.insert(*issuer)).collect()
}

async fn metadata(State(app): State<Arc<App>>) -> Result<Response, Refusal> {
    let issuers = issuers(&app.options);
    if issuers.is_empty() {
        let message = "this server has no authorization server (auth.jwt)";
        return Err(Refusal::new(StatusCode::NOT_FOUND, message));
    }
    let metadata = json!({
        "resource": format!("{}{}", origin(&app.options), resource_path(&app.options)),
        "authorization_servers": issuers,
        "bearer_methods_supported": ["header"],
    });
    Ok(reply::json(StatusCode::OK, &metadata))
}

/// A refusal that tells the client where to get a token, and with which `scopes`.
pub(super) fn challenge(options: &Options, refusal: Refusal, scopes: &[String]) -> Response {
    let mut response = refusal.into_response();
    let mut parameters = match response.status() {
        StatusCode::UNAUTHORIZED => Vec::new(),
        StatusCode::FORBIDDEN if !scopes.is_empty() => vec![r#"error="insufficient_scope""#.into()],
        _ => return response,
    };
    if issuers(options).is_empty() {
        return response;
    }
    let (origin, path) = (origin(options), resource_path(options));
    parameters.push(format!(r#"resource_metadata="{origin}{WELL_KNOWN}{path}""#));
    // A role may have a name that no scope can have.
    let fits = |byte: u8| byte.is_ascii_graphic() && !b"\"\\".contains(&byte);
    let scopes = scopes.iter().filter(|scope| scope.bytes().all(fits));
    let scopes: Vec<_> = scopes.map(String::as_str).collect();
    if !scopes.is_empty() {
        parameters.push(format!(r#"scope="{}""#, scopes.join(" ")));
    }
    if let Ok(value) = HeaderValue::try_from(format!("Bearer {}", parameters.join(", "))) {
        let headers = response.headers_mut();
        headers.insert(header::WWW_AUTHENTICATE, value);
    }
    response
}

/// A foreign page cannot bring credentials, but where none are needed it could use its visitor's
/// place in the network.
pub(super) fn check_origin(
    options: &Options,
    identity: &Identity,
    headers: &HeaderMap,
) -> Result<(), Refusal> {
    let is_ours = |origin: &HeaderValue| {
        let origin = origin.to_str().ok().and_then(|it| Url::parse(it).ok());
        origin.is_some_and(|it| {
            it.origin() == options.public_url.origin() || it.host_str().is_some_and(is_local_host)
        })
    };
    if !identity.caller.is_anonymous() || headers.get_all(header::ORIGIN).iter().all(is_ours) {
        return Ok(());
    }
    let message = "a page of another Origin needs credentials to call /mcp";
    Err(Refusal::new(StatusCode::FORBIDDEN, message))
}
