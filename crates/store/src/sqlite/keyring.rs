//! The keyring, and the tasks that wait for its entries.

use crosstie_engine::TaskId;
use crosstie_engine::store::{Awaited, Kept, StoreError};
use rusqlite::Connection;

use super::read;

pub(super) fn kept(connection: &Connection, name: &str) -> rusqlite::Result<Option<Kept>> {
    let sql = "SELECT version, body FROM keyring WHERE name = ?";
    let mut found = read::all(connection, sql, [name], |row| {
        Ok(Kept {
            version: row.get::<_, i64>(0)? as u64,
            body: row.get(1)?,
        })
    })?;
    Ok(found.pop())
}

pub(super) fn keep(
    connection: &Connection,
    name: &str,
    new: &Kept,
) -> rusqlite::Result<Result<(), StoreError>> {
    if version(connection, name)? + 1 != new.version {
        return Ok(Err(StoreError::Conflict));
    }
    connection.execute(
        "REPLACE INTO keyring (name, version, body) VALUES (?, ?, ?)",
        (name, new.version as i64, &new.body),
    )?;
    connection.execute(
        "INSERT INTO signals (task, body) SELECT task, signal FROM waiters WHERE name = ?",
        [name],
    )?;
    connection.execute("DELETE FROM waiters WHERE name = ?", [name])?;
    Ok(Ok(()))
}

pub(super) fn wait(
    connection: &Connection,
    task: TaskId,
    awaited: &Awaited,
) -> rusqlite::Result<()> {
    let (task, name, signal) = (task.as_bytes(), &awaited.name, &awaited.signal);
    let written = match version(connection, name)? == awaited.version {
        true => connection.execute(
            "REPLACE INTO waiters (name, task, signal) VALUES (?, ?, ?)",
            (name, task, signal),
        ),
        false => connection.execute(
            "INSERT INTO signals (task, body) VALUES (?, ?)",
            (task, signal),
        ),
    };
    written.map(drop)
}

fn version(connection: &Connection, name: &str) -> rusqlite::Result<u64> {
    Ok(kept(connection, name)?.map_or(0, |kept| kept.version))
}
