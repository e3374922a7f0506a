use super::ruling::Ruling;
use super::{Global, Outcome};

/// Say that a call with an unknown outcome did not happen, and run it again
#[derive(clap::Args)]
#[command(after_help = "Example:\n  crosstie retry 3f9c2a7be01d4c55 --reason \"no order arrived\"")]
pub(super) struct Retry {
    #[command(flatten)]
    ruling: Ruling,
}

impl Retry {
    pub(super) async fn run(self, global: &Global) -> Outcome {
        self.ruling.give(global, "retry", None, "Retrying").await
    }
}
