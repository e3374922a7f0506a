mod cancel;
mod list;
mod purge;
mod show;
pub(super) mod tree;
mod watch;

use super::admin::Admin;
use super::{Global, Outcome};

/// List, inspect, follow, cancel and purge the tasks of every caller
#[derive(clap::Args)]
#[command(after_help = "Example:\n  crosstie tasks list --state failed")]
pub(super) struct Tasks {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    List(list::List),
    Show(show::Show),
    Watch(watch::Watch),
    Cancel(cancel::Cancel),
    Purge(purge::Purge),
}

impl Tasks {
    pub(super) async fn run(self, global: &Global) -> Outcome {
        let admin = &Admin::find(global)?;
        match self.command {
            Command::List(command) => command.run(admin, global).await,
            Command::Show(command) => command.run(admin, global).await,
            Command::Watch(command) => command.run(admin, global).await,
            Command::Purge(command) => command.run(admin, global).await,
            Command::Cancel(command) => command.run(admin, global).await,
        }
    }
}
