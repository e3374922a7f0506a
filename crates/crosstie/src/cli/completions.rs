use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Exit, Outcome, terminal};

/// Print a script that completes these commands in a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  crosstie completions bash")]
pub(super) struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub(super) fn run(self) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "crosstie", &mut script);
        terminal::print(String::from_utf8(script)?)?;
        Ok(Exit::Success)
    }
}
