//! A server's process and folder, which both end with the run.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use tempfile::TempDir;

use crate::load::Endpoint;

const START_UP: Duration = Duration::from_secs(120);
const LOG: &str = "log";

pub struct Running {
    child: Child,
    command: Command,
    folder: TempDir,
    /// The file in which the process says where it listens.
    address: PathBuf,
    /// Where its agent takes JSON-RPC.
    pub endpoint: Endpoint,
}

impl Running {
    /// Runs `command` in `folder`, and waits for it to write its address to `address` there.
    pub fn start(
        mut command: Command,
        folder: TempDir,
        address: &str,
        path: &str,
    ) -> anyhow::Result<Self> {
        let log = File::create(folder.path().join(LOG))?;
        command.current_dir(&folder).stdin(Stdio::null());
        command.stdout(log.try_clone()?).stderr(log);
        // What is measured is the default, whatever the shell has set.
        for (name, _) in std::env::vars_os() {
            let name = name.to_string_lossy();
            if name.starts_with("OTEL_") || name.starts_with("CROSSTIE_") {
                command.env_remove(&*name);
            }
        }
        let mut running = Self {
            child: spawn(&mut command)?,
            command,
            address: folder.path().join(address),
            folder,
            endpoint: Endpoint::new(0, path),
        };
        running.await_port()?;
        Ok(running)
    }

    /// Kills it, and starts it on the same folder. It gives the moment of the start.
    pub fn restart(&mut self) -> anyhow::Result<Instant> {
        self.child.kill()?;
        self.child.wait()?;
        std::fs::remove_file(&self.address)?;
        let start = Instant::now();
        self.child = spawn(&mut self.command)?;
        self.await_port()?;
        Ok(start)
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Its resident memory, in bytes.
    pub fn memory(&self) -> anyhow::Result<f64> {
        let pid = self.child.id().to_string();
        let kibibytes = output_of(Command::new("ps").args(["-o", "rss=", "-p", &pid]))?;
        Ok(kibibytes.parse::<f64>()? * 1024.0)
    }

    /// Ends an error of work on this server with the last lines that it printed.
    pub fn explain<T>(&self, result: anyhow::Result<T>) -> anyhow::Result<T> {
        result.with_context(|| {
            let log = std::fs::read_to_string(self.folder().join(LOG)).unwrap_or_default();
            let last = log.lines().skip(log.lines().count().saturating_sub(20));
            let last: String = last.map(|line| format!("\n  | {line:.300}")).collect();
            format!("{} failed{last}", self.command.get_program().display())
        })
    }

    fn await_port(&mut self) -> anyhow::Result<()> {
        let port = self.read_port();
        self.endpoint.port = self.explain(port)?;
        Ok(())
    }

    fn read_port(&mut self) -> anyhow::Result<u16> {
        let deadline = Instant::now() + START_UP;
        loop {
            let address = std::fs::read_to_string(&self.address).unwrap_or_default();
            if let Some((_, port)) = address.trim().rsplit_once(':') {
                return Ok(port.trim_end_matches('/').parse()?);
            }
            if let Some(status) = self.child.try_wait()? {
                bail!("it ended with {status}");
            }
            ensure!(Instant::now() < deadline, "it wrote no address");
            std::thread::sleep(Duration::from_micros(250));
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Its MCP server follows when its input closes.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn spawn(command: &mut Command) -> anyhow::Result<Child> {
    let child = command.spawn();
    child.with_context(|| format!("cannot run {}", command.get_program().display()))
}

/// What a command prints. It must succeed.
pub fn output_of(command: &mut Command) -> anyhow::Result<String> {
    let output = command.stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("cannot run {command:?}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed: {complaint}");
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}
