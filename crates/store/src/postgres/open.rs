//! First contact with a database, and the format of what is in it.

use crosstie_engine::audit::Page;
use deadpool_postgres::ClientWrapper;
use tokio_postgres::{Client, Error, GenericClient};

use super::database::{CONNECTING, Connector, SILENT};
use super::{Database, cause, read};
use crate::FORMAT;

/// What takes the database from each format to the next. The first starts from nothing.
const MIGRATIONS: [&str; FORMAT as usize] = [concat!(
    include_str!("schema.sql"),
    include_str!("cluster.sql"),
    include_str!("commit.sql"),
    include_str!("purge.sql"),
)];

/// The letters of `crosstie`, as the number of an advisory lock.
const MIGRATING: i64 = i64::from_be_bytes(*b"crosstie");

/// The oldest PostgreSQL that has all that the functions use.
const OLDEST: i32 = 14;

/// Why a PostgreSQL database cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot use {database}: {cause}")]
pub struct DatabaseError {
    database: String,
    cause: String,
}

impl Database {
    /// The pins in it. This joins no cluster and writes nothing.
    pub async fn pins(&self) -> Result<Vec<(String, String)>, DatabaseError> {
        let Some(client) = self.visit().await? else {
            return Ok(Vec::new());
        };
        let rows = client.query(read::PINS, &[]).await;
        let pins = rows.and_then(|rows| rows.iter().map(read::pair).collect());
        pins.map_err(|error| self.failed(&error))
    }

    /// A page of its audit log. This joins no cluster and writes nothing.
    pub async fn audit(&self, after: u64) -> Result<Page, DatabaseError> {
        // An empty log must not pass for a sound one.
        let unused = || self.unusable("no server has ever used it");
        let client = self.visit().await?.ok_or_else(unused)?;
        let rows = client.query(read::AUDIT, &[&read::number(after)]).await;
        let page = rows.and_then(|rows| read::audit_page(&rows));
        page.map_err(|error| self.failed(&error))
    }

    /// Whether the [`Import`](super::Import) with this receipt was committed to it. This joins no
    /// cluster and writes nothing.
    pub async fn has_received(&self, receipt: &str) -> Result<bool, DatabaseError> {
        let Some(client) = self.visit().await? else {
            return Ok(false);
        };
        let sql = "SELECT FROM imports WHERE receipt = $1";
        let rows = client.query(sql, &[&receipt]).await;
        Ok(!rows.map_err(|error| self.failed(&error))?.is_empty())
    }

    /// A connection, unless the database has no tables of ours.
    async fn visit(&self) -> Result<Option<ClientWrapper>, DatabaseError> {
        let (_, client) = self.connect().await?;
        Ok((self.format(&*client).await? > 0).then_some(client))
    }

    /// Connects, and brings the tables up to this version's format.
    pub(super) async fn prepare(&self) -> Result<(Connector, ClientWrapper), DatabaseError> {
        let (connector, mut client) = self.connect().await?;
        if self.format(&*client).await? < FORMAT {
            self.migrate(&mut client).await?;
        }
        Ok((connector, client))
    }

    async fn connect(&self) -> Result<(Connector, ClientWrapper), DatabaseError> {
        let connector = self.connector().map_err(|cause| self.unusable(cause))?;
        let session = tokio::time::timeout(CONNECTING, connector.session(|_| {})).await;
        let session = session.map_err(|_| self.unusable(SILENT))?;
        let client = session.map_err(|error| self.unusable(with_advice(cause(&error))))?;
        let facts = "SELECT current_setting('server_version_num')::int / 10000,
                         current_setting('server_encoding')";
        let facts = client.query_one(facts, &[]).await;
        match facts.and_then(|row| read::pair::<i32, String>(&row)) {
            Err(error) => Err(self.failed(&error)),
            Ok((version, _)) if version < OLDEST => Err(self.unusable(format!(
                "it is PostgreSQL {version}, and Crosstie needs {OLDEST} or later"
            ))),
            Ok((_, encoding)) if !matches!(&*encoding, "UTF8" | "SQL_ASCII") => Err(self.unusable(
                format!("its encoding is {encoding}; create one with ENCODING 'UTF8'"),
            )),
            Ok(_) => Ok((connector, client)),
        }
    }

    /// 0 if it has no tables of ours.
    async fn format(&self, client: &impl GenericClient) -> Result<i64, DatabaseError> {
        let found = async {
            // A query and not `to_regclass`, whose cache may not know of another node's migration.
            let table =
                "SELECT FROM pg_tables WHERE schemaname = 'crosstie' AND tablename = 'format'";
            if client.query(table, &[]).await?.is_empty() {
                return Ok(0);
            }
            let row = client.query_one("SELECT version FROM crosstie.format", &[]);
            row.await?.try_get(0)
        };
        match found.await.map_err(|error: Error| self.failed(&error))? {
            found if found > FORMAT => Err(self.unusable(newer(found))),
            found => Ok(found),
        }
    }

    /// One transaction, for which nodes that start together take turns.
    async fn migrate(&self, client: &mut Client) -> Result<(), DatabaseError> {
        let failed = |error| self.failed(&error);
        let transaction = client.transaction().await.map_err(failed)?;
        let lock =
            format!("SET LOCAL statement_timeout = 0; SELECT pg_advisory_xact_lock({MIGRATING})");
        transaction.batch_execute(&lock).await.map_err(failed)?;
        let found = self.format(&transaction).await?;
        let mut steps = match found {
            FORMAT => return Ok(()),
            // `IF NOT EXISTS` would need the right to create a schema even if it is there.
            0 => {
                "DO $$ BEGIN
                      IF to_regnamespace('crosstie') IS NULL THEN CREATE SCHEMA crosstie; END IF;
                  END $$;
                  CREATE TABLE crosstie.format AS SELECT 0::bigint AS version;"
            }
            // The nodes of the older version can write no more, and cannot join again.
            _ => "DELETE FROM nodes;",
        }
        .to_owned();
        steps.extend(MIGRATIONS.into_iter().skip(found as usize));
        steps.push_str(&format!("UPDATE format SET version = {FORMAT};"));
        transaction.batch_execute(&steps).await.map_err(failed)?;
        transaction.commit().await.map_err(failed)
    }

    pub(super) fn failed(&self, error: &Error) -> DatabaseError {
        self.unusable(cause(error))
    }

    pub(super) fn unusable(&self, cause: impl ToString) -> DatabaseError {
        DatabaseError {
            database: self.to_string(),
            cause: cause.to_string(),
        }
    }
}

pub(super) fn newer(found: i64) -> String {
    format!(
        "it has format {found}, and this version of Crosstie reads up to format {FORMAT}; \
         upgrade Crosstie to open it"
    )
}

fn with_advice(cause: String) -> String {
    if cause.contains("does not support TLS") {
        cause + "; turn on its TLS, or on a network that you trust add sslmode=disable to the URL"
    } else if cause.contains("invalid peer certificate") {
        cause + "; use the name in its certificate, and give its authority as sslrootcert=FILE"
    } else {
        cause
    }
}
