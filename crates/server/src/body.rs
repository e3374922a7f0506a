//! Reading a request's body within the limits.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::{HeaderMap, StatusCode, header};
use crosstie_a2a::{Error, ErrorKind, Json};
use http_body_util::{BodyExt, LengthLimitError, Limited};

use crate::Options;

pub(crate) const BOM: &[u8] = "\u{feff}".as_bytes();

/// For how long the rest of a refused request is read.
const LINGER: Duration = Duration::from_secs(10);

/// An error comes with the HTTP status that it must have on any binding, or 200 if there is none.
pub(crate) async fn read_json(
    headers: &HeaderMap,
    body: Body,
    options: &Options,
) -> Result<Bytes, (StatusCode, Error)> {
    let mut bytes = read(body, options.request_body, 0).await?;
    if !bytes.is_empty() && !is_declared_json(headers) {
        let message = "send the request with `Content-Type: application/json`";
        return Err((
            StatusCode::OK,
            Error::new(ErrorKind::ContentTypeNotSupported, message),
        ));
    }
    if bytes.starts_with(BOM) {
        bytes = bytes.slice(BOM.len()..);
    }
    check_depth(&bytes, options.json_depth).map_err(|error| (StatusCode::OK, error))?;
    Ok(bytes)
}

/// Reads a body of up to `limit` bytes, not counting so many bytes of `framing`.
pub(crate) async fn read(
    mut body: Body,
    limit: usize,
    framing: usize,
) -> Result<Bytes, (StatusCode, Error)> {
    let most = limit.saturating_add(framing);
    let too_large = |rest| {
        tokio::spawn(discard(rest));
        let message = format!("the request is larger than {limit} bytes (limits.request_body)");
        (
            StatusCode::PAYLOAD_TOO_LARGE,
            Error::new(ErrorKind::InvalidRequest, message),
        )
    };
    if body.size_hint().lower() > most as u64 {
        return Err(too_large(body));
    }
    match Limited::new(&mut body, most).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_large(body)),
        Err(error) => {
            let message = format!("the request could not be read: {error}");
            Err((
                StatusCode::BAD_REQUEST,
                Error::new(ErrorKind::InvalidRequest, message),
            ))
        }
    }
}

/// A client that is still sending would see a broken connection instead of its refusal.
async fn discard(mut body: Body) {
    let to_the_end = async { while let Some(Ok(_)) = body.frame().await {} };
    let _ = tokio::time::timeout(LINGER, to_the_end).await;
}

pub(crate) fn check_depth(json: &[u8], depth: usize) -> Result<(), Error> {
    if Json::nests_deeper_than(json, depth) {
        let message = format!("the request nests deeper than {depth} levels (limits.json_depth)");
        return Err(Error::new(ErrorKind::InvalidRequest, message));
    }
    Ok(())
}

fn is_declared_json(headers: &HeaderMap) -> bool {
    headers.get(header::CONTENT_TYPE).is_none_or(|value| {
        let essence = value
            .as_bytes()
            .split(|byte| *byte == b';')
            .next()
            .unwrap_or_default()
            .trim_ascii();
        essence.eq_ignore_ascii_case(b"application/json")
            || essence.eq_ignore_ascii_case(b"application/a2a+json")
    })
}
