//! The one HTML page, and its scripts and styles.

use std::sync::{Arc, LazyLock};

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::session::{Session, digest};
use crate::reply::Refusal;
use crate::routes::App;

const SHELL: &str = include_str!("shell.html");

/// The script picks the view by the address.
const PAGES: [&str; 9] = [
    "",
    "/sign-in",
    "/inbox",
    "/inbox/{id}",
    "/tasks",
    "/tasks/{id}",
    "/map",
    "/try",
    "/try/{agent}",
];

/// The style sheets are served as one, in their order.
macro_rules! assets {
    ([$($sheet:literal),* $(,)?], $($name:literal),* $(,)?) => {
        &[
            ("console.css", concat!($(include_str!(concat!("assets/", $sheet))),*)),
            $(($name, include_str!(concat!("assets/", $name)))),*
        ]
    };
}

const ASSETS: &[(&str, &str)] = assets![
    [
        "base.css",
        "frame.css",
        "parts.css",
        "content.css",
        "sign-in.css",
        "inbox.css",
        "tasks.css",
        "task.css",
        "map.css",
        "try.css"
    ],
    "activity.js",
    "api.js",
    "app.js",
    "ballots.js",
    "composer.js",
    "content.js",
    "dom.js",
    "format.js",
    "frame.js",
    "icon.svg",
    "icons.js",
    "inbox.js",
    "inspector.js",
    "item.js",
    "json.js",
    "layout.js",
    "map.js",
    "party.js",
    "scale.js",
    "sign-in.js",
    "task.js",
    "tasks.js",
    "theme.js",
    "try.js",
    "waterfall.js",
    "widgets.js",
];

/// One for all assets, as they change together.
static ETAG: LazyLock<String> = LazyLock::new(|| {
    let all: String = ASSETS.iter().map(|(_, text)| *text).collect();
    format!("\"{}\"", digest(&all))
});

pub(super) fn routes() -> Vec<(String, MethodRouter<Arc<App>>)> {
    let pages = PAGES.into_iter().map(|path| {
        let depth = path.matches('/').count();
        let show = move |app: State<Arc<App>>, uri: Uri, headers: HeaderMap| {
            page(depth, app.0, uri, headers)
        };
        (path.to_owned(), get(show))
    });
    let assets = ("/assets/{name}".to_owned(), get(asset));
    pages.chain([assets]).collect()
}

/// Without a session the page is the same, and shows how to sign in.
async fn page(depth: usize, app: Arc<App>, uri: Uri, headers: HeaderMap) -> Response {
    let status = match Session::of(&app, &headers).await {
        Ok(Some(_)) => StatusCode::OK,
        Ok(None) => StatusCode::UNAUTHORIZED,
        Err(_) => StatusCode::SERVICE_UNAVAILABLE,
    };
    let depth = depth + usize::from(uri.path().ends_with('/'));
    (status, shell(depth, "")).into_response()
}

/// The page for signing in, one step beneath the console, with why that has just failed.
pub(super) fn not_signed_in(why: &str) -> Response {
    (StatusCode::UNAUTHORIZED, shell(1, why)).into_response()
}

/// Addresses are relative, so they hold under any prefix.
fn shell(depth: usize, problem: &str) -> Html<String> {
    let root = match depth {
        0 => "console/".to_owned(),
        depth => "../".repeat(depth - 1),
    };
    let problem = utf8_percent_encode(problem, NON_ALPHANUMERIC).to_string();
    Html(
        SHELL
            .replace("{root}", &root)
            .replace("{problem}", &problem),
    )
}

async fn asset(Path(name): Path<String>, headers: HeaderMap) -> Result<Response, Refusal> {
    let found = ASSETS.iter().find(|(known, _)| *known == name);
    let missing = || Refusal::new(StatusCode::NOT_FOUND, "the console has no such file");
    let (_, text) = found.ok_or_else(missing)?;
    let media_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        _ => "image/svg+xml",
    };
    let head = [
        (header::CONTENT_TYPE, media_type),
        (header::CACHE_CONTROL, "no-cache"),
        (header::ETAG, ETAG.as_str()),
    ];
    Ok(match headers.get(header::IF_NONE_MATCH) {
        Some(known) if known == ETAG.as_str() => (StatusCode::NOT_MODIFIED, head).into_response(),
        _ => (head, *text).into_response(),
    })
}
