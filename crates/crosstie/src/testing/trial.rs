//! One run of one case, with or without a crash.
//!
//! Each life of the engine has a runtime of its own, on which the stand-ins run too. Dropping that
//! runtime ends everything at once, as the end of a process would.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use crosstie_a2a::{Json, Message, Role, SendMessageConfiguration, SendMessageRequest, Timestamp};
use crosstie_agents::expr::Environment;
use crosstie_engine::store::Store;
use crosstie_engine::{Caller, Effect, Engine, SKILL_KEY, TaskId, TaskReport};
use crosstie_store::{Intercepted, Sqlite};
use serde_json::json;

use super::calls::{self, Call};
use super::case::Case;
use super::crash::{Crash, Fuse, Point};
use super::person::Person;
use super::stand_ins::StandIns;
use super::{Suite, expect, rewrite};
use crate::app;
use crate::config::Config;

const TIMEOUT: Duration = Duration::from_secs(60);

/// A task that waits is not yet at rest if one of its deadlines is nearer than this.
const SOON: Duration = Duration::from_secs(10);

/// After so long without a commit, what still runs may itself wait for a person, as a program does
/// whose tool needs approval.
const QUIET: Duration = Duration::from_millis(250);

const LOOK_EVERY: Duration = Duration::from_millis(2);

/// What came of a run.
pub(super) struct Trial {
    pub(super) failures: Vec<String>,
    pub(super) crash: Option<Crash>,
    /// For each callee that must not be repeated, how often it was without a person's word.
    repeats: HashMap<String, usize>,
}

/// What outlives a crash.
struct Run<'a> {
    suite: &'a Suite,
    case: &'a Case,
    store: Arc<dyn Store>,
    key: [u8; 32],
    stand_ins: Arc<StandIns>,
    person: Person,
    root: Option<TaskId>,
    crash: Option<Crash>,
    /// The calls that had no outcome at the crash.
    cut_off: Vec<Call>,
}

/// How one life of the engine ended.
enum End {
    AtRest(Box<TaskReport>),
    /// The case cannot go on, for this reason.
    Failed(String),
    /// With the calls that the journals had by then.
    Crashed(Crash, Vec<Call>),
}

impl Trial {
    pub(super) fn run(
        suite: &Suite,
        case: &Case,
        mut point: Option<Point>,
    ) -> anyhow::Result<Self> {
        let folder = tempfile::tempdir().context("cannot make a folder for the test's tasks")?;
        let mut run = Run {
            suite,
            case,
            store: Arc::new(Sqlite::open(folder.path())?),
            key: rand::random(),
            stand_ins: Arc::new(StandIns::new(suite, case)),
            person: Person::default(),
            root: None,
            crash: None,
            cut_off: Vec::new(),
        };
        loop {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            let end = runtime
                .enable_all()
                .build()?
                .block_on(run.live(point.take()))?;
            match end {
                End::AtRest(report) => return Ok(run.judge(Ok(&report))),
                End::Failed(why) => return Ok(run.judge(Err(why))),
                End::Crashed(crash, calls) => {
                    run.stand_ins.ledger().crashed(&calls);
                    run.cut_off = calls.into_iter().filter(|call| call.is_open).collect();
                    run.person.crashed(&run.cut_off);
                    run.crash = Some(crash);
                }
            }
        }
    }

    /// The effects that this run repeated, and one without a crash did not.
    pub(super) fn repeats_beyond(&self, clean: &Self) -> impl Iterator<Item = String> {
        let repeats = self.repeats.iter();
        let repeats =
            repeats.filter(|(name, count)| **count > *clean.repeats.get(*name).unwrap_or(&0));
        repeats.map(|(name, _)| {
            format!("a call to {name} took effect twice; does the configuration give it the right `effect`?")
        })
    }
}

impl Run<'_> {
    async fn live(&mut self, point: Option<Point>) -> anyhow::Result<End> {
        let mut variables = Environment::from_iter(self.case.env.clone());
        let address = self.stand_ins.serve().await?;
        variables.insert(rewrite::ADDRESS.into(), address);
        let value = rewrite::for_case(&self.suite.outline, self.case);
        let config = Config::load_altered(&self.suite.config, value, variables)?;
        let fuse = Arc::new(Fuse::new(point));
        let store = Arc::new(Intercepted {
            store: self.store.clone(),
            interceptor: fuse.clone(),
        });
        let engine = app::bare_engine(&config, store, self.key).await?;

        let limit = self.case.timeout.map_or(TIMEOUT, Into::into);
        let crash = tokio::select! {
            biased;
            crash = fuse.crash.wait() => crash.clone(),
            end = tokio::time::timeout(limit, self.converse(&engine, &fuse)) => {
                config.mcp.shutdown().await;
                let limit = humantime::format_duration(limit);
                let late = || End::Failed(format!("the task was still at work after {limit} (`timeout`)"));
                return end.unwrap_or_else(|_| Ok(late()));
            }
        };
        self.root = self.root.or(fuse.root.get().copied());
        let mut calls = Vec::new();
        if let Some(root) = self.root {
            let report = engine.report(&root.to_string()).await?;
            calls.extend(calls::tree(&report).into_iter().flat_map(calls::of));
        }
        Ok(End::Crashed(crash, calls))
    }

    /// Answers and rules, one thing at a time and only when nothing moves, so each run is the same.
    async fn converse(&mut self, engine: &Engine, fuse: &Fuse) -> anyhow::Result<End> {
        let (case, folder) = (self.case, &self.suite.folder);
        if self.root.is_none() {
            let input = case.input.clone().map(|input| input.0).unwrap_or_default();
            let message = Message {
                metadata: (case.skill.as_ref()).map(|skill| Json::from(json!({SKILL_KEY: skill}))),
                ..Message::new(Role::User, input.parts(folder)?)
            };
            if let Err(error) = self.send(engine, message).await {
                return Ok(End::Failed(format!("the input was refused: {error}")));
            }
            self.root = fuse.root.get().copied();
        }
        let root = self.root.context("the task was not stored")?.to_string();
        let (mut stamp, mut moved_at) = (None, Instant::now());
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            if std::mem::replace(&mut stamp, fuse.stamp()) != stamp {
                moved_at = Instant::now();
            }
            let is_quiet = moved_at.elapsed() > QUIET;
            if stamp.is_none() || !is_quiet && self.has_work_within(Duration::ZERO).await? {
                continue;
            }
            let report = engine.report(&root).await?;
            let inbox = engine.inbox(&Caller::operator()).await?;
            let has_work_soon = self.has_work_within(SOON).await?;
            if fuse.stamp() != stamp {
                continue;
            }
            let mut rulings = inbox.iter();
            let ruling = rulings.find_map(|item| Some((item, self.person.ruling(case, item)?)));
            if let Some((item, verdict)) = ruling {
                let operator = Caller::operator();
                if let Err(error) = engine.rule(&operator, item.id.clone(), verdict, None).await {
                    return Ok(End::Failed(format!(
                        "the ruling on {} was refused: {error}",
                        item.callee
                    )));
                }
            } else if let Some(answer) = Person::answer(case, &report.task, folder)? {
                if let Err(error) = self.send(engine, answer).await {
                    return Ok(End::Failed(format!("an answer was refused: {error}")));
                }
            } else if report.summary.state.is_settled() && !has_work_soon {
                return Ok(End::AtRest(Box::new(report)));
            }
        }
    }

    async fn has_work_within(&self, time: Duration) -> anyhow::Result<bool> {
        let due = self.store.due(Timestamp::now() + time).await?;
        Ok(!due.awake.is_empty() || !due.signalled.is_empty())
    }

    async fn send(&self, engine: &Engine, message: Message) -> Result<(), crosstie_a2a::Error> {
        let mut caller = Caller::local();
        if let Some(given) = self.case.caller.clone() {
            caller.id = given.id.unwrap_or(caller.id);
            caller.roles = given.roles;
        }
        let agent = self
            .case
            .agent
            .as_deref()
            .or(self.suite.outline.first_served());
        let request = SendMessageRequest {
            message: Some(message),
            configuration: Some(SendMessageConfiguration {
                return_immediately: true,
                ..SendMessageConfiguration::default()
            }),
            ..SendMessageRequest::default()
        };
        engine
            .send(&caller, agent.unwrap_or_default(), request)
            .await
            .map(drop)
    }

    fn judge(self, end: Result<&TaskReport, String>) -> Trial {
        let (case, ledger) = (self.case, self.stand_ins.ledger());
        let tasks = end.iter().flat_map(|report| calls::tree(report));
        let calls = Vec::from_iter(tasks.flat_map(calls::of));
        // What the case says of a callee is the truth about it, and the journal only what was assumed.
        let may_repeat = |name: &str| {
            let stated = case.effects.get(name).map(|effect| Effect::from(*effect));
            let assumed = || Some(calls.iter().find(|call| call.callee == name)?.effect);
            stated.or_else(assumed).is_none_or(Effect::is_repeatable)
        };
        let unbidden = |(name, count): (&str, usize)| {
            let bidden = self.person.retried.iter().filter(|it| *it == name);
            (name.to_owned(), count.saturating_sub(bidden.count()))
        };
        let repeats = ledger.repeats().filter(|(name, _)| !may_repeat(name));

        let mut failures = Vec::from_iter(ledger.unscripted.clone());
        match end {
            Err(why) => failures.push(why),
            Ok(_) if self.person.has_given_up => failures.clear(),
            Ok(_) if !failures.is_empty() => {}
            Ok(report) => {
                let expect = case.expect.clone().unwrap_or_default();
                failures = expect::unmet(&expect, report, &self.cut_off);
                failures.extend(self.person.unasked(case, &report.task));
            }
        }
        Trial {
            failures,
            crash: self.crash.clone(),
            repeats: repeats.map(unbidden).collect(),
        }
    }
}
