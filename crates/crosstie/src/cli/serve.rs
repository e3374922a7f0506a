mod reload;

use std::io::{self, IsTerminal};
use std::pin::pin;

use serde_json::json;
use tokio::sync::oneshot;
use tracing::subscriber::NoSubscriber;

use self::reload::{Hangups, Watch};
use super::signals::Signals;
use super::terminal::{COMMAND, paint};
use super::{Exit, Global, Outcome, logs, terminal};
use crate::app::App;
use crate::config::Config;

/// Run the server
///
/// The log goes to standard error, as JSON unless that is a terminal; CROSSTIE_LOG=debug shows more.
/// SIGINT or SIGTERM stops the server once its running calls have ended, and a second one stops it
/// at once. SIGHUP reloads the configuration.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  crosstie serve\n  crosstie serve --config agents/crosstie.yaml\n  crosstie serve --watch"
)]
pub(super) struct Serve {
    /// For development: reload when a file changes, and pin the changed tools of local MCP servers again
    #[arg(long)]
    watch: bool,
}

impl Serve {
    pub(super) async fn run(self, global: &Global) -> Outcome {
        let watch = self.watch.then(|| Watch::of(global.config()));
        serve(Config::load(global.config())?, watch, global.json).await
    }
}

/// Serves as the command does, for a program that embeds the server.
pub(crate) async fn serve_embedded(config: Config) -> anyhow::Result<()> {
    serve(config, None, false).await.map(drop)
}

async fn serve(config: Config, watch: Option<Watch>, json: bool) -> Outcome {
    // A program that embeds the server may have a log of its own.
    if tracing::dispatcher::get_default(|log| log.is::<NoSubscriber>()) {
        logs::start("warn,crosstie=info", json || logs::is_for_machines()?)?;
    }
    allow_more_files();
    // Before the start, which may already take up tasks and begin calls.
    let mut signals = Signals::catch()?;
    let hangups = Hangups::catch()?;
    let app = App::start(config).await?;
    announce(&app, json);
    offer_console(&app).await;

    let live = app.live();
    let (stop, stopped) = oneshot::channel();
    let mut serving = pin!(app.serve(async { stopped.await.unwrap_or(()) }));
    tokio::select! {
        () = &mut serving => return Ok(Exit::Success),
        () = reload::keep_current(&live, hangups, watch) => {}
        () = signals.next() => {}
    }
    let _ = stop.send(());
    tracing::info!("stopping once the running calls have ended; signal again to stop now");
    let exit = tokio::select! {
        () = serving => Exit::Success,
        () = signals.next() => Exit::Interrupted,
    };
    tracing::info!("stopped; unfinished tasks go on at the next start");
    Ok(exit)
}

/// Each connection is a file, and the usual soft limit of 1024 would be met long before ours.
fn allow_more_files() {
    use rustix::process::{Resource, getrlimit, setrlimit};
    // Not all that is allowed: children inherit it, and some close every possible file as they start.
    const WANTED: u64 = 65_536;

    let mut limit = getrlimit(Resource::Nofile);
    let allowed = limit.maximum.unwrap_or(WANTED).min(WANTED);
    limit.current = limit.current.map(|current| current.max(allowed));
    if let Err(error) = setrlimit(Resource::Nofile, limit) {
        tracing::debug!("cannot raise the limit on open files: {error}");
    }
}

fn announce(app: &App, json: bool) {
    let url = app.url().as_str().trim_end_matches('/');
    let public_url = app.public_url().as_str().trim_end_matches('/');
    let agents = app.engine().agents();
    let served = agents.iter().filter(|agent| !agent.private);
    let names: Vec<_> = served.map(|agent| &agent.name).collect();
    tracing::info!("listening on {url}");
    if let Some(url) = app.metrics_url() {
        tracing::info!("serving metrics at {url}metrics");
    }
    for name in &names {
        tracing::info!("serving {name} at {public_url}/agents/{name}");
    }
    if json {
        // A server is of use even if nobody reads this.
        drop(terminal::print_json(&json!({"url": url, "agents": names})));
    }
}

/// Whoever has the link is the operator, so it goes to a terminal and never to a log.
async fn offer_console(app: &App) {
    if !io::stderr().is_terminal() {
        return;
    }
    match app.sign_in_link().await {
        Ok(link) => terminal::note(format!(
            "\nSign in to the console (the link works once; `crosstie console` prints another):\n  {}\n",
            paint(COMMAND, link.url)
        )),
        Err(error) => tracing::warn!("cannot make a link to the console: {error}"),
    }
}
