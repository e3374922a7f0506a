//! Durable tasks.
//!
//! A task is a journal. An [`Agent`] is an async function that reaches the world only through its
//! [`Context`]. Each call passes one gate and is written to the journal. After a crash or a pause
//! the function runs again, and finished calls are answered from the journal.
//!
//! Every interface is an adapter over one [`Engine`], which keeps its tasks in a
//! [`Store`](store::Store).

mod agent;
pub mod audit;
mod broker;
mod callee;
mod caller;
pub mod cluster;
mod content;
mod context;
pub mod decision;
mod engine;
mod event;
mod export;
mod failure;
mod id;
mod inbox;
pub mod journal;
mod keyring;
mod machine;
pub mod map;
mod outbox;
mod reaction;
mod remote;
mod rules;
mod runtime;
pub mod secrets;
mod signal;
pub mod store;
mod subcall;
pub mod telemetry;
pub mod timeline;
pub mod trust;
mod usage;
mod vault;

pub use agent::{Agent, Compiler, Registration};
pub use broker::{Broker, CALLBACK, CONSENT_PATH, Consent, NoConsent};
pub use callee::{Call, CallError, Callee, RECEIPT_TYPE, Toolbox};
pub use caller::{Caller, View};
pub use content::Content;
pub use context::{
    Assessment, Chunk, Context, DEPTH_KEY, Exchange, Otherwise, Panel, Question, RESULT, Retry,
    SKILL_KEY, Sequencer,
};
pub use engine::{
    Engine, EntryReport, EntryValues, Excerpt, Exhibit, Found, InboxDigest, ItemLine, ItemReport,
    Lineup, Piece, Recall, Remark, Search, Settings, Setup, Status, Story, TaskReport, TaskSummary,
    Unready, Watch,
};
pub use export::{Change, Export, ExportedTool, Offering, Order, Target};
pub use failure::{Failure, FailureKind};
pub use id::TaskId;
pub use inbox::{Item, ItemId, ItemKind, Ruling, RulingError, Verdict};
pub use journal::Checkpoint;
pub use keyring::{Keyring, Lock, Need};
pub use outbox::{Courier, Notifier, Undelivered};
pub use reaction::Reaction;
pub use remote::{Health, Remote, Sighting};
pub use rules::{Approval, ApprovalRule, Condition, Effect, Facts, Rules};
pub use runtime::{Subscription, Update};
pub use subcall::{Dispatcher, Menu, Pass, Subcall};
pub use usage::Usage;
pub use vault::Vault;
