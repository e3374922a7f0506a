//! The tools and delegates of a program, which it calls at `/mcp` while it runs.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use crosstie_a2a::{Json, Part};
use crosstie_engine::{Content, Context, Dispatcher, Failure, Menu, Subcall};
use futures::future::join_all;
use parking_lot::RwLock;
use serde_json::Value;
use url::Url;

use crate::agent::Reach;
use crate::mcp;

/// A server that hangs holds up the other servers' tools no longer than this.
const LIST_TIMEOUT: Duration = Duration::from_secs(30);

/// The server that programs call back. A run may outlast the configuration that it began under.
#[derive(Default)]
pub struct Home(RwLock<Option<Present>>);

struct Present {
    near: Url,
    public: Url,
    mcp: Arc<mcp::Servers>,
}

impl Home {
    /// Gives the server's address for its child processes, the one for everyone else, and the MCP
    /// servers that are now in use. No task may run before this has been called.
    pub fn set(&self, near: Url, public: Url, mcp: Arc<mcp::Servers>) {
        *self.0.write() = Some(Present { near, public, mcp });
    }

    fn mcp(&self) -> Arc<mcp::Servers> {
        let present = self.0.read();
        (present.as_ref().map(|it| it.mcp.clone())).unwrap_or_default()
    }
}

pub(super) struct Calls {
    pub(super) reach: Reach,
    pub(super) home: Arc<Home>,
}

/// What a run is told besides its message: in its environment, or in the headers of its request.
pub(super) struct Setting {
    pub(super) variable: &'static str,
    pub(super) header: &'static str,
    pub(super) value: String,
}

impl Setting {
    pub(super) fn new(variable: &'static str, header: &'static str, value: String) -> Self {
        Self {
            variable,
            header,
            value,
        }
    }
}

impl Calls {
    /// Where and how a run makes its calls.
    pub(super) fn directions(&self, token: String, is_child: bool) -> Vec<Setting> {
        let Some(Present { near, public, .. }) = &*self.home.0.read() else {
            return Vec::new();
        };
        let base = if is_child { near } else { public };
        let url = format!("{}/mcp", base.as_str().trim_end_matches('/'));
        let link = format!("{url}?token={token}");
        vec![
            Setting::new("CROSSTIE_MCP_URL", "crosstie-mcp-url", url),
            Setting::new("CROSSTIE_MCP_TOKEN", "crosstie-mcp-token", token),
            Setting::new("CROSSTIE_MCP_LINK", "crosstie-mcp-link", link),
        ]
    }

    async fn menu(&self, task: &Context) -> Result<Menu, Failure> {
        let mcp = self.home.mcp();
        // A program must not go without the tools that its caller can still unlock.
        for server in self.reach.tools.keys() {
            let login = task.with_credentials(|| mcp.check_login(server, task.caller()));
            drop(login.await);
        }
        let servers = self.reach.tools.keys();
        let tools = join_all(servers.map(|server| self.tools(server, task))).await;
        Ok(Menu {
            tools: tools.concat(),
            delegates: self.reach.delegates.clone(),
        })
    }

    async fn tools(&self, server: &str, task: &Context) -> Vec<Value> {
        let mcp = self.home.mcp();
        let listed = tokio::time::timeout(LIST_TIMEOUT, mcp.tools(server, task.caller()));
        let Ok(Ok(listed)) = listed.await else {
            let gap = format!("the tools of the MCP server `{server}`");
            tracing::warn!(task = %task.id(), "the program goes without {gap}");
            task.status(format!("Going on without {gap}"));
            return Vec::new();
        };
        let listed = listed.into_iter();
        let allowed = listed.filter(|tool| self.reach.has_tool(server, &tool.name));
        let named = allowed.map(|mut tool| {
            tool.definition["name"] = format!("{server}.{}", tool.name).into();
            tool.definition
        });
        named.collect()
    }
}

#[async_trait]
impl Dispatcher for Calls {
    async fn run(&self, task: Context, subcall: Subcall) -> Result<Content, Failure> {
        let unreadable = |error: serde_json::Error| Failure::permanent(error.to_string());
        let refuse = |name: &str, key: &str, arguments| {
            let reason = format!("it is not among this agent's `{key}`");
            task.audit_refusal(name, arguments, &reason);
            Err(Failure::permanent(format!("{name} was refused: {reason}")))
        };
        match subcall {
            Subcall::Ping => Ok(Content::default()),
            Subcall::List => {
                let menu = Json::new(&self.menu(&task).await?).map_err(unreadable)?;
                Ok(Part::data(menu).into())
            }
            Subcall::Tool { name, arguments } => {
                let (server, tool) = name.split_once('.').unwrap_or_default();
                if !self.reach.has_tool(server, tool) || mcp::is_reserved(tool) {
                    return refuse(&name, "tools", arguments);
                }
                let callee = self
                    .home
                    .mcp()
                    .whole(&name, task.caller(), mcp::Relay::default())?;
                let arguments = arguments.parse().map_err(unreadable)?;
                task.picked_call(&name, callee, arguments).await
            }
            Subcall::Delegate { agent, content } => {
                if !self.reach.delegates.contains(&agent) {
                    return refuse(&agent, "delegates", Value::Null.into());
                }
                task.picked_delegate(&agent, content).await
            }
        }
    }
}
