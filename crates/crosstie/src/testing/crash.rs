//! Stops all commits at one point, which is all that a store can tell of a crash.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use crosstie_engine::TaskId;
use crosstie_engine::store::{Change, Store, StoreError};
use crosstie_store::Interceptor;
use tokio::sync::{Mutex, SetOnce};

/// Just before or just after a commit. Each entry of a journal begins in one and ends in one.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Point {
    commit: usize,
    is_after: bool,
}

impl Point {
    pub(super) const FIRST: Self = Self {
        commit: 1,
        is_after: false,
    };

    pub(super) fn next(self) -> Self {
        Self {
            commit: self.commit + usize::from(self.is_after),
            is_after: !self.is_after,
        }
    }
}

/// A crash that has happened.
#[derive(Clone)]
pub(super) struct Crash {
    point: Point,
    agent: String,
}

impl fmt::Display for Crash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let side = if self.point.is_after {
            "after"
        } else {
            "before"
        };
        write!(
            f,
            "just {side} commit {} (of {})",
            self.point.commit, self.agent
        )
    }
}

/// Counts the commits of one life of the engine, and ends them at a point.
#[derive(Default)]
pub(super) struct Fuse {
    point: Option<Point>,
    /// Commits go one at a time, so none is on its way at the crash.
    turn: Mutex<()>,
    /// How often a commit has begun or ended.
    activity: AtomicUsize,
    /// The first task that was stored.
    pub(super) root: OnceLock<TaskId>,
    pub(super) crash: SetOnce<Crash>,
}

impl Fuse {
    pub(super) fn new(point: Option<Point>) -> Self {
        Self {
            point,
            ..Self::default()
        }
    }

    /// A number that is the same only as long as the store is. There is none during a commit.
    pub(super) fn stamp(&self) -> Option<usize> {
        Some(self.activity.load(Relaxed)).filter(|count| count.is_multiple_of(2))
    }

    async fn pass(&self, point: Point, change: &Change) {
        if self.point == Some(point) {
            let agent = change.head.agent.clone();
            drop(self.crash.set(Crash { point, agent }));
            std::future::pending().await
        }
    }
}

#[async_trait]
impl Interceptor for Fuse {
    async fn commit(&self, store: &dyn Store, change: Arc<Change>) -> Result<(), StoreError> {
        let _turn = self.turn.lock().await;
        let before = Point {
            commit: self.activity.fetch_add(1, Relaxed) / 2 + 1,
            is_after: false,
        };
        self.pass(before, &change).await;
        let result = store.commit(change.clone()).await;
        self.root.get_or_init(|| change.head.id);
        self.pass(before.next(), &change).await;
        self.activity.fetch_add(1, Relaxed);
        result
    }
}
