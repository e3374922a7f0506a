use super::{Exit, Outcome, terminal};
use crate::config::Config;

/// Print the JSON Schema of the configuration file, for editors
#[derive(clap::Args)]
#[command(after_help = "Example:\n  crosstie schema")]
pub(super) struct Schema {}

impl Schema {
    pub(super) fn run(self) -> Outcome {
        terminal::print(format!("{:#}", Config::schema()))?;
        Ok(Exit::Success)
    }
}
