//! What the operator sees and does: journals, and the inbox.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use crosstie_a2a::{Error, ListTasksRequest, Task, TaskState, Timestamp};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Engine;
use crate::decision::Decision;
use crate::journal::{Closing, Intent, Opening, Path};
use crate::machine::Machine;
use crate::map::Map;
use crate::runtime::{Command, Until};
use crate::store::{Head, Read, StoreError};
use crate::timeline::Activity;
use crate::trust::Pins;
use crate::{
    Caller, Item, ItemId, Ruling, RulingError, Subscription, TaskId, Usage, Verdict, View,
};

/// One line of a list of tasks.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TaskSummary {
    /// The task.
    pub id: TaskId,
    /// The name of its agent.
    pub agent: String,
    /// The id of its caller.
    pub caller: String,
    /// Its conversation.
    pub context_id: String,
    /// The task that delegated it.
    pub parent_id: Option<TaskId>,
    /// Its state.
    pub state: TaskState,
    /// When its status was last set.
    pub updated_at: Timestamp,
}

impl From<Head> for TaskSummary {
    fn from(head: Head) -> Self {
        Self {
            id: head.id,
            agent: head.agent,
            caller: head.owner,
            context_id: head.context_id,
            parent_id: head.parent,
            state: head.state,
            updated_at: head.updated_at,
        }
    }
}

/// All that is known of a task, and of its descendants.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TaskReport {
    /// Whose it is and where it stands.
    pub summary: TaskSummary,
    /// When it was submitted.
    pub created_at: Timestamp,
    /// What its caller sees.
    pub task: Task,
    /// What it did, in the order of its steps.
    pub journal: Vec<EntryReport>,
    /// When it was taken up again after its server had stopped.
    pub restarts: Vec<Timestamp>,
    /// What its own calls to models have used.
    #[serde(default)]
    pub usage: Usage,
    /// How many commits it has had.
    #[serde(skip)]
    pub(crate) version: u64,
}

impl TaskReport {
    /// The report of a task, without its children.
    pub(super) fn alone(machine: Machine) -> Self {
        let journal = &machine.journal;
        let entries = journal.entries().map(|(path, entry)| EntryReport {
            path: path.clone(),
            opening: entry.opening.clone(),
            closing: entry.closing.clone(),
            is_waiting: journal.wait_at(path).is_some(),
            usage: journal.usage.get(path).copied(),
            item_id: matches!(entry.opening.intent, Intent::Item { .. })
                .then(|| ItemId::of(machine.head.id, path)),
            child: None,
        });
        let mut usage = Usage::default();
        journal.usage.values().for_each(|used| usage += *used);
        Self {
            created_at: machine.submission().1,
            task: machine.snapshot(machine.seq()),
            journal: entries.collect(),
            usage,
            version: machine.head.version,
            restarts: machine.journal.restarts,
            summary: machine.head.into(),
        }
    }

    /// What it and its descendants have used.
    pub fn total_usage(&self) -> Usage {
        let mut total = self.usage;
        for child in self.journal.iter().filter_map(|entry| entry.child.as_ref()) {
            total += child.total_usage();
        }
        total
    }
}

/// One entry of a task's journal.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct EntryReport {
    /// Its place.
    pub path: Path,
    /// How it began.
    pub opening: Opening,
    /// How it ended, if it has.
    pub closing: Option<Closing>,
    /// Whether it makes the task wait for someone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_waiting: bool,
    /// What it used, if it is a call to a model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// Its id in the inbox, if it is an item.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item_id: Option<ItemId>,
    /// The task that it started, if it is a delegation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub child: Option<Box<TaskReport>>,
}

/// An item of the inbox, whether it still waits or not.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ItemReport {
    /// The item.
    pub item: Item,
    /// Its wait, and how that ended.
    pub activity: Activity,
}

impl Engine {
    /// Lists tasks without reading their content. Also gives the next page's token and the total.
    pub async fn summaries(
        &self,
        view: &View,
        request: ListTasksRequest,
    ) -> Result<(Vec<TaskSummary>, String, u64), Error> {
        let (page, next_page_token) = self.page(view, request, Read::Head).await?;
        let summaries = page.tasks.into_iter().map(|stored| stored.head.into());
        Ok((summaries.collect(), next_page_token, page.total))
    }

    /// The tree of a task's calls. Journals hold what tools returned, so this is not for callers.
    pub async fn report(&self, id: &str) -> Result<TaskReport, Error> {
        Ok(self.report_on(self.machine(id).await?).await?)
    }

    pub(super) async fn report_on(&self, machine: Machine) -> Result<TaskReport, StoreError> {
        let mut report = TaskReport::alone(machine);
        for entry in &mut report.journal {
            if let Intent::Child { task, .. } = &entry.opening.intent
                && let Some(stored) = self.shared.store.load(*task, Read::Everything).await?
            {
                let child = Box::pin(self.report_on(Machine::restore(stored)?)).await?;
                entry.child = Some(Box::new(child));
            }
        }
        Ok(report)
    }

    /// Contacts the MCP servers and the peers, and gives who calls whom and how each is doing.
    pub async fn map(&self, pins: &Pins) -> Map {
        let toolbox = Arc::clone(&self.shared.edition().toolbox);
        Map::draw(&self.agents()[..], &*toolbox, pins).await
    }

    /// Streams any task until it ends. A task that has ended gives only its snapshot.
    pub async fn watch(&self, id: &str) -> Result<Subscription, Error> {
        let id = self
            .find(&View::everything(), id, Read::Head)
            .await?
            .head
            .id;
        let subscription = Subscription::attach(&self.shared, id, Until::Final);
        Ok(subscription.starting_with(self.snapshot(id).await?))
    }

    /// The records of the audit log after the one numbered `after`, a page at a time.
    pub async fn audit(&self, after: u64) -> Result<crate::audit::Page, Error> {
        Ok(self.shared.store.audit(after).await?)
    }

    /// What waits for a ruling that this caller may give, oldest first.
    pub async fn inbox(&self, caller: &Caller) -> Result<Vec<Item>, Error> {
        let (mut items, mut trees) = (Vec::new(), HashMap::new());
        for stored in self.shared.store.inbox().await? {
            let mut item: Item = decode(&stored)?;
            if item.check_ruler(caller).is_err() {
                continue;
            }
            item.decisions = Arc::clone(match trees.entry(item.root_task_id) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(self.decisions(item.root_task_id).await?),
            });
            items.push(item);
        }
        Ok(items)
    }

    async fn decisions(&self, root: TaskId) -> Result<Arc<[Decision]>, Error> {
        let stored = self.shared.store.decisions(root).await?;
        stored.iter().map(|it| Ok(decode(it)?)).collect()
    }

    /// An item that this caller may rule on, or could have while it waited.
    pub async fn item(&self, caller: &Caller, id: ItemId) -> Result<ItemReport, RulingError> {
        let item = self.item_for(caller, id).await?;
        let (task, path) = (item.task_id.to_string(), item.path.to_string());
        match self.activity(&task, &path).await? {
            Some(activity) => Ok(ItemReport { item, activity }),
            None => Err(RulingError::NotFound(item.id)),
        }
    }

    async fn item_for(&self, caller: &Caller, id: ItemId) -> Result<Item, RulingError> {
        let stored = self.shared.store.item(id.clone()).await;
        let stored = stored
            .map_err(Error::from)?
            .ok_or(RulingError::NotFound(id))?;
        let mut item: Item = decode(&stored).map_err(Error::from)?;
        item.check_ruler(caller)?;
        item.decisions = self.decisions(item.root_task_id).await?;
        Ok(item)
    }

    /// Rules on an item, and gives it back. Of two rulings at once, one is refused.
    pub async fn rule(
        &self,
        by: &Caller,
        id: ItemId,
        verdict: Verdict,
        reason: Option<String>,
    ) -> Result<Item, RulingError> {
        let item = self.item_for(by, id).await?;
        let ruling = Ruling {
            verdict,
            by: by.id.clone(),
            reason,
        };
        let path = item.path.clone();
        self.command(item.task_id, |reply| Command::Rule(path, ruling, reply))
            .await?;
        Ok(item)
    }
}

pub(super) fn decode<T: DeserializeOwned>(stored: &[u8]) -> Result<T, StoreError> {
    Ok(serde_json::from_slice(stored)?)
}
