//! A program that is a child process.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use crosstie_engine::CallError;
use futures::{FutureExt, StreamExt};
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio_util::io::ReaderStream;

use super::calls::Setting;
use super::output::Output;
use super::request::Body;
use crate::agent::AgentSpec;
use crate::process::{self, Process};
use crate::{Place, Problem};

/// How long output is still read after the program has exited, if a descendant keeps it open.
const LINGER: Duration = Duration::from_secs(1);

/// What a pipe holds by default.
const PIPE_BYTES: usize = 64 * 1024;

pub(super) struct Command(process::Program);

impl Command {
    pub(super) fn new(spec: &AgentSpec, folder: &Path, place: &Place) -> Result<Self, Problem> {
        let place = place.key("command");
        let words = spec.command.as_deref().unwrap_or_default().split_first();
        let Some((program, args)) = words.filter(|(first, _)| !first.trim().is_empty()) else {
            return Err(Problem::new(&place, "the command is empty"));
        };
        if process::is_command_line(folder, program) {
            let message = "the first word is one program, and no shell reads it";
            return Err(Problem::new(&place.index(0), message)
                .suggest("put commas between the words, as in `[python3, agent.py]`"));
        }
        let program = process::Program::new(folder, program, args);
        Ok(Self(program.env(&spec.env).cwd(spec.cwd.as_deref())))
    }

    /// Runs it to its end, and gives the media type of its output.
    pub(super) async fn run(
        &self,
        name: &str,
        body: Body,
        settings: Vec<Setting>,
        slot: Option<OwnedSemaphorePermit>,
        output: &mut Output<'_>,
    ) -> Result<String, CallError> {
        let program = settings.iter().fold(self.0.clone(), |program, it| {
            program.env([(&it.variable.to_owned(), &it.value)])
        });
        let (process, stdin, stdout) = program.spawn(name).map_err(|error| {
            tracing::warn!(agent = name, "{error}");
            CallError::NotSent("its program could not be started; the log says why".into())
        })?;
        let (exited, exit) = oneshot::channel();
        let (has_read, was_read) = oneshot::channel();
        tokio::spawn(supervise(process, stdin, body, exited, was_read, slot));

        let exit = exit.shared();
        let lingered = async {
            let _ = exit.clone().await;
            tokio::time::sleep(LINGER).await;
        };
        tokio::select! {
            biased;
            read = read(stdout, output) => read?,
            () = lingered => tracing::warn!(agent = name, "it exited and left a process running"),
        }
        let status = exit.await.ok();
        let _ = has_read.send(());
        judge(status).map(|()| "application/octet-stream".into())
    }
}

/// Feeds a process and ends its group. This outlives a call that is dropped, so that the slot is
/// not free while the process may still be at work.
async fn supervise(
    mut process: Process,
    mut stdin: ChildStdin,
    body: Body,
    exited: oneshot::Sender<ExitStatus>,
    was_read: oneshot::Receiver<()>,
    slot: Option<OwnedSemaphorePermit>,
) {
    let feed = async move {
        // A program need not read its input.
        let _ = stdin.write_all(&body.bytes).await;
    };
    let wait = async {
        if let Ok(status) = process.wait().await {
            let _ = exited.send(status);
        }
    };
    // Input stays open until the group has ended: its end would pass half a message off as whole.
    let mut feed = std::pin::pin!(futures::future::maybe_done(feed));
    let is_finished = tokio::select! {
        read = was_read => read.is_ok(),
        never = async {
            tokio::join!(feed.as_mut(), wait);
            std::future::pending().await
        } => never,
    };
    match is_finished {
        true => drop(process.stop().await),
        false => drop(process.interrupt().await),
    }
    drop(slot);
}

async fn read(stdout: ChildStdout, output: &mut Output<'_>) -> Result<(), CallError> {
    let mut pieces = ReaderStream::with_capacity(stdout, PIPE_BYTES);
    while let Some(piece) = pieces.next().await {
        let unread = |error| CallError::Lost(format!("its output could not be read: {error}"));
        output.push(&piece.map_err(unread)?)?;
    }
    Ok(())
}

/// An exit code is the program's own word. After a signal nobody knows how far it got.
fn judge(status: Option<ExitStatus>) -> Result<(), CallError> {
    match status.map(|status| (status.code(), status.signal())) {
        Some((Some(0), _)) => Ok(()),
        Some((Some(code), _)) => Err(CallError::Definite(format!(
            "it exited with code {code}; its standard error is in the log"
        ))),
        Some((_, Some(signal))) => Err(CallError::Lost(format!("it was ended by signal {signal}"))),
        _ => Err(CallError::Lost("how it ended is not known".into())),
    }
}
