//! Connections to a database that may go away.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crosstie_engine::store::StoreError;
use deadpool_postgres::{Manager, ManagerConfig, Object, Pool, PoolError};
use tokio::sync::watch;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Error, Row};

use super::cause;
use super::database::{Connector, SILENT};

/// A connection can be lost without a word while others still work. This is just above the
/// database's own `statement_timeout`.
const LONGEST: Duration = Duration::from_secs(65);

pub(super) type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

/// A pool of connections, on which each use is one statement.
#[derive(Clone)]
pub(super) struct Link {
    pool: Pool,
    is_in_touch: watch::Receiver<bool>,
    is_failing: Arc<AtomicBool>,
}

/// Why a statement gave no rows.
pub(super) enum Failed {
    /// The database answered with an error.
    Refused(Error),
    /// It may or may not have been run.
    Lost(String),
}

impl From<Error> for Failed {
    fn from(error: Error) -> Self {
        match error.code() {
            Some(_) => Self::Refused(error),
            None => Self::Lost(cause(&error)),
        }
    }
}

impl Link {
    pub(super) fn new(
        connector: &Connector,
        size: usize,
        is_in_touch: watch::Receiver<bool>,
    ) -> Self {
        let (config, connector) = (connector.config.clone(), connector.clone());
        let manager = Manager::from_connect(config, connector, ManagerConfig::default());
        let pool = Pool::builder(manager).max_size(size).build();
        Self {
            pool: pool.expect("only a pool with timeouts can fail to be built"),
            is_in_touch,
            is_failing: Arc::default(),
        }
    }

    /// Runs a statement, and reads its rows.
    pub(super) async fn query<T>(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
        read: impl FnOnce(Vec<Row>) -> Result<T, Error>,
    ) -> Result<T, StoreError> {
        let rows = self.rows(sql, parameters).await;
        let rows = rows.map_err(|failed| self.report(failed))?;
        read(rows).map_err(|error| StoreError::Damaged(cause(&error)))
    }

    /// Runs a statement, and reads each row alike.
    pub(super) async fn all<T>(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
        read: impl Fn(&Row) -> Result<T, Error>,
    ) -> Result<Vec<T>, StoreError> {
        let read = |rows: Vec<Row>| rows.iter().map(read).collect();
        self.query(sql, parameters, read).await
    }

    /// Runs a statement, and says whether it gave a row.
    pub(super) async fn any(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<bool, StoreError> {
        self.query(sql, parameters, |rows| Ok(!rows.is_empty()))
            .await
    }

    /// Ends as soon as the node has lost touch, however long the connection would take to notice.
    pub(super) async fn rows(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<Row>, Failed> {
        let mut used = None;
        let work = async {
            let client = used.insert(self.pool.get().await.map_err(|error| match error {
                PoolError::Backend(error) => Failed::Lost(cause(&error)),
                error => Failed::Lost(error.to_string()),
            })?);
            let statement = client.prepare_cached(sql).await?;
            Ok(client.query(&statement, parameters).await?)
        };
        let mut is_in_touch = self.is_in_touch.clone();
        let silent = || Failed::Lost(SILENT.into());
        let result = tokio::select! {
            biased;
            _ = is_in_touch.wait_for(|is| !is) => Err(silent()),
            result = tokio::time::timeout(LONGEST, work) => result.unwrap_or_else(|_| Err(silent())),
        };
        match result {
            Ok(_) if self.is_failing.load(Ordering::Relaxed) => {
                self.is_failing.store(false, Ordering::Relaxed);
            }
            Err(Failed::Lost(_)) => {
                drop(used.map(Object::take));
                self.forget_idle();
            }
            _ => {}
        }
        result
    }

    /// Closes the connections that are not in use, which may have been lost without a word.
    pub(super) fn forget_idle(&self) {
        drop(self.pool.retain(|_, _| false));
    }

    /// Logs the first of a run of failures.
    pub(super) fn report(&self, failed: Failed) -> StoreError {
        let cause = match failed {
            Failed::Refused(error) => cause(&error),
            Failed::Lost(cause) => cause,
        };
        if !self.is_failing.swap(true, Ordering::Relaxed) && *self.is_in_touch.borrow() {
            tracing::error!("the store cannot be used: {cause}");
        }
        StoreError::Unavailable(cause)
    }
}
