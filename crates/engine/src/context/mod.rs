//! An agent's only way to the world.

mod conversation;
mod credential;
mod decide;
mod dialogue;
mod gate;
mod mark;
mod memory;
mod scope;
mod sequencer;
mod step;
mod subcalls;
mod trace;

use std::future::Future;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Duration;

use crosstie_a2a::{Message, Role, Timestamp};
pub use decide::{Assessment, Otherwise, Panel};
pub use dialogue::Question;
pub use memory::Exchange;
pub use scope::Retry;
pub use sequencer::Sequencer;

use crate::journal::{Intent, Opening, Outcome, Path};
use crate::machine::Machine;
use crate::rules::Choice;
use crate::runtime::Run;
use crate::{Caller, Content, Failure, Registration, TaskId, Usage, secrets};

/// The name of the artifact that holds what an agent returns.
pub const RESULT: &str = "result";

/// The key, in a message's metadata, of the number of delegations that led to it.
pub const DEPTH_KEY: &str = "crosstie/depth";

/// The key, in a message's metadata, of the id of the skill that it asks for.
pub const SKILL_KEY: &str = "skillId";

/// One branch of a running task. A clone is the same branch.
///
/// Each method takes its place in the journal when it is called, not when its future is first
/// polled. Code that makes several calls while other code does too needs a [`branch`] of its own.
///
/// [`branch`]: Self::branch
#[derive(Clone)]
pub struct Context(Arc<Branch>);

struct Branch {
    run: Arc<Run>,
    path: Path,
    step: Option<Arc<str>>,
    /// The depths of `path` that count the attempts of a retry, as bits.
    attempt_depths: u128,
    places: AtomicU32,
    emissions: AtomicU64,
    /// How many the call at `path` has asked since its last checkpoint.
    questions: AtomicU32,
}

/// How some content relates to the artifact of its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chunk {
    /// It is the whole artifact, and replaces any earlier one.
    Whole,
    /// It begins the artifact, and replaces any earlier one.
    First,
    /// It extends the artifact.
    Next,
    /// It extends the artifact, and ends it.
    Last,
}

impl Context {
    pub(crate) fn root(run: Arc<Run>) -> Self {
        Self::at(run, Path::default(), None, 0)
    }

    fn at(run: Arc<Run>, path: Path, step: Option<Arc<str>>, attempt_depths: u128) -> Self {
        Self(Arc::new(Branch {
            run,
            path,
            step,
            attempt_depths,
            places: AtomicU32::new(0),
            emissions: AtomicU64::new(0),
            questions: AtomicU32::new(0),
        }))
    }

    /// The task's id.
    pub fn id(&self) -> TaskId {
        self.0.run.id
    }

    /// The id of the task's conversation.
    pub fn context_id(&self) -> &str {
        &self.0.run.context_id
    }

    /// Who started the task. A child runs as the caller of its parent.
    pub fn caller(&self) -> &Caller {
        &self.0.run.origin.caller
    }

    /// How many delegations led to this task, on other servers too. Send it on to a peer as
    /// [`DEPTH_KEY`] in the message's metadata, so that a loop of servers comes to an end.
    pub fn depth(&self) -> usize {
        self.0.run.origin.depth
    }

    /// Today's agents and peers. A replay may find others, so what is made of them belongs in a
    /// [`step`](Self::step).
    pub fn agents(&self) -> &[crate::Registration] {
        self.0.run.edition.roster.all()
    }

    /// The message that started the task.
    pub fn message(&self) -> &Message {
        &self.0.run.message
    }

    /// The parts of that message.
    pub fn input(&self) -> Content {
        self.message().parts.clone().into()
    }

    /// The skill that the message asks for, as [`SKILL_KEY`] in its metadata.
    pub fn skill(&self) -> Option<String> {
        #[derive(serde::Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Metadata {
            skill_id: String,
        }
        let metadata: Metadata = self.message().metadata.as_ref()?.parse().ok()?;
        Some(metadata.skill_id)
    }

    /// The agent of this name, as it is today. A replay may find it changed, so read it in a
    /// [`step`](Self::step) if the calls that follow depend on it.
    pub fn agent(&self, name: &str) -> Option<&Registration> {
        self.0.run.edition.roster.get(name)
    }

    /// A new branch beneath this one. Its entries are shown under the name `step`.
    pub fn branch(&self, step: impl Into<Arc<str>>) -> Self {
        let run = Arc::clone(&self.0.run);
        Self::at(
            run,
            self.next_place(),
            Some(step.into()),
            self.0.attempt_depths,
        )
    }

    fn unnamed_branch(&self) -> Self {
        let run = Arc::clone(&self.0.run);
        Self::at(
            run,
            self.next_place(),
            self.0.step.clone(),
            self.0.attempt_depths,
        )
    }

    fn next_place(&self) -> Path {
        self.0
            .path
            .child(self.0.places.fetch_add(1, Ordering::Relaxed))
    }

    /// Tells the caller what the task is doing.
    pub fn status(&self, text: impl Into<String>) {
        self.emit(|machine, now| machine.progress(text.into(), now));
    }

    /// Gives the caller an artifact, or a chunk of one. Empty content is ignored.
    pub fn artifact(&self, name: &str, content: Content, chunk: Chunk) {
        self.emit(|machine, now| {
            machine.refresh(now);
            machine.put_artifact(name, content, chunk);
        });
    }

    /// Inside a step or a call, which a replay does not repeat: adds to what the task has used.
    pub fn add_usage(&self, usage: Usage) {
        self.0
            .run
            .update(|machine| machine.add_usage(&self.0.path, usage));
    }

    /// Makes what the agent returns a message to the caller, in place of the task. That holds only
    /// if the task has shown nothing, and nobody has been given it. It is stored either way.
    pub fn reply_directly(&self) {
        self.0.run.update(|machine| machine.wants_to_reply = true);
    }

    fn emit(&self, emit: impl FnOnce(&mut Machine, Timestamp)) {
        self.0.run.update(|machine| {
            let number = self.0.emissions.fetch_add(1, Ordering::Relaxed) + 1;
            if machine.is_new_emission(&self.0.path, number) {
                emit(machine, Timestamp::now());
            }
        });
    }

    /// Pauses in input-required. The caller's next message is the result.
    pub fn ask(&self, question: Content) -> impl Future<Output = Result<Content, Failure>> + use<> {
        let (task, path) = (self.clone(), self.next_place());
        async move {
            if question.is_empty() {
                return Err(Failure::permanent("the question is empty"));
            }
            task.wait(&path, Intent::Question(question), None)
                .await?
                .into_result()
        }
    }

    /// Waits. The time also passes while the server is down.
    pub fn sleep(&self, duration: Duration) -> impl Future<Output = Result<(), Failure>> + use<> {
        let (task, path) = (self.clone(), self.next_place());
        async move {
            task.wait(&path, Intent::Timer, Some(duration))
                .await?
                .into_result()
                .map(drop)
        }
    }

    /// Hands work to another agent, as a child task. The child's progress, questions and waits
    /// surface on this task, and its artifacts are the result.
    pub fn delegate(
        &self,
        agent: &str,
        content: Content,
    ) -> impl Future<Output = Result<Content, Failure>> + use<> {
        self.delegate_message(agent, Message::new(Role::User, content.parts))
    }

    /// Like [`delegate`](Self::delegate), for a message that has more than parts, such as a skill.
    /// If it names a context, the child runs in that conversation and not in this task's.
    pub fn delegate_message(
        &self,
        agent: &str,
        message: Message,
    ) -> impl Future<Output = Result<Content, Failure>> + use<> {
        self.start_child(agent, message, Choice::Written)
    }

    /// Like [`delegate`](Self::delegate), for work that a model picked. If the task has read a
    /// peer's words, the child's side effects need approval as the model's own do.
    pub fn picked_delegate(
        &self,
        agent: &str,
        content: Content,
    ) -> impl Future<Output = Result<Content, Failure>> + use<> {
        self.start_child(
            agent,
            Message::new(Role::User, content.parts),
            Choice::Picked,
        )
    }

    fn start_child(
        &self,
        agent: &str,
        message: Message,
        choice: Choice,
    ) -> impl Future<Output = Result<Content, Failure>> + use<> {
        let (task, path, agent) = (self.clone(), self.next_place(), agent.to_owned());
        async move {
            let mark = task.mark_for(&agent, choice);
            let run = &task.0.run;
            let intent = Intent::Child {
                agent: agent.clone(),
                task: TaskId::generate(),
            };
            task.begin(&path, intent, None, |machine, opening| {
                run.shared
                    .edition()
                    .check_delegation(task.depth(), &agent)?;
                if message.parts.is_empty() {
                    return Err(Failure::permanent(format!(
                        "there is nothing to send to {agent}"
                    )));
                }
                if secrets::are_in_parts(&message.parts) {
                    return Err(secrets::refusal(&agent));
                }
                machine.open_child(&path, opening, message, task.key(&path, &agent), mark);
                Ok(())
            })?;
            run.outcome(&path).await.into_result()
        }
    }

    /// Opens the entry at `path`, or finds it again, and waits for its end.
    async fn wait(
        &self,
        path: &Path,
        intent: Intent,
        limit: Option<Duration>,
    ) -> Result<Outcome, Failure> {
        self.open(path, intent, limit)?;
        Ok(self.0.run.outcome(path).await)
    }

    fn open(&self, path: &Path, intent: Intent, limit: Option<Duration>) -> Result<(), Failure> {
        self.begin(path, intent, limit, |machine, opening| {
            machine.open(path, opening);
            Ok(())
        })
    }

    /// Calls `open` unless the journal already has the entry at `path`.
    fn begin(
        &self,
        path: &Path,
        intent: Intent,
        limit: Option<Duration>,
        open: impl FnOnce(&mut Machine, Opening) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.0
            .run
            .update(|machine| match machine.journal.entry(path) {
                Some(entry) => check_replay(path, &entry.opening.intent, &intent),
                None if machine.is_terminal() || machine.journal.is_stopped(path) => {
                    Err(Failure::stopped())
                }
                None if !machine.journal.has_room_at(path) => Err(Failure::fatal(format!(
                    "the agent cannot make a call at {path}: its journal has a branch there, or a \
                     call above it. It took another path on replay, or called from inside a step"
                ))),
                None => open(machine, self.opening(intent, limit)),
            })
    }

    fn opening(&self, intent: Intent, limit: Option<Duration>) -> Opening {
        let at = Timestamp::now();
        Opening {
            intent,
            step: self.0.step.clone(),
            at,
            deadline: limit.map(|limit| at + limit),
        }
    }
}

/// An answer from the journal is only right for the call that it was the answer to.
fn check_replay(path: &Path, before: &Intent, now: &Intent) -> Result<(), Failure> {
    fn describe(intent: &Intent) -> (&str, &str) {
        match intent {
            Intent::Call { callee, .. } | Intent::Item { callee, .. } => ("a call to ", callee),
            Intent::Child { agent, .. } => ("a delegation to ", agent),
            Intent::Step(name) => ("the step ", name),
            Intent::Question(_) => ("a question", ""),
            Intent::Count(_) => ("a count", ""),
            Intent::Credential(_) => ("a wait for a credential", ""),
            Intent::Timer => ("a timer", ""),
            Intent::Scope => ("a scope", ""),
        }
    }
    let (before, now) = (describe(before), describe(now));
    if before == now {
        return Ok(());
    }
    Err(Failure::fatal(format!(
        "the agent took another path on replay: at {path} its journal has {}{}, and it now asks for {}{}",
        before.0, before.1, now.0, now.1
    )))
}

impl Outcome {
    fn into_result(self) -> Result<Content, Failure> {
        match self {
            Self::Done(content) => Ok(content),
            Self::Failed(failure) => Err(failure),
            Self::Unknown(_) | Self::Ruled(_) => Err(Failure::fatal(
                "the journal has an outcome of another kind here",
            )),
        }
    }
}
