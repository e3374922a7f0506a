//! What a node knows of its own place in the cluster.

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crosstie_engine::cluster::{News, NodeId};
use crosstie_engine::store::StoreError;
use deadpool_postgres::ClientWrapper;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::Instant;

use super::{cause, open};
use crate::FORMAT;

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
    pub(super) fn term(&self) -> Duration {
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

    pub(super) fn renewed(&self, node: NodeId, began: Instant) {
        let safe_until = began + self.term();
        self.standing.send_replace(Standing { node, safe_until });
    }

    pub(super) fn lose_touch(&self, cause: &str) {
        if self.is_in_touch.send_replace(false) {
            tracing::error!(
                "the database is gone, and requests are refused until it is back: {cause}"
            );
        }
    }

    pub(super) fn regain_touch(&self) {
        if !self.is_in_touch.send_replace(true) {
            tracing::info!("the database is back");
            self.tell(News::Due);
        }
    }

    pub(super) fn hear(&self, payload: &str) {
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
