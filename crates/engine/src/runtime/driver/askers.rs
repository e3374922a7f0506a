//! Those who wait for a reply from a task's driver.

use crosstie_a2a::{Error, ErrorKind, Timestamp};
use tokio::sync::oneshot;

use crate::engine::Claim;
use crate::machine::Machine;
use crate::runtime::{Accepted, Canceled, Command, Delivery, Reply, Run};

/// Sends a reply that was made ready before the commit, or the commit's error.
type Deferred = Box<dyn FnOnce(Result<(), &Error>) + Send + Sync>;

#[derive(Default)]
pub(super) struct Askers {
    after_commit: Vec<Deferred>,
    when_settled: Vec<oneshot::Sender<Result<Accepted, Error>>>,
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
            Command::Wake => {}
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
        match delivery.when {
            Reply::AtOnce => self.defer(delivery.reply, Ok(accepted(machine, machine.seq()))),
            Reply::WhenSettled => self.when_settled.push(delivery.reply),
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

    pub(super) fn fail(&mut self, error: &Error) {
        self.after_commit
            .drain(..)
            .for_each(|reply| reply(Err(error)));
        self.when_settled
            .drain(..)
            .for_each(|reply| drop(reply.send(Err(error.clone()))));
    }
}

fn accepted(machine: &Machine, seq: u64) -> Accepted {
    let task = machine.snapshot(seq);
    Accepted { task, seq }
}
