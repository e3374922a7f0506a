//! One turn of the model, as a call through the gate.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use crosstie_engine::telemetry::metrics;
use crosstie_engine::timeline::MODEL_CALL;
use crosstie_engine::{
    Call, CallError, Callee, Chunk, Content, Context, Effect, Failure, RESULT, Rules, secrets,
};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::provider::{Model, Progress, Prompt, Retry, Trouble};
use super::transcript::{Entry, Reply, journaled, recalled};

/// Tokens that come within this time share a chunk, and so a commit.
const CHUNK_INTERVAL: Duration = Duration::from_millis(50);

/// A task is not kept waiting longer than this for a provider.
const LONGEST_WAIT: Duration = Duration::from_secs(60 * 60);

pub(super) struct Turn {
    pub(super) model: Arc<Model>,
    pub(super) prompt: Prompt,
    pub(super) reply_limit: usize,
    pub(super) is_streamed: bool,
}

struct Attempt {
    turn: Arc<Turn>,
    number: u32,
}

impl Turn {
    /// Gets the reply from the journal or from the provider. The waits between tries are durable.
    pub(super) async fn take(self, task: &Context, number: u64) -> Result<Reply, Failure> {
        // A branch of its own, so that the number of tries does not move what follows.
        let task = task.branch(format!("turn {number}"));
        let turn = Arc::new(self);
        let name = format!("{MODEL_CALL}{}", turn.model.name);
        let mut tries = 1;
        loop {
            let attempt = Arc::new(Attempt {
                turn: Arc::clone(&turn),
                number: tries,
            });
            let call = task.call(&name, attempt, json!({"turn": number}), turn.model.timeout);
            let failure = match call.await {
                Ok(content) => return recalled(&content),
                Err(failure) => failure,
            };
            let Some(wait) = failure.retry_after else {
                return Err(failure);
            };
            let rounded = Duration::from_secs(wait.as_secs_f64().ceil() as u64);
            let rounded = humantime::format_duration(rounded);
            task.status(format!(
                "The model is not available; trying again in {rounded}"
            ));
            task.sleep(wait).await?;
            tries += 1;
        }
    }
}

#[async_trait]
impl Callee for Attempt {
    async fn prepare(&self, _: &Value) -> Result<Arc<Rules>, Failure> {
        Ok(Arc::new(Rules::new(Effect::Read)))
    }

    /// Whatever else is in a prompt comes from the journal, which has no secrets.
    fn sends_secret(&self) -> bool {
        let prompt = &self.turn.prompt;
        let holds = |entry: &Entry| matches!(entry, Entry::Said(said) if secrets::are_in_parts(&said.parts));
        secrets::are_in(&prompt.system) || prompt.entries.iter().any(|entry| holds(entry))
    }

    async fn call(&self, call: Call) -> Result<Content, CallError> {
        let (model, task) = (&self.turn.model, &call.task);
        task.describe(|span| {
            model.describe(span);
            span.text("gen_ai.conversation.id", task.context_id());
        });
        let reply = self.stream(task).await;
        let reply = reply.map_err(|trouble| self.error(trouble))?;
        task.add_usage(reply.usage);
        metrics::count_tokens(&model.name, reply.usage);
        task.describe(|span| {
            span.count("gen_ai.usage.input_tokens", reply.usage.input_tokens)
                .count("gen_ai.usage.output_tokens", reply.usage.output_tokens)
                .words("gen_ai.response.finish_reasons", reply.finish_reason());
        });
        Ok(journaled(&reply))
    }
}

impl Attempt {
    /// The first chunk replaces the result, which may hold the text of an earlier turn or try.
    async fn stream(&self, task: &Context) -> Result<Reply, Trouble> {
        let turn = &*self.turn;
        let asked = (turn.model).ask(&turn.prompt, turn.reply_limit, task.trace_fields());
        let mut incoming = asked.await?;
        let (mut unsent, mut chunk, mut due) = (String::new(), Chunk::First, Instant::now());
        let mut send = |unsent: &mut String| {
            if !unsent.is_empty() {
                task.artifact(RESULT, std::mem::take(unsent).into(), chunk);
                chunk = Chunk::Next;
            }
        };
        loop {
            tokio::select! {
                biased;
                () = tokio::time::sleep_until(due), if !unsent.is_empty() => {
                    send(&mut unsent);
                    due = Instant::now() + CHUNK_INTERVAL;
                }
                progress = incoming.next() => match progress? {
                    Progress::Text(text) if turn.is_streamed => unsent.push_str(&text),
                    Progress::Text(_) => {}
                    Progress::Done(reply) => {
                        send(&mut unsent);
                        return Ok(reply);
                    }
                },
            }
        }
    }

    fn error(&self, trouble: Trouble) -> CallError {
        let model = &self.turn.model;
        let (name, tries) = (&model.name, self.number);
        let reason = format!("the model {name} failed: {}", model.report(&trouble));
        let wait = match trouble.retry {
            Retry::No => return CallError::Definite(reason),
            Retry::After(wait) => wait,
            // Tasks that failed together must not all come back together.
            Retry::Soon => {
                Duration::from_secs(1 << (tries - 1).min(6)).mul_f64(rand::random_range(0.75..1.25))
            }
        };
        if tries >= model.attempts {
            CallError::Definite(format!(
                "{reason}; gave up after {tries} tries (models.{name}.attempts)"
            ))
        } else if wait > LONGEST_WAIT {
            CallError::Definite(format!("{reason}; it asks for a wait of over an hour"))
        } else {
            CallError::Later(reason, wait)
        }
    }
}
