//! MCP over the HTTP+SSE transport of 2024: one stream from the server, and a POST for each
//! message to it.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use url::Url;

use super::flight::Flight;
use super::http::{Client, Error, Fault, Headers};
use super::stdio;

/// A server names its address for messages at once. One that does not speaks something else.
const GREETING_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct EventStream {
    client: Client,
    headers: Headers,
    post_to: Arc<str>,
    events: BoxedSseResponse,
}

impl EventStream {
    pub(super) async fn open(client: Client, url: &Url, headers: &Headers) -> Result<Self, Fault> {
        let response = client.get(url.as_str(), headers.clone()).await?;
        let base = response.url().clone();
        let mut events = client.events(response, None);
        let greeting = async {
            while let Some(Ok(event)) = events.next().await {
                if event.event.as_deref() == Some("endpoint") {
                    return base.join(event.data?.trim()).ok();
                }
            }
            None
        };
        let post_to = tokio::time::timeout(GREETING_TIMEOUT, greeting).await;
        let post_to = post_to.ok().flatten().ok_or(Fault::Unreadable)?;
        if post_to.origin() != url.origin() {
            return Err(Fault::Elsewhere);
        }
        Ok(Self {
            client,
            headers: headers.clone(),
            post_to: post_to.as_str().into(),
            events,
        })
    }
}

impl Transport<RoleClient> for EventStream {
    type Error = Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Error>> + Send + 'static {
        let (client, headers) = (self.client.clone(), self.headers.clone());
        let post_to = self.post_to.clone();
        async move {
            match client.deliver(&post_to, &message, None, headers).await {
                Ok(_) => Ok(()),
                // The stream is the session, so this server has been restarted.
                Err(Fault::Status { status, .. }) if status == 404 => {
                    Flight::of(&message).inspect(|flight| flight.turn_back());
                    Err(Error::Client(Fault::Withdrawn))
                }
                Err(fault) => Err(Error::Client(fault)),
            }
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let event = self.events.next().await?.ok()?;
            let is_message = event.event.as_deref().is_none_or(|it| it == "message");
            let data = event.data.filter(|_| is_message);
            if let Some(message) = data.and_then(|data| stdio::parse(data.as_bytes())) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), Error> {
        self.events = futures::stream::empty().boxed();
        Ok(())
    }
}
