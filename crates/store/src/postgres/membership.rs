//! A node's lease. Renewing it also shows whether the database is there.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crosstie_engine::cluster::{News, NodeId};
use crosstie_engine::store::StoreError;
use deadpool_postgres::ClientWrapper;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::Instant;

use super::database::{Connector, PATIENCE};
use super::link::Link;
use super::{cause, open};
use crate::FORMAT;

/// How soon the database is tried again once it is gone.
const RETRY: Duration = Duration::from_millis(100);

/// It takes the lowest free slot. Two that join at once may share one, which costs only speed.
const JOIN: &str = "
    WITH stored AS (SELECT version FROM format FOR SHARE), joined AS (
        INSERT INTO nodes
        SELECT $1, clock_timestamp() + make_interval(secs => $2), $3, (
            SELECT min(free) FROM generate_series(0, (SELECT count(*)::int FROM nodes)) free
            WHERE free NOT IN (SELECT slot FROM nodes))
        FROM stored WHERE version = $4)
    SELECT version FROM stored";

pub(super) struct Membership {
    pub(super) lease: Duration,
    pub(super) agents: Mutex<Vec<String>>,
    pub(super) has_left: AtomicBool,
    pub(super) is_in_touch: watch::Sender<bool>,
    pub(super) news: mpsc::UnboundedSender<News>,
    pub(super) has_mail: Notify,
    standing: watch::Sender<Standing>,
}

#[derive(Clone, Copy)]
struct Standing {
    node: NodeId,
    /// It cannot have been expelled before this.
    safe_until: Instant,
}

impl Membership {
    /// Of a node that has yet to join.
    pub(super) fn new(lease: Duration, news: mpsc::UnboundedSender<News>) -> Self {
        Self {
            lease,
            agents: Mutex::default(),
            has_left: AtomicBool::new(false),
            is_in_touch: watch::Sender::new(true),
            news,
            has_mail: Notify::new(),
            standing: watch::Sender::new(Standing {
                node: NodeId(0),
                safe_until: Instant::now(),
            }),
        }
    }

    pub(super) fn node(&self) -> NodeId {
        self.standing.borrow().node
    }

    pub(super) fn agents(&self) -> Vec<String> {
        self.agents.lock().clone()
    }

    /// For how long one renewal lasts. The rest of the lease is for the others to notice.
    fn term(&self) -> Duration {
        self.lease * 4 / 5
    }

    /// Returns once `node` is sure to be a member, which is at once unless a renewal is overdue.
    pub(super) async fn confirm(&self, node: NodeId) -> Result<(), StoreError> {
        let is_known = |it: &Standing| it.node != node || it.safe_until > Instant::now();
        if !is_known(&self.standing.borrow()) {
            let mut standing = self.standing.subscribe();
            let mut is_in_touch = self.is_in_touch.subscribe();
            tokio::select! {
                _ = standing.wait_for(is_known) => {}
                _ = is_in_touch.wait_for(|is| !is) => {
                    return Err(StoreError::Unavailable("the lease cannot be renewed".into()));
                }
            }
        }
        (self.node() == node)
            .then_some(())
            .ok_or(StoreError::Conflict)
    }

    /// Becomes a member under a new id.
    pub(super) async fn join(&self, client: &ClientWrapper) -> Result<(), String> {
        let (node, began) = (NodeId(rand::random_range(1..i64::MAX)), Instant::now());
        let (term, agents) = (self.term().as_secs_f64(), self.agents());
        let joined = client
            .query_one(JOIN, &[&node.0, &term, &agents, &FORMAT])
            .await;
        match joined.and_then(|row| row.try_get::<_, i64>(0)) {
            Ok(FORMAT) => {
                self.renewed(node, began);
                Ok(())
            }
            Ok(found) => Err(open::newer(found)),
            Err(error) => Err(cause(&error)),
        }
    }

    fn renewed(&self, node: NodeId, began: Instant) {
        let safe_until = began + self.term();
        self.standing.send_replace(Standing { node, safe_until });
    }

    fn hear(&self, payload: &str) {
        let (kind, task) = payload.split_once(' ').unwrap_or((payload, ""));
        let news = match (kind, task.parse()) {
            ("mail", _) => return self.has_mail.notify_one(),
            ("due", _) => News::Due,
            ("signal", Ok(task)) => News::Signal(task),
            ("events", Ok(task)) => News::Events(task),
            _ => return,
        };
        self.tell(news);
    }

    pub(super) fn tell(&self, news: News) {
        // Without an engine nobody needs to know.
        drop(self.news.send(news));
    }
}

/// Renews the lease, on a connection of its own that also listens.
pub(super) struct Heart {
    membership: Arc<Membership>,
    connector: Connector,
    links: [Link; 2],
    session: Option<ClientWrapper>,
    last_beat: Instant,
    /// What kept this node from the database may have kept the others too. They get a whole term
    /// to come back.
    spares_others_until: Instant,
}

impl Heart {
    pub(super) fn new(membership: Arc<Membership>, connector: Connector, links: [Link; 2]) -> Self {
        Self {
            membership,
            connector,
            links,
            session: None,
            last_beat: Instant::now(),
            spares_others_until: Instant::now(),
        }
    }

    /// Runs until the store is dropped.
    pub(super) async fn run(mut self) {
        let membership = Arc::clone(&self.membership);
        let every = (membership.lease / 10).min(Duration::from_millis(500));
        let mut failures = 0_u32;
        loop {
            let beat = tokio::time::timeout(PATIENCE / 2, self.beat()).await;
            let cause = match beat {
                Ok(Ok(())) => {
                    if !membership
                        .is_in_touch
                        .send_if_modified(|is| !std::mem::replace(is, true))
                    {
                        tokio::time::sleep(every).await;
                    } else {
                        tracing::info!("the database is back");
                        membership.tell(News::Due);
                    }
                    failures = 0;
                    continue;
                }
                Ok(Err(cause)) => cause,
                Err(_) => "it does not answer".into(),
            };
            self.session = None;
            self.links.iter().for_each(Link::forget_idle);
            failures = failures.saturating_add(1);
            // One lost connection is no outage, so the first failure is tried again at once.
            if failures == 2 {
                tracing::error!(
                    "the database is gone, and requests are refused until it is back: {cause}"
                );
                membership.is_in_touch.send_replace(false);
            }
            if failures > 1 {
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    async fn beat(&mut self) -> Result<(), String> {
        let membership = Arc::clone(&self.membership);
        let (node, term, began) = (membership.node(), membership.term(), Instant::now());
        let failed = |error| cause(&error);
        let client = match self.session.take() {
            Some(client) => client,
            None => self.listen(node).await.map_err(failed)?,
        };
        if self.last_beat.elapsed() > term / 2 {
            self.spares_others_until = Instant::now() + term;
        }
        let (seconds, agents) = (term.as_secs_f64(), membership.agents());
        let may_expel = self.spares_others_until <= Instant::now();
        let renew = client
            .prepare_cached("SELECT WHERE renew($1, $2, $3, $4)")
            .await;
        let renew = renew.map_err(failed)?;
        let renewed = client
            .query(&renew, &[&node.0, &seconds, &agents, &may_expel])
            .await;
        if !renewed.map_err(failed)?.is_empty() || membership.has_left.load(Ordering::Acquire) {
            membership.renewed(node, began);
            self.session = Some(client);
        } else {
            // The next beat listens under the new id.
            membership.join(&client).await?;
            tracing::warn!(
                "this node was silent for longer than server.lease, so others have taken over its tasks"
            );
            membership.tell(News::Expelled);
        }
        self.last_beat = began;
        Ok(())
    }

    async fn listen(&self, node: NodeId) -> Result<ClientWrapper, tokio_postgres::Error> {
        let membership = Arc::clone(&self.membership);
        let client = self
            .connector
            .session(move |news| membership.hear(news))
            .await?;
        let listen = format!("LISTEN crosstie; LISTEN crosstie_{}", node.0);
        client.batch_execute(&listen).await?;
        self.membership.has_mail.notify_one();
        Ok(client)
    }
}
