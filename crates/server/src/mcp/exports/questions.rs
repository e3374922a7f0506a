//! An exported server's forms, put under its own keys and answered in the client's own words.

use crosstie_a2a::{Json, Message, Part};
use crosstie_engine::{Reaction, Watch};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::mcp::elicitation::{Replies, Wait};
use crate::mcp::{Fault, message};

/// The media type of an answer that is MCP's `inputResponses`.
const RESPONSES: &str = "application/vnd.crosstie.mcp-input+json";

/// The `inputRequests` that a server still waits for, less its links. Those are put one at a time.
#[derive(Default, Deserialize)]
pub(in crate::mcp) struct Relayed {
    #[serde(rename = "crosstie/inputRequests")]
    requests: Map<String, Value>,
}

impl Relayed {
    pub(in crate::mcp) fn within(question: &Message) -> Self {
        let metadata = question.parts.iter().filter_map(|it| it.metadata.as_ref());
        let mut found = metadata.filter_map(|it| it.parse::<Self>().ok());
        let mut relayed = found.next().unwrap_or_default();
        (relayed.requests).retain(|_, request| request["params"]["mode"] != "url");
        relayed
    }

    /// A peer writes its own metadata, so only a stand-in's counts. No other agent has such a name.
    pub(in crate::mcp) fn of<'a>(wait: &'a Wait, watch: &Watch) -> Option<&'a Self> {
        let is_stand_in = watch.agent().contains('.');
        Some(&wait.relayed).filter(|it| is_stand_in && !it.requests.is_empty())
    }

    pub(in crate::mcp) fn input_requests(&self) -> Value {
        self.requests.clone().into()
    }

    /// `reply` as the reply to the first request, which is the one that the task shows.
    pub(in crate::mcp) fn for_first(&self, reply: Option<Json>) -> Replies {
        self.requests.keys().cloned().zip(reply).collect()
    }

    /// The replies of a client that cannot show forms.
    pub(in crate::mcp) fn dismissals(&self) -> Replies {
        let dismissal = |key: &String| (key.clone(), json!({"action": "cancel"}).into());
        self.requests.keys().map(dismissal).collect()
    }

    /// Whether `replies` answer some of the requests, and not all.
    pub(in crate::mcp) fn outlasts(&self, replies: &Replies) -> bool {
        let keys = self.requests.keys();
        let answered = keys.filter(|key| replies.get(*key).is_some_and(is_reply));
        (1..self.requests.len()).contains(&answered.count())
    }

    /// Passes on those of `replies` that answer a request, and says whether there were any.
    pub(in crate::mcp) async fn answer(
        &self,
        watch: &mut Watch,
        wait: &Wait,
        mut replies: Replies,
    ) -> Result<bool, Fault> {
        replies.retain(|key, reply| self.requests.contains_key(key) && is_reply(reply));
        if replies.is_empty() {
            return Ok(false);
        }
        let answer = message::line(&replies).parse::<Json>();
        let answer = Part {
            media_type: RESPONSES.into(),
            ..Part::data(answer.map_err(Fault::not_json)?)
        };
        watch
            .react(&wait.id, Reaction::Answered, vec![answer])
            .await?;
        Ok(true)
    }
}

fn is_reply(reply: &Json) -> bool {
    let reply: Value = reply.parse().unwrap_or_default();
    matches!(
        reply["action"].as_str(),
        Some("accept" | "decline" | "cancel")
    )
}
