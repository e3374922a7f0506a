//! Makes a free-form async function replay.
//!
//! A built-in kind gives each piece of work a branch of its own. A function that a user wrote joins,
//! races and drops futures as it likes, so here the journal also keeps the order of its moves: the
//! calls that it made, those that it dropped, and the results that it took. Results are handed over
//! one at a time, and a replay hands them over in the same order.

mod board;
mod replay;
mod runner;
mod ticket;

use std::future::Future;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use crosstie_a2a::{Message, Timestamp};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;

use self::board::Board;
use self::runner::Runner;
use self::ticket::Ticket;
use super::{Chunk, Context};
use crate::id::Fingerprint;
use crate::journal::Request;
use crate::{Content, Failure, FailureKind};

type Answer = Result<Content, Failure>;

/// A task's context for a function that has no stored definition, and so is held strictly to its
/// journal. A clone is the same context.
///
/// A call begins when its future is first polled, and is called off when that is dropped.
#[derive(Clone)]
pub struct Sequencer {
    task: Context,
    board: Arc<Mutex<Board>>,
}

impl Sequencer {
    /// Runs `agent` as the whole work of a task. This ends when the calls that it dropped have too.
    pub fn run<F, Fut>(task: Context, agent: F) -> impl Future<Output = Answer> + Send
    where
        F: FnOnce(Self) -> Fut + Send + 'static,
        Fut: Future<Output = Answer> + Send + 'static,
    {
        let board = Arc::new(Mutex::new(Board::new(task.clone())));
        let sequencer = Self { task, board };
        let own = sequencer.clone();
        Runner::new(sequencer, Box::pin(async move { agent(own).await }))
    }

    /// What is known of the task. Calls must not be made through it.
    pub fn task(&self) -> &Context {
        &self.task
    }

    /// See [`Context::tool`].
    pub async fn tool(&self, name: &str, mut arguments: Value) -> Answer {
        // A hash map has another order on each run, and the idempotency key must not.
        arguments.sort_all_objects();
        let request = request(format!("a call to {name}"), &arguments);
        self.call(request, |task| task.tool(name, arguments, None))
            .await
    }

    /// See [`Context::delegate_message`].
    pub async fn delegate(&self, agent: &str, message: Message) -> Answer {
        let details = (&message.parts, &message.metadata);
        let request = request(format!("a delegation to {agent}"), &details);
        self.call(request, |task| task.delegate_message(agent, message))
            .await
    }

    /// See [`Context::ask`].
    pub async fn ask(&self, question: Content) -> Answer {
        let request = request("a question".into(), &question);
        self.call(request, |task| task.ask(question)).await
    }

    /// See [`Context::sleep`].
    pub async fn sleep(&self, duration: Duration) -> Result<(), Failure> {
        let sleep = |task: &Context| {
            let sleep = task.sleep(duration);
            async { sleep.await.map(|()| Content::default()) }
        };
        let request = request("a timer".into(), &duration);
        self.call(request, sleep).await.map(drop)
    }

    /// See [`Context::step`]. While `work` runs, statuses and artifacts belong to the step.
    pub async fn step(&self, name: &str, work: impl Future<Output = Answer>) -> Answer {
        let request = request(format!("the step `{name}`"), &());
        let ticket = Ticket::make(self, request, Some(name)).await?;
        ticket.may_start().await?;
        let answer = ticket.branch.step(name, async |attempt| {
            let mut work = pin!(work);
            std::future::poll_fn(|cx| {
                let _inside = InsideStep::enter(&self.board, attempt.clone());
                work.as_mut().poll(cx)
            })
            .await
        });
        let answer = answer.await;
        self.board.lock().finish(ticket.number, answer);
        ticket.take().await
    }

    /// See [`Context::status`].
    pub fn status(&self, text: String) {
        let mut board = self.board.lock();
        if board.is_at_home() {
            board.emitter(None).status(text);
        } else if !board.is_closed {
            // It cannot be counted, as it comes in no fixed order, and repeating it does no harm.
            let run = &self.task.0.run;
            run.update(|machine| machine.progress(text, Timestamp::now()));
        }
    }

    /// See [`Context::artifact`].
    pub fn artifact(&self, name: &str, content: Content, chunk: Chunk) {
        let mut board = self.board.lock();
        let what = format_args!("the artifact `{name}`");
        if board.check_home(what).is_ok() && board.broken.is_none() {
            board.emitter(Some(name)).artifact(name, content, chunk);
        }
    }

    /// The runner makes the call, so that it can outlive the future that asked for it.
    async fn call<Fut>(&self, request: Request, call: impl FnOnce(&Context) -> Fut) -> Answer
    where
        Fut: Future<Output = Answer> + Send + 'static,
    {
        let ticket = Ticket::make(self, request, None).await?;
        let (number, branch) = (ticket.number, ticket.branch.clone());
        let call = call(&branch);
        let call = Box::pin(async move { (number, branch.journaled(call.await)) });
        self.board.lock().unstarted.insert(number, call);
        ticket.take().await
    }
}

impl Context {
    /// Keeps a refusal that came before any entry, as what was refused may be allowed on a replay.
    fn journaled(&self, answer: Answer) -> Answer {
        answer.map_err(|failure| {
            if failure.kind == FailureKind::Stopped {
                return self.failure();
            }
            if !self.has_entries() {
                self.stop(failure.clone());
            }
            failure
        })
    }
}

fn request(what: String, details: &impl Serialize) -> Request {
    let text = match serde_json::to_value(details) {
        Ok(mut details) => {
            details.sort_all_objects();
            details.to_string().into_bytes()
        }
        // Data that is passed on may hold a number that fits no `Value`.
        Err(_) => crate::event::encoded(details),
    };
    let digest = hex::encode(Fingerprint::default().with(text).finish::<12>());
    Request { what, digest }
}

/// Marks one poll of a step's work, also if it panics.
struct InsideStep<'a>(&'a Mutex<Board>);

impl<'a> InsideStep<'a> {
    fn enter(board: &'a Mutex<Board>, attempt: Context) -> Self {
        board.lock().inside_step = Some(attempt);
        Self(board)
    }
}

impl Drop for InsideStep<'_> {
    fn drop(&mut self) {
        self.0.lock().inside_step = None;
    }
}
