//! Whether an engine takes work, and how it stops.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::{Engine, shutting_down};

/// A store that takes longer to say that it works does not.
const STORE_PATIENCE: Duration = Duration::from_secs(5);

/// Why an engine should be sent no requests now.
#[derive(Debug, thiserror::Error)]
pub enum Unready {
    /// It has been told to stop.
    #[error("shutting down")]
    Draining,
    /// Its store fails. The cause is in the log.
    #[error("the store is unavailable")]
    Store,
}

impl Engine {
    /// Whether the engine takes new work, and can store it.
    pub async fn readiness(&self) -> Result<(), Unready> {
        if self.shared.is_draining() {
            return Err(Unready::Draining);
        }
        match timeout(STORE_PATIENCE, self.shared.store.check()).await {
            Ok(Ok(())) => Ok(()),
            _ => Err(Unready::Store),
        }
    }

    /// Stops taking work, gives running calls `grace` to end, and ends all streams. Unfinished
    /// tasks go on at the next start, where a call that was given up counts as cut off by a crash.
    pub async fn drain(&self, grace: Duration) {
        self.shared.start_draining();
        if !self.drivers_leave_within(grace).await {
            tracing::warn!(
                "{} tasks were still in a call after {} (server.grace); those calls are given up",
                self.shared.running(),
                humantime::format_duration(grace)
            );
            // A driver that stayed would see its tool shut down, and fail the task for that.
            self.shared.end_grace();
            self.drivers_leave_within(STORE_PATIENCE).await;
        }
        if let Some(cluster) = self.shared.store.cluster() {
            // If this fails, the lease runs out instead.
            drop(timeout(STORE_PATIENCE, cluster.leave()).await);
        }
        self.shared.hub.fail_all(&shutting_down());
    }

    async fn drivers_leave_within(&self, limit: Duration) -> bool {
        let have_left = async {
            while self.shared.running() > 0 {
                sleep(Duration::from_millis(10)).await;
            }
        };
        timeout(limit, have_left).await.is_ok()
    }
}
