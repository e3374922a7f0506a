//! Waiting for a credential that only the caller can supply.

use super::Context;
use crate::journal::{Intent, Path};
use crate::{Failure, Need};

impl Context {
    /// Runs a [`step`](Self::step) that `start` makes. Each time that it fails with a [`Need`],
    /// this waits for the credential and runs another, as the gate does for a call.
    pub async fn with_credentials<T, Step>(
        &self,
        mut start: impl FnMut() -> Step,
    ) -> Result<T, Failure>
    where
        Step: Future<Output = Result<T, Failure>>,
    {
        loop {
            match start().await {
                Err(Failure {
                    need: Some(need), ..
                }) => {
                    self.await_credential_at(&self.next_place(), *need).await?;
                }
                result => return result,
            }
        }
    }

    /// What the journal says that the task waited for at `path`.
    pub(super) fn needed_at(&self, path: &Path) -> Option<Need> {
        self.0.run.read(
            |machine| match &machine.journal.entry(path)?.opening.intent {
                Intent::Credential(need) => Some(need.clone()),
                _ => None,
            },
        )
    }

    pub(super) async fn await_credential_at(&self, path: &Path, need: Need) -> Result<(), Failure> {
        let outcome = self.wait(path, Intent::Credential(need), None).await?;
        outcome.into_result().map(drop)
    }
}
