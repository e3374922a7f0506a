//! MCP over a child's standard input and output.
//!
//! rmcp's own transport answers a JSON log line with an error, hides banners, and makes a system
//! call for each request. This one logs all noise, and writes what has queued up in one go.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use rmcp::RoleClient;
use rmcp::model::{
    CallToolResult, ClientJsonRpcMessage, JsonRpcMessage, RequestId, ServerJsonRpcMessage,
    ServerResult,
};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::io::StreamReader;
use tokio_util::sync::CancellationToken;

use super::flight::Flight;
use super::flood::Noise;
use super::signals::Signals;
use super::verbatim;
use crate::process::{self, Process, Program};

const BUFFER_BYTES: usize = 64 * 1024;
const MAX_BATCH: usize = 64;
const LOGGED_NOISE_BYTES: usize = 1024;

/// How long a dead server's output is still read, if something outside its group holds it open.
const DRAIN: Duration = Duration::from_secs(1);

pub(super) struct Stdio {
    outgoing: mpsc::UnboundedSender<ClientJsonRpcMessage>,
    incoming: BoxStream<'static, ServerJsonRpcMessage>,
    /// Cancelled to end the process, and when it has ended by itself.
    ending: CancellationToken,
    supervisor: Option<JoinHandle<()>>,
}

impl Stdio {
    pub(super) fn start(
        server: &str,
        program: &Program,
        reply_limit: usize,
        signals: Arc<Signals>,
    ) -> Result<Self, process::Error> {
        let (process, stdin, stdout) = program.spawn(server)?;
        let (outgoing, queue) = mpsc::unbounded_channel();
        let ending = CancellationToken::new();
        let supervisor = Supervisor {
            server: server.to_owned(),
            signals: signals.clone(),
            ending: ending.clone(),
        };
        let reader = Reader {
            server: server.to_owned(),
            stdout: BufReader::with_capacity(BUFFER_BYTES, stdout),
            line: Vec::new(),
            limit: reply_limit,
            noise: Noise::new(reply_limit),
            signals,
        };
        let ended = ending.clone().cancelled_owned();
        let incoming = stream::unfold(reader, async |mut reader| {
            Some((reader.next().await?, reader))
        })
        .take_until(async {
            ended.await;
            tokio::time::sleep(DRAIN).await;
        });
        Ok(Self {
            outgoing,
            incoming: incoming.fuse().boxed(),
            ending,
            supervisor: Some(tokio::spawn(supervisor.run(process, stdin, queue))),
        })
    }
}

impl Drop for Stdio {
    fn drop(&mut self) {
        self.ending.cancel();
    }
}

impl Transport<RoleClient> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let queued = self.outgoing.send(message);
        std::future::ready(queued.map_err(|_| io::ErrorKind::BrokenPipe.into()))
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.incoming.next().await
    }

    async fn close(&mut self) -> io::Result<()> {
        self.ending.cancel();
        if let Some(supervisor) = self.supervisor.take() {
            supervisor.await?;
        }
        Ok(())
    }
}

/// Feeds the process, and cleans up after it.
struct Supervisor {
    server: String,
    signals: Arc<Signals>,
    ending: CancellationToken,
}

impl Supervisor {
    async fn run(
        self,
        mut process: Process,
        stdin: ChildStdin,
        queue: mpsc::UnboundedReceiver<ClientJsonRpcMessage>,
    ) {
        let writer = tokio::spawn(write_all(stdin, queue));
        let stop_writing = writer.abort_handle();
        tokio::select! {
            _ = writer => {}
            _ = process.wait() => {}
            () = self.ending.cancelled() => {}
        }
        // This closes the server's input, which asks it to leave.
        stop_writing.abort();
        self.signals.set_broken();
        let server = self.server;
        match process.stop().await {
            Ok(status) if status.success() => tracing::debug!(server, "the MCP server ended"),
            Ok(status) => tracing::warn!(server, %status, "the MCP server ended"),
            Err(error) => tracing::warn!(server, %error, "cannot wait for the MCP server"),
        }
        self.ending.cancel();
    }
}

async fn write_all(
    mut stdin: ChildStdin,
    mut queue: mpsc::UnboundedReceiver<ClientJsonRpcMessage>,
) -> io::Result<()> {
    let mut batch = Vec::new();
    let mut buffer = Vec::new();
    // Each flight in the buffer, with the offset of its first byte.
    let mut flights: Vec<(usize, Arc<Flight>)> = Vec::new();
    while queue.recv_many(&mut batch, MAX_BATCH).await > 0 {
        for message in batch.drain(..) {
            match Flight::of(&message) {
                Some(flight) if !flight.depart() => continue,
                Some(flight) => flights.push((buffer.len(), flight.clone())),
                None => {}
            }
            serde_json::to_writer(&mut buffer, &message)?;
            buffer.push(b'\n');
        }
        let mut rest = buffer.as_slice();
        if let Err(error) = stdin.write_all_buf(&mut rest).await {
            let written = buffer.len() - rest.len();
            for (_, flight) in flights.iter().filter(|(start, _)| *start >= written) {
                flight.turn_back();
            }
            return Err(error);
        }
        flights.clear();
        buffer.clear();
        buffer.shrink_to(BUFFER_BYTES);
    }
    Ok(())
}

struct Reader {
    server: String,
    stdout: BufReader<ChildStdout>,
    line: Vec<u8>,
    limit: usize,
    noise: Noise,
    signals: Arc<Signals>,
}

impl Reader {
    async fn next(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            self.line.clear();
            self.line.shrink_to(BUFFER_BYTES);
            let mut bounded = (&mut self.stdout).take((self.limit as u64).saturating_add(1));
            if bounded.read_until(b'\n', &mut self.line).await.ok()? == 0 {
                return None;
            }
            let message = if self.line.len() > self.limit && !self.line.ends_with(b"\n") {
                self.skip_long_line().await
            } else {
                self.parse_line()
            };
            if self.noise.is_flood() {
                tracing::warn!(
                    server = self.server,
                    "it never stops writing, so it is ended"
                );
                self.signals.set_flooded();
                return None;
            }
            if message.is_some() {
                self.noise.end();
                return message;
            }
        }
    }

    fn parse_line(&mut self) -> Option<ServerJsonRpcMessage> {
        let line = self.line.trim_ascii();
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let message = line.starts_with(b"{").then(|| parse(line)).flatten();
        if message.is_none() && self.noise.add_line(line.len()) && !line.is_empty() {
            let noise = String::from_utf8_lossy(&line[..line.len().min(LOGGED_NOISE_BYTES)]);
            tracing::info!(server = self.server, line = ?noise, "ignored on standard output");
        }
        message
    }

    /// Streams the line through rmcp, which finds its id and makes the error for that call alone.
    async fn skip_long_line(&mut self) -> Option<ServerJsonRpcMessage> {
        tracing::warn!(server = self.server, "dropped a line over the reply limit");
        self.noise.add_line(self.line.len());
        let head = Bytes::from(std::mem::take(&mut self.line));
        let tail = stream::try_unfold(
            Some((&mut self.stdout, &mut self.noise)),
            |open| async move {
                let Some((stdout, noise)) = open else {
                    return io::Result::Ok(None);
                };
                let mut chunk = Vec::new();
                let mut bounded = (&mut *stdout).take(BUFFER_BYTES as u64);
                bounded.read_until(b'\n', &mut chunk).await?;
                noise.add(chunk.len());
                let more = chunk.last().is_some_and(|last| *last != b'\n') && !noise.is_flood();
                Ok(Some((Bytes::from(chunk), more.then_some((stdout, noise)))))
            },
        );
        let line = StreamReader::new(stream::iter([Ok(head)]).chain(tail).boxed());
        AsyncRwTransport::new_client(line, tokio::io::sink())
            .with_max_line_length(self.limit)
            .receive()
            .await
    }
}

pub(super) fn parse(line: &[u8]) -> Option<ServerJsonRpcMessage> {
    /// Nearly every line is this. rmcp would try fifteen other kinds of result on it first.
    #[derive(Deserialize)]
    struct ToolReply {
        #[serde(rename = "jsonrpc")]
        _version: rmcp::model::JsonRpcVersion2_0,
        id: RequestId,
        result: CallToolResult,
    }
    let Ok(text) = str::from_utf8(line).map(verbatim::pack) else {
        return unreadable_reply(line);
    };
    match serde_json::from_str::<ToolReply>(&text) {
        // Without content it may be another kind of result that has only `_meta` in common.
        Ok(ToolReply { id, result, .. })
            if !result.content.is_empty() || result.structured_content.is_some() =>
        {
            let result = ServerResult::CallToolResult(result);
            Some(JsonRpcMessage::response(result, id))
        }
        _ => serde_json::from_str(&text)
            .ok()
            .or_else(|| unreadable_reply(line)),
    }
}

/// A reply that is too deep or breaks the protocol must still end its call.
fn unreadable_reply(line: &[u8]) -> Option<ServerJsonRpcMessage> {
    #[derive(Deserialize)]
    struct Envelope {
        #[serde(rename = "jsonrpc")]
        _version: serde::de::IgnoredAny,
        id: RequestId,
        method: Option<serde::de::IgnoredAny>,
    }
    // Python writes these words where JSON has no number.
    let line = String::from_utf8_lossy(line)
        .replace("NaN", "0")
        .replace("Infinity", "0");
    let envelope: Envelope = serde_json::from_str(&line).ok()?;
    let result = ServerResult::CustomResult(rmcp::model::CustomResult(serde_json::Value::Null));
    let is_reply = envelope.method.is_none();
    is_reply.then(|| JsonRpcMessage::response(result, envelope.id))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_that_is_not_quite_json_still_ends_its_call() {
        for value in [&b"NaN"[..], b"-Infinity", b"\"\xff\""] {
            let before = br#"{"jsonrpc": "2.0", "result": {"structuredContent": {"n": "#;
            let line = [before, value, br#"}}, "id": 7}"#].concat();
            let Some(JsonRpcMessage::Response(reply)) = parse(&line) else {
                panic!("{} was dropped", line.escape_ascii());
            };
            assert_eq!(reply.id, RequestId::Number(7));
            assert!(matches!(reply.result, ServerResult::CustomResult(_)));
        }
    }
}
