//! The load generator: a closed loop on one thread, since it shares the cores with the server.

mod http;
mod send;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use tokio::task::JoinSet;

use self::http::Connection;
pub use self::http::Endpoint;
use self::send::Sender;

/// How long after the end of a run its last replies may come.
const PATIENCE: Duration = Duration::from_secs(30);

/// The size of one run.
pub struct Plan {
    pub connections: u16,
    pub warm_up: Duration,
    pub time: Duration,
    pub max_tasks: usize,
}

/// The figures of one run.
pub struct Sample {
    /// Tasks a second.
    pub rate: f64,
    pub p50_ms: f64,
    pub p99_ms: f64,
}

impl Sample {
    fn new(mut latencies: Vec<Duration>, elapsed: Duration) -> anyhow::Result<Self> {
        ensure!(!latencies.is_empty(), "no task was sent in the time");
        latencies.sort_unstable();
        let percentile = |percent: usize| {
            let rank = (latencies.len() * percent).div_ceil(100);
            latencies[rank - 1].as_secs_f64() * 1000.0
        };
        Ok(Self {
            rate: latencies.len() as f64 / elapsed.as_secs_f64(),
            p50_ms: percentile(50),
            p99_ms: percentile(99),
        })
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:>7.0} tasks/s   p50 {:>6.2} ms   p99 {:>6.2} ms",
            self.rate, self.p50_ms, self.p99_ms
        )
    }
}

/// Warms the server up, and then measures it. One wrong or missing reply fails the run.
pub fn measure(endpoint: &Endpoint, plan: &Plan) -> anyhow::Result<Sample> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let mut senders = Vec::new();
        for _ in 0..plan.connections {
            senders.push(Sender::new(Connection::open(endpoint).await?));
        }
        let (senders, _) = keep_busy(senders, plan.warm_up, plan.max_tasks).await?;
        let start = Instant::now();
        let (_, latencies) = keep_busy(senders, plan.time, plan.max_tasks).await?;
        Sample::new(latencies, start.elapsed())
    })
}

/// Sends on every connection until the time or the tasks are used up, and awaits the last replies.
async fn keep_busy(
    senders: Vec<Sender>,
    time: Duration,
    max_tasks: usize,
) -> anyhow::Result<(Vec<Sender>, Vec<Duration>)> {
    let end = Instant::now() + time;
    let sent = Arc::new(AtomicUsize::new(0));
    let mut loops = JoinSet::new();
    for mut sender in senders {
        let sent = sent.clone();
        loops.spawn(async move {
            let mut latencies = Vec::new();
            while Instant::now() < end && sent.fetch_add(1, Ordering::Relaxed) < max_tasks {
                latencies.push(sender.send().await?);
            }
            anyhow::Ok((sender, latencies))
        });
    }
    let (mut senders, mut latencies) = (Vec::new(), Vec::new());
    let deadline = (end + PATIENCE).into();
    while let Some(finished) = tokio::time::timeout_at(deadline, loops.join_next())
        .await
        .context("a request got no reply")?
    {
        let (sender, its_latencies) = finished??;
        senders.push(sender);
        latencies.extend(its_latencies);
    }
    Ok((senders, latencies))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let latencies = (1..=200).rev().map(Duration::from_secs).collect();
        let sample = Sample::new(latencies, Duration::from_secs(4)).unwrap();
        assert_eq!(sample.rate, 50.0);
        assert_eq!(sample.p50_ms, 100_000.0);
        assert_eq!(sample.p99_ms, 198_000.0);
    }
}
