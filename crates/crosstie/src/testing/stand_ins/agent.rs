//! An `http` agent, plain or with events.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use crosstie_a2a::{Message, Part, Payload};
use serde::Deserialize;
use serde_json::json;

use super::{Answer, StandIns};
use crate::testing::case::Reply;
use crate::testing::pattern::of_content;
use crate::testing::script::{Kind, Request};

#[derive(Deserialize)]
struct Line {
    message: Message,
}

pub(super) async fn answer(
    State(stand_ins): State<Arc<StandIns>>,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Bytes,
) -> Answer {
    let header = |name| {
        headers
            .get(name)
            .and_then(|it| it.to_str().ok())
            .unwrap_or_default()
    };
    let is_plain = stand_ins.plain.contains(&name);
    let input = match is_plain {
        true => plain_input(header("content-type"), body).map(|part| vec![part]),
        false => serde_json::from_slice(&body).map(|Line { message }| message.parts),
    };
    let (reply, parts) = stand_ins.reply(Request {
        kind: Kind::Agent,
        name,
        input: of_content(&input.map_err(|_| StatusCode::BAD_REQUEST)?),
        identity: header("idempotency-key").into(),
    })?;
    match is_plain {
        true if reply.error.is_some() => Err(StatusCode::INTERNAL_SERVER_ERROR),
        true => Ok(plain_output(parts).into_response()),
        false => Ok(events(reply, parts).into_response()),
    }
}

fn plain_input(media_type: &str, body: Bytes) -> serde_json::Result<Part> {
    Ok(match media_type {
        "application/json" => Part::data(serde_json::from_slice::<serde_json::Value>(&body)?),
        "text/plain; charset=utf-8" => Part::text(String::from_utf8_lossy(&body)),
        _ => Part {
            media_type: media_type.into(),
            ..Payload::Raw(body).into()
        },
    })
}

fn plain_output(mut parts: Vec<Part>) -> impl IntoResponse {
    let part = parts.pop().unwrap_or_else(|| Part::text(""));
    let body = match part.payload {
        Payload::Text(text) => text.to_string().into(),
        Payload::Data(data) => data.to_string().into(),
        Payload::Url(url) => url.into(),
        Payload::Raw(bytes) => bytes,
    };
    ([(CONTENT_TYPE, part.media_type)], body)
}

fn events(reply: Reply, parts: Vec<Part>) -> String {
    let parts = parts.into_iter().map(|part| match &part.payload {
        Payload::Text(text) => json!({ "text": text }),
        Payload::Data(data) => json!({ "data": data }),
        Payload::Raw(_) | Payload::Url(_) => json!({ "file": part }),
    });
    let endings = [
        ("ask", reply.ask),
        ("reject", reply.reject),
        ("fail", reply.error),
    ];
    let endings = endings
        .into_iter()
        .filter_map(|(key, words)| Some(json!({ key: words? })));
    parts
        .chain(endings)
        .map(|line| format!("{line}\n"))
        .collect()
}
