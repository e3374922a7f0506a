//! What users of the crate see: a typed face on the engine's `Agent` and `Context`.

mod agent;
mod content;
mod context;
mod error;
mod output;
mod server;

pub use agent::{Agent, Skill};
pub use content::{Content, File, IntoContent, Json};
pub use context::Context;
pub use error::{Error, Result};
pub use output::{Output, Reply};
pub use server::{Running, ServeError, Server};
