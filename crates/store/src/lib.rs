//! Where Crosstie keeps its tasks: implementations of [`crosstie_engine::store::Store`].

mod sqlite;

pub use sqlite::{OpenError, Sqlite};
