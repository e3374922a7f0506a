//! What a task waits for as an elicitation, and the client's reply as a reaction.

use std::collections::BTreeMap;

use crosstie_a2a::{Json, Part, TaskState, TaskStatus, jsonrpc};
use crosstie_engine::{Content, ItemId, Reaction, Watch};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::Fault;
use super::client::{Client, Revision};
use super::exports::Relayed;
use super::form::Form;
use crate::Options;

pub(super) const METHOD: &str = "elicitation/create";

/// The replies to `inputRequests`, by key. Those that were not asked for are never read.
pub(super) type Replies = BTreeMap<String, Json>;

/// What a task waits for.
pub(super) struct Wait {
    /// The id of its status message. No other wait ever has it, so it is also its key.
    pub(super) id: String,
    /// What it says.
    pub(super) text: String,
    pub(super) need: Need,
    pub(super) relayed: Relayed,
}

pub(super) enum Need {
    /// The caller's answer.
    Answer(Form),
    /// Something that happens elsewhere.
    Authorization {
        link: Option<String>,
        /// Whether it is another server's elicitation, which waits to hear the client's reply.
        is_relayed: bool,
    },
}

impl Wait {
    pub(super) fn of(status: &TaskStatus, options: &Options) -> Option<Self> {
        let message = status.message.as_ref();
        let message = message.filter(|_| status.state.is_interrupted())?;
        let mut text = message.text();
        let mut data = message.parts.iter().filter_map(Part::as_data).peekable();
        let need = if status.state == TaskState::InputRequired {
            let form = data.peek().and_then(|first| Form::of(first));
            // The question may be about the rest, and an elicitation has only its message.
            for data in data.skip(usize::from(form.is_some())) {
                text.extend(["\n", data.as_str()]);
            }
            Need::Answer(form.unwrap_or_default())
        } else {
            let relayed = data.find_map(relayed_link);
            Need::Authorization {
                is_relayed: relayed.is_some(),
                link: relayed.or_else(|| link_in(&text, options)),
            }
        };
        let id = message.message_id.clone();
        let relayed = match need {
            Need::Answer(_) => Relayed::within(message),
            Need::Authorization { .. } => Relayed::default(),
        };
        Some(Self {
            id,
            text,
            need,
            relayed,
        })
    }

    pub(super) fn is_question(&self) -> bool {
        matches!(self.need, Need::Answer(_))
    }

    pub(super) fn link(&self) -> Option<&str> {
        match &self.need {
            Need::Authorization { link, .. } => link.as_deref(),
            Need::Answer(_) => None,
        }
    }

    /// What it says, with its link, for a client that can only show text.
    pub(super) fn in_words(&self) -> String {
        match self.link().filter(|link| !self.text.contains(link)) {
            Some(link) => format!("{}\n{link}", self.text),
            None => self.text.clone(),
        }
    }

    /// The parameters of its elicitation, if this client can show it.
    pub(super) fn elicitation(&self, client: Client) -> Option<Value> {
        let Need::Answer(form) = &self.need else {
            let link = self.link().filter(|_| client.url)?;
            return Some(json!({"mode": "url", "message": self.text, "url": link}));
        };
        if !client.form {
            return None;
        }
        let mut params = json!({"message": self.text, "requestedSchema": form.requested()});
        if client.revision >= Revision::November2025 {
            params["mode"] = "form".into();
        }
        Some(params)
    }
}

fn relayed_link(data: &Json) -> Option<String> {
    let data: Value = data.parse().ok()?;
    let link = data["url"].as_str().filter(|_| data["mode"] == "url")?;
    is_web_address(link).then(|| link.to_owned())
}

/// The page of an inbox item, or else the address that the text ends its instructions with.
fn link_in(text: &str, options: &Options) -> Option<String> {
    if let Some(item) = ItemId::awaited_in(text) {
        let base = options.public_url.as_str().trim_end_matches('/');
        return Some(format!("{base}/console/inbox/{item}"));
    }
    let words = text.split_whitespace().rev();
    let mut words = words.map(|word| word.trim_matches(['(', ')', '<', '>', '"', '.', ',']));
    words.find(|word| is_web_address(word)).map(String::from)
}

fn is_web_address(text: &str) -> bool {
    (text.starts_with("https://") || text.starts_with("http://")) && Url::parse(text).is_ok()
}

pub(super) fn input_requests(key: &str, params: Value) -> Value {
    json!({ key: {"method": METHOD, "params": params} })
}

/// Whether the caller has agreed to open the wait's link, which need not be shown again then.
pub(super) async fn is_opened(watch: &Watch, wait: &Wait) -> Result<bool, Fault> {
    let reaction = watch.reaction(&wait.id, 0).await?;
    Ok(reaction.is_some_and(|reaction| reaction != Reaction::Dismissed))
}

#[derive(Deserialize)]
struct Reply {
    action: Action,
    content: Option<Json>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Accept,
    Decline,
    Cancel,
}

/// Gives the task the reply to the elicitation with this key, and says what it amounted to if the
/// task still shows that wait. Nothing here can rule on an item of the inbox.
pub(super) async fn take(
    options: &Options,
    watch: &mut Watch,
    key: &str,
    reply: &str,
) -> Result<Option<Reaction>, Fault> {
    let Reply { action, content } = jsonrpc::read_object(reply.as_bytes())?;
    let task = watch.task().await?;
    let Some(wait) = Wait::of(&task.status, options).filter(|wait| wait.id == key) else {
        // The wait for a link comes back when the question that hides it has been answered.
        if action == Action::Accept && content.is_none() && task.status.state.is_interrupted() {
            watch.react(key, Reaction::Opened, Vec::new()).await?;
        }
        return Ok(None);
    };
    if let Some(relayed) = Relayed::of(&wait, watch) {
        let replies = relayed.for_first(reply.parse().ok());
        relayed.answer(watch, &wait, replies).await?;
        return Ok(Some(Reaction::Answered));
    }
    let answer = match (&wait.need, action) {
        (_, Action::Cancel) => None,
        (Need::Authorization { is_relayed, .. }, _) if !is_relayed => None,
        (_, Action::Decline) => Some(Content::refusal()),
        (Need::Authorization { .. }, Action::Accept) => Some("The user opens the link.".into()),
        (Need::Answer(form), Action::Accept) => form
            .answer(content.as_ref(), options.json_depth)
            .map(Content::from),
    };
    let reaction = match answer {
        Some(_) => Reaction::Answered,
        None if action == Action::Accept && !wait.is_question() => Reaction::Opened,
        None => Reaction::Dismissed,
    };
    let answer = answer.unwrap_or_default().parts;
    watch.react(key, reaction, answer).await?;
    Ok(Some(reaction))
}

/// Like [`take`], for `inputResponses`. They are under the wait's key, or under an exported server's.
pub(super) async fn take_any(
    options: &Options,
    watch: &mut Watch,
    key: &str,
    replies: Replies,
) -> Result<Option<Reaction>, Fault> {
    if let Some(reply) = replies.get(key) {
        return take(options, watch, key, reply.as_str()).await;
    }
    let wait = Wait::of(&watch.task().await?.status, options);
    if let Some(wait) = wait.filter(|wait| wait.id == key)
        && let Some(relayed) = Relayed::of(&wait, watch)
    {
        relayed.answer(watch, &wait, replies).await?;
    }
    Ok(None)
}
