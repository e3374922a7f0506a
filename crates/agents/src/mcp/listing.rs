//! What a server lists, and word that its tools have changed.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rmcp::model::{
    ErrorCode, ListToolsRequest, PaginatedRequestParams, ServerResult, SubscriptionFilter, Tool,
};
use serde_json::{Value, json};

use super::connection::{self, Connection};
use super::failure::{ConnectError, Failure};
use super::verbatim;

/// A list ends here at the latest: a server's cursors may go round in circles.
const MAX_PAGES: usize = 1_000;
const MAX_ITEMS: usize = 10_000;

const LISTEN_TIMEOUT: Duration = Duration::from_secs(5);

/// A server that ends each subscription at once is not asked for another more often than this.
const LISTEN_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// What a server offers besides tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    /// Resources with a fixed URI.
    Resources,
    /// Resources whose URI has variables.
    Templates,
    /// Prompts.
    Prompts,
}

impl Connection {
    /// Reads every page of the server's tools.
    pub(super) async fn list_tools(&self) -> Result<Vec<Tool>, ConnectError> {
        let listed = pages("tools", |cursor| async move {
            let params = PaginatedRequestParams::default().with_cursor(cursor);
            let request = ListToolsRequest::with_param(params).into();
            match self.request(request, None).await {
                Ok(ServerResult::ListToolsResult(page)) => {
                    self.signals().set_list_life(page.ttl_ms.unwrap_or(0));
                    Ok((page.tools, page.next_cursor))
                }
                Ok(_) => Err(ConnectError::new("its list of tools is not valid MCP")),
                // Some that have tools do not say so, which is why all are asked.
                Err(failure) if failure.error().is_some() && self.offers().tools.is_none() => {
                    Ok((Vec::new(), None))
                }
                Err(failure) => Err(failure.into()),
            }
        });
        listed.await
    }

    /// Reads every page of a list, as the server wrote it.
    pub(super) async fn list(&self, listing: Listing) -> Result<Vec<Value>, ConnectError> {
        let offers = self.offers();
        let (method, member, is_offered) = match listing {
            Listing::Resources => ("resources/list", "resources", offers.resources.is_some()),
            Listing::Templates => (
                "resources/templates/list",
                "resourceTemplates",
                offers.resources.is_some(),
            ),
            Listing::Prompts => ("prompts/list", "prompts", offers.prompts.is_some()),
        };
        if !is_offered {
            return Ok(Vec::new());
        }
        let bytes = &AtomicUsize::new(0);
        let listed = pages(member, |cursor| async move {
            let params = cursor.map_or_else(|| json!({}), |cursor| json!({"cursor": cursor}));
            let reply = match self
                .request(connection::request(method, params), None)
                .await
            {
                Err(failure) if failure.has_code(ErrorCode::METHOD_NOT_FOUND) => {
                    return Ok((Vec::new(), None));
                }
                reply => reply?,
            };
            let page = verbatim::result(&reply);
            let size = page.as_ref().map_or(0, |page| page.as_str().len());
            if bytes.fetch_add(size, Ordering::Relaxed) + size > self.reply_limit {
                return Err(Failure::TooLarge(self.reply_limit).into());
            }
            let page = page.and_then(|page| page.parse::<Value>().ok());
            let mut page = page.unwrap_or_default();
            match page.get_mut(member).map(Value::take) {
                Some(Value::Array(items)) => {
                    Ok((items, page["nextCursor"].as_str().map(String::from)))
                }
                _ => Err(ConnectError::new(format!("its {method} is not valid MCP"))),
            }
        });
        listed.await
    }

    /// Since 2026 a server tells of changes only if it is asked to. Call this before listing.
    pub(super) async fn listen(&self) {
        let tells = self.offers().tools.and_then(|tools| tools.list_changed);
        if self.is_legacy() || tells != Some(true) || self.signals().is_listening() {
            return;
        }
        let mut filter = SubscriptionFilter::new();
        filter.tools_list_changed = Some(true);
        let subscribed = tokio::time::timeout(LISTEN_TIMEOUT, self.peer().listen(filter)).await;
        let Ok(Ok(mut subscription)) = subscribed else {
            return tracing::debug!("the MCP server does not tell of changes to its tools");
        };
        let signals = self.signals().clone();
        signals.set_listening(true);
        // The transport takes the notifications. This ends with the connection at the latest.
        tokio::spawn(async move {
            while let Ok(Some(_)) = subscription.next().await {}
            tokio::time::sleep(LISTEN_AGAIN_AFTER).await;
            signals.set_listening(false);
            signals.set_tools_changed(true);
        });
    }
}

async fn pages<T, Page>(
    what: &str,
    page: impl Fn(Option<String>) -> Page,
) -> Result<Vec<T>, ConnectError>
where
    Page: Future<Output = Result<(Vec<T>, Option<String>), ConnectError>>,
{
    let mut items = Vec::new();
    let mut cursor = None;
    for _ in 0..MAX_PAGES {
        let (more, next) = page(cursor).await?;
        items.extend(more);
        cursor = next.filter(|cursor| !cursor.is_empty());
        if items.len() > MAX_ITEMS {
            break;
        }
        if cursor.is_none() {
            return Ok(items);
        }
    }
    Err(ConnectError::new(format!(
        "its list of {what} does not end within {MAX_PAGES} pages and {MAX_ITEMS} {what}"
    )))
}
