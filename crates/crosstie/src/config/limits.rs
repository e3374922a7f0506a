//! The `limits` section.

use std::num::NonZeroUsize;
use std::time::Duration;

use crosstie_agents::{Period, Place, Problem, mcp, model};
use crosstie_engine::Settings;
use schemars::JsonSchema;
use serde::Deserialize;

/// serde_json reads no deeper than 128 levels, and the store wraps a request in a few more.
const DEEPEST_JSON: usize = 100;

/// What the server refuses to go past.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Limits")]
pub(super) struct LimitsSpec {
    /// The size of a request's body. The default is 32 MiB.
    request_body: Option<Size>,
    /// The size of all large requests that are being read or answered. The default is 128 MiB, or four times `request_body` if that is more.
    request_memory: Option<Size>,
    /// How long a request's head may take, and its body, which gets a second more for each 32 KiB. The default is 30 seconds.
    request_timeout: Option<Period>,
    /// With this many requests and streams open, new ones are refused. The default is 50000.
    open_requests: Option<NonZeroUsize>,
    /// How deep the JSON of a request or a reply may nest. The default is 64.
    json_depth: Option<NonZeroUsize>,
    /// The size of one reply from a tool, a peer, a model or a program. The default is 16 MiB.
    reply: Option<Size>,
    /// How many delegations deep a task may be. The default is 16.
    delegation_depth: Option<usize>,
    /// How many turns a model may take in one task. The default is 25.
    model_turns: Option<NonZeroUsize>,
    /// With this many tasks running, new ones are refused. The default is 10000.
    running_tasks: Option<NonZeroUsize>,
}

/// The `limits` section, with its defaults filled in.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most bytes in a request's body.
    pub request_body: usize,
    /// The most bytes in all the large requests that are being read or answered.
    pub request_memory: usize,
    /// How long a request's head may take, and its body before it has earned more time.
    pub request_timeout: Duration,
    /// The most requests that are being answered.
    pub open_requests: usize,
    /// How deep the JSON of a request or a reply may nest.
    pub json_depth: usize,
    /// The most bytes in one reply from a tool, a peer, a model or a program.
    pub reply: usize,
    /// How many delegations deep a task may be.
    pub delegation_depth: usize,
    /// How many turns a model may take in one task.
    pub model_turns: usize,
    /// The most tasks that run at once.
    pub running_tasks: usize,
}

impl LimitsSpec {
    pub(super) fn resolve(self, problems: &mut Vec<Problem>) -> Limits {
        let engine = Settings::default();
        let mut refuse = |key: &str, message: String| {
            let place = Place::default().key("limits").key(key);
            problems.push(Problem::new(&place, message));
        };
        let json_depth = self.json_depth.map_or(engine.json_depth, Into::into);
        if json_depth > DEEPEST_JSON {
            refuse(
                "json_depth",
                format!("`json_depth` can be at most {DEEPEST_JSON}"),
            );
        }
        let request_body = self.request_body.map_or(32 << 20, |size| size.0);
        let request_memory = self.request_memory.map(|size| size.0);
        let request_memory =
            request_memory.unwrap_or(request_body.saturating_mul(4).max(128 << 20));
        if request_memory < request_body {
            let message =
                format!("`request_memory` must hold one `request_body` of {request_body} bytes");
            refuse("request_memory", message);
        }
        let request_timeout = self
            .request_timeout
            .map_or(Duration::from_secs(30), Into::into);
        if request_timeout < Duration::from_millis(100) {
            refuse(
                "request_timeout",
                "`request_timeout` must be at least `100ms`".into(),
            );
        }
        Limits {
            request_body,
            request_memory,
            request_timeout,
            open_requests: self.open_requests.map_or(50_000, Into::into),
            json_depth,
            reply: self.reply.map_or(mcp::DEFAULT_REPLY_LIMIT, |size| size.0),
            delegation_depth: self.delegation_depth.unwrap_or(engine.delegation_depth),
            model_turns: self
                .model_turns
                .map_or(model::DEFAULT_TURN_LIMIT, Into::into),
            running_tasks: self.running_tasks.map_or(engine.running_tasks, Into::into),
        }
    }
}

/// A number of bytes, such as 4096, 500 kB or 32 MiB.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("type" = ["string", "integer"]))]
struct Size(usize);

impl TryFrom<String> for Size {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const EXPECTED: &str =
            "expected a whole size above 0, such as `4096`, `500 kB` or `32 MiB`";

        let count = text.trim_end_matches(char::is_alphabetic);
        let unit: usize = match text[count.len()..].to_ascii_lowercase().as_str() {
            "" | "b" => 1,
            "kb" => 1_000,
            "mb" => 1_000_000,
            "gb" => 1_000_000_000,
            "kib" => 1 << 10,
            "mib" => 1 << 20,
            "gib" => 1 << 30,
            _ => return Err(EXPECTED),
        };
        let count: NonZeroUsize = count.trim().parse().map_err(|_| EXPECTED)?;
        unit.checked_mul(count.get()).map(Self).ok_or(EXPECTED)
    }
}
