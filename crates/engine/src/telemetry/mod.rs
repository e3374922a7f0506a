//! Traces, metrics and the log's lines on requests, calls and tasks.
//!
//! Like the log, these belong to the process and not to one engine. Metrics are always counted.
//! No span is built, and no trace context is read or stored, until a [`Tracer`] is installed.

mod context;
pub mod metrics;
mod request;
mod span;
mod tracer;
mod trail;

pub(crate) use context::TraceContext;
pub use request::{Binding, Fault, Method, OpenSpan, Request};
pub use span::Span;
pub use tracer::Tracer;
pub(crate) use trail::{Trail, committed};
