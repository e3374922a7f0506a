//! What is measured, and beside whom. A part sets its servers up, and gives one row or several.

mod rates;
mod resting;
mod sizes;
mod stored;
mod timings;

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use crate::load::{self, Client, Endpoint, Plan, Sender};
use crate::report::{Round, Row, Sample};
use crate::servers::{Running, Servers};

type Rows = anyhow::Result<Vec<Row>>;
type Part = for<'a> fn(&'a Bench) -> LocalBoxFuture<'a, Rows>;

macro_rules! parts {
    ($($name:literal => $part:path,)+) => {
        &[$(($name, |bench| $part(bench).boxed_local())),+]
    };
}

/// In the order of the tables.
pub const PARTS: &[(&str, Part)] = parts![
    "send" => rates::send,
    "tool-read" => rates::tool_read,
    "tool-write" => rates::tool_write,
    "rest" => rates::rest,
    "grpc" => rates::grpc,
    "stream" => rates::stream,
    "subscribers" => rates::subscribers,
    "durable-step" => rates::durable_step,
    "sqlite" => rates::sqlite,
    "postgres" => rates::postgres,
    "mcp-export" => rates::mcp_export,
    "list" => stored::list,
    "million" => stored::million,
    "waiting" => resting::waiting,
    "idle-stream" => resting::idle_stream,
    "one-connection" => rates::one_connection,
    "jwt" => rates::jwt,
    "parts" => sizes::parts,
    "callers" => sizes::callers,
    "workflow" => sizes::workflow,
    "each" => sizes::each,
    "context" => sizes::context,
    "chunks" => sizes::chunks,
    "vote" => sizes::vote,
    "model-loop" => sizes::model_loop,
    "webhooks" => sizes::webhooks,
    "agents" => sizes::agents,
];

const RUST_SDK: &str = "`a2a-server-lf`";

pub struct Bench {
    pub servers: Servers,
    pub rounds: usize,
    pub connections: usize,
    pub shrink: usize,
    pub plan: Plan,
}

impl Bench {
    fn size(&self, full: usize) -> usize {
        full.div_ceil(self.shrink)
    }

    /// Who goes first changes with each round, so that a drift in the machine favours neither.
    async fn alternate(
        &self,
        mut ours: impl AsyncFnMut() -> anyhow::Result<Sample>,
        mut other: impl AsyncFnMut() -> anyhow::Result<Sample>,
    ) -> anyhow::Result<Vec<Round>> {
        let mut rounds = Vec::new();
        for number in 0..self.rounds {
            let round = match number % 2 {
                0 => Round {
                    ours: ours().await?,
                    other: other().await?,
                },
                _ => Round {
                    other: other().await?,
                    ours: ours().await?,
                },
            };
            eprintln!("{:>12.1} beside {:.1}", round.ours.value, round.other.value);
            rounds.push(round);
        }
        Ok(rounds)
    }

    /// The rate of so many clients of a server.
    async fn rate<C: Client>(
        &self,
        server: &Running,
        count: usize,
        client: impl AsyncFn(&Endpoint) -> anyhow::Result<C>,
    ) -> anyhow::Result<Sample> {
        let rate = async {
            let mut clients = load::clients(count, async || client(&server.endpoint).await).await?;
            load::measure(&mut clients, self.plan).await
        };
        server.explain(rate.await)
    }

    /// The rate of blocking sends over JSON-RPC.
    async fn send_rate(&self, server: &Running) -> anyhow::Result<Sample> {
        self.rate(server, self.connections, Sender::jsonrpc).await
    }

    /// Does so many pieces of work on all connections, and gives back the clients.
    async fn fill<C: Client>(
        &self,
        server: &Running,
        count: usize,
        client: impl AsyncFn(&Endpoint) -> anyhow::Result<C>,
    ) -> anyhow::Result<Vec<C>> {
        let make = async || client(&server.endpoint).await;
        let mut clients = server.explain(load::clients(self.connections, make).await)?;
        server.explain(load::repeat(&mut clients, count).await)?;
        Ok(clients)
    }
}
