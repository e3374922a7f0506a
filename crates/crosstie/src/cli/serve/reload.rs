//! Reloading a running server: when it is asked to, and with `--watch` when a file has changed.

use std::io::{self, IsTerminal, stderr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crosstie_agents::Stamps;
use crosstie_engine::Caller;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{sleep, timeout};

use crate::app::{Live, ReloadError};
use crate::config;

/// The files are few, and asking for their times works where change events do not: in a
/// container's mounts, and behind links that are turned elsewhere.
const LOOK_EVERY: Duration = Duration::from_millis(200);

/// A local server that hangs holds up the next reload no longer than this.
const LISTING_PATIENCE: Duration = Duration::from_secs(10);

/// SIGHUP. From the moment that this exists, it no longer ends the process.
pub(super) struct Hangups {
    signal: Signal,
    had_terminal: bool,
}

impl Hangups {
    pub(super) fn catch() -> io::Result<Self> {
        Ok(Self {
            signal: signal(SignalKind::hangup())?,
            had_terminal: stderr().is_terminal(),
        })
    }

    /// A terminal that is closed sends the signal too, and its server must not live on unseen.
    fn is_terminal_gone(&self) -> bool {
        self.had_terminal && !stderr().is_terminal()
    }
}

/// Reloads, one at a time, until the server's terminal is closed.
pub(super) async fn keep_current(live: &Live, mut hangups: Hangups, mut watch: Option<Watch>) {
    if let Some(watch) = &mut watch {
        watch.catch_up(live).await;
        tracing::info!(
            "watching {} and the files that it names",
            watch.path.display()
        );
    }
    loop {
        match &mut watch {
            None => hangups.signal.recv().await.unwrap_or(()),
            Some(watch) => {
                tokio::select! {
                    _ = hangups.signal.recv() => {}
                    () = watch.change(live) => {}
                }
                watch.begin_again(live);
            }
        }
        if hangups.is_terminal_gone() {
            return;
        }
        let result = live.reload().await;
        if let (Some(watch), Ok(())) = (&mut watch, &result) {
            watch.catch_up(live).await;
        }
        report(result);
    }
}

fn report(result: Result<(), ReloadError>) {
    match result {
        Ok(()) => return tracing::info!("reloaded the configuration"),
        Err(ReloadError::Failed(error)) => tracing::error!("{error}"),
        Err(ReloadError::Invalid(error)) => {
            for mistake in error.mistakes {
                let line = mistake.line.map(|line| format!(":{line}"));
                let advice = mistake.suggestion.map(|advice| format!("; {advice}"));
                let (line, advice) = (line.unwrap_or_default(), advice.unwrap_or_default());
                tracing::error!("{}{line}: {}{advice}", mistake.file, mistake.message);
            }
        }
    }
    tracing::error!("the configuration was not reloaded, and nothing has changed");
}

/// A configuration's files, as they were before it was last read.
pub(super) struct Watch {
    path: PathBuf,
    seen: Stamps,
}

impl Watch {
    /// Call it before the file is read, so that no change in between is missed.
    pub(super) fn of(path: &Path) -> Self {
        Self {
            path: path.into(),
            seen: Stamps::of(config::sources(path)),
        }
    }

    fn begin_again(&mut self, live: &Live) {
        *self = Self::of(&self.path);
        self.seen.add(&live.config().mcp.code().again());
    }

    /// Takes in the local servers of a configuration that has just been read.
    async fn catch_up(&mut self, live: &Live) {
        let servers = live.config().mcp.clone();
        self.seen.add(&servers.code());
        drop(timeout(LISTING_PATIENCE, servers.look_at_local()).await);
        pin_again(live).await;
    }

    /// Waits until the files have changed and have come to rest: an editor saves in several steps.
    async fn change(&self, live: &Live) {
        let mut last = self.seen.clone();
        loop {
            sleep(LOOK_EVERY).await;
            let now = last.again();
            if now != self.seen && now == last {
                return;
            }
            last = now;
            // A server may change its tools without any file that we know of.
            pin_again(live).await;
        }
    }
}

/// Accepts what has changed in the MCP servers on this machine. All else waits for the operator.
async fn pin_again(live: &Live) {
    let servers = live.config().mcp.clone();
    for difference in live.pins().differences() {
        let name = difference.party.strip_prefix("mcp.");
        if name.is_some_and(|name| servers.is_local(name))
            && let Ok(Some(accepted)) = live
                .pins()
                .accept(&difference.digest, &Caller::local())
                .await
        {
            let what: Vec<_> = accepted.changes.iter().map(|it| &*it.what).collect();
            tracing::info!(
                "pinned {} again (--watch): {}",
                accepted.party,
                what.join(", ")
            );
        }
    }
}
