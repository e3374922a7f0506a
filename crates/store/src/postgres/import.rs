//! Copying a data folder into a database that has no tasks.

use std::path::Path;
use std::pin::pin;

use crosstie_engine::store::Kept;
use deadpool_postgres::ClientWrapper;
use rusqlite::types::{FromSql, FromSqlResult, ValueRef};
use tokio_postgres::binary_copy::BinaryCopyInWriter;
use tokio_postgres::types::{ToSql, Type};

use super::id::Id;
use super::{Database, DatabaseError, read};
use crate::OpenError;
use crate::sqlite::Export;

/// The lock keeps nodes from joining meanwhile.
const BEGIN: &str = "
    BEGIN;
    SET LOCAL statement_timeout = 0;
    SET LOCAL idle_in_transaction_session_timeout = 0;
    LOCK TABLE format IN EXCLUSIVE MODE";

const OBSTACLES: &str = "
    SELECT EXISTS (SELECT FROM nodes WHERE expires_at > now()),
        EXISTS (SELECT FROM tasks) OR EXISTS (SELECT FROM audit WHERE strpos(record, '\"root_id\"') > 0)";

/// New rows must be numbered after those that were copied.
const FINISH: &str = "
    DO $$ DECLARE c record; BEGIN
        FOR c IN SELECT table_name AS t, column_name AS name FROM information_schema.columns
            WHERE table_schema = 'crosstie' AND is_identity = 'YES'
        LOOP
            EXECUTE format('SELECT setval(%L, max(%I)) FROM %I',
                pg_get_serial_sequence(c.t, c.name), c.name, c.t);
        END LOOP;
    END $$;
    DELETE FROM nodes;
    ANALYZE tasks, segments, messages";

/// A copy that is whole, and that nobody sees until it is committed. It keeps servers out of the
/// folder.
pub struct Import {
    database: Database,
    client: ClientWrapper,
    source: Export,
    /// What [`Database::has_received`] knows it by, once it is committed.
    pub receipt: String,
    /// How many rows each table got.
    pub rows: Vec<(String, u64)>,
}

/// Why a data folder was not copied.
#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    /// The folder is in use, or cannot be read.
    #[error(transparent)]
    Folder(#[from] OpenError),
    /// The database is in use, or cannot be written.
    #[error(transparent)]
    Database(#[from] DatabaseError),
}

impl Import {
    /// Copies all that `folder` stores, and adds one entry to the keyring. What nodes that never
    /// had a task have left in the database is replaced.
    pub async fn copy(
        folder: &Path,
        database: &Database,
        (name, kept): (&str, Kept),
    ) -> Result<Self, ImportError> {
        let source = Export::open(folder)?;
        let (_, client) = database.prepare().await?;
        let failed = |error| database.failed(&error);
        client.batch_execute(BEGIN).await.map_err(failed)?;
        let obstacles = client.query_one(OBSTACLES, &[]).await;
        let obstacle = match obstacles.and_then(|row| read::pair(&row)).map_err(failed)? {
            (_, true) => Some("it has had tasks of its own; name a new database"),
            (true, _) => Some("a node is running on it; stop that first"),
            _ => None,
        };
        obstacle.map_or(Ok(()), |why| Err(database.unusable(why)))?;

        let mut import = Self {
            database: database.clone(),
            client,
            source,
            receipt: format!("{:032x}", rand::random::<u128>()),
            rows: Vec::new(),
        };
        for (table, query) in import.source.tables()? {
            let rows = import.copy_table(&table, &query).await?;
            import.rows.push((table, rows));
        }
        let (keep, version) = (
            "INSERT INTO keyring VALUES ($1, $2, $3)",
            kept.version as i64,
        );
        let client = &import.client;
        client
            .execute(keep, &[&name.as_bytes(), &version, &kept.body])
            .await
            .map_err(failed)?;
        client
            .execute("INSERT INTO imports VALUES ($1)", &[&import.receipt])
            .await
            .map_err(failed)?;
        client.batch_execute(FINISH).await.map_err(failed)?;
        Ok(import)
    }

    async fn copy_table(&self, table: &str, query: &str) -> Result<u64, ImportError> {
        let failed = |error| self.database.failed(&error);
        let unreadable = |error: rusqlite::Error| self.source.unreadable(error);
        let mut select = self.source.connection.prepare(query).map_err(unreadable)?;
        let columns = select.column_names().collect::<Vec<_>>().join(", ");
        let shape = self
            .client
            .prepare(&format!("SELECT {columns} FROM {table}"))
            .await;
        let shape = shape.map_err(failed)?;
        let types: Vec<_> = shape
            .columns()
            .iter()
            .map(|it| it.type_().clone())
            .collect();

        let truncate = format!("TRUNCATE {table}");
        self.client.batch_execute(&truncate).await.map_err(failed)?;
        let copy = format!("COPY {table} ({columns}) FROM STDIN (FORMAT binary)");
        let sink = self.client.copy_in(&copy).await.map_err(failed)?;
        let mut writer = pin!(BinaryCopyInWriter::new(sink, &types));
        let mut rows = select.query([]).map_err(unreadable)?;
        while let Some(row) = rows.next().map_err(unreadable)? {
            let values = types
                .iter()
                .enumerate()
                .map(|(at, it)| convert(row.get_ref_unwrap(at), it));
            let values = values.collect::<Result<Vec<_>, _>>();
            let values =
                values.map_err(|error| self.source.unreadable(format!("{table}: {error}")))?;
            writer.as_mut().write_raw(values).await.map_err(failed)?;
        }
        Ok(writer.finish().await.map_err(failed)?)
    }

    /// Makes it so.
    pub async fn commit(self) -> Result<(), DatabaseError> {
        let committed = self.client.batch_execute("COMMIT").await;
        committed.map_err(|error| self.database.failed(&error))
    }
}

fn convert(value: ValueRef<'_>, kind: &Type) -> FromSqlResult<Box<dyn ToSql + Sync>> {
    fn plain<T>(value: ValueRef<'_>) -> FromSqlResult<Box<dyn ToSql + Sync>>
    where
        T: FromSql + ToSql + Sync + 'static,
    {
        Ok(Box::new(Option::<T>::column_result(value)?))
    }

    match (kind.name(), value) {
        ("uuid", _) => Ok(Box::new(Option::<[u8; 16]>::column_result(value)?.map(Id))),
        ("bytea", ValueRef::Text(text)) => plain::<Vec<u8>>(ValueRef::Blob(text)),
        ("bytea", _) => plain::<Vec<u8>>(value),
        // The time of a message.
        ("int8", ValueRef::Blob(_)) => Ok(Box::new(i64::from_be_bytes(<[u8; 8]>::column_result(
            value,
        )?))),
        ("int8", _) => plain::<i64>(value),
        ("int4", _) => plain::<i32>(value),
        ("int2", _) => plain::<i16>(value),
        ("bool", _) => plain::<bool>(value),
        _ => plain::<String>(value),
    }
}
