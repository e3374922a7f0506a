//! The rows of a data folder, as PostgreSQL's tables of the same names hold them.

use std::fs::File;
use std::path::{Path, PathBuf};

use rusqlite::Connection;

use super::{OpenError, open, read};

const TASKS: &str = "
    SELECT tasks.id, owner, agent, context_id, opens_context, parent, state, updated_at, version,
        wake_at, last_seq
    FROM tasks LEFT JOIN segments ON segments.id = last_segment";

/// Each link of a chain is one version earlier.
const SEGMENTS: &str = "
    WITH RECURSIVE chain (task, version, segment) AS (
        SELECT id, version, last_segment FROM tasks
        UNION ALL
        SELECT task, version - 1, previous FROM chain JOIN segments ON id = segment
        WHERE previous IS NOT NULL)
    SELECT task, last_seq, version, conversation, artifacts, journal
    FROM chain JOIN segments ON id = segment";

/// A key that came again after its window belongs to the later task.
const MESSAGES: &str = "
    WITH RECURSIVE places (row, start, size) AS (
        SELECT id, 1, length(taken) FROM messages WHERE length(taken) > 0
        UNION ALL
        SELECT row, start + 40, size FROM places WHERE start + 40 < size)
    SELECT substr(taken, start, 16) AS key, substr(taken, start + 16, 16) AS task,
        max(substr(taken, start + 32, 8)) AS at
    FROM places JOIN messages ON id = row GROUP BY 1";

/// A data folder that no server can use meanwhile.
pub(crate) struct Export {
    pub(crate) connection: Connection,
    path: PathBuf,
    _lock: File,
}

impl Export {
    pub(crate) fn open(folder: &Path) -> Result<Self, OpenError> {
        let path = open::database_path(folder);
        if !path.exists() {
            return Err(open::unusable(&path, "it is not there"));
        }
        Ok(Self {
            _lock: open::lock(folder)?,
            connection: open::writer(folder)?,
            path,
        })
    }

    /// Every table there is, so that none can be forgotten, with the query that gives its rows.
    pub(crate) fn tables(&self) -> Result<Vec<(String, String)>, OpenError> {
        let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'";
        let tables = read::all(&self.connection, sql, [], |row| {
            let name: String = row.get(0)?;
            let query = match &*name {
                "tasks" => TASKS.into(),
                "segments" => SEGMENTS.into(),
                "messages" => MESSAGES.into(),
                name => format!("SELECT * FROM {name}"),
            };
            Ok((name, query))
        });
        tables.map_err(|error| self.unreadable(error))
    }

    pub(crate) fn unreadable(&self, cause: impl ToString) -> OpenError {
        open::unusable(&self.path, cause)
    }
}
