use std::fmt;
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering};

use crosstie_a2a::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

/// Names a task. Ids sort by time, which keeps indexes compact, and cannot be guessed.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct TaskId(#[schemars(with = "String", extend("format" = "uuid"))] Uuid);

impl TaskId {
    /// A fresh id, whose [`number`](Self::number) is greater than any that this process has made.
    pub fn generate() -> Self {
        let micros = Timestamp::now().as_micros().unsigned_abs();
        let now = ((micros / 1000) << 12) + micros % 1000 * 4;
        LAST_TICK.fetch_max(now, Ordering::Relaxed);
        Self(uuid_at(LAST_TICK.fetch_add(1, Ordering::Relaxed) + 1))
    }

    /// Less than every id.
    pub const FIRST: Self = Self(Uuid::nil());

    /// Greater than every id that was made by this time, and less than those of the next millisecond.
    pub fn last_at(time: Timestamp) -> Self {
        let millis = (time.as_micros() / 1000).clamp(0, (1 << 47) - 1) as u64;
        Self(Uuid::from_u64_pair((millis << 16) | 0xffff, u64::MAX))
    }

    /// Makes all fresh ids greater than `id`, even if the clock has been set back since.
    pub fn generate_after(id: Self) {
        LAST_TICK.fetch_max(id.tick(), Ordering::Relaxed);
    }

    /// The first half of the id, which holds its time.
    pub fn number(self) -> i64 {
        self.0.as_u64_pair().0 as i64
    }

    /// When the id was made, to the millisecond.
    pub fn created_at(self) -> Timestamp {
        Timestamp::from_micros((self.number() >> 16) * 1000)
    }

    /// An id for a conversation that this task opens. It has the same first half, so a store can
    /// find the task from it without an index.
    pub fn new_context(self) -> String {
        Self(uuid_at(self.tick())).to_string()
    }

    fn tick(self) -> u64 {
        let number = self.0.as_u64_pair().0;
        (number >> 16 << 12) | (number & 0xfff)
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

/// The last time that was used for an id, in 4096ths of a millisecond.
static LAST_TICK: AtomicU64 = AtomicU64::new(0);

/// A UUIDv7 whose first 12 free bits are the fraction of the millisecond (RFC 9562, method 3).
fn uuid_at(tick: u64) -> Uuid {
    let mut tail: [u8; 10] = rand::random();
    tail[..2].copy_from_slice(&(tick as u16 & 0xfff).to_be_bytes());
    uuid::Builder::from_unix_timestamp_millis(tick >> 12, &tail).into_uuid()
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
