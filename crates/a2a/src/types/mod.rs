//! The messages of `a2a.proto`, in ProtoJSON. As in protobuf, an empty string means "not set".

mod card;
mod json;
mod message;
mod operations;
pub(crate) mod protojson;
mod schema;
mod task;
#[cfg(test)]
mod tests;
mod timestamp;
mod version;

pub use card::*;
pub use json::Json;
pub use message::*;
pub use operations::*;
pub use task::*;
pub use timestamp::Timestamp;
pub use version::Version;
