use std::fmt;
use std::str::FromStr;

use crosstie_a2a::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

/// Names a task. Ids sort by time, which keeps indexes compact, and cannot be guessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TaskId(Uuid);

impl TaskId {
    /// A fresh id.
    pub fn generate() -> Self {
        Self(time_ordered())
    }

    /// The id as a store keeps it.
    pub fn as_bytes(&self) -> &[u8; 16] {
        self.0.as_bytes()
    }

    /// The reverse of [`Self::as_bytes`].
    pub fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(Uuid::from_bytes(bytes))
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for TaskId {
    type Err = uuid::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

/// A UUIDv7 whose first 12 free bits are the fraction of the millisecond (RFC 9562, method 3).
pub(crate) fn time_ordered() -> Uuid {
    let micros = Timestamp::now().as_micros().unsigned_abs();
    let fraction = (micros % 1000 * 4) as u16;
    let mut tail: [u8; 10] = rand::random();
    tail[..2].copy_from_slice(&fraction.to_be_bytes());
    uuid::Builder::from_unix_timestamp_millis(micros / 1000, &tail).into_uuid()
}

/// Hashes a sequence of fields so that no two sequences run together.
#[derive(Default)]
pub(crate) struct Fingerprint(Sha256);

impl Fingerprint {
    pub(crate) fn with(mut self, field: impl AsRef<[u8]>) -> Self {
        let field = field.as_ref();
        self.0.update((field.len() as u64).to_be_bytes());
        self.0.update(field);
        self
    }

    /// The first `N` bytes of the hash, where `N` is at most 32.
    pub(crate) fn finish<const N: usize>(self) -> [u8; N] {
        let hash = self.0.finalize();
        std::array::from_fn(|index| hash[index])
    }
}
