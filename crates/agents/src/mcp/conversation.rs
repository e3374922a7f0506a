//! One call from its first request to its result, through the server's questions and its task.
//!
//! Whatever comes between two requests is a checkpoint of the call, so it outlives the server.

use std::collections::BTreeSet;
use std::time::Duration;

use crosstie_a2a::Json;
use crosstie_engine::{Call, Checkpoint, Content};
use rmcp::model::ErrorCode;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::elicitation::{Elicitation, Interviewer, Questions, action};
use super::failure::Failure;
use super::interim::Interim;
use super::server::Session;
use super::tool::Tool;

/// How often a server may want the same request again.
const MOST_ROUNDS: u32 = 100;

const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// This is stored.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Progress {
    pub(super) stage: Stage,
    /// How often the server has wanted more.
    rounds: u32,
    /// What the caller has answered.
    given: Vec<(Elicitation, Value)>,
    /// Those from before the call began again. The caller is not asked for them twice.
    reusable: Option<Vec<(Elicitation, Value)>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    /// The request is to be sent, with this besides its own parameters.
    Sending(Sequel),
    /// The caller is being asked, and then the request is sent again with this state.
    Asking(Questions, Option<String>),
    /// The caller is to follow these links, and then the request is sent as at first.
    Visiting(Questions),
    /// The server works on a task.
    Following(Handle),
}

impl Default for Stage {
    fn default() -> Self {
        Self::Sending(Sequel::default())
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Sequel {
    pub(super) responses: Option<Map<String, Value>>,
    pub(super) state: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Handle {
    pub(super) id: String,
    /// What the caller is being asked.
    pub(super) open: Questions,
    /// The answers that the server may not have yet.
    pub(super) unsent: Map<String, Value>,
    /// The server may show these keys for a while after their answers.
    pub(super) answered: BTreeSet<String>,
}

/// What one stage came to.
pub(super) enum Turn {
    Next(Stage),
    Done(Content),
}

pub(super) struct Conversation<'a> {
    pub(super) tool: &'a Tool,
    pub(super) call: &'a Call,
    pub(super) progress: Progress,
    /// Whether there is more to it than one request.
    has_checkpoint: bool,
    /// Whether it goes on from a checkpoint, and has not begun again since.
    pub(super) is_taken_up: bool,
}

impl<'a> Conversation<'a> {
    pub(super) async fn hold(tool: &'a Tool, call: &'a Call) -> Result<Content, Failure> {
        let progress = call.checkpoint.as_ref().map(Json::parse).transpose();
        let progress = progress.map_err(|_| Failure::lost("its checkpoint cannot be read"))?;
        let mut this = Self {
            tool,
            call,
            has_checkpoint: progress.is_some(),
            is_taken_up: progress.is_some(),
            progress: progress.unwrap_or_default(),
        };
        loop {
            let turn = match &this.progress.stage {
                Stage::Sending(sequel) => this.send(sequel.clone()).await?,
                _ => Box::pin(this.wait()).await?,
            };
            match turn {
                Turn::Done(content) => return Ok(content),
                Turn::Next(stage) => this.progress.stage = stage,
            }
            this.save();
        }
    }

    fn save(&mut self) {
        self.has_checkpoint = true;
        let checkpoint = Json::new(&self.progress).ok().map(|state| Checkpoint {
            state,
            is_at_work: matches!(self.progress.stage, Stage::Following(_)),
        });
        self.call.task.checkpoint(checkpoint);
    }

    pub(super) fn interviewer(&self) -> Interviewer<'a> {
        self.tool.interviewer(&self.call.task)
    }

    async fn send(&mut self, sequel: Sequel) -> Result<Turn, Failure> {
        let (mut may_reconnect, mut failures) = (true, 0);
        loop {
            match self.send_once(&sequel).await {
                // A call is sent again only if it certainly reached no tool.
                Err(Failure::Stale) if may_reconnect => may_reconnect = false,
                // An answer is not thrown away because the server is down just now.
                Err(failure @ (Failure::Stale | Failure::Unreachable(_)))
                    if self.has_checkpoint =>
                {
                    self.save();
                    let pause = self.pause_after(&failure, &mut failures, true);
                    Box::pin(self.call.task.attend(pause)).await;
                }
                Err(failure) if sequel.state.is_some() && self.has_lost_state(&failure) => {
                    // Once, unless the caller has added something since.
                    return match self.progress.reusable {
                        None => Ok(self.begin_again()),
                        Some(_) => Err(failure),
                    };
                }
                Err(failure) => match Interim::links_in(&failure) {
                    Some(links) => return self.next_round(Stage::Visiting(links?)),
                    None => return Err(failure),
                },
                turn => return turn,
            }
        }
    }

    async fn send_once(&mut self, sequel: &Sequel) -> Result<Turn, Failure> {
        let session = self.session().await?;
        let task = &self.call.task;
        // An older server may ask within the request, which nothing can take up again.
        if self.has_checkpoint
            && (!self.call.effect.is_repeatable() || session.connection.is_legacy())
        {
            task.checkpoint(None);
            task.stored().await;
        }
        let request = self.tool.request(self.call, sequel);
        let reply = session
            .connection
            .request(request, Some(self.interviewer()));
        let reply = reply.await?;
        match Interim::of(&reply)? {
            None => self.tool.content(reply, Some(&session)).map(Turn::Done),
            Some(Interim::Input(questions, state)) => {
                self.next_round(Stage::Asking(questions, state))
            }
            Some(Interim::Task(id)) => {
                if let Some(on_task) = self.interviewer().relay.and_then(|it| it.on_task) {
                    on_task(task);
                }
                let handle = Handle {
                    id,
                    ..Handle::default()
                };
                Ok(Turn::Next(Stage::Following(handle)))
            }
        }
    }

    pub(super) async fn session(&self) -> Result<std::sync::Arc<Session>, Failure> {
        (self.tool.server.session().await).map_err(Failure::Unreachable)
    }

    pub(super) fn next_round(&mut self, stage: Stage) -> Result<Turn, Failure> {
        self.progress.rounds += 1;
        match self.progress.rounds {
            ..=MOST_ROUNDS => Ok(Turn::Next(stage)),
            _ => Err(Failure::refused(format!(
                "it still wanted more input after {MOST_ROUNDS} rounds"
            ))),
        }
    }

    /// Servers seal their state with a key that a restart loses, and for some minutes only. They
    /// check it before the tool runs.
    fn has_lost_state(&self, failure: &Failure) -> bool {
        failure.has_code(ErrorCode::INVALID_PARAMS)
            && (self.call.effect.is_repeatable() || names_request_state(&failure.to_string()))
    }

    pub(super) fn begin_again(&mut self) -> Turn {
        self.is_taken_up = false;
        let progress = &mut self.progress;
        (progress.reusable.get_or_insert_default()).append(&mut progress.given);
        Turn::Next(Stage::default())
    }

    async fn wait(&mut self) -> Result<Turn, Failure> {
        match std::mem::take(&mut self.progress.stage) {
            Stage::Asking(questions, state) => {
                if questions.is_empty() {
                    // The server is busy, and has only left a mark of how far it has come.
                    tokio::time::sleep(pause(self.progress.rounds - 1).min(LONGEST_PAUSE / 4))
                        .await;
                }
                let responses = Some(self.interview(questions).await).filter(|it| !it.is_empty());
                Ok(Turn::Next(Stage::Sending(Sequel { responses, state })))
            }
            Stage::Visiting(links) => {
                let session = self.session().await.ok();
                for link in links.values() {
                    let answer = match &session {
                        Some(it) => it.connection.put(link, self.interviewer()).await,
                        None => self.interviewer().put_one(link).await,
                    };
                    if answer != action("accept") {
                        return Err(Failure::refused("the caller did not follow its link"));
                    }
                }
                Ok(Turn::Next(Stage::default()))
            }
            Stage::Following(handle) => self.follow(handle).await,
            sending @ Stage::Sending(_) => Ok(Turn::Next(sending)),
        }
    }

    /// Puts the questions one at a time.
    pub(super) async fn interview(&mut self, questions: Questions) -> Map<String, Value> {
        let mut responses = Map::new();
        let mut open = questions.clone();
        if let Some(earlier) = &mut self.progress.reusable {
            open.retain(|key, question| {
                let index = earlier.iter().position(|(asked, _)| asked == question);
                responses.extend(index.map(|index| (key.clone(), earlier.remove(index).1)));
                index.is_none()
            });
        }
        while !open.is_empty() {
            self.progress.reusable = None;
            responses.extend(self.interviewer().put(&open, false).await);
            open.retain(|key, _| !responses.contains_key(key));
        }
        let given = questions.into_iter();
        let given = given.filter_map(|(key, it)| Some((it, responses.get(&key)?.clone())));
        self.progress.given.extend(given);
        responses
    }

    /// Waits before another attempt to reach the server, and tells the caller why. A call shows one
    /// wait at a time, so `may_wait` says that no question is open.
    pub(super) async fn pause_after(&self, failure: &Failure, failures: &mut u32, may_wait: bool) {
        let (task, server) = (&self.call.task, &self.tool.server);
        let lacking = server.check_login().await.err().and_then(|it| it.need);
        match lacking.as_deref().or(failure.need()).filter(|_| may_wait) {
            Some(need) => {
                task.await_authorization(Some(need.message.as_str().into()));
                server.credential_after(need).await;
                task.await_authorization(None);
            }
            None if *failures == 0 => {
                let name = &server.name;
                task.status(format!("Trying the MCP server `{name}` again: {failure}"));
            }
            None => {}
        }
        tokio::time::sleep(pause(*failures)).await;
        *failures = failures.saturating_add(1);
    }
}

/// Whole words only: a "request statement" is something else.
fn names_request_state(error: &str) -> bool {
    let error = error.to_lowercase();
    let names = ["requeststate", "request state", "request_state"].into_iter();
    let mut found = names.flat_map(|name| error.match_indices(name));
    found.any(|(at, name)| {
        !error[..at].ends_with(char::is_alphanumeric)
            && !error[at + name.len()..].starts_with(char::is_alphanumeric)
    })
}

fn pause(before: u32) -> Duration {
    (Duration::from_millis(50) * (1 << before.min(10))).min(LONGEST_PAUSE)
}
