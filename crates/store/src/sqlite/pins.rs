//! The rows of pins.

use std::path::Path;

use crosstie_engine::store::{NewPin, StoreError};
use rusqlite::Connection;

use super::{OpenError, Sqlite, audit, open, read};

impl Sqlite {
    /// The pins in `folder`, whether or not a server is using it. This takes no lock.
    pub fn pins_in(folder: &Path) -> Result<Vec<(String, String)>, OpenError> {
        let path = open::database_path(folder);
        if !path.exists() {
            return Ok(Vec::new());
        }
        let pins = open::reader(&path).and_then(|connection| all(&connection));
        pins.map_err(|error| open::unusable(&path, error))
    }
}

pub(super) fn all(connection: &Connection) -> rusqlite::Result<Vec<(String, String)>> {
    read::all(connection, "SELECT party, body FROM pins", [], |row| {
        row.try_into()
    })
}

pub(super) fn put(
    connection: &Connection,
    pin: &NewPin,
) -> rusqlite::Result<Result<(), StoreError>> {
    let sql = "SELECT body FROM pins WHERE party = ?";
    if read::all(connection, sql, [&pin.party], |row| row.get::<_, String>(0))?.pop()
        != pin.replaces
    {
        return Ok(Err(StoreError::Conflict));
    }
    connection.execute(
        "REPLACE INTO pins (party, body) VALUES (?, ?)",
        (&pin.party, &pin.body),
    )?;
    audit::append(connection, std::slice::from_ref(&pin.record)).map(Ok)
}
