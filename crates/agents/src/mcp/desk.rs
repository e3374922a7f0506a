//! Before 2026 a server asks with a request of its own. This finds the call that it is about.
//!
//! Streamable HTTP mostly says so, and the other transports never do. A question must not reach
//! another caller's task, so it is held until only one call is left that can have asked it. Only
//! among one caller's calls is it assumed that each asks one thing at a time, and heeds a cancel.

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

/// For how long a cancelled call without a reply keeps questions from other callers. Most servers
/// never reply to one, so there has to be an end.
const GHOST_LIFE: Duration = Duration::from_secs(10 * 60);

/// How long a question is held between callers. Later its server may have stopped waiting for it
/// without a word, so that the end of a call proves nothing.
const LONGEST_HOLD: Duration = Duration::from_secs(25);

/// How long a call waits for other callers' calls before it is turned away.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

const LOOK_EVERY: Duration = Duration::from_millis(10);
const MOST_HELD: usize = 1024;

type Answer = Result<Value, ErrorData>;
type Calls = HashMap<RequestId, Arc<Flight>>;

/// A question, and the way back.
pub(super) struct Asked {
    pub(super) elicitation: Elicitation,
    pub(super) answer: oneshot::Sender<Answer>,
}

#[derive(Default)]
pub(super) struct Desk {
    state: Arc<Mutex<State>>,
    /// Calls to tools that ask take turns, so that their questions can be told apart. A call gives
    /// up its turn while its question is open.
    turn: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct State {
    calls: Calls,
    habits: HashMap<Arc<str>, Habit>,
    held: Vec<Held>,
    cancelled_at: Option<Instant>,
    /// The calls that we have given up and the server may not have: whose they were, and when.
    ghosts: HashMap<RequestId, (String, Instant)>,
    /// The number of ghosts at which the old ones are next cleared out.
    sweep_at: usize,
}

struct Held {
    asked: Asked,
    since: Instant,
    /// The calls that may have asked it.
    suspects: HashSet<RequestId>,
    /// The calls that had another question open.
    busy: HashSet<RequestId>,
}

/// A call was not sent, as its questions could not have been told from another caller's.
#[derive(Debug, thiserror::Error)]
#[error(
    "it does not say which call a question belongs to, and another caller's call may still ask \
     one; make the call again later"
)]
pub(super) struct Occupied;

pub(super) type Turn = Option<OwnedMutexGuard<()>>;

#[derive(Clone, Copy)]
enum Habit {
    OnTrial(Instant),
    Quiet,
    Asks,
}

impl Desk {
    /// Waits until `caller` may call `tool`. Calls `on_wait` if other callers are in the way.
    pub(super) async fn admit(
        &self,
        tool: &Arc<str>,
        caller: &str,
        on_wait: impl Fn(),
    ) -> Result<Turn, Occupied> {
        let mut since = None;
        loop {
            let turn = self.take_turn(tool).await;
            if turn.is_none() || !self.state.lock().is_occupied_for(caller) {
                return Ok(turn);
            }
            drop(turn);
            let since = since.get_or_insert_with(|| {
                on_wait();
                Instant::now()
            });
            if since.elapsed() >= LONGEST_WAIT {
                return Err(Occupied);
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    /// Waits until it is the turn of `tool` to be called, or to be given an answer.
    pub(super) async fn take_turn(&self, tool: &Arc<str>) -> Turn {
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

    /// The server has answered a call, so no question that is still held is from that one, unless
    /// it has left one behind. That is feared of a call that has asked or failed.
    pub(super) fn answered(&self, id: &RequestId, has_failed: bool) {
        let mut state = self.state.lock();
        state.ghosts.remove(id);
        if has_failed || state.calls.get(id).is_some_and(|it| it.has_asked()) {
            state.refuse_between_callers(|held| held.suspects.contains(id));
        }
        let Some(flight) = state.calls.remove(id) else {
            return;
        };
        if let Some(habit @ Habit::OnTrial(_)) =
            flight.tool().and_then(|it| state.habits.get_mut(it))
        {
            *habit = Habit::Quiet;
        }
        for held in &mut state.held {
            held.suspects.remove(id);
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
            state.add_ghost(id, flight.caller());
        }
        let orphans = state.held.extract_if(.., |it| it.suspects.contains(id));
        orphans.for_each(|held| refuse(held.asked));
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
        let callers: HashSet<_> = state.calls.values().map(|it| it.caller()).collect();
        let is_haunted = callers.into_iter().any(|it| state.is_haunted_for(it));
        if is_haunted || state.hears_echo() || state.held.len() == MOST_HELD {
            return refuse(asked);
        }
        let busy = state.calls.iter().filter(|(_, it)| it.is_asking());
        let held = Held {
            asked,
            since: Instant::now(),
            suspects: state.calls.keys().cloned().collect(),
            busy: busy.map(|(id, _)| id.clone()).collect(),
        };
        if held.is_between_callers(&state.calls) {
            self.limit_hold();
        }
        state.held.push(held);
        state.hand_out();
    }

    fn limit_hold(&self) {
        let state = self.state.clone();
        tokio::spawn(async move {
            tokio::time::sleep(LONGEST_HOLD).await;
            let mut state = state.lock();
            state.refuse_between_callers(|held| held.since.elapsed() >= LONGEST_HOLD);
        });
    }
}

impl Held {
    fn is_between_callers(&self, calls: &Calls) -> bool {
        let suspects = self.suspects.iter().filter_map(|id| calls.get(id));
        let mut callers = suspects.map(|it| it.caller());
        let first = callers.next();
        callers.any(|it| Some(it) != first)
    }

    /// Among one caller's calls, rules out those that have another question open.
    fn narrow(&mut self, calls: &Calls) {
        if !self.is_between_callers(calls) && !self.suspects.is_subset(&self.busy) {
            self.suspects.retain(|id| !self.busy.contains(id));
        }
    }
}

impl State {
    fn add_ghost(&mut self, id: &RequestId, caller: &str) {
        if self.ghosts.len() >= self.sweep_at {
            self.ghosts.retain(|_, (_, at)| at.elapsed() < GHOST_LIFE);
            self.sweep_at = 2 * self.ghosts.len() + 16;
        }
        let now = Instant::now();
        self.cancelled_at = Some(now);
        self.ghosts.insert(id.clone(), (caller.to_owned(), now));
    }

    /// Whether a given-up call of someone else may still ask.
    fn is_haunted_for(&self, caller: &str) -> bool {
        (self.ghosts.values()).any(|(owner, at)| owner != caller && at.elapsed() < GHOST_LIFE)
    }

    /// Whether someone else has a call that would be suspected of this caller's questions for long.
    fn is_occupied_for(&self, caller: &str) -> bool {
        let mut others = self.calls.values().filter(|it| it.caller() != caller);
        others.any(|it| it.has_asked()) || self.is_haunted_for(caller)
    }

    fn refuse_between_callers(&mut self, is_lost: impl Fn(&Held) -> bool) {
        let lost = |it: &mut Held| is_lost(it) && it.is_between_callers(&self.calls);
        for held in self.held.extract_if(.., lost).collect::<Vec<_>>() {
            // It is most likely from the one call that had none open, whose next try will wait.
            let idle = &held.suspects - &held.busy;
            if idle.len() == 1 {
                self.mark_asking(&idle);
            }
            refuse(held.asked);
        }
    }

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
        self.held.retain(|held| !held.asked.answer.is_closed());
        while let Some(held) = self.take_settled() {
            let Some(flight) = self.mark_asking(&held.suspects) else {
                refuse(held.asked);
                continue;
            };
            flight.ask(held.asked);
            for other in &mut self.held {
                other.busy.extend(held.suspects.iter().cloned());
            }
        }
        if self.held.is_empty() {
            return;
        }
        // With as many questions as calls, no call is left whose end could settle anything.
        let suspects = self.held.iter().flat_map(|held| &held.suspects);
        let suspects: HashSet<_> = suspects.cloned().collect();
        if self.held.len() >= suspects.len() {
            self.mark_asking(&suspects);
            self.held.drain(..).for_each(|held| refuse(held.asked));
        }
    }

    /// The first question that has at most one suspect left.
    fn take_settled(&mut self) -> Option<Held> {
        let index = self.held.iter_mut().position(|held| {
            held.narrow(&self.calls);
            held.suspects.len() <= 1
        })?;
        Some(self.held.remove(index))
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
        let flight = Arc::new(Flight::that_may_ask("tool".into(), "ana"));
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
        desk.answered(&RequestId::Number(1), false);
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
