mod story;

use anyhow::Context;
use story::Story;
use tokio::sync::oneshot;

use super::signals::Signals;
use super::{Exit, Global, Outcome, init, logs, terminal};
use crate::app::App;
use crate::config::Config;

/// Run the onboarding example from start to end
///
/// It needs no key, network or other program, and leaves nothing behind. On a terminal you answer
/// its question and approve its order; without one it plays your part.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  crosstie demo")]
pub(super) struct Demo {}

impl Demo {
    pub(super) async fn run(self, global: &Global) -> Outcome {
        logs::start("warn", false)?;
        let mut signals = Signals::catch()?;
        let folder = tempfile::TempDir::with_prefix("crosstie-demo-")
            .context("cannot make a temporary folder; set TMPDIR to one that can be written")?;
        let path = folder.path().join("crosstie.yaml");
        init::write_example(&path)?;
        let mut config = Config::load(&path)?;
        config.server.listen.set_port(0);
        let app = App::start(config).await?;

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
        let telling = async {
            let outcome = tokio::select! {
                outcome = story.tell() => outcome,
                () = signals.next() => Ok(Exit::Interrupted),
            };
            let _ = stop.send(());
            outcome
        };
        let serving = app.serve(async { stopped.await.unwrap_or(()) });
        tokio::join!(serving, telling).1
    }
}
