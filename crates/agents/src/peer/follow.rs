//! Following a peer's task up to its next question or its end, whoever is restarted meanwhile.

use std::sync::Arc;
use std::time::Duration;

use crosstie_a2a::client::{Client, Error, Follower};
use crosstie_a2a::{
    Json, Message, Part, SendMessageResponse, StreamResponse, Task, TaskState, TaskStatus,
};
use crosstie_engine::{Content, Context, Failure};
use serde_json::Value;

use super::arrivals::Arrivals;
use super::errand::Errand;
use super::line::Line;
use super::link::Link;
use super::question::{Answer, Question};
use super::trouble;

const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// How often a peer may refuse an answer that it still waits for.
const MOST_REFUSALS: u32 = 3;

pub(super) struct Following<'a> {
    link: &'a Link,
    line: Line,
    remote_id: &'a str,
    task: Context,
    /// Until the peer is seen to have left the question.
    answer: Option<Answer>,
    is_answer_taken: bool,
    refusals: u32,
    /// The attempts to reach the peer that have failed since it was last heard.
    failures: u32,
    /// What our caller was last told, so that a reconnection does not repeat it.
    shown: Option<(TaskState, Content)>,
    /// Whether the follower has seen the whole task, and so has every artifact.
    has_snapshot: bool,
    arrivals: Arrivals,
}

/// Why an attempt to follow the task came to nothing.
enum Setback {
    Passing(String),
    Lasting(String),
    /// The task waits for its caller's credential, and then follows on.
    Needs(Failure),
}

impl<'a> Following<'a> {
    pub(super) fn new(
        link: &'a Arc<Link>,
        remote_id: &'a str,
        task: Context,
        answer: Option<Answer>,
    ) -> Self {
        Self {
            link,
            line: Line::new(link, &task.caller().id),
            remote_id,
            task,
            answer,
            is_answer_taken: false,
            refusals: 0,
            failures: 0,
            shown: None,
            has_snapshot: false,
            arrivals: Arrivals::default(),
        }
    }

    /// Gives the task's result, or a [`Question`]. `opened` is the stream of the first message.
    pub(super) async fn run(mut self, mut opened: Option<Follower>) -> Result<Content, Failure> {
        loop {
            match self.attempt(opened.take()).await {
                Ok(SendMessageResponse::Task(remote)) if !remote.status.state.is_terminal() => {
                    // The question may be about them. The result replaces them.
                    let drafts = self.arrivals.content(&remote.artifacts);
                    self.task.artifact(
                        crosstie_engine::RESULT,
                        drafts,
                        crosstie_engine::Chunk::Whole,
                    );
                    return Ok(Question(remote.status).into_result());
                }
                Ok(end) => {
                    self.task.leave_note(None);
                    return result(&self.link.name, end, &self.arrivals);
                }
                Err(Setback::Lasting(reason)) => return Err(Failure::transient(reason)),
                Err(Setback::Needs(failure)) => return Err(failure),
                Err(Setback::Passing(reason)) => {
                    if self.failures == 0 {
                        self.task.status(format!("Trying again: {reason}"));
                    }
                    tokio::time::sleep(trouble::pause(self.failures, LONGEST_PAUSE)).await;
                    self.failures = self.failures.saturating_add(1);
                }
            }
        }
    }

    async fn attempt(&mut self, opened: Option<Follower>) -> Result<SendMessageResponse, Setback> {
        let client = self
            .line
            .client()
            .await
            .map_err(|failure| match failure.need {
                Some(_) => Setback::Needs(failure),
                None => Setback::Passing(failure.reason),
            })?;
        // Nothing came before the first message, so its stream misses nothing.
        self.has_snapshot = opened.is_some();
        let mut follower = match opened {
            Some(follower) => follower,
            None => self.join(&client).await?,
        };
        let (task, link) = (self.task.clone(), self.link);
        let mut errand = None::<Errand>;
        loop {
            let followed = async {
                let errand = errand.as_ref()?;
                Some((errand, errand.run(&task, &link.name).await?))
            };
            let settled = tokio::select! {
                biased;
                Some((errand, word)) = followed => {
                    follower = self.tell(&client, errand, word).await?;
                    None
                }
                settled = follower.settle(|event| self.observe(event)) => Some(settled),
            };
            errand = None;
            let Some(settled) = settled else { continue };
            let remote = match settled.map_err(|error| self.setback(&error))? {
                SendMessageResponse::Task(remote) => remote,
                direct => return Ok(direct),
            };
            let said = remote.status.message.iter().flat_map(|it| &it.parts);
            let made = remote.artifacts.iter().flat_map(|it| &it.parts);
            self.task.check_depth(said.chain(made)).map_err(|why| {
                Setback::Lasting(format!("peer {} gave no result: {why}", self.link.name))
            })?;
            match remote.status.state {
                TaskState::AuthRequired => errand = Errand::of(&remote),
                TaskState::InputRequired if self.answer.is_some() => {}
                TaskState::Completed if !self.has_snapshot => {
                    follower = self.attach(&client).await?;
                }
                _ => return Ok(SendMessageResponse::Task(remote)),
            }
        }
    }

    /// Sends the answer if the peer still waits for it, and else only attaches.
    async fn join(&mut self, client: &Client) -> Result<Follower, Setback> {
        if self.answer.is_some() && !self.is_answer_taken {
            // An earlier attempt may have got through, before a crash or a lost reply.
            let remote = client.get(self.remote_id, Some(1)).await;
            let remote = remote.map_err(|error| self.setback(&error))?;
            if let Some(answer) = self.answer.as_mut().filter(|it| it.is_awaited_by(&remote)) {
                // The peer may have put it again since, with another time.
                answer.question = Question(remote.status);
                let message = answer.message.clone();
                return self.send(client, message).await;
            }
        }
        self.attach(client).await
    }

    /// Tells the peer that its link has been followed, if it still waits for that.
    async fn tell(
        &mut self,
        client: &Client,
        errand: &Errand,
        word: Message,
    ) -> Result<Follower, Setback> {
        let remote = client.get(self.remote_id, Some(0)).await;
        self.shown = None;
        match errand.is_open_in(&remote.map_err(|error| self.setback(&error))?) {
            true => self.send(client, word).await,
            false => self.attach(client).await,
        }
    }

    async fn send(&mut self, client: &Client, message: Message) -> Result<Follower, Setback> {
        let sent = client.start(message).await;
        self.is_answer_taken = sent.is_ok();
        // Even after a refusal the task is read again: it may just have moved on.
        sent.map_err(|error| {
            self.line.doubt(&error);
            self.refusals += u32::from(!error.is_transient());
            match self.refusals {
                MOST_REFUSALS.. => Setback::Lasting(self.link.report(&error)),
                _ => Setback::Passing(self.link.report(&error)),
            }
        })
    }

    async fn attach(&self, client: &Client) -> Result<Follower, Setback> {
        let attached = client.attach(self.remote_id).await;
        attached.map_err(|error| self.setback(&error))
    }

    fn setback(&self, error: &Error) -> Setback {
        self.line.doubt(error);
        match trouble::may_pass(error) {
            true => Setback::Passing(self.link.report(error)),
            false => Setback::Lasting(self.link.report(error)),
        }
    }

    fn observe(&mut self, event: &StreamResponse) {
        if std::mem::take(&mut self.failures) > 0 {
            // Or the complaint would stand until the peer has something new to say.
            self.task
                .status(format!("Peer `{}` is back", self.link.name));
            self.shown.take_if(|(state, _)| !state.is_settled());
        }
        match event {
            StreamResponse::Task(remote) => {
                self.has_snapshot = true;
                self.take_status(&remote.status);
            }
            StreamResponse::StatusUpdate(update) => {
                // Without a time, only its coming as an update tells that a question is put again.
                if update.status.timestamp.is_none() {
                    self.answer = None;
                }
                self.take_status(&update.status);
                if let Some(progress) = progress_beside_a_wait(update.metadata.as_ref()) {
                    self.task.status(progress);
                }
            }
            StreamResponse::ArtifactUpdate(update) => self.arrivals.note(update),
            StreamResponse::Message(_) => {}
        }
    }

    fn take_status(&mut self, status: &TaskStatus) {
        self.answer.take_if(|it| !it.question.lingers_in(status));
        let parts = status.message.as_ref().map(|it| it.parts.clone());
        let (state, content) = (status.state, Content::from(parts.unwrap_or_default()));
        let before = self.shown.replace((state, content.clone()));
        if before == self.shown {
            return;
        }
        if state == TaskState::AuthRequired {
            let label = format!(
                "Peer `{}` waits for authorization, on its own server.",
                self.link.name
            );
            let parts = [vec![Part::text(label)], content.parts].concat();
            return self.task.await_authorization(Some(parts.into()));
        }
        if before.is_some_and(|(state, _)| state == TaskState::AuthRequired) {
            self.task.await_authorization(None);
        }
        let text = content.text();
        if !state.is_settled() && !text.is_empty() {
            self.task.status(text);
        }
    }
}

/// A Crosstie server tells this way of a branch that works while another waits.
fn progress_beside_a_wait(metadata: Option<&Json>) -> Option<String> {
    let metadata: Value = metadata?.parse().ok()?;
    metadata["progress"].as_str().map(String::from)
}

fn result(peer: &str, end: SendMessageResponse, arrivals: &Arrivals) -> Result<Content, Failure> {
    let Task {
        status, artifacts, ..
    } = match end {
        SendMessageResponse::Message(answer) => return Ok(answer.parts.into()),
        SendMessageResponse::Task(remote) => remote,
    };
    let said = Content::from(status.message.map(|it| it.parts).unwrap_or_default());
    let reason = || match (said.text(), said.data()) {
        (text, _) if !text.trim().is_empty() => text,
        (_, Some(data)) => data.to_string(),
        _ => "it gave no reason".into(),
    };
    match status.state {
        // Many agents put their answer in the last status, and make no artifact.
        TaskState::Completed if artifacts.is_empty() => Ok(said),
        TaskState::Completed => Ok(arrivals.content(&artifacts)),
        TaskState::Rejected => Err(Failure::rejected(reason())),
        TaskState::Canceled => Err(Failure::permanent(format!(
            "the task was canceled at peer {peer}: {}",
            reason()
        ))),
        _ => Err(Failure::transient(reason())),
    }
}
