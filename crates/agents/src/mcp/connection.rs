//! One live connection to a server: the handshake, and single requests.

use std::sync::Arc;

use futures::FutureExt;
use parking_lot::Mutex;
use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientRequest, GetExtensions, Implementation,
    ListToolsRequest, PaginatedRequestParams, PingRequest, ProtocolVersion, ServerResult, Tool,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, PeerRequestOptions,
    RequestHandle, RunningService,
};
use rmcp::transport::Transport;
use rmcp::{Peer, RoleClient, ServiceError};

use super::endpoint::Endpoint;
use super::failure::{ConnectError, Failure, http_fault};
use super::flight::{Flight, Signals, Tracked};
use super::http::{self, Fault};
use super::stdio::Stdio;

/// A list of tools ends here at the latest: a server's cursors may go round in circles.
const MAX_PAGES: usize = 1_000;
const MAX_TOOLS: usize = 10_000;

type Service = RunningService<RoleClient, ClientConfig>;

/// Closed when dropped.
pub(super) struct Connection {
    peer: Peer<RoleClient>,
    service: Mutex<Option<Service>>,
    signals: Arc<Signals>,
    reply_limit: usize,
}

impl Connection {
    /// Starts or reaches the server, and agrees on a revision of the protocol.
    pub(super) async fn open(
        server: &str,
        endpoint: &Endpoint,
        reply_limit: usize,
    ) -> Result<Self, ConnectError> {
        let newest_first = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: None,
        };
        match Self::open_as(server, endpoint, reply_limit, newest_first).await? {
            Ok(connection) => Ok(connection),
            Err(error) if may_be_the_probe(&error) => {
                tracing::debug!(server, %error, "trying again without server/discover");
                let legacy = ClientLifecycleMode::Initialize;
                Ok(Self::open_as(server, endpoint, reply_limit, legacy).await??)
            }
            Err(error) => Err(error.into()),
        }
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
            } => {
                let transport = http::transport(url, headers, login.clone(), reply_limit)?;
                handshake(transport, &signals, mode).await
            }
        };
        Ok(service.map(|service| Self {
            peer: service.peer().clone(),
            service: Mutex::new(Some(service)),
            signals,
            reply_limit,
        }))
    }

    pub(super) fn signals(&self) -> &Signals {
        &self.signals
    }

    /// The revision that was agreed on.
    pub(super) fn version(&self) -> String {
        let info = self.peer.peer_info();
        info.map(|info| info.protocol_version.to_string())
            .unwrap_or_default()
    }

    /// What the server calls itself.
    pub(super) fn server_name(&self) -> String {
        let info = self.peer.peer_info();
        let server = info.as_ref().and_then(|info| info.server_info.as_ref());
        server.map(|server| server.name.clone()).unwrap_or_default()
    }

    /// What the server says about using it.
    pub(super) fn instructions(&self) -> String {
        let info = self.peer.peer_info();
        info.and_then(|info| info.instructions.clone())
            .unwrap_or_default()
    }

    /// Reads every page of the server's tools.
    pub(super) async fn list_tools(&self) -> Result<Vec<Tool>, ConnectError> {
        let mut tools = Vec::new();
        let mut cursor = None;
        for _ in 0..MAX_PAGES {
            let params = PaginatedRequestParams::default().with_cursor(cursor);
            let request = ListToolsRequest::with_param(params).into();
            let page = match self.request(request, |_| {}).await {
                Ok(ServerResult::ListToolsResult(page)) => page,
                Ok(_) => return Err(ConnectError::new("its list of tools is not valid MCP")),
                Err(failure) => return Err(failure.into()),
            };
            tools.extend(page.tools);
            cursor = page.next_cursor.filter(|cursor| !cursor.is_empty());
            if tools.len() > MAX_TOOLS {
                break;
            }
            if cursor.is_none() {
                return Ok(tools);
            }
        }
        Err(ConnectError::new(format!(
            "its list of tools does not end within {MAX_PAGES} pages and {MAX_TOOLS} tools"
        )))
    }

    /// Sends a request exactly once. Dropping the future cancels it.
    pub(super) async fn request(
        &self,
        mut request: ClientRequest,
        progress: impl Fn(String),
    ) -> Result<ServerResult, Failure> {
        let flight = Arc::<Flight>::default();
        request.extensions_mut().insert(flight.clone());
        match self.exchange(request, &flight, progress).await {
            Ok(result) => Ok(result),
            Err(error) => Err(self.explain(error, &flight).await),
        }
    }

    async fn exchange(
        &self,
        request: ClientRequest,
        flight: &Flight,
        progress: impl Fn(String),
    ) -> Result<ServerResult, ServiceError> {
        let options = PeerRequestOptions::no_options();
        let handle = self.peer.send_cancellable_request(request, options).await?;
        let mut unanswered = Unanswered {
            handle: None,
            flight,
        };
        let handle = unanswered.handle.insert(handle);
        let reply = loop {
            tokio::select! {
                biased;
                report = flight.next_report() => progress(report),
                reply = &mut handle.rx => break reply,
            }
        };
        unanswered.handle = None;
        // A report and the reply may both have come between the two polls.
        while let Some(report) = flight.next_report().now_or_never() {
            progress(report);
        }
        reply.unwrap_or(Err(ServiceError::TransportClosed))
    }

    /// Says what became of a request that got no result.
    async fn explain(&self, error: ServiceError, flight: &Flight) -> Failure {
        if flight.is_too_large() || matches!(error, ServiceError::ResponseTooLarge { .. }) {
            return Failure::TooLarge(self.reply_limit);
        }
        let fault = match &error {
            ServiceError::McpError(error) => return Failure::Refused(error.message.to_string()),
            ServiceError::TransportSend(error) => http_fault(error),
            _ => None,
        };
        match fault {
            Some(fault) if fault.reached_no_tool() => Failure::Unreachable(fault.into()),
            Some(fault @ Fault::Status { had_session, .. }) if fault.may_be_a_stranger() => {
                if *had_session && !self.session_is_gone().await {
                    return fault.into();
                }
                // Without a session, the server may have been replaced by one of another revision.
                self.signals.set_broken();
                if *had_session {
                    Failure::Stale
                } else {
                    fault.into()
                }
            }
            _ if flight.withdraw() => {
                self.signals.set_broken();
                Failure::Stale
            }
            Some(fault) => fault.into(),
            None => Failure::Lost(ConnectError::new("the connection ended before the reply")),
        }
    }

    /// Servers answer an unknown session with 404 or 400, but a call that ran can get those too.
    /// If a ping is turned away as well, it was the session, and the call never reached its tool.
    async fn session_is_gone(&self) -> bool {
        match self.peer.send_request(PingRequest::default().into()).await {
            Err(ServiceError::TransportSend(error)) => {
                http_fault(&error).is_some_and(Fault::may_be_a_stranger)
            }
            _ => false,
        }
    }

    /// Ends the session or the process, and waits for that.
    pub(super) async fn close(&self) {
        self.signals.set_broken();
        let service = self.service.lock().take();
        if let Some(service) = service {
            let _ = service.cancel().await;
        }
    }
}

async fn handshake(
    transport: impl Transport<RoleClient> + 'static,
    signals: &Arc<Signals>,
    mode: ClientLifecycleMode,
) -> Result<Service, ClientInitializeError> {
    let us = Implementation::new("crosstie", env!("CARGO_PKG_VERSION"));
    ClientConfig::new(ClientCapabilities::default(), us)
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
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

/// Cancels a request when nobody waits for it any more.
struct Unanswered<'a> {
    handle: Option<RequestHandle<RoleClient>>,
    flight: &'a Flight,
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        if let Some(handle) = self.handle.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            self.flight.withdraw();
            runtime.spawn(handle.cancel(Some("canceled or timed out".into())));
        }
    }
}
