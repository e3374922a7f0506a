//! What metrics are made of. Counting takes no lock and allocates nothing.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use arc_swap::ArcSwap;

/// The upper bounds of a histogram's buckets, in microseconds: from one commit to a night's wait.
const BOUNDS: [u64; 16] = [
    1_000,
    2_500,
    5_000,
    10_000,
    25_000,
    100_000,
    250_000,
    1_000_000,
    2_500_000,
    5_000_000,
    10_000_000,
    30_000_000,
    60_000_000,
    300_000_000,
    3_600_000_000,
    86_400_000_000,
];

/// How many names one metric tells apart.
const MOST_NAMES: usize = 2_000;

/// Stands for every name after those.
const OTHER: &str = "_OTHER";

#[derive(Debug, Default)]
pub(super) struct Counter(AtomicU64);

impl Counter {
    pub(super) fn add(&self, more: u64) {
        self.0.fetch_add(more, Relaxed);
    }

    pub(super) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Debug, Default)]
pub(super) struct Histogram {
    micros: Counter,
    buckets: [Counter; BOUNDS.len() + 1],
}

impl Histogram {
    pub(super) fn observe(&self, took: Duration) {
        let micros = u64::try_from(took.as_micros()).unwrap_or(u64::MAX);
        self.micros.add(micros);
        self.buckets[BOUNDS.partition_point(|bound| *bound < micros)].add(1);
    }

    pub(super) fn count(&self) -> u64 {
        self.buckets.iter().map(Counter::get).sum()
    }

    /// The sum in seconds, and each bucket's upper bound and own count.
    pub(super) fn read(&self) -> (f64, Vec<(f64, u64)>) {
        let seconds = |micros: u64| micros as f64 / 1e6;
        let bounds = BOUNDS.into_iter().map(seconds).chain([f64::INFINITY]);
        let counts = self.buckets.iter().map(Counter::get);
        (seconds(self.micros.get()), bounds.zip(counts).collect())
    }
}

/// One `T` for each name, up to a limit. Names are added seldom and read always.
#[derive(Debug, Default)]
pub(super) struct ByName<T>(ArcSwap<HashMap<Arc<str>, Arc<T>>>);

impl<T: Default> ByName<T> {
    pub(super) fn with(&self, name: &str, count: impl FnOnce(&T)) {
        loop {
            let all = self.0.load();
            let other = || all.get(OTHER).filter(|_| all.len() >= MOST_NAMES);
            if let Some(found) = all.get(name).or_else(other) {
                return count(found);
            }
            self.add(std::iter::once(name));
        }
    }

    /// Makes sure that these names are shown, so that their first count is seen as an increase.
    pub(super) fn add<'a>(&self, names: impl Iterator<Item = &'a str> + Clone) {
        self.0.rcu(|all| {
            let mut all = HashMap::clone(all);
            for name in names.clone() {
                if !all.contains_key(name) {
                    let name = if all.len() < MOST_NAMES { name } else { OTHER };
                    all.entry(name.into()).or_default();
                }
            }
            all
        });
    }

    /// In the order of their names.
    pub(super) fn all(&self) -> Vec<(Arc<str>, Arc<T>)> {
        let mut all: Vec<_> = HashMap::clone(&self.0.load()).into_iter().collect();
        all.sort_by(|a, b| a.0.cmp(&b.0));
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_includes_its_upper_bound() {
        let histogram = Histogram::default();
        for micros in [0, 1_000, 1_001, 86_400_000_001] {
            histogram.observe(Duration::from_micros(micros));
        }
        let (sum, mut buckets) = histogram.read();
        buckets.retain(|(_, count)| *count > 0);
        assert_eq!(buckets, [(0.001, 2), (0.0025, 1), (f64::INFINITY, 1)]);
        assert_eq!(sum, 86_400.002_002);
    }

    #[test]
    fn names_past_the_limit_are_counted_together() {
        let counters = ByName::<Counter>::default();
        let names: Vec<_> = (0..MOST_NAMES + 5).map(|it| it.to_string()).collect();
        counters.add(names[..MOST_NAMES].iter().map(String::as_str));
        for name in &names {
            counters.with(name, |counter| counter.add(1));
        }
        let all = counters.all();
        assert_eq!(all.len(), MOST_NAMES + 1);
        for (name, counter) in all {
            assert_eq!(counter.get(), if &*name == OTHER { 5 } else { 1 });
        }
    }
}
