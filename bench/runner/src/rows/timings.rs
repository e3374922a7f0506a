//! How a piece of work is timed at several sizes.

use std::time::{Duration, Instant};

use anyhow::Context;
use serde_json::Value;

use super::Bench;
use crate::load::{PATIENCE, Rpc};
use crate::report::{Row, Timing};
use crate::servers::Running;

impl Bench {
    /// A row of times at these sizes, which count `what`. Every round takes each size in turn.
    pub(super) async fn growth(
        &self,
        (name, what): (&str, &str),
        sizes: &[usize],
        work: impl AsyncFn(usize) -> anyhow::Result<Duration>,
    ) -> anyhow::Result<Row> {
        // No further than leaves them ten times apart.
        let shrink = self.shrink.min(sizes[0]);
        let timing = |size: &usize| Timing {
            size: size / shrink,
            milliseconds: Vec::new(),
        };
        let mut timings: Vec<_> = sizes.iter().map(timing).collect();
        for _ in 0..self.rounds {
            for Timing { size, milliseconds } in &mut timings {
                let took = work(*size).await;
                let took = took.with_context(|| format!("{name} with {size} {what}"))?;
                eprintln!("{took:>12.1?} for {size} {what} of {name}");
                milliseconds.push(took.as_secs_f64() * 1000.0);
            }
        }
        Ok(Row::growth(name, what, timings))
    }

    /// A new server, with a connection to it.
    pub(super) async fn connect(&self, config: Value) -> anyhow::Result<(Running, Rpc)> {
        let server = self.servers.crosstie(config)?;
        let rpc = Rpc::open(&server.endpoint).await?;
        Ok((server, rpc))
    }
}

/// How long `work` on this server takes the second time. The first starts its tools and fills its
/// caches.
pub(super) async fn warm(
    server: &Running,
    mut work: impl AsyncFnMut() -> anyhow::Result<()>,
) -> anyhow::Result<Duration> {
    timed(server, work()).await?;
    timed(server, work()).await
}

/// How long `work` on this server takes.
pub(super) async fn timed<T>(
    server: &Running,
    work: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<Duration> {
    let start = Instant::now();
    let done = tokio::time::timeout(PATIENCE, work).await;
    let took = start.elapsed();
    server.explain(done.context("it did not end in time").flatten())?;
    Ok(took)
}
