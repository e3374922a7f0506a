//! Runs steps. Everything here is a function of the input and of what the context answers, so a
//! replay takes the same path.

use crosstie_a2a::{Message, Part, Role};
use crosstie_engine::{Content, Context, Failure};
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::frame::{Frame, Results};
use super::{Action, Finish, OnError, Step, Workflow, decide};
use crate::agent::Product;
use crate::expr::{Datum, Scope, Template};
use crate::origin::Origin;
use crate::schema::Schema;
use crate::skill;

impl Workflow {
    pub(crate) async fn run(&self, task: Context, input: Content) -> Result<Product<'_>, Failure> {
        let mut origin = Origin::of(&task);
        if self.reads_references {
            Box::pin(origin.load_references()).await?;
        }
        let mut frame = Frame::top(Datum::done(input), &origin);
        let last = sequence(&self.steps, &task, &mut frame).await?;
        Ok(match &self.finish {
            Finish::LastResult => Product::Output(last.unwrap_or_else(Datum::skipped).content()?),
            Finish::Output(output) => Product::Output(output.content(&frame)?),
            Finish::Artifacts(templates) => {
                let mut artifacts = Vec::new();
                for (name, template) in templates {
                    artifacts.push((name.as_str(), template.content(&frame)?));
                }
                Product::Artifacts(artifacts)
            }
        })
    }
}

/// Runs steps one after another, and gives the result of the last.
async fn sequence(
    steps: &[Step],
    task: &Context,
    frame: &mut Frame<'_>,
) -> Result<Option<Datum>, Failure> {
    let mut last = None;
    for step in steps {
        let ended = Mutex::default();
        let around = Around {
            frame,
            ended: &ended,
        };
        last = Some(step.run(task.branch(step.label.clone()), around).await?);
        let mut ended = ended.into_inner();
        for id in &step.exports {
            let mut result = ended.remove(id).unwrap_or_else(Datum::skipped);
            if step.has_decision(id) {
                result = decide::complete(result)?;
            }
            frame.results.insert(id.clone(), result);
        }
    }
    Ok(last)
}

/// What a step runs in.
#[derive(Clone, Copy)]
struct Around<'a> {
    frame: &'a Frame<'a>,
    /// Takes the results of the step and its branches. They join the frame when all have ended, so
    /// that no branch can see which of the others was faster.
    ended: &'a Mutex<Results>,
}

impl Step {
    fn run<'a>(
        &'a self,
        task: Context,
        around: Around<'a>,
    ) -> BoxFuture<'a, Result<Datum, Failure>> {
        Box::pin(async move {
            let outcome = self.run_if_wanted(task, around).await;
            let result = match &outcome {
                Ok(result) => result.clone(),
                Err(failure) => Datum::failed(failure.reason.clone()),
            };
            if let Some(id) = &self.id {
                around.ended.lock().insert(id.clone(), result.clone());
            }
            match outcome {
                Err(failure) if !failure.is_recoverable() => Err(failure),
                Err(failure) if self.on_error == OnError::Fail => Err(self.blame(failure)),
                _ => Ok(result),
            }
        })
    }

    /// Whether `id` names a decision: this step, or one of its branches.
    fn has_decision(&self, id: &str) -> bool {
        match &self.action {
            Action::Decide(_) => self.id.as_deref() == Some(id),
            Action::Parallel(branches) => branches.iter().any(|it| it.has_decision(id)),
            _ => false,
        }
    }

    fn blame(&self, failure: Failure) -> Failure {
        let reason = format!("step {}: {}", self.label, failure.reason);
        Failure { reason, ..failure }
    }

    async fn run_if_wanted(&self, task: Context, around: Around<'_>) -> Result<Datum, Failure> {
        if let Some(condition) = &self.condition
            && !condition.holds(around.frame)?
        {
            return Ok(Datum::skipped());
        }
        if let Some(status) = &self.status {
            task.status(status.text(around.frame)?);
        }
        match self.retry {
            // Its panel tries and times each member by itself.
            _ if matches!(self.action, Action::Decide(_)) => self.act(task, around).boxed().await,
            Some(retry) => task.retry(retry, |task| self.attempt(task, around)).await,
            None => self.attempt(task, around).await,
        }
    }

    fn attempt<'a>(
        &'a self,
        task: Context,
        around: Around<'a>,
    ) -> BoxFuture<'a, Result<Datum, Failure>> {
        match (self.timeout, &self.action) {
            // The gate times a call itself, without the wait for its approval.
            (None, _) | (_, Action::Tool { .. } | Action::Read { .. }) => {
                self.act(task, around).boxed()
            }
            (Some(limit), _) => task
                .within(limit, move |task| self.act(task, around))
                .boxed(),
        }
    }

    async fn act(&self, task: Context, around: Around<'_>) -> Result<Datum, Failure> {
        let frame = around.frame;
        match &self.action {
            Action::Tool { name, arguments } => {
                let arguments = match arguments {
                    Some(arguments) => arguments.value(frame)?,
                    None => Value::Object(Map::new()),
                };
                task.tool(name, arguments, self.timeout)
                    .await
                    .map(Datum::done)
            }
            Action::Read { what, with } => {
                let with = with.as_ref().map(|with| with.value(frame)).transpose()?;
                let (name, arguments) = what.call(with, frame)?;
                let result = task.tool(&name, arguments, self.timeout);
                result.await.map(Datum::done)
            }
            Action::Agent { name, message } => {
                let message = message_for_child(message.as_ref(), &task, frame)?;
                task.delegate_message(name, message).await.map(Datum::done)
            }
            Action::Skill { id, message } => {
                let message = message_for_child(message.as_ref(), &task, frame)?;
                let result = Box::pin(skill::delegate(&task, id, message));
                result.await.map(Datum::done)
            }
            Action::Ask { question, form } => {
                let question = question.content(frame)?;
                let answer = match form {
                    Some(form) => fill(&task, question, form).await,
                    None => ask(&task, question).await,
                };
                answer.map(Datum::done)
            }
            Action::Decide(decide) => {
                let question = content_for_child(decide.question.as_ref(), &task, frame)?;
                Box::pin(decide.run(&task, question, frame)).await
            }
            Action::Parallel(branches) => {
                let run = |task: Context, index: usize| {
                    let branch = &branches[index];
                    branch.run(task.branch(branch.label.clone()), around)
                };
                let results = task.all((0..branches.len()).collect(), usize::MAX, run);
                Ok(Datum::branches(&results.await?))
            }
            Action::Each {
                items,
                steps,
                concurrency,
            } => {
                let run = |task, item| for_item(steps, task, frame.for_item(item));
                let results = task.all(items.items(frame)?, *concurrency, run);
                Ok(Datum::branches(&results.await?))
            }
            Action::End { kind, reason } => Err(Failure::new(*kind, reason.text(frame)?)),
        }
    }
}

/// The items of an `each` get a conversation apiece, or a model would remember one while it works
/// on another.
fn message_for_child(
    with: Option<&Template>,
    task: &Context,
    frame: &Frame<'_>,
) -> Result<Message, Failure> {
    let mut message = Message::new(Role::User, content_for_child(with, task, frame)?.parts);
    if frame.variable("item").is_some() {
        message.context_id = crosstie_engine::TaskId::generate().new_context();
    }
    Ok(message)
}

fn content_for_child(
    with: Option<&Template>,
    task: &Context,
    frame: &Frame<'_>,
) -> Result<Content, Failure> {
    Ok(match (with, frame.variable("input")) {
        (Some(with), _) => with.content(frame)?,
        (None, Some(input)) => input.content()?,
        (None, None) => task.input(),
    })
}

fn for_item<'a>(
    steps: &'a [Step],
    task: Context,
    mut frame: Frame<'a>,
) -> BoxFuture<'a, Result<Datum, Failure>> {
    Box::pin(async move {
        let last = sequence(steps, &task, &mut frame).await?;
        Ok(last.unwrap_or_else(Datum::skipped))
    })
}

/// A refusal fails the step, since later steps would take its words for the answer.
async fn ask(task: &Context, question: Content) -> Result<Content, Failure> {
    let answer = task.ask(question).await?;
    match answer.is_refusal() {
        true => Err(Failure::permanent("the caller declined to answer")),
        false => Ok(answer),
    }
}

/// Asks until the answer fits the form.
async fn fill(task: &Context, mut question: Content, form: &Schema) -> Result<Content, Failure> {
    question.parts.push(form.as_part());
    let mut asked = question.clone();
    loop {
        match form.fit(ask(task, asked).await?) {
            Ok(answer) => return Ok(answer),
            Err(why) => {
                asked = question.clone();
                let complaint = Part::text(format!("That answer does not fit: {why}."));
                asked.parts.insert(0, complaint);
            }
        }
    }
}
