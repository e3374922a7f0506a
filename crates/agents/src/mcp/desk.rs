//! Before 2026 a server asks with a request of its own. This finds the call that it is about.
//!
//! Streamable HTTP mostly says so, and the other transports never do. A question must not reach
//! another caller's task, so it is held until only one call is left that can have asked it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rmcp::model::{ClientConfig, CustomRequest, CustomResult, ErrorCode, RequestId};
use rmcp::service::{InboundStreamOrigin, RequestContext};
use rmcp::{ClientHandler, ErrorData, RoleClient};
use serde_json::Value;
use tokio::sync::{OwnedMutexGuard, oneshot};

use super::elicitation::{self, Elicitation};
use super::flight::Flight;

/// How long the first call to a tool has the tool to itself, to show whether it asks.
const TRIAL: Duration = Duration::from_millis(250);

/// For how long a call that we have cancelled may still be behind a question.
const ECHO: Duration = Duration::from_secs(1);

const LOOK_EVERY: Duration = Duration::from_millis(10);
const MOST_HELD: usize = 1024;

type Answer = Result<Value, ErrorData>;

/// A question, and the way back.
pub(super) struct Asked {
    pub(super) elicitation: Elicitation,
    pub(super) answer: oneshot::Sender<Answer>,
}

#[derive(Default)]
pub(super) struct Desk {
    state: Mutex<State>,
    /// Calls to tools that ask take turns, so that their questions can be told apart. A call gives
    /// up its turn while its question is open.
    turn: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct State {
    calls: HashMap<RequestId, Arc<Flight>>,
    habits: HashMap<Arc<str>, Habit>,
    /// Each with the calls that may have asked it.
    held: Vec<(Asked, HashSet<RequestId>)>,
    cancelled_at: Option<Instant>,
}

#[derive(Clone, Copy)]
enum Habit {
    OnTrial(Instant),
    Quiet,
    Asks,
}

impl Desk {
    /// Waits until `tool` may be called, or be given an answer.
    pub(super) async fn take_turn(&self, tool: &Arc<str>) -> Option<OwnedMutexGuard<()>> {
        loop {
            let (habit, hears_echo) = self.state.lock().habit_of(tool);
            match habit {
                Some(Habit::Quiet) => return None,
                // Its question would be refused.
                _ if hears_echo => {}
                None => return None,
                Some(Habit::OnTrial(since)) if since.elapsed() < TRIAL => {}
                Some(Habit::OnTrial(_)) => return None,
                Some(Habit::Asks) => {
                    let turn = self.turn.clone().lock_owned().await;
                    if !self.state.lock().hears_echo() {
                        return Some(turn);
                    }
                }
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    pub(super) fn sent(&self, id: RequestId, flight: &Arc<Flight>) {
        let mut state = self.state.lock();
        // It may have been given up while it was queued.
        if !flight.is_withdrawn() {
            state.calls.insert(id, flight.clone());
        }
    }

    /// The server has answered a call, so no question that is still held is from that one.
    pub(super) fn answered(&self, id: &RequestId) {
        let mut state = self.state.lock();
        let Some(flight) = state.calls.remove(id) else {
            return;
        };
        if let Some(habit @ Habit::OnTrial(_)) =
            flight.tool().and_then(|it| state.habits.get_mut(it))
        {
            *habit = Habit::Quiet;
        }
        for (_, suspects) in &mut state.held {
            suspects.remove(id);
        }
        state.hand_out();
    }

    /// We no longer wait for a call. Whether a held question is from that one cannot be told now.
    pub(super) fn given_up(&self, id: &RequestId) {
        let mut state = self.state.lock();
        let Some(flight) = state.calls.remove(id) else {
            return;
        };
        if !flight.is_withdrawn() {
            state.cancelled_at = Some(Instant::now());
        }
        let orphans = state.held.extract_if(.., |(_, it)| it.contains(id));
        orphans.for_each(|(asked, _)| refuse(asked));
    }

    /// Takes a question as it arrives, and leaves in it what [`Handler`] waits for.
    pub(super) fn receive(&self, request: &mut CustomRequest) {
        let (answer, answered) = oneshot::channel();
        let pending = Pending(Arc::new(Mutex::new(Some(answered))));
        request.extensions.insert(pending);
        let elicitation = match Elicitation::read(&request.params.take().unwrap_or_default()) {
            Ok(elicitation) => elicitation,
            Err(what) => {
                let error = ErrorData::invalid_params(format!("this asks for {what}"), None);
                return drop(answer.send(Err(error)));
            }
        };
        let asked = Asked {
            elicitation,
            answer,
        };
        let mut state = self.state.lock();
        if let Some(InboundStreamOrigin::OutboundRequest(id)) = request.extensions.get() {
            return match state.calls.get(id) {
                Some(flight) => flight.ask(asked),
                None => refuse(asked),
            };
        }
        if state.hears_echo() || state.held.len() == MOST_HELD {
            return refuse(asked);
        }
        let working = state.calls.iter().filter(|(_, it)| !it.is_asking());
        let mut suspects: HashSet<_> = working.map(|(id, _)| id.clone()).collect();
        if suspects.is_empty() {
            suspects.extend(state.calls.keys().cloned());
        }
        state.held.push((asked, suspects));
        state.hand_out();
    }
}

impl State {
    fn hears_echo(&self) -> bool {
        self.cancelled_at.is_some_and(|at| at.elapsed() < ECHO)
    }

    /// The habit of `tool`, and whether there is an echo. Without either, its trial begins.
    fn habit_of(&mut self, tool: &Arc<str>) -> (Option<Habit>, bool) {
        let (habit, hears_echo) = (self.habits.get(tool).copied(), self.hears_echo());
        if habit.is_none() && !hears_echo {
            (self.habits).insert(tool.clone(), Habit::OnTrial(Instant::now()));
        }
        (habit, hears_echo)
    }

    fn hand_out(&mut self) {
        self.held.retain(|(asked, _)| !asked.answer.is_closed());
        while let Some(index) = self.held.iter().position(|(_, it)| it.len() <= 1) {
            let (asked, suspects) = self.held.remove(index);
            let Some(flight) = self.mark_asking(&suspects) else {
                refuse(asked);
                continue;
            };
            flight.ask(asked);
            for (_, others) in self.held.iter_mut().filter(|(_, it)| it.len() > 1) {
                others.retain(|id| !suspects.contains(id));
            }
        }
        if self.held.is_empty() {
            return;
        }
        // With as many questions as calls, no call is left whose end could settle anything.
        let suspects = self.held.iter().flat_map(|(_, suspects)| suspects);
        let suspects: HashSet<_> = suspects.cloned().collect();
        if self.held.len() >= suspects.len() {
            self.mark_asking(&suspects);
            self.held.drain(..).for_each(|(asked, _)| refuse(asked));
        }
    }

    /// Notes that the tools of these calls ask, and gives one of the calls.
    fn mark_asking(&mut self, ids: &HashSet<RequestId>) -> Option<Arc<Flight>> {
        let mut last = None;
        for flight in ids.iter().filter_map(|id| self.calls.get(id)) {
            let tool = flight.tool().cloned();
            self.habits.extend(tool.map(|tool| (tool, Habit::Asks)));
            last = Some(flight.clone());
        }
        last
    }
}

fn refuse(asked: Asked) {
    let why = "Crosstie cannot tell which call this question belongs to; make the call again";
    tracing::warn!("an MCP server's question was refused: {why}");
    drop(asked.answer.send(Err(ErrorData::internal_error(why, None))));
}

#[derive(Clone)]
struct Pending(Arc<Mutex<Option<oneshot::Receiver<Answer>>>>);

/// Answers a server's requests.
pub(super) struct Handler(pub(super) ClientConfig);

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        self.0.clone()
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<CustomResult, ErrorData> {
        let pending = context.extensions.get::<Pending>();
        let Some(answered) = pending.and_then(|pending| pending.0.lock().take()) else {
            let code = ErrorCode::METHOD_NOT_FOUND;
            return Err(ErrorData::new(code, request.method, None));
        };
        // Either the server has withdrawn its question, or the call has been given up.
        let answer = context.ct.run_until_cancelled(answered).await;
        let answer = answer.and_then(Result::ok);
        (answer.unwrap_or_else(|| Ok(elicitation::action("cancel")))).map(CustomResult)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn call(desk: &Desk, id: i64) -> Arc<Flight> {
        let flight = Arc::new(Flight::that_may_ask("tool".into()));
        desk.sent(RequestId::Number(id), &flight);
        flight
    }

    fn ask(desk: &Desk) -> oneshot::Receiver<Answer> {
        let params = json!({"message": "Who?", "requestedSchema": {}});
        let mut request = CustomRequest::new("", Some(params));
        desk.receive(&mut request);
        let pending = request.extensions.get::<Pending>().unwrap();
        pending.0.lock().take().unwrap()
    }

    #[test]
    fn a_question_is_held_until_one_call_is_left_that_can_have_asked_it() {
        let desk = Desk::default();
        let (first, second) = (call(&desk, 1), call(&desk, 2));
        let _answer = ask(&desk);
        let later = call(&desk, 3);
        assert!(!first.is_asking() && !second.is_asking());
        desk.answered(&RequestId::Number(1));
        assert!(second.is_asking() && !later.is_asking());
        let _answer = ask(&desk);
        assert!(later.is_asking());
    }

    #[test]
    fn questions_that_cannot_be_told_apart_reach_nobody() {
        let desk = Desk::default();
        let calls = [call(&desk, 1), call(&desk, 2)];
        for mut answer in [ask(&desk), ask(&desk)] {
            assert!(answer.try_recv().unwrap().is_err());
        }
        let mut answer = ask(&desk);
        desk.given_up(&RequestId::Number(1));
        assert!(answer.try_recv().unwrap().is_err());
        assert!(calls.iter().all(|call| !call.is_asking()));
    }
}
