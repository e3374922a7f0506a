//! Where Crosstie keeps its tasks: implementations of [`crosstie_engine::store::Store`].

mod intercepted;
mod postgres;
mod sqlite;

pub use intercepted::{Intercepted, Interceptor};
pub use postgres::{Database, DatabaseError, Import, ImportError, Postgres, UrlError};
pub use sqlite::{OpenError, Sqlite};

/// The format that this version writes. It covers the tables and what the engine encodes in them.
const FORMAT: i64 = 1;

/// The number of the task for which the server made this context id, if it is such an id.
fn opener(context_id: &str) -> Option<i64> {
    context_id.parse().ok().map(crosstie_engine::TaskId::number)
}
