//! Asking several agents the same thing, and picking an answer by rule.

use std::sync::Arc;
use std::time::Duration;

use crosstie_a2a::{Json, Message, Part, Role, Timestamp};
use futures::FutureExt;
use serde::Serialize;

use super::{Context, Retry, gate};
use crate::decision::{self, Ballot, BallotOutcome, Decision, Rule};
use crate::journal::{Intent, Outcome, Path};
use crate::{Content, Failure, FailureKind, ItemKind};

/// Who is asked for a decision, and how it is reached.
#[derive(Clone, Debug)]
pub struct Panel {
    /// The members: agents and peers, each listed once.
    pub among: Vec<String>,
    /// What picks the winner.
    pub rule: Rule,
    /// The most rounds. Another is held only if there is no winner.
    pub rounds: u32,
    /// How long a member has in each round.
    pub timeout: Option<Duration>,
    /// How often to try a member within that time.
    pub retry: Option<Retry>,
    /// What happens when the last round has no winner.
    pub otherwise: Otherwise,
}

/// What happens to a decision without a winner.
#[derive(Clone, Debug)]
pub enum Otherwise {
    /// It waits for the operator, or for someone with one of these roles.
    Inbox(Vec<String>),
    /// It fails.
    Fail,
}

/// What an answer is worth in a decision.
pub struct Assessment {
    /// The value to compare, or why there is none.
    pub value: Result<Json, String>,
    /// Why the answer fails the check, if it does.
    pub objection: Option<String>,
}

type Assess<'a> = &'a (dyn Fn(&Content) -> Assessment + Sync);

impl Context {
    /// Puts `question` to each member of the panel, and gives the winning answer with the count
    /// that chose it.
    pub fn decide<'a>(
        &self,
        panel: &'a Panel,
        question: Content,
        assess: Assess<'a>,
    ) -> impl Future<Output = Result<(Content, Arc<Decision>), Failure>> + use<'a> {
        let sitting = Sitting {
            task: self.unnamed_branch(),
            panel,
            question,
            assess,
        };
        sitting.run().boxed()
    }

    /// Why no approval may be waived in this tree of tasks, if that is so.
    pub(super) async fn dissent(&self) -> Option<&'static str> {
        let run = &self.0.run;
        let (root, is_stored) = run.read(|machine| (machine.root(), machine.is_stored()));
        // The task's own decisions are then in the store with all the others.
        if is_stored || run.read(|machine| machine.has_unsaved_decisions()) {
            run.committed().await;
        } else if root == self.id() {
            return None;
        }
        let store = &*run.shared.store;
        match crate::cluster::patiently(store, || store.has_dissent(root)).await {
            Ok(found) => found.then_some("a decision had dissent"),
            Err(_) => Some("the decisions so far could not be read"),
        }
    }
}

/// One decision, with all its rounds.
struct Sitting<'a> {
    task: Context,
    panel: &'a Panel,
    question: Content,
    assess: Assess<'a>,
}

impl Sitting<'_> {
    async fn run(self) -> Result<(Content, Arc<Decision>), Failure> {
        let mut last = self.round(None).await?;
        while last.value.is_none() && last.round < self.panel.rounds {
            last = self.round(Some(&last)).await?;
        }
        match last.winner() {
            Some(answer) => Ok((answer, last)),
            None => self.without_winner(&last).await,
        }
    }

    async fn round(&self, before: Option<&Decision>) -> Result<Arc<Decision>, Failure> {
        let (asking, path) = (self.task.unnamed_branch(), self.task.next_place());
        let run = &self.task.0.run;
        if run.read(|machine| machine.decision(&path)).is_none() {
            let among = &self.panel.among;
            let ask = |task, index: usize| self.ask(task, &among[index], before).map(Ok);
            let cast = asking.all((0..among.len()).collect(), usize::MAX, ask);
            let cast = cast.await?;
            let mut failures = cast.iter().filter_map(|cast| cast.as_ref().err());
            let outcome = match failures.find(|failure| !failure.is_recoverable()) {
                Some(failure) if !asking.has_entries() => return Err(failure.clone()),
                // A round that is cut short is recorded too: not all of its members have agreed.
                Some(failure) => Outcome::Failed(failure.clone()),
                None => Outcome::Done(Content::default()),
            };
            let ballots = among.iter().zip(cast).map(|(agent, cast)| {
                cast.unwrap_or_else(|failure| absent(agent, BallotOutcome::Error, failure))
            });
            let round = before.map_or(1, |before| before.round + 1);
            let decision = self.count(round, ballots.collect());
            run.update(|machine| machine.record_decision(&path, decision, outcome));
        }
        run.outcome(&path).await.into_result()?;
        self.recorded(&path)
    }

    async fn ask(
        &self,
        task: Context,
        agent: &str,
        before: Option<&Decision>,
    ) -> Result<Ballot, Failure> {
        let question = match before {
            Some(before) => with_other_answers(&self.question, before, agent)?,
            None => self.question.clone(),
        };
        let once = |task: Context| {
            let message = Message {
                // In a shared conversation, members could remember each other's answers.
                context_id: uuid::Uuid::new_v4().to_string(),
                ..Message::new(Role::User, question.parts.clone())
            };
            task.delegate_message(agent, message)
        };
        let cast = |task: Context| {
            let answer = match self.panel.retry {
                Some(retry) => task.retry(retry, once).boxed(),
                None => once(task).boxed(),
            };
            answer.map(|answer| match answer {
                Ok(answer) => Ok(self.ballot(agent, answer)),
                Err(it) if it.is_recoverable() => Ok(absent(agent, BallotOutcome::Error, it)),
                Err(failure) => Err(failure),
            })
        };
        let Some(limit) = self.panel.timeout else {
            return cast(task).await;
        };
        match task.within(limit, cast).await {
            // The member's own failures are ballots by now, so this one is the scope's.
            Err(late) if late.kind == FailureKind::Transient => {
                Ok(absent(agent, BallotOutcome::Timeout, late))
            }
            cast => cast,
        }
    }

    fn ballot(&self, agent: &str, answer: Content) -> Ballot {
        let Assessment { value, objection } = (self.assess)(&answer);
        let value = value.and_then(|value| match decision::is_void(&value) {
            true => Err("its answer has nothing to compare".into()),
            false => Ok(value),
        });
        let (outcome, reason) = match (objection, &value) {
            (Some(objection), _) => (BallotOutcome::FailedCheck, objection),
            (None, Err(why)) => (BallotOutcome::Error, why.clone()),
            // Until the count says otherwise.
            (None, Ok(_)) => (BallotOutcome::Outvoted, String::new()),
        };
        Ballot {
            agent: agent.into(),
            value: value.ok(),
            outcome,
            reason,
            answer: Some(answer),
        }
    }

    fn count(&self, round: u32, mut ballots: Vec<Ballot>) -> Decision {
        Decision {
            task_id: self.task.id(),
            agents: self.task.0.run.read(|machine| machine.chain()),
            step: self.task.0.step.as_deref().unwrap_or_default().into(),
            round,
            rule: self.panel.rule,
            value: decision::count(self.panel.rule, &mut ballots),
            ballots,
            ruling: None,
            at: Timestamp::now(),
        }
    }

    async fn without_winner(&self, last: &Decision) -> Result<(Content, Arc<Decision>), Failure> {
        let reason = format!("no answer wins by the rule ({})", last.rule);
        let Otherwise::Inbox(by) = &self.panel.otherwise else {
            let ballots = last.ballots.iter();
            let losses: Vec<_> = ballots
                .map(|ballot| format!("{}: {}", ballot.agent, ballot.reason))
                .collect();
            return Err(Failure::permanent(format!(
                "{reason}; {}",
                losses.join("; ")
            )));
        };
        let name = format!("decision {}", last.step);
        let item = Intent::Item {
            kind: ItemKind::Undecided,
            callee: name.clone(),
            arguments: decision::whole_value(&self.question),
            reason,
            by: by.clone(),
        };
        let (waiting, counted) = (self.task.next_place(), self.task.next_place());
        let ruling = gate::into_ruling(self.task.wait(&waiting, item, None).await?)?;
        let ruled = self.recorded(&counted)?;
        let answer = ruled.winner().ok_or_else(|| ruling.denial(&name))?;
        Ok((answer, ruled))
    }

    fn recorded(&self, path: &Path) -> Result<Arc<Decision>, Failure> {
        let decision = self.task.0.run.read(|machine| machine.decision(path));
        decision.ok_or_else(|| Failure::fatal("the journal has no count here"))
    }
}

fn absent(agent: &str, outcome: BallotOutcome, failure: Failure) -> Ballot {
    Ballot {
        agent: agent.into(),
        value: None,
        outcome,
        reason: failure.reason,
        answer: None,
    }
}

/// The question of a later round. One that is only data stays so, since a plain program cannot
/// take a mixture of parts.
fn with_other_answers(
    question: &Content,
    before: &Decision,
    member: &str,
) -> Result<Content, Failure> {
    #[derive(Serialize)]
    struct Other<'a> {
        agent: &'a str,
        answer: Json,
    }

    let unwritable = |error: serde_json::Error| Failure::permanent(error.to_string());
    let ballots = before.ballots.iter();
    let others = ballots.filter(|ballot| ballot.agent != member && ballot.vote().is_some());
    let others = others.filter_map(|ballot| {
        Some(Other {
            agent: &ballot.agent,
            answer: decision::whole_value(ballot.answer.as_ref()?),
        })
    });
    let others = Json::new(&others.collect::<Vec<_>>()).map_err(unwritable)?;
    let mut question = question.clone();
    if let [part] = &question.parts[..]
        && let Some(fields) = part.as_data().and_then(|it| it.as_str().strip_suffix('}'))
    {
        // Joined as text, so that every number keeps its digits.
        let comma = if fields.trim() == "{" { "" } else { "," };
        let joined = format!(r#"{fields}{comma}"other_answers":{others}}}"#);
        question.parts[0].payload = Part::data(joined.parse::<Json>().map_err(unwritable)?).payload;
    } else {
        let text =
            format!("No answer won the last round, so answer again. The others answered: {others}");
        question.parts.push(Part {
            filename: crate::decision::OTHER_ANSWERS.into(),
            ..Part::text(text)
        });
    }
    Ok(question)
}
