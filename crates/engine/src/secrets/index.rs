//! Finds any of many secrets in one pass.
//!
//! An automaton would have to be built again for each new token. Here a secret is filed under its
//! last eight bytes (tokens of one issuer all begin alike), and a window slides over the text.

use std::collections::HashMap;
use std::ops::Range;

use crosstie_a2a::Timestamp;

pub(super) const SHORTEST: usize = 8;

/// The filter has two to the power of this many bits.
const FILTER_BITS: u32 = 20;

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
        let (word, bit) = slot(tail);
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
        self.filter = vec![0; 1 << (FILTER_BITS - 6)];
        for (word, bit) in self.by_tail.keys().map(slot) {
            self.filter[word] |= bit;
        }
        self.prune_at = (self.by_tail.len() * 2).max(64);
    }

    pub(super) fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut found: Vec<Range<usize>> = Vec::new();
        for (end, window) in (SHORTEST..).zip(text.array_windows()) {
            let (word, bit) = slot(window);
            if self.filter.get(word).is_none_or(|word| word & bit == 0) {
                continue;
            }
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

fn slot(tail: &[u8; SHORTEST]) -> (usize, u64) {
    let hash = u64::from_le_bytes(*tail).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - FILTER_BITS);
    ((hash >> 6) as usize, 1 << (hash & 63))
}
