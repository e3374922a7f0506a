//! Finding the transport and the revision that a server speaks.

use std::sync::Arc;

use rmcp::RoleClient;
use rmcp::model::{ClientConfig, Implementation, ProtocolVersion, TASKS_EXTENSION_ID};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::Transport;
use serde_json::json;

use super::connection::{Connection, Service};
use super::desk::Handler;
use super::endpoint::Endpoint;
use super::failure::{ConnectError, http_fault};
use super::flight::Tracked;
use super::http::{self, Client, Fault};
use super::signals::Signals;
use super::sse::EventStream;
use super::stdio::Stdio;

impl Connection {
    /// Starts or reaches the server, and agrees on a revision of the protocol.
    pub(super) async fn open(
        server: &str,
        endpoint: &Endpoint,
        reply_limit: usize,
        wants_legacy: bool,
    ) -> Result<Self, ConnectError> {
        let newest_first = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: None,
        };
        let open_as = |endpoint, mode| Self::open_as(server, endpoint, reply_limit, mode);
        let legacy = || ClientLifecycleMode::Initialize;
        if wants_legacy || endpoint.is_sse() {
            return Ok(open_as(endpoint, legacy()).await??);
        }
        let mut opened = open_as(endpoint, newest_first).await?;
        if let Some(error) = opened.as_ref().err().filter(|it| may_be_the_probe(it)) {
            tracing::debug!(server, %error, "trying again without server/discover");
            opened = open_as(endpoint, legacy()).await?;
        }
        // Many files give the address of the older transport without saying so.
        if opened.as_ref().is_err_and(takes_no_post)
            && let sse = endpoint.clone().over_sse()
            && let Ok(Ok(connection)) = Self::open_as(server, &sse, reply_limit, legacy()).await
        {
            return Ok(connection);
        }
        Ok(opened?)
    }

    /// The outer error is from before the handshake.
    async fn open_as(
        server: &str,
        endpoint: &Endpoint,
        reply_limit: usize,
        mode: ClientLifecycleMode,
    ) -> Result<Result<Self, ClientInitializeError>, ConnectError> {
        let signals = Arc::<Signals>::default();
        let service = match endpoint {
            Endpoint::Stdio(program) => {
                let transport = Stdio::start(server, program, reply_limit, signals.clone())?;
                handshake(transport, &signals, mode).await
            }
            Endpoint::Http {
                url,
                headers,
                login,
                is_sse,
            } => {
                let client = Client::new(url, login.clone(), reply_limit)?;
                match is_sse {
                    true => {
                        let transport = EventStream::open(client, url, headers).await?;
                        handshake(transport, &signals, mode).await
                    }
                    false => handshake(http::transport(client, url, headers), &signals, mode).await,
                }
            }
        };
        Ok(service.map(|it| Self::new(it, signals, reply_limit, endpoint.is_sse())))
    }
}

async fn handshake(
    transport: impl Transport<RoleClient> + 'static,
    signals: &Arc<Signals>,
    mode: ClientLifecycleMode,
) -> Result<Service, ClientInitializeError> {
    let us = Implementation::new("crosstie", env!("CARGO_PKG_VERSION"));
    let capabilities = serde_json::from_value(json!({
        "elicitation": {"form": {}, "url": {}},
        "extensions": {TASKS_EXTENSION_ID: {}},
    }));
    let config = ClientConfig::new(capabilities.unwrap_or_default(), us);
    Handler(config.with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE))
        .serve_with_lifecycle(Tracked::new(transport, signals.clone()), mode)
        .await
}

/// Some older servers exit or answer 500 when the first thing that they hear is not `initialize`.
fn may_be_the_probe(error: &ClientInitializeError) -> bool {
    let ClientInitializeError::TransportError { error, .. } = error else {
        return true;
    };
    match http_fault(error) {
        Some(fault) if fault.reached_no_tool() => false,
        Some(Fault::Status { status, .. }) => status.is_server_error(),
        _ => true,
    }
}

/// Whether this is how a server of the older HTTP transport turns down a POST to its stream.
fn takes_no_post(error: &ClientInitializeError) -> bool {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => takes_no_post(fallback),
        ClientInitializeError::TransportError { error, .. } => matches!(
            http_fault(error),
            Some(Fault::Status { status, .. }) if matches!(status.as_u16(), 400 | 404 | 405)
        ),
        _ => false,
    }
}
