//! A backup: the database as of one commit, with the folder's keys in a table of their own.
//!
//! So it is one file, and a server that finds it in place of its database puts the keys back.

use std::error::Error;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use rusqlite::Connection;
use tempfile::NamedTempFile;

use super::{OpenError, Sqlite, open, read};

type Failure = Box<dyn Error>;

impl Sqlite {
    /// Writes the new file `to`, with the database and these files of `folder`. It takes no lock,
    /// and a server that is using the folder is not held up.
    pub fn back_up(folder: &Path, files: &[&str], to: &Path) -> Result<(), OpenError> {
        let path = open::database_path(folder);
        let source = open::reader(&path).map_err(|error| open::unusable(&path, error))?;
        let mut contents = Vec::new();
        for name in files {
            let path = folder.join(name);
            let content = std::fs::read(&path).map_err(|error| open::unusable(&path, error))?;
            contents.push((*name, content));
        }
        copy(&source, &contents, to).map_err(|error| open::unusable(to, error))
    }

    /// Makes the backup `from` the database of `folder`, which must exist and have none.
    pub fn restore(from: &Path, folder: &Path) -> Result<(), OpenError> {
        let _lock = open::lock(folder)?;
        let path = open::database_path(folder);
        // The journal of another database would be played into this one.
        if path.exists() || path.with_extension("db-wal").exists() {
            let why =
                "it has a database already; move the folder away, or set another server.data_dir";
            return Err(open::unusable(folder, why));
        }
        check(from).map_err(|error| open::unusable(from, error))?;
        let restored = draft_beside(&path).and_then(|mut draft| {
            io::copy(&mut File::open(from)?, draft.as_file_mut())?;
            finish(draft, &path)
        });
        restored.map_err(|error| open::unusable(&path, error))
    }
}

fn copy(source: &Connection, files: &[(&str, Vec<u8>)], to: &Path) -> Result<(), Failure> {
    if to.exists() {
        return Err("it exists already; give the backup a new name".into());
    }
    let draft = draft_beside(to)?;
    let name = draft.path().to_str().ok_or("its path is not UTF-8")?;
    source.execute("VACUUM INTO ?", [name])?;
    let copy = Connection::open(draft.path())?;
    copy.execute_batch("CREATE TABLE packed_files (name TEXT PRIMARY KEY, body BLOB NOT NULL)")?;
    for (name, body) in files {
        copy.execute("INSERT INTO packed_files VALUES (?, ?)", (name, body))?;
    }
    drop(copy);
    Ok(finish(draft, to)?)
}

fn check(backup: &Path) -> Result<(), Failure> {
    File::open(backup)?;
    let connection = open::reader(backup)?;
    if !connection.table_exists(None, "packed_files")? {
        return Err("it was not made by `crosstie backup`".into());
    }
    match connection.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))? {
        verdict if verdict == "ok" => Ok(()),
        verdict => Err(format!("it is damaged: {verdict}").into()),
    }
}

/// If the database is a backup, puts its files in the folder, and leaves no trace of them in it.
pub(super) fn unpack(connection: &Connection, folder: &Path) -> Result<(), Failure> {
    if !connection.table_exists(None, "packed_files")? {
        return Ok(());
    }
    let sql = "SELECT name, body FROM packed_files WHERE instr(name, '/') = 0";
    for (name, body) in read::all(connection, sql, [], |row| {
        <(String, Vec<u8>)>::try_from(row)
    })? {
        let path = folder.join(name);
        let mut draft = draft_beside(&path)?;
        draft.write_all(&body)?;
        finish(draft, &path)?;
    }
    Ok(connection.execute_batch(
        "PRAGMA secure_delete = ON; DROP TABLE packed_files; PRAGMA secure_delete = OFF;
         PRAGMA wal_checkpoint(TRUNCATE);",
    )?)
}

/// A file of mode 0600, which is removed unless it is finished.
fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    NamedTempFile::new_in(std::path::absolute(path)?.with_file_name(""))
}

/// Gives a draft its name, in a way that survives power loss.
fn finish(draft: NamedTempFile, path: &Path) -> io::Result<()> {
    let folder = File::open(draft.path().with_file_name(""))?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    folder.sync_all()
}
