//! Deleting finished trees of tasks.
//!
//! A tree that has finished stays so. A reader therefore finds the trees, and the writer only
//! deletes, in transactions so short that commits pass between them.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crosstie_a2a::Timestamp;
use crosstie_engine::TaskId;
use crosstie_engine::store::{Purge, Purged, StoreError, webhook_place};
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior};
use tokio::sync::oneshot;

use super::read::{all, state, task_id};
use super::{Sqlite, messages, unavailable};

/// How many trees, or rows of keys, are looked for at once.
const STEP: usize = 1000;

/// For how long one transaction goes on deleting.
const TURN: Duration = Duration::from_millis(5);

impl Sqlite {
    pub(super) async fn purge_next(&self, purge: Purge) -> Result<Purged, StoreError> {
        let (before, is_dry_run) = (purge.before, purge.is_dry_run);
        let (tasks, next) = self
            .read(move |connection| find(connection, &purge))
            .await?;
        let purged = Purged {
            tasks: tasks.len() as u64,
            next,
        };
        if is_dry_run {
            return Ok(purged);
        }
        self.in_turns(tasks, delete).await?;
        // Keys cannot be found by their task, so one walk at the end serves all the steps.
        let mut after = next.is_none().then_some(0);
        while let Some(row) = after {
            let stale = move |it: &Connection| messages::stale_rows(it, row, before, STEP);
            let rows = self.read(stale).await?;
            after = rows.last().copied();
            self.in_turns(rows, messages::prune).await?;
        }
        Ok(purged)
    }

    async fn in_turns<T: Send + 'static>(
        &self,
        things: Vec<T>,
        delete: fn(&Connection, T) -> rusqlite::Result<()>,
    ) -> Result<(), StoreError> {
        let mut things = VecDeque::from(things);
        while !things.is_empty() {
            let (give_back, given_back) = oneshot::channel();
            self.write_alone(move |connection| {
                // Or what is purged could still be read in the file's free pages.
                connection.pragma_update(None, "secure_delete", true)?;
                let result = turn(connection, &mut things, delete);
                connection.pragma_update(None, "secure_delete", false)?;
                drop(give_back.send(things));
                result
            })
            .await?;
            things = given_back.await.map_err(unavailable)?;
        }
        Ok(())
    }
}

fn turn<T>(
    connection: &Connection,
    things: &mut VecDeque<T>,
    delete: fn(&Connection, T) -> rusqlite::Result<()>,
) -> rusqlite::Result<()> {
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    let start = Instant::now();
    while let Some(thing) = things.pop_front() {
        delete(connection, thing)?;
        if start.elapsed() >= TURN {
            break;
        }
    }
    transaction.commit()
}

/// The tasks of the next trees, children first, and the root that comes after those.
fn find(connection: &Connection, purge: &Purge) -> rusqlite::Result<(Vec<TaskId>, Option<TaskId>)> {
    let snapshot = connection.unchecked_transaction()?;
    let mut roots = all(
        &snapshot,
        "SELECT id FROM tasks NOT INDEXED
         WHERE number BETWEEN ? AND ? AND parent IS NULL AND updated_at <= ?
             AND agent = coalesce(?, agent)
         ORDER BY number LIMIT ?",
        (
            purge.roots.start().number(),
            purge.roots.end().number(),
            purge.before.as_micros(),
            &purge.agent,
            STEP as i64 + 1,
        ),
        |row| task_id(row, 0),
    )?;
    let next = (roots.len() > STEP).then(|| roots.pop()).flatten();
    let mut unmade = all(&snapshot, "SELECT DISTINCT task FROM signals", [], |row| {
        task_id(row, 0)
    })?;
    let mut made = snapshot.prepare_cached("SELECT 1 FROM tasks WHERE number = ?")?;
    unmade.retain(|task| !made.exists([task.number()]).unwrap_or(false));

    let mut tasks = Vec::new();
    for root in roots {
        let Some((tree, end)) = finished(&snapshot, root)? else {
            continue;
        };
        // A child that is yet to be made is only a signal. Its id tells when it was asked for.
        let lifetime = root..=TaskId::last_at(end);
        if end <= purge.before && !unmade.iter().any(|child| lifetime.contains(child)) {
            tasks.extend(tree.into_iter().rev());
        }
    }
    Ok((tasks, next))
}

/// The tasks of a tree, parents first, and when the last one ended. Nothing if more is to come.
fn finished(
    connection: &Connection,
    root: TaskId,
) -> rusqlite::Result<Option<(Vec<TaskId>, Timestamp)>> {
    let read = |row: &rusqlite::Row<'_>| {
        let updated_at = Timestamp::from_micros(row.get(2)?);
        Ok((task_id(row, 0)?, state(row, 1)?, updated_at))
    };
    let sql = "SELECT id, state, updated_at FROM tasks WHERE number = ?";
    let mut unseen = all(connection, sql, [root.number()], read)?;
    let (mut tree, mut end) = (Vec::new(), Timestamp::EPOCH);
    while let Some((task, state, updated_at)) = unseen.pop() {
        if !state.is_terminal() || is_awaited(connection, task)? {
            return Ok(None);
        }
        let sql = "SELECT id, state, updated_at FROM tasks WHERE parent = ?";
        unseen.extend(all(connection, sql, [task.as_bytes()], read)?);
        tree.push(task);
        end = end.max(updated_at);
    }
    Ok(Some((tree, end)))
}

/// Whether a person has yet to rule on something of a task's, or a webhook to hear of it.
fn is_awaited(connection: &Connection, task: TaskId) -> rusqlite::Result<bool> {
    let sql = "SELECT 1 FROM items INDEXED BY items_by_task WHERE task = ?1 AND is_open
               UNION ALL
               SELECT 1 FROM webhooks CROSS JOIN lanes ON name = ?2 || id WHERE task = ?1";
    let mut select = connection.prepare_cached(sql)?;
    select.exists((task.as_bytes(), webhook_place(task, "")))
}

fn delete(connection: &Connection, task: TaskId) -> rusqlite::Result<()> {
    let sql = "DELETE FROM tasks WHERE number = ? RETURNING owner, agent, state, last_segment";
    let deleted = connection
        .prepare_cached(sql)?
        .query_row([task.number()], |row| {
            <(String, String, i64, Option<i64>)>::try_from(row)
        });
    // Another purge may have come first.
    let Some((owner, agent, state, mut segment)) = deleted.optional()? else {
        return Ok(());
    };
    let sql = "DELETE FROM segments WHERE id = ? RETURNING previous";
    let mut unlink = connection.prepare_cached(sql)?;
    while let Some(id) = segment {
        segment = unlink
            .query_row([id], |row| row.get::<_, Option<i64>>(0))
            .optional()?
            .flatten();
    }
    for sql in [
        "UPDATE task_counts SET tasks = tasks - 1 WHERE owner = ? AND agent = ? AND state = ?",
        "DELETE FROM task_counts WHERE owner = ? AND agent = ? AND state = ? AND tasks = 0",
    ] {
        connection
            .prepare_cached(sql)?
            .execute((&owner, &agent, state))?;
    }
    for sql in [
        "DELETE FROM signals WHERE task = ?",
        "DELETE FROM items WHERE task = ?",
        "DELETE FROM decisions WHERE root = ?",
        "DELETE FROM webhooks WHERE task = ?",
        "DELETE FROM waiters WHERE task = ?",
    ] {
        connection.prepare_cached(sql)?.execute([task.as_bytes()])?;
    }
    Ok(())
}
