//! The load generator: a closed loop on one thread, since it shares the cores with the server.

mod grpc;
mod http;
mod others;
mod query;
mod rpc;
mod send;
mod stream;
mod task;

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use futures::future::try_join_all;
use tokio::time::timeout;

pub use self::grpc::GrpcSender;
pub use self::http::{Connection, Endpoint};
pub use self::others::{Invoker, ToolCaller};
pub use self::query::{Getter, Lister, PAGE};
pub use self::rpc::{Rpc, Waiter, completed_with, message};
pub use self::send::{Sender, Sent};
pub use self::stream::{Audience, Follower, Streamer, chunked_text};
pub use self::task::{TEXT_BYTES, random_text};
use crate::report::Sample;

/// How long after the end of a run its last replies may come.
pub const PATIENCE: Duration = Duration::from_secs(300);

/// One connection's share of the load.
pub trait Client {
    /// Does one piece of work, and checks what came of it.
    async fn once(&mut self) -> anyhow::Result<()>;
}

/// The size of one run.
#[derive(Clone, Copy)]
pub struct Plan {
    pub warm_up: Duration,
    pub time: Duration,
    /// Ends the warming up, and the run, after so many pieces of work.
    pub most: usize,
}

/// So many clients, made one after the other.
pub async fn clients<C>(
    count: usize,
    make: impl AsyncFn() -> anyhow::Result<C>,
) -> anyhow::Result<Vec<C>> {
    let mut clients = Vec::new();
    for _ in 0..count {
        clients.push(make().await?);
    }
    Ok(clients)
}

/// Warms the server up, and then measures its rate. One wrong or missing reply fails the run.
pub async fn measure(clients: &mut [impl Client], plan: Plan) -> anyhow::Result<Sample> {
    keep_busy(clients, plan.warm_up, plan.most).await?;
    let start = Instant::now();
    let latencies = keep_busy(clients, plan.time, plan.most).await?;
    rate(latencies, start.elapsed())
}

/// Does exactly so many pieces of work.
pub async fn repeat(clients: &mut [impl Client], count: usize) -> anyhow::Result<()> {
    let allowed = PATIENCE + Duration::from_millis(2 * count as u64);
    let done = keep_busy(clients, allowed, count).await?.len();
    ensure!(done == count, "only {done} of {count} were done in time");
    Ok(())
}

/// Works on every connection until the time or the count is used up, and awaits the last replies.
async fn keep_busy(
    clients: &mut [impl Client],
    time: Duration,
    most: usize,
) -> anyhow::Result<Vec<Duration>> {
    let (end, left) = (Instant::now() + time, &Cell::new(most));
    let loops = clients.iter_mut().map(|client| async move {
        let mut latencies = Vec::new();
        let mut start = Instant::now();
        while start < end && left.get() > 0 {
            left.set(left.get() - 1);
            client.once().await?;
            let now = Instant::now();
            latencies.push(now - start);
            start = now;
        }
        anyhow::Ok(latencies)
    });
    let finished = timeout(time + PATIENCE, try_join_all(loops)).await;
    Ok(finished.context("a request got no reply")??.concat())
}

fn rate(mut latencies: Vec<Duration>, elapsed: Duration) -> anyhow::Result<Sample> {
    ensure!(!latencies.is_empty(), "nothing was sent in the time");
    latencies.sort_unstable();
    let rank = (latencies.len() * 99).div_ceil(100);
    Ok(Sample {
        value: latencies.len() as f64 / elapsed.as_secs_f64(),
        p99_ms: Some(latencies[rank - 1].as_secs_f64() * 1000.0),
    })
}

/// Puts the start of a reply in the error of its check.
fn checked<T>(reply: &[u8], check: anyhow::Result<T>) -> anyhow::Result<T> {
    check.with_context(|| format!("wrong reply: {:.2000}", String::from_utf8_lossy(reply)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_percentile_is_by_nearest_rank() {
        let latencies = (1..=200).rev().map(Duration::from_secs).collect();
        let sample = rate(latencies, Duration::from_secs(4)).unwrap();
        assert_eq!((sample.value, sample.p99_ms), (50.0, Some(198_000.0)));
    }
}
