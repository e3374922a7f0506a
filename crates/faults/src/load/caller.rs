//! Sees one job through, as a careful caller would.

use std::time::Duration;

use crosstie_a2a::client::Error;
use crosstie_a2a::{ErrorKind, SendMessageResponse, StreamResponse, Task, TaskState};
use futures::StreamExt;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::job::ANSWER;
use super::told::{Span, outcome};
use super::{Job, Kind, Seen, Style, Told};
use crate::report::{Breach, Finding};
use crate::rig::{Events, Rig};

pub(super) async fn see_through(rig: &Rig, job: &Job) -> Told {
    let mut caller = Caller {
        rig,
        job,
        told: Told::default(),
        task: Task::default(),
        has_replied: false,
    };
    let result = tokio::time::timeout(rig.patience, caller.run()).await;
    let state = caller.task.status.state;
    let stuck = || Breach::Stuck.because(format!("it was last seen as {state}"));
    match result.unwrap_or_else(|_| Err(stuck())) {
        Ok(()) => caller.told.outcome = Some(outcome(&caller.task)),
        Err(finding) => rig.findings.add(finding.of(job, &caller.told)),
    }
    caller.told
}

struct Caller<'a> {
    rig: &'a Rig,
    job: &'a Job,
    told: Told,
    /// What it has been told adds up to.
    task: Task,
    /// Whether its answer or its cancel has been acknowledged.
    has_replied: bool,
}

impl Caller<'_> {
    async fn run(&mut self) -> Result<(), Finding> {
        let (name, is_polling) = (&self.job.name, self.job.style == Style::Polling);
        let mut first = json!({
            "message": message(name, name, "contextId", name),
            "configuration": {"returnImmediately": is_polling},
        });
        if self.job.has_webhook {
            let url = self.rig.outside.webhook_url(name);
            first["configuration"]["taskPushNotificationConfig"] = json!({ "url": url });
        }
        match self.job.style {
            Style::Blocking | Style::Polling => self.poll(&first).await,
            Style::Resuming | Style::Resubscribing => self.follow(&first).await,
        }
    }

    async fn poll(&mut self, first: &Value) -> Result<(), Finding> {
        let task = self.send(first).await?;
        self.take(task)?;
        let mut wait = Duration::from_millis(20);
        while !self.task.status.state.is_terminal() {
            let task = if self.task.status.state == TaskState::InputRequired {
                self.reply().await?
            } else {
                tokio::time::sleep(wait).await;
                wait = (wait * 2).min(Duration::from_millis(250));
                self.get().await?
            };
            self.take(task)?;
        }
        Ok(())
    }

    async fn follow(&mut self, first: &Value) -> Result<(), Finding> {
        let (client, caller) = (&self.rig.client, self.job.caller());
        while self.told.task.is_none() {
            let events = client.open(caller, "SendStreamingMessage", first, None);
            self.read(events.await?).await?;
        }
        while !self.task.status.state.is_terminal() {
            if self.task.status.state == TaskState::InputRequired && !self.has_replied {
                let task = self.reply().await?;
                self.told.saw(&task);
            }
            let span = self.told.spans.last();
            let last = span.map(|span| span.events.last().map_or(span.after, |last| last.id));
            let after = last.filter(|_| self.job.style == Style::Resuming);
            let params = json!({"id": self.task.id});
            match client.open(caller, "SubscribeToTask", &params, after).await {
                // It has ended meanwhile.
                Err(error) if after.is_none() && is(&error, ErrorKind::UnsupportedOperation) => {
                    let task = self.get().await?;
                    self.take(task)?;
                }
                events => self.read(events?).await?,
            }
        }
        Ok(())
    }

    /// Reads a stream until it breaks, the task ends, or it is the caller's turn.
    async fn read(&mut self, mut events: Events) -> Result<(), Finding> {
        loop {
            let (id, event) = match events.next().await {
                Some(Err(error)) if error.is_transient() => return Ok(()),
                Some(event) => event?,
                None => return Err(Breach::Gap.because("a stream ended early, with no error")),
            };
            self.apply(id, event)?;
            let state = self.task.status.state;
            if state == TaskState::InputRequired {
                return self.check_question();
            }
            if state.is_terminal() {
                // Reading on to the end also frees the connection for the next job.
                return match events.next().await {
                    Some(Ok(_)) => Err(Breach::Gap.because("an event came after the end")),
                    _ => Ok(()),
                };
            }
        }
    }

    fn apply(&mut self, id: u64, event: StreamResponse) -> Result<(), Finding> {
        let seen = Seen::new(id, &event);
        match event {
            StreamResponse::Task(task) => {
                let events = Vec::new();
                self.told.spans.push(Span { after: id, events });
                return self.take(task);
            }
            StreamResponse::StatusUpdate(update) => self.task.status = update.status,
            StreamResponse::ArtifactUpdate(it) => self.task.put_artifact(it.artifact, it.append),
            StreamResponse::Message(_) => return Err(no_task()),
        }
        let span = self.told.spans.last_mut();
        let span = span.ok_or_else(|| Breach::Gap.because("a stream began with no snapshot"))?;
        span.events.push(seen);
        Ok(())
    }

    fn take(&mut self, task: Task) -> Result<(), Finding> {
        self.told.saw(&task);
        self.task = task;
        if self.told.task.as_ref() != Some(&self.task.id) {
            return Err(Breach::Wrong.because(format!("it became task {}", self.task.id)));
        }
        self.check_question()
    }

    fn check_question(&self) -> Result<(), Finding> {
        match self.has_replied && self.task.status.state == TaskState::InputRequired {
            true => Err(Breach::Lost.because("it asked again after it had taken the reply")),
            false => Ok(()),
        }
    }

    /// Answers the question, or cancels the task.
    async fn reply(&mut self) -> Result<Task, Finding> {
        let id = &self.task.id;
        let task = if self.job.kind == Kind::Cancel {
            match self.call("CancelTask", &json!({ "id": id })).await {
                // The reply to an earlier try was lost.
                Err(error) if is(&error, ErrorKind::TaskNotCancelable) => self.get().await?,
                task => task?,
            }
        } else {
            let answer = json!({
                "message": message(&self.job.key("answer"), ANSWER, "taskId", id),
                "configuration": {"returnImmediately": self.job.style != Style::Blocking},
            });
            self.send(&answer).await?
        };
        self.has_replied = true;
        Ok(task)
    }

    async fn send(&self, params: &Value) -> Result<Task, Finding> {
        match self.call("SendMessage", params).await? {
            SendMessageResponse::Task(task) => Ok(task),
            SendMessageResponse::Message(_) => Err(no_task()),
        }
    }

    async fn get(&self) -> Result<Task, Error> {
        self.call("GetTask", &json!({"id": self.task.id})).await
    }

    async fn call<T: DeserializeOwned>(&self, method: &str, params: &Value) -> Result<T, Error> {
        let client = &self.rig.client;
        client.call(self.job.caller(), method, params).await
    }
}

fn message(id: &str, text: &str, place: &str, place_id: &str) -> Value {
    json!({"messageId": id, "role": "ROLE_USER", "parts": [{ "text": text }], place: place_id})
}

fn is(error: &Error, kind: ErrorKind) -> bool {
    matches!(error, Error::Refused(error) if error.kind == kind)
}

fn no_task() -> Finding {
    Breach::Wrong.because("a message came in place of a task")
}
