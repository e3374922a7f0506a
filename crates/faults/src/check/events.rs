//! Holds what streams, webhooks and replies told of a task against its stored events.

use std::time::Duration;

use crosstie_a2a::StreamResponse;
use futures::TryStreamExt;
use serde_json::Value;

use crate::load::{Job, Kind, Seen, Told, digest};
use crate::report::{Breach, Finding};
use crate::rig::Rig;

/// The id of the event that makes the task, which is never sent again.
const FIRST: u64 = 1;

/// The `status` of the second step of [`Kind::Steps`].
const PROGRESS: &str = "Writing";

pub(super) async fn check(rig: &Rig, job: &Job, told: &Told, task: &Value) -> Result<(), Finding> {
    let events = (rig.client).open(job.caller(), "SubscribeToTask", task, Some(FIRST));
    let events: Vec<_> = events.await?.try_collect().await?;
    let stored = Vec::from_iter(events.iter().map(|(id, event)| Seen::new(*id, event)));
    let gap = |what: &str, seen: &[Seen]| {
        let ids = |events: &[Seen]| Vec::from_iter(events.iter().map(|event| event.id));
        let (seen, stored) = (ids(seen), ids(&stored));
        Breach::Gap.because(format!(
            "{what} had the events {seen:?}, unlike the stored {stored:?}"
        ))
    };

    // The stored events are read as a stream too, so one that is known beforehand is looked for.
    let is_progress = |(_, event): &&(u64, StreamResponse)| match event {
        StreamResponse::StatusUpdate(update) => {
            (update.status.message.as_ref()).is_some_and(|it| it.text() == PROGRESS)
        }
        _ => false,
    };
    let times = events.iter().filter(is_progress).count();
    if times != usize::from(job.kind == Kind::Steps) {
        return Err(Breach::Gap.because(format!("its events say {PROGRESS:?} {times} times")));
    }

    for span in &told.spans {
        let later = &stored[stored.partition_point(|event| event.id <= span.after)..];
        if !later.starts_with(&span.events) {
            let what = format!("a stream after {}", span.after);
            return Err(gap(&what, &span.events));
        }
    }

    let statuses = Vec::from_iter(events.iter().filter_map(|(_, event)| match event {
        StreamResponse::StatusUpdate(update) => Some(digest(&update.status)),
        _ => None,
    }));
    let mut statuses = statuses.iter();
    if !told
        .statuses
        .iter()
        .all(|shown| statuses.any(|it| it == shown))
    {
        let what = "its caller was shown a status that is not stored, or not in that order";
        return Err(Breach::Lost.because(what));
    }

    if job.has_webhook {
        let letters = letters_up_to(rig, job, stored.last()).await;
        match letters.split_first() {
            Some((first, later)) if first.id == FIRST && later == stored => {}
            _ => return Err(gap("its webhook", &letters)),
        }
    }
    Ok(())
}

/// Waits for a webhook's last event, and gives all that it got, less the repeats that are allowed.
async fn letters_up_to(rig: &Rig, job: &Job, last: Option<&Seen>) -> Vec<Seen> {
    loop {
        let mut letters = Vec::new();
        for letter in rig.outside.letters(&job.name) {
            if !letters.contains(&letter) {
                letters.push(letter);
            }
        }
        if last.is_none_or(|last| letters.iter().any(|letter| letter.id >= last.id)) {
            return letters;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
