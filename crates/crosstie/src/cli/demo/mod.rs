mod story;

use std::fs;
use std::path::Path;

use anyhow::Context;
use futures::FutureExt;
use futures::future::join_all;
use story::Story;
use tokio::sync::oneshot;

use super::signals::Signals;
use super::{Exit, Global, Outcome, init, logs, terminal};
use crate::app::App;
use crate::config::Config;
use crate::example::invoice;

/// Run an example from start to end
///
/// It needs no key, network or other program, and leaves nothing behind. On a terminal you answer
/// its questions and rule on its approvals; without one it plays your part.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  crosstie demo\n  crosstie demo invoice")]
pub(super) struct Demo {
    /// The example
    #[arg(value_enum, default_value_t)]
    example: Example,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Example {
    /// Three departments set up a new employee
    #[default]
    Onboarding,
    /// Three checkers vote on an invoice before it is paid
    Invoice,
}

impl Demo {
    pub(super) async fn run(self, global: &Global) -> Outcome {
        logs::start("warn", false)?;
        let mut signals = Signals::catch()?;
        let folder = tempfile::TempDir::with_prefix("crosstie-demo-")
            .context("cannot make a temporary folder; set TMPDIR to one that can be written")?;
        let path = folder.path().join("crosstie.yaml");
        let peer = match self.example {
            Example::Onboarding => init::write_example(&path).map(|_| None)?,
            Example::Invoice => Some(set_up_invoices(&path).await?),
        };
        let app = start(&path).await?;

        let mut own = Global::for_config(path);
        own.json = global.json;
        // Named outright, so that a token in the environment for another server is not used.
        own.token = Some(app.operator_token().into());
        let story = Story {
            global: &own,
            folder: folder.path(),
            is_attended: terminal::is_attended() && !global.json,
        };
        let (stop, stopped) = oneshot::channel();
        let tale = match self.example {
            Example::Onboarding => story.tell().left_future(),
            Example::Invoice => story.tell_of_invoices().right_future(),
        };
        let telling = async {
            let outcome = tokio::select! {
                outcome = tale => outcome,
                () = signals.next() => Ok(Exit::Interrupted),
            };
            let _ = stop.send(());
            outcome
        };
        let stopped = stopped.map(drop).shared();
        let apps = peer.into_iter().chain([app]);
        let serving = join_all(apps.map(|app| app.serve(stopped.clone())));
        tokio::join!(serving, telling).1
    }
}

async fn start(path: &Path) -> anyhow::Result<App> {
    let mut config = Config::load(path)?;
    config.server.listen.set_port(0);
    Ok(App::start(config).await?)
}

/// Starts the invoice example's peer, and writes a configuration that knows its address.
async fn set_up_invoices(path: &Path) -> anyhow::Result<App> {
    let folder = path.with_file_name("accountant");
    fs::create_dir(&folder)?;
    let own = folder.join("crosstie.yaml");
    fs::write(&own, invoice::ACCOUNTANT)?;
    let peer = start(&own).await?;
    let url = peer.url().as_str().trim_end_matches('/');
    fs::write(path, invoice::CONFIG.replace(invoice::ACCOUNTANT_URL, url))?;
    Ok(peer)
}
