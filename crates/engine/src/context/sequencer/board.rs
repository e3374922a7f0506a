//! What a function's futures share with its runner: the calls under way, and whose turn it is.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::fmt::Display;
use std::sync::Arc;
use std::task::Waker;

use crosstie_a2a::Timestamp;
use futures::future::BoxFuture;

use super::Answer;
use super::replay::{Known, Replay};
use super::runner::Alarm;
use crate::id::Fingerprint;
use crate::journal::{Move, Path, Request};
use crate::{Context, Failure};

/// Calls are numbered from zero, so emissions are counted beneath the other end.
const EMITTERS: u32 = u32::MAX - 1;

pub(super) type Call = BoxFuture<'static, (u32, Answer)>;

pub(super) struct Board {
    task: Context,
    pub(super) replay: Replay,
    pub(super) alarm: Arc<Alarm>,
    /// The calls that have been made, and neither taken nor dropped.
    under_way: BTreeMap<u32, UnderWay>,
    /// The names of the steps among them.
    steps: HashSet<String>,
    /// Nothing starts until the replay is over, so one that goes astray has no effect.
    pub(super) unstarted: BTreeMap<u32, Call>,
    /// The calls that have their answer, in the order in which they got it.
    queue: VecDeque<u32>,
    /// The one call whose answer may be taken now.
    turn: Option<u32>,
    /// Whether the steps that waited for the end of the replay have been told of it.
    has_caught_up: bool,
    emitters: HashMap<u32, Context>,
    pub(super) inside_step: Option<Context>,
    /// The Tokio task that polls the function.
    pub(super) home: Option<tokio::task::Id>,
    /// The address of the waker that the function as a whole is polled with.
    pub(super) own_waker: usize,
    /// Why the task must fail, whatever the function does next.
    pub(super) broken: Option<Failure>,
    /// Whether this run is over. Futures that are dropped then call nothing off.
    pub(super) is_closed: bool,
}

#[derive(Default)]
struct UnderWay {
    step: Option<String>,
    answer: Option<Answer>,
    is_queued: bool,
    waker: Option<Waker>,
}

impl Board {
    pub(super) fn new(task: Context) -> Self {
        let replay = (task.0.run)
            .read(|machine| Replay::new(machine.journal.moves.clone(), machine.submission().1));
        Self {
            task,
            replay,
            alarm: Arc::default(),
            under_way: BTreeMap::new(),
            steps: HashSet::new(),
            unstarted: BTreeMap::new(),
            queue: VecDeque::new(),
            turn: None,
            has_caught_up: false,
            emitters: HashMap::new(),
            inside_step: None,
            home: None,
            own_waker: 0,
            broken: None,
            is_closed: false,
        }
    }

    pub(super) fn is_at_home(&self) -> bool {
        !self.is_closed && tokio::task::try_id() == self.home
    }

    /// Another Tokio task would live on through a pause, and act in no fixed order.
    pub(super) fn check_home(&mut self, what: impl Display) -> Result<(), Failure> {
        if self.is_at_home() {
            return Ok(());
        }
        let failure = Failure::fatal(format!(
            "{what} came from a spawned task or thread, which a replay cannot follow; \
             use `join!` or `select!` in the agent's own future"
        ));
        self.fail(failure.clone());
        Err(failure)
    }

    pub(super) fn fail(&mut self, failure: Failure) {
        self.broken.get_or_insert(failure);
        self.alarm.ring();
    }

    /// Gives a call its number, or breaks the task.
    pub(super) fn make(&mut self, request: Request, step: Option<&str>) -> Option<u32> {
        let made = (self.check_call(&request.what, step)).and_then(|()| self.replay.make(&request));
        let number = match made.map_err(|failure| self.fail(failure)).ok()? {
            Known::Replayed(number) => number,
            Known::New(number) => {
                self.record(Move::Made(request));
                number
            }
        };
        let step = step.map(str::to_owned);
        self.steps.extend(step.clone());
        let call = UnderWay {
            step,
            ..UnderWay::default()
        };
        self.under_way.insert(number, call);
        Some(number)
    }

    fn check_call(&self, what: &str, step: Option<&str>) -> Result<(), Failure> {
        if let Some(failure) = &self.broken {
            Err(failure.clone())
        } else if self.inside_step.is_some() {
            Err(Failure::fatal(format!(
                "{what} is inside a step, where a crash would repeat it; move it out of the step"
            )))
        } else if step.is_some_and(|name| self.steps.contains(name)) {
            Err(Failure::fatal(format!(
                "{what} runs twice at once, and a replay could swap the results; \
                 give each a name of its own"
            )))
        } else {
            Ok(())
        }
    }

    /// The place of a call's entries.
    pub(super) fn branch(&self, number: u32) -> Context {
        self.context_at(Path::default().child(number), Some("call".into()))
    }

    fn context_at(&self, path: Path, step: Option<Arc<str>>) -> Context {
        Context::at(Arc::clone(&self.task.0.run), path, step, 0)
    }

    /// Where the statuses, or the chunks of an artifact, are counted. Each has its own count, so a
    /// new status in the code cannot make a replay swallow or repeat a chunk.
    pub(super) fn emitter(&mut self, artifact: Option<&str>) -> Context {
        if let Some(attempt) = &self.inside_step {
            return attempt.clone();
        }
        let hash = |name| u32::from_be_bytes(Fingerprint::default().with(name).finish());
        let index = artifact.map_or(0, hash);
        let new = self.context_at(Path::default().child(EMITTERS).child(index), None);
        self.emitters.entry(index).or_insert(new).clone()
    }

    pub(super) fn may_start(&self, number: u32) -> bool {
        self.broken.is_none() && (self.replay.is_over() || self.turn == Some(number))
    }

    /// The calls that may start now.
    pub(super) fn startable(&mut self) -> Vec<Call> {
        if !self.replay.is_over() {
            let next = self.turn.and_then(|number| self.unstarted.remove(&number));
            return next.into_iter().collect();
        }
        if !std::mem::replace(&mut self.has_caught_up, true) {
            self.under_way.keys().for_each(|number| self.wake(*number));
        }
        std::mem::take(&mut self.unstarted).into_values().collect()
    }

    pub(super) fn finish(&mut self, number: u32, answer: Answer) {
        if let Some(call) = self.under_way.get_mut(&number) {
            call.answer = Some(answer);
        }
        if self.turn == Some(number) {
            self.wake(number);
        }
        self.enqueue(number);
    }

    fn enqueue(&mut self, number: u32) {
        if let Some(call) = self.under_way.get_mut(&number)
            && call.answer.is_some()
            && !std::mem::replace(&mut call.is_queued, true)
        {
            self.queue.push_back(number);
        }
    }

    /// Lets the next answer be taken, and says whether there is one.
    pub(super) fn offer_turn(&mut self) -> bool {
        let last = self.turn.take();
        if self.replay.is_over() {
            // Nobody awaits that one now. It joins the queue again when it is polled.
            if let Some(call) = last.and_then(|number| self.under_way.get_mut(&number)) {
                call.is_queued = false;
            }
            let mut queue = std::iter::from_fn(|| self.queue.pop_front());
            self.turn = queue.find(|number| self.under_way.contains_key(number));
        } else {
            self.turn = self.replay.turn();
            if self.turn == last {
                return false;
            }
        }
        self.turn.inspect(|number| self.wake(*number)).is_some()
    }

    pub(super) fn take(&mut self, number: u32) -> Option<Answer> {
        if self.turn != Some(number) || self.broken.is_some() {
            self.enqueue(number);
            return None;
        }
        let answer = self.under_way.get_mut(&number)?.answer.take()?;
        self.turn = None;
        self.forget(number);
        if self.replay.take() == Known::New(()) {
            self.record(Move::Took(number));
        }
        Some(answer)
    }

    /// Calls off a call whose future has been dropped, unless its answer was taken.
    pub(super) fn drop_call(&mut self, number: u32) {
        if self.is_closed || !self.forget(number) {
            return;
        }
        match self.replay.drop_call(number) {
            Ok(Known::Replayed(())) => {}
            Ok(Known::New(())) => {
                self.record(Move::Dropped(number));
                self.call_off(number);
            }
            Err(failure) => self.fail(failure),
        }
    }

    /// Ends the run, and calls off what the function has leaked.
    pub(super) fn close(&mut self) {
        self.is_closed = true;
        if self.replay.is_over() {
            self.under_way.keys().for_each(|it| self.call_off(*it));
        }
    }

    fn call_off(&self, number: u32) {
        let why = format!("the agent stopped waiting for {}", self.replay.what(number));
        self.branch(number).stop(Failure::permanent(why));
    }

    fn forget(&mut self, number: u32) -> bool {
        let call = self.under_way.remove(&number);
        if let Some(name) = call.as_ref().and_then(|call| call.step.as_ref()) {
            self.steps.remove(name);
        }
        call.is_some()
    }

    /// The function's own waker is not kept: the runner takes a copy of it for a wait elsewhere.
    pub(super) fn register(&mut self, number: u32, waker: &Waker) {
        if let Some(call) = self.under_way.get_mut(&number) {
            call.waker = (waker.data().addr() != self.own_waker).then(|| waker.clone());
        }
    }

    fn wake(&self, number: u32) {
        match self.under_way.get(&number).and_then(|it| it.waker.as_ref()) {
            Some(waker) => waker.wake_by_ref(),
            None => self.alarm.ring(),
        }
    }

    fn record(&self, made: Move) {
        let run = &self.task.0.run;
        run.update(|machine| machine.note_move(made, Timestamp::now()));
    }
}
