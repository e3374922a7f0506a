//! Agents that are a list of steps.

mod compile;
mod decide;
mod decide_spec;
mod frame;
mod reading;
mod run;
mod spec;

use std::sync::Arc;
use std::time::Duration;

use crosstie_engine::{FailureKind, Retry};

use self::decide::Decide;
pub use self::decide_spec::DecideSpec;
use self::reading::Reading;
pub use self::spec::{OnError, RetrySpec, StepSpec};
use crate::expr::Template;
use crate::schema::Schema;

pub(crate) struct Workflow {
    steps: Vec<Step>,
    finish: Finish,
    /// Whether an expression may read `task.references`.
    reads_references: bool,
}

enum Finish {
    LastResult,
    Output(Template),
    Artifacts(Vec<(String, Template)>),
}

struct Step {
    id: Option<Arc<str>>,
    /// The id, or else the position, for the journal and for failures.
    label: Arc<str>,
    condition: Option<Template>,
    status: Option<Template>,
    timeout: Option<Duration>,
    retry: Option<Retry>,
    on_error: OnError,
    action: Action,
    /// The ids that later steps can read once this one has ended: its own, and its branches'.
    exports: Vec<Arc<str>>,
}

enum Action {
    Tool {
        name: String,
        arguments: Option<Template>,
    },
    Read {
        what: Box<Reading>,
        with: Option<Template>,
    },
    Agent {
        name: String,
        message: Option<Template>,
    },
    Skill {
        id: String,
        message: Option<Template>,
    },
    Ask {
        question: Template,
        form: Option<Box<Schema>>,
    },
    Decide(Box<Decide>),
    Parallel(Vec<Step>),
    Each {
        items: Template,
        steps: Vec<Step>,
        concurrency: usize,
    },
    End {
        kind: FailureKind,
        reason: Template,
    },
}
