//! Push notifications to callers' webhooks.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use crosstie_a2a::v0_3::Form;
use crosstie_a2a::{Error, StreamResponse, TaskPushNotificationConfig, Version};
use crosstie_engine::{Courier, Undelivered};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};

use crate::egress::Egress;

const TIMEOUT: Duration = Duration::from_secs(15);

/// Where the official SDKs send and expect the `token`.
const TOKEN_HEADER: &str = "x-a2a-notification-token";

/// The event's id, as in a stream. With it a receiver can drop a notification that comes twice.
const EVENT_HEADER: &str = "crosstie-event-id";

/// Calls webhooks.
pub struct Webhooks(pub Arc<Egress>);

#[async_trait]
impl Courier for Webhooks {
    async fn check(&self, webhook: &TaskPushNotificationConfig) -> Result<(), Error> {
        credentials(webhook)?;
        self.0
            .check(&webhook.url)
            .await
            .map_err(|refused| Error::invalid_field("url", refused))
    }

    async fn push(
        &self,
        webhook: &TaskPushNotificationConfig,
        seq: u64,
        event: &StreamResponse,
    ) -> Result<(), Undelivered> {
        // Not by its URL, which often holds a secret.
        let about = |what: &dyn std::fmt::Display| format!("webhook {:?}: {what}", webhook.id);
        let request = self.0.request(Method::POST, &webhook.url);
        let request = request
            .map_err(|refused| Undelivered::ForGood(about(&refused)))?
            .headers(credentials(webhook).map_err(|error| Undelivered::ForGood(about(&error)))?)
            .header(EVENT_HEADER, seq)
            .timeout(TIMEOUT);
        let request = match webhook.version {
            Version::V1_0 => request
                .header(CONTENT_TYPE, "application/a2a+json")
                .json(event),
            Version::V0_3 => request.json(&Form(event)),
        };
        match request.send().await.map(|response| response.status()) {
            Ok(status) if status.is_success() => Ok(()),
            // Sending the same again cannot help, and it would hold up the events behind it.
            Ok(status @ (StatusCode::GONE | StatusCode::PAYLOAD_TOO_LARGE)) => {
                Err(Undelivered::ForGood(about(&status)))
            }
            Ok(status) => Err(Undelivered::ForNow(about(&status))),
            Err(error) => {
                let error = error.without_url();
                let cause = std::iter::successors(error.source(), |cause| (*cause).source()).last();
                Err(Undelivered::ForNow(about(&cause.unwrap_or(&error))))
            }
        }
    }
}

fn credentials(webhook: &TaskPushNotificationConfig) -> Result<HeaderMap, Error> {
    let secret = |field, text: &str| {
        let mut value = HeaderValue::try_from(text.trim())
            .map_err(|_| Error::invalid_field(field, "cannot be sent in a header"))?;
        value.set_sensitive(true);
        Ok::<_, Error>(value)
    };
    let mut headers = HeaderMap::new();
    if !webhook.token.is_empty() {
        headers.insert(TOKEN_HEADER, secret("token", &webhook.token)?);
    }
    if let Some(authentication) = webhook
        .authentication
        .as_ref()
        .filter(|it| !it.credentials.is_empty())
    {
        if authentication.scheme.is_empty() {
            return Err(Error::invalid_field("authentication.scheme", "is required"));
        }
        let value = format!("{} {}", authentication.scheme, authentication.credentials);
        headers.insert(AUTHORIZATION, secret("authentication", &value)?);
    }
    Ok(headers)
}
