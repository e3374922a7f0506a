//! `/mcp` over standard input and output.

mod relay;
mod upstream;

use std::collections::HashMap;

use futures::StreamExt;
use futures::future::{AbortHandle, abortable};
use futures::stream::FuturesUnordered;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;

use self::relay::{Outgoing, Relay};
use self::upstream::Upstream;
use super::signals::Signals;
use super::{Exit, Global, Outcome, logs};

/// How many messages may wait for a host that reads slowly.
const BACKLOG: usize = 64;

/// Serve the agents as MCP tools on standard input and output, for a desktop host
///
/// Messages go to /mcp of the running server. If none is running, this runs it for as long as the
/// host stays. The log goes to standard error.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  crosstie mcp --config /srv/agents/crosstie.yaml
  crosstie mcp --url https://agents.example.com --token KEY")]
pub(super) struct Mcp {}

impl Mcp {
    pub(super) async fn run(self, global: &Global) -> Outcome {
        logs::start("warn", global.json)?;
        let mut signals = Signals::catch()?;
        let upstream = Upstream::open(global).await?;
        let (output, lines) = mpsc::channel(BACKLOG);
        let relaying = relay_input(Relay::new(&upstream, output));
        let ended = tokio::select! {
            ended = async { tokio::try_join!(relaying, write_output(lines)) } => ended.map(drop),
            () = signals.next() => Ok(()),
        };
        tokio::select! {
            () = upstream.close() => {}
            () = signals.next() => return Ok(Exit::Interrupted),
        }
        match ended {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(Exit::Success),
        }
    }
}

/// Relays each line, side by side. At the end of the input, what has been asked is still answered.
async fn relay_input(relay: Relay<'_>) -> std::io::Result<()> {
    let mut lines = BufReader::new(tokio::io::stdin()).split(b'\n');
    let mut under_way = FuturesUnordered::new();
    let mut requests = HashMap::<String, AbortHandle>::new();
    loop {
        let line = tokio::select! {
            line = lines.next_segment() => line?,
            Some(id) = under_way.next() => {
                if let Ok(Some(id)) = id {
                    requests.remove(&id);
                }
                continue;
            }
        };
        let Some(line) = line else { break };
        let Some(message) = Outgoing::new(line) else {
            continue;
        };
        // Hanging up is how a request is canceled over HTTP, and no response may follow.
        if let Some(request) = message.cancels().and_then(|id| requests.remove(&id)) {
            request.abort();
        }
        let id = message.request_id().map(ToString::to_string);
        let (relay, ended) = (&relay, id.clone());
        let (exchange, handle) = abortable(async move {
            relay.exchange(message).await;
            ended
        });
        requests.extend(id.map(|id| (id, handle)));
        under_way.push(exchange);
    }
    relay.note_end_of_input();
    while under_way.next().await.is_some() {}
    Ok(())
}

/// The only writer of standard output, so that a canceled request cannot leave half a line.
async fn write_output(mut lines: mpsc::Receiver<String>) -> std::io::Result<()> {
    let mut output = tokio::io::stdout();
    while let Some(mut line) = lines.recv().await {
        line.push('\n');
        output.write_all(line.as_bytes()).await?;
        output.flush().await?;
    }
    Ok(())
}
