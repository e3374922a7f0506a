//! Finding a message by its key, without an index.
//!
//! Keys are random, so an index on them would make each task write a page of its own. Instead each
//! commit appends one row with all its keys, and each run of rows has a Bloom filter in memory
//! (3 bytes a message). A new message matches no filter and costs no read; a repeat costs the scan
//! of one run.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::time::Duration;

use crosstie_a2a::Timestamp;
use crosstie_engine::TaskId;
use crosstie_engine::store::MessageKey;
use fastbloom::BloomFilter;
use rusqlite::{Connection, OptionalExtension};

const KEYS_PER_RUN: usize = 32_768;
const BITS_PER_KEY: usize = 24;

/// Rows are in the order of their commits, which is nearly that of their messages.
const DISORDER: Duration = Duration::from_secs(60);

/// A message that a task took.
#[derive(Clone, Copy)]
pub(super) struct Taken {
    pub(super) key: MessageKey,
    pub(super) task: TaskId,
    pub(super) at: Timestamp,
}

impl Taken {
    fn encode(&self, row: &mut Vec<u8>) {
        row.extend(self.key.0);
        row.extend(self.task.as_bytes());
        row.extend(self.at.as_micros().to_be_bytes());
    }

    fn decode_all(mut row: &[u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let (key, rest) = row.split_first_chunk()?;
            let (task, rest) = rest.split_first_chunk()?;
            let (at, rest) = rest.split_first_chunk()?;
            row = rest;
            Some(Self {
                key: MessageKey(*key),
                task: TaskId::from_bytes(*task),
                at: Timestamp::from_micros(i64::from_be_bytes(*at)),
            })
        })
    }
}

/// Appends a row, and gives its id.
pub(super) fn insert(connection: &Connection, messages: &[Taken]) -> rusqlite::Result<i64> {
    connection
        .prepare_cached("INSERT INTO messages (taken) VALUES (?)")?
        .insert([encoded(messages)])
}

fn encoded(messages: &[Taken]) -> Vec<u8> {
    let mut row = Vec::with_capacity(size_of_val(messages));
    messages.iter().for_each(|message| message.encode(&mut row));
    row
}

/// The filters of the runs that reach into the deduplication window, oldest first.
pub(super) struct Filters {
    window: Duration,
    runs: VecDeque<Run>,
}

struct Run {
    rows: RangeInclusive<i64>,
    count: usize,
    newest: Timestamp,
    keys: BloomFilter,
}

impl Filters {
    /// Reads the messages that came at or after `since`.
    pub(super) fn load(connection: &Connection, since: Timestamp) -> rusqlite::Result<Self> {
        let mut runs = VecDeque::<Run>::new();
        let mut select = connection.prepare("SELECT id, taken FROM messages ORDER BY id DESC")?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let id = row.get(0)?;
            if runs.front().is_none_or(Run::is_full) {
                if runs.front().is_some_and(|run| run.newest < since) {
                    break;
                }
                runs.push_front(Run::new(id));
            }
            runs[0].add(id, Taken::decode_all(row.get_ref(1)?.as_blob()?));
        }
        let window = Timestamp::now().since(since);
        Ok(Self { window, runs })
    }

    pub(super) fn add(&mut self, row: i64, messages: Vec<Taken>) {
        if self.runs.back().is_none_or(Run::is_full) {
            let since = Timestamp::now() - self.window;
            self.runs.retain(|run| run.newest >= since);
            self.runs.push_back(Run::new(row));
        }
        if let Some(run) = self.runs.back_mut() {
            run.add(row, messages.into_iter());
        }
    }

    /// The rows among which the key may be, newest first.
    pub(super) fn candidates(&self, key: MessageKey) -> Vec<RangeInclusive<i64>> {
        let runs = self
            .runs
            .iter()
            .rev()
            .filter(|run| run.keys.contains_hash(hash(key)));
        runs.map(|run| run.rows.clone()).collect()
    }
}

impl Run {
    fn new(row: i64) -> Self {
        Self {
            rows: row..=row,
            count: 0,
            newest: Timestamp::EPOCH,
            keys: BloomFilter::with_num_bits(KEYS_PER_RUN * BITS_PER_KEY).hashes(10),
        }
    }

    fn is_full(&self) -> bool {
        self.count >= KEYS_PER_RUN
    }

    fn add(&mut self, row: i64, messages: impl Iterator<Item = Taken>) {
        self.rows = row.min(*self.rows.start())..=row.max(*self.rows.end());
        for message in messages {
            self.keys.insert_hash(hash(message.key));
            self.count += 1;
            self.newest = self.newest.max(message.at);
        }
    }
}

/// A key is a hash already.
fn hash(key: MessageKey) -> u64 {
    u128::from_le_bytes(key.0) as u64
}

pub(super) fn find(
    connection: &Connection,
    candidates: &[RangeInclusive<i64>],
    key: MessageKey,
    since: Timestamp,
) -> rusqlite::Result<Option<TaskId>> {
    let mut select = connection
        .prepare_cached("SELECT taken FROM messages WHERE id BETWEEN ? AND ? ORDER BY id DESC")?;
    for run in candidates {
        let mut rows = select.query((run.start(), run.end()))?;
        while let Some(row) = rows.next()? {
            let mut messages = Taken::decode_all(row.get_ref(0)?.as_blob()?);
            // A purge deletes a task some time before its keys.
            if let Some(found) = messages.find(|message| message.key == key && message.at >= since)
                && is_stored(connection, found.task)?
            {
                return Ok(Some(found.task));
            }
        }
    }
    Ok(None)
}

fn is_stored(connection: &Connection, task: TaskId) -> rusqlite::Result<bool> {
    let mut select = connection.prepare_cached("SELECT 1 FROM tasks WHERE number = ?")?;
    select.exists([task.number()])
}

/// The next rows after `after` with a key whose task is gone, among those taken by this time.
pub(super) fn stale_rows(
    connection: &Connection,
    after: i64,
    by: Timestamp,
    most: usize,
) -> rusqlite::Result<Vec<i64>> {
    let mut select =
        connection.prepare_cached("SELECT id, taken FROM messages WHERE id > ? ORDER BY id")?;
    let (mut rows, mut stale) = (select.query([after])?, Vec::new());
    while stale.len() < most
        && let Some(row) = rows.next()?
    {
        let taken = row.get_ref(1)?.as_blob()?;
        if Taken::decode_all(taken).all(|message| message.at > by + DISORDER) {
            break;
        }
        for message in Taken::decode_all(taken) {
            if !is_stored(connection, message.task)? {
                stale.push(row.get(0)?);
                break;
            }
        }
    }
    Ok(stale)
}

/// Takes out of a row the keys whose task is gone. Its filter keeps them, which only costs a read.
pub(super) fn prune(connection: &Connection, id: i64) -> rusqlite::Result<()> {
    let mut select = connection.prepare_cached("SELECT taken FROM messages WHERE id = ?")?;
    let row: Option<Vec<u8>> = select.query_row([id], |row| row.get(0)).optional()?;
    let mut kept = Vec::new();
    for message in Taken::decode_all(&row.unwrap_or_default()) {
        if is_stored(connection, message.task)? {
            kept.push(message);
        }
    }
    let written = match kept.is_empty() {
        true => connection.execute("DELETE FROM messages WHERE id = ?", [id]),
        false => connection.execute(
            "UPDATE messages SET taken = ? WHERE id = ?",
            (encoded(&kept), id),
        ),
    };
    written.map(drop)
}
