//! Agents that already exist: a `command` to run, or an `http` address to post to.
//!
//! Each run is one call through the gate. A program that asks a question ends, and is run again
//! with the answer, so a task that waits has no process and no connection.

mod calls;
mod command;
mod compile;
mod events;
mod http;
mod output;
mod request;
mod run;

use std::sync::Arc;
use std::time::Duration;

use crosstie_engine::{Content, Context, Failure, Rules, secrets};
use tokio::sync::Semaphore;

use self::calls::Calls;
pub use self::calls::Home;
use self::command::Command;
pub use self::compile::Today;
pub use self::events::{Event, Lines};
use self::http::Http;
use self::output::Report;
use self::request::Request;
use self::run::Run;
use crate::arguments::Arguments;

/// A `command` or `http` agent.
pub(crate) struct Program {
    name: String,
    transport: Transport,
    rules: Arc<Rules>,
    /// Set if it has `tools` or `delegates`.
    calls: Option<Calls>,
    /// One permit for each run that may go on at once.
    slots: Arc<Semaphore>,
    timeout: Duration,
    reply_limit: usize,
    pub(crate) has_events: bool,
    /// Whether its output must fit a schema, so that the caller may not see it as it comes.
    is_checked: bool,
}

enum Transport {
    Command(Command),
    Http(Http),
}

impl Program {
    /// Runs the program until it asks no more. The result is what has not been delivered yet.
    pub(crate) async fn run(
        self: &Arc<Self>,
        task: Context,
        input: Content,
    ) -> Result<Content, Failure> {
        crate::arguments::check_judgeable(&self.rules, &task.message().parts)?;
        let mut arguments = Arguments::new(&input, self.has_events.then(|| task.message()));
        let mut request = match self.has_events {
            true => Request::events(input),
            // Not `input`, to which a schema may have added the data that its text spells.
            false => Request::plain(&task.message().parts)?,
        };
        let login = match &self.transport {
            Transport::Http(http) => http.login(task.caller()),
            Transport::Command(_) => None,
        };
        let has_secret = secrets::are_in_parts(&task.message().parts);
        let mut result = Content::default();
        loop {
            let run = Arc::new(Run {
                program: self.clone(),
                request: request.clone(),
                earlier: result.clone(),
                login: login.clone(),
                has_secret,
            });
            let outcome = task.call(&self.name, run, arguments.to_value(), self.timeout);
            let Report { parts, ending } = Report::from_outcome(outcome.await?);
            let is_delivered = parts.is_empty() && !self.is_checked;
            result.parts.extend(parts);
            match ending {
                None if is_delivered => return Ok(Content::default()),
                None => return Ok(Content::from_chunks(&result.parts)),
                Some(output::Ending::Reject(reason)) => return Err(Failure::rejected(reason)),
                Some(output::Ending::Ask { question, state }) => {
                    let answer = task.ask(question.as_str().into()).await?;
                    crate::arguments::check_judgeable(&self.rules, &answer.parts)?;
                    arguments.add_answer(&question, &answer, state.as_ref());
                    request.add_answer(state);
                }
            }
        }
    }
}
