use super::admin::Admin;
use super::terminal::{self, safe};
use super::{Exit, Global, Outcome};

/// Print a link that signs you in to the console
///
/// It works once, within an hour.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  crosstie console")]
pub(super) struct Console {}

impl Console {
    pub(super) async fn run(self, global: &Global) -> Outcome {
        let link = Admin::find(global)?.sign_in_link().await?;
        if global.json {
            terminal::print_json(&link)?;
        } else {
            terminal::print(safe::line(&link.url))?;
        }
        Ok(Exit::Success)
    }
}
