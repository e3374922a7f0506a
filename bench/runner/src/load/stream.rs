//! Streams of chunks, to their sender and to subscribers.

use anyhow::{Context, bail, ensure};
use futures::future::try_join_all;
use serde::Deserialize;
use serde_json::{Value, json};

use super::http::{Connection, Endpoint};
use super::rpc::{Rpc, message, request};
use super::task::{Artifact, COMPLETED, Response, Status, Task};
use super::{Client, checked, clients};

/// What `a2a-server-lf` says to a reader that is 32 events behind, or that comes after the end.
const INTERNAL_ERROR: i64 = -32603;
const UNSUPPORTED_OPERATION: i64 = -32004;

/// The chunks that an agent answers `COUNT WORD` with.
pub fn chunked_text(count: usize, word: &str) -> impl Iterator<Item = String> {
    (0..count).map(move |number| format!("{word}-{number} "))
}

/// A message that asks for so many chunks, and what they must add up to.
fn order(count: usize) -> (Value, String) {
    let word = format!("{:08x}", fastrand::u32(..));
    let text = chunked_text(count, &word).collect();
    (message(&format!("{count} {word}")), text)
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow)]
    result: Option<Change<'a>>,
    error: Option<Error>,
}

#[derive(Deserialize)]
struct Error {
    code: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Change<'a> {
    #[serde(borrow)]
    Task(Task<'a>),
    StatusUpdate {
        #[serde(borrow)]
        status: Status<'a>,
    },
    ArtifactUpdate {
        #[serde(borrow)]
        artifact: Artifact<'a>,
        #[serde(default)]
        append: bool,
    },
}

/// A task, as far as its events have shown it.
#[derive(Default)]
struct Seen {
    id: String,
    text: String,
    chunks: usize,
    is_completed: bool,
    /// Whether the server has dropped the stream.
    was_dropped: bool,
}

impl Seen {
    fn take(&mut self, update: Change<'_>) {
        match update {
            Change::Task(task) => {
                self.id = task.id.into();
                self.is_completed = task.status.state == COMPLETED;
                let parts = task.artifacts.iter().flat_map(|it| &it.parts);
                self.text = parts.map(|part| &*part.text).collect();
            }
            Change::StatusUpdate { status } => self.is_completed = status.state == COMPLETED,
            Change::ArtifactUpdate { artifact, append } => {
                if !append {
                    self.text.clear();
                }
                self.text.extend(artifact.parts.iter().map(|it| &*it.text));
                self.chunks += 1;
            }
        }
    }
}

/// Reads one task's stream at a time.
pub struct Follower {
    connection: Connection,
    /// Whether the server may drop a stream. The reader then goes on from a snapshot.
    may_be_dropped: bool,
    seen: Seen,
}

impl Follower {
    pub async fn open(endpoint: &Endpoint, may_be_dropped: bool) -> anyhow::Result<Self> {
        Ok(Self {
            connection: Connection::open(endpoint).await?,
            may_be_dropped,
            seen: Seen::default(),
        })
    }

    /// Opens a stream, and reads the task that it begins with.
    async fn start(&mut self, method: &str, params: Value) -> anyhow::Result<()> {
        self.seen = Seen::default();
        (self.connection.start_stream(&request(method, params))).await?;
        self.step().await?;
        ensure!(!self.seen.id.is_empty(), "the stream began with no task");
        Ok(())
    }

    pub async fn subscribe(&mut self, id: &Value) -> anyhow::Result<()> {
        self.start("SubscribeToTask", json!({"id": id})).await
    }

    /// Takes in one event. It gives `false` at the end.
    async fn step(&mut self) -> anyhow::Result<bool> {
        let Some(data) = self.connection.event().await? else {
            return Ok(false);
        };
        let event: Event = checked(data, serde_json::from_slice(data).context("no event"))?;
        match (event.result, event.error.map(|error| error.code)) {
            (Some(update), None) => self.seen.take(update),
            (None, Some(INTERNAL_ERROR | UNSUPPORTED_OPERATION)) if self.may_be_dropped => {
                self.seen.was_dropped = true;
            }
            _ => bail!("wrong event: {}", String::from_utf8_lossy(data)),
        }
        Ok(true)
    }

    /// Reads on until the task is completed, with this text in so many chunks.
    async fn finish(&mut self, text: &str, chunks: usize) -> anyhow::Result<()> {
        while self.step().await? {}
        while self.seen.was_dropped && !self.seen.is_completed {
            self.catch_up().await?;
        }
        let seen = &self.seen;
        ensure!(seen.is_completed, "the stream ended before the task");
        ensure!(seen.text == text, "wrong chunks: {:.200}", seen.text);
        let count = seen.chunks;
        ensure!(
            seen.was_dropped || count >= chunks,
            "{chunks} chunks came as {count}"
        );
        Ok(())
    }

    async fn catch_up(&mut self) -> anyhow::Result<()> {
        let about = json!({"id": self.seen.id});
        let get = request("GetTask", about.clone());
        let task = Response::result_of(1, self.connection.post(&get).await?)?;
        self.seen.take(Change::Task(task));
        if !self.seen.is_completed {
            let subscribe = request("SubscribeToTask", about);
            self.connection.start_stream(&subscribe).await?;
            while self.step().await? {}
        }
        Ok(())
    }
}

/// Sends a message each time, and reads its stream of chunks.
pub struct Streamer {
    pub follower: Follower,
    pub chunks: usize,
}

impl Client for Streamer {
    async fn once(&mut self) -> anyhow::Result<()> {
        let (message, text) = order(self.chunks);
        let params = json!({"message": message});
        self.follower.start("SendStreamingMessage", params).await?;
        self.follower.finish(&text, self.chunks).await
    }
}

/// Starts a task that waits, subscribes to it many times, and answers it with an order for chunks.
pub struct Audience {
    owner: Rpc,
    followers: Vec<Follower>,
    chunks: usize,
}

impl Audience {
    pub async fn open(endpoint: &Endpoint, size: usize, chunks: usize) -> anyhow::Result<Self> {
        Ok(Self {
            owner: Rpc::open(endpoint).await?,
            followers: clients(size, async || Follower::open(endpoint, false).await).await?,
            chunks,
        })
    }
}

impl Client for Audience {
    async fn once(&mut self) -> anyhow::Result<()> {
        let id = self.owner.start_waiting("wait").await?;
        try_join_all(self.followers.iter_mut().map(|it| it.subscribe(&id))).await?;
        let (mut answer, text) = order(self.chunks);
        answer["taskId"] = id;
        let followers = self.followers.iter_mut();
        let reading = try_join_all(followers.map(|it| it.finish(&text, self.chunks)));
        tokio::try_join!(self.owner.send(answer), reading).map(drop)
    }
}
