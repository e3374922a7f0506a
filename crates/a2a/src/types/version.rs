use serde::{Deserialize, Serialize};

/// A version of the protocol.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Version {
    /// The version that these types describe.
    #[default]
    #[serde(rename = "1.0")]
    V1_0,
    /// The version before it.
    #[serde(rename = "0.3")]
    V0_3,
}
