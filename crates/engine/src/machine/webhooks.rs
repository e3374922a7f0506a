//! A task's webhooks, and the letters that they get.

use crosstie_a2a::{Error, Timestamp, Version};

use super::Machine;
use crate::event::Event;
use crate::journal::Record;
use crate::outbox::{Letter, Matter};

const MOST_WEBHOOKS: usize = 16;

/// A webhook on its way to a task. Its address and credentials never enter the journal.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct SealedWebhook {
    pub(crate) id: String,
    pub(crate) version: Version,
    pub(crate) sealed: Vec<u8>,
}

impl Machine {
    pub(crate) fn check_room_for(&self, webhook: &SealedWebhook) -> Result<(), Error> {
        let known = &self.journal.webhooks;
        if known.len() < MOST_WEBHOOKS || known.contains_key(&webhook.id) {
            return Ok(());
        }
        let problem =
            format!("the task has {MOST_WEBHOOKS} webhooks, which is the most; delete one");
        Err(Error::invalid_field("url", problem))
    }

    /// Adds or replaces a webhook. It gets the events after the one numbered `after`.
    pub(crate) fn set_webhook(&mut self, webhook: SealedWebhook, after: u64) {
        let SealedWebhook {
            id,
            version,
            sealed,
        } = webhook;
        let after = self
            .journal
            .webhooks
            .get(&id)
            .map_or(after, |(_, known)| *known);
        self.record(Record::Webhook(id.clone(), Some((version, after))));
        self.unsaved.webhooks.push((id, Some(sealed)));
    }

    pub(crate) fn delete_webhook(&mut self, id: String) {
        if self.journal.webhooks.contains_key(&id) {
            self.record(Record::Webhook(id.clone(), None));
            self.unsaved.webhooks.push((id, None));
        }
    }

    /// The letters for the events that are not yet in a change.
    pub(super) fn notifications(&self, now: Timestamp) -> Vec<Letter> {
        let mut letters = Vec::new();
        for (webhook, (version, after)) in &self.journal.webhooks {
            for (seq, event) in self.events(self.saved_seq().max(*after), self.seq()) {
                let event = match (version, event) {
                    (_, Event::Submitted { .. }) | (Version::V0_3, Event::Status { .. }) => None,
                    // A 0.3 notification is the whole task, which is too much for every chunk.
                    (Version::V0_3, _) | (_, Event::Message(_)) => continue,
                    (Version::V1_0, event) => event.into_response(&self.head).map(Box::new),
                };
                let webhook = webhook.clone();
                letters.push(Letter {
                    task: self.head.id,
                    at: now,
                    matter: Matter::Push {
                        webhook,
                        seq,
                        event,
                    },
                });
            }
        }
        letters
    }
}
