//! A program that is a web service.

use std::error::Error;
use std::sync::Arc;

use crosstie_engine::telemetry::Span;
use crosstie_engine::{CallError, Caller, Context};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, StatusCode};
use reqwest::{Client, redirect};
use tokio::sync::OnceCell;
use url::Url;

use super::calls::Setting;
use super::output::Output;
use super::request::Body;
use crate::agent::AgentSpec;
use crate::credentials::{Access, Credentials, Login, Unsent};
use crate::{Place, Problem, address, client};

const RESERVED_HEADERS: [&str; 6] = [
    "idempotency-key",
    "crosstie-mcp-url",
    "crosstie-mcp-token",
    "crosstie-mcp-link",
    "content-length",
    "transfer-encoding",
];
const BYTES: &str = "application/octet-stream";

/// Where a service is, and what it is told with each request.
#[derive(Clone)]
pub(super) struct Address {
    url: Url,
    headers: HeaderMap,
    access: Option<Arc<Access>>,
}

impl Address {
    pub(super) fn new(
        url: &str,
        spec: &AgentSpec,
        credentials: &Credentials,
        place: &Place,
    ) -> Result<Self, Problem> {
        let example = "http://127.0.0.1:8000/run";
        let url = address::url_at(url, example, &place.key("http"))?;
        Ok(Self {
            headers: address::plain_headers(&spec.headers, "Crosstie", &RESERVED_HEADERS, place)?,
            access: credentials.access(spec.credentials.as_deref(), &url, place)?,
            url,
        })
    }

    /// Adds the headers that it lacks and takes the credential, unless they are for another origin.
    pub(super) fn with_headers_of(self, other: &Self) -> Self {
        if self.url.origin() != other.url.origin() {
            return Self {
                access: None,
                ..self
            };
        }
        let mut headers = other.headers.clone();
        headers.extend(self.headers);
        Self {
            headers,
            access: other.access.clone(),
            ..self
        }
    }
}

pub(super) struct Http {
    address: Address,
    /// Made when first needed, since it reads the system's certificates.
    client: OnceCell<Client>,
}

impl Http {
    pub(super) fn new(address: Address) -> Self {
        let client = OnceCell::new();
        Self { address, client }
    }

    pub(super) fn login(&self, caller: &Caller) -> Option<Login> {
        Some(self.address.access.as_ref()?.login(&caller.id))
    }

    /// Says in the span of a run where it goes.
    pub(super) fn describe(&self, span: &mut Span) {
        let url = &self.address.url;
        span.server(url.host_str(), url.port_or_known_default());
    }

    /// Posts once, reads the reply to its end, and gives its media type.
    pub(super) async fn post(
        &self,
        name: &str,
        body: Body,
        settings: Vec<Setting>,
        login: Option<&Login>,
        task: &Context,
        output: &mut Output<'_>,
    ) -> Result<String, CallError> {
        let Address { url, headers, .. } = &self.address;
        let failed = |error| failure(name, error);
        let client = self.client.get_or_try_init(async || {
            (client::builder(url).redirect(redirect::Policy::none())).build()
        });
        let media_type = HeaderValue::try_from(body.media_type).ok();
        let media_type = media_type.filter(|media_type| !media_type.is_empty());
        let request = (client.await.map_err(failed)?.post(url.clone()))
            .header(
                CONTENT_TYPE,
                media_type.unwrap_or(HeaderValue::from_static(BYTES)),
            )
            .headers(headers.clone())
            .body(body.bytes);
        let request =
            (settings.into_iter()).fold(request, |it, set| it.header(set.header, set.value));
        let mut response = Login::send_unless_done(login, request, || task.subcalls_have_written())
            .await
            .map_err(|unsent| match unsent {
                Unsent::Credential(failure) => CallError::Unauthorized(failure),
                Unsent::Request(error) => failed(error),
            })?;
        judge(response.status())?;
        while let Some(piece) = response.chunk().await.map_err(failed)? {
            output.push(&piece)?;
        }
        let media_type = response.headers().get(CONTENT_TYPE);
        let media_type = media_type.and_then(|value| value.to_str().ok());
        Ok(media_type.unwrap_or(BYTES).to_owned())
    }
}

/// The body of an error reply is not read: it may hold a trace, or repeat our headers.
fn judge(status: StatusCode) -> Result<(), CallError> {
    let answered = || format!("it answered HTTP {status}");
    match status.as_u16() {
        200..300 => Ok(()),
        300..=399 => Err(CallError::Definite(format!(
            "{}, and no redirect is followed; put the final address in `http`",
            answered()
        ))),
        401 => Err(CallError::NotSent(answered())),
        // A gateway that gave up does not know what the service behind it did.
        502 | 504 => Err(CallError::Lost(answered())),
        _ => Err(CallError::Definite(answered())),
    }
}

fn failure(name: &str, error: reqwest::Error) -> CallError {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    let cause = causes.last().unwrap_or(&error);
    tracing::warn!(agent = name, "its request failed: {cause}");
    match error.is_connect() || error.is_builder() {
        true => CallError::NotSent("no connection could be made; the log says why".into()),
        false => CallError::Lost("the connection was lost".into()),
    }
}
