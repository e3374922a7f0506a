mod export;
mod source;
mod verify;

use super::{Global, Outcome};

/// Export or verify the log of decisions, rulings and irreversible calls
#[derive(clap::Args)]
#[command(after_help = "Example:\n  crosstie audit verify")]
pub(super) struct Audit {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Export(export::Export),
    Verify(verify::Verify),
}

impl Audit {
    pub(super) async fn run(self, global: &Global) -> Outcome {
        match self.command {
            Command::Export(command) => command.run(global).await,
            Command::Verify(command) => command.run(global).await,
        }
    }
}
