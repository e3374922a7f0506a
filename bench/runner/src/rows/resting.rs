//! What it costs to do nothing: tasks that wait, and streams that are silent.

use std::time::Duration;

use super::{Bench, RUST_SDK, Rows};
use crate::load::{Follower, Rpc, Sender, Waiter, completed_with, message};
use crate::report::{Bound, Goal, Round, Row, Sample, Unit};
use crate::servers::{Running, patient};

/// Longer than the time between two of Crosstie's looks for tasks that are due.
const SETTLING: Duration = Duration::from_secs(1);

async fn settled_memory(server: &Running) -> anyhow::Result<f64> {
    tokio::time::sleep(SETTLING).await;
    server.memory()
}

/// Starts a server again, and gives the milliseconds to its first reply. It notes its memory.
async fn restart(server: &mut Running, megabytes: &mut Vec<Sample>) -> anyhow::Result<Sample> {
    let start = server.restart()?;
    let mut rpc = Rpc::open(&server.endpoint).await?;
    server.explain(rpc.echo(message("first")).await)?;
    let took = Sample::of(start.elapsed().as_secs_f64() * 1000.0);
    megabytes.push(Sample::of(settled_memory(server).await? / 1e6));
    Ok(took)
}

pub async fn waiting(bench: &Bench) -> Rows {
    const EMPTY: &str = "ourselves, empty";
    let count = bench.size(100_000);
    let mut full = bench.servers.crosstie(patient())?;
    let waiters = bench.fill(&full, count, Waiter::open).await?;
    let ours = Sample::of(settled_memory(&full).await? / 1e6);
    let completed = bench.servers.crosstie(patient())?;
    bench.fill(&completed, count, Sender::jsonrpc).await?;
    let other = Sample::of(settled_memory(&completed).await? / 1e6);
    drop(completed);
    let live = vec![Round { ours, other }];

    let mut empty = bench.servers.crosstie(patient())?;
    let (mut with, mut without) = (Vec::new(), Vec::new());
    let starts = bench.alternate(
        async || restart(&mut full, &mut with).await,
        async || restart(&mut empty, &mut without).await,
    );
    let starts = starts.await?;
    let memory = with.into_iter().zip(without);
    let memory = memory.map(|(ours, other)| Round { ours, other }).collect();

    // They must still be there, and go on.
    let mut rpc = Rpc::open(&full.endpoint).await?;
    for id in waiters.iter().filter_map(|waiter| waiter.ids.first()) {
        let mut answer = message("Yes");
        answer["taskId"] = id.clone();
        completed_with(&rpc.send(answer).await?, "text", "wait")?;
    }
    let no_larger = Goal::new(Bound::SAME, Bound::MoreBy(20.0));
    let no_slower = Goal::new(Bound::SAME, Bound::Ratio(0.5));
    let completed = "ourselves, with as many completed";
    Ok(vec![
        Row::of("waiting-live", completed, Unit::Megabytes, no_larger, live),
        Row::of("waiting-memory", EMPTY, Unit::Megabytes, no_larger, memory),
        Row::of(
            "waiting-start",
            EMPTY,
            Unit::Milliseconds,
            no_slower,
            starts,
        ),
    ])
}

pub async fn idle_stream(bench: &Bench) -> Rows {
    let count = bench.size(5_000);
    let kilobytes = async |server: Running| {
        let waiters = bench.fill(&server, count, Waiter::open).await?;
        let before = settled_memory(&server).await?;
        let mut streams = Vec::new();
        for id in waiters.iter().flat_map(|waiter| &waiter.ids) {
            let mut stream = Follower::open(&server.endpoint, false).await?;
            server.explain(stream.subscribe(id).await)?;
            streams.push(stream);
        }
        let more = settled_memory(&server).await? - before;
        Ok(Sample::of(more / count as f64 / 1e3))
    };
    let ours = async || kilobytes(bench.servers.crosstie(patient())?).await;
    let other = async || kilobytes(bench.servers.rust_sdk("jsonrpc", false)?).await;
    let rounds = bench.alternate(ours, other).await?;
    let goal = Goal::new(Bound::AtMost(9.0), Bound::AtMost(18.0));
    Ok(vec![Row::of(
        "idle-stream",
        RUST_SDK,
        Unit::Kilobytes,
        goal,
        rounds,
    )])
}
