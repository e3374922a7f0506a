//! A server's process and folder, which both end with the run.

use std::fs::File;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use tempfile::TempDir;

use crate::load::Endpoint;

const START_UP: Duration = Duration::from_secs(60);
const LOG: &str = "log";

pub struct Running {
    child: Child,
    folder: TempDir,
    endpoint: Endpoint,
}

impl Running {
    /// Runs `command` in `folder`, and waits for it to write its address to `address_file` there.
    pub fn start(
        mut command: Command,
        folder: TempDir,
        address_file: &str,
        path: &'static str,
    ) -> anyhow::Result<Self> {
        let program = command.get_program().display().to_string();
        let address_file = folder.path().join(address_file);
        let log = File::create(folder.path().join(LOG))?;
        let child = command
            .current_dir(&folder)
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
            .with_context(|| format!("cannot run {program}"))?;
        let mut running = Self {
            child,
            folder,
            endpoint: Endpoint { port: 0, path },
        };
        running.endpoint.port = running
            .await_port(&address_file)
            .with_context(|| format!("{program} did not start{}", running.log()))?;
        Ok(running)
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// The last lines that the server printed, to end an error message with.
    pub fn log(&self) -> String {
        let log = std::fs::read_to_string(self.folder.path().join(LOG)).unwrap_or_default();
        let earlier = log.lines().count().saturating_sub(20);
        let last = log.lines().skip(earlier);
        last.map(|line| format!("\n  | {line}")).collect()
    }

    fn await_port(&mut self, address_file: &Path) -> anyhow::Result<u16> {
        let deadline = Instant::now() + START_UP;
        loop {
            let address = std::fs::read_to_string(address_file).unwrap_or_default();
            if let Some((_, port)) = address.trim().rsplit_once(':') {
                return Ok(port.trim_end_matches('/').parse()?);
            }
            if let Some(status) = self.child.try_wait()? {
                bail!("it ended with {status}");
            }
            ensure!(Instant::now() < deadline, "it wrote no address");
            std::thread::sleep(Duration::from_millis(10));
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
