//! One live connection to a server, and single requests on it.

use std::sync::Arc;

use crosstie_engine::Context;
use futures::future::{Fuse, FusedFuture, FutureExt};
use parking_lot::Mutex;
use rmcp::model::{
    ClientRequest, CustomRequest, ErrorCode, GetExtensions, PingRequest, ProtocolVersion,
    RequestId, RequestMetaObject, ServerCapabilities, ServerResult,
};
use rmcp::service::{PeerRequestOptions, RequestHandle, RunningService};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::Value;

use super::desk::{Asked, Handler, Turn};
use super::elicitation::{Elicitation, Interviewer, action};
use super::failure::{ConnectError, Failure, http_fault};
use super::flight::{Flight, Word};
use super::http::Fault;
use super::signals::Signals;

const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";

pub(super) type Service = RunningService<RoleClient, Handler>;

/// A request whose result we read ourselves.
pub(super) fn request(method: &str, params: Value) -> ClientRequest {
    CustomRequest::new(method, Some(params)).into()
}

/// Closed when dropped.
pub(super) struct Connection {
    peer: Peer<RoleClient>,
    service: Mutex<Option<Service>>,
    signals: Arc<Signals>,
    pub(super) reply_limit: usize,
    is_legacy: bool,
    pub(super) is_sse: bool,
}

impl Connection {
    pub(super) fn new(
        service: Service,
        signals: Arc<Signals>,
        reply_limit: usize,
        is_sse: bool,
    ) -> Self {
        let info = service.peer().peer_info();
        Self {
            is_legacy: info.is_none_or(|it| it.protocol_version < ProtocolVersion::V_2026_07_28),
            is_sse,
            peer: service.peer().clone(),
            service: Mutex::new(Some(service)),
            signals,
            reply_limit,
        }
    }

    pub(super) fn signals(&self) -> &Arc<Signals> {
        &self.signals
    }

    pub(super) fn peer(&self) -> &Peer<RoleClient> {
        &self.peer
    }

    /// Whether it speaks a revision from before 2026.
    pub(super) fn is_legacy(&self) -> bool {
        self.is_legacy
    }

    /// What the server says that it has.
    pub(super) fn offers(&self) -> ServerCapabilities {
        let info = self.peer.peer_info();
        info.map(|info| info.capabilities.clone())
            .unwrap_or_default()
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

    /// Sends a request exactly once. Dropping the future cancels it. The `interviewer`'s task gets
    /// its progress and its questions.
    pub(super) async fn request(
        &self,
        mut request: ClientRequest,
        interviewer: Option<Interviewer<'_>>,
    ) -> Result<ServerResult, Failure> {
        let asked = interviewer.filter(|_| self.is_legacy).map(|it| it.task);
        let (flight, turn) = match asked {
            Some(task) => Box::pin(self.admit(&request, task)).await?,
            None => (Flight::default(), None),
        };
        let flight = Arc::new(flight);
        request.extensions_mut().insert(flight.clone());
        match self.exchange(request, &flight, turn, interviewer).await {
            Ok(result) => Ok(result),
            Err(error) => Err(self.explain(error, &flight).await),
        }
    }

    /// Waits until a request may be sent about which an older server may ask the caller of `task`.
    async fn admit(
        &self,
        request: &ClientRequest,
        task: &Context,
    ) -> Result<(Flight, Turn), Failure> {
        let tool: Arc<str> = match request {
            ClientRequest::CallToolRequest(call) => (*call.params.name).into(),
            other => other.method().into(),
        };
        let caller = &task.caller().id;
        let on_wait = || task.status("Waiting until the MCP server is done with another caller");
        let turn = self.signals.desk.admit(&tool, caller, on_wait).await;
        let turn = turn.map_err(|why| Failure::Unreachable(ConnectError::new(why.to_string())))?;
        Ok((Flight::that_may_ask(tool, caller), turn))
    }

    async fn exchange(
        &self,
        request: ClientRequest,
        flight: &Flight,
        mut turn: Turn,
        interviewer: Option<Interviewer<'_>>,
    ) -> Result<ServerResult, ServiceError> {
        let mut options = PeerRequestOptions::no_options();
        let relayed = interviewer.and_then(|it| it.relay?.capabilities.as_ref());
        if let Some(capabilities) = relayed.filter(|_| !self.is_legacy) {
            let meta = options.meta.insert(RequestMetaObject::default());
            meta.insert(CAPABILITIES_KEY.into(), capabilities.clone());
        }
        let handle = self.peer.send_cancellable_request(request, options).await?;
        let mut unanswered = Unanswered {
            id: handle.id.clone(),
            handle: None,
            flight,
            signals: &self.signals,
        };
        let handle = unanswered.handle.insert(handle);
        let progress = |text: String| interviewer.into_iter().for_each(|it| it.task.status(&text));
        let mut answering = Fuse::terminated();
        let reply = loop {
            tokio::select! {
                biased;
                word = flight.next_word(answering.is_terminated()) => match (word, interviewer) {
                    (Word::Progress(text), _) => progress(text),
                    (Word::Question(asked), Some(interviewer)) => {
                        drop(turn.take());
                        answering = self.answer(asked, flight, interviewer).boxed().fuse();
                    }
                    (Word::Question(_), None) => {}
                },
                reply = &mut handle.rx => break reply,
                next = &mut answering => turn = next,
            }
        };
        unanswered.handle = None;
        // A report and the reply may both have come between the two polls.
        while let Some(Word::Progress(text)) = flight.next_word(false).now_or_never() {
            progress(text);
        }
        reply.unwrap_or(Err(ServiceError::TransportClosed))
    }

    /// Answers a question, unless the server withdraws it. Gives the call's new turn.
    async fn answer(
        &self,
        mut asked: Asked,
        flight: &Flight,
        interviewer: Interviewer<'_>,
    ) -> Turn {
        let answered = tokio::select! {
            biased;
            () = asked.answer.closed() => None,
            answer = self.put(&asked.elicitation, interviewer) => Some(answer),
        };
        let turn = match flight.tool().filter(|_| answered.is_some()) {
            Some(tool) => self.signals.desk.take_turn(tool).await,
            None => None,
        };
        flight.close_question();
        drop(answered.map(|answer| asked.answer.send(Ok(answer))));
        turn
    }

    /// Puts a question. The server's word that the user has followed its link answers it too.
    pub(super) async fn put(&self, question: &Elicitation, interviewer: Interviewer<'_>) -> Value {
        tokio::select! {
            biased;
            answer = interviewer.put_one(question) => answer,
            () = self.signals.visit_to(question.id()) => action("accept"),
        }
    }

    /// Says what became of a request that got no result.
    async fn explain(&self, error: ServiceError, flight: &Flight) -> Failure {
        if flight.is_too_large() || matches!(error, ServiceError::ResponseTooLarge { .. }) {
            return Failure::TooLarge(self.reply_limit);
        }
        let fault = match &error {
            ServiceError::McpError(error) => return error.clone().into(),
            ServiceError::TransportSend(error) => http_fault(error),
            _ => None,
        };
        match fault {
            Some(fault) if fault.reached_no_tool() => Failure::Unreachable(fault.into()),
            // Since 2026 these come with the statuses that a stranger gets.
            Some(Fault::Status {
                error: Some(error), ..
            }) if !self.is_legacy && is_about_the_request(error.code) => error.clone().into(),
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
            None if self.signals.is_flooded() => Failure::Lost(ConnectError::new(format!(
                "its server wrote without end, far past the limit of {} bytes (`limits.reply`), \
                 and was stopped",
                self.reply_limit
            ))),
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

fn is_about_the_request(code: ErrorCode) -> bool {
    [
        ErrorCode::INVALID_PARAMS,
        ErrorCode::METHOD_NOT_FOUND,
        ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
    ]
    .contains(&code)
}

/// Cancels a request when nobody waits for it any more.
struct Unanswered<'a> {
    id: RequestId,
    handle: Option<RequestHandle<RoleClient>>,
    flight: &'a Flight,
    signals: &'a Signals,
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        if let Some(handle) = self.handle.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            self.flight.withdraw();
            runtime.spawn(handle.cancel(Some("canceled or timed out".into())));
        }
        if self.flight.tool().is_some() {
            self.signals.desk.given_up(&self.id);
        }
    }
}
