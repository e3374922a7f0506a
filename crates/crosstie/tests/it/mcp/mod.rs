//! Workflows that call real MCP servers.

mod calls;
mod changes;
mod configuration;
mod effects;
mod http;
mod processes;
mod questions;
mod resources;
mod tasks;

use serde_json::{Value, json};

use crate::harness::{Project, Server, TaskJson, data};
use crate::tools::{self, Http, HttpMode};

const TOOLS: [&str; 13] = [
    "echo",
    "read",
    "idempotent",
    "write",
    "irreversible",
    "plain",
    "about",
    "big",
    "noisy",
    "reply",
    "spawn",
    "extra",
    "wirte",
];

/// Every way to reach the tools.
const WAYS: [Way; 7] = [
    Way::Stdio,
    Way::LegacyStdio,
    Way::Http(HttpMode::Modern),
    Way::Http(HttpMode::Stateless),
    Way::Http(HttpMode::Sessions),
    Way::Http(HttpMode::Sessions400),
    Way::Http(HttpMode::Sse),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Stdio,
    LegacyStdio,
    Http(HttpMode),
}

/// A configuration with the MCP server `t`, and three agents for each of its tools that pass their
/// data on as the arguments: `TOOL`, `retry-TOOL` (three attempts) and `hurry-TOOL` (a timeout).
/// `parent` hands its work to `write`.
fn config(entry: &Value) -> String {
    let mut config = format!("mcp:\n  t: {entry}\nagents:\n");
    for tool in TOOLS {
        for (prefix, mut step) in [
            ("", json!({})),
            (
                "retry-",
                json!({"retry": {"attempts": 3, "backoff": "1ms"}}),
            ),
            ("hurry-", json!({"timeout": "3s"})),
        ] {
            step["tool"] = format!("t.{tool}").into();
            step["with"] = "${{ input.data }}".into();
            let agent = json!({"description": "Calls a tool", "steps": [step]});
            config += &format!("  {prefix}{tool}: {agent}\n");
        }
    }
    config + "  parent: {steps: [{agent: write}]}\n"
}

/// Serves [`config`] for the tools over stdio, with `settings` added to their entry.
async fn serve_with(settings: Value) -> Server {
    let project = Project::empty();
    let mut entry = tools::server_entry(&project);
    for (key, value) in settings.as_object().unwrap() {
        entry[key] = value.clone();
    }
    serve_entry(project, &entry).await
}

async fn serve_entry(project: Project, entry: &Value) -> Server {
    project.configure(&config(entry));
    project.serve().await
}

async fn serve_over(way: Way) -> (Server, Option<Http>) {
    println!("over {way:?}");
    let project = Project::empty();
    let (entry, http) = match way {
        Way::Stdio => (tools::server_entry(&project), None),
        Way::LegacyStdio => (tools::legacy_entry(&project), None),
        Way::Http(mode) => {
            let http = Http::start(&project, mode);
            (http.entry(), Some(http))
        }
    };
    (serve_entry(project, &entry).await, http)
}

impl Server {
    /// Runs an agent of [`config`] until its task is in `state`.
    async fn run_to(&self, state: &str, agent: &str, arguments: Value) -> Value {
        let agent = self.agent(agent);
        let task = agent.start(data(arguments)).await;
        agent.wait_for(&task, state).await
    }

    /// The data that the agent must complete with.
    async fn result_of(&self, agent: &str, arguments: Value) -> Value {
        let task = self.run_to("COMPLETED", agent, arguments).await;
        task.result_data().clone()
    }

    /// The agent must fail with a reason that holds `expected`.
    async fn fails_with(&self, agent: &str, arguments: Value, expected: &str) -> Value {
        let task = self.run_to("FAILED", agent, arguments).await;
        let reason = task.status_text();
        assert!(reason.contains(expected), "{reason}");
        task
    }

    /// The inbox item of `kind` that the agent must end up waiting for.
    async fn waits_for(&self, kind: &str, agent: &str, arguments: Value) -> Value {
        let task = self.run_to("AUTH_REQUIRED", agent, arguments).await;
        let mut items = self.inbox().await.into_iter();
        let item = items.find(|item| item["task_id"] == task.id()).unwrap();
        assert_eq!(item["kind"], kind, "{item:#}");
        item
    }
}
