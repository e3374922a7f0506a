//! What is sent, and as much of a task as its check needs.

use std::borrow::Cow;

use anyhow::ensure;
use serde::Deserialize;

pub const TEXT_BYTES: usize = 200;

pub const COMPLETED: &str = "TASK_STATE_COMPLETED";
pub const WAITING: &str = "TASK_STATE_INPUT_REQUIRED";

/// Letters and spaces. There are 32, so that a random byte picks one without a division.
const ALPHABET: &[u8; 32] = b"abcdefghijklmnopqrstuvwxyz      ";

/// The same seed gives the same text, so a stored task can be checked long after it was sent.
pub fn random_text(seed: u64, length: usize) -> String {
    let mut text = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut text);
    for byte in &mut text {
        *byte = ALPHABET[usize::from(*byte) % ALPHABET.len()];
    }
    String::from_utf8(text).expect("the alphabet is ASCII")
}

/// A JSON-RPC response.
#[derive(Deserialize)]
pub struct Response<T> {
    id: u64,
    result: T,
}

impl<'a, T: Deserialize<'a>> Response<T> {
    pub fn result_of(id: u64, reply: &'a [u8]) -> anyhow::Result<T> {
        let response: Self = serde_json::from_slice(reply)?;
        ensure!(response.id == id, "it answers another request");
        Ok(response.result)
    }
}

#[derive(Deserialize)]
pub struct Task<'a> {
    pub id: &'a str,
    #[serde(borrow)]
    pub status: Status<'a>,
    #[serde(borrow, default)]
    pub artifacts: Vec<Artifact<'a>>,
}

#[derive(Deserialize)]
pub struct Status<'a> {
    pub state: &'a str,
}

#[derive(Deserialize)]
pub struct Artifact<'a> {
    #[serde(borrow)]
    pub parts: Vec<Part<'a>>,
}

#[derive(Deserialize)]
pub struct Part<'a> {
    #[serde(borrow)]
    pub text: Cow<'a, str>,
}

impl Task<'_> {
    pub fn check_echo_of(&self, text: &str) -> anyhow::Result<()> {
        ensure!(self.status.state == COMPLETED, "the task is not completed");
        let mut parts = self.artifacts.iter().flat_map(|artifact| &artifact.parts);
        ensure!(
            parts.next().is_some_and(|part| part.text == text) && parts.next().is_none(),
            "the artifact is not the text that was sent"
        );
        Ok(())
    }
}
