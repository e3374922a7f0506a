//! Changes as SQL.

use std::collections::HashMap;

use crosstie_a2a::{TaskState, Timestamp};
use crosstie_engine::store::{Change, Delivered, Head, StoreError};
use rusqlite::{CachedStatement, Connection, OptionalExtension};

use super::messages::{self, Taken};
use crate::opener;

/// The changes of one transaction.
pub(super) struct Batch<'a> {
    connection: &'a Connection,
    insert_task: CachedStatement<'a>,
    insert_segment: CachedStatement<'a>,
    next_segment: i64,
    /// By how much each count has grown. Tasks of one batch mostly share a row.
    counts: HashMap<(&'a str, &'a str, TaskState), i64>,
    messages: Vec<Taken>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(connection: &'a Connection) -> rusqlite::Result<Self> {
        let mut next_segment =
            connection.prepare_cached("SELECT coalesce(max(id), 0) + 1 FROM segments")?;
        Ok(Self {
            connection,
            insert_task: connection.prepare_cached(
                "INSERT OR IGNORE INTO tasks (number, id, owner, agent, context_id, opens_context,
                     parent, state, updated_at, version, wake_at, last_segment)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 1, ?, ?)",
            )?,
            insert_segment: connection.prepare_cached(
                "INSERT INTO segments (id, previous, last_seq, conversation, artifacts, journal)
                 VALUES (?, ?, ?, ?, ?, ?)",
            )?,
            next_segment: next_segment.query_row([], |row| row.get(0))?,
            counts: HashMap::new(),
            messages: Vec::new(),
        })
    }

    /// A conflict is found before anything is written, so it leaves the other changes alone.
    pub(super) fn apply(&mut self, change: &'a Change) -> rusqlite::Result<Result<(), StoreError>> {
        let Change { head, segment, .. } = change;
        let previous = match head.version {
            1 => self.create(head)?.then_some(None),
            _ => self.update(head)?.map(Some),
        };
        let Some(previous) = previous else {
            return Ok(Err(StoreError::Conflict));
        };
        self.count(head, head.state, 1);
        self.insert_segment.execute((
            self.next_segment,
            previous,
            segment.last_seq as i64,
            &segment.conversation,
            &segment.artifacts,
            &segment.journal,
        ))?;
        self.next_segment += 1;
        let taken = |&(key, at)| Taken {
            key,
            task: head.id,
            at,
        };
        self.messages.extend(change.messages.iter().map(taken));
        for id in &change.signals_taken {
            self.execute("DELETE FROM signals WHERE id = ?", [id.0])?;
        }
        for (task, body) in &change.signals_sent {
            self.execute(
                "INSERT INTO signals (task, body) VALUES (?, ?)",
                (task.as_bytes(), body),
            )?;
        }
        for (id, body) in &change.items_opened {
            let item = (&id.0, head.id.as_bytes(), body);
            self.execute(
                "INSERT INTO items (id, task, is_open, body) VALUES (?, ?, TRUE, ?)",
                item,
            )?;
        }
        for id in &change.items_closed {
            self.execute("UPDATE items SET is_open = FALSE WHERE id = ?", [&id.0])?;
        }
        super::audit::append(self.connection, &change.audit)?;
        for decision in &change.decisions {
            self.execute(
                "INSERT INTO decisions (root, has_dissent, body) VALUES (?, ?, ?)",
                (
                    decision.root.as_bytes(),
                    decision.has_dissent,
                    &decision.body,
                ),
            )?;
        }
        for (id, body) in &change.webhooks {
            let task = head.id.as_bytes();
            match body {
                Some(body) => self.execute(
                    "REPLACE INTO webhooks (task, id, body) VALUES (?, ?, ?)",
                    (task, id, body),
                )?,
                None => {
                    self.execute("DELETE FROM webhooks WHERE task = ? AND id = ?", (task, id))?
                }
            }
        }
        for awaited in &change.awaited {
            super::keyring::wait(self.connection, head.id, awaited)?;
        }
        for (lane, body) in &change.letters {
            self.execute(
                "INSERT INTO letters (lane, body) VALUES (?, ?)",
                (lane, body),
            )?;
            self.execute(
                "INSERT OR IGNORE INTO lanes (name, due_at, failures) VALUES (?, 0, 0)",
                [lane],
            )?;
        }
        Ok(Ok(()))
    }

    pub(super) fn delivered(&self, delivered: &Delivered) -> rusqlite::Result<()> {
        let lane = &delivered.lane;
        if let Some(at) = delivered.retry_at {
            let postpone = "UPDATE lanes SET due_at = ?, failures = failures + 1 WHERE name = ?";
            return self.execute(postpone, (at.as_micros(), lane));
        }
        self.execute(
            "DELETE FROM letters WHERE id = ? AND lane = ?",
            (delivered.letter, lane),
        )?;
        self.execute(
            "DELETE FROM lanes WHERE name = ?1 AND NOT EXISTS (SELECT * FROM letters WHERE lane = ?1)",
            [lane],
        )?;
        self.execute(
            "UPDATE lanes SET failures = 0 WHERE name = ? AND failures > 0",
            [lane],
        )
    }

    fn create(&mut self, head: &Head) -> rusqlite::Result<bool> {
        let inserted = self.insert_task.execute((
            head.id.number(),
            head.id.as_bytes(),
            &head.owner,
            &head.agent,
            &head.context_id,
            opener(&head.context_id) == Some(head.id.number()),
            head.parent.as_ref().map(|parent| parent.as_bytes()),
            head.state as i64,
            head.updated_at.as_micros(),
            head.wake_at.map(Timestamp::as_micros),
            self.next_segment,
        ))?;
        Ok(inserted == 1)
    }

    /// Gives the task's last segment, unless its stored version is not the one before.
    fn update(&mut self, head: &'a Head) -> rusqlite::Result<Option<i64>> {
        let (id, version) = (head.id.number(), head.version as i64);
        let mut select = self.connection.prepare_cached(
            "SELECT state, last_segment FROM tasks WHERE number = ? AND version = ?",
        )?;
        let before = select.query_row((id, version - 1), |row| {
            Ok((super::read::state(row, 0)?, row.get(1)?))
        });
        let Some((state, last_segment)) = before.optional()? else {
            return Ok(None);
        };
        self.count(head, state, -1);
        self.execute(
            "UPDATE tasks SET state = ?, updated_at = ?, version = ?, wake_at = ?, last_segment = ?
             WHERE number = ?",
            (
                head.state as i64,
                head.updated_at.as_micros(),
                version,
                head.wake_at.map(Timestamp::as_micros),
                self.next_segment,
                id,
            ),
        )?;
        Ok(Some(last_segment))
    }

    fn count(&mut self, head: &'a Head, state: TaskState, growth: i64) {
        *self
            .counts
            .entry((&head.owner, &head.agent, state))
            .or_default() += growth;
    }

    fn execute(&self, sql: &str, parameters: impl rusqlite::Params) -> rusqlite::Result<()> {
        self.connection
            .prepare_cached(sql)?
            .execute(parameters)
            .map(drop)
    }

    /// Writes the counts and the messages. Gives the messages with their row, if there are any.
    pub(super) fn finish(self) -> rusqlite::Result<Option<(i64, Vec<Taken>)>> {
        for ((owner, agent, state), growth) in
            self.counts.iter().filter(|(_, growth)| **growth != 0)
        {
            self.execute(
                "INSERT INTO task_counts (owner, agent, state, tasks) VALUES (?, ?, ?, ?)
                 ON CONFLICT DO UPDATE SET tasks = tasks + excluded.tasks",
                (owner, agent, *state as i64, growth),
            )?;
        }
        if self.messages.is_empty() {
            return Ok(None);
        }
        let row = messages::insert(self.connection, &self.messages)?;
        Ok(Some((row, self.messages)))
    }
}

pub(super) fn put_definitions(
    connection: &Connection,
    definitions: &[(String, String)],
) -> rusqlite::Result<()> {
    let transaction = connection.unchecked_transaction()?;
    for (id, text) in definitions {
        let mut insert = transaction
            .prepare_cached("INSERT OR IGNORE INTO definitions (id, text) VALUES (?, ?)")?;
        insert.execute((id, text))?;
    }
    transaction.commit()
}
