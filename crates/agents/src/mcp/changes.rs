//! Following the changes that a server tells of, across its connections.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use crosstie_engine::Change;
use futures::future::join_all;
use futures::stream::{self, BoxStream, StreamExt};
use parking_lot::Mutex;
use rmcp::model::SubscriptionFilter;
use serde_json::json;
use tokio::sync::broadcast::{self, error::RecvError};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::connection::{self, Connection};
use super::server::Server;

/// How many changes a reader may fall behind before it is told that everything has changed.
const BACKLOG: usize = 64;

/// How often a reader looks whether its connection is still the server's.
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// A server that is down is tried ever less often, and at least this often.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

const FIRST_CONTACT: Duration = Duration::from_secs(10);
const SUBSCRIBE_TIMEOUT: Duration = Duration::from_secs(5);

/// What one connection has heard, and who listens.
pub(super) struct Changes {
    sender: broadcast::Sender<Change>,
    /// One subscription serves all readers of a topic, and ends with the last.
    subscribed: Mutex<HashMap<Topic, Weak<DropGuard>>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Topic {
    /// Of prompts and of resources. A connection always follows that of its tools.
    Lists,
    Resource(String),
}

impl Default for Changes {
    fn default() -> Self {
        Self {
            sender: broadcast::Sender::new(BACKLOG),
            subscribed: Mutex::default(),
        }
    }
}

impl Changes {
    pub(super) fn tell(&self, change: Change) {
        // Most often nobody listens.
        drop(self.sender.send(change));
    }
}

/// The changes to the server's lists, and to these resources. What may have been missed, as while
/// the server was down, counts as changed.
pub(super) async fn of(server: Arc<Server>, uris: Vec<String>) -> BoxStream<'static, Change> {
    let mut reader = Reader {
        server,
        uris,
        line: None,
        pause: LOOK_EVERY,
    };
    // One that is slow to start must not hold up the others. The reader tries it again.
    drop(tokio::time::timeout(FIRST_CONTACT, reader.connect()).await);
    let batches = stream::unfold(reader, |mut reader| async move {
        let changes = reader.next().await;
        Some((stream::iter(changes), reader))
    });
    batches.flatten().boxed()
}

struct Reader {
    server: Arc<Server>,
    uris: Vec<String>,
    line: Option<Line>,
    pause: Duration,
}

struct Line {
    connection: Arc<Connection>,
    changes: broadcast::Receiver<Change>,
    _subscriptions: Vec<Arc<DropGuard>>,
}

impl Reader {
    /// Says whether there is a new line.
    async fn connect(&mut self) -> bool {
        let Ok(session) = self.server.session().await else {
            self.line = None;
            self.pause = (self.pause * 2).min(LONGEST_PAUSE);
            return false;
        };
        self.pause = LOOK_EVERY;
        let connection = &session.connection;
        if (self.line.as_ref()).is_some_and(|line| Arc::ptr_eq(&line.connection, connection)) {
            return false;
        }
        let changes = connection.signals().changes.sender.subscribe();
        let uris = self.uris.iter().cloned().map(Topic::Resource);
        let topics = uris.chain([Topic::Lists]);
        let subscriptions = topics.map(|topic| subscribe(connection, topic));
        self.line = Some(Line {
            connection: connection.clone(),
            changes,
            _subscriptions: join_all(subscriptions).await,
        });
        true
    }

    async fn next(&mut self) -> Vec<Change> {
        let heard = async {
            match &mut self.line {
                Some(line) => line.changes.recv().await,
                None => std::future::pending().await,
            }
        };
        let has_missed = match tokio::time::timeout(self.pause, heard).await {
            Ok(Ok(Change::Resource(uri))) if !self.follows(&uri) => false,
            Ok(Ok(change)) => return vec![change],
            Ok(Err(RecvError::Lagged(_) | RecvError::Closed)) => true,
            Err(_silence) => self.connect().await,
        };
        let lists = [Change::Tools, Change::Prompts, Change::Resources];
        let resources = self.uris.iter().cloned().map(Change::Resource);
        let everything = lists.into_iter().chain(resources);
        everything.filter(|_| has_missed).collect()
    }

    /// A server may tell of a part of the resource that was subscribed to.
    fn follows(&self, uri: &str) -> bool {
        let mut rests = self
            .uris
            .iter()
            .filter_map(|it| Some((it, uri.strip_prefix(&**it)?)));
        rests.any(|(it, rest)| rest.is_empty() || it.ends_with('/') || rest.starts_with('/'))
    }
}

/// Has the server tell of a topic, until the last of these guards is dropped.
async fn subscribe(connection: &Arc<Connection>, topic: Topic) -> Arc<DropGuard> {
    let end = CancellationToken::new();
    let guard = Arc::new(end.clone().drop_guard());
    {
        let mut subscribed = connection.signals().changes.subscribed.lock();
        subscribed.retain(|_, guard| guard.strong_count() > 0);
        if let Some(guard) = subscribed.get(&topic).and_then(Weak::upgrade) {
            return guard;
        }
        subscribed.insert(topic.clone(), Arc::downgrade(&guard));
    }
    let begun = begin(connection.clone(), topic, end);
    if tokio::time::timeout(SUBSCRIBE_TIMEOUT, begun).await != Ok(true) {
        tracing::debug!("the MCP server has refused a subscription");
    }
    guard
}

async fn begin(connection: Arc<Connection>, topic: Topic, end: CancellationToken) -> bool {
    if !connection.is_legacy() {
        let mut filter = SubscriptionFilter::new();
        let offers = connection.offers();
        match topic {
            Topic::Resource(uri) => filter.resource_subscriptions = Some(vec![uri]),
            Topic::Lists => {
                filter.prompts_list_changed = offers.prompts.and_then(|it| it.list_changed);
                filter.resources_list_changed = offers.resources.and_then(|it| it.list_changed);
            }
        }
        if filter == SubscriptionFilter::new() {
            return true;
        }
        let Ok(mut subscription) = connection.peer().listen(filter).await else {
            return false;
        };
        // The transport takes the notifications. Dropping the subscription cancels it.
        tokio::spawn(end.run_until_cancelled_owned(async move {
            while let Ok(Some(_)) = subscription.next().await {}
        }));
        return true;
    }
    // Before 2026 a server tells of its lists unasked.
    let Topic::Resource(uri) = &topic else {
        return true;
    };
    let request = |method| connection::request(method, json!({ "uri": uri }));
    let (subscribe, unsubscribe) = (
        request("resources/subscribe"),
        request("resources/unsubscribe"),
    );
    let has_begun = connection.request(subscribe, None).await.is_ok();
    tokio::spawn(async move {
        end.cancelled().await;
        let subscribed = &connection.signals().changes.subscribed;
        let is_wanted_again =
            (subscribed.lock().get(&topic)).is_some_and(|it| it.strong_count() > 0);
        if has_begun && !is_wanted_again {
            let ended = connection.request(unsubscribe, None);
            drop(tokio::time::timeout(SUBSCRIBE_TIMEOUT, ended).await);
        }
    });
    has_begun
}
