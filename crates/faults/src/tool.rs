//! The MCP server that the load calls. It knows no repeats: each call is one more line in its ledger.

use std::fs::{self, File};
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use crosstie_agents::mcp::IDEMPOTENCY_KEY;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, JsonObject, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use rustix::process::{Resource, Rlimit, Signal, getpid, getrlimit, kill_process, setrlimit};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

// It runs in its node's folder, which is in that of the run.
const RUN_FOLDER: &str = "..";

/// The file, in the run's folder, that all nodes' tools append to.
pub(crate) const LEDGER: &str = "ledger.jsonl";

/// The file, in a node's folder, on which its tools hold a shared lock while they live.
pub(crate) const ALIVE: &str = "tool.lock";

/// Files in the run's folder. The call that removes one dies, before or after its effect.
pub(crate) const DEATHS: [&str; 2] = ["die-before", "die-after"];

/// The time between an effect and its reply, in which a fault leaves the outcome unknown.
const LATENCY: Duration = Duration::from_millis(2);

/// The tools. `agents.yaml` gives each its effect.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Name {
    Read,
    Upsert,
    Write,
    Pay,
}

/// What every tool takes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Arguments {
    /// `JOB/STEP`.
    pub(crate) key: String,
    /// Something that the task has learned by then.
    #[serde(default)]
    pub(crate) with: String,
}

/// A line of the ledger.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) tool: Name,
    pub(crate) arguments: Arguments,
    pub(crate) idempotency_key: String,
    /// What the call returned. No two are the same.
    pub(crate) receipt: String,
}

/// Serves on standard input and output until the input ends.
pub(crate) async fn serve() -> anyhow::Result<()> {
    // A node may start its tool while its own disk is full.
    let maximum = getrlimit(Resource::Fsize).maximum;
    let current = maximum;
    setrlimit(Resource::Fsize, Rlimit { current, maximum })?;
    let alive = File::create(ALIVE)?;
    alive.lock_shared()?;
    let ledger = File::options()
        .append(true)
        .open(format!("{RUN_FOLDER}/{LEDGER}"))?;
    let running = Desk { ledger }.serve(rmcp::transport::stdio_pipes());
    running.await?.waiting().await?;
    Ok(())
}

struct Desk {
    ledger: File,
}

impl Desk {
    fn enter(&self, request: CallToolRequestParams, key: &str) -> anyhow::Result<String> {
        let entry = Entry {
            tool: serde_json::from_value(json!(request.name))?,
            arguments: serde_json::from_value(json!(request.arguments))?,
            idempotency_key: key.into(),
            receipt: format!("{:016x}", rand::random::<u64>()),
        };
        let line = serde_json::to_string(&entry)? + "\n";
        let [before, after] = DEATHS;
        die_if_told(before)?;
        (&self.ledger).write_all(line.as_bytes())?;
        die_if_told(after)?;
        Ok(entry.receipt)
    }
}

fn die_if_told(death: &str) -> anyhow::Result<()> {
    if fs::remove_file(format!("{RUN_FOLDER}/{death}")).is_ok() {
        kill_process(getpid(), Signal::KILL)?;
    }
    Ok(())
}

impl ServerHandler for Desk {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let schema = Arc::new(JsonObject::from_iter([("type".into(), json!("object"))]));
        let tools = ["read", "upsert", "write", "pay"]
            .map(|name| Tool::new(name, "Adds a line to the ledger", schema.clone()));
        Ok(ListToolsResult::with_all_items(tools.into()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let key = context.meta.get(IDEMPOTENCY_KEY).and_then(Value::as_str);
        let receipt = self
            .enter(request, key.unwrap_or_default())
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        tokio::time::sleep(LATENCY).await;
        Ok(CallToolResult::structured(json!({ "receipt": receipt })).into())
    }
}
