//! The pages behind a task's link to give consent. No text on them is markup.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get};
use crosstie_engine::{CALLBACK, CONSENT_PATH, Caller, Consent, NoConsent};
use url::form_urlencoded;

use crate::body;
use crate::routes::App;

const LARGEST_FORM: usize = 64 * 1024;
const COOKIE_SECONDS: u32 = 15 * 60;

const FORM: &str = r#"<form method="post"><label>Your own key or token for this server
<input type="password" name="token" required autocomplete="off"></label>
<button>Continue</button></form>
<p>Never enter one that someone else gave you: they would get the use of your account."#;

const PAGE_HEADERS: [(header::HeaderName, &str); 3] = [
    (header::CACHE_CONTROL, "no-store"),
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; frame-ancestors 'none'",
    ),
    // With `no-referrer` a browser would not say that the form is ours.
    (header::REFERRER_POLICY, "same-origin"),
];

pub(crate) fn routes() -> Vec<(String, MethodRouter<Arc<App>>)> {
    vec![
        (format!("{CONSENT_PATH}/{CALLBACK}"), get(resume)),
        (format!("{CONSENT_PATH}/{{ticket}}"), get(open).post(prove)),
    ]
}

async fn open(
    State(app): State<Arc<App>>,
    Path(ticket): Path<String>,
    headers: HeaderMap,
) -> Response {
    let visitor = visitor(&app, &headers).await;
    show(
        &app,
        app.options.broker.open(&ticket, visitor.as_ref()).await,
    )
}

async fn prove(
    State(app): State<Arc<App>>,
    Path(ticket): Path<String>,
    request: Request,
) -> Response {
    // Or a foreign page could post its author's key, and so get its reader's account.
    let ours = app.options.public_url.origin().ascii_serialization();
    if request
        .headers()
        .get(header::ORIGIN)
        .is_none_or(|it| *it != ours)
    {
        return page(
            StatusCode::FORBIDDEN,
            "This form was sent from another site.",
            "",
        );
    }
    let form = body::read(request.into_body(), &app.options, LARGEST_FORM, 0)
        .await
        .unwrap_or_default();
    let token = form_urlencoded::parse(&form).find(|(name, _)| name == "token");
    let bearer =
        token.and_then(|(_, token)| HeaderValue::try_from(format!("Bearer {}", token.trim())).ok());
    let headers = HeaderMap::from_iter(bearer.map(|it| (header::AUTHORIZATION, it)));
    match visitor(&app, &headers).await {
        Some(visitor) => show(&app, app.options.broker.open(&ticket, Some(&visitor)).await),
        None => page(
            StatusCode::UNAUTHORIZED,
            "That key or token is not valid here.",
            FORM,
        ),
    }
}

async fn visitor(app: &App, headers: &HeaderMap) -> Option<Caller> {
    let identity = app.door.identify(headers).await.ok()?;
    Some(identity.caller.clone()).filter(|caller| !caller.is_anonymous())
}

async fn resume(
    State(app): State<Arc<App>>,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
) -> Response {
    let name = cookie_name(&app, query.get("state").map_or("", String::as_str));
    let proof = cookie(&headers, &name);
    let mut response = show(
        &app,
        app.options.broker.resume(&query, proof.unwrap_or("")).await,
    );
    if proof.is_some() {
        set_cookie(&app, &mut response, &format!("{name}=; Max-Age=0"));
    }
    response
}

fn show(app: &App, consent: Result<Consent, NoConsent>) -> Response {
    match consent {
        Ok(Consent::Document(document)) => axum::Json(document).into_response(),
        Ok(Consent::Unproven) => {
            let text =
                "A task waits to use your account elsewhere. First show that it is your task.";
            page(StatusCode::UNAUTHORIZED, text, FORM)
        }
        Ok(Consent::Away { url, state, proof }) => {
            let mut response = (PAGE_HEADERS, Redirect::to(&url)).into_response();
            let cookie = format!(
                "{}={proof}; Max-Age={COOKIE_SECONDS}",
                cookie_name(app, &state)
            );
            set_cookie(app, &mut response, &cookie);
            response
        }
        Ok(Consent::Given(name)) => {
            let text = format!(
                "Your account is connected as `{name}`, and your tasks go on. You can close this page."
            );
            page(StatusCode::OK, &text, "")
        }
        Err(NoConsent::Refused(why)) => page(StatusCode::FORBIDDEN, &why, ""),
        Err(NoConsent::Unavailable(why)) => page(StatusCode::SERVICE_UNAVAILABLE, &why, ""),
    }
}

/// One for each visit, so that two can be under way. A sibling host cannot set a `__Host-` one.
fn cookie_name(app: &App, state: &str) -> String {
    let prefix = if is_https(app) { "__Host-" } else { "" };
    format!("{prefix}consent-{state:.16}")
}

fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let lines = headers
        .get_all(header::COOKIE)
        .iter()
        .flat_map(HeaderValue::to_str);
    let mut cookies = lines.flat_map(|line| line.split(';'));
    cookies.find_map(|it| it.trim().strip_prefix(name)?.strip_prefix('='))
}

fn set_cookie(app: &App, response: &mut Response, cookie: &str) {
    let secure = if is_https(app) { "; Secure" } else { "" };
    if let Ok(cookie) = format!("{cookie}; Path=/; HttpOnly; SameSite=Lax{secure}").try_into() {
        response.headers_mut().append(header::SET_COOKIE, cookie);
    }
}

fn is_https(app: &App) -> bool {
    app.options.public_url.scheme() == "https"
}

fn page(status: StatusCode, text: &str, form: &'static str) -> Response {
    let text = text.replace('&', "&amp;").replace('<', "&lt;");
    let html = format!(
        "<!doctype html><html lang=en><meta name=viewport content=\"width=device-width\">\
         <title>Crosstie</title><h1>Connect your account</h1><p>{text}</p>{form}"
    );
    (status, PAGE_HEADERS, Html(html)).into_response()
}
