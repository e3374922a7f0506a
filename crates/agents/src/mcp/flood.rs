//! Telling a server that is noisy from one that never stops writing.

use std::time::{Duration, Instant};

/// How much more than one reply a server may write that is no message. An overlong reply within
/// this fails only its own call.
const SLACK: usize = 64 << 20;

/// A line costs more to look at than its bytes.
const SMALLEST_LINE: usize = 64;

/// A server that logs to its output a little at a time is never a flood.
const PERIOD: Duration = Duration::from_secs(60);

const LOGGED_LINES: usize = 1000;

/// What a server has written since its last message.
pub(super) struct Noise {
    most: usize,
    since: Option<Instant>,
    bytes: usize,
    lines: usize,
}

impl Noise {
    pub(super) fn new(reply_limit: usize) -> Self {
        Self {
            most: reply_limit.saturating_add(SLACK),
            since: None,
            bytes: 0,
            lines: 0,
        }
    }

    pub(super) fn end(&mut self) {
        (self.since, self.bytes, self.lines) = (None, 0, 0);
    }

    /// Counts a line, and says whether it is worth logging.
    pub(super) fn add_line(&mut self, bytes: usize) -> bool {
        if self.since.is_some_and(|since| since.elapsed() > PERIOD) {
            self.end();
        }
        self.since.get_or_insert_with(Instant::now);
        self.add(bytes.max(SMALLEST_LINE));
        self.lines += 1;
        self.lines <= LOGGED_LINES
    }

    /// Counts more of the same line.
    pub(super) fn add(&mut self, bytes: usize) {
        self.bytes = self.bytes.saturating_add(bytes);
    }

    pub(super) fn is_flood(&self) -> bool {
        self.bytes > self.most
    }
}
