use super::ruling::Ruling;
use super::{Global, Outcome};

/// Fail the step that an item of the inbox holds up
#[derive(clap::Args)]
#[command(after_help = "Example:\n  crosstie deny 3f9c2a7be01d4c55 --reason \"over budget\"")]
pub(super) struct Deny {
    #[command(flatten)]
    ruling: Ruling,
}

impl Deny {
    pub(super) async fn run(self, global: &Global) -> Outcome {
        self.ruling.give(global, "deny", None, "Denied").await
    }
}
