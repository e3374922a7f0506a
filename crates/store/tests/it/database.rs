//! PostgreSQL for the tests, here and in the `crosstie` crate.
#![allow(dead_code, reason = "each of the two crates uses a part")]

use std::path::PathBuf;
use std::process::Command;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

const SERVER: &str = "CROSSTIE_TEST_POSTGRES";

#[track_caller]
fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed: {errors}");
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

fn psql(url: &str, sql: &str) -> Command {
    let mut command = Command::new("psql");
    command.args([
        "--no-psqlrc",
        "--quiet",
        "--no-align",
        "--tuples-only",
        "--command",
        sql,
        url,
    ]);
    command
}

/// A new database, which is dropped with this.
pub(crate) struct TestDatabase {
    pub(crate) url: String,
    server: String,
    name: String,
}

impl TestDatabase {
    pub(crate) fn new() -> Self {
        let unset = || panic!("set {SERVER} to what `.ci/postgres start DIR` prints");
        let server = std::env::var(SERVER).ok().unwrap_or_else(unset);
        let name = format!("test_{:016x}", rand::random::<u64>());
        output(&mut psql(&server, &format!("CREATE DATABASE {name}")));
        let url = format!("{}/{name}", server.rsplit_once('/').unwrap().0);
        Self { url, server, name }
    }

    /// The rows of the last statement, one a line.
    #[track_caller]
    pub(crate) fn run(&self, sql: &str) -> String {
        output(psql(&self.url, sql).env("PGOPTIONS", "-c search_path=crosstie"))
    }

    /// All that it stores, with bytes that are text shown as text.
    pub(crate) fn dump(&self) -> String {
        let mut command = Command::new("pg_dump");
        command.args(["--data-only", &self.url]);
        output(command.env("PGOPTIONS", "-c bytea_output=escape"))
    }
}

impl Drop for TestDatabase {
    fn drop(&mut self) {
        // One that stays behind goes with its throw-away server.
        drop(
            psql(
                &self.server,
                &format!("DROP DATABASE {} (FORCE)", self.name),
            )
            .output(),
        );
    }
}

/// A server of a test's own, to stop or to set up in its own way.
pub(crate) struct Instance {
    folder: tempfile::TempDir,
}

impl Instance {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { folder }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Gives its URL.
    pub(crate) fn start(&self, settings: &[&str]) -> String {
        output(self.script("start").args(settings))
    }

    /// Changes a setting while it runs.
    pub(crate) fn set(&self, name: &str, value: &str) {
        let url = self.start(&[&format!("{name}={value}")]);
        output(&mut psql(&url, "SELECT pg_reload_conf()"));
    }

    pub(crate) fn crash(&self) {
        output(&mut self.script("crash"));
    }

    fn script(&self, action: &str) -> Command {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../.ci/postgres"));
        command.arg(action).arg(self.folder.path());
        command
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // It fails if the server is not running.
        drop(self.script("crash").output());
    }
}

/// A way to a database that a test can break.
pub(crate) struct Line {
    pub(crate) url: String,
    state: watch::Sender<State>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Up,
    /// Requests get through, and replies do not.
    Deaf,
    /// Nothing gets through, and nobody is told.
    Silent,
    /// Every connection is closed.
    Cut,
}

impl Line {
    pub(crate) async fn to(database: &TestDatabase) -> Self {
        let address = database.url.split(['@', '/']).nth(3).unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = database
            .url
            .replace(&address, &listener.local_addr().unwrap().to_string());
        let (state, seen) = watch::channel(State::Up);
        tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                let far = TcpStream::connect(&address).await.unwrap();
                let ((requests, to_near), (replies, to_far)) =
                    (near.into_split(), far.into_split());
                let mut seen = seen.clone();
                let up = carry(requests, to_far, seen.clone(), &[State::Up, State::Deaf]);
                let down = carry(replies, to_near, seen.clone(), &[State::Up]);
                tokio::spawn(async move {
                    tokio::select! {
                        biased;
                        _ = seen.wait_for(|state| *state == State::Cut) => {}
                        _ = up => {}
                        _ = down => {}
                    }
                });
            }
        });
        Self { url, state }
    }

    pub(crate) fn lose_replies(&self) {
        self.state.send_replace(State::Deaf);
    }

    pub(crate) fn silence(&self) {
        self.state.send_replace(State::Silent);
    }

    pub(crate) fn cut(&self) {
        self.state.send_replace(State::Cut);
    }

    pub(crate) fn mend(&self) {
        self.state.send_replace(State::Up);
    }
}

async fn carry(
    mut from: OwnedReadHalf,
    mut to: OwnedWriteHalf,
    mut state: watch::Receiver<State>,
    open: &[State],
) -> Option<()> {
    to.as_ref().set_nodelay(true).ok()?;
    let mut buffer = vec![0; 1 << 16];
    loop {
        let length = from.read(&mut buffer).await.ok().filter(|it| *it > 0)?;
        state.wait_for(|state| open.contains(state)).await.ok()?;
        to.write_all(&buffer[..length]).await.ok()?;
    }
}
