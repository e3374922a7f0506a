//! Word from exported servers that a list or a resource has changed.

use crosstie_engine::Change;
use futures::future::join_all;
use futures::stream::{BoxStream, StreamExt, select_all};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::library::home_of;
use super::{are_open_to, open_to};
use crate::mcp::{Fault, Visit};

/// How many resources one client may subscribe to.
pub(super) const MOST_SUBSCRIBED: usize = 100;

/// The changes that a client wants to hear of.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::mcp) struct Wanted {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    tools_list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    prompts_list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    resources_list_changed: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resource_subscriptions: Vec<String>,
}

/// The method and the parameters of each notification. It ends at a reload, after which the
/// client is admitted anew.
pub(in crate::mcp) type Notices = BoxStream<'static, (&'static str, Value)>;

impl Wanted {
    /// Every list, and these resources.
    pub(super) fn lists_and(uris: Vec<String>) -> Self {
        Self {
            tools_list_changed: true,
            prompts_list_changed: true,
            resources_list_changed: true,
            resource_subscriptions: uris,
        }
    }

    /// Has the servers tell of these changes, and gives back what could be agreed to.
    pub(in crate::mcp) async fn listen(
        mut self,
        visit: &Visit,
    ) -> Result<(Self, Option<Notices>), Fault> {
        if self.resource_subscriptions.len() > MOST_SUBSCRIBED {
            return Err(too_many());
        }
        let (app, identity) = (&visit.app, &visit.identity);
        let lists = [
            self.tools_list_changed,
            self.prompts_list_changed,
            self.resources_list_changed,
        ];
        let is_wanted = lists.contains(&true) || !self.resource_subscriptions.is_empty();
        if !is_wanted || !are_open_to(app, identity) {
            return Ok((Self::default(), None));
        }
        let mut homes = Vec::new();
        for uri in std::mem::take(&mut self.resource_subscriptions) {
            if let Ok(home) = home_of(app, visit, &uri).await
                && home.lets_read(&uri, visit).await
            {
                homes.push((&home.agent.name, uri.clone()));
                self.resource_subscriptions.push(uri);
            }
        }
        let mut streams = Vec::new();
        for exported in open_to(app, identity) {
            let own = homes.iter().filter(|(it, _)| **it == exported.agent.name);
            let uris = own.map(|(_, uri)| uri.clone()).collect();
            streams.push(exported.server.changes(uris, &identity.caller));
        }
        let streams = join_all(streams).await;
        let notices = select_all(streams).filter_map(move |change| {
            let [tools, prompts, resources] = lists;
            std::future::ready(match change {
                Change::Tools if tools => Some(("notifications/tools/list_changed", json!({}))),
                Change::Prompts if prompts => {
                    Some(("notifications/prompts/list_changed", json!({})))
                }
                Change::Resources if resources => {
                    Some(("notifications/resources/list_changed", json!({})))
                }
                Change::Resource(uri) => {
                    Some(("notifications/resources/updated", json!({ "uri": uri })))
                }
                _ => None,
            })
        });
        Ok((self, Some(notices.boxed())))
    }
}

pub(super) fn too_many() -> Fault {
    Fault::invalid_params(format!(
        "a client may subscribe to {MOST_SUBSCRIBED} resources"
    ))
}
