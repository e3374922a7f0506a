//! Runs the built binary as a user would: in a folder, with a `crosstie.yaml`, over real sockets.

mod client;
#[path = "../../../../store/tests/it/database.rs"]
mod database;
mod nodes;
mod planted;
mod process;
mod server;
mod stream;

use std::future::Future;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use client::{Agent, TaskJson, data, message, text};
pub(crate) use database::{Instance, Line, TestDatabase};
pub(crate) use planted::assert_no_secret;
pub(crate) use process::{all_end, is_alive};
pub(crate) use server::Server;
pub(crate) use stream::Stream;
use tokio::process::Command;

/// How long anything may take before a test gives up. It is never waited out by a passing test.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// A temporary folder with a `crosstie.yaml`.
pub(crate) struct Project {
    folder: tempfile::TempDir,
    /// Without one, its server uses SQLite.
    pub(crate) database: Option<Arc<TestDatabase>>,
}

/// What a command did.
#[derive(Debug)]
pub(crate) struct Output {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Project {
    /// With `CROSSTIE_TEST_STORE=postgres` it has a database of its own.
    pub(crate) fn empty() -> Self {
        let on_postgres = std::env::var("CROSSTIE_TEST_STORE").is_ok_and(|it| it == "postgres");
        Self::on(on_postgres.then(|| Arc::new(TestDatabase::new())))
    }

    pub(crate) fn on(database: Option<Arc<TestDatabase>>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { folder, database }
    }

    /// For a test that is about SQLite's files.
    pub(crate) fn on_sqlite(config: &str) -> Self {
        let project = Self::on(None);
        project.configure(config);
        project
    }

    pub(crate) fn new(config: &str) -> Self {
        let project = Self::empty();
        project.configure(config);
        project
    }

    /// Writes `crosstie.yaml`. The word `TEST_TOOLS` becomes an entry for the tests' MCP server,
    /// and without a `listen` the server gets a free port.
    pub(crate) fn configure(&self, config: &str) {
        let mut config = config.replace(
            ": TEST_TOOLS",
            &format!(": {}", crate::tools::server_yaml(self)),
        );
        if !config.contains("listen:") {
            let section = "\nserver:\n  listen: 127.0.0.1:0\n";
            let padded = format!("\n{config}");
            config = match padded.contains("\nserver:\n") {
                true => padded.replacen("\nserver:\n", section, 1)[1..].to_owned(),
                false => config + section,
            };
        }
        self.write("crosstie.yaml", self.with_database(config));
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    /// The file's text, or nothing if it is not there.
    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// The keys of the calls that the tests' MCP server has had to this tool, in order.
    pub(crate) fn calls(&self, tool: &str) -> Vec<String> {
        let calls = crate::tools::ledger(self)
            .into_iter()
            .filter(|call| call["tool"] == tool);
        calls
            .map(|call| call["key"].as_str().unwrap().to_owned())
            .collect()
    }

    /// The binary, ready to run in the folder.
    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_crosstie"));
        command
            .args(args)
            .current_dir(self)
            .stdin(Stdio::null())
            .kill_on_drop(true);
        command
    }

    pub(crate) async fn run(&self, args: &[&str]) -> Output {
        Output::of(&mut self.command(args)).await
    }

    pub(crate) async fn serve(self) -> Server {
        Server::of(self).await
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            planted::search(&self.path(".crosstie"));
            planted::search(&self.path(server::LOG_FILE));
            if let Some(database) = self.database.take().and_then(Arc::into_inner) {
                assert_no_secret("the database", &database.dump());
            }
        }
    }
}

impl AsRef<Path> for Project {
    fn as_ref(&self) -> &Path {
        self.folder.path()
    }
}

impl Output {
    pub(crate) async fn of(command: &mut Command) -> Self {
        let output = soon(command.output()).await.unwrap();
        for printed in [&output.stdout, &output.stderr] {
            assert_no_secret("a command's output", &String::from_utf8_lossy(printed));
        }
        Self {
            code: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

/// Fails the test instead of hanging.
pub(crate) async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work)
        .await
        .expect("this should have ended by now")
}

/// Asks again and again until there is an answer.
pub(crate) async fn eventually<T>(what: &str, mut ask: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = tokio::time::Instant::now() + PATIENCE;
    loop {
        if let Some(answer) = ask().await {
            return answer;
        }
        assert!(
            tokio::time::Instant::now() < deadline,
            "gave up waiting for {what}"
        );
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// Waits for a condition.
pub(crate) async fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, async || holds().then_some(())).await;
}
