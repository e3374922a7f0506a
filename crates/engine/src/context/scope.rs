//! Branches side by side, timeouts and retries.

use std::future::Future;
use std::sync::Arc;
use std::time::Duration;

use crosstie_a2a::Timestamp;
use futures::StreamExt;
use futures::stream::FuturesUnordered;

use super::Context;
use crate::journal::{Intent, Outcome, Path};
use crate::{Content, Failure, FailureKind};

/// How often to try a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retry {
    /// The most tries, the first included.
    pub attempts: u32,
    /// The wait before the second try. It doubles each time, until it reaches five minutes.
    pub backoff: Duration,
}

impl Retry {
    fn wait_after(self, tries: u32) -> Duration {
        let longest = self.backoff.max(Duration::from_secs(300));
        self.backoff
            .saturating_mul(2_u32.saturating_pow(tries - 1))
            .min(longest)
    }
}

impl Context {
    /// Runs `work` on each item in a branch of its own, `concurrency` at a time, and gives the
    /// results in order.
    ///
    /// The first failure is the result. It stops the other branches: they start nothing new, their
    /// questions and approvals are withdrawn, and their children are canceled. A running call that
    /// must not be repeated is left to finish, so that its outcome is known.
    pub fn all<I, T, F, Fut>(
        &self,
        items: Vec<I>,
        concurrency: usize,
        mut work: F,
    ) -> impl Future<Output = Result<Vec<T>, Failure>> + use<I, T, F, Fut>
    where
        F: FnMut(Context, I) -> Fut,
        Fut: Future<Output = Result<T, Failure>>,
    {
        let scope = self.unnamed_branch();
        async move {
            let mut results: Vec<_> = items.iter().map(|_| None).collect();
            let mut items = items.into_iter().enumerate();
            let mut running = FuturesUnordered::new();
            let mut has_failed = false;
            loop {
                while running.len() < concurrency.max(1)
                    && let Some((index, item)) = items.next()
                {
                    let branch = scope.unnamed_branch();
                    // A replay meets the failure sooner than the first run did. The branches that
                    // had begun by then may have left a call whose outcome needs a person.
                    if !has_failed || branch.has_entries() {
                        let work = work(branch, item);
                        running.push(async move { (index, work.await) });
                    }
                }
                match running.next().await {
                    Some((index, Ok(result))) => results[index] = Some(result),
                    Some((_, Err(failure))) => {
                        has_failed = true;
                        scope.stop(failure);
                    }
                    None => break,
                }
            }
            let results: Option<Vec<T>> = results.into_iter().collect();
            results.ok_or_else(|| scope.failure())
        }
    }

    /// Runs `work`, and stops it after `limit`. The time also passes while the task waits and
    /// while the server is down.
    pub fn within<T, F, Fut>(
        &self,
        limit: Duration,
        work: F,
    ) -> impl Future<Output = Result<T, Failure>> + use<T, F, Fut>
    where
        F: FnOnce(Context) -> Fut,
        Fut: Future<Output = Result<T, Failure>>,
    {
        let scope = self.unnamed_branch();
        async move {
            let path = &scope.0.path;
            scope.open(path, Intent::Scope, Some(limit))?;
            let result = work(scope.clone()).await;
            let ended = Outcome::Done(Content::default());
            scope
                .0
                .run
                .update(|machine| machine.close(path, ended, false, Timestamp::now()));
            result.map_err(|failure| match failure.kind {
                FailureKind::Stopped => scope.failure(),
                _ => failure,
            })
        }
    }

    /// Runs `work` until it succeeds. It is tried again only after a transient failure, and only
    /// if the failed try did nothing that must not be repeated.
    pub fn retry<T, F, Fut>(
        &self,
        retry: Retry,
        mut work: F,
    ) -> impl Future<Output = Result<T, Failure>> + use<T, F, Fut>
    where
        F: FnMut(Context) -> Fut,
        Fut: Future<Output = Result<T, Failure>>,
    {
        let scope = self.unnamed_branch();
        async move {
            let mut tries = 1;
            loop {
                let attempt = scope.attempt_branch();
                let path = attempt.0.path.clone();
                match work(attempt).await {
                    Err(failure)
                        if failure.kind == FailureKind::Transient
                            && tries < retry.attempts
                            && !scope.has_written(&path) => {}
                    result => return result,
                }
                scope.sleep(retry.wait_after(tries)).await?;
                tries += 1;
            }
        }
    }

    fn attempt_branch(&self) -> Self {
        let depth = u32::try_from(self.0.path.indexes().len()).unwrap_or(u32::MAX);
        let depths = self.0.attempt_depths | 1_u128.checked_shl(depth).unwrap_or(0);
        Self::at(
            Arc::clone(&self.0.run),
            self.next_place(),
            self.0.step.clone(),
            depths,
        )
    }

    fn has_written(&self, path: &Path) -> bool {
        self.0.run.read(|machine| machine.journal.wrote_from(path))
    }

    pub(super) fn has_entries(&self) -> bool {
        self.0
            .run
            .read(|machine| machine.journal.has_entries_from(&self.0.path))
    }

    /// Journals which failure came first, since a replay cannot tell.
    pub(super) fn stop(&self, failure: Failure) {
        let path = &self.0.path;
        if failure.kind != FailureKind::Stopped {
            self.0.run.update(|machine| {
                if machine.journal.entry(path).is_none() {
                    machine.open(path, self.opening(Intent::Scope, None));
                }
                machine.stop(path, failure, Timestamp::now());
            });
        }
    }

    /// Why this scope stopped, unless it was a scope above that did.
    pub(super) fn failure(&self) -> Failure {
        let own = self
            .0
            .run
            .read(|machine| machine.journal.scope_failure(&self.0.path).cloned());
        own.unwrap_or_else(Failure::stopped)
    }
}
