//! An echo in the two protocols that are not A2A.

use anyhow::ensure;
use serde::Deserialize;
use serde_json::json;

use super::http::{Connection, Endpoint};
use super::task::{Part, Response, TEXT_BYTES, random_text};
use super::{Client, checked};

const MCP_VERSION: &str = "2026-07-28";

/// Calls an MCP tool that returns its `text`.
pub struct ToolCaller {
    connection: Connection,
    /// The members of `params` that never change.
    fixed: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult<'a> {
    #[serde(borrow)]
    content: [Part<'a>; 1],
    #[serde(default)]
    is_error: bool,
}

impl ToolCaller {
    pub async fn open(port: u16, tool: &str) -> anyhow::Result<Self> {
        let endpoint = Endpoint::new(port, "/mcp")
            .with_header("accept", "application/json, text/event-stream")
            .with_header("mcp-protocol-version", MCP_VERSION)
            .with_header("mcp-method", "tools/call")
            .with_header("mcp-name", tool);
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": MCP_VERSION,
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        Ok(Self {
            connection: Connection::open(&endpoint).await?,
            fixed: format!(r#""name":"{tool}","_meta":{meta}"#),
        })
    }
}

impl Client for ToolCaller {
    async fn once(&mut self) -> anyhow::Result<()> {
        let (id, fixed) = (u64::from(fastrand::u32(..)), &self.fixed);
        let text = random_text(fastrand::u64(..), TEXT_BYTES);
        let request = format!(
            r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{{fixed},"arguments":{{"text":"{text}"}}}}}}"#
        );
        let reply = self.connection.post(request.as_bytes()).await?;
        // A server may answer with JSON, or with a stream whose last event is the response.
        let mut lines = reply.rsplit(|byte| *byte == b'\n');
        let response = lines.find_map(|line| line.strip_prefix(b"data:"));
        let check = |result: ToolResult| {
            let is_right = !result.is_error && result.content[0].text == text;
            ensure!(is_right, "the result is not the text that was sent");
            Ok(())
        };
        let result = Response::result_of(id, response.unwrap_or(reply));
        checked(reply, result.and_then(check))
    }
}

/// Invokes a Restate handler that returns its input.
pub struct Invoker(pub Connection);

impl Client for Invoker {
    async fn once(&mut self) -> anyhow::Result<()> {
        let input = format!("\"{}\"", random_text(fastrand::u64(..), TEXT_BYTES));
        let reply = self.0.post(input.as_bytes()).await?;
        let text = String::from_utf8_lossy(reply);
        ensure!(text == input, "wrong reply: {text}");
        Ok(())
    }
}
