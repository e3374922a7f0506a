//! One task, as people read it: its story, the values of its entries, and its files.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use crosstie_a2a::{Part, Payload};
use crosstie_engine::{EntryValues, Story};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::Deserialize;

use super::extract::{Operator, Path, Query, Reply};
use super::openapi::Entry;
use super::operation::Described;
use super::tasks::TaskPath;
use crate::reply::Refusal;
use crate::routes::App;

/// A browser shows these in an image or a player, where nothing runs. Any other file is only bytes,
/// so that it cannot be loaded as a script or a style of ours.
const SHOWN: [&str; 11] = [
    "image/png",
    "image/jpeg",
    "image/gif",
    "image/webp",
    "image/avif",
    "image/svg+xml",
    "audio/mpeg",
    "audio/ogg",
    "audio/wav",
    "video/mp4",
    "video/webm",
];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct StoryQuery {
    /// The `revision` of an earlier reply. While it is current, the reply is `null`.
    unless: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct EntryPath {
    /// The task.
    id: String,
    /// The `path` of one of its activities.
    path: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct FilePath {
    /// The task.
    id: String,
    /// The `file` of one of its pieces.
    file: String,
}

pub(super) async fn tell(
    _: Operator,
    State(app): State<Arc<App>>,
    Path(TaskPath { id }): Path<TaskPath>,
    Query(query): Query<StoryQuery>,
) -> Result<Reply<Option<Story>>, Refusal> {
    Ok(Reply(app.engine.story(&id, query.unless.as_deref()).await?))
}

pub(super) async fn entry(
    _: Operator,
    State(app): State<Arc<App>>,
    Path(EntryPath { id, path }): Path<EntryPath>,
) -> Result<Reply<EntryValues>, Refusal> {
    let missing = || Refusal::new(StatusCode::NOT_FOUND, "the task has no such entry");
    let values = app.engine.entry(&id, &path).await?;
    values.map(Reply).ok_or_else(missing)
}

pub(super) async fn file(
    _: Operator,
    State(app): State<Arc<App>>,
    Path(FilePath { id, file }): Path<FilePath>,
) -> Result<Download, Refusal> {
    let missing = || Refusal::new(StatusCode::NOT_FOUND, "the task has no such file");
    let part = app.engine.file(&id, &file).await?;
    part.and_then(|part| Download::of(part, &file))
        .ok_or_else(missing)
}

/// Someone else's bytes. A browser that is sent to them saves them, and never runs them as a page.
pub(super) struct Download {
    name: String,
    media_type: &'static str,
    bytes: Bytes,
}

impl Download {
    fn of(part: Part, file: &str) -> Option<Self> {
        let (bytes, extension) = match part.payload {
            Payload::Raw(bytes) => (bytes, "bin"),
            Payload::Text(text) => (text.to_string().into(), "txt"),
            Payload::Data(data) => (data.to_string().into(), "json"),
            Payload::Url(_) => return None,
        };
        let mut shown = SHOWN.into_iter();
        let shown = shown.find(|it| it.eq_ignore_ascii_case(&part.media_type));
        Some(Self {
            name: match part.filename.is_empty() {
                true => format!("{file}.{extension}"),
                false => format!("{:.200}", part.filename),
            },
            media_type: shown.unwrap_or("application/octet-stream"),
            bytes,
        })
    }
}

impl IntoResponse for Download {
    fn into_response(self) -> Response {
        let name = utf8_percent_encode(&self.name, NON_ALPHANUMERIC);
        let disposition = format!("attachment; filename*=UTF-8''{name}");
        let headers = [
            (header::CONTENT_TYPE, self.media_type),
            (header::CONTENT_DISPOSITION, disposition.as_str()),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (
                header::CONTENT_SECURITY_POLICY,
                "default-src 'none'; style-src 'unsafe-inline'; sandbox",
            ),
        ];
        (headers, self.bytes).into_response()
    }
}

impl Described for Download {
    fn describe(entry: &mut Entry<'_>) {
        entry.reply::<String>("*/*", "The bytes, as an attachment.");
    }
}
