//! Commands that come while the store refuses every commit.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::Poll;
use std::time::Duration;

use async_trait::async_trait;
use crosstie_a2a::{
    Error, ErrorKind, GetTaskRequest, Message, Part, Role, SendMessageConfiguration,
    SendMessageRequest, SendMessageResponse, Task, TaskState,
};
use crosstie_engine::store::{Change, Store, StoreError};
use crosstie_engine::{
    Agent, Call, CallError, Callee, Caller, Content, Context, Effect, Engine, Failure, Lineup,
    Registration, Rules, Setup, Vault, View,
};
use crosstie_store::{Intercepted, Interceptor, Sqlite};
use futures::task::AtomicWaker;
use serde_json::{Value, json};

use crate::cluster::until;
use crate::replay::Ledger;

/// The disk, and a write that lasts until it may end.
#[derive(Default)]
struct World {
    is_full: AtomicBool,
    writes: AtomicUsize,
    may_end: AtomicBool,
    writer: AtomicWaker,
}

#[async_trait]
impl Interceptor for World {
    async fn commit(&self, store: &dyn Store, change: Arc<Change>) -> Result<(), StoreError> {
        if self.is_full.load(SeqCst) {
            return Err(StoreError::Unavailable("the disk is full".into()));
        }
        store.commit(change).await
    }
}

#[async_trait]
impl Callee for World {
    async fn prepare(&self, _: &Value) -> Result<Arc<Rules>, Failure> {
        Ok(Arc::new(Rules::new(Effect::Write)))
    }

    async fn call(&self, _: Call) -> Result<Content, CallError> {
        self.writes.fetch_add(1, SeqCst);
        let ended = poll_fn(|cx| {
            self.writer.register(cx.waker());
            match self.may_end.load(SeqCst) {
                true => Poll::Ready(()),
                false => Poll::Pending,
            }
        });
        ended.await;
        Ok("written".into())
    }
}

struct Worker(Arc<World>);

#[async_trait]
impl Agent for Worker {
    async fn run(&self, task: Context) -> Result<Content, Failure> {
        let job = task.input().text();
        if job != "both" {
            return work(task, self.0.clone(), job == "write").await;
        }
        let world = self.0.clone();
        let both = task.all(vec![true, false], 2, move |task, writes| {
            work(task, world.clone(), writes)
        });
        Ok(both.await?.swap_remove(1))
    }
}

async fn work(task: Context, world: Arc<World>, writes: bool) -> Result<Content, Failure> {
    if writes {
        let patience = Duration::from_secs(600);
        task.call("write", world, json!({}), patience).await
    } else {
        task.ask("Well?".into()).await
    }
}

struct Rig {
    engine: Engine,
    world: Arc<World>,
    /// Empty until the task is made.
    task: String,
    _folder: tempfile::TempDir,
}

impl Rig {
    /// With a task that has got as far as it can, and a disk that is full since.
    async fn stuck_in(job: &str) -> Self {
        let (folder, world) = (tempfile::tempdir().unwrap(), Arc::new(World::default()));
        let worker = Registration {
            name: "worker".into(),
            card: Default::default(),
            private: false,
            allow: None,
            definition: None,
            agent: Arc::new(Worker(world.clone())),
        };
        let setup = Setup {
            store: Arc::new(Intercepted {
                store: Arc::new(Sqlite::open(folder.path()).unwrap()),
                interceptor: world.clone(),
            }),
            vault: Vault::new(&[0; 32]),
            lineup: Lineup {
                agents: vec![worker],
                toolbox: Arc::new(Ledger::default()),
                compiler: None,
                notifier: None,
                courier: Arc::new(Ledger::default()),
                settings: Default::default(),
            },
        };
        let mut rig = Self {
            engine: Engine::start(setup).await.unwrap(),
            world,
            task: String::new(),
            _folder: folder,
        };
        rig.task = rig.send(job).await.unwrap().id;
        if job != "ask" {
            until(async || rig.world.writes.load(SeqCst) == 1).await;
        }
        if job != "write" {
            rig.reach(TaskState::InputRequired).await;
        }
        rig.world.is_full.store(true, SeqCst);
        rig
    }

    /// The text is also the message's id.
    async fn send(&self, text: &str) -> Result<Task, Error> {
        let request = SendMessageRequest {
            message: Some(Message {
                message_id: text.into(),
                task_id: self.task.clone(),
                ..Message::new(Role::User, vec![Part::text(text)])
            }),
            configuration: Some(SendMessageConfiguration {
                return_immediately: true,
                ..Default::default()
            }),
            ..Default::default()
        };
        let caller = Caller::local();
        let sent = self.engine.send(&caller, "worker", request);
        let sent = tokio::time::timeout(Duration::from_secs(60), sent).await;
        match sent.unwrap()? {
            SendMessageResponse::Task(task) => Ok(task),
            SendMessageResponse::Message(_) => unreachable!("this agent gives no direct reply"),
        }
    }

    async fn get(&self) -> Task {
        let request = GetTaskRequest {
            id: self.task.clone(),
            ..Default::default()
        };
        self.engine.get(&View::everything(), request).await.unwrap()
    }

    async fn reach(&self, state: TaskState) {
        until(async || self.get().await.status.state == state).await;
    }

    /// The ids of the messages that the task has taken.
    async fn heard(&self) -> Vec<String> {
        let history = self.get().await.history.into_iter();
        let heard = history.filter(|message| message.role == Role::User);
        heard.map(|message| message.message_id).collect()
    }
}

fn may_still_take_effect(result: Result<Task, Error>) -> bool {
    let error = result.unwrap_err();
    assert!(error.kind == ErrorKind::Unavailable, "{error}");
    error.to_string().contains("may still take effect")
}

#[tokio::test]
async fn a_refused_answer_spares_a_write_in_flight_and_counts_once() {
    let rig = Rig::stuck_in("both").await;
    assert!(may_still_take_effect(rig.send("yes").await));
    assert!(may_still_take_effect(rig.send("yes").await));
    assert!(!may_still_take_effect(rig.send("no").await));

    rig.world.is_full.store(false, SeqCst);
    until(async || rig.send("yes").await.is_ok()).await;
    rig.world.may_end.store(true, SeqCst);
    rig.world.writer.wake();
    rig.reach(TaskState::Completed).await;
    assert_eq!(rig.heard().await, ["both", "yes"]);
    assert_eq!(rig.world.writes.load(SeqCst), 1);
}

#[tokio::test]
async fn a_refused_cancel_that_has_cut_off_a_write_is_stored_later() {
    let rig = Rig::stuck_in("write").await;
    let canceled = rig.engine.cancel(&View::everything(), &rig.task).await;
    assert!(may_still_take_effect(canceled));

    rig.world.is_full.store(false, SeqCst);
    rig.reach(TaskState::Canceled).await;
    let inbox = rig.engine.inbox(&Caller::operator()).await.unwrap();
    assert!(inbox.is_empty());
}

#[tokio::test]
async fn a_refused_command_does_not_take_a_result_with_it() {
    let rig = Rig::stuck_in("write").await;
    // Nothing wakes the write, so it ends in the turn that the message causes.
    rig.world.may_end.store(true, SeqCst);
    rig.send("hurry").await.unwrap_err();

    rig.world.is_full.store(false, SeqCst);
    rig.reach(TaskState::Completed).await;
    assert_eq!(rig.world.writes.load(SeqCst), 1);
}

#[tokio::test]
async fn a_refused_answer_has_no_effect_if_no_call_is_at_stake() {
    let rig = Rig::stuck_in("ask").await;
    assert!(!may_still_take_effect(rig.send("yes").await));

    rig.world.is_full.store(false, SeqCst);
    rig.send("no").await.unwrap();
    rig.reach(TaskState::Completed).await;
    assert_eq!(rig.heard().await, ["ask", "no"]);
}
