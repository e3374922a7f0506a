//! `server.retention`.

use std::time::Duration;

use crosstie_engine::Engine;

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10 * 60);

/// Purges what is older than `retention`, again and again, until it is dropped.
pub(super) async fn enforce(engine: &Engine, retention: Option<Duration>) {
    let Some(retention) = retention else {
        return std::future::pending().await;
    };
    loop {
        match purge(engine, retention).await {
            Ok(0) => {}
            Ok(tasks) => tracing::info!("purged {tasks} finished tasks (server.retention)"),
            Err(error) => tracing::warn!("cannot purge now (server.retention): {error}"),
        }
        tokio::time::sleep((retention / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
    }
}

async fn purge(engine: &Engine, age: Duration) -> Result<u64, crosstie_a2a::Error> {
    let (mut tasks, mut from) = (0, None);
    loop {
        let step = engine.purge(age, None, from, false).await?;
        (tasks, from) = (tasks + step.tasks, step.next);
        if from.is_none() {
            return Ok(tasks);
        }
    }
}
