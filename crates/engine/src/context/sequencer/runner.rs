//! Polls a function and its calls, and hands it one answer each time that it has come to rest.

use std::future::Future;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::task::AtomicWaker;
use futures::{FutureExt, StreamExt};
use tokio::time::Sleep;

use super::board::Call;
use super::{Answer, Sequencer};
use crate::Failure;

/// How many answers are handed over before the driver gets its turn.
const ROUNDS: usize = 64;

/// How often a function that keeps waking is polled before it is taken to be at rest.
const POLLS: usize = 16;

/// Says that the function wants to be polled.
#[derive(Default)]
pub(super) struct Alarm {
    is_rung: AtomicBool,
    driver: AtomicWaker,
}

impl Alarm {
    pub(super) fn ring(&self) {
        self.is_rung.store(true, Ordering::SeqCst);
        self.driver.wake();
    }
}

/// The waker of one poll. Whatever keeps a copy is something that the function waits for and that
/// the journal knows nothing of, such as a Tokio timer.
struct OnePoll(Arc<Alarm>);

impl Wake for OnePoll {
    fn wake(self: Arc<Self>) {
        self.0.ring();
    }
}

pub(super) struct Runner {
    sequencer: Sequencer,
    function: Option<BoxFuture<'static, Answer>>,
    result: Option<Answer>,
    running: FuturesUnordered<Call>,
    alarm: Arc<Alarm>,
    last_poll: Arc<OnePoll>,
    /// How many times in a row Tokio's budget has cut a round short.
    cut_short: usize,
    /// Ends a replay that waits in vain.
    patience: Option<Pin<Box<Sleep>>>,
}

impl Runner {
    pub(super) fn new(sequencer: Sequencer, function: BoxFuture<'static, Answer>) -> Self {
        let alarm = Arc::clone(&sequencer.board.lock().alarm);
        alarm.ring();
        Self {
            sequencer,
            function: Some(function),
            result: None,
            running: FuturesUnordered::new(),
            last_poll: Arc::new(OnePoll(Arc::clone(&alarm))),
            alarm,
            cut_short: 0,
            patience: None,
        }
    }

    /// Polls until nothing more happens, and says whether that point was reached.
    fn settle(&mut self, cx: &mut Context<'_>) -> bool {
        self.poll_calls(cx);
        for _ in 0..POLLS {
            if self.function.is_none() || !self.alarm.is_rung.swap(false, Ordering::SeqCst) {
                return true;
            }
            self.poll_function();
            self.poll_calls(cx);
        }
        false
    }

    fn poll_calls(&mut self, cx: &mut Context<'_>) {
        self.running.extend(self.sequencer.board.lock().startable());
        while let Poll::Ready(Some((number, answer))) = self.running.poll_next_unpin(cx) {
            self.sequencer.board.lock().finish(number, answer);
        }
    }

    fn poll_function(&mut self) {
        self.last_poll = Arc::new(OnePoll(Arc::clone(&self.alarm)));
        let waker = Waker::from(Arc::clone(&self.last_poll));
        let broken = || self.sequencer.board.lock().broken.clone();
        self.sequencer.board.lock().own_waker = waker.data().addr();
        let Some(function) = self.function.as_mut().filter(|_| broken().is_none()) else {
            return self.end(None);
        };
        let poll = || function.poll_unpin(&mut Context::from_waker(&waker));
        match catch_unwind(AssertUnwindSafe(poll)) {
            Ok(Poll::Ready(result)) => self.end(Some(result)),
            Ok(Poll::Pending) if broken().is_some() => self.end(None),
            Ok(Poll::Pending) => {}
            Err(_) => self.end(Some(Err(Failure::panicked()))),
        }
    }

    /// `returned` is absent if the function broke the task.
    fn end(&mut self, returned: Option<Answer>) {
        self.drop_function();
        let mut board = self.sequencer.board.lock();
        board.close();
        self.result = match returned {
            Some(returned) if !board.replay.is_over() => {
                let now = match returned {
                    Ok(_) => "returns".into(),
                    Err(failure) => format!("fails ({failure})"),
                };
                Some(Err(board.replay.diverged(&now)))
            }
            returned => board.broken.clone().map(Err).or(returned),
        };
    }

    fn drop_function(&mut self) {
        let function = self.function.take();
        // The panic has been printed, and must not take the task's driver with it.
        drop(catch_unwind(AssertUnwindSafe(|| drop(function))));
    }

    /// A `select!` that is out of budget has not polled its branches, so the round is not whole.
    fn is_cut_short(&mut self) -> bool {
        let is_cut = !tokio::task::coop::has_budget_remaining() && self.cut_short < POLLS;
        self.cut_short = if is_cut { self.cut_short + 1 } else { 0 };
        is_cut
    }

    fn rest(&mut self, cx: &mut Context<'_>) {
        // Before the look at the alarm: a waker rings it, and is dropped afterwards.
        let waits_elsewhere = Arc::strong_count(&self.last_poll) > 1;
        std::sync::atomic::fence(Ordering::SeqCst);
        (self.sequencer.task.0.run).set_waits_elsewhere(waits_elsewhere);
        let mut board = self.sequencer.board.lock();
        if board.replay.is_over() || self.alarm.is_rung.load(Ordering::SeqCst) {
            return;
        }
        let timer = || Box::pin(tokio::time::sleep(board.replay.patience()));
        let is_stuck = !waits_elsewhere && self.running.is_empty();
        let patience = self.patience.get_or_insert_with(timer);
        if is_stuck || patience.poll_unpin(cx).is_ready() {
            let failure = board.replay.diverged("waits for something else");
            board.fail(failure);
        }
    }
}

impl Future for Runner {
    type Output = Answer;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Answer> {
        // What rings the alarm during this poll is seen to here, with no need to wake the driver.
        self.alarm.driver.take();
        self.sequencer.board.lock().home = tokio::task::try_id();
        for _ in 0..ROUNDS {
            let is_settled = self.settle(cx);
            if self.function.is_none() {
                (self.sequencer.task.0.run).set_waits_elsewhere(false);
                let has_ended = self.running.is_empty();
                let result = self.result.take_if(|_| has_ended);
                return result.map_or(Poll::Pending, Poll::Ready);
            }
            if self.is_cut_short() {
                self.alarm.ring();
                break;
            }
            if self.sequencer.board.lock().offer_turn() {
                self.patience = None;
            } else if is_settled {
                self.alarm.driver.register(cx.waker());
                self.rest(cx);
                if !self.alarm.is_rung.load(Ordering::SeqCst) {
                    return Poll::Pending;
                }
            }
            if !is_settled {
                break;
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        // The task is pausing or has ended. Its calls stay as the journal has them.
        self.sequencer.board.lock().is_closed = true;
        self.drop_function();
    }
}
