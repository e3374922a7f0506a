use super::ruling::Ruling;
use super::{Global, Outcome};

/// Let a call that waits for approval run, once
#[derive(clap::Args)]
#[command(after_help = "Example:\n  crosstie approve 3f9c2a7be01d4c55 --reason \"within budget\"")]
pub(super) struct Approve {
    #[command(flatten)]
    ruling: Ruling,
}

impl Approve {
    pub(super) async fn run(self, global: &Global) -> Outcome {
        self.ruling.give(global, "approve", None, "Approved").await
    }
}
