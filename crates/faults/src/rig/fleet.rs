//! The nodes' processes.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, bail};
use futures::future::try_join_all;
use rustix::process::Signal;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStdin, Command};
use tokio::sync::{Mutex, RwLock, RwLockReadGuard, watch};

use super::{Outside, Postgres, process};
use crate::node::Address;
use crate::run::{Options, Safeguard};
use crate::tool;

const CLUSTER_SIZE: usize = 3;
const LOG: &str = "node.log";

/// The address of each node that a load balancer would now send requests to.
pub(super) type Pool = Vec<Option<Address>>;

pub(crate) struct Fleet {
    nodes: Vec<(Launch, Mutex<Running>)>,
    pool: watch::Sender<Pool>,
    /// Held from a node's death to that of its tool, which may work on a little longer.
    dying: RwLock<()>,
}

/// How a node is started.
struct Launch {
    folder: PathBuf,
    boundaries: String,
    chunks: String,
    late_intents: bool,
}

struct Running {
    process: Child,
    address: Address,
    /// The node ends when this does.
    _input: Option<ChildStdin>,
}

impl Fleet {
    pub(super) async fn start(
        folder: &Path,
        options: &Options,
        outside: &Outside,
        postgres: Option<&Postgres>,
    ) -> anyhow::Result<Self> {
        let mut server = json!({"listen": "127.0.0.1:0", "allow_addresses": ["127.0.0.1"]});
        if let Some(postgres) = postgres {
            server["database"] = json!(postgres.url());
            server["secret"] = json!("the-secret-of-a-cluster-that-is-thrown-away");
            server["lease"] = json!(options.lease.to_string());
        }
        let config = format!("server: {server}\n{}", include_str!("agents.yaml"));
        let size = postgres.map_or(1, |_| CLUSTER_SIZE);
        let nodes = try_join_all((0..size).map(async |node| {
            let launch = Launch {
                folder: folder.join(format!("node-{node}")),
                boundaries: outside.boundaries_url(node),
                chunks: outside.chunks_url(),
                late_intents: options.without == Some(Safeguard::Intent),
            };
            fs::create_dir(&launch.folder)?;
            fs::write(launch.folder.join("crosstie.yaml"), &config)?;
            let running = launch.start().await?;
            anyhow::Ok((Some(running.address.clone()), (launch, running.into())))
        }));
        let (pool, nodes): (Pool, _) = nodes.await?.into_iter().unzip();
        Ok(Self {
            nodes,
            pool: watch::Sender::new(pool),
            dying: RwLock::default(),
        })
    }

    pub(super) fn pool(&self) -> watch::Receiver<Pool> {
        self.pool.subscribe()
    }

    pub(crate) fn size(&self) -> usize {
        self.nodes.len()
    }

    fn offer(&self, node: usize, address: Option<&Address>) {
        self.pool.send_modify(|pool| pool[node] = address.cloned());
    }

    /// `kill -9`, and a new start.
    pub(crate) async fn restart(&self, node: usize) -> anyhow::Result<()> {
        self.kill(node).await?;
        let (launch, running) = &self.nodes[node];
        let started = launch.start().await?;
        self.offer(node, Some(&started.address));
        *running.lock().await = started;
        Ok(())
    }

    pub(crate) async fn kill(&self, node: usize) -> anyhow::Result<()> {
        let (launch, running) = &self.nodes[node];
        let _dying = self.dying.write().await;
        self.offer(node, None);
        running.lock().await.process.kill().await?;
        let alive = File::create(launch.folder.join(tool::ALIVE))?;
        Ok(tokio::task::spawn_blocking(move || alive.lock()).await??)
    }

    /// Waits until no call of a killed node can reach the ledger any more.
    pub(crate) async fn at_rest(&self) -> RwLockReadGuard<'_, ()> {
        self.dying.read().await
    }

    pub(crate) async fn pause(&self, node: usize) -> anyhow::Result<()> {
        self.offer(node, None);
        process::signal(&self.nodes[node].1.lock().await.process, Signal::STOP)
    }

    pub(crate) async fn resume(&self, node: usize) -> anyhow::Result<()> {
        let running = self.nodes[node].1.lock().await;
        process::signal(&running.process, Signal::CONT)?;
        self.offer(node, Some(&running.address));
        Ok(())
    }

    /// Lets no file of a node reach past this many bytes.
    pub(crate) async fn limit_files(&self, node: usize, bytes: Option<u64>) -> anyhow::Result<()> {
        let pid = process::id(&self.nodes[node].1.lock().await.process)?;
        process::limit_files(Command::new("prlimit"), pid, bytes).await
    }

    /// Fails if a node has ended by itself.
    pub(crate) async fn check_alive(&self) -> anyhow::Result<()> {
        for (launch, running) in &self.nodes {
            if let Some(exit) = running.lock().await.process.try_wait()? {
                let log = launch.folder.join(LOG);
                bail!("a node ended by itself, with {exit}; see {}", log.display());
            }
        }
        Ok(())
    }

    /// The logs that tell of a panic.
    pub(crate) fn panics(&self) -> anyhow::Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        for (launch, _) in &self.nodes {
            let log = launch.folder.join(LOG);
            if String::from_utf8_lossy(&fs::read(&log)?).contains("panicked at") {
                found.push(log);
            }
        }
        Ok(found)
    }
}

impl Launch {
    async fn start(&self) -> anyhow::Result<Running> {
        let (harness, log) = (std::env::current_exe()?, self.folder.join(LOG));
        let mut process = Command::new(&harness)
            .args(["node", &self.boundaries])
            .args(self.late_intents.then_some("--late-intents"))
            .current_dir(&self.folder)
            .env("HARNESS", &harness)
            .env("CHUNKS", &self.chunks)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(process::log(&log)?)
            .kill_on_drop(true)
            .spawn()?;
        let output = process.stdout.take().context("a node has no output")?;
        let line = BufReader::new(output).lines().next_line().await?;
        let line = line.with_context(|| format!("a node did not start; see {}", log.display()))?;
        Ok(Running {
            address: serde_json::from_str(&line)?,
            _input: process.stdin.take(),
            process,
        })
    }
}
