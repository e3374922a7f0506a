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

impl Version {
    /// Every version, the newest first.
    pub const ALL: [Self; 2] = [Self::V1_0, Self::V0_3];

    /// The major and minor number.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::V1_0 => crate::VERSION,
            Self::V0_3 => "0.3",
        }
    }

    /// The version that a text such as `0.3.0` names. A patch number makes no difference.
    pub fn named(text: &str) -> Option<Self> {
        let is_named = |version: &Self| text.split('.').take(2).eq(version.as_str().split('.'));
        Self::ALL.into_iter().find(is_named)
    }

    /// The version in which to call an interface that states this one.
    pub fn to_call(stated: &str) -> Option<Self> {
        let mut numbers = stated.split('.');
        match (numbers.next(), numbers.next()) {
            (Some("1" | ""), _) => Some(Self::V1_0),
            (Some("0"), Some("2" | "3")) => Some(Self::V0_3),
            _ => None,
        }
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.as_str())
    }
}
