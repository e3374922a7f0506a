//! Following a server's task to its end. Every request here is safe to repeat.

use std::time::Duration;

use crosstie_a2a::Json;
use crosstie_engine::Undelivered;
use rmcp::model::{ErrorCode, ServerResult};
use serde_json::{Value, json};

use super::connection::request;
use super::conversation::{Conversation, Handle, Progress, Stage, Turn};
use super::elicitation::Elicitation;
use super::failure::Failure;
use super::interim::{self, Members};
use super::tool::Tool;
use super::verbatim;

/// In milliseconds: what a server's wish is kept within, and what is taken without one.
const POLL_INTERVALS: (f64, f64) = (20.0, 60_000.0);
const USUAL_POLL_INTERVAL: f64 = 500.0;

/// The task is kept on the server, so a request that hangs is only made again.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

/// How often in a row a server may answer with an error before its task counts as lost.
const MOST_REFUSALS: u32 = 10;

impl Conversation<'_> {
    pub(super) async fn follow(&mut self, mut handle: Handle) -> Result<Turn, Failure> {
        let task = &self.call.task;
        let is_visit = !handle.open.is_empty() && handle.open.values().all(Elicitation::is_link);
        if !handle.open.is_empty() && !is_visit {
            handle.unsent = self.interview(std::mem::take(&mut handle.open)).await;
            handle.answered.extend(handle.unsent.keys().cloned());
            return Ok(Turn::Next(Stage::Following(handle)));
        }
        let news = match is_visit {
            false => task.attend(self.watch(&handle)).await,
            // The server may learn by itself that the user has been there.
            true => tokio::select! {
                biased;
                responses = self.interviewer().put(&handle.open, true) => {
                    handle.open.clear();
                    handle.answered.extend(responses.keys().cloned());
                    handle.unsent.extend(responses);
                    return Ok(Turn::Next(Stage::Following(handle)));
                }
                news = self.watch(&handle) => news,
            },
        };
        let news = match news {
            Err(failure) if failure.has_code(ErrorCode::INVALID_PARAMS) => return self.forgotten(),
            Err(failure) => return Err(Failure::lost(format!("its task was lost: {failure}"))),
            Ok(news) => news,
        };
        if !has_ended(&news) {
            handle.open = interim::questions(news.input_requests.unwrap_or_default())?;
            handle.unsent.clear();
            return self.next_round(Stage::Following(handle));
        }
        let session = self.session().await.ok();
        // There is nothing left to call off. The result is stored in the same commit.
        task.checkpoint(None);
        match (news.status.as_deref(), news.result, news.error) {
            (Some("completed"), Some(result), _) => {
                let reply = verbatim::reply(&result);
                let reply = reply.ok_or_else(|| Failure::lost("its result is not valid MCP"))?;
                self.tool.content(reply, session.as_deref()).map(Turn::Done)
            }
            (Some("completed"), None, _) => Err(Failure::lost("its task ended without a result")),
            (Some("failed"), _, Some(error)) => Err(error.into()),
            (status, ..) => {
                let why = news
                    .status_message
                    .as_deref()
                    .unwrap_or("it gave no reason");
                let status = status.unwrap_or_default();
                Err(Failure::refused(format!(
                    "its task ended as {status}: {why}"
                )))
            }
        }
    }

    /// A program's tasks end with it, and it ends with us. A call that may be repeated then is.
    fn forgotten(&mut self) -> Result<Turn, Failure> {
        self.call.task.checkpoint(None);
        match self.is_taken_up && self.call.effect.is_repeatable() {
            true => Ok(self.begin_again()),
            false => Err(Failure::lost("the server no longer knows its task")),
        }
    }

    /// Sends the answers, and polls until the task has ended or its open questions have changed.
    async fn watch(&self, handle: &Handle) -> Result<Members, Failure> {
        if !handle.unsent.is_empty() {
            let params = json!({"taskId": handle.id, "inputResponses": handle.unsent});
            match self.insist("tasks/update", params, handle).await {
                // It may have ended meanwhile. If it is gone, reading it says so.
                Err(failure) if failure.has_code(ErrorCode::INVALID_PARAMS) => {}
                sent => drop(sent?),
            }
        }
        let mut shown = None;
        loop {
            let params = json!({"taskId": handle.id});
            let reply = self.insist("tasks/get", params, handle).await?;
            let invalid = || Failure::lost("its task is not valid MCP");
            let mut news = Members::of(&reply).ok_or_else(invalid)??;
            let requests = news.input_requests.get_or_insert_default();
            requests.retain(|key, _| !handle.answered.contains(key));
            let is_same = requests.len() == handle.open.len()
                && requests.keys().all(|key| handle.open.contains_key(key));
            if has_ended(&news) || !is_same {
                return Ok(news);
            }
            if news.status.as_deref() == Some("working") && news.status_message != shown {
                shown = news.status_message;
                shown.iter().for_each(|text| self.call.task.status(text));
            }
            let wish = news.poll_interval_ms.unwrap_or(USUAL_POLL_INTERVAL);
            let interval = wish.clamp(POLL_INTERVALS.0, POLL_INTERVALS.1);
            tokio::time::sleep(Duration::from_millis(interval as u64)).await;
        }
    }

    /// Makes a request until the server is there to answer it.
    async fn insist(
        &self,
        method: &str,
        params: Value,
        handle: &Handle,
    ) -> Result<ServerResult, Failure> {
        let (mut failures, mut refusals) = (0, 0);
        loop {
            let failure = match self.tool.about_task(method, params.clone()).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            refusals += u32::from(matches!(failure, Failure::Refused { .. }));
            if is_final(&failure) || refusals > MOST_REFUSALS {
                return Err(failure);
            }
            self.pause_after(&failure, &mut failures, handle.open.is_empty())
                .await;
        }
    }
}

fn has_ended(task: &Members) -> bool {
    let status = task.status.as_deref();
    matches!(status, Some("completed" | "failed" | "cancelled"))
}

/// Whether another try would end the same way.
fn is_final(failure: &Failure) -> bool {
    matches!(failure, Failure::TooLarge(_))
        || failure.has_code(ErrorCode::INVALID_PARAMS)
        || failure.has_code(ErrorCode::METHOD_NOT_FOUND)
}

impl Tool {
    async fn about_task(&self, method: &str, params: Value) -> Result<ServerResult, Failure> {
        let session = self.server.session().await.map_err(Failure::Unreachable)?;
        let reply = session.connection.request(request(method, params), None);
        let reply = tokio::time::timeout(REQUEST_TIMEOUT, reply).await;
        reply.unwrap_or_else(|_| Err(Failure::lost("it did not answer")))
    }

    /// Cancels the task of the call with this checkpoint.
    pub(super) async fn cancel_task(&self, checkpoint: &Json) -> Result<(), Undelivered> {
        let Ok(Stage::Following(handle)) = checkpoint.parse().map(|it: Progress| it.stage) else {
            return Ok(());
        };
        let params = json!({"taskId": handle.id});
        let Err(failure) = self.about_task("tasks/cancel", params).await else {
            return Ok(());
        };
        let server = &self.server.name;
        let why = format!("the task on the MCP server `{server}` is not canceled: {failure}");
        Err(match is_final(&failure) {
            true => Undelivered::ForGood(why),
            false => Undelivered::ForNow(why),
        })
    }
}
