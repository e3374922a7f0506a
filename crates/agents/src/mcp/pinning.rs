//! Comparing a server's tools and instructions with those of first contact.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use crosstie_engine::trust::{Claims, Lookout, Pins};
use futures::future::join_all;
use rmcp::model::{Tool, ToolAnnotations};
use serde_json::{Value, json};

use super::Servers;
use super::failure::ConnectError;

/// Empty for a server with `pin: false`.
pub(super) struct Pinning {
    is_wanted: bool,
    pins: OnceLock<Arc<Pins>>,
}

/// How a listed tool compares with its pin.
pub(super) struct Standing {
    /// Whether it is new or has changed.
    pub(super) is_withheld: bool,
    /// As they are pinned.
    pub(super) annotations: Option<ToolAnnotations>,
}

/// By tool. Nothing is in it if the server is not pinned.
pub(super) type Standings = HashMap<String, Standing>;

impl Pinning {
    pub(super) fn new(is_wanted: bool) -> Self {
        Self {
            is_wanted,
            pins: OnceLock::new(),
        }
    }

    /// A list of tools that was compared under another number is out of date.
    pub(super) fn acceptances(&self) -> u64 {
        self.pins.get().map_or(0, |pins| pins.acceptances())
    }

    pub(super) async fn compare(
        &self,
        server: &str,
        instructions: String,
        tools: &[Tool],
    ) -> Result<Standings, ConnectError> {
        let Some(pins) = self.pins.get() else {
            return Ok(Standings::new());
        };
        let mut claims = Claims::from([("instructions".to_owned(), instructions.into())]);
        for tool in tools {
            // Of two tools with one name, the catalog too takes the first.
            claims
                .entry(label(tool))
                .or_insert_with(|| definition(tool));
        }
        let party = format!("mcp.{server}");
        let pinned = pins.compare(&party, "", claims.clone(), &[]).await;
        let pinned = pinned.map_err(|_| ConnectError::new("its tools cannot be pinned now"))?;
        let standings = tools.iter().map(|tool| {
            let pinned = pinned.get(&label(tool));
            let annotations = pinned.map(|pinned| pinned["annotations"].clone());
            let standing = Standing {
                is_withheld: pinned != claims.get(&label(tool)),
                annotations: annotations.and_then(|it| serde_json::from_value(it).ok()),
            };
            (tool.name.to_string(), standing)
        });
        Ok(standings.collect())
    }
}

fn label(tool: &Tool) -> String {
    format!("tool {}", tool.name)
}

/// All that reaches a model or decides an effect. Icons and `_meta` do neither.
fn definition(tool: &Tool) -> Value {
    json!({
        "title": tool.title,
        "description": tool.description,
        "inputSchema": *tool.input_schema,
        "outputSchema": tool.output_schema.as_deref(),
        "annotations": tool.annotations,
    })
}

impl Servers {
    /// From now on, compares each server that does not have `pin: false` with these pins.
    pub fn pin_with(&self, pins: &Arc<Pins>) {
        let pinnings = self.servers.values().map(|server| server.pinning());
        for pinning in pinnings.filter(|pinning| pinning.is_wanted) {
            pinning.pins.get_or_init(|| Arc::clone(pins));
        }
    }
}

#[async_trait]
impl Lookout for Servers {
    async fn look(&self) {
        let mut looks = Vec::new();
        // One that needs a caller's own credential is compared when a task reaches it.
        for server in self.servers.values().filter(|it| !it.is_personal()) {
            server.forget_tools();
            looks.push(server.session());
        }
        // A server that cannot be reached has been logged.
        join_all(looks).await;
    }
}
