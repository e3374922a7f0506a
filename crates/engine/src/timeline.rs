//! A task's journal as people read it: a tree of what was done, when, and how it ended.

use crosstie_a2a::{Part, TaskState, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

use crate::decision::Decision;
use crate::journal::{Intent, Outcome};
use crate::{Content, Effect, EntryReport, ItemId, ItemKind, Ruling, TaskId, TaskReport, Usage};

/// What the name of a call to a model begins with. The model's name follows.
pub const MODEL_CALL: &str = "model ";

/// A task, or one thing that a task did.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Activity {
    /// What it is.
    pub kind: ActivityKind,
    /// The agent, callee, question or decision.
    pub name: String,
    /// The step that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    /// The task that it is, or that did it.
    pub task_id: TaskId,
    /// Its place in that task's journal, such as `0.2.1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// How far it has come.
    pub standing: Standing,
    /// The state of a task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<TaskState>,
    /// When it began.
    pub started_at: Timestamp,
    /// When it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Timestamp>,
    /// Why it failed, or why its outcome is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What a call does to the world.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
    /// What a model's turn used, or a task with its descendants.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// Its id in the inbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item_id: Option<ItemId>,
    /// What a person decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ruling: Option<Ruling>,
    /// The count of a decision, without the whole answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Box<Decision>>,
    /// What a task did, in the order of its steps.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Activity>,
    /// Its arguments or its question. This may be large, so it is not sent with the tree.
    #[serde(skip)]
    pub input: Content,
    /// Its result or its answer, which is not sent either.
    #[serde(skip)]
    pub output: Content,
}

/// What an [`Activity`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ActivityKind {
    /// A task.
    Task,
    /// One attempt at a call to a tool, a peer or a program.
    Call,
    /// One attempt at a model's turn.
    Model,
    /// The agent's own work.
    Work,
    /// A step that stopped what was beneath it.
    Step,
    /// A question to the caller.
    Question,
    /// The wait for an approval.
    Approval,
    /// The wait for a person to say what became of a call.
    UnknownOutcome,
    /// The wait for a person to settle a decision.
    Undecided,
    /// The count of a decision.
    Decision,
    /// The wait for the caller's credential.
    Credential,
    /// The wait for a time.
    Pause,
    /// The task was taken up again after its server had stopped.
    Restart,
}

/// How far an [`Activity`] has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// It is at work.
    Running,
    /// It waits for a person or a time.
    Waiting,
    /// It succeeded.
    Done,
    /// It failed.
    Failed,
    /// No result came.
    Unknown,
    /// A person ruled on it.
    Ruled,
    /// Its task ended first.
    CalledOff,
}

impl Activity {
    /// The tree of a task and its descendants.
    pub fn of(report: &TaskReport) -> Self {
        let summary = &report.summary;
        let restart = |at: &Timestamp| Self {
            ended_at: Some(*at),
            ..Self::new(ActivityKind::Restart, "", summary.id, *at)
        };
        let mut children = Vec::new();
        let mut restarts = report.restarts.iter().peekable();
        for entry in &report.journal {
            while let Some(at) = restarts.next_if(|at| **at <= entry.opening.at) {
                children.push(restart(at));
            }
            children.extend(Self::of_entry(entry, report));
        }
        children.extend(restarts.map(restart));
        let standing = match summary.state {
            TaskState::Completed => Standing::Done,
            TaskState::Canceled => Standing::CalledOff,
            state if state.is_terminal() => Standing::Failed,
            state if state.is_interrupted() => Standing::Waiting,
            _ => Standing::Running,
        };
        let status = report.task.status.message.as_ref();
        let kind = ActivityKind::Task;
        Self {
            standing,
            state: Some(summary.state),
            ended_at: summary.state.is_terminal().then_some(summary.updated_at),
            reason: status
                .filter(|_| standing == Standing::Failed)
                .map(|message| message.text()),
            usage: Some(report.total_usage()).filter(|usage| usage.turns > 0),
            children,
            ..Self::new(kind, &summary.agent, summary.id, report.created_at)
        }
    }

    fn of_entry(entry: &EntryReport, report: &TaskReport) -> Option<Self> {
        let step = entry.opening.step.as_deref().map(String::from);
        if let Some(child) = &entry.child {
            return Some(Self {
                step,
                ..Self::of(child)
            });
        }
        let mut activity = Self {
            step,
            path: Some(entry.path.to_string()),
            usage: entry.usage,
            item_id: entry.item_id.clone(),
            ended_at: entry.closing.as_ref().map(|closing| closing.at),
            ..Self::begun(entry, report.summary.id)
        };
        match entry.closing.as_ref().map(|closing| &closing.outcome) {
            Some(outcome) => activity.end_with(outcome),
            None if report.summary.state.is_terminal() => {
                activity.standing = Standing::CalledOff;
                activity.ended_at = Some(report.summary.updated_at);
            }
            None if entry.is_waiting || activity.kind == ActivityKind::Pause => {
                activity.standing = Standing::Waiting;
            }
            None => activity.standing = Standing::Running,
        }
        // A scope only holds other entries together, unless it is what stopped them.
        let is_shown = activity.kind != ActivityKind::Step || activity.standing == Standing::Failed;
        is_shown.then_some(activity)
    }

    fn begun(entry: &EntryReport, task: TaskId) -> Self {
        let new = |kind, name: &str| Self::new(kind, name, task, entry.opening.at);
        match &entry.opening.intent {
            Intent::Call {
                callee,
                arguments,
                effect,
                ..
            } => Self {
                effect: *effect,
                input: Part::data(arguments.clone()).into(),
                ..new(ActivityKind::of_call(entry, callee), callee)
            },
            Intent::Step(name) => new(ActivityKind::Work, name),
            Intent::Child { agent, .. } => new(ActivityKind::Task, agent),
            Intent::Question(question) => Self {
                input: question.clone(),
                ..new(ActivityKind::Question, &excerpt(&question.parts))
            },
            Intent::Item {
                kind,
                callee,
                arguments,
                ..
            } => Self {
                input: Part::data(arguments.clone()).into(),
                ..new((*kind).into(), callee)
            },
            Intent::Count(decision) => Self {
                decision: Some(Box::new(decision.abridged())),
                ..new(ActivityKind::Decision, &decision.step)
            },
            Intent::Credential(_) => new(ActivityKind::Credential, ""),
            Intent::Timer => new(ActivityKind::Pause, ""),
            Intent::Scope => {
                let name = entry.opening.step.as_deref();
                new(ActivityKind::Step, name.unwrap_or("group"))
            }
        }
    }

    fn end_with(&mut self, outcome: &Outcome) {
        self.standing = match outcome {
            Outcome::Done(content) => {
                self.output = content.clone();
                Standing::Done
            }
            Outcome::Failed(failure) => {
                self.reason = Some(failure.reason.clone());
                Standing::Failed
            }
            Outcome::Unknown(reason) => {
                self.reason = Some(reason.clone());
                Standing::Unknown
            }
            Outcome::Ruled(ruling) => {
                self.ruling = Some(ruling.clone());
                Standing::Ruled
            }
        };
    }

    fn new(kind: ActivityKind, name: &str, task_id: TaskId, started_at: Timestamp) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            step: None,
            task_id,
            path: None,
            standing: Standing::Done,
            state: None,
            started_at,
            ended_at: None,
            reason: None,
            effect: None,
            usage: None,
            item_id: None,
            ruling: None,
            decision: None,
            children: Vec::new(),
            input: Content::default(),
            output: Content::default(),
        }
    }
}

impl ActivityKind {
    /// A turn that has not been answered is told from a tool by its name, which has no dot.
    fn of_call(entry: &EntryReport, callee: &str) -> Self {
        if entry.usage.is_some() || callee.starts_with(MODEL_CALL) && !callee.contains('.') {
            Self::Model
        } else {
            Self::Call
        }
    }
}

impl From<ItemKind> for ActivityKind {
    fn from(kind: ItemKind) -> Self {
        match kind {
            ItemKind::Approval => Self::Approval,
            ItemKind::UnknownOutcome => Self::UnknownOutcome,
            ItemKind::Undecided => Self::Undecided,
        }
    }
}

/// What a part says, or the name of a file.
pub(crate) fn words(part: &Part) -> &str {
    let data = || part.as_data().map(|data| data.as_str());
    part.as_text().or_else(data).unwrap_or(&part.filename)
}

/// The beginning of the first part that says anything.
pub(crate) fn excerpt(parts: &[Part]) -> String {
    const LENGTH: usize = 200;
    let first = parts.iter().map(words).find(|words| !words.is_empty());
    let mut characters = first.unwrap_or_default().chars();
    let mut excerpt: String = characters.by_ref().take(LENGTH).collect();
    excerpt.extend(characters.next().map(|_| '…'));
    excerpt
}
