//! The tools, resources and prompts of exported servers.
//!
//! Each exported server has a private agent that stands in for it, and each call is a task of that
//! agent. So the gate, the inbox and the whole mapping of tasks need nothing of their own.

mod changes;
mod library;
mod mirrored;
mod order;
mod questions;
mod reply;
mod subscriptions;

use std::collections::HashSet;
use std::time::Duration;

use axum::response::Response;
use crosstie_a2a::Json;
use crosstie_engine::{Export, Offering, Registration, Target, secrets};
use futures::future::join_all;
use serde_json::{Value, json};

pub(super) use self::changes::{Notices, Wanted};
pub(super) use self::library::{complete, get_prompt, list, read_resource};
pub(super) use self::order::collect;
pub(super) use self::questions::Relayed;
pub(super) use self::reply::{refusal, whole};
pub use self::subscriptions::Subscriptions;
pub(super) use self::subscriptions::{stream, subscribe};
use super::call::Continuation;
use super::{Fault, Visit, protection};
use crate::auth::Identity;
use crate::routes::App;

/// A server that hangs holds up the lists of the others no longer than this.
const LIST_TIMEOUT: Duration = Duration::from_secs(20);

/// An exported server, and the agent that stands in for it.
#[derive(Clone, Copy)]
struct Exported<'a> {
    agent: &'a Registration,
    server: &'a dyn Export,
}

/// In the order of the configuration.
fn all(app: &App) -> impl Iterator<Item = Exported<'_>> {
    app.stand_ins.iter().filter_map(|agent| {
        let server = agent.agent.export()?;
        Some(Exported { agent, server })
    })
}

fn open_to<'a>(app: &'a App, identity: &Identity) -> impl Iterator<Item = Exported<'a>> {
    all(app).filter(|it| identity.may_call(it.agent))
}

/// Whether the caller may use any exported server.
pub(super) fn are_open_to(app: &App, identity: &Identity) -> bool {
    identity.program.is_none() && open_to(app, identity).next().is_some()
}

/// Whether `agent` stands in for a server that the caller may use.
pub(super) fn may_follow(app: &App, identity: &Identity, agent: &str) -> bool {
    open_to(app, identity).any(|it| it.agent.name == agent)
}

impl Exported<'_> {
    /// Like [`list`](Self::list), for the caller to see. Rules can reach the lists of resources.
    async fn show(self, offering: Offering, visit: &Visit) -> Vec<Value> {
        let is_guarded = self.server.is_guarded(&Target::Resources);
        let member = match offering {
            Offering::Resources if is_guarded => "resources",
            Offering::Templates if is_guarded => "templates",
            _ => return self.list(offering, visit).await,
        };
        let lists = order::unattended(visit, self.agent, Target::Resources, json!({}));
        let lists = tokio::time::timeout(LIST_TIMEOUT, Box::pin(lists)).await;
        let lists = lists.ok().flatten().unwrap_or_default();
        lists[member].as_array().cloned().unwrap_or_default()
    }

    /// Whether the rules let the caller read a resource, and so hear of its changes.
    async fn lets_read(self, uri: &str, visit: &Visit) -> bool {
        if !self.server.is_guarded(&Target::Resource) {
            return true;
        }
        let read = order::unattended(visit, self.agent, Target::Resource, json!({ "uri": uri }));
        Box::pin(read).await.is_some()
    }

    /// A server that cannot be asked lists nothing, so that it does not hide the others.
    async fn list(self, offering: Offering, visit: &Visit) -> Vec<Value> {
        let listed = self.server.list(offering, &visit.identity.caller);
        let listed = tokio::time::timeout(LIST_TIMEOUT, listed).await;
        let listed = listed.unwrap_or_else(|_| Err("it is not ready yet".into()));
        listed.unwrap_or_else(|why| {
            tracing::warn!("a list at /mcp goes without {}: {why}", self.agent.name);
            Vec::new()
        })
    }
}

/// What all servers have of a kind, under the names that callers use. Of two with one name or one
/// URI, the earlier server's counts.
async fn gather(visit: &Visit, offering: Offering) -> Vec<Value> {
    let servers: Vec<_> = open_to(&visit.app, &visit.identity).collect();
    let lists = join_all(servers.iter().map(|it| it.show(offering, visit))).await;
    let (mut items, mut seen) = (Vec::new(), HashSet::new());
    for (exported, list) in servers.iter().zip(lists) {
        let (key, prefix) = match offering {
            Offering::Tools | Offering::Prompts => ("name", exported.server.prefix()),
            Offering::Resources => ("uri", ""),
            Offering::Templates => ("uriTemplate", ""),
        };
        for mut item in list {
            let Some(name) = item[key].as_str().map(|name| format!("{prefix}{name}")) else {
                continue;
            };
            if seen.insert(name.clone()) {
                item[key] = name.into();
                items.extend(without_secrets(item));
            }
        }
    }
    items
}

/// A list passes through no task, which is where secrets are masked otherwise.
fn without_secrets(item: Value) -> Option<Value> {
    let text = item.to_string();
    match secrets::are_in(&text) {
        true => secrets::masked(text).parse().ok(),
        false => Some(item),
    }
}

/// The exported tools. A served agent outranks one of its name.
pub(super) async fn tools(visit: &Visit) -> Vec<Value> {
    let mut tools = gather(visit, Offering::Tools).await;
    tools.retain(|tool| (tool["name"].as_str()).is_some_and(|it| visit.app.card(it).is_err()));
    tools
        .into_iter()
        .filter_map(|it| fitted(it, visit))
        .collect()
}

/// A tool without what would mislead this client about our side of the protocol.
pub(super) fn fitted(tool: Value, visit: &Visit) -> Option<Value> {
    let mut tool = without_secrets(tool)?;
    // Before 2026 a result's data is an object, and one other schema would spoil the whole list.
    let is_unfit = visit.client.revision.is_legacy() && tool["outputSchema"]["type"] != "object";
    let members = tool.as_object_mut()?;
    members.retain(|name, _| name != "execution" && !(is_unfit && name == "outputSchema"));
    Some(tool)
}

/// Adds what exported servers may have. Which of them do is not known until they are asked.
pub(super) fn add_capabilities(visit: &Visit, capabilities: &mut Value) {
    if are_open_to(&visit.app, &visit.identity) {
        capabilities["tools"]["listChanged"] = true.into();
        capabilities["prompts"] = json!({"listChanged": true});
        capabilities["resources"] = json!({"listChanged": true, "subscribe": true});
        capabilities["completions"] = json!({});
    }
}

/// Calls the exported tool that is the visit's subject.
pub(super) async fn call_tool(
    visit: Visit,
    arguments: Option<Json>,
    continuation: Continuation,
) -> Result<Response, Fault> {
    let (app, caller) = (visit.app.clone(), &visit.identity.caller);
    let (mut found, mut unreachable, mut closed) = (None, None, None);
    for exported in all(&app) {
        let Some(name) = visit.subject.strip_prefix(exported.server.prefix()) else {
            continue;
        };
        if !visit.identity.may_call(exported.agent) {
            // Without a prefix, nothing says that the name is one of this server's.
            let refusal = visit.identity.check_allowed(exported.agent).err();
            closed = closed.or(refusal
                .filter(|_| name != visit.subject)
                .zip(Some(exported)));
            continue;
        }
        match exported.server.tool(name, caller).await {
            Ok(Some(tool)) => {
                found = Some((exported, name, Some(tool)));
                break;
            }
            Ok(None) => {}
            // Its task says why, or waits for the credential that is lacking.
            Err(_) => unreachable = unreachable.or(Some((exported, name, None))),
        }
    }
    let Some((exported, name, tool)) = found.or(unreachable) else {
        return match closed {
            Some((refusal, exported)) => {
                let scopes = exported.agent.allow.as_deref().unwrap_or_default();
                Ok(protection::challenge(&app.options, refusal, scopes))
            }
            None => Err(Fault::invalid_params(format!(
                "there is no tool named `{:.200}`; tools/list names them",
                visit.subject
            ))),
        };
    };
    let arguments = arguments.unwrap_or_else(|| json!({}).into());
    if !arguments.as_str().starts_with('{') {
        return Err(Fault::invalid_params("`arguments` must be an object"));
    }
    if let Some(tool) = &tool {
        mirrored::check(&visit, &tool.input_schema, &arguments)?;
    }
    let may_wait = tool.is_none_or(|tool| tool.may_wait);
    let order = order::new(&visit, Target::Tool(name.into()), arguments);
    order::place(visit, exported.agent, order, may_wait, continuation).await
}
