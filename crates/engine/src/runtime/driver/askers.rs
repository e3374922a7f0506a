//! Those who wait for a reply from a task's driver.

use std::time::Duration;

use crosstie_a2a::{Error, ErrorKind, Timestamp};
use tokio::sync::oneshot;

use crate::engine::Claim;
use crate::machine::Machine;
use crate::runtime::{Accepted, Canceled, Command, Delivery, Reply, Run};

/// How long a caller who does not wait for the end waits for a direct reply.
const DIRECT_REPLY: Duration = Duration::from_secs(1);

/// Sends a reply that was made ready before the commit, or the commit's error.
type Deferred = Box<dyn FnOnce(Result<(), &Error>) + Send + Sync>;

#[derive(Default)]
pub(super) struct Askers {
    after_commit: Vec<Deferred>,
    when_settled: Vec<oneshot::Sender<Result<Accepted, Error>>>,
    /// Those who get either a direct reply, or the task as of this event.
    when_decided: Vec<(oneshot::Sender<Result<Accepted, Error>>, u64)>,
    /// When the first of them has waited long enough.
    decide_by: Option<Timestamp>,
    /// Held until the messages are stored, so that a repeat waits and then finds them.
    claims: Vec<Claim>,
    has_unsaved_message: bool,
}

impl Askers {
    pub(super) fn apply(&mut self, command: Command, machine: &mut Machine, now: Timestamp) {
        match command {
            Command::Message(message, delivery) => {
                let before = machine.seq();
                let room = delivery
                    .webhook
                    .as_ref()
                    .map_or(Ok(()), |webhook| machine.check_room_for(webhook));
                match room.and_then(|()| machine.receive(*message, now)) {
                    Ok(()) => self.accept(delivery, machine, before, now),
                    Err(refusal) => self.defer(delivery.reply, Err(refusal)),
                }
            }
            Command::Repeat(delivery) => self.arrange(delivery.when, delivery.reply, machine, now),
            Command::SetWebhook(webhook, reply) => {
                let room = machine.check_room_for(&webhook);
                self.defer(
                    reply,
                    room.map(|()| machine.set_webhook(*webhook, machine.seq())),
                );
            }
            Command::DeleteWebhook(id, reply) => {
                machine.delete_webhook(id);
                self.defer(reply, Ok(()));
            }
            Command::Cancel(reply) => {
                let was_open = !machine.is_terminal();
                machine.cancel("Canceled on request.", now);
                let canceled = Canceled {
                    task: machine.snapshot(machine.seq()),
                    was_open,
                    children: machine.open_children(),
                };
                self.defer(reply, Ok(canceled));
            }
            Command::Rule(path, ruling, reply) => {
                self.defer(reply, machine.rule(&path, ruling, now))
            }
            Command::Create(..) => {
                command.refuse(&Error::new(ErrorKind::Internal, "the task id is taken"))
            }
            Command::Collect(reply) => {
                machine.collect();
                self.defer(reply, Ok(()));
            }
            // The driver takes a subcall to its hatch.
            Command::Wake | Command::Subcall(..) => {}
        }
    }

    /// Arranges the reply to a message that the task took after the event numbered `before`.
    pub(super) fn accept(
        &mut self,
        delivery: Delivery,
        machine: &mut Machine,
        before: u64,
        now: Timestamp,
    ) {
        self.has_unsaved_message = true;
        if let Some(webhook) = delivery.webhook {
            machine.set_webhook(*webhook, before);
        }
        if let Some(claim) = delivery.claim {
            machine.remember(claim.key, now);
            self.claims.push(claim);
        }
        self.arrange(delivery.when, delivery.reply, machine, now);
    }

    fn arrange(
        &mut self,
        when: Reply,
        reply: oneshot::Sender<Result<Accepted, Error>>,
        machine: &Machine,
        now: Timestamp,
    ) {
        match when {
            Reply::WhenSettled => self.when_settled.push(reply),
            Reply::WhenDecided if machine.can_reply() => {
                self.when_decided.push((reply, machine.seq()));
                self.decide_by.get_or_insert(now + DIRECT_REPLY);
            }
            Reply::AtOnce | Reply::WhenDecided => {
                self.defer(reply, Ok(accepted(machine, machine.seq())));
            }
        }
    }

    pub(super) fn decide_by(&self) -> Option<Timestamp> {
        self.decide_by
    }

    /// Ends the wait for a direct reply, once it has come, cannot come, or is late.
    pub(super) fn decide(&mut self, machine: &mut Machine, is_leaving: bool, now: Timestamp) {
        let is_due = |by: &mut Timestamp| is_leaving || *by <= now || !machine.can_reply();
        if self.decide_by.take_if(is_due).is_none() {
            return;
        }
        machine.announce();
        for (reply, seq) in std::mem::take(&mut self.when_decided) {
            let seq = if machine.has_replied() {
                machine.seq()
            } else {
                seq
            };
            self.defer(reply, Ok(accepted(machine, seq)));
        }
    }

    fn defer<T, E>(&mut self, reply: oneshot::Sender<Result<T, E>>, result: Result<T, E>)
    where
        T: Send + Sync + 'static,
        E: From<Error> + Send + Sync + 'static,
    {
        self.after_commit.push(Box::new(move |commit| {
            // A failed send means that the asker has gone, which changes nothing.
            drop(reply.send(commit.map_err(|error| error.clone().into()).and(result)));
        }));
    }

    pub(super) fn awaits_commit(&self) -> bool {
        !self.after_commit.is_empty()
    }

    /// Whether the next commit holds something that its asker would be told has failed.
    pub(super) fn has_unsaved_command(&self) -> bool {
        self.has_unsaved_message || self.awaits_commit()
    }

    /// Replies to those who waited for the commit that has just been made.
    pub(super) fn committed(&mut self, run: &Run, seq: u64, is_settled: bool) {
        self.has_unsaved_message = false;
        self.claims.clear();
        self.after_commit.drain(..).for_each(|reply| reply(Ok(())));
        if is_settled {
            self.reply_with_task(run, seq);
        }
    }

    /// Hands the task as it stands to those who still wait, as it is leaving memory.
    pub(super) fn release(&mut self, run: &Run) {
        if !self.when_settled.is_empty() {
            self.reply_with_task(run, run.read(Machine::saved_seq));
        }
    }

    fn reply_with_task(&mut self, run: &Run, seq: u64) {
        for reply in self.when_settled.drain(..) {
            drop(reply.send(Ok(run.read(|machine| accepted(machine, seq)))));
        }
    }

    /// The claims stay, as the commit may yet be made.
    pub(super) fn fail(&mut self, error: &Error) {
        for claim in &self.claims {
            claim.refuse_repeats(error);
        }
        self.after_commit
            .drain(..)
            .for_each(|reply| reply(Err(error)));
        let undecided = self.when_decided.drain(..).map(|(reply, _)| reply);
        (self.when_settled.drain(..).chain(undecided))
            .for_each(|reply| drop(reply.send(Err(error.clone()))));
        self.decide_by = None;
    }
}

fn accepted(machine: &Machine, seq: u64) -> Accepted {
    Accepted {
        task: machine.snapshot(seq),
        seq,
        has_replied: machine.has_replied(),
    }
}
