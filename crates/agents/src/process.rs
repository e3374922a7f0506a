//! Child programs: no shell, a minimal environment, and no life after ours.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

/// What a child inherits, with `LC_*`. The rest of our environment may hold secrets.
const INHERITED: [&str; 9] = [
    "HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER",
];

/// Leads the child's process group, and ends it when its input closes. Only we hold the other end
/// of that pipe, and the kernel closes it however we die. No text of a user reaches this script.
const GUARD: &str = "trap '' HUP INT TERM; read -r _; kill -s TERM 0; sleep 1; kill -s KILL 0";

/// How long a program gets to leave after each request to do so.
const GRACE: Duration = Duration::from_secs(1);

/// An argument that ends in one of these is code. Any other file may be data that the program writes.
const CODE: [&str; 11] = [
    "cjs", "jar", "js", "lua", "mjs", "mts", "php", "py", "rb", "sh", "ts",
];

/// Longer lines of standard error are logged in pieces.
const LOG_LINE_BYTES: u64 = 8 * 1024;

/// Why a program did not start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The working directory is missing.
    #[error("its working directory {} does not exist; check `cwd`", .0.display())]
    Directory(PathBuf),
    /// The program is missing or may not be run.
    #[error("cannot run {}: {source}; check `command`", program.display())]
    Program {
        /// The program, as it was looked for.
        program: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// The process that cleans up after the program did not start.
    #[error("cannot run /bin/sh, which ends child programs when the server dies: {0}")]
    Guard(io::Error),
}

/// A program and how to start it.
#[derive(Clone, PartialEq)]
pub struct Program {
    path: PathBuf,
    args: Vec<String>,
    env: BTreeMap<OsString, OsString>,
    cwd: PathBuf,
}

impl Program {
    /// Describes a program of the configuration in the folder `base`, where it also runs.
    ///
    /// A command with a slash is relative to `base`, and a bare name is looked up on `PATH`. In
    /// the `crosstie` binary, the name `crosstie` means that very binary.
    pub fn new(base: &Path, command: &str, args: &[String]) -> Self {
        let base = std::path::absolute(Path::new(".").join(base)).unwrap_or_else(|_| base.into());
        let path = if command.contains('/') {
            base.join(command)
        } else {
            own_executable(command).unwrap_or_else(|| command.into())
        };
        Self {
            path,
            args: args.to_vec(),
            env: std::env::vars_os()
                .filter(|(name, _)| is_inherited(name))
                .collect(),
            cwd: base,
        }
    }

    /// Sets environment variables.
    pub fn env<'a>(mut self, env: impl IntoIterator<Item = (&'a String, &'a String)>) -> Self {
        let env = env.into_iter();
        self.env
            .extend(env.map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// Runs the program in another folder, given relative to the configuration.
    pub fn cwd(mut self, cwd: Option<&Path>) -> Self {
        self.cwd.extend(cwd);
        self
    }

    /// The program that is run.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The files of its code, as far as its command line names them.
    pub(crate) fn code(&self) -> impl Iterator<Item = PathBuf> {
        let is_code = |path: &PathBuf| {
            let ending = path.extension().and_then(OsStr::to_str);
            ending.is_some_and(|ending| CODE.contains(&ending))
        };
        let scripts = self.args.iter().map(|arg| self.cwd.join(arg));
        let program = self.path.is_absolute().then(|| self.path.clone());
        scripts.filter(is_code).chain(program)
    }

    /// Starts the program. Its standard error goes to the log under `name`.
    pub fn spawn(&self, name: &str) -> Result<(Process, ChildStdin, ChildStdout), Error> {
        if !self.cwd.is_dir() {
            return Err(Error::Directory(self.cwd.clone()));
        }
        // The guard comes first, so that there is no moment in which the program is unguarded.
        let guard = Guard::spawn().map_err(Error::Guard)?;
        let failed = |source| Error::Program {
            program: self.path.clone(),
            source,
        };
        let mut child = Command::new(&self.path)
            .args(&self.args)
            .env_clear()
            .envs(&self.env)
            .current_dir(&self.cwd)
            .process_group(guard.group.as_raw_pid())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(failed)?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(failed(io::ErrorKind::BrokenPipe.into()));
        };
        tokio::spawn(log_stderr(name.to_owned(), stderr));
        Ok((Process { child, guard }, stdin, stdout))
    }
}

/// A running program. Dropping it ends the program and everything in its process group.
pub struct Process {
    child: Child,
    guard: Guard,
}

impl Process {
    /// Waits for the program itself to exit. Safe to cancel.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// Ends the program and its descendants, and waits for that.
    ///
    /// Close its input first: it gets a moment to leave by itself, then SIGTERM, then SIGKILL.
    pub async fn stop(mut self) -> io::Result<ExitStatus> {
        if timeout(GRACE, self.child.wait()).await.is_err() {
            self.guard.signal(Signal::TERM);
            let _ = timeout(GRACE, self.child.wait()).await;
        }
        self.kill().await
    }

    /// Like [`stop`](Self::stop), but SIGTERM comes at once, and all of the group get their moment.
    pub async fn interrupt(self) -> io::Result<ExitStatus> {
        self.guard.signal(Signal::TERM);
        tokio::time::sleep(GRACE).await;
        self.kill().await
    }

    async fn kill(mut self) -> io::Result<ExitStatus> {
        self.guard.signal(Signal::KILL);
        // The program may have moved itself out of the group.
        let _ = self.child.start_kill();
        self.guard.process.wait().await?;
        self.child.wait().await
    }
}

struct Guard {
    /// Not reaped before the last signal, which keeps the group's id from being used again.
    process: Child,
    group: Pid,
}

impl Guard {
    fn spawn() -> io::Result<Self> {
        let process = Command::new("/bin/sh")
            .args(["-c", GUARD, "crosstie-guard"])
            .env_clear()
            .current_dir("/")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let group = process
            .id()
            .and_then(|id| Pid::from_raw(id.try_into().ok()?))
            .ok_or_else(|| io::Error::other("it has no process id"))?;
        Ok(Self { process, group })
    }

    fn signal(&self, signal: Signal) {
        // This fails only when nobody is left to signal.
        let _ = kill_process_group(self.group, signal);
    }
}

/// Whether what should name one program looks like a line for a shell.
pub fn is_command_line(base: &Path, command: &str) -> bool {
    command.contains(' ') && !base.join(command).exists() && !command.starts_with('/')
}

fn is_inherited(name: &OsStr) -> bool {
    name.to_str()
        .is_some_and(|name| INHERITED.contains(&name) || name.starts_with("LC_"))
}

/// Our own path, if `command` names us. A program that has us as a library is not `crosstie`.
fn own_executable(command: &str) -> Option<PathBuf> {
    if command != "crosstie" {
        return None;
    }
    let path = std::env::current_exe().ok()?;
    let is_us = path.file_name()?.to_str()?.starts_with(command);
    is_us.then_some(path)
}

async fn log_stderr(name: String, stderr: ChildStderr) {
    let mut stderr = BufReader::new(stderr);
    let mut line = Vec::new();
    while let Ok(1..) = (&mut stderr)
        .take(LOG_LINE_BYTES)
        .read_until(b'\n', &mut line)
        .await
    {
        let text = String::from_utf8_lossy(line.trim_ascii_end());
        let text = crosstie_engine::secrets::masked(text.into_owned());
        if !text.is_empty() {
            tracing::info!(program = name, line = &*text, "standard error");
        }
        line.clear();
    }
}

#[cfg(test)]
mod tests;
