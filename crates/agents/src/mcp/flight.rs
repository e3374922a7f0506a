//! Calls on their way: whether they have left, and where their progress goes.
//!
//! rmcp's errors do not say whether a request was sent, and it hands notifications to tasks that
//! run in any order. So a [`Flight`] travels with each call, and the transports keep it up to date.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::task::Poll;

use crosstie_engine::Change;
use futures::task::AtomicWaker;
use parking_lot::Mutex;
use rmcp::RoleClient;
use rmcp::model::{
    ClientJsonRpcMessage, GetExtensions, GetMeta, JsonRpcMessage, ProgressNotificationParam,
    ProgressToken, ServerJsonRpcMessage, ServerNotification, ServerRequest,
};
use rmcp::transport::Transport;

use super::desk::Asked;
use super::signals::Signals;
use super::verbatim;

/// A server that reports faster than we read loses its oldest reports.
const MAX_UNREAD_REPORTS: usize = 64;

/// One request.
#[derive(Default)]
pub(super) struct Flight {
    /// What is called, if the server may ask the user about it with a request of its own.
    tool: Option<Arc<str>>,
    /// Who would be asked.
    caller: String,
    state: Mutex<State>,
    waker: AtomicWaker,
}

#[derive(Default)]
struct State {
    stage: Stage,
    reports: VecDeque<String>,
    questions: VecDeque<Asked>,
    /// How many of its questions have no answer yet.
    open_questions: usize,
    has_asked: bool,
    too_large: bool,
}

/// What a server sends about a request before its reply.
pub(super) enum Word {
    Progress(String),
    Question(Asked),
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Queued,
    Sent,
    Withdrawn,
}

impl Flight {
    pub(super) fn that_may_ask(tool: Arc<str>, caller: &str) -> Self {
        Self {
            tool: Some(tool),
            caller: caller.to_owned(),
            ..Self::default()
        }
    }

    pub(super) fn tool(&self) -> Option<&Arc<str>> {
        self.tool.as_ref()
    }

    pub(super) fn caller(&self) -> &str {
        &self.caller
    }

    pub(super) fn has_asked(&self) -> bool {
        self.state.lock().has_asked
    }

    pub(super) fn ask(&self, asked: Asked) {
        let mut state = self.state.lock();
        state.has_asked = true;
        if state.questions.len() < MAX_UNREAD_REPORTS {
            state.questions.push_back(asked);
            state.open_questions += 1;
        }
        drop(state);
        self.waker.wake();
    }

    pub(super) fn is_asking(&self) -> bool {
        self.state.lock().open_questions > 0
    }

    /// Call it before the answer goes out, as another question may follow at once.
    pub(super) fn close_question(&self) {
        self.state.lock().open_questions -= 1;
    }

    /// The flight that a message belongs to.
    pub(super) fn of(message: &ClientJsonRpcMessage) -> Option<&Arc<Self>> {
        match message {
            JsonRpcMessage::Request(request) => request.request.extensions().get(),
            _ => None,
        }
    }

    /// A transport asks this before the first byte. On `false` it must not send the request.
    pub(super) fn depart(&self) -> bool {
        self.leave_queue(Stage::Sent) == Stage::Sent
    }

    /// Whether the request has not left, in which case it now never will.
    pub(super) fn withdraw(&self) -> bool {
        self.leave_queue(Stage::Withdrawn) == Stage::Withdrawn
    }

    /// A transport found that no byte of the request went out after all.
    pub(super) fn turn_back(&self) {
        self.state.lock().stage = Stage::Withdrawn;
    }

    fn leave_queue(&self, next: Stage) -> Stage {
        let stage = &mut self.state.lock().stage;
        if *stage == Stage::Queued {
            *stage = next;
        }
        *stage
    }

    /// A transport dropped the reply for its size.
    pub(super) fn set_too_large(&self) {
        self.state.lock().too_large = true;
    }

    pub(super) fn is_withdrawn(&self) -> bool {
        self.state.lock().stage == Stage::Withdrawn
    }

    pub(super) fn is_too_large(&self) -> bool {
        self.state.lock().too_large
    }

    fn report(&self, text: String) {
        let mut state = self.state.lock();
        if state.reports.len() == MAX_UNREAD_REPORTS {
            state.reports.pop_front();
        }
        state.reports.push_back(text);
        drop(state);
        self.waker.wake();
    }

    /// The next progress message, in the order in which they came, or else the next question.
    pub(super) async fn next_word(&self, takes_question: bool) -> Word {
        std::future::poll_fn(|context| {
            self.waker.register(context.waker());
            let mut state = self.state.lock();
            let next = match state.reports.pop_front() {
                None if takes_question => state.questions.pop_front().map(Word::Question),
                report => report.map(Word::Progress),
            };
            next.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

/// A transport whose notifications are dealt with as they arrive, so before the reply behind them.
pub(super) struct Tracked<T> {
    inner: T,
    signals: Arc<Signals>,
    flights: HashMap<ProgressToken, std::sync::Weak<Flight>>,
    /// The size at which finished flights are next cleared out.
    sweep_at: usize,
}

impl<T> Tracked<T> {
    pub(super) fn new(inner: T, signals: Arc<Signals>) -> Self {
        Self {
            inner,
            signals,
            flights: HashMap::new(),
            sweep_at: 0,
        }
    }

    fn tell_desk(&self, message: &mut ServerJsonRpcMessage) {
        let desk = &self.signals.desk;
        match message {
            JsonRpcMessage::Response(response) => desk.answered(&response.id, false),
            JsonRpcMessage::Error(error) => error.id.iter().for_each(|id| desk.answered(id, true)),
            JsonRpcMessage::Request(request) => match &mut request.request {
                ServerRequest::CustomRequest(custom) if custom.method == verbatim::QUESTION => {
                    desk.receive(custom);
                }
                _ => {}
            },
            JsonRpcMessage::Notification(_) => {}
        }
    }

    fn report(&self, progress: ProgressNotificationParam) {
        let flight = self.flights.get(&progress.progress_token);
        let Some(flight) = flight.and_then(std::sync::Weak::upgrade) else {
            return;
        };
        let message = progress.message.filter(|message| !message.is_empty());
        flight.report(message.unwrap_or_else(|| match progress.total {
            Some(total) => format!("{} of {total}", progress.progress),
            None => format!("{} done", progress.progress),
        }));
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Tracked<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send + 'static {
        if let Some(flight) = Flight::of(&message)
            && let JsonRpcMessage::Request(request) = &message
            && let Some(token) = request.request.get_meta().get_progress_token()
        {
            if self.flights.len() >= self.sweep_at {
                self.flights.retain(|_, flight| flight.strong_count() > 0);
                self.sweep_at = 2 * self.flights.len() + 256;
            }
            self.flights.insert(token, Arc::downgrade(flight));
            if flight.tool.is_some() {
                self.signals.desk.sent(request.id.clone(), flight);
            }
        }
        self.inner.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let notification = match self.inner.receive().await {
                Some(JsonRpcMessage::Notification(message)) => message.notification,
                Some(mut message) => {
                    self.tell_desk(&mut message);
                    return Some(message);
                }
                None => {
                    self.signals.set_broken();
                    return None;
                }
            };
            match notification {
                ServerNotification::ProgressNotification(progress) => self.report(progress.params),
                ServerNotification::ToolListChangedNotification(_) => {
                    self.signals.set_tools_changed(true);
                    self.signals.changes.tell(Change::Tools);
                }
                ServerNotification::PromptListChangedNotification(_) => {
                    self.signals.changes.tell(Change::Prompts);
                }
                ServerNotification::ResourceListChangedNotification(_) => {
                    self.signals.changes.tell(Change::Resources);
                }
                ServerNotification::ResourceUpdatedNotification(updated) => {
                    let change = Change::Resource(updated.params.uri);
                    self.signals.changes.tell(change);
                }
                ServerNotification::CustomNotification(custom)
                    if custom.method == "notifications/elicitation/complete" =>
                {
                    self.signals.note_visit(custom.params);
                }
                other => return Some(JsonRpcMessage::notification(other)),
            }
        }
    }

    async fn close(&mut self) -> Result<(), Self::Error> {
        self.inner.close().await
    }
}
