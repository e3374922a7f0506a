//! The servers that are measured, and how each is set to a piece of work.

mod process;

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};
use serde_json::{Value, json};

pub use self::process::Running;
use crate::rows::Work;

#[derive(Clone, Copy)]
pub enum Server {
    Crosstie,
    A2aServerLf,
}

impl Server {
    /// Starts a process in a new folder under `scratch`, and waits until it listens.
    pub fn start(self, work: Work, programs: &Programs, scratch: &Path) -> anyhow::Result<Running> {
        let folder = tempfile::tempdir_in(scratch)
            .with_context(|| format!("cannot make a folder in {}", scratch.display()))?;
        let tool = programs.built.join("bench-tool");
        match self {
            Self::Crosstie => {
                let file = folder.path().join("crosstie.yaml");
                std::fs::write(file, configuration(work, &tool).to_string())?;
                let mut command = Command::new(&programs.crosstie);
                command.arg("serve");
                Running::start(command, folder, ".crosstie/address", "/agents/echo")
            }
            Self::A2aServerLf => {
                let mut command = Command::new(programs.built.join("bench-a2a-server-lf"));
                command.arg("address");
                if let Work::Tool { .. } = work {
                    command.arg(tool);
                }
                Running::start(command, folder, "address", "/")
            }
        }
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Crosstie => "crosstie",
            Self::A2aServerLf => "a2a-server-lf",
        })
    }
}

/// Nothing is set but the port and the agent: the defaults are what is measured.
fn configuration(work: Work, tool: &Path) -> Value {
    let mut file = json!({
        "server": {"listen": "127.0.0.1:0"},
        "agents": {"echo": {"description": "Returns the text that it is sent"}},
    });
    match work {
        Work::Echo => file["agents"]["echo"]["output"] = json!("${{ input.text }}"),
        Work::Tool { effect } => {
            file["mcp"] = json!({"bench": {"command": tool, "effect": effect}});
            file["agents"]["echo"]["steps"] =
                json!([{"tool": "bench.echo", "with": {"text": "${{ input.text }}"}}]);
        }
    }
    file
}

/// Where the servers' programs are.
pub struct Programs {
    crosstie: PathBuf,
    /// The folder of this workspace's binaries.
    built: PathBuf,
}

impl Programs {
    /// Builds Crosstie, unless a binary is given.
    pub fn find(crosstie: Option<PathBuf>) -> anyhow::Result<Self> {
        let crosstie = crosstie.map_or_else(build_crosstie, Ok)?;
        let mut built = std::env::current_exe()?;
        built.pop();
        Ok(Self {
            crosstie: std::path::absolute(crosstie)?,
            built,
        })
    }
}

/// The root of the repository.
pub fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn build_crosstie() -> anyhow::Result<PathBuf> {
    let status = Command::new("cargo")
        .args(["build", "--release", "--locked", "--target-dir", "target"])
        .current_dir(checkout())
        .status()
        .context("cannot run cargo")?;
    ensure!(status.success(), "crosstie did not build");
    Ok(checkout().join("target/release/crosstie"))
}
