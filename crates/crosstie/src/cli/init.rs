use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use serde_json::json;

use super::terminal::{self, COMMAND, GOOD, paint, safe};
use super::{Exit, Global, Outcome};
use crate::example;

/// What must stay out of version control: tasks, the operator token and secrets.
const IGNORED: [&str; 2] = [".crosstie/", ".env"];

/// Write the onboarding example, as a start for your own agents
///
/// No file is ever overwritten. The data folder and .env are added to .gitignore.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  crosstie init\n  crosstie init my-agents")]
pub(super) struct Init {
    /// The folder to write in, which is made if need be [default: this one]
    folder: Option<PathBuf>,
}

impl Init {
    pub(super) fn run(self, global: &Global) -> Outcome {
        let config = self.folder.unwrap_or_default().join(global.config());
        let mut written = write_example(&config)?;
        let gitignore = config.with_file_name(".gitignore");
        if ignore(&gitignore).with_context(|| format!("cannot write {}", gitignore.display()))? {
            written.push(gitignore);
        }
        let written: Vec<_> = written.iter().map(|path| path.to_string_lossy()).collect();
        if global.json {
            terminal::print_json(&json!({ "written": written }))?;
            return Ok(Exit::Success);
        }
        let written = safe::line(&written.join(" and "));
        terminal::print(format!("{} {written}. Next:\n", paint(GOOD, "Wrote")))?;
        terminal::print(next_steps(&Global::for_config(config)))?;
        Ok(Exit::Success)
    }
}

/// Writes the example, with `config` as its configuration file, and gives the files' paths.
pub(super) fn write_example(config: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let paths = example::FILES.iter().map(|(name, _)| match *name {
        "crosstie.yaml" => config.to_owned(),
        name => config.with_file_name(name),
    });
    let paths: Vec<_> = paths.collect();
    if let Some(taken) = paths.iter().find(|path| path.symlink_metadata().is_ok()) {
        bail!(
            "{} already exists, so nothing was written; name another folder: crosstie init FOLDER",
            taken.display()
        );
    }
    for (path, (_, content)) in paths.iter().zip(example::FILES) {
        fs::create_dir_all(path.parent().unwrap_or(Path::new("")))
            .and_then(|()| File::create_new(path)?.write_all(content.as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(paths)
}

/// Appends the lines that a .gitignore lacks, and says whether there were any.
fn ignore(path: &Path) -> std::io::Result<bool> {
    let known = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        known => known?,
    };
    let known = String::from_utf8_lossy(&known);
    let lacks = |entry: &&str| !known.lines().any(|line| line.trim() == *entry);
    let missing: Vec<_> = IGNORED.into_iter().filter(lacks).collect();
    if missing.is_empty() {
        return Ok(false);
    }
    let mut file = File::options().append(true).create(true).open(path)?;
    if !known.is_empty() && !known.ends_with('\n') {
        writeln!(file)?;
    }
    writeln!(file, "{}", missing.join("\n"))?;
    Ok(true)
}

fn next_steps(global: &Global) -> String {
    let steps: [(&[&str], _); 3] = [
        (&["serve"], "run the agents"),
        (
            &["send", example::AGENT, "Ada Lovelace"],
            "give them work, from a second terminal",
        ),
        (&["inbox"], "see what waits for your approval"),
    ];
    terminal::table(steps.map(|(words, purpose)| {
        let command = paint(COMMAND, global.suggest(words));
        [String::new(), command, purpose.into()]
    }))
}
