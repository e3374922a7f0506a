//! Configured servers at `/mcp`.

mod approvals;
mod calls;
mod configuration;
mod older;
mod programs;

use serde_json::{Value, json};

use crate::endpoint::client::{CURRENT, Mcp};
use crate::harness::{Project, Server};
use crate::tools;

/// Serves the test tools as `t`, with these settings, and whatever else is in `rest`.
async fn serve(settings: Value, rest: &str) -> Server {
    let project = Project::empty();
    let mut entry = tools::server_entry(&project);
    for (key, value) in settings.as_object().unwrap() {
        entry[key] = value.clone();
    }
    project.configure(&format!("mcp: {}\n{rest}", json!({"t": entry})));
    project.serve().await
}

/// A client of 2026 that can do nothing but call.
fn client(server: &Server) -> Mcp {
    Mcp::new(server, CURRENT, json!({}))
}

async fn names(client: &Mcp) -> Vec<String> {
    let listed = client.call("tools/list", json!({})).await.unwrap();
    let tools = listed["tools"].as_array().unwrap().iter();
    tools
        .map(|it| it["name"].as_str().unwrap().into())
        .collect()
}

#[track_caller]
fn assert_error(result: &Value, words: &str) {
    let text = result["content"][0]["text"].as_str().unwrap_or_default();
    assert!(
        result["isError"] == true && text.contains(words),
        "{result}"
    );
}
