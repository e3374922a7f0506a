//! The way from genai to a provider leads through here, on loopback.
//!
//! genai gathers a frame, or the body of an error, however long it is, and copies all of it again
//! with each piece that arrives. It offers no place to look at the bytes. So its requests are made
//! for it, and it is given only whole frames within the limit.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::serve::ListenerExt;
use futures::stream;
use http::StatusCode;
use http::header::{CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING};
use parking_lot::Mutex;
use reqwest::RequestBuilder;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Trouble;

/// How much of an error's body is read.
const LARGEST_ERROR: usize = 64 * 1024;

/// By a token that only this process knows, and that is good for one request.
type Orders = Arc<Mutex<HashMap<String, Order>>>;

pub(super) struct Relay {
    address: SocketAddr,
    orders: Orders,
    _serving: DropGuard,
}

struct Order {
    /// All but the body.
    request: RequestBuilder,
    framer: Framer,
    trouble: Arc<Mutex<Option<Trouble>>>,
}

/// One turn's way through the relay.
pub(super) struct Ticket {
    pub(super) url: String,
    token: String,
    orders: Orders,
    trouble: Arc<Mutex<Option<Trouble>>>,
}

impl Relay {
    pub(super) async fn open() -> std::io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (address, orders) = (listener.local_addr()?, Orders::default());
        let router = Router::new().route("/{token}", post(forward));
        let router = router.with_state(orders.clone());
        // Without it, a frame that follows another waits for a delayed acknowledgement.
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        let closed = CancellationToken::new();
        let serving = axum::serve(listener, router);
        tokio::spawn(
            serving
                .with_graceful_shutdown(closed.clone().cancelled_owned())
                .into_future(),
        );
        Ok(Self {
            address,
            orders,
            _serving: closed.drop_guard(),
        })
    }

    /// Has what is posted to the ticket's address sent on as the body of `request`.
    pub(super) fn order(&self, request: RequestBuilder, framer: Framer) -> Ticket {
        let token = hex::encode(rand::random::<[u8; 16]>());
        let trouble = Arc::<Mutex<_>>::default();
        let order = Order {
            request,
            framer,
            trouble: Arc::clone(&trouble),
        };
        self.orders.lock().insert(token.clone(), order);
        Ticket {
            url: format!("http://{}/{token}", self.address),
            token,
            orders: self.orders.clone(),
            trouble,
        }
    }
}

impl Ticket {
    /// Why the reply was ended here, if it was.
    pub(super) fn trouble(&self) -> Option<Trouble> {
        self.trouble.lock().take()
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.orders.lock().remove(&self.token);
    }
}

async fn forward(State(orders): State<Orders>, Path(token): Path<String>, body: Body) -> Response {
    let order = orders.lock().remove(&token);
    let Some(Order {
        request,
        framer,
        trouble,
    }) = order
    else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    let mut response = match request.body(body).send().await {
        Ok(response) => response,
        Err(error) => {
            *trouble.lock() = Some(error.without_url().into());
            return StatusCode::BAD_GATEWAY.into_response();
        }
    };
    let (status, mut headers) = (response.status(), std::mem::take(response.headers_mut()));
    for of_one_hop in [CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING] {
        headers.remove(of_one_hop);
    }
    if !status.is_success() {
        let mut body = Vec::new();
        while body.len() < LARGEST_ERROR
            && let Ok(Some(piece)) = response.chunk().await
        {
            body.extend_from_slice(&piece);
        }
        return (status, headers, body).into_response();
    }
    let frames = stream::unfold(Some((response, framer, trouble)), |open| async move {
        let (mut response, mut framer, trouble) = open?;
        let frames = match response.chunk().await {
            Ok(Some(piece)) => framer.push(&piece),
            Ok(None) => return Some((Ok::<_, Infallible>(Bytes::from(framer.unfinished)), None)),
            Err(error) => Err(error.without_url().into()),
        };
        // An end, and not an error, which would lose the frames that genai has yet to read.
        let frames = frames.map_err(|why| *trouble.lock() = Some(why)).ok()?;
        Some((Ok(frames), Some((response, framer, trouble))))
    });
    (status, headers, Body::from_stream(frames)).into_response()
}

/// Cuts a reply where its frames end: at an empty line, or for Ollama at every line.
pub(super) struct Framer {
    is_by_line: bool,
    limit: usize,
    unfinished: Vec<u8>,
    previous: u8,
    /// How many have come in a row.
    line_ends: usize,
}

impl Framer {
    pub(super) fn new(is_by_line: bool, limit: usize) -> Self {
        Self {
            is_by_line,
            limit,
            unfinished: Vec::new(),
            previous: 0,
            line_ends: 0,
        }
    }

    /// The frames that this piece finishes.
    fn push(&mut self, piece: &[u8]) -> Result<Bytes, Trouble> {
        let mut end = None;
        for (index, &byte) in piece.iter().enumerate() {
            match (std::mem::replace(&mut self.previous, byte), byte) {
                (b'\r', b'\n') if !self.is_by_line => {}
                (_, b'\n' | b'\r') => self.line_ends += 1,
                _ => self.line_ends = 0,
            }
            let ends_frame = match self.is_by_line {
                true => byte == b'\n',
                false => self.line_ends >= 2,
            };
            if ends_frame {
                end = Some(index + 1);
            }
        }
        let (finished, rest) = piece.split_at(end.unwrap_or(0));
        let mut frames = Vec::new();
        if end.is_some() {
            frames = std::mem::take(&mut self.unfinished);
            frames.extend_from_slice(finished);
        }
        self.unfinished.extend_from_slice(rest);
        match self.unfinished.len() > self.limit {
            true => Err(Trouble::too_large(self.limit)),
            false => Ok(frames.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Framer;

    proptest! {
        #[test]
        fn however_a_reply_is_split_every_byte_is_passed_on_in_order(
            pieces in prop::collection::vec("[a\r\n]{0,6}", 0..12),
            is_by_line: bool,
        ) {
            let mut framer = Framer::new(is_by_line, 100);
            let mut passed = Vec::new();
            for piece in &pieces {
                passed.extend(framer.push(piece.as_bytes()).ok().unwrap());
            }
            let held = String::from_utf8(framer.unfinished).unwrap();
            prop_assert_eq!(String::from_utf8(passed).unwrap() + &held, pieces.concat());
            let end = if is_by_line { "\n" } else { "\n\n" };
            prop_assert!(!held.contains(end));
        }
    }
}
