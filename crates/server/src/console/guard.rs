//! What keeps other sites, and other people's text, from acting in a person's browser.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use crosstie_engine::Caller;

use super::session::{Session, digest};
use crate::reply::Refusal;
use crate::routes::App;

const CSRF_TOKEN: &str = "x-csrf-token";

/// With no Trusted Types policy allowed, the browser refuses to parse any string as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cache-control", "no-store"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

/// In a request's extensions: who its session belongs to.
#[derive(Clone)]
pub(crate) struct SignedIn(pub(crate) Caller);

/// Adds the headers that a response has not set for itself.
pub(super) async fn harden(mut response: Response) -> Response {
    let headers = response.headers_mut();
    for (name, value) in HEADERS {
        let entry = headers.entry(HeaderName::from_static(name));
        entry.or_insert(HeaderValue::from_static(value));
    }
    // It would invite a bearer token, which counts for nothing here.
    headers.remove(header::WWW_AUTHENTICATE);
    response
}

/// Refuses what another site has made a browser send. A change needs a header of ours even before
/// there is a session: another site cannot send one unasked, so it cannot sign its reader in.
pub(super) async fn only_our_pages(request: Request, next: Next) -> Result<Response, Refusal> {
    let site = request.headers().get("sec-fetch-site");
    let is_foreign = site.is_some_and(|site| site != "same-origin" && site != "none");
    if is_foreign || !request.method().is_safe() && !request.headers().contains_key(CSRF_TOKEN) {
        return Err(forged());
    }
    Ok(next.run(request).await)
}

pub(super) async fn only_signed_in(
    State(app): State<Arc<App>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let session = signed_in(&app, request.headers()).await;
    let session = session.inspect_err(Refusal::count)?;
    if !request.method().is_safe() {
        check_token(&session, request.headers())?;
    }
    request.extensions_mut().insert(SignedIn(session.caller));
    Ok(next.run(request).await)
}

pub(super) async fn signed_in(app: &App, headers: &HeaderMap) -> Result<Session, Refusal> {
    let session = Session::of(app, headers).await?;
    session.ok_or_else(|| Refusal::new(StatusCode::UNAUTHORIZED, "sign in to the console first"))
}

/// Hashes are compared, so that timing tells nothing about the token.
pub(super) fn check_token(session: &Session, headers: &HeaderMap) -> Result<(), Refusal> {
    let given = headers.get(CSRF_TOKEN).and_then(|it| it.to_str().ok());
    if given.map(digest) == Some(digest(&session.csrf_token())) {
        Ok(())
    } else {
        Err(forged())
    }
}

fn forged() -> Refusal {
    let message = "this request is not from a page of this session; reload the console";
    let refusal = Refusal::new(StatusCode::FORBIDDEN, message);
    refusal.count();
    refusal
}
