//! What must reach somebody else even if the server crashes, or they are down for a while.
//!
//! A letter is stored in the commit that it tells of. The letters of one lane go out in order.

use async_trait::async_trait;
use crosstie_a2a::{Error, Json, StreamResponse, TaskPushNotificationConfig, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Caller, Item, ItemId, TaskId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Letter {
    pub(crate) task: TaskId,
    pub(crate) at: Timestamp,
    pub(crate) matter: Matter,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Matter {
    /// For a caller's webhook: the event numbered `seq`, or without one the task as of then.
    Push {
        webhook: String,
        seq: u64,
        event: Option<Box<StreamResponse>>,
    },
    /// For [`Agent::abandoned`](crate::Agent::abandoned).
    Parting { agent: String, note: Json },
    /// For [`Callee::call_off`](crate::Callee::call_off).
    CallOff {
        tool: String,
        caller: Caller,
        state: Json,
    },
    /// For the [`Notifier`].
    Notice(ItemId),
}

impl Letter {
    pub(crate) fn lane(&self) -> String {
        match &self.matter {
            Matter::Push { webhook, .. } => webhook_place(self.task, webhook),
            Matter::Notice(_) => "notices".into(),
            Matter::CallOff { tool, .. } => format!("call-off/{}/{tool}", self.task),
            Matter::Parting { .. } => format!("parting/{}", self.task),
        }
    }
}

/// The lane of a task's webhook.
pub fn webhook_place(task: TaskId, webhook: &str) -> String {
    format!("webhook/{task}/{webhook}")
}

/// Why a letter did not arrive. The text goes to the log.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Undelivered {
    /// It may arrive another time.
    #[error("{0}")]
    ForNow(String),
    /// It never will.
    #[error("{0}")]
    ForGood(String),
}

/// Sends push notifications.
#[async_trait]
pub trait Courier: Send + Sync + 'static {
    /// Refuses a webhook that could never be called, so that its owner learns of it at once.
    async fn check(&self, webhook: &TaskPushNotificationConfig) -> Result<(), Error>;

    /// Sends the event numbered `seq`. For a 0.3 webhook it is always a whole task.
    async fn push(
        &self,
        webhook: &TaskPushNotificationConfig,
        seq: u64,
        event: &StreamResponse,
    ) -> Result<(), Undelivered>;
}

/// Tells people of each new item of the inbox.
#[async_trait]
pub trait Notifier: Send + Sync + 'static {
    /// Tells of one item. It is tried until it succeeds, also across restarts.
    async fn notify(&self, item: &Item) -> Result<(), Undelivered>;
}
