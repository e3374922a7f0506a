//! Reading a request's JSON within the limits.

use axum::body::{Body, Bytes, HttpBody};
use axum::http::{HeaderMap, StatusCode, header};
use crosstie_a2a::{Error, ErrorKind, Json};
use http_body_util::{BodyExt, LengthLimitError, Limited};

use crate::Options;

const BOM: &[u8] = "\u{feff}".as_bytes();

/// An error comes with the HTTP status that it must have on any binding, or 200 if there is none.
pub(crate) async fn read_json(
    headers: &HeaderMap,
    body: Body,
    options: &Options,
) -> Result<Bytes, (StatusCode, Error)> {
    let limit = options.request_body;
    let too_large = || {
        let message = format!("the request is larger than {limit} bytes (limits.request_body)");
        (
            StatusCode::PAYLOAD_TOO_LARGE,
            Error::new(ErrorKind::InvalidRequest, message),
        )
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let mut bytes = match Limited::new(body, limit).collect().await {
        Ok(collected) => collected.to_bytes(),
        Err(error) if error.is::<LengthLimitError>() => return Err(too_large()),
        Err(error) => {
            let message = format!("the request could not be read: {error}");
            return Err((
                StatusCode::BAD_REQUEST,
                Error::new(ErrorKind::InvalidRequest, message),
            ));
        }
    };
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
    let depth = options.json_depth;
    if Json::nests_deeper_than(&bytes, depth) {
        let message = format!("the request nests deeper than {depth} levels (limits.json_depth)");
        return Err((
            StatusCode::OK,
            Error::new(ErrorKind::InvalidRequest, message),
        ));
    }
    Ok(bytes)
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
