//! How much the server has taken on. What is past a limit is refused, and never queued.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// What the requests of one server hold now. It outlives a reload, and a clone is the same load.
#[derive(Clone, Default)]
pub struct Load {
    pub(crate) requests: Arc<Gauge>,
    pub(crate) body_bytes: Arc<Gauge>,
}

#[derive(Default)]
pub(crate) struct Gauge(AtomicUsize);

impl Gauge {
    /// Adds `amount`, unless that would pass `limit`.
    pub(crate) fn add(&self, amount: usize, limit: usize) -> bool {
        let grown = |used: usize| used.checked_add(amount).filter(|used| *used <= limit);
        self.0.fetch_update(Relaxed, Relaxed, grown).is_ok()
    }

    pub(crate) fn has_room(&self, amount: usize, limit: usize) -> bool {
        self.0.load(Relaxed).saturating_add(amount) <= limit
    }

    pub(crate) fn subtract(&self, amount: usize) {
        self.0.fetch_sub(amount, Relaxed);
    }
}
