//! `server.notify`: word of each new item of the inbox, in a form that Slack accepts too.

use std::time::Duration;

use async_trait::async_trait;
use crosstie_a2a::client::{Http, Options};
use crosstie_engine::{Item, ItemKind, Notifier, Undelivered};
use http::{Method, StatusCode};
use serde_json::{Value, json};
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(15);

/// The operator's webhook. Its address is usually a secret, so no error names it.
pub struct Webhook(pub Url);

#[async_trait]
impl Notifier for Webhook {
    async fn notify(&self, item: &Item) -> Result<(), Undelivered> {
        let about =
            |what: &dyn std::fmt::Display| format!("server.notify, for item {}: {what}", item.id);
        let sent = async {
            let request =
                Http::new(&self.0, &Options::default())?.request(Method::POST, self.0.clone());
            Ok::<_, crosstie_a2a::client::Error>(
                request.timeout(TIMEOUT).json(&body(item)).send().await?,
            )
        };
        match sent.await.map(|response| response.status()) {
            Ok(status) if status.is_success() => Ok(()),
            // Sending the same again cannot help, and it would hold up the items behind it.
            Ok(
                status @ (StatusCode::BAD_REQUEST
                | StatusCode::GONE
                | StatusCode::PAYLOAD_TOO_LARGE),
            ) => Err(Undelivered::ForGood(about(&status))),
            Ok(status) => Err(Undelivered::ForNow(about(&status))),
            Err(error) => Err(Undelivered::ForNow(about(&error))),
        }
    }
}

/// Arguments and ballots stay out: more people read a channel than may rule.
fn body(item: &Item) -> Value {
    let need = match item.kind {
        ItemKind::Approval => "needs approval",
        ItemKind::UnknownOutcome => "has an unknown outcome",
        ItemKind::Undecided => "is undecided",
    };
    let text = format!(
        "{} {need}, in {} for {}. See item {} in `crosstie inbox`, and {} it.",
        item.callee,
        item.agents.join(" → "),
        item.caller,
        item.id,
        item.kind.ways_out(),
    );
    json!({
        "text": escape(&text),
        "unfurl_links": false,
        "item": {
            "id": item.id,
            "kind": item.kind,
            "task_id": item.task_id,
            "root_task_id": item.root_task_id,
            "agents": item.agents,
            "caller": item.caller,
            "callee": item.callee,
            "by": item.by,
            "created_at": item.created_at,
            "expires_at": item.expires_at,
        },
    })
}

/// Slack reads `<...>` as a link or a mention.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_cannot_mention_a_channel() {
        assert_eq!(
            super::escape("<!channel> &lt;"),
            "&lt;!channel&gt; &amp;lt;"
        );
    }
}
