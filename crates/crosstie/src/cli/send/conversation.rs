//! Seeing a task through: its progress, its questions, its waits and its end.

use std::path::Path;

use anyhow::Context;
use crosstie_a2a::client::{Client, Follower};
use crosstie_a2a::{Json, Part, SendMessageResponse, Task, TaskState};

use super::Send;
use super::results::{Results, print_question};
use crate::cli::progress::{Progress, status_text};
use crate::cli::signals::Signals;
use crate::cli::terminal::{self, COMMAND, Closed, FAINT, STRONG, WAITING, paint, safe};
use crate::cli::{Exit, Global, Outcome};

pub(super) struct Conversation<'a> {
    send: &'a Send,
    global: &'a Global,
    client: Client,
    follower: Follower,
    progress: Progress,
    results: Results,
}

impl<'a> Conversation<'a> {
    pub(super) fn new(
        send: &'a Send,
        global: &'a Global,
        client: Client,
        follower: Follower,
    ) -> Self {
        Self {
            send,
            global,
            client,
            follower,
            progress: Progress::default(),
            results: Results::default(),
        }
    }

    pub(super) async fn run(mut self) -> Outcome {
        let mut signals = Signals::catch()?;
        let reply = tokio::select! {
            reply = self.converse() => reply,
            () = signals.next() => {
                terminal::note(format!("\nThe task goes on. To follow it: {}", self.again(&[])));
                return Ok(Exit::Interrupted);
            }
        };
        let exit = reply.and_then(|reply| self.conclude(&reply));
        exit.map_err(|error| match self.follower.task().id.is_empty() {
            true => error,
            false => Exit::of(&error).because(format!(
                "{error:#}\nTo take up the task again: {}",
                self.again(&[])
            )),
        })
    }

    /// Goes on until the task ends, or waits for something that cannot be given here.
    async fn converse(&mut self) -> anyhow::Result<SendMessageResponse> {
        let is_attended = terminal::is_attended() && !self.global.json;
        let mut announced = None;
        loop {
            let settled = self.follower.settle(|event| {
                self.results.observe(event);
                if let Some(text) = self.progress.of(event) {
                    terminal::note(paint(FAINT, safe::text(text)));
                }
            });
            let reply = settled.await.context("lost track of the task")?;
            let SendMessageResponse::Task(task) = &reply else {
                return Ok(reply);
            };
            match task.status.state {
                TaskState::InputRequired if is_attended => {
                    let Some(answer) = ask(task).await? else {
                        return Ok(reply);
                    };
                    self.follower = self.client.start(task.answer(vec![answer])).await?;
                }
                TaskState::AuthRequired if is_attended || self.send.wait => {
                    let words = Some(status_text(&task.status));
                    if announced != words {
                        self.announce_wait(task);
                        announced = words;
                    }
                }
                _ => return Ok(reply),
            }
        }
    }

    fn announce_wait(&self, task: &Task) {
        terminal::note(paint(WAITING, safe::text(&status_text(&task.status))));
        if !self.send.is_url() {
            let inbox = paint(COMMAND, self.global.suggest(&["inbox"]));
            terminal::note(format!(
                "This goes on once it is ruled on. In another terminal: {inbox}"
            ));
        }
    }

    fn conclude(&self, reply: &SendMessageResponse) -> Outcome {
        let exit = match reply {
            SendMessageResponse::Task(task) => task.status.state.into(),
            SendMessageResponse::Message(_) => Exit::Success,
        };
        let folder = self.send.output.as_deref();
        let folder = folder.or((!self.global.json).then_some(Path::new("")));
        if let Some(folder) = folder.filter(|_| exit != Exit::Waiting) {
            self.results.save(reply, folder)?;
        }
        // The exit code tells of the task, also when nobody reads the result to its end.
        match self.print(reply) {
            Err(error) if !error.is::<Closed>() => return Err(error),
            _ => {}
        }
        if let SendMessageResponse::Task(task) = reply {
            self.explain(task);
        }
        Ok(exit)
    }

    fn print(&self, reply: &SendMessageResponse) -> anyhow::Result<()> {
        match reply {
            SendMessageResponse::Task(task) if self.global.json => terminal::print_json(task),
            SendMessageResponse::Message(it) if self.global.json => terminal::print_json(it),
            SendMessageResponse::Task(task) if task.status.state.is_interrupted() => {
                print_question(question(task))
            }
            _ => self.results.print(reply),
        }
    }

    /// Says how the task stands, and what to do next.
    fn explain(&self, task: &Task) {
        let state = task.status.state;
        let stands = format!(
            "Task {} is {}",
            safe::line(&task.id),
            terminal::state(state)
        );
        let stands = match state {
            TaskState::Completed => return,
            TaskState::InputRequired => {
                let command = paint(COMMAND, self.again(&["ANSWER"]));
                format!("{stands}. To answer:\n  {command}")
            }
            TaskState::AuthRequired if self.send.is_url() => {
                let command = paint(COMMAND, self.again(&["--wait"]));
                format!("{stands}. To wait for it:\n  {command}")
            }
            TaskState::AuthRequired => {
                let inbox = paint(COMMAND, self.global.suggest(&["inbox"]));
                let command = paint(COMMAND, self.again(&["--wait"]));
                format!("{stands}. To rule on it, and then get the result:\n  {inbox}\n  {command}")
            }
            _ => match status_text(&task.status).as_str() {
                "" => stands,
                reason => format!("{stands}: {}", safe::text(reason)),
            },
        };
        terminal::note(stands);
    }

    /// The command that continues this task.
    fn again(&self, more: &[&str]) -> String {
        let words = ["send", &self.send.agent, "--task", &self.follower.task().id];
        let output = self.send.output.as_ref().map(|path| path.to_string_lossy());
        let mut words = [&words, more].concat();
        words.extend(output.iter().flat_map(|path| ["--output", path]));
        self.global.suggest(&words)
    }
}

fn question(task: &Task) -> &[Part] {
    let message = task.status.message.as_ref();
    message.map_or(&[], |message| &message.parts)
}

/// Puts the task's question at the prompt. There is no answer once the input has ended.
async fn ask(task: &Task) -> anyhow::Result<Option<Part>> {
    terminal::note(paint(STRONG, safe::text(&status_text(&task.status))));
    let form = question(task).iter().find_map(Part::as_data);
    if let Some(schema) = form {
        let schema = safe::line(schema.as_str());
        terminal::note(paint(FAINT, format!("Answer with JSON that fits {schema}")));
    }
    while let Some(line) = terminal::prompt(&paint(WAITING, ">")).await? {
        match form.and_then(|_| line.parse::<Json>().ok()) {
            Some(data) => return Ok(Some(Part::data(data))),
            None if line.is_empty() => {}
            None => return Ok(Some(Part::text(line))),
        }
    }
    Ok(None)
}
