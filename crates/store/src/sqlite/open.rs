//! Taking a data folder, and checking the format of what is in it.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};

use crate::FORMAT;

/// On macOS only `fullfsync` reaches the disk.
const DURABLE: &str = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;";

const DATABASE_FILE: &str = "crosstie.db";
const LOCK_FILE: &str = "lock";

/// Why a data folder cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// Another server has it.
    #[error(
        "another Crosstie server is using {}; stop it, or give this one its own server.data_dir",
        .0.display()
    )]
    InUse(PathBuf),
    /// A later version wrote it.
    #[error(
        "{} has format {found}, and this version of Crosstie reads up to format {FORMAT}; \
         upgrade Crosstie to open it",
        path.display()
    )]
    Newer {
        /// The database.
        path: PathBuf,
        /// Its format.
        found: i64,
    },
    /// The folder or the database cannot be read or written.
    #[error("cannot use {}: {cause}", path.display())]
    Unusable {
        /// The file or folder.
        path: PathBuf,
        /// What the system or SQLite said.
        cause: String,
    },
}

pub(super) fn unusable(path: &Path, cause: impl ToString) -> OpenError {
    OpenError::Unusable {
        path: path.into(),
        cause: cause.to_string(),
    }
}

/// Locks the folder until the file is dropped or the process ends, however it ends.
pub(super) fn lock(folder: &Path) -> Result<File, OpenError> {
    let path = folder.join(LOCK_FILE);
    let file = File::create(&path).map_err(|error| unusable(&path, error))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(OpenError::InUse(folder.into())),
        Err(TryLockError::Error(error)) => Err(unusable(&path, error)),
    }
}

pub(super) fn database_path(folder: &Path) -> PathBuf {
    folder.join(DATABASE_FILE)
}

/// The one connection that writes. It creates the tables if the database is new.
pub(super) fn writer(folder: &Path) -> Result<Connection, OpenError> {
    let path = database_path(folder);
    // SQLite would let every user read it. It gives its other files the mode of this one.
    let mut private = File::options();
    if let Err(error) = private.write(true).create_new(true).mode(0o600).open(&path)
        && error.kind() != ErrorKind::AlreadyExists
    {
        return Err(unusable(&path, error));
    }
    let failed = |error| unusable(&path, error);
    let connection = connect(&path, OpenFlags::default()).map_err(failed)?;
    let found = connection
        .pragma_query_value(None, "user_version", |row| row.get(0))
        .map_err(failed)?;
    if found > FORMAT {
        return Err(OpenError::Newer { path, found });
    }
    let settings = "
        PRAGMA journal_mode = WAL;
        PRAGMA wal_autocheckpoint = 8000;
        PRAGMA journal_size_limit = 67108864;";
    connection
        .execute_batch(DURABLE)
        .and_then(|()| connection.execute_batch(settings))
        .map_err(failed)?;
    if found == 0 {
        let schema = include_str!("schema.sql");
        let creation = format!("BEGIN; {schema} PRAGMA user_version = {FORMAT}; COMMIT;");
        connection.execute_batch(&creation).map_err(failed)?;
        // SQLite syncs the folder, but not the entry for the folder in the one above.
        let above = folder.join("..");
        File::open(&above)
            .and_then(|above| above.sync_all())
            .map_err(|error| unusable(&above, error))?;
    }
    Ok(connection)
}

/// Writes the format's number again. SQLite would skip the write of a row that stays the same.
pub(super) fn stamp(connection: &Connection) -> rusqlite::Result<()> {
    connection.pragma_update(None, "user_version", FORMAT)
}

pub(super) fn checkpointer(path: &Path) -> rusqlite::Result<Connection> {
    let connection = connect(path, OpenFlags::default())?;
    connection.execute_batch(DURABLE)?;
    Ok(connection)
}

pub(super) fn reader(path: &Path) -> rusqlite::Result<Connection> {
    connect(
        path,
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )
}

fn connect(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, flags - OpenFlags::SQLITE_OPEN_URI)?;
    connection.busy_timeout(Duration::from_secs(1))?;
    connection.set_prepared_statement_cache_capacity(48);
    // Without it, SQLite plans a statement again whenever a bound value might change the plan.
    connection.set_db_config(
        rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG,
        true,
    )?;
    Ok(connection)
}
