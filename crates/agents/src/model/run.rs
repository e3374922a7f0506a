//! The loop: the model replies, its calls are made, and it reads their results.

use std::sync::Arc;

use crosstie_a2a::{Json, Part};
use crosstie_engine::{Content, Context, Failure, Usage};

use super::agent::ModelAgent;
use super::functions::{Action, Offer};
use super::provider::Prompt;
use super::transcript::{Ending, Entry, Reply};
use super::turn::Turn;
use super::{files, memory};
use crate::origin::Origin;
use crate::schema::Schema;

/// How often the model is told that its answer cannot be used, before the task fails.
const MOST_REPAIRS: usize = 2;

/// How many of one reply's calls run at once.
const CONCURRENCY: usize = 16;

impl ModelAgent {
    pub(crate) async fn run(
        &self,
        task: Context,
        input: Content,
        output_schema: Option<&Schema>,
    ) -> Result<Content, Failure> {
        let input = files::fetch(&task, input, &self.egress, self.reply_limit).await?;
        files::check(&input, &self.model)?;
        let offer = self.choices.offer(&task).await?;
        let mut entries = memory::recall(&task, self.memory, &self.model).await?;
        entries.push(Entry::Said(input));
        let mut prompt = Prompt {
            system: self.system(&task, &offer, output_schema)?,
            offer: Arc::new(offer),
            entries: entries.into_iter().map(Arc::new).collect(),
        };

        let (mut used, mut repairs) = (Usage::default(), 0);
        loop {
            let turn = Turn {
                model: Arc::clone(&self.model),
                prompt: prompt.clone(),
                reply_limit: self.reply_limit,
                // Output that has not been checked yet is not delivered.
                is_streamed: output_schema.is_none(),
            };
            let reply = turn.take(&task, used.turns + 1).await?;
            used += reply.usage;
            self.check_ending(&reply)?;
            if !reply.calls.is_empty() {
                let results = self.act(&task, &prompt.offer, &reply, used).await?;
                prompt.push(Entry::Replied(reply, results));
                continue;
            }
            let fault = match answer(&reply.text, output_schema) {
                Ok(answer) => return Ok(answer),
                Err(fault) => fault,
            };
            if repairs == MOST_REPAIRS {
                return Err(Failure::fatal(format!(
                    "the model gave no usable answer in {} tries: {fault}",
                    MOST_REPAIRS + 1
                )));
            }
            self.check_budget(used)?;
            repairs += 1;
            let advice = format!("Your answer cannot be used: {fault}. Give all of it again.");
            prompt.push(Entry::Replied(reply, Vec::new()));
            prompt.push(Entry::Said(advice.into()));
        }
    }

    fn system(
        &self,
        task: &Context,
        offer: &Offer,
        output_schema: Option<&Schema>,
    ) -> Result<String, Failure> {
        let instructions = self.instructions.as_ref();
        let instructions = instructions.map(|template| template.text(&Origin::of(task)));
        let instructions = instructions.transpose();
        let instructions = instructions.map_err(|error| Failure::fatal(error.to_string()))?;
        let form = output_schema.map(|schema| {
            format!(
                "Your final answer must be one JSON value that fits this JSON Schema, \
                 and nothing else:\n{}",
                schema.source()
            )
        });
        let paragraphs: Vec<_> = [instructions, offer.gaps(), form]
            .into_iter()
            .flatten()
            .collect();
        Ok(paragraphs.join("\n\n"))
    }

    /// A reply that is not whole is neither an answer nor a set of calls to make.
    fn check_ending(&self, reply: &Reply) -> Result<(), Failure> {
        let model = &self.model.name;
        match &reply.ending {
            Ending::Finished => Ok(()),
            Ending::CutOff => Err(Failure::fatal(format!(
                "the model's reply was cut off: it ran out of tokens (models.{model}.max_tokens, \
                 or the model's context window)"
            ))),
            Ending::Filtered(why) => Err(Failure::rejected(format!(
                "the provider of the model {model} refused to answer ({why})"
            ))),
        }
    }

    /// Whether another turn may be taken.
    fn check_budget(&self, used: Usage) -> Result<(), Failure> {
        let (turns, setting) = match self.budget.turns {
            Some(turns) if turns.get() < self.turn_limit => (turns.get(), "budget.turns"),
            _ => (self.turn_limit, "limits.model_turns"),
        };
        let spent = match self.budget.tokens {
            _ if used.turns >= turns as u64 => format!("{turns} turns ({setting})"),
            Some(tokens) if used.tokens() >= tokens.get() => {
                format!("{tokens} tokens (budget.tokens)")
            }
            _ => return Ok(()),
        };
        let reason = format!("the model had not finished at the limit of {spent}");
        Err(Failure::fatal(reason))
    }

    /// Makes a reply's calls side by side. None is made whose result the model could not read.
    async fn act(
        &self,
        task: &Context,
        offer: &Offer,
        reply: &Reply,
        used: Usage,
    ) -> Result<Vec<Content>, Failure> {
        let actions: Vec<_> = reply.calls.iter().map(|call| offer.action(call)).collect();
        if let Some(reason) = actions.iter().find_map(Action::rejection) {
            return Err(Failure::rejected(reason));
        }
        self.check_budget(used)?;
        let results = task.all(actions, CONCURRENCY, |task, action| async move {
            match self.perform(&task, action).await {
                Err(failure) if failure.is_recoverable() => Ok(format!("Error: {failure}").into()),
                result => result,
            }
        });
        results.await
    }

    async fn perform(&self, task: &Context, action: Action) -> Result<Content, Failure> {
        match action {
            Action::Tool(name, arguments) => {
                task.status(format!("Calling {name}"));
                task.picked_tool(&name, arguments).await
            }
            Action::List(shelf, containing) => shelf.list(task, &containing).await,
            Action::Delegate(name, content) => {
                task.status(format!("Asking {name}"));
                task.picked_delegate(&name, content).await
            }
            Action::Ask(question) => {
                let answer = task.ask(question.into()).await?;
                files::fetch(task, answer, &self.egress, self.reply_limit).await
            }
            Action::Reject(reason) => Err(Failure::rejected(reason)),
            Action::Mistake(what) => Err(Failure::permanent(what)),
        }
    }
}

/// The task's result, or what is wrong with the text as one.
fn answer(text: &str, schema: Option<&Schema>) -> Result<Content, String> {
    if text.trim().is_empty() {
        return Err("it is empty".into());
    }
    let Some(schema) = schema else {
        return Ok(text.into());
    };
    let text = unfenced(text);
    let json = text.parse::<Json>();
    if let Ok(json) = &json
        && schema.check(Some(json)).is_ok()
    {
        return Ok(Part::data(json.clone()).into());
    }
    // A schema for a string may be met by the bare text.
    match (schema.fit(text.into()), json) {
        (Ok(content), _) => Ok(Vec::from_iter(content.data().cloned().map(Part::data)).into()),
        (Err(why), Ok(_)) => Err(format!("it does not fit the schema: {why}")),
        (Err(_), Err(why)) => Err(format!("it is not JSON that fits the schema: {why}")),
    }
}

/// Models put JSON in a Markdown code block, whatever they are told.
fn unfenced(text: &str) -> &str {
    let text = text.trim();
    let block = text
        .strip_prefix("```")
        .and_then(|it| it.strip_suffix("```"));
    let code = block.and_then(|block| block.split_once('\n'));
    code.map_or(text, |(_, code)| code.trim())
}
