//! Copies the WAL into the database while the writer goes on.
//!
//! Only the writer can finish a checkpoint under load, since the WAL starts over only when nothing
//! has been added since. With this thread ahead of it, it finds a few pages left instead of all.

use std::fs::File;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use rusqlite::Connection;

/// Fewer pages are not worth two fsyncs.
const PAGES: i64 = 512;
const PAUSE: Duration = Duration::from_millis(5);

/// Looks at the WAL after commits, until the writer has gone. `database` must stay open for as long
/// as any connection does: closing it would drop their locks.
pub(super) fn run(connection: Connection, database: &File, commits: &Receiver<()>) {
    while commits.recv().is_ok() {
        // The writer's own checkpoint is enough, and it reports a disk that fails.
        drop(checkpoint(&connection, database));
        std::thread::sleep(PAUSE);
    }
}

fn checkpoint(connection: &Connection, database: &File) -> Result<(), Box<dyn std::error::Error>> {
    let waiting = connection.query_row("PRAGMA wal_checkpoint(NOOP)", [], |row| {
        Ok(row.get::<_, i64>(1)? - row.get::<_, i64>(2)?)
    })?;
    if waiting >= PAGES {
        connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))?;
        // SQLite syncs only at the end of a whole checkpoint, which would be the writer's.
        database.sync_data()?;
    }
    Ok(())
}
