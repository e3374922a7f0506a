//! How a client of 2025 hears of changes: on a stream that it gets, and for the resources that its
//! session has subscribed to.
//!
//! This alone is kept in memory. It is of use only while a stream is open, and ends with the node.

use std::collections::{BTreeSet, HashMap};

use axum::response::Response;
use futures::StreamExt;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::watch;

use super::changes::{MOST_SUBSCRIBED, Wanted, too_many};
use super::library::home_of;
use crate::mcp::outlet::{self, Ending, Outlet};
use crate::mcp::{Fault, Visit, headers, message};

/// With this many sessions, those without an open stream are forgotten.
const MOST_IDLE: usize = 1_000;

const LONGEST_URI: usize = 2_048;

type Uris = watch::Sender<BTreeSet<String>>;

/// The resources that each session of 2025 has subscribed to. It outlives a reload.
#[derive(Default)]
pub struct Subscriptions(Mutex<Sessions>);

#[derive(Default)]
struct Sessions {
    /// By the caller's id and the session's.
    uris: HashMap<(String, String), Uris>,
    /// How many had a stream when the others were last forgotten.
    streaming: usize,
}

impl Subscriptions {
    fn of(&self, visit: &Visit) -> Option<Uris> {
        let session = headers::text(&visit.headers, headers::SESSION)?;
        let mut sessions = self.0.lock();
        if sessions.uris.len() >= sessions.streaming + MOST_IDLE {
            sessions.uris.retain(|_, uris| !uris.is_closed());
            sessions.streaming = sessions.uris.len();
        }
        let key = (visit.identity.caller.id.clone(), session.to_owned());
        Some(sessions.uris.entry(key).or_default().clone())
    }
}

#[derive(Deserialize)]
pub(in crate::mcp) struct Subscribe {
    uri: String,
}

/// Begins a subscription, or ends it.
pub(in crate::mcp) async fn subscribe(
    visit: Visit,
    Subscribe { uri }: Subscribe,
    is_wanted: bool,
) -> Result<Response, Fault> {
    let uris = visit.app.options.mcp_subscriptions.of(&visit);
    let uris = uris.ok_or_else(|| Fault::invalid_request("this needs a session; initialize"))?;
    if !is_wanted {
        uris.send_if_modified(|uris| uris.remove(&uri));
    } else if uri.len() > LONGEST_URI {
        let message = format!("`uri` is longer than {LONGEST_URI} bytes");
        return Err(Fault::invalid_params(message));
    } else if uris.borrow().len() >= MOST_SUBSCRIBED {
        return Err(too_many());
    } else {
        let home = home_of(&visit.app, &visit, &uri).await?;
        if !home.lets_read(&uri, &visit).await {
            let message = "only a resource that the caller can read can be subscribed to";
            return Err(Fault::invalid_params(message));
        }
        uris.send_if_modified(|uris| uris.insert(uri));
    }
    Ok(visit.reply(&json!({})))
}

/// The stream that a `GET` opens.
pub(in crate::mcp) async fn stream(visit: Visit) -> Response {
    outlet::respond(visit, tell).await
}

async fn tell(visit: Visit, outlet: Outlet) -> Ending {
    let subscribed = visit.app.options.mcp_subscriptions.of(&visit);
    let subscribed = subscribed.unwrap_or_default();
    let mut uris = subscribed.subscribe();
    loop {
        let wanted = Wanted::lists_and(uris.borrow_and_update().iter().cloned().collect());
        let (_, Some(mut notices)) = wanted.listen(&visit).await? else {
            return Ok(None);
        };
        outlet.open().await;
        loop {
            let notice = tokio::select! {
                () = outlet.closed() => None,
                notice = notices.next() => notice,
                _ = uris.changed() => break,
            };
            let Some((method, params)) = notice else {
                return Ok(None);
            };
            let line = message::notification(method, params);
            outlet.send(None, &line).await;
        }
    }
}
