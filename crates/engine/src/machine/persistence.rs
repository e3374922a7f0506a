//! From the store to a machine, and back.

use crosstie_a2a::{TaskState, Timestamp};

use super::Machine;
use crate::event::{self, Event, encoded};
use crate::journal::Record;
use crate::store::{Change, Segment, StoreError, Stored};

impl Machine {
    /// The task as its last commit left it.
    pub(crate) fn restore(stored: Stored) -> Result<Self, StoreError> {
        let Stored { head, log } = stored;
        let id = head.id;
        let damaged = || StoreError::Damaged(format!("the log of task {id} has no beginning"));
        let mut records = log
            .iter()
            .flat_map(|segment| event::read_lines(&segment.journal));
        let Some(Record::Began(origin)) = records.next().transpose()? else {
            return Err(damaged());
        };
        let mut machine = Self::empty(head, origin);
        for record in records {
            machine.journal.apply(id, record?);
        }
        for (_, event) in event::decode(&log)? {
            match &event {
                Event::Artifact { artifact, .. } => {
                    machine.artifact_ids.insert(artifact.artifact_id.clone());
                }
                Event::Status { status, progress } => {
                    let message = status
                        .message
                        .as_ref()
                        .filter(|_| status.state.is_interrupted());
                    machine.shown = message.map(|message| message.message_id.clone());
                    // What was held is told before any later progress.
                    let is_progress = progress.is_some()
                        || status.state == TaskState::Working && status.message.is_some();
                    if is_progress || status.state.is_terminal() {
                        machine.held.clear();
                    }
                }
                Event::Held(text) => machine.hold(text.clone()),
                Event::Submitted { .. }
                | Event::Message(_)
                | Event::Replied
                | Event::Reacted(_) => {}
            }
            machine.events.push(event);
        }
        if !matches!(machine.events.first(), Some(Event::Submitted { .. })) {
            return Err(damaged());
        }
        machine.announced.clone_from(&machine.shown);
        machine.saved_events = machine.events.len();
        Ok(machine)
    }

    /// Whether any change has been taken.
    pub(crate) fn is_stored(&self) -> bool {
        self.head.version > 0
    }

    /// Whether another task is waiting to hear from this one.
    pub(crate) fn has_unsaved_signals(&self) -> bool {
        !self.unsaved.signals_sent.is_empty() || !self.unsaved.signals_taken.is_empty()
    }

    /// The sequence number of the last event in a change already taken.
    pub(crate) fn saved_seq(&self) -> u64 {
        self.saved_events as u64
    }

    /// Everything that has happened since the last call, as one commit; `None` if nothing has.
    pub(crate) fn take_change(
        &mut self,
        wake_at: Option<Timestamp>,
        now: Timestamp,
    ) -> Option<Change> {
        let mut unsaved = std::mem::take(&mut self.unsaved);
        // Only a replay needs the counts, and a task that has ended is never replayed.
        if !self.is_terminal() {
            for branch in unsaved.emitters {
                let count = self.journal.emitted(&branch);
                event::write_line(&mut unsaved.journal, &Record::Emitted(branch, count));
            }
        }
        let is_unchanged = self.saved_events == self.events.len()
            && unsaved.journal.is_empty()
            && unsaved.signals_sent.is_empty()
            && unsaved.signals_taken.is_empty()
            && self.head.wake_at == wake_at;
        if is_unchanged {
            return None;
        }
        unsaved.letters.extend(self.notifications(now));
        let mut segment = Segment {
            journal: unsaved.journal,
            ..Segment::default()
        };
        event::encode(
            self.saved_seq(),
            &self.events[self.saved_events..],
            &mut segment,
        );
        self.saved_events = self.events.len();
        self.announced.clone_from(&self.shown);
        self.head.version += 1;
        self.head.wake_at = wake_at;
        let signals = unsaved.signals_sent.into_iter();
        let items = unsaved.items_opened.into_iter();
        Some(Change {
            head: self.head.clone(),
            is_last: false,
            segment,
            messages: unsaved.messages,
            signals_sent: signals.map(|(to, signal)| (to, encoded(&signal))).collect(),
            signals_taken: unsaved.signals_taken,
            items_opened: items
                .map(|item| (item.id.clone(), encoded(&item)))
                .collect(),
            items_closed: unsaved.items_closed,
            decisions: unsaved.decisions,
            audit: unsaved.audit,
            webhooks: unsaved.webhooks,
            awaited: unsaved.awaited,
            letters: unsaved
                .letters
                .iter()
                .map(|letter| (letter.lane(), encoded(letter)))
                .collect(),
        })
    }
}
