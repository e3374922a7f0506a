//! A call that stays open while its task goes on.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use crosstie_a2a::{ErrorKind, TaskState};
use crosstie_engine::{Order, Reaction, Status, Watch};
use serde::Serialize;
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::call::State;
use super::channel::{Channel, Cursor};
use super::elicitation::{self, Replies, Wait};
use super::exports::Relayed;
use super::outlet::{Ending, Outlet};
use super::result::TaskNote;
use super::visit::Kind;
use super::{Fault, Visit, message, result, tasks};

/// A call that ends within this time is answered as plain JSON, and never with a task.
const QUICK: Duration = Duration::from_millis(250);

/// How often the task is read for the client's reply to an elicitation, which any node may take.
const LOOK_EVERY: Duration = Duration::from_millis(500);

/// What a call is to its task.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// The caller's only hold on it, so hanging up cancels it.
    Own,
    /// It has brought a message.
    Send,
    /// It has come to wait, so what the task already waits for is no news.
    Wait,
}

pub(super) struct Follower {
    visit: Visit,
    channel: Channel,
    watch: Watch,
    purpose: Purpose,
    state: TaskState,
    /// The id of a wait that the call sits out.
    sitting_out: Option<String>,
    /// When the call has stopped being quick, until that has been acted on.
    slow_at: Option<Instant>,
    deadline: Instant,
    /// When to look for the reply to an elicitation.
    look_at: Instant,
    /// Whether a task would be the right reply. A call to an exported server is answered as that
    /// server answers, until it makes a task itself or a person is needed.
    is_task_worthy: bool,
    /// Replies that came with the call, to questions that an exported server is known to ask.
    replies: Replies,
}

type Turn = Result<ControlFlow<Option<String>>, Fault>;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Progress<'a> {
    progress_token: &'a crosstie_a2a::Json,
    progress: u64,
    message: &'a str,
}

impl Follower {
    pub(super) fn new(visit: Visit, outlet: Outlet, watch: Watch, purpose: Purpose) -> Self {
        let now = Instant::now();
        Self {
            channel: Channel::new(outlet, watch.id()),
            is_task_worthy: !result::is_stand_in(&visit, &watch),
            replies: Replies::new(),
            watch,
            purpose,
            state: TaskState::Submitted,
            sitting_out: None,
            slow_at: Some(now + QUICK),
            deadline: now + visit.app.options.mcp_wait,
            look_at: now,
            visit,
        }
    }

    pub(super) fn with_replies(self, replies: Replies) -> Self {
        Self { replies, ..self }
    }

    /// Takes up a broken stream where its reader left it.
    pub(super) async fn resume(mut self, cursor: Cursor) -> Ending {
        self.channel.resume(&self.visit, cursor).await;
        self.slow_at = None;
        self.run().await
    }

    pub(super) async fn run(mut self) -> Ending {
        loop {
            let alarm = self.alarm();
            let turn = tokio::select! {
                biased;
                () = self.channel.outlet.closed() => Box::pin(self.hung_up()).await,
                status = self.watch.next() => match status {
                    Ok(status) => self.take(status).await,
                    Err(error) => Box::pin(self.cut_off(error)).await,
                },
                () = async { sleep_until(alarm).await } => Box::pin(self.wake()).await,
            };
            if let Break(last) = turn? {
                return Ok(last);
            }
        }
    }

    fn alarm(&self) -> Instant {
        let next = match self.channel.awaits_reply() {
            true => self.look_at,
            false => self.deadline,
        };
        self.slow_at.map_or(next, |slow_at| slow_at.min(next))
    }

    async fn hung_up(&mut self) -> Turn {
        if self.purpose == Purpose::Own
            && let Err(error) = self.watch.cancel().await
        {
            tracing::debug!(task = %self.watch.id(), "not canceled with its call: {error}");
        }
        Ok(Break(None))
    }

    /// The server is stopping, or its store is failing. The task goes on later or elsewhere.
    async fn cut_off(&mut self, error: crosstie_a2a::Error) -> Turn {
        self.is_task_worthy = true;
        if error.kind != ErrorKind::Unavailable {
            Err(error.into())
        } else if self.channel.is_resumable() {
            Ok(Break(None))
        } else if self.takes_a_task() {
            self.hand_over().await
        } else {
            self.finish().await
        }
    }

    async fn take(&mut self, status: Status) -> Turn {
        self.state = status.status.state;
        let is_handed_on = status.progress.as_deref() == Some(Order::HANDED_ON);
        if is_handed_on || self.state == TaskState::AuthRequired {
            self.is_task_worthy = true;
        }
        if is_handed_on && self.takes_a_task() {
            return Box::pin(self.hand_over()).await;
        }
        if let (Some(progress_token), Some(message)) =
            (&self.visit.progress_token, &status.progress)
            && !self.takes_a_task()
        {
            let progress = Progress {
                progress_token,
                progress: status.seq,
                message,
            };
            let line = message::notification("notifications/progress", progress);
            self.channel.tell(&self.visit, status.seq, &line).await;
        }
        let wait = Wait::of(&status.status, &self.visit.app.options);
        if self.channel.has_elicited() {
            let (visit, watch) = (&self.visit, &self.watch);
            let was_asking = self.channel.is_asking();
            Box::pin(self.channel.move_on(visit, watch, wait.as_ref())).await?;
            if was_asking {
                self.renew_deadline();
            }
        }
        let has_come_to_wait = self.purpose == Purpose::Wait;
        if has_come_to_wait {
            self.purpose = Purpose::Send;
        }
        match wait {
            _ if self.state.is_terminal() => self.finish().await,
            Some(wait) => Box::pin(self.meet(wait, status.seq, has_come_to_wait)).await,
            None => Ok(Continue(())),
        }
    }

    async fn meet(&mut self, wait: Wait, seq: u64, is_known: bool) -> Turn {
        if self.channel.has_elicited() || self.sitting_out.as_ref() == Some(&wait.id) {
            return Ok(Continue(()));
        }
        let client = self.visit.client;
        let is_legacy = client.revision.is_legacy();
        let params = wait.elicitation(client);
        let params = params.filter(|_| !is_legacy || self.channel.outlet.streams);
        if let Some(relayed) = Relayed::of(&wait, &self.watch) {
            let replies = match params {
                Some(_) => std::mem::take(&mut self.replies),
                // Nobody could come back to answer, and the server would wait for ever.
                None => relayed.dismissals(),
            };
            if relayed.answer(&mut self.watch, &wait, replies).await? {
                return Ok(Continue(()));
            }
        }
        if self.takes_a_task() && (params.is_some() || !wait.is_question()) {
            return self.hand_over().await;
        }
        let sits_out = match &params {
            _ if wait.is_question() => false,
            Some(_) => elicitation::is_opened(&self.watch, &wait).await?,
            None => is_known,
        };
        match params {
            _ if sits_out => self.sitting_out = Some(wait.id),
            None => return self.finish().await,
            Some(params) if is_legacy => {
                self.channel.elicit(&self.visit, &wait, seq, params).await;
                self.look_at = Instant::now() + LOOK_EVERY;
            }
            Some(params) => return self.ask_for_a_retry(wait, params).await,
        }
        Ok(Continue(()))
    }

    async fn ask_for_a_retry(&mut self, wait: Wait, params: serde_json::Value) -> Turn {
        let requests = match Relayed::of(&wait, &self.watch) {
            Some(relayed) => relayed.input_requests(),
            None => elicitation::input_requests(&wait.id, params),
        };
        let (task, wait) = (self.watch.id().to_string(), wait.id);
        let state = State { task, wait }.seal(&self.visit);
        let body = json!({"inputRequests": requests, "requestState": state});
        let mut result = self.visit.stamp(Kind::InputRequired, body);
        result.meta.task = Some(TaskNote::of(&self.watch.task().await?));
        Ok(Break(Some(self.visit.line(&result))))
    }

    async fn wake(&mut self) -> Turn {
        let now = Instant::now();
        if self.slow_at.take_if(|at| *at <= now).is_some() {
            if self.takes_a_task() {
                return self.hand_over().await;
            }
            self.channel.open(&self.visit).await;
        }
        if self.channel.awaits_reply() && self.look_at <= now {
            self.look_at = now + LOOK_EVERY;
            if self.channel.is_asking() {
                self.renew_deadline();
            }
            let reaction = self.channel.look_for_reply(&self.watch).await?;
            if reaction == Some(Reaction::Dismissed) {
                return self.finish().await;
            }
        }
        if now < self.deadline || self.channel.is_asking() {
            return Ok(Continue(()));
        }
        self.is_task_worthy = true;
        if self.takes_a_task() {
            return self.hand_over().await;
        }
        // What stands in for another server's tool takes no `task_id` to come back with.
        if result::is_stand_in(&self.visit, &self.watch) && !self.state.is_interrupted() {
            self.deadline = now + self.visit.app.options.mcp_wait.max(LOOK_EVERY);
            return Ok(Continue(()));
        }
        self.channel.withdraw(&self.visit).await;
        self.finish().await
    }

    /// A client that has outlasted the deadline while a person typed is patient.
    fn renew_deadline(&mut self) {
        let now = Instant::now();
        if self.deadline <= now {
            self.deadline = now + self.visit.app.options.mcp_wait;
        }
    }

    fn takes_a_task(&self) -> bool {
        self.visit.client.tasks && self.visit.is_tool_call && self.is_task_worthy
    }

    async fn hand_over(&mut self) -> Turn {
        let line = tasks::created(&self.visit, &mut self.watch).await?;
        Ok(Break(Some(line)))
    }

    /// Ends the call with the task as it stands.
    async fn finish(&mut self) -> Turn {
        let line = result::line(&self.visit, &mut self.watch).await?;
        Ok(Break(Some(line)))
    }
}
