//! The one gate that every call to the outside passes: rules, approval, intent, outcome.

use std::future::Future;
use std::sync::Arc;
use std::time::Duration;

use crosstie_a2a::{Json, Part};
use serde_json::Value;
use tokio::sync::OwnedSemaphorePermit;

use super::{Context, check_replay};
use crate::id::Fingerprint;
use crate::journal::{Intent, Outcome, Path};
use crate::rules::{Choice, Judgement};
use crate::runtime::Hold;
use crate::{
    ApprovalRule, Call, CallError, Callee, Content, Effect, Facts, Failure, ItemKind, Rules,
    Ruling, Verdict, secrets,
};

const TOOL_TIMEOUT: Duration = Duration::from_secs(5 * 60);

impl Context {
    /// Calls the tool named `SERVER.TOOL`. The `timeout` (five minutes by default) is for the call
    /// alone, not for the wait for a person.
    pub fn tool(
        &self,
        name: &str,
        arguments: Value,
        timeout: Option<Duration>,
    ) -> impl Future<Output = Result<Content, Failure>> + use<> {
        self.pass(name, None, arguments, timeout, Choice::Written)
    }

    /// Like [`tool`](Self::tool), for a call that a model or a caller picked and no author wrote.
    /// If nothing states the tool's effect, a person approves it first.
    pub fn picked_tool(
        &self,
        name: &str,
        arguments: Value,
    ) -> impl Future<Output = Result<Content, Failure>> + use<> {
        self.pass(name, None, arguments, None, Choice::Picked)
    }

    /// Like [`picked_tool`](Self::picked_tool), for a tool that is called in a way of its own.
    pub fn picked_call(
        &self,
        name: &str,
        callee: Arc<dyn Callee>,
        arguments: Value,
    ) -> impl Future<Output = Result<Content, Failure>> + use<> {
        self.pass(name, Some(callee), arguments, None, Choice::Picked)
    }

    /// Calls anything else through the gate, under this name in the journal and the inbox.
    pub fn call(
        &self,
        name: &str,
        callee: Arc<dyn Callee>,
        arguments: Value,
        timeout: Duration,
    ) -> impl Future<Output = Result<Content, Failure>> + use<> {
        self.pass(
            name,
            Some(callee),
            arguments,
            Some(timeout),
            Choice::Written,
        )
    }

    /// Refuses parts from outside whose JSON nests too deep. The gate does so with each result.
    pub fn check_depth<'a>(&self, parts: impl IntoIterator<Item = &'a Part>) -> Result<(), String> {
        let limit = self.0.run.edition.settings.json_depth;
        let mut values =
            (parts.into_iter()).flat_map(|part| part.as_data().into_iter().chain(&part.metadata));
        match values.any(|json| Json::nests_deeper_than(json.as_str().as_bytes(), limit)) {
            true => Err(format!(
                "its data nests deeper than {limit} levels (`limits.json_depth`)"
            )),
            false => Ok(()),
        }
    }

    /// Names what is done at `path` in this branch, in a way that no retry changes: neither one in
    /// this task, nor one of the step that delegated it.
    pub(super) fn key(&self, path: &Path, what: &str) -> String {
        let mut key = match &self.0.run.origin.parent {
            Some(parent) => Fingerprint::default().with(&parent.key),
            None => Fingerprint::default().with(self.id().as_bytes()),
        };
        for (depth, index) in (0..).zip(path.indexes()) {
            if self.0.attempt_depths.checked_shr(depth).unwrap_or(0) & 1 == 0 {
                key = key.with(index.to_be_bytes());
            }
        }
        hex::encode(key.with(what).finish::<16>())
    }

    fn pass(
        &self,
        name: &str,
        callee: Option<Arc<dyn Callee>>,
        arguments: Value,
        timeout: Option<Duration>,
        choice: Choice,
    ) -> impl Future<Output = Result<Content, Failure>> + use<> {
        let task = self.unnamed_branch();
        let passage = Passage {
            approval: task.next_place(),
            callee,
            name: name.to_owned(),
            json: Json::from(&arguments),
            arguments,
            timeout: timeout.unwrap_or(TOOL_TIMEOUT),
            is_patient: timeout.is_none(),
            choice,
            attempts: 0,
            by: Vec::new(),
            task,
        };
        // Boxed, so that the future of every step that might call a tool stays small.
        Box::pin(passage.run())
    }
}

/// One call on its way through the gate, with all its attempts.
struct Passage {
    task: Context,
    name: String,
    /// Absent for a tool, which is looked up for each attempt: a reload may change its rules.
    callee: Option<Arc<dyn Callee>>,
    arguments: Value,
    json: Json,
    timeout: Duration,
    /// Whether no timeout is stated, so that work which the other side has taken on has none.
    is_patient: bool,
    choice: Choice,
    approval: Path,
    attempts: u32,
    /// The roles that may rule on the call, as of its last attempt.
    by: Vec<String>,
}

/// What the journal knows of an attempt.
enum Recalled {
    Nothing,
    Open,
    Ended(Option<Effect>, Outcome),
}

impl Passage {
    async fn run(mut self) -> Result<Content, Failure> {
        loop {
            let (attempt, settlement) = (self.task.unnamed_branch(), self.task.next_place());
            if let Some(need) = self.task.needed_at(&settlement) {
                self.task.await_credential_at(&settlement, need).await?;
                continue;
            }
            self.attempts += 1;
            let attempted = attempt.clone();
            let (effect, outcome) = match self.recall(&attempt.0.path)? {
                Recalled::Ended(effect, outcome) => (effect, outcome),
                Recalled::Open => Box::pin(self.take_up(&attempt)).await?,
                Recalled::Nothing => self.attempt(attempt).await?,
            };
            if let Outcome::Failed(Failure {
                need: Some(need), ..
            }) = outcome
            {
                self.attempts -= 1;
                self.task.await_credential_at(&settlement, *need).await?;
                continue;
            }
            let Outcome::Unknown(mut why) = outcome else {
                return outcome.into_result();
            };
            match Box::pin(attempted.written_by_subcalls()).await {
                Some(callees) => why = format!("{why}, after it had called {callees}"),
                None if effect.is_some_and(Effect::is_repeatable) => continue,
                None => {}
            }
            let ruling = self.ask_for_settlement(&settlement, &why).await?;
            match ruling.verdict {
                Verdict::Retry => {}
                Verdict::Settle(data) => return Ok(Part::data(data).into()),
                Verdict::Approve | Verdict::Deny => return Err(ruling.denial(&self.name)),
            }
        }
    }

    /// What the journal knows of this attempt. It wins over today's rules and tools.
    fn recall(&mut self, path: &Path) -> Result<Recalled, Failure> {
        Arc::clone(&self.task.0.run).read(|machine| {
            let Some(entry) = machine.journal.entry(path) else {
                return Ok(Recalled::Nothing);
            };
            check_replay(path, &entry.opening.intent, &self.call_intent(None))?;
            let Intent::Call { effect, by, .. } = &entry.opening.intent else {
                return Ok(Recalled::Open);
            };
            self.by.clone_from(by);
            Ok(match &entry.closing {
                Some(closing) => Recalled::Ended(*effect, closing.outcome.clone()),
                None => Recalled::Open,
            })
        })
    }

    /// Goes on from the checkpoint of a call that has already been let through.
    async fn take_up(&mut self, attempt: &Context) -> Result<(Option<Effect>, Outcome), Failure> {
        let Some((effect, arguments, state)) = attempt.take_up() else {
            let reason = format!("the call to {} was made twice at once", self.name);
            return Err(Failure::fatal(reason));
        };
        self.use_arguments(arguments)?;
        let _busy = attempt.0.run.admit(Hold::ThroughDrain).await;
        let outcome = match self.find_callee() {
            Ok(callee) => {
                self.see_through(attempt, &*callee, effect, None, Some(state))
                    .await
            }
            Err(failure) => conclude(attempt, effect, Err(given_up(attempt, failure.reason))),
        };
        Ok((Some(effect), outcome))
    }

    async fn attempt(&mut self, attempt: Context) -> Result<(Option<Effect>, Outcome), Failure> {
        let path = &attempt.0.path;
        let run = &attempt.0.run;
        loop {
            let is_approved = self.await_approval().await?;
            let busy = run.admit(Hold::ThroughDrain).await;
            let prepared = run.unless_stopped(path, self.prepare()).await?;
            let refusal = match prepared {
                Err(failure) if failure.need.is_some() => {
                    return Ok((None, Outcome::Failed(failure)));
                }
                Err(failure) => failure,
                Ok((callee, rules)) => match self.judge(&rules) {
                    Judgement::Deny(why) => {
                        self.task.audit_refusal(&self.name, self.json.clone(), &why);
                        Failure::permanent(format!("{} was refused: {why}", self.name))
                    }
                    Judgement::Ask(rule, why) if !is_approved => {
                        self.ask_for_approval(rule, why)?;
                        continue;
                    }
                    judgement => {
                        let (busy, slot) = match callee.slots() {
                            Some(slots) => {
                                drop(busy);
                                let _queued = run.admit(Hold::UntilDrain).await;
                                let slot = run.unless_stopped(path, slots.acquire_owned()).await?;
                                (run.admit(Hold::ThroughDrain).await, slot.ok())
                            }
                            None => (busy, None),
                        };
                        // Last of all, as dissent may have come during the wait for a slot.
                        if let (Judgement::Waived(rule), false) = (judgement, is_approved)
                            && let Some(why) = self.task.dissent().await
                        {
                            let why = format!("{why}, so `unless` does not waive its approval");
                            self.ask_for_approval(rule, why)?;
                            continue;
                        }
                        if let crate::Approval::Required(rule) = &rules.approval {
                            self.by.clone_from(&rule.by);
                        }
                        let outcome = self.call(&attempt, &*callee, rules.effect, slot).await?;
                        drop(busy);
                        return Ok((Some(rules.effect), outcome));
                    }
                },
            };
            attempt.open(path, self.call_intent(None), None)?;
            return Ok((None, run.close(path, Outcome::Failed(refusal), false)));
        }
    }

    fn find_callee(&self) -> Result<Arc<dyn Callee>, Failure> {
        match &self.callee {
            Some(callee) => Ok(Arc::clone(callee)),
            None => {
                let edition = self.task.0.run.shared.edition();
                edition.toolbox.find(&self.name, self.task.caller())
            }
        }
    }

    async fn prepare(&self) -> Result<(Arc<dyn Callee>, Arc<Rules>), Failure> {
        let callee = self.find_callee()?;
        if secrets::are_in(self.json.as_str()) || callee.sends_secret() {
            return Err(secrets::refusal(&self.name));
        }
        let rules = tokio::time::timeout(self.timeout, callee.prepare(&self.arguments)).await;
        let rules =
            rules.map_err(|_| Failure::transient(self.timed_out("could not be reached")))??;
        Ok((callee, rules))
    }

    fn judge(&self, rules: &Rules) -> Judgement {
        let facts = Facts {
            arguments: &self.arguments,
            task: &self.task,
        };
        rules.judge(&facts, self.task.weigh(self.choice))
    }

    fn ask_for_approval(&self, rule: ApprovalRule, why: String) -> Result<(), Failure> {
        let item = self.item(ItemKind::Approval, why, rule.by);
        self.task.open(&self.approval, item, Some(rule.expires))
    }

    /// Waits for the ruling on this call's approval, if one has been asked for.
    async fn await_approval(&mut self) -> Result<bool, Failure> {
        let run = &self.task.0.run;
        let asked = run.read(|machine| {
            let entry = machine.journal.entry(&self.approval);
            entry.map(|entry| entry.opening.intent.clone())
        });
        let Some(asked) = asked else {
            return Ok(false);
        };
        check_replay(&self.approval, &asked, &self.call_intent(None))?;
        let ruling = into_ruling(run.outcome(&self.approval).await)?;
        match (&ruling.verdict, asked) {
            // What runs is what the person saw, even if the environment has changed since.
            (Verdict::Approve, Intent::Item { arguments, .. }) => {
                self.use_arguments(arguments).map(|()| true)
            }
            _ => Err(ruling.denial(&self.name)),
        }
    }

    fn use_arguments(&mut self, arguments: Json) -> Result<(), Failure> {
        if arguments != self.json {
            self.arguments = arguments
                .parse()
                .map_err(|error| Failure::fatal(error.to_string()))?;
            self.json = arguments;
        }
        Ok(())
    }

    /// Stores the intent, makes the call, and journals what came of it.
    async fn call(
        &self,
        attempt: &Context,
        callee: &dyn Callee,
        effect: Effect,
        slot: Option<OwnedSemaphorePermit>,
    ) -> Result<Outcome, Failure> {
        let (run, path) = (&attempt.0.run, &attempt.0.path);
        attempt.open(path, self.call_intent(Some(effect)), None)?;
        // Nobody knows of a task that is not stored yet, so a crash during a read loses nothing.
        if effect != Effect::Read || run.read(|machine| machine.is_stored()) {
            run.committed().await;
            if run.read(|machine| machine.journal.is_stopped(path)) {
                return Ok(run.close(path, Outcome::Failed(Failure::stopped()), false));
            }
        }
        Ok(self.see_through(attempt, callee, effect, slot, None).await)
    }

    async fn see_through(
        &self,
        attempt: &Context,
        callee: &dyn Callee,
        effect: Effect,
        slot: Option<OwnedSemaphorePermit>,
        checkpoint: Option<Json>,
    ) -> Outcome {
        let answer = self.await_answer(attempt, callee, effect, slot, checkpoint);
        let (answer, has_written) = match callee.dispatcher() {
            None => (answer.await, false),
            Some(dispatcher) => Box::pin(attempt.with_subcalls(dispatcher, answer)).await,
        };
        match answer {
            Ok(result) if has_written => {
                conclude(attempt, Effect::Write, result.map_err(effective))
            }
            Ok(result) => conclude(attempt, effect, result),
            Err(outcome) => outcome,
        }
    }

    /// The error is the outcome of a call whose entry has been ended for it.
    async fn await_answer(
        &self,
        attempt: &Context,
        callee: &dyn Callee,
        effect: Effect,
        slot: Option<OwnedSemaphorePermit>,
        checkpoint: Option<Json>,
    ) -> Result<Result<Content, CallError>, Outcome> {
        let (run, path) = (&attempt.0.run, &attempt.0.path);
        let mut call = callee.call(Call {
            arguments: self.arguments.clone(),
            idempotency_key: self.task.key(&self.task.0.path, self.json.as_str()),
            attempt: self.attempts,
            effect,
            checkpoint,
            slot,
            task: attempt.clone(),
        });
        let mut left = self.timeout;
        loop {
            tokio::select! {
                biased;
                result = tokio::time::timeout(left, &mut call) => if let Ok(result) = result {
                    return Ok(result);
                },
                outcome = run.outcome(path) => return Err(outcome),
            }
            match attempt.extension(self.timeout, self.is_patient) {
                Some(more) => left = more,
                None => return Ok(Err(given_up(attempt, self.timed_out("did not answer")))),
            }
        }
    }

    /// Puts an unknown outcome in the inbox, even in a scope that has stopped.
    async fn ask_for_settlement(&self, path: &Path, why: &str) -> Result<Ruling, Failure> {
        let run = &self.task.0.run;
        let reason = format!("{why}, so it may or may not have taken effect");
        run.update(|machine| {
            if machine.journal.entry(path).is_none() && !machine.is_terminal() {
                let item = self.item(ItemKind::UnknownOutcome, reason, self.by.clone());
                machine.open(path, self.task.opening(item, None));
            }
        });
        into_ruling(run.outcome(path).await)
    }

    fn call_intent(&self, effect: Option<Effect>) -> Intent {
        Intent::Call {
            callee: self.name.clone(),
            arguments: match &self.callee {
                // The audit log takes these from the journal, and outlives the task's messages.
                Some(callee) if effect != Some(Effect::Irreversible) => callee.abridged(&self.json),
                _ => self.json.clone(),
            },
            effect,
            by: self.by.clone(),
        }
    }

    fn item(&self, kind: ItemKind, reason: String, by: Vec<String>) -> Intent {
        Intent::Item {
            kind,
            callee: self.name.clone(),
            arguments: self.json.clone(),
            reason,
            by,
        }
    }

    fn timed_out(&self, what: &str) -> String {
        let limit = humantime::format_duration(self.timeout);
        format!("{} timed out: it {what} within {limit}", self.name)
    }
}

/// Why there is no result of a call that is not waited for any longer.
fn given_up(attempt: &Context, why: String) -> CallError {
    match (attempt.0.run).read(|machine| machine.journal.is_resting(&attempt.0.path)) {
        true => CallError::NotSent(why),
        false => CallError::Lost(why),
    }
}

/// Journals what came of a call.
fn conclude(attempt: &Context, effect: Effect, result: Result<Content, CallError>) -> Outcome {
    let result = result.and_then(|content| match attempt.check_depth(&content.parts) {
        Ok(()) => Ok(content),
        Err(why) => Err(CallError::Lost(format!("the reply was refused: {why}"))),
    });
    let had_no_effect = matches!(
        result,
        Err(CallError::NotSent(_) | CallError::Later(..) | CallError::Unauthorized(_))
    );
    let wrote = !effect.is_repeatable() && !had_no_effect;
    let failure = |why| match wrote {
        true => Failure::permanent(why),
        false => Failure::transient(why),
    };
    let outcome = match result {
        Ok(content) => Outcome::Done(content),
        Err(CallError::Later(why, wait)) => Outcome::Failed(Failure {
            retry_after: Some(wait),
            ..Failure::transient(why)
        }),
        Err(CallError::Unauthorized(failure)) => Outcome::Failed(failure),
        Err(CallError::Lost(why)) if wrote => Outcome::Unknown(why),
        Err(CallError::Answered(why, reply)) => Outcome::Failed(Failure {
            reply: Some(reply),
            ..failure(why)
        }),
        Err(error) => Outcome::Failed(failure(error.to_string())),
    };
    attempt.0.run.close(&attempt.0.path, outcome, wrote)
}

pub(super) fn into_ruling(outcome: Outcome) -> Result<Ruling, Failure> {
    match outcome {
        Outcome::Ruled(ruling) => Ok(ruling),
        Outcome::Failed(failure) => Err(failure),
        Outcome::Done(_) | Outcome::Unknown(_) => {
            Err(Failure::fatal("the journal has no ruling here"))
        }
    }
}

/// A call whose subcalls have written has had an effect, whatever its error says.
fn effective(error: CallError) -> CallError {
    match error {
        CallError::Lost(_) => error,
        error => CallError::Definite(error.to_string()),
    }
}
