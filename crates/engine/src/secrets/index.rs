//! Finds any of many secrets in one pass.
//!
//! An automaton would have to be built again for each new token. Here a secret is filed under its
//! last eight bytes (tokens of one issuer all begin alike), and a window slides over the text.

use std::collections::HashMap;
use std::ops::Range;

use crosstie_a2a::Timestamp;

pub(super) const SHORTEST: usize = 8;

/// The filter grows with the secrets, so that a few of them take little of the processor's cache.
const BITS_PER_TAIL: usize = 256;

#[derive(Default)]
pub(super) struct Index {
    by_tail: HashMap<[u8; SHORTEST], Vec<Secret>>,
    /// A bit for each tail, which spares nearly every window the look in the map.
    filter: Vec<u64>,
    /// With this many tails, those that have lapsed are dropped.
    prune_at: usize,
}

struct Secret {
    bytes: Box<[u8]>,
    until: Option<Timestamp>,
}

impl Index {
    pub(super) fn insert(&mut self, bytes: &[u8], until: Option<Timestamp>, now: Timestamp) {
        let Some(tail) = bytes.last_chunk() else {
            return;
        };
        if self.by_tail.len() >= self.prune_at {
            self.prune(now);
        }
        let (word, bit) = slot(tail, self.filter.len());
        self.filter[word] |= bit;
        let alike = self.by_tail.entry(*tail).or_default();
        match alike.iter_mut().find(|known| *known.bytes == *bytes) {
            Some(known) => known.until = known.until.zip(until).map(|(old, new)| old.max(new)),
            None => alike.push(Secret {
                bytes: bytes.into(),
                until,
            }),
        }
    }

    fn prune(&mut self, now: Timestamp) {
        self.by_tail.retain(|_, alike| {
            alike.retain(|secret| secret.until.is_none_or(|until| until > now));
            !alike.is_empty()
        });
        self.prune_at = (self.by_tail.len() * 2).max(32);
        self.filter = vec![0; self.prune_at * BITS_PER_TAIL / 64];
        for tail in self.by_tail.keys() {
            let (word, bit) = slot(tail, self.filter.len());
            self.filter[word] |= bit;
        }
    }

    pub(super) fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut found: Vec<Range<usize>> = Vec::new();
        let filter = &self.filter[..];
        let may_be_tail = |window| {
            let (word, bit) = slot(window, filter.len());
            filter.get(word).is_some_and(|word| word & bit != 0)
        };
        let mut windows = text.array_windows();
        while let Some(window) = windows.find(|window| may_be_tail(*window)) {
            let end = text.len() - windows.len();
            let alike = self.by_tail.get(window).into_iter().flatten();
            let matches = alike.filter(|secret| text[..end].ends_with(&secret.bytes));
            if let Some(mut start) = matches.map(|secret| end - secret.bytes.len()).min() {
                while let Some(overlapped) = found.pop_if(|last| last.end > start) {
                    start = start.min(overlapped.start);
                }
                found.push(start..end);
            }
        }
        found
    }
}

/// A word of a filter that has so many, and a bit in it.
fn slot(tail: &[u8; SHORTEST], words: usize) -> (usize, u64) {
    let hash = u64::from_le_bytes(*tail).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let place = ((hash >> 32) * words as u64) >> 26;
    ((place >> 6) as usize, 1 << (place & 63))
}
