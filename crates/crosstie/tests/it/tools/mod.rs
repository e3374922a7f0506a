//! A real MCP server for the tests. The test binary serves it by running itself again.
//!
//! See `handler` for the tools. They keep their ledger, and look for `hold` files, in one folder.

mod asking;
mod handler;
mod http;
mod shelf;
mod sse;

use std::path::{Path, PathBuf};

use rmcp::ServiceExt;
use serde_json::{Value, json};

use self::handler::Tools;
pub(crate) use self::http::{Http, HttpMode};

const DIR: &str = "TEST_TOOLS_DIR";
/// `legacy` for stdio with 2025-06-18 only, or an [`HttpMode`].
const MODE: &str = "TEST_TOOLS_MODE";
const ARGS: [&str; 4] = ["--exact", "tools::serves_the_tools", "--nocapture", "-q"];
const LEDGER: &str = "ledger.jsonl";

/// An `mcp:` entry that starts the tools over stdio, as one line of YAML.
pub(crate) fn server_yaml(dir: impl AsRef<Path>) -> String {
    server_entry(dir).to_string()
}

/// The same entry as a value, to add `effect` or `tools` to.
pub(crate) fn server_entry(dir: impl AsRef<Path>) -> Value {
    json!({
        "command": std::env::current_exe().unwrap(),
        "args": ARGS,
        "env": {DIR: dir.as_ref()},
    })
}

/// An entry for a server that knows only the revision 2025-06-18.
pub(crate) fn legacy_entry(dir: impl AsRef<Path>) -> Value {
    let mut entry = server_entry(dir);
    entry["env"][MODE] = "legacy".into();
    entry
}

/// Every call of a recording tool so far, in order, as `{"tool", "key"}`.
pub(crate) fn ledger(dir: impl AsRef<Path>) -> Vec<Value> {
    std::fs::read_to_string(dir.as_ref().join(LEDGER))
        .unwrap_or_default()
        .split_inclusive('\n')
        .filter(|line| line.ends_with('\n'))
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// With the environment variable this is the server. Without it, it tests the server.
#[tokio::test]
async fn serves_the_tools() {
    if let Some(dir) = std::env::var_os(DIR) {
        serve(dir.into(), std::env::var(MODE).ok()).await;
        std::process::exit(0);
    }
    let dir = tempfile::tempdir().unwrap();
    let (ours, theirs) = tokio::io::duplex(4096);
    let tools = Tools::new(dir.path().into(), false);
    let (_server, client) = tokio::join!(tools.serve(theirs), ().serve(ours));
    let call = json!({"name": "write", "arguments": {"key": "a"}});
    let client = client.unwrap();
    let result = client.call_tool(serde_json::from_value(call).unwrap());
    let result = result.await.unwrap();
    assert_eq!(result.structured_content, Some(json!({"key": "a"})));
    assert_eq!(ledger(&dir), [json!({"tool": "write", "key": "a"})]);
}

async fn serve(dir: PathBuf, mode: Option<String>) {
    eprintln!("the test tools are starting");
    match mode.as_deref() {
        None | Some("legacy") => {
            let tools = Tools::new(dir, mode.is_some());
            let running = tools.serve(rmcp::transport::stdio_pipes()).await.unwrap();
            running.waiting().await.unwrap();
        }
        Some(mode) => http::serve(dir, serde_json::from_str(mode).unwrap()).await,
    }
}
