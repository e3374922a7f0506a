//! The configuration that a running server has, and replacing it.

use std::collections::HashSet;
use std::sync::Arc;

use arc_swap::ArcSwap;
use crosstie_engine::store::StoreError;
use crosstie_engine::trust::Pins;
use crosstie_engine::{Engine, TaskId};
use crosstie_server::{Front, Tls};
use tokio::sync::watch;

use super::StartError;
use super::wiring::Wiring;
use crate::config::{self, Config};

pub(crate) struct Live {
    pub(super) wiring: Wiring,
    pub(super) engine: Engine,
    pub(super) front: Arc<ArcSwap<Front>>,
    pub(super) config: watch::Sender<Arc<Config>>,
}

/// Why a server goes on with the configuration that it had.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ReloadError {
    #[error(transparent)]
    Invalid(#[from] config::Error),
    #[error(transparent)]
    Failed(#[from] StartError),
}

impl Live {
    pub(crate) fn config(&self) -> Arc<Config> {
        self.config.borrow().clone()
    }

    pub(crate) fn pins(&self) -> &Pins {
        &self.wiring.pins
    }

    /// Reads the configuration again, and takes all of it or nothing. One must end before the next.
    pub(crate) async fn reload(&self) -> Result<(), ReloadError> {
        let old = self.config();
        let new = Arc::new(old.reread()?);
        let tls = new.server.tls.as_ref().map(|files| files.load());
        let tls = tls.transpose().map_err(StartError::from)?;
        let (lineup, options) = self.wiring.connect(&new);
        new.mcp.succeed(&old.mcp);
        let taken = self.engine.reconfigure(lineup).await;
        taken.map_err(StartError::from)?;

        // Nothing after the engine's change may keep the rest from following.
        self.wiring.receive_programs(&new);
        if let Some(certificate) = tls.as_ref().map(Tls::certificate)
            && let Err(error) = new.server.data_dir.present(certificate)
        {
            tracing::warn!("commands will not know the new certificate: {error}");
        }
        let front = Front::new(self.engine.clone(), options, tls);
        self.front.store(Arc::new(front));
        let (earlier, later) = (old.mcp.clone(), new.mcp.clone());
        tokio::spawn(async move { earlier.retire(&later).await });
        self.config.send_replace(new);
        // The store reports its own failures.
        drop(self.name_what_is_missing().await);
        Ok(())
    }

    pub(super) async fn name_what_is_missing(&self) -> Result<(), StoreError> {
        for server in self.config().mcp.unusable() {
            tracing::warn!("{server}");
        }
        let orphans = self.engine.orphans().await?;
        orphans.iter().for_each(name_orphan);
        Ok(())
    }

    /// A node that has just died seems to have its agents until its lease is over.
    async fn name_late_orphans(&self, server: &config::Server) -> Result<(), StoreError> {
        if server.database.is_some() {
            let named = HashSet::<_>::from_iter(self.engine.orphans().await?);
            tokio::time::sleep(server.lease).await;
            let orphans = self.engine.orphans().await?;
            orphans
                .iter()
                .filter(|it| !named.contains(*it))
                .for_each(name_orphan);
        }
        Ok(())
    }

    /// Does the standing work of whichever configuration holds, until it is dropped.
    pub(super) async fn tend(self: Arc<Self>) {
        let mut configs = self.config.subscribe();
        loop {
            let config = configs.borrow_and_update().clone();
            let review = config.pin_with(Arc::clone(&self.wiring.pins));
            // The store reports its own failures.
            let orphans = async { drop(self.name_late_orphans(&config.server).await) };
            let work = futures::future::join4(
                orphans,
                review.keep_in_step(),
                config.peers.clone().keep_fresh(),
                super::retention::enforce(&self.engine, config.server.retention),
            );
            tokio::select! {
                _ = work => {}
                _ = configs.changed() => {}
            }
        }
    }
}

fn name_orphan((task, agent): &(TaskId, String)) {
    tracing::warn!(
        "task {task} is unfinished, and its agent {agent} is gone; \
         put the agent back, or run `crosstie tasks cancel {task}`"
    );
}
