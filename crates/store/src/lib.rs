//! Where Crosstie keeps its tasks: implementations of [`crosstie_engine::store::Store`].

mod intercepted;
mod sqlite;

pub use intercepted::{Intercepted, Interceptor};
pub use sqlite::{OpenError, Sqlite};
