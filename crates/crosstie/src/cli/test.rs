use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use serde_json::json;

use super::terminal::{self, BAD, FAINT, GOOD, STRONG, paint, safe};
use super::{Exit, Global, Outcome, logs};
use crate::testing::{Suite, Verdict};

/// Run test cases against the agents, with no key or network
///
/// Tools, models, peers and programs are scripted by the cases, unless a case lists them in `real`.
/// The configuration is the crosstie.yaml beside each file, or else the one in this folder.
///
///   cases:
///     - name: pays an open invoice
///       input: INV-7
///       tools:
///         erp.lookup: {data: {total: 120}}
///         erp.pay: {data: {reference: R-1}}
///       approvals: {erp.pay: approve}
///       expect:
///         output: {contains: R-1}
///         calls: {erp.pay: [{amount: 120}]}
#[derive(clap::Args)]
#[command(
    verbatim_doc_comment,
    after_help = "Examples:\n  crosstie test tests.yaml\n  crosstie test tests.yaml --crash --case invoice"
)]
pub(super) struct Test {
    /// The files of cases
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Run each case again with a crash at every journal entry, and expect no repeated effect
    #[arg(long)]
    crash: bool,
    /// Run only the cases whose name has this in it
    #[arg(long, value_name = "TEXT")]
    case: Option<String>,
}

#[derive(Serialize)]
struct Line {
    file: String,
    #[serde(flatten)]
    verdict: Verdict,
}

impl Test {
    pub(super) async fn run(self, global: &Global) -> Outcome {
        // Cases make things fail on purpose, so the log is only for those who ask.
        logs::start("off", global.json)?;
        let mut chosen = Vec::new();
        for file in &self.files {
            let suite = Arc::new(Suite::load(file, &config_for(file, global))?);
            let wanted = self.case.as_deref().unwrap_or_default();
            let places = suite
                .names()
                .enumerate()
                .filter(|(_, name)| name.contains(wanted));
            chosen.extend(places.map(|(place, _)| (file, suite.clone(), place)));
        }
        if chosen.is_empty() {
            let wanted = self.case.as_deref().unwrap_or_default();
            return Err(Exit::Usage.because(format!("no case has `{wanted}` in its name")));
        }

        let mut lines = Vec::<Line>::new();
        for (file, suite, place) in chosen {
            let (file, crash) = (file.display().to_string(), self.crash);
            let is_new_file = lines.last().is_none_or(|last| last.file != file);
            if !global.json && is_new_file && self.files.len() > 1 {
                terminal::print(paint(STRONG, safe::line(&file)))?;
            }
            let verdict = tokio::task::spawn_blocking(move || suite.run(place, crash)).await??;
            if !global.json {
                terminal::print(describe(&verdict))?;
            }
            lines.push(Line { file, verdict });
        }

        let failed = lines
            .iter()
            .filter(|it| !it.verdict.failures.is_empty())
            .count();
        let passed = lines.len() - failed;
        match global.json {
            true => {
                terminal::print_json(&json!({"passed": passed, "failed": failed, "cases": lines}))?
            }
            false => terminal::print(format!("\n{passed} passed, {failed} failed"))?,
        }
        Ok(if failed == 0 {
            Exit::Success
        } else {
            Exit::Failure
        })
    }
}

fn config_for(file: &Path, global: &Global) -> PathBuf {
    let beside = file.with_file_name(global.config());
    match !global.names_config() && beside.exists() {
        true => beside,
        false => global.config().to_owned(),
    }
}

fn describe(verdict: &Verdict) -> String {
    let name = safe::line(&verdict.name);
    if verdict.failures.is_empty() {
        let crashes = match verdict.crashes {
            0 => String::new(),
            crashes => paint(FAINT, format!(" ({crashes} crashes)")),
        };
        return format!("{}    {name}{crashes}", paint(GOOD, "ok"));
    }
    let failures = verdict.failures.iter();
    let failures = failures.map(|it| format!("\n      {}", safe::line(it)));
    format!(
        "{}  {name}{}",
        paint(BAD, "FAIL"),
        failures.collect::<String>()
    )
}
