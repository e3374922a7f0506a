//! The process's counts. Each label is one of a few words, or a name from the configuration.

mod atoms;
mod exposition;

use std::sync::LazyLock;
use std::time::Duration;

use crosstie_a2a::TaskState;

use self::atoms::{ByName, Counter, Histogram};
pub use self::exposition::CONTENT_TYPE;
pub(crate) use self::exposition::{Gauges, expose};
use super::{Binding, Method};
use crate::Usage;

static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::default);

#[derive(Debug, Default)]
struct Metrics {
    requests: [[Timed<{ Served::NAMES.len() }>; Method::NAMES.len()]; Binding::NAMES.len()],
    refusals: [Counter; Refused::NAMES.len()],
    agents: ByName<Tasks>,
    callees: ByName<Timed<{ Called::NAMES.len() }>>,
    /// In, and out.
    tokens: ByName<[Counter; 2]>,
    deliveries: [Counter; Delivery::NAMES.len()],
    failed_commits: Counter,
}

/// Something that takes time, and ends in one of `N` ways.
#[derive(Debug)]
struct Timed<const N: usize> {
    outcomes: [Counter; N],
    durations: Histogram,
}

impl<const N: usize> Default for Timed<N> {
    fn default() -> Self {
        Self {
            outcomes: std::array::from_fn(|_| Counter::default()),
            durations: Histogram::default(),
        }
    }
}

impl<const N: usize> Timed<N> {
    fn count(&self, outcome: usize, took: Duration) {
        self.outcomes[outcome].add(1);
        self.durations.observe(took);
    }
}

#[derive(Debug, Default)]
struct Tasks {
    started: Counter,
    ended: Timed<{ TaskState::ALL.len() }>,
}

/// How a request ended.
#[derive(Clone, Copy)]
pub(super) enum Served {
    Ok,
    ClientError,
    ServerError,
    Abandoned,
}

impl Served {
    pub(super) const NAMES: [&str; 4] = ["ok", "client_error", "server_error", "abandoned"];
}

/// How a call, or another entry of a journal, ended.
#[derive(Clone, Copy)]
pub(super) enum Called {
    Ok,
    Failed,
    /// A rule refused it, or its callee could not be made ready.
    NotMade,
    Unknown,
    Stopped,
}

impl Called {
    pub(super) const NAMES: [&str; 5] = ["ok", "failed", "not_made", "unknown", "stopped"];
}

/// Why a request did not get past the door.
#[derive(Clone, Copy, Debug)]
pub enum Refused {
    /// Its credentials were missing or wrong.
    Unauthenticated,
    /// Its caller, host or origin is not allowed.
    Forbidden,
    /// Its caller was past a rate limit.
    RateLimited,
}

impl Refused {
    const NAMES: [&str; 3] = ["unauthenticated", "forbidden", "rate_limited"];
}

/// What came of one attempt to deliver a letter of the outbox.
#[derive(Clone, Copy)]
pub(crate) enum Delivery {
    Delivered,
    Postponed,
    GivenUp,
}

impl Delivery {
    const NAMES: [&str; 3] = ["delivered", "postponed", "given_up"];
}

pub(super) fn count_request(binding: Binding, method: Method, served: Served, took: Duration) {
    METRICS.requests[binding as usize][method as usize].count(served as usize, took);
}

/// Counts a request that did not get past the door.
pub fn count_refusal(refused: Refused) {
    METRICS.refusals[refused as usize].add(1);
}

pub(super) fn count_task(agent: &str, is_new: bool, ending: Option<(TaskState, Duration)>) {
    METRICS.agents.with(agent, |tasks| {
        if is_new {
            tasks.started.add(1);
        }
        if let Some((state, took)) = ending {
            tasks.ended.count(state as usize, took);
        }
    });
}

pub(super) fn count_call(callee: &str, called: Called, took: Duration) {
    (METRICS.callees).with(callee, |calls| calls.count(called as usize, took));
}

/// Counts what a reply of the model with this name in the configuration used.
pub fn count_tokens(model: &str, usage: Usage) {
    METRICS.tokens.with(model, |[input, output]| {
        input.add(usage.input_tokens);
        output.add(usage.output_tokens);
    });
}

pub(crate) fn count_delivery(delivery: Delivery) {
    METRICS.deliveries[delivery as usize].add(1);
}

pub(crate) fn count_failed_commit() {
    METRICS.failed_commits.add(1);
}
