use std::io::{IsTerminal, Write};

use super::source::Source;
use crate::cli::terminal::{self, safe};
use crate::cli::{Exit, Global, Outcome};

/// Print the log as JSON Lines
#[derive(clap::Args)]
#[command(after_help = "Example:\n  crosstie audit export")]
pub(super) struct Export {}

impl Export {
    pub(super) async fn run(self, global: &Global) -> Outcome {
        let is_terminal = std::io::stdout().is_terminal();
        let source = Source::find(global)?;
        let lines = source.each_line(|line| {
            if is_terminal {
                return terminal::print(safe::line(&line));
            }
            // The hashes cover these very bytes.
            writeln!(std::io::stdout(), "{line}").map_err(|error| match error.kind() {
                std::io::ErrorKind::BrokenPipe => terminal::Closed.into(),
                _ => error.into(),
            })
        });
        lines.await?;
        Ok(Exit::Success)
    }
}
