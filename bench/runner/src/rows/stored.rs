//! Servers that hold many tasks. Each is filled once, and measured in every round.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Bench, RUST_SDK, Rows};
use crate::load::{
    self, Client, Connection, Endpoint, Getter, Lister, PAGE, Plan, Rpc, Sender, Sent, TEXT_BYTES,
    Waiter, message, random_text,
};
use crate::report::{Bound, Goal, Round, Row, Sample, Unit};
use crate::servers::{Running, echo, patient};

const CONTEXT: &str = "the-one-context";

/// How many tasks of each kind a server is filled with.
struct Mixture {
    all: usize,
    in_context: usize,
    waiting: usize,
    recent: usize,
}

/// Fills a server, and gives the time of the oldest of the recent tasks.
async fn mix(bench: &Bench, server: &Running, mixture: &Mixture) -> anyhow::Result<Value> {
    let plain = mixture.all - mixture.in_context - mixture.waiting - mixture.recent;
    bench.fill(server, mixture.waiting, Waiter::open).await?;
    bench.fill(server, plain, Sender::jsonrpc).await?;
    let mut rpc = Rpc::open(&server.endpoint).await?;
    let new_message = || message(&random_text(fastrand::u64(..), TEXT_BYTES));
    for _ in 0..mixture.in_context {
        let mut message = new_message();
        message["contextId"] = CONTEXT.into();
        rpc.echo(message).await?;
    }
    // So that no earlier task has the same time, at any precision that a server writes.
    tokio::time::sleep(Duration::from_millis(5)).await;
    let mut first = rpc.echo(new_message()).await?;
    bench
        .fill(server, mixture.recent - 1, Sender::jsonrpc)
        .await?;
    Ok(first["status"]["timestamp"].take())
}

async fn list_rate(
    bench: &Bench,
    server: &Running,
    filter: Value,
    total: RangeInclusive<usize>,
) -> anyhow::Result<Sample> {
    let lister = async |it: &Endpoint| Lister::open(it, filter.clone(), total.clone()).await;
    bench.rate(server, 1, lister).await
}

/// The rate of sends while another connection asks for one list after another.
async fn send_rate_while_listing(bench: &Bench, server: &Running) -> anyhow::Result<Sample> {
    let mut lister = Lister::open(&server.endpoint, json!({}), PAGE..=usize::MAX).await?;
    let listing = async {
        loop {
            lister.once().await?;
        }
    };
    tokio::select! {
        rate = bench.send_rate(server) => rate,
        failure = listing => server.explain(failure),
    }
}

fn megabytes(server: &Running) -> anyhow::Result<Sample> {
    Ok(Sample::of(server.memory()? / 1e6))
}

pub async fn list(bench: &Bench) -> Rows {
    let mixture = Mixture {
        all: bench.size(100_000),
        in_context: bench.size(100),
        waiting: bench.size(1_000),
        recent: bench.size(10_000),
    };
    let ours = bench.servers.crosstie(patient())?;
    let other = bench.servers.rust_sdk("jsonrpc", false)?;
    let our_time = mix(bench, &ours, &mixture).await?;
    let other_time = mix(bench, &other, &mixture).await?;
    let memory = vec![Round {
        ours: megabytes(&ours)?,
        other: megabytes(&other)?,
    }];

    let both = |filter: Value| [filter.clone(), filter];
    let filters = [
        ("list", both(json!({})), mixture.all),
        (
            "list-context",
            both(json!({"contextId": CONTEXT})),
            mixture.in_context,
        ),
        (
            "list-status",
            both(json!({"status": "TASK_STATE_INPUT_REQUIRED"})),
            mixture.waiting,
        ),
        (
            "list-after",
            [our_time, other_time].map(|time| json!({"statusTimestampAfter": time})),
            mixture.recent,
        ),
    ];
    let mut rows = Vec::new();
    for (name, [our_filter, other_filter], total) in filters {
        let rounds = bench.alternate(
            async || list_rate(bench, &ours, our_filter.clone(), total..=total).await,
            async || list_rate(bench, &other, other_filter.clone(), total..=total).await,
        );
        let goal = Goal {
            target: Some(Bound::Ratio(200.0)),
            floor: rows.is_empty().then_some(Bound::Ratio(50.0)),
        };
        rows.push(Row::rate(name, RUST_SDK, goal, rounds.await?));
    }
    let rounds = bench.alternate(
        async || send_rate_while_listing(bench, &ours).await,
        async || send_rate_while_listing(bench, &other).await,
    );
    rows.push(Row::rate(
        "list-writers",
        RUST_SDK,
        Goal::NONE,
        rounds.await?,
    ));
    rows.push(Row::of(
        "list-memory",
        RUST_SDK,
        Unit::Megabytes,
        Goal::NONE,
        memory,
    ));
    Ok(rows)
}

/// A server with so many completed tasks, and those tasks.
async fn filled(bench: &Bench, count: usize) -> anyhow::Result<(Running, Vec<Sent>)> {
    let server = bench.servers.crosstie(echo())?;
    let keeper = async |endpoint: &Endpoint| {
        let mut sender = Sender::jsonrpc(endpoint).await?;
        sender.sent = Some(Vec::new());
        Ok(sender)
    };
    let senders = bench.fill(&server, count, keeper).await?.into_iter();
    let stored = senders.flat_map(|sender| sender.sent.unwrap_or_default());
    Ok((server, stored.collect()))
}

pub async fn million(bench: &Bench) -> Rows {
    const BESIDE: &str = "ourselves, at 100,000";
    let large = filled(bench, bench.size(1_000_000)).await?;
    let large_memory = megabytes(&large.0)?;
    let small = filled(bench, bench.size(100_000)).await?;
    let memory = vec![Round {
        ours: large_memory,
        other: megabytes(&small.0)?,
    }];

    let get = async |(server, stored): &(Running, Vec<Sent>)| {
        let getter = async |endpoint: &Endpoint| {
            let connection = Connection::open(endpoint).await?;
            Ok(Getter { connection, stored })
        };
        bench.rate(server, bench.connections, getter).await
    };
    let list = async |(server, stored): &(Running, Vec<Sent>)| {
        list_rate(bench, server, json!({}), stored.len()..=stored.len()).await
    };
    // Last, and few, since each send adds to what is stored.
    let send = async |(server, _): &(Running, Vec<Sent>)| {
        let plan = Plan {
            warm_up: Duration::from_millis(50),
            most: bench.size(20_000),
            ..bench.plan
        };
        let sender = async || Sender::jsonrpc(&server.endpoint).await;
        let mut senders = load::clients(bench.connections, sender).await?;
        server.explain(load::measure(&mut senders, plan).await)
    };
    let gets = (bench.alternate(async || get(&large).await, async || get(&small).await)).await?;
    let lists = (bench.alternate(async || list(&large).await, async || list(&small).await)).await?;
    let sends = (bench.alternate(async || send(&large).await, async || send(&small).await)).await?;
    let same = Goal::new(Bound::SAME, Bound::Ratio(0.6));
    let small_enough = Goal::new(Bound::AtMost(40.0), Bound::AtMost(100.0));
    Ok(vec![
        Row::rate("million-send", BESIDE, same, sends),
        Row::rate("million-get", BESIDE, same, gets),
        Row::rate("million-list", BESIDE, same, lists),
        Row::of(
            "million-memory",
            BESIDE,
            Unit::Megabytes,
            small_enough,
            memory,
        ),
    ])
}
