//! The subcalls of a call, from the first to what a crash leaves of them.

mod board;

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use crosstie_a2a::Timestamp;
use futures::StreamExt;
use futures::stream::FuturesUnordered;

use self::board::Board;
use super::Context;
use crate::journal::{Intent, Outcome, Path};
use crate::subcall::{Dispatcher, Inquiry, Pass, Standing, Subcall};
use crate::{Content, Failure, secrets};

/// How many subcalls of one call may be unfinished at once.
const MOST_OPEN: usize = 256;

/// How often those who wait for a subcall are told that it goes on.
const TELL_EVERY: Duration = Duration::from_secs(2);

impl Context {
    /// Inside a call that has a [`Dispatcher`]: the token with which subcalls are made. It opens
    /// nothing once the call has ended, and counts as a secret for `lifetime`.
    pub fn pass_token(&self, lifetime: Duration) -> String {
        let pass = Pass {
            task: self.id(),
            call: self.0.path.clone(),
        };
        let token = pass.seal(&self.0.run.shared.vault);
        secrets::add_until(&token, Timestamp::now() + lifetime);
        token
    }

    /// Inside a call: whether a subcall of it may have done what must not be repeated.
    pub fn subcalls_have_written(&self) -> bool {
        let scope = self.0.path.child(0);
        self.0.run.read(|it| it.journal.wrote_from(&scope))
    }

    /// Makes subcalls for as long as `call` runs, whose entry is at this branch's place. Then it
    /// calls off those that are left, as a failed scope does. Also says whether any of them wrote.
    pub(super) async fn with_subcalls<T>(
        &self,
        dispatcher: &dyn Dispatcher,
        call: impl Future<Output = T>,
    ) -> (T, bool) {
        let (run, scope) = (&self.0.run, self.subcall_scope());
        let path = &scope.0.path;
        run.update(|machine| machine.open(path, scope.opening(Intent::Scope, None)));
        let mut arrivals = run.open_hatch(self.0.path.clone());
        // A subcall may come by way of another node, which finds the task in the store.
        run.committed().await;

        let has_waited = |place: &Path| run.read(|it| it.journal.has_waited_from(place));
        let (mut board, mut running) = (Board::default(), FuturesUnordered::new());
        let (mut call, mut ticks) = (pin!(call), tokio::time::interval(TELL_EVERY));
        let ended = loop {
            tokio::select! {
                biased;
                ended = &mut call => break ended,
                Some((place, result)) = running.next() => board.end(&place, result),
                _ = ticks.tick(), if !running.is_empty() => board.tell_running(),
                Some((inquiry, reply)) = arrivals.recv() => match *inquiry {
                    Inquiry::Await(place) => board.join(&place, reply),
                    Inquiry::Make(Subcall::Ping) => {
                        drop(reply.send(Ok(Standing::Ended(Ok(Content::default())))));
                    }
                    Inquiry::Make(subcall) => match board.retried(&subcall, has_waited) {
                        Some(place) => board.join(&place, reply),
                        None if running.len() >= MOST_OPEN => {
                            let why = format!("a program may have {MOST_OPEN} calls open at once");
                            drop(reply.send(Ok(Standing::Ended(Err(Failure::transient(why))))));
                        }
                        None => {
                            if running.is_empty() {
                                ticks.reset();
                            }
                            let branch = scope.unnamed_branch();
                            board.add(branch.0.path.clone(), subcall.clone(), reply);
                            running.push(branch.make(dispatcher, subcall));
                        }
                    },
                },
            }
        };
        arrivals.close();
        while let Ok((_, reply)) = arrivals.try_recv() {
            drop(reply.send(Ok(Standing::Over)));
        }
        drop(board);
        if running.is_empty() {
            run.close(path, Outcome::Done(Content::default()), false);
        } else {
            scope.stop(Failure::permanent("the program ended first"));
            while running.next().await.is_some() {}
        }
        (ended, self.subcalls_have_written())
    }

    /// For a call at this branch's place whose outcome is unknown: calls off the subcalls that a
    /// crash has left behind, and names what the subcalls may have written to.
    pub(super) async fn written_by_subcalls(&self) -> Option<String> {
        let (run, scope) = (&self.0.run, self.subcall_scope());
        let path = &scope.0.path;
        run.read(|machine| machine.journal.entry(path).map(drop))?;
        run.update(|machine| machine.abandon(path, Timestamp::now()));
        // Only the last report of a child says whether it wrote.
        for (child, _) in run.read(|machine| machine.journal.open_from(path)) {
            run.outcome(&child).await;
        }
        run.read(|machine| {
            let names: BTreeSet<_> = machine.journal.written_from(path).collect();
            (!names.is_empty()).then(|| Vec::from_iter(names).join(", "))
        })
    }

    /// Idempotency keys leave out which attempt this is, so a second run repeats the first's keys.
    fn subcall_scope(&self) -> Self {
        let depth = self.0.path.indexes().len().saturating_sub(1);
        let attempt = u32::try_from(depth).map_or(None, |depth| 1_u128.checked_shl(depth));
        Self::at(
            Arc::clone(&self.0.run),
            self.0.path.child(0),
            Some("calls".into()),
            self.0.attempt_depths | attempt.unwrap_or(0),
        )
    }

    async fn make(
        self,
        dispatcher: &dyn Dispatcher,
        subcall: Subcall,
    ) -> (Path, Result<Content, Failure>) {
        let result = dispatcher.run(self.clone(), subcall).await;
        self.0.run.committed().await;
        (self.0.path.clone(), result)
    }
}
