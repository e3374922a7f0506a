//! One tree of tasks, with a crash at each of its commits in turn.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use crosstie_a2a::{
    GetTaskRequest, Message, Part, Role, SendMessageConfiguration, SendMessageRequest,
    SendMessageResponse, StreamResponse, Task, TaskPushNotificationConfig, TaskState, Timestamp,
};
use crosstie_engine::store::{
    Change, Completed, Delivered, Due, Kept, MessageKey, NewPin, Page, Query, Read, SignalId,
    Store, StoreError, Stored, StoredLetter,
};
use crosstie_engine::{
    Agent, Call, CallError, Callee, Caller, Chunk, Content, Context, Courier, Effect, Engine,
    Failure, ItemId, ItemKind, Registration, Rules, Setup, TaskId, Toolbox, Undelivered, Verdict,
    View,
};
use crosstie_store::Sqlite;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;

struct Boss;

#[async_trait]
impl Agent for Boss {
    async fn run(&self, task: Context) -> Result<Content, Failure> {
        task.artifact("log", "a".into(), Chunk::First);
        task.tool("write", json!("record"), None).await?;
        task.artifact("log", "b".into(), Chunk::Next);
        let results = task.all(vec!["laptop", "desk"], 2, |task, job| {
            task.delegate("clerk", job.into())
        });
        let results: Vec<_> = results.await?.iter().map(Content::text).collect();
        task.artifact("log", "c".into(), Chunk::Last);
        Ok(results.join(" and ").into())
    }
}

struct Clerk;

#[async_trait]
impl Agent for Clerk {
    async fn run(&self, task: Context) -> Result<Content, Failure> {
        let job = task.input().text();
        task.status("looking");
        task.tool("read", json!("stock"), None).await?;
        let detail = task.ask(job.as_str().into()).await?.text();
        task.tool("irreversible", json!(job), None).await?;
        task.artifact("answer", format!("{job} ").into(), Chunk::Next);
        task.artifact("answer", detail.into(), Chunk::Last);
        Ok(Content::default())
    }
}

/// The effects that have really happened, and the events that have been pushed.
#[derive(Clone, Default)]
pub(crate) struct Ledger(
    Arc<Mutex<Vec<Value>>>,
    Arc<Mutex<Vec<(u64, StreamResponse)>>>,
);

#[async_trait]
impl Courier for Ledger {
    async fn check(&self, _: &TaskPushNotificationConfig) -> Result<(), crosstie_a2a::Error> {
        Ok(())
    }

    async fn push(
        &self,
        _: &TaskPushNotificationConfig,
        seq: u64,
        event: &StreamResponse,
    ) -> Result<(), Undelivered> {
        self.1.lock().push((seq, event.clone()));
        Ok(())
    }
}

impl Ledger {
    fn has_pushed_the_end(&self) -> bool {
        matches!(self.1.lock().last(), Some((_, StreamResponse::StatusUpdate(last))) if last.status.state.is_terminal())
    }
}

struct Tool(Ledger, Effect);

impl Toolbox for Ledger {
    fn find(&self, name: &str, _: &Caller) -> Result<Arc<dyn Callee>, Failure> {
        Ok(Arc::new(Tool(
            self.clone(),
            serde_json::from_value(name.into()).unwrap(),
        )))
    }
}

#[async_trait]
impl Callee for Tool {
    async fn prepare(&self, _: &Value) -> Result<Arc<Rules>, Failure> {
        Ok(Arc::new(Rules::new(self.1)))
    }

    async fn call(&self, call: Call) -> Result<Content, CallError> {
        if self.1 != Effect::Read {
            self.0.0.lock().push(call.arguments);
        }
        Ok("done".into())
    }
}

/// Stops dead at a chosen point: each commit has one before it and one after it.
struct Doomed {
    store: Sqlite,
    points_left: AtomicUsize,
    crashed: Notify,
}

impl Doomed {
    async fn point(&self) {
        let left = self
            .points_left
            .fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| {
                left.checked_sub(1)
            });
        if left.is_err() {
            self.crashed.notify_one();
            std::future::pending::<()>().await;
        }
    }
}

#[async_trait]
impl Store for Doomed {
    async fn purge(
        &self,
        purge: crosstie_engine::store::Purge,
    ) -> Result<crosstie_engine::store::Purged, StoreError> {
        self.store.purge(purge).await
    }

    async fn check(&self) -> Result<(), StoreError> {
        self.store.check().await
    }

    async fn commit(&self, change: Arc<Change>) -> Result<(), StoreError> {
        self.point().await;
        self.store.commit(change).await?;
        self.point().await;
        Ok(())
    }
    async fn load(&self, id: TaskId, read: Read) -> Result<Option<Stored>, StoreError> {
        self.store.load(id, read).await
    }
    async fn list(&self, query: Query) -> Result<Page, StoreError> {
        self.store.list(query).await
    }
    async fn completed(&self, query: Completed) -> Result<Vec<TaskId>, StoreError> {
        self.store.completed(query).await
    }
    async fn signals(&self, id: TaskId) -> Result<Vec<(SignalId, Vec<u8>)>, StoreError> {
        self.store.signals(id).await
    }
    async fn due(&self, by: Timestamp) -> Result<Due, StoreError> {
        self.store.due(by).await
    }
    async fn unfinished_except(
        &self,
        agents: Vec<String>,
    ) -> Result<Vec<(TaskId, String)>, StoreError> {
        self.store.unfinished_except(agents).await
    }
    async fn find_message(
        &self,
        key: MessageKey,
        since: Timestamp,
    ) -> Result<Option<TaskId>, StoreError> {
        self.store.find_message(key, since).await
    }
    async fn inbox(&self) -> Result<Vec<Vec<u8>>, StoreError> {
        self.store.inbox().await
    }
    async fn inbox_mark(&self) -> Result<(i64, i64), StoreError> {
        self.store.inbox_mark().await
    }
    async fn forget(&self, first: String, last: String) -> Result<bool, StoreError> {
        self.store.forget(first, last).await
    }
    async fn item(&self, id: ItemId) -> Result<Option<Vec<u8>>, StoreError> {
        self.store.item(id).await
    }
    async fn decisions(&self, root: TaskId) -> Result<Vec<Vec<u8>>, StoreError> {
        self.store.decisions(root).await
    }
    async fn has_dissent(&self, root: TaskId) -> Result<bool, StoreError> {
        self.store.has_dissent(root).await
    }
    async fn audit(&self, after: u64) -> Result<crosstie_engine::audit::Page, StoreError> {
        self.store.audit(after).await
    }
    async fn webhooks(&self, task: TaskId) -> Result<Vec<(String, Vec<u8>)>, StoreError> {
        self.store.webhooks(task).await
    }
    async fn next_letter(
        &self,
        lane: String,
        now: Timestamp,
    ) -> Result<Option<StoredLetter>, StoreError> {
        self.store.next_letter(lane, now).await
    }
    async fn delivered(&self, delivered: Delivered) -> Result<(), StoreError> {
        self.store.delivered(delivered).await
    }
    async fn kept(&self, name: String) -> Result<Option<Kept>, StoreError> {
        self.store.kept(name).await
    }
    async fn keep(&self, name: String, kept: Kept) -> Result<(), StoreError> {
        self.store.keep(name, kept).await
    }
    async fn pins(&self) -> Result<Vec<(String, String)>, StoreError> {
        self.store.pins().await
    }
    async fn put_pin(&self, pin: NewPin) -> Result<(), StoreError> {
        self.store.put_pin(pin).await
    }
    async fn put_definitions(&self, definitions: Vec<(String, String)>) -> Result<(), StoreError> {
        self.store.put_definitions(definitions).await
    }
    async fn definition(&self, id: String) -> Result<Option<String>, StoreError> {
        self.store.definition(id).await
    }
}

async fn send(engine: &Engine, id: &str, task_id: &str, text: &str) -> Option<Task> {
    let request = SendMessageRequest {
        message: Some(Message {
            message_id: id.into(),
            task_id: task_id.into(),
            ..Message::new(Role::User, vec![Part::text(text)])
        }),
        configuration: Some(SendMessageConfiguration {
            return_immediately: true,
            task_push_notification_config: task_id.is_empty().then(Default::default),
            ..Default::default()
        }),
        ..Default::default()
    };
    match engine.send(&Caller::local(), "boss", request).await.ok()? {
        SendMessageResponse::Task(task) => Some(task),
        SendMessageResponse::Message(_) => None,
    }
}

/// Plays the caller, who repeats messages after a crash, and the operator, who checks the ledger.
async fn play(engine: &Engine, ledger: &Ledger) -> Task {
    let id = send(engine, "first", "", "go").await.unwrap().id;
    loop {
        let request = GetTaskRequest {
            id: id.clone(),
            ..Default::default()
        };
        let task = engine.get(&View::everything(), request).await.unwrap();
        match (task.status.state, &task.status.message) {
            (state, _) if state.is_terminal() && ledger.has_pushed_the_end() => return task,
            (TaskState::InputRequired, Some(question)) => {
                send(
                    engine,
                    &question.message_id,
                    &id,
                    &question.text().to_uppercase(),
                )
                .await;
            }
            _ => tokio::time::sleep(Duration::from_millis(1)).await,
        }
        for item in engine.inbox(&Caller::operator()).await.unwrap() {
            let has_happened = ledger.0.lock().contains(&item.arguments.parse().unwrap());
            let verdict = match item.kind {
                ItemKind::Approval => Verdict::Approve,
                ItemKind::UnknownOutcome if has_happened => Verdict::Settle(json!({}).into()),
                ItemKind::UnknownOutcome => Verdict::Retry,
                ItemKind::Undecided => unreachable!("these agents make no decision"),
            };
            engine
                .rule(&Caller::operator(), item.id, verdict, None)
                .await
                .unwrap();
        }
    }
}

/// One life of a server. Dropping its runtime is the crash.
fn live(folder: &std::path::Path, ledger: &Ledger, points: usize) -> Option<Task> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    runtime.block_on(async {
        let store = Arc::new(Doomed {
            store: Sqlite::open(folder).unwrap(),
            points_left: points.into(),
            crashed: Notify::new(),
        });
        let register = |name: &str, agent| Registration {
            name: name.into(),
            card: Default::default(),
            private: false,
            allow: None,
            definition: None,
            agent,
        };
        let lineup = crosstie_engine::Lineup {
            agents: vec![
                register("boss", Arc::new(Boss)),
                register("clerk", Arc::new(Clerk)),
            ],
            toolbox: Arc::new(ledger.clone()),
            compiler: None,
            notifier: None,
            courier: Arc::new(ledger.clone()),
            settings: Default::default(),
        };
        let setup = Setup {
            store: store.clone(),
            vault: crosstie_engine::Vault::new(&[0; 32]),
            lineup,
        };
        let engine = Engine::start(setup).await.unwrap();
        tokio::select! {
            task = play(&engine, ledger) => Some(task),
            () = store.crashed.notified() => None,
            () = tokio::time::sleep(Duration::from_secs(60)) => panic!("stuck"),
        }
    })
}

#[test]
fn a_crash_at_any_commit_loses_nothing_and_repeats_nothing() {
    for points in 0.. {
        let (folder, ledger) = (tempfile::tempdir().unwrap(), Ledger::default());
        let first = live(folder.as_ref(), &ledger, points);
        let has_crashed = first.is_none();
        let task = first
            .or_else(|| live(folder.as_ref(), &ledger, usize::MAX))
            .unwrap();

        assert_eq!(
            task.status.state,
            TaskState::Completed,
            "at {points}: {task:?}"
        );
        let artifacts: Vec<_> = task
            .artifacts
            .iter()
            .map(|it| Part::joined_text(&it.parts))
            .collect();
        assert_eq!(
            artifacts,
            ["a\nb\nc", "laptop LAPTOP and desk DESK"],
            "at {points}"
        );
        assert_eq!(task.history.len(), 5, "at {points}: {task:?}");
        let mut effects = ledger.0.lock().clone();
        effects.sort_by_key(Value::to_string);
        assert_eq!(effects, ["desk", "laptop", "record"], "at {points}");
        let mut pushed = ledger.1.lock().clone();
        pushed.dedup();
        assert!(
            pushed.is_sorted_by(|a, b| a.0 < b.0),
            "at {points}: {pushed:?}"
        );
        let chunks = pushed
            .iter()
            .filter(|(_, event)| matches!(event, StreamResponse::ArtifactUpdate(_)));
        assert_eq!((pushed[0].0, chunks.count()), (1, 4), "at {points}");
        if !has_crashed {
            assert!(points > 30, "the run had only {points} points");
            return;
        }
    }
}
