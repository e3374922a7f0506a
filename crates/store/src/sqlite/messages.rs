//! Finding a message by its key, without an index.
//!
//! Keys are random, so an index on them would make each task write a page of its own. Instead the
//! table is cut into runs of rows, each with a Bloom filter in memory (3 bytes a message). A new
//! message matches no filter and costs no read; a repeat costs the scan of one run.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use crosstie_a2a::Timestamp;
use crosstie_engine::TaskId;
use crosstie_engine::store::MessageKey;
use fastbloom::BloomFilter;
use rusqlite::{Connection, OptionalExtension};

const ROWS_PER_RUN: i64 = 16_384;
const BITS_PER_KEY: usize = 24;

/// The filters of the runs that reach into the deduplication window, oldest first.
pub(super) struct Filters {
    window: Duration,
    runs: VecDeque<Run>,
}

struct Run {
    number: i64,
    newest: Timestamp,
    keys: BloomFilter,
}

impl Filters {
    /// Reads the messages that came at or after `since`.
    pub(super) fn load(connection: &Connection, since: Timestamp) -> rusqlite::Result<Self> {
        let mut filters = Self {
            window: Timestamp::now().since(since),
            runs: VecDeque::new(),
        };
        let mut select = connection.prepare("SELECT id, key, at FROM messages ORDER BY id DESC")?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let number = row.get::<_, i64>(0)? / ROWS_PER_RUN;
            if filters.runs.front().is_none_or(|run| run.number != number) {
                if filters.runs.front().is_some_and(|run| run.newest < since) {
                    break;
                }
                filters.runs.push_front(Run::new(number));
            }
            filters.runs[0].add(MessageKey(row.get(1)?), Timestamp::from_micros(row.get(2)?));
        }
        Ok(filters)
    }

    pub(super) fn add(&mut self, row: i64, key: MessageKey, at: Timestamp) {
        let number = row / ROWS_PER_RUN;
        // After a commit has failed, its rows are used again, so the run need not be the last.
        if let Some(run) = self
            .runs
            .iter_mut()
            .rev()
            .find(|run| run.number <= number)
            .filter(|run| run.number == number)
        {
            return run.add(key, at);
        }
        let window = self.window;
        self.runs.retain(|run| run.newest >= at - window);
        let mut run = Run::new(number);
        run.add(key, at);
        self.runs
            .insert(self.runs.partition_point(|run| run.number < number), run);
    }

    /// The rows among which the key may be.
    pub(super) fn candidates(&self, key: MessageKey) -> Vec<Range<i64>> {
        let runs = self
            .runs
            .iter()
            .rev()
            .filter(|run| run.keys.contains_hash(hash(key)));
        runs.map(|run| run.number * ROWS_PER_RUN..(run.number + 1) * ROWS_PER_RUN)
            .collect()
    }
}

impl Run {
    fn new(number: i64) -> Self {
        Self {
            number,
            newest: Timestamp::EPOCH,
            keys: BloomFilter::with_num_bits(ROWS_PER_RUN as usize * BITS_PER_KEY).hashes(12),
        }
    }

    fn add(&mut self, key: MessageKey, at: Timestamp) {
        self.keys.insert_hash(hash(key));
        self.newest = self.newest.max(at);
    }
}

/// A key is a hash already.
fn hash(key: MessageKey) -> u64 {
    u128::from_le_bytes(key.0) as u64
}

pub(super) fn find(
    connection: &Connection,
    candidates: &[Range<i64>],
    key: MessageKey,
    since: Timestamp,
) -> rusqlite::Result<Option<TaskId>> {
    let mut select = connection.prepare_cached(
        "SELECT task FROM messages WHERE id >= ? AND id < ? AND key = ? AND at >= ?
         ORDER BY id DESC LIMIT 1",
    )?;
    for rows in candidates {
        let found = select.query_row((rows.start, rows.end, key.0, since.as_micros()), |row| {
            row.get(0)
        });
        if let Some(task) = found.optional()? {
            return Ok(Some(TaskId::from_bytes(task)));
        }
    }
    Ok(None)
}
