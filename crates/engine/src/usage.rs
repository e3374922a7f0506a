use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What calls to models have used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// How many replies came.
    pub turns: u64,
    /// The tokens that were sent, cached ones included.
    pub input_tokens: u64,
    /// The tokens that came back, reasoning included.
    pub output_tokens: u64,
}

impl Usage {
    /// The tokens in both directions.
    pub fn tokens(self) -> u64 {
        self.input_tokens + self.output_tokens
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.turns += more.turns;
        self.input_tokens += more.input_tokens;
        self.output_tokens += more.output_tokens;
    }
}
