use super::ruling::Ruling;
use super::send::read_json;
use super::{Global, Outcome};

/// Give the result of a call with an unknown outcome, or the winner of a decision
#[derive(clap::Args)]
#[command(after_help = "Example:
  crosstie settle 3f9c2a7be01d4c55 --result '{\"order_id\": \"PO-5001\"}'")]
pub(super) struct Settle {
    #[command(flatten)]
    ruling: Ruling,
    /// The call's data, or the compared value that wins: JSON, @FILE, or - for standard input
    #[arg(long, value_name = "JSON", allow_negative_numbers = true)]
    result: String,
}

impl Settle {
    pub(super) async fn run(self, global: &Global) -> Outcome {
        let result = Some(read_json("--result", &self.result)?);
        self.ruling.give(global, "settle", result, "Settled").await
    }
}
