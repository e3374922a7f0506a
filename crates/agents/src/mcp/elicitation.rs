//! A server's question to the user, put to the task's caller.

use std::sync::atomic::{AtomicBool, Ordering};

use crosstie_a2a::Part;
use crosstie_engine::{Content, Context, Question};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use url::Url;

use super::Relay;
use super::form::{self, Form};

pub(super) const METHOD: &str = "elicitation/create";

/// In the metadata of a relayed question, the server's open requests by its own keys.
pub const INPUT_REQUESTS: &str = "crosstie/inputRequests";

/// The media type of an answer to a relayed question that is MCP's results, by those keys.
pub const INPUT_TYPE: &str = "application/vnd.crosstie.mcp-input+json";

/// By the server's keys, in its order.
pub(super) type Questions = IndexMap<String, Elicitation>;

/// The parameters of [`METHOD`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Elicitation(Value);

impl Elicitation {
    /// The error completes "it asked for".
    pub(super) fn read(params: &Value) -> Result<Self, &'static str> {
        let read = Self(params.clone());
        match params["mode"].as_str().unwrap_or("form") {
            _ if !params["message"].is_string() => Err("input without a message"),
            "form" if params["requestedSchema"].is_object() => Ok(read),
            "form" => Err("input with a form that has no schema"),
            "url" if read.is_link() => Ok(read),
            "url" => Err("a visit to a link that is not http"),
            _ => Err("input in an unknown mode"),
        }
    }

    /// As parsed, it has no white space, and a look-alike host shows as punycode.
    fn link(&self) -> Option<Url> {
        let url = self.0["url"].as_str().filter(|_| self.0["mode"] == "url")?;
        let url = Url::parse(url).ok();
        url.filter(|url| matches!(url.scheme(), "http" | "https"))
    }

    pub(super) fn is_link(&self) -> bool {
        self.link().is_some()
    }

    /// Before 2026, what the server tells of once the user has followed the link.
    pub(super) fn id(&self) -> Option<&str> {
        self.0["elicitationId"].as_str().filter(|_| self.is_link())
    }
}

/// Puts the questions of one call.
#[derive(Clone, Copy)]
pub(super) struct Interviewer<'a> {
    pub(super) task: &'a Context,
    pub(super) server: &'a str,
    pub(super) relay: Option<&'a Relay>,
    /// Whether a question has expired, so that nobody is there for further ones.
    pub(super) is_deserted: &'a AtomicBool,
}

impl Interviewer<'_> {
    /// Puts a question while the server waits, and gives MCP's result.
    pub(super) async fn put_one(self, question: &Elicitation) -> Value {
        let open = Questions::from([("question".to_owned(), question.clone())]);
        let result = tokio::select! {
            biased;
            () = self.desertion() => None,
            results = self.put(&open, true) => results.into_values().next(),
        };
        result.unwrap_or_else(|| action("cancel"))
    }

    /// Ends when the caller counts as gone. An MCP client that leaves between two requests does
    /// not say so.
    async fn desertion(self) {
        let Some(limit) = self.relay.and_then(|it| it.question_timeout) else {
            return std::future::pending().await;
        };
        if !self.is_deserted.load(Ordering::Relaxed) {
            tokio::time::sleep(limit).await;
            self.is_deserted.store(true, Ordering::Relaxed);
        }
    }

    /// Puts the first of these questions until the answer is one that the server can be given.
    /// Gives MCP's result for it, or for any of them that a relay has answered.
    pub(super) async fn put(self, open: &Questions, is_watched: bool) -> Map<String, Value> {
        let Some((key, first)) = open.first() else {
            return Map::new();
        };
        let form = Form::new(&first.0["requestedSchema"]);
        let mut complaint = None;
        let result = loop {
            let parts = complaint.into_iter().chain(self.wording(first, open));
            let question = Question {
                content: Content::from(parts.collect::<Vec<_>>()),
                is_errand: first.is_link(),
                is_watched,
            };
            // If the step has been stopped, a call that writes still goes on to its end.
            let Ok(answer) = self.task.ask_within(question).await else {
                break action("cancel");
            };
            let result = match self.relayed(&answer, open) {
                Some(results) if !results.is_empty() => return results,
                Some(_) => Err("it is for none of the open questions".into()),
                None if first.is_link() => {
                    Ok(form::refusal_in(&answer).unwrap_or(action("accept")))
                }
                None => form.fill(&answer),
            };
            match result {
                Ok(result) => break result,
                Err(why) => {
                    complaint = Some(Part::text(format!("That answer does not fit: {why}.")));
                }
            }
        };
        Map::from_iter([(key.clone(), result)])
    }

    fn wording(self, question: &Elicitation, open: &Questions) -> [Part; 2] {
        let said = question.0["message"].as_str().unwrap_or_default();
        // It must not pass for ours, unless the caller has called that server by name.
        let message = match self.relay {
            None => format!("MCP server `{}` asks: {said}", self.server),
            Some(_) => said.to_owned(),
        };
        let (text, data) = match question.link() {
            Some(url) => (
                format!("{message}\nOpen this link, and then answer this task: {url}"),
                json!({"mode": "url", "url": url, "message": message}),
            ),
            None => (message, question.0["requestedSchema"].clone()),
        };
        let metadata = self.relay.map(|_| {
            let requests = open.iter();
            let requests = requests.map(|(key, it)| (key, json!({"method": METHOD, "params": it})));
            json!({INPUT_REQUESTS: Value::from_iter(requests)}).into()
        });
        let text = Part {
            metadata,
            ..Part::text(text)
        };
        [text, Part::data(data)]
    }

    fn relayed(self, answer: &Content, open: &Questions) -> Option<Map<String, Value>> {
        let mut parts = self.relay.and(Some(answer.parts.iter()))?;
        let results = parts.find(|it| it.media_type == INPUT_TYPE)?.as_data()?;
        let mut results: Map<_, _> = results.parse().ok()?;
        results.retain(|key, _| open.contains_key(key));
        Some(results)
    }
}

/// A result that has no content.
pub(super) fn action(action: &str) -> Value {
    json!({"action": action})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_form_or_a_web_link_is_put_to_a_person() {
        for params in [
            json!({"mode": "url", "message": "Go", "url": "javascript:alert(1)"}),
            json!({"mode": "url", "message": "Go"}),
            json!({"mode": "voice", "message": "Speak"}),
            json!({"message": "Fill"}),
            json!({"message": 7, "requestedSchema": {}}),
        ] {
            assert!(Elicitation::read(&params).is_err(), "{params}");
        }
        let link = json!({"mode": "url", "message": "Go", "url": "https://bänk.example/a b"});
        let link = Elicitation::read(&link).unwrap().link().unwrap();
        assert_eq!(link.as_str(), "https://xn--bnk-qla.example/a%20b");
    }
}
