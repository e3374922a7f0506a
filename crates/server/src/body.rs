//! Reading a request's body within the limits.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::{HeaderMap, StatusCode, header};
use crosstie_a2a::{Error, ErrorKind, Json};
use futures::FutureExt;
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout_at};

use crate::Options;
use crate::load::Gauge;

pub(crate) const BOM: &[u8] = "\u{feff}".as_bytes();

/// For how long the rest of a refused request is read.
const LINGER: Duration = Duration::from_secs(10);

/// A body up to this size is read however many large ones the server has.
const SMALL: usize = 16 * 1024;

/// A body is gathered in blocks: one buffer that doubled would take three times its size.
const BLOCK: usize = 64 * 1024;

/// Each time that this many bytes have come, a body gets one more second.
const SLOWEST: usize = 32 * 1024;

/// An error comes with the HTTP status that it must have on any binding, or 200 if there is none.
pub(crate) async fn read_json(
    headers: &HeaderMap,
    body: Body,
    options: &Options,
) -> Result<Bytes, (StatusCode, Error)> {
    let mut bytes = read(body, options, options.request_body, 0).await?;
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

/// Reads a body of up to `limit` bytes, not counting so many bytes of `framing`. A large one takes
/// up `limits.request_memory` for as long as the result is held.
pub(crate) async fn read(
    mut body: Body,
    options: &Options,
    limit: usize,
    framing: usize,
) -> Result<Bytes, (StatusCode, Error)> {
    let mut gathered = Gathered::default();
    let counted = |size: usize| match size.saturating_sub(framing) {
        size if size <= limit => Ok(size),
        _ => {
            let message = format!("the request is larger than {limit} bytes (limits.request_body)");
            Err(invalid(StatusCode::PAYLOAD_TOO_LARGE, message))
        }
    };
    let gathering = async {
        let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        // Only what has come is reserved, or heads without a body could shut everyone out.
        let expected = counted(declared)?;
        if expected > SMALL
            && !options
                .load
                .body_bytes
                .has_room(expected, options.request_memory)
        {
            return Err(crowded(options.request_memory));
        }
        let (mut first_wait, mut size) = (None, 0);
        while let Some(piece) = next(&mut body, options, &mut first_wait, size).await? {
            if size == 0 && piece.len() == declared && declared <= SMALL {
                return Ok(Some(piece));
            }
            size += piece.len();
            gathered.reserve(counted(size)?, options)?;
            gathered.push(&piece);
        }
        Ok(None)
    };
    match gathering.await {
        Ok(Some(whole)) => Ok(whole),
        Ok(None) => Ok(gathered.into_bytes()),
        Err(refusal) => {
            tokio::spawn(discard(body));
            Err(refusal)
        }
    }
}

/// The next piece of a body of which `size` bytes have come. Only a wait reads the clock.
async fn next(
    body: &mut Body,
    options: &Options,
    first_wait: &mut Option<Instant>,
    size: usize,
) -> Result<Option<Bytes>, (StatusCode, Error)> {
    let frame = match body.frame().now_or_never() {
        Some(frame) => frame,
        None => {
            let patience = options.request_timeout;
            let earned = Duration::from_secs((size / SLOWEST) as u64);
            let deadline = *first_wait.get_or_insert_with(Instant::now) + patience + earned;
            timeout_at(deadline, body.frame()).await.map_err(|_| {
                let message = format!(
                    "the request's body did not arrive within {patience:?} (limits.request_timeout)"
                );
                invalid(StatusCode::REQUEST_TIMEOUT, message)
            })?
        }
    };
    let frame = frame.transpose().map_err(|error| {
        let message = format!("the request could not be read: {error}");
        invalid(StatusCode::BAD_REQUEST, message)
    })?;
    // Trailers end a body too.
    Ok(frame.and_then(|frame| frame.into_data().ok()))
}

fn invalid(status: StatusCode, message: String) -> (StatusCode, Error) {
    (status, Error::new(ErrorKind::InvalidRequest, message))
}

fn crowded(limit: usize) -> (StatusCode, Error) {
    let message = format!(
        "the server is working on its limit of {limit} bytes of large requests \
         (limits.request_memory); try again shortly"
    );
    let error = Error::new(ErrorKind::Unavailable, message);
    (StatusCode::SERVICE_UNAVAILABLE, error)
}

/// A body, and its share of `limits.request_memory`.
#[derive(Default)]
struct Gathered {
    blocks: Vec<Vec<u8>>,
    gauge: Option<Arc<Gauge>>,
    reserved: usize,
}

impl Gathered {
    fn push(&mut self, piece: &[u8]) {
        match self.blocks.last_mut() {
            Some(block) if block.len() + piece.len() <= BLOCK => block.extend_from_slice(piece),
            _ => self.blocks.push(piece.to_vec()),
        }
    }

    fn into_bytes(mut self) -> Bytes {
        if self.blocks.len() > 1 {
            self.blocks = vec![self.blocks.concat()];
        }
        Bytes::from_owner(self)
    }

    fn reserve(&mut self, size: usize, options: &Options) -> Result<(), (StatusCode, Error)> {
        if size <= self.reserved.max(SMALL) {
            return Ok(());
        }
        let (gauge, limit) = (&options.load.body_bytes, options.request_memory);
        let gauge = self.gauge.get_or_insert_with(|| Arc::clone(gauge));
        if !gauge.add(size - self.reserved, limit) {
            return Err(crowded(limit));
        }
        self.reserved = size;
        Ok(())
    }
}

impl AsRef<[u8]> for Gathered {
    fn as_ref(&self) -> &[u8] {
        self.blocks.first().map_or(&[], Vec::as_slice)
    }
}

impl Drop for Gathered {
    fn drop(&mut self) {
        if let Some(gauge) = &self.gauge {
            gauge.subtract(self.reserved);
        }
    }
}

/// A client that is still sending would see a broken connection instead of its refusal.
pub(crate) async fn discard(mut body: Body) {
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
