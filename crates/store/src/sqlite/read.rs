//! Reads of single tasks, and of what is due.

use crosstie_a2a::{TaskState, Timestamp};
use crosstie_engine::TaskId;
use crosstie_engine::store::{Due, Head, Read, Segment, Stored, StoredLetter};
use rusqlite::{Connection, OptionalExtension, Params, Row};

/// Reads a task. Call it inside a transaction or not: a chain of segments never changes.
pub(super) fn load(
    connection: &Connection,
    id: TaskId,
    read: Read,
) -> rusqlite::Result<Option<Stored>> {
    let mut select = connection.prepare_cached(
        "SELECT owner, agent, context_id, parent, state, updated_at, version, wake_at, last_segment
         FROM tasks WHERE number = ? AND id = ?",
    )?;
    let found = select.query_row((id.number(), id.as_bytes()), |row| {
        let head = Head {
            id,
            owner: row.get(0)?,
            agent: row.get(1)?,
            context_id: row.get(2)?,
            parent: row.get::<_, Option<_>>(3)?.map(TaskId::from_bytes),
            state: state(row, 4)?,
            updated_at: Timestamp::from_micros(row.get(5)?),
            version: row.get::<_, i64>(6)? as u64,
            wake_at: row.get::<_, Option<_>>(7)?.map(Timestamp::from_micros),
        };
        let log = log(connection, row.get(8)?, read)?;
        Ok(Stored { head, log })
    });
    found.optional()
}

fn log(connection: &Connection, last: i64, read: Read) -> rusqlite::Result<Vec<Segment>> {
    let (sql, after) = match read {
        Read::Head => return Ok(Vec::new()),
        Read::Conversation => (
            "SELECT previous, last_seq, conversation, x'', x'' FROM segments WHERE id = ?",
            0,
        ),
        Read::EventsAfter(seq) => (
            "SELECT previous, last_seq, conversation, artifacts, x'' FROM segments WHERE id = ?",
            seq,
        ),
        Read::Everything => (
            "SELECT previous, last_seq, conversation, artifacts, journal FROM segments WHERE id = ?",
            0,
        ),
    };
    let mut select = connection.prepare_cached(sql)?;
    let mut log = Vec::new();
    let mut next = Some(last);
    while let Some(id) = next {
        next = select.query_row([id], |row| {
            let last_seq = row.get::<_, i64>(1)? as u64;
            if last_seq <= after {
                return Ok(None);
            }
            log.push(Segment {
                last_seq,
                conversation: row.get(2)?,
                artifacts: row.get(3)?,
                journal: row.get(4)?,
            });
            row.get(0)
        })?;
    }
    log.reverse();
    Ok(log)
}

/// The greatest id that has been given out and stored.
pub(super) fn newest_task(connection: &Connection) -> rusqlite::Result<Option<TaskId>> {
    let sql = "SELECT max(id) FROM (
                   SELECT id FROM tasks WHERE number = (SELECT max(number) FROM tasks)
                   UNION ALL SELECT max(task) FROM signals)";
    connection.query_row(sql, [], |row| {
        Ok(row.get::<_, Option<_>>(0)?.map(TaskId::from_bytes))
    })
}

pub(super) fn due(connection: &Connection, by: Timestamp) -> rusqlite::Result<Due> {
    let awake = "SELECT id FROM tasks WHERE wake_at <= ?";
    let lanes = "SELECT name FROM lanes WHERE due_at <= ? ORDER BY due_at LIMIT 4096";
    Ok(Due {
        lanes: all(connection, lanes, [by.as_micros()], |row| row.get(0))?,
        awake: all(connection, awake, [by.as_micros()], |row| task_id(row, 0))?,
        signalled: all(connection, "SELECT DISTINCT task FROM signals", [], |row| {
            task_id(row, 0)
        })?,
    })
}

pub(super) fn next_letter(
    connection: &Connection,
    lane: &str,
    now: Timestamp,
) -> rusqlite::Result<Option<StoredLetter>> {
    let sql = "SELECT id, body, failures FROM lanes JOIN letters ON lane = name
               WHERE name = ? AND due_at <= ? ORDER BY id LIMIT 1";
    let letters = all(connection, sql, (lane, now.as_micros()), |row| {
        let (id, body, failures) = row.try_into()?;
        Ok(StoredLetter { id, body, failures })
    });
    Ok(letters?.pop())
}

pub(super) fn all<T>(
    connection: &Connection,
    sql: &str,
    parameters: impl Params,
    read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
) -> rusqlite::Result<Vec<T>> {
    connection
        .prepare_cached(sql)?
        .query_map(parameters, read)?
        .collect()
}

pub(super) fn task_id(row: &Row<'_>, column: usize) -> rusqlite::Result<TaskId> {
    row.get(column).map(TaskId::from_bytes)
}

pub(super) fn state(row: &Row<'_>, column: usize) -> rusqlite::Result<TaskState> {
    let number: u8 = row.get(column)?;
    let state = TaskState::ALL.get(usize::from(number)).copied();
    state.ok_or(rusqlite::Error::IntegralValueOutOfRange(
        column,
        number.into(),
    ))
}
