//! Rates, each run on a new process.

use super::{Bench, RUST_SDK, Rows};
use crate::load::{
    Audience, Connection, Endpoint, Follower, GrpcSender, Invoker, Sender, Streamer, ToolCaller,
};
use crate::report::{Goal, Round, Row};
use crate::servers::{Issuer, Outside, Running, echo, tool_step};

const PYTHON_SDK: &str = "`a2a-sdk` (Python)";

/// Streams at once. Each keeps the peer's core busy for a long time.
const STREAMS: usize = 4;

/// With the task's other events, fewer than the 32 after which the peer drops a subscriber.
const CHUNKS_TO_SUBSCRIBERS: usize = 25;

/// Blocking sends over JSON-RPC, to the servers that these start.
async fn sends(
    bench: &Bench,
    ours: impl Fn() -> anyhow::Result<Running>,
    other: impl Fn() -> anyhow::Result<Running>,
) -> anyhow::Result<Vec<Round>> {
    let ours = async || bench.send_rate(&ours()?).await;
    let other = async || bench.send_rate(&other()?).await;
    bench.alternate(ours, other).await
}

fn calling_tool(bench: &Bench, effect: &str) -> anyhow::Result<Running> {
    let servers = &bench.servers;
    servers.crosstie(servers.with_tool(effect, vec![tool_step("input.text")]))
}

pub async fn send(bench: &Bench) -> Rows {
    let ours = || bench.servers.crosstie(echo());
    let rounds = sends(bench, ours, || bench.servers.rust_sdk("jsonrpc", false)).await?;
    Ok(vec![Row::rate(
        "send",
        RUST_SDK,
        Goal::ratio(2.0, 1.2),
        rounds,
    )])
}

async fn tool(bench: &Bench, effect: &str, goal: Goal) -> Rows {
    let ours = || calling_tool(bench, effect);
    let rounds = sends(bench, ours, || bench.servers.rust_sdk("jsonrpc", true)).await?;
    Ok(vec![Row::rate(
        &format!("tool-{effect}"),
        RUST_SDK,
        goal,
        rounds,
    )])
}

pub async fn tool_read(bench: &Bench) -> Rows {
    tool(bench, "read", Goal::ratio(1.5, 0.9)).await
}

pub async fn tool_write(bench: &Bench) -> Rows {
    tool(bench, "write", Goal::NONE).await
}

pub async fn rest(bench: &Bench) -> Rows {
    let rate = async |mut server: Running| {
        let agent = server.endpoint.path.trim_end_matches('/');
        server.endpoint.path = format!("{agent}/message:send");
        bench.rate(&server, bench.connections, Sender::rest).await
    };
    let ours = async || rate(bench.servers.crosstie(echo())?).await;
    let other = async || rate(bench.servers.rust_sdk("rest", false)?).await;
    let rounds = bench.alternate(ours, other).await?;
    Ok(vec![Row::rate(
        "rest",
        RUST_SDK,
        Goal::ratio(2.0, 1.0),
        rounds,
    )])
}

pub async fn grpc(bench: &Bench) -> Rows {
    let rate = async |server| (bench.rate(&server, bench.connections, GrpcSender::open)).await;
    let ours = async || rate(bench.servers.crosstie(echo())?).await;
    let other = async || rate(bench.servers.rust_grpc()?).await;
    let rounds = bench.alternate(ours, other).await?;
    Ok(vec![Row::rate(
        "grpc",
        "`a2a-grpc`",
        Goal::ratio(2.0, 1.0),
        rounds,
    )])
}

pub async fn stream(bench: &Bench) -> Rows {
    let (outside, chunks) = (Outside::start().await?, bench.size(1_000));
    let rate = async |server, may_be_dropped| {
        let streamer = async |endpoint: &Endpoint| {
            let follower = Follower::open(endpoint, may_be_dropped).await?;
            Ok(Streamer { follower, chunks })
        };
        bench.rate(&server, STREAMS, streamer).await
    };
    let ours = async || rate(bench.servers.crosstie(outside.streaming())?, false).await;
    let other = async || rate(bench.servers.rust_sdk("jsonrpc", false)?, true).await;
    let rounds = bench.alternate(ours, other).await?;
    Ok(vec![Row::rate(
        "stream",
        RUST_SDK,
        Goal::ratio(2.0, 1.0),
        rounds,
    )])
}

pub async fn subscribers(bench: &Bench) -> Rows {
    let outside = Outside::start().await?;
    let audience = async |it: &Endpoint| Audience::open(it, 100, CHUNKS_TO_SUBSCRIBERS).await;
    let rate = async |server| bench.rate(&server, 1, &audience).await;
    let ours = async || rate(bench.servers.crosstie(outside.streaming())?).await;
    let other = async || rate(bench.servers.rust_sdk("jsonrpc", false)?).await;
    let rounds = bench.alternate(ours, other).await?;
    Ok(vec![Row::rate(
        "subscribers",
        RUST_SDK,
        Goal::ratio(2.0, 1.0),
        rounds,
    )])
}

pub async fn durable_step(bench: &Bench) -> Rows {
    let ours = async || bench.send_rate(&calling_tool(bench, "write")?).await;
    let other = async || {
        let restate = bench.servers.restate().await?;
        let invoker = async |endpoint: &Endpoint| Connection::open(endpoint).await.map(Invoker);
        bench
            .rate(&restate.server, bench.connections, invoker)
            .await
    };
    let rounds = bench.alternate(ours, other).await?;
    Ok(vec![Row::rate(
        "durable-step",
        "Restate",
        Goal::ratio(30.0, 10.0),
        rounds,
    )])
}

pub async fn sqlite(bench: &Bench) -> Rows {
    let ours = || bench.servers.crosstie(echo());
    let rounds = sends(bench, ours, || bench.servers.python_sdk(None)).await?;
    Ok(vec![Row::rate(
        "sqlite",
        PYTHON_SDK,
        Goal::ratio(300.0, 100.0),
        rounds,
    )])
}

pub async fn postgres(bench: &Bench) -> Rows {
    let ours = async || {
        let (database, mut config) = (bench.servers.postgres()?, echo());
        config["server"]["database"] = database.url.as_str().into();
        config["server"]["secret"] = format!("{:032x}", fastrand::u128(..)).into();
        let server = bench.servers.crosstie(config)?;
        bench.send_rate(&server).await
    };
    let other = async || {
        let database = bench.servers.postgres()?;
        let server = bench.servers.python_sdk(Some(&database.url))?;
        bench.send_rate(&server).await
    };
    let rounds = bench.alternate(ours, other).await?;
    Ok(vec![Row::rate(
        "postgres",
        PYTHON_SDK,
        Goal::ratio(50.0, 20.0),
        rounds,
    )])
}

pub async fn mcp_export(bench: &Bench) -> Rows {
    let rate = async |server, tool| {
        let caller = async |endpoint: &Endpoint| ToolCaller::open(endpoint.port, tool).await;
        bench.rate(&server, bench.connections, caller).await
    };
    let ours = async || {
        let mut config = bench
            .servers
            .with_tool("read", vec![tool_step("input.text")]);
        config["mcp"]["bench"]["export"] = true.into();
        rate(bench.servers.crosstie(config)?, "bench.echo").await
    };
    let other = async || rate(bench.servers.fastmcp_proxy()?, "echo").await;
    let rounds = bench.alternate(ours, other).await?;
    Ok(vec![Row::rate(
        "mcp-export",
        "`fastmcp` proxy",
        Goal::ratio(20.0, 5.0),
        rounds,
    )])
}

pub async fn one_connection(bench: &Bench) -> Rows {
    let rate = async |server| bench.rate(&server, 1, Sender::jsonrpc).await;
    let ours = async || rate(bench.servers.crosstie(echo())?).await;
    let other = async || rate(bench.servers.rust_sdk("jsonrpc", false)?).await;
    let rounds = bench.alternate(ours, other).await?;
    Ok(vec![Row::rate(
        "one-connection",
        RUST_SDK,
        Goal::NONE,
        rounds,
    )])
}

pub async fn jwt(bench: &Bench) -> Rows {
    let issuer = Issuer::new()?;
    let caller = async |endpoint: &Endpoint| {
        Sender::jsonrpc(&endpoint.with_header("authorization", &issuer.bearer()?)).await
    };
    let ours = async || {
        let server = bench.servers.crosstie(issuer.guard(echo()))?;
        bench.rate(&server, bench.connections, &caller).await
    };
    let other = async || bench.send_rate(&bench.servers.crosstie(echo())?).await;
    let rounds = bench.alternate(ours, other).await?;
    Ok(vec![Row::rate(
        "jwt",
        "ourselves, without `auth`",
        Goal::NONE,
        rounds,
    )])
}
