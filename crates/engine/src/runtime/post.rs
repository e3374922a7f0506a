//! Delivers the outbox: a worker for each lane that is due, and none for the rest.

use std::sync::Arc;
use std::time::Duration;

use crosstie_a2a::{StreamResponse, Timestamp};
use dashmap::DashMap;
use tokio::sync::Semaphore;

use super::Shared;
use crate::outbox::{Letter, Matter};
use crate::store::{Change, Delivered, Read, StoreError};
use crate::telemetry::metrics::{self, Delivery};
use crate::{Undelivered, event};

/// How many letters may be on the wire at once.
const DELIVERIES: usize = 256;
/// How many lanes may wait in memory for their turn. The sweep finds the others.
const WORKERS: usize = 8192;
const LONGEST_WAIT: Duration = Duration::from_secs(10 * 60);
/// A letter that is older than this is not tried again.
const PATIENCE: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) struct Post {
    /// The lanes that have a worker, and whether more has come since it last looked.
    workers: DashMap<String, bool>,
    deliveries: Semaphore,
}

impl Default for Post {
    fn default() -> Self {
        Self {
            workers: DashMap::new(),
            deliveries: Semaphore::new(DELIVERIES),
        }
    }
}

impl Shared {
    /// Sees to it that a lane's letters go out, if they are due.
    pub(super) fn wake_lane(self: &Arc<Self>, lane: &str) {
        if self.post.workers.len() < WORKERS
            && self.post.workers.insert(lane.into(), true).is_none()
        {
            tokio::spawn(Arc::clone(self).work_on(lane.into()));
        }
    }

    /// Adds a letter for each new item of the inbox, if anyone is to be told.
    pub(super) fn with_notices(&self, mut change: Change) -> Change {
        for (id, _) in change
            .items_opened
            .iter()
            .filter(|_| self.edition().notifier.is_some())
        {
            let letter = Letter {
                task: change.head.id,
                at: Timestamp::now(),
                matter: Matter::Notice(id.clone()),
            };
            change
                .letters
                .push((letter.lane(), event::encoded(&letter)));
        }
        change
    }

    async fn work_on(self: Arc<Self>, lane: String) {
        let workers = &self.post.workers;
        while workers.remove_if(&lane, |_, has_more| !has_more).is_none() {
            workers.insert(lane.clone(), false);
            // The store reports its own failures, and the sweep tries again.
            drop(self.empty(&lane).await);
        }
    }

    async fn empty(&self, lane: &str) -> Result<(), StoreError> {
        while !self.is_draining() {
            let _permit = self.post.deliveries.acquire().await;
            let Some(next) = self
                .store
                .next_letter(lane.into(), Timestamp::now())
                .await?
            else {
                break;
            };
            let letter: Letter = serde_json::from_slice(&next.body)?;
            let result = self.deliver(&letter).await;
            let now = Timestamp::now();
            let is_delivered = result.is_ok();
            let retry_at = match result {
                Ok(()) => None,
                Err(Undelivered::ForNow(why)) if now.since(letter.at) < PATIENCE => {
                    let wait = Duration::from_secs(1 << next.failures.min(16)).min(LONGEST_WAIT);
                    tracing::warn!(task = %letter.task, "{why}; trying again in {wait:?}");
                    Some(now + wait)
                }
                Err(why) => {
                    tracing::warn!(task = %letter.task, "{why}; giving up");
                    None
                }
            };
            metrics::count_delivery(match retry_at {
                Some(_) => Delivery::Postponed,
                None if is_delivered => Delivery::Delivered,
                None => Delivery::GivenUp,
            });
            let (lane, letter) = (lane.into(), next.id);
            self.store
                .delivered(Delivered {
                    lane,
                    letter,
                    retry_at,
                })
                .await?;
        }
        Ok(())
    }

    async fn deliver(&self, letter: &Letter) -> Result<(), Undelivered> {
        let edition = self.edition.load_full();
        match &letter.matter {
            Matter::Notice(id) => match (&edition.notifier, self.store.item(id.clone()).await?) {
                (Some(notifier), Some(item)) => {
                    notifier
                        .notify(&serde_json::from_slice(&item).map_err(StoreError::from)?)
                        .await
                }
                _ => Ok(()),
            },
            Matter::Parting { agent, note } => match edition.roster.get(agent) {
                Some(registration) => registration.agent.abandoned(note).await,
                None => Err(Undelivered::ForNow(format!(
                    "there is no longer an agent named {agent}"
                ))),
            },
            Matter::CallOff {
                tool,
                caller,
                state,
            } => match edition.toolbox.find(tool, caller) {
                Ok(tool) => tool.call_off(state).await,
                Err(failure) => Err(Undelivered::ForNow(failure.reason)),
            },
            Matter::Push {
                webhook,
                seq,
                event,
            } => {
                let webhooks = self.webhooks(letter.task).await?;
                let webhook = webhooks.iter().find(|known| known.id == *webhook);
                let Some(webhook) = webhook else {
                    return Ok(());
                };
                if let Some(event) = event {
                    return edition.courier.push(webhook, *seq, event).await;
                }
                let Some(stored) = self.store.load(letter.task, Read::EventsAfter(0)).await? else {
                    return Ok(());
                };
                let events = event::decode(&stored.log)?.into_iter().take(*seq as usize);
                let task = event::fold(&stored.head, events.map(|(_, event)| event));
                edition
                    .courier
                    .push(webhook, *seq, &StreamResponse::Task(task))
                    .await
            }
        }
    }
}

impl From<StoreError> for Undelivered {
    fn from(error: StoreError) -> Self {
        Self::ForNow(error.to_string())
    }
}
