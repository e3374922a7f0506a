use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::Context;
use crosstie_engine::audit::Verifier;

use super::source::Source;
use crate::cli::terminal::{self, GOOD, count, paint};
use crate::cli::{Exit, Global, Outcome};

/// Check the log's hash chain, and count every decision again
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  crosstie audit verify\n  crosstie audit verify audit.jsonl --head \"$(cat kept-hash)\""
)]
pub(super) struct Verify {
    /// An export to check, instead of the server's log
    file: Option<PathBuf>,
    /// A head hash that was kept elsewhere; the log must still contain its record
    #[arg(long, value_name = "HASH")]
    head: Option<String>,
}

impl Verify {
    pub(super) async fn run(self, global: &Global) -> Outcome {
        let mut verifier = Verifier::new(self.head);
        let mut check = |line: String| verifier.check(&line).context(BROKEN);
        let is_written = match &self.file {
            // An empty file is also what a failed export leaves.
            Some(path) => each_line(path, &mut check).map(|()| true)?,
            None => Source::find(global)?.each_line(&mut check).await?,
        };
        let verified = verifier.finish(is_written).context(BROKEN)?;
        if global.json {
            terminal::print_json(&verified)?;
        } else if verified.head.seq == 0 {
            terminal::print("The audit log is empty.")?;
        } else {
            terminal::print(format!(
                "The audit log is {}: {}, and {} counted again.\nIts head hash is {}",
                paint(GOOD, "sound"),
                count(verified.head.seq as usize, "record"),
                count(verified.decisions as usize, "decision"),
                verified.head.hash,
            ))?;
        }
        Ok(Exit::Success)
    }
}

const BROKEN: &str = "the audit log is broken";

fn each_line(
    path: &Path,
    mut take: impl FnMut(String) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let unreadable = || format!("cannot read {}", path.display());
    // PowerShell's `>` writes UTF-16 with a byte order mark.
    let file = File::open(path).with_context(unreadable)?;
    let text = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .build(file);
    for line in BufReader::new(text).lines() {
        let line = line.with_context(unreadable)?;
        if !line.trim().is_empty() {
            take(line)?;
        }
    }
    Ok(())
}
