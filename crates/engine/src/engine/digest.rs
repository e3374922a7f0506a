//! The inbox in brief, light enough to be asked for all the time.

use crosstie_a2a::{Error, Part, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

use super::Engine;
use super::operator::decode;
use crate::id::Fingerprint;
use crate::timeline::excerpt;
use crate::{Caller, Item, ItemId, ItemKind};

/// The oldest items that a caller may rule on, and how many there are.
#[derive(Debug, Serialize, JsonSchema)]
pub struct InboxDigest {
    /// Stands for the items that are open now.
    pub revision: String,
    /// How many the caller may rule on.
    pub total: usize,
    /// Oldest first.
    pub items: Vec<ItemLine>,
}

/// An item, without all that a ruling needs.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ItemLine {
    /// The item.
    pub id: ItemId,
    /// Why it is here.
    pub kind: ItemKind,
    /// What is called, or what is undecided.
    pub callee: String,
    /// The beginning of its arguments' JSON.
    pub arguments: String,
    /// The agents from the one that the caller reached to the one that makes the call.
    pub agents: Vec<String>,
    /// The id of its task's caller.
    pub caller: String,
    /// Whether a decision in its tree of tasks had dissent, when this revision was first read.
    pub has_dissent: bool,
    /// When it began to wait.
    pub created_at: Timestamp,
    /// When an approval counts as denied.
    pub expires_at: Option<Timestamp>,
}

impl Engine {
    /// Up to `limit` items in brief, or nothing if the inbox is still at the revision `known`.
    /// Finding that out reads no item.
    pub async fn inbox_digest(
        &self,
        caller: &Caller,
        limit: usize,
        known: Option<&str>,
    ) -> Result<Option<InboxDigest>, Error> {
        let store = &self.shared.store;
        let mark = store.inbox_mark().await?;
        let revision = Fingerprint::default().with(format!("{mark:?} {limit} {caller:?}"));
        let revision = hex::encode(revision.finish::<8>());
        if known == Some(revision.as_str()) {
            return Ok(None);
        }
        let (mut items, mut total) = (Vec::new(), 0);
        for stored in store.inbox().await? {
            let item: Item = decode(&stored)?;
            if item.check_ruler(caller).is_err() {
                continue;
            }
            total += 1;
            if total <= limit {
                let has_dissent = store.has_dissent(item.root_task_id).await?;
                items.push(ItemLine {
                    id: item.id,
                    kind: item.kind,
                    callee: item.callee,
                    arguments: excerpt(&[Part::data(item.arguments)]),
                    agents: item.agents,
                    caller: item.caller,
                    has_dissent,
                    created_at: item.created_at,
                    expires_at: item.expires_at,
                });
            }
        }
        Ok(Some(InboxDigest {
            revision,
            total,
            items,
        }))
    }
}
