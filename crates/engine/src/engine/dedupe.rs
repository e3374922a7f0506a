//! Telling a repeat of a message from a new one.

mod canonical;

use std::sync::Arc;

use crosstie_a2a::{Error, Message, Payload};
use dashmap::DashMap;
use foldhash::fast::RandomState;
use tokio::sync::oneshot;

use self::canonical::canonical;
use crate::id::Fingerprint;
use crate::store::MessageKey;

/// The messages that are on their way to the store, each with the repeats that wait for it.
#[derive(Default)]
pub(super) struct Claims(DashMap<MessageKey, Vec<oneshot::Sender<Error>>, RandomState>);

/// The sole right to deliver a message. Dropping it lets the repeats look again.
pub(crate) struct Claim {
    claims: Arc<Claims>,
    pub(crate) key: MessageKey,
}

impl Claims {
    pub(super) async fn claim(self: &Arc<Self>, key: MessageKey) -> Result<Claim, Error> {
        loop {
            let released = match self.0.entry(key) {
                dashmap::Entry::Vacant(place) => {
                    place.insert(Vec::new());
                    let claims = Arc::clone(self);
                    return Ok(Claim { claims, key });
                }
                dashmap::Entry::Occupied(mut repeats) => {
                    let (release, released) = oneshot::channel();
                    repeats.get_mut().push(release);
                    released
                }
            };
            // Unless it refuses, the sender is dropped with the claim.
            if let Ok(refusal) = released.await {
                return Err(refusal);
            }
        }
    }
}

impl Claim {
    /// Stands for the claim of the node that forwarded the message.
    pub(crate) fn held_elsewhere(key: MessageKey) -> Self {
        let claims = Arc::default();
        Self { claims, key }
    }

    /// Ends the wait of the repeats that have come so far, without letting them through.
    pub(crate) fn refuse_repeats(&self, error: &Error) {
        if let Some(mut repeats) = self.claims.0.get_mut(&self.key) {
            for repeat in repeats.drain(..) {
                // A failed send means that its sender has gone, which changes nothing.
                drop(repeat.send(error.clone()));
            }
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.claims.0.remove(&self.key);
    }
}

/// Metadata is left out, as clients put things there that differ on each try, such as trace ids.
pub(super) fn key(caller: &str, agent: &str, message: &Message) -> Result<MessageKey, Error> {
    let place = if message.task_id.is_empty() {
        &message.context_id
    } else {
        &message.task_id
    };
    let mut key = Fingerprint::default()
        .with(caller)
        .with(agent)
        .with(&message.message_id)
        .with(place);
    for (index, part) in message.parts.iter().enumerate() {
        key = match &part.payload {
            Payload::Text(text) => key.with("text").with(text.as_bytes()),
            Payload::Raw(bytes) => key.with("raw").with(bytes),
            Payload::Url(url) => key.with("url").with(url),
            Payload::Data(data) => {
                let field = || format!("message.parts[{index}].data");
                let data = canonical(data).map_err(|error| Error::invalid_field(field(), error))?;
                key.with("data").with(data)
            }
        };
        key = key.with(&part.filename).with(&part.media_type);
    }
    Ok(MessageKey(key.finish()))
}
