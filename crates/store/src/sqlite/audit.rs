//! The audit log's rows.

use crosstie_engine::audit::{Head, Page, Row};
use rusqlite::Connection;

/// A page ends with the row that takes it past this many bytes.
const PAGE_BYTES: usize = 1 << 20;

/// Call it inside the transaction of what the records are about.
pub(super) fn append(connection: &Connection, records: &[String]) -> rusqlite::Result<()> {
    if records.is_empty() {
        return Ok(());
    }
    let mut head = head(connection)?;
    // A row that was slipped in past the head must not stop the server. It is a fault either way.
    let mut insert =
        connection.prepare_cached("REPLACE INTO audit (seq, hash, record) VALUES (?, ?, ?)")?;
    for record in records {
        head = head.after(record);
        insert.execute((head.seq as i64, &head.hash, record))?;
    }
    let mut update = connection.prepare_cached("UPDATE audit_head SET seq = ?, hash = ?")?;
    update.execute((head.seq as i64, &head.hash)).map(drop)
}

pub(super) fn page(connection: &Connection, after: u64) -> rusqlite::Result<Page> {
    let transaction = connection.unchecked_transaction()?;
    let mut page = Page {
        head: head(&transaction)?,
        ..Page::default()
    };
    let mut select = transaction
        .prepare_cached("SELECT seq, hash, record FROM audit WHERE seq > ? ORDER BY seq")?;
    let mut rows = select.query([i64::try_from(after).unwrap_or(i64::MAX)])?;
    let mut bytes = 0;
    while let Some(row) = rows.next()? {
        if bytes > PAGE_BYTES {
            page.more = true;
            break;
        }
        // Whatever has been put there must reach the verifier, which names the place.
        let record = String::from_utf8_lossy(row.get_ref(2)?.as_bytes()?).into_owned();
        bytes += record.len();
        page.rows.push(Row {
            head: read_head(row)?,
            record,
        });
    }
    Ok(page)
}

fn head(connection: &Connection) -> rusqlite::Result<Head> {
    connection
        .prepare_cached("SELECT seq, hash FROM audit_head")?
        .query_row([], read_head)
}

fn read_head(row: &rusqlite::Row<'_>) -> rusqlite::Result<Head> {
    Ok(Head {
        seq: row.get::<_, i64>(0)? as u64,
        hash: row.get(1)?,
    })
}
