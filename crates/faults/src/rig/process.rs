//! What is done to the processes of a run.

use std::fs::File;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};

/// A log that goes on across restarts.
pub(super) fn log(path: &Path) -> anyhow::Result<Stdio> {
    Ok(File::options().create(true).append(true).open(path)?.into())
}

pub(super) fn id(process: &Child) -> anyhow::Result<u32> {
    process.id().context("the process has ended")
}

pub(super) fn signal(process: &Child, signal: Signal) -> anyhow::Result<()> {
    let pid = Pid::from_raw(id(process)?.try_into()?).context("no process has the id 0")?;
    Ok(kill_process(pid, signal)?)
}

/// Makes each write fail that a process aims past `bytes` in any file, as on a full disk.
/// `prlimit` is that command, as the process's user.
pub(super) async fn limit_files(
    mut prlimit: Command,
    pid: u32,
    bytes: Option<u64>,
) -> anyhow::Result<()> {
    let bytes = bytes.map_or("unlimited".into(), |bytes| bytes.to_string());
    prlimit.args([format!("--pid={pid}"), format!("--fsize={bytes}:")]);
    succeed(prlimit).await
}

pub(super) async fn succeed(mut command: Command) -> anyhow::Result<()> {
    let name = command.as_std().get_program().display().to_string();
    let output = command.output().await;
    let output = output.with_context(|| format!("cannot run {name}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{name} failed: {complaint}");
    Ok(())
}
