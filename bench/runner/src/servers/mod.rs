//! The servers that are measured, and what they call.

mod crosstie;
mod issuer;
mod outside;
mod peers;
mod postgres;
mod process;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};
use tempfile::TempDir;

pub use self::crosstie::{echo, patient, tool_step};
pub use self::issuer::Issuer;
pub use self::outside::Outside;
pub use self::process::{Running, output_of};

/// Starts servers, each as a new process in a new folder.
pub struct Servers {
    crosstie: PathBuf,
    /// The folder of this workspace's binaries.
    built: PathBuf,
    scratch: PathBuf,
}

impl Servers {
    /// Builds Crosstie, unless a binary is given.
    pub fn new(crosstie: Option<PathBuf>, scratch: &Path) -> anyhow::Result<Self> {
        let crosstie = crosstie.map_or_else(build_crosstie, Ok)?;
        let mut built = std::env::current_exe()?;
        built.pop();
        std::fs::create_dir_all(scratch)?;
        Ok(Self {
            crosstie: std::path::absolute(crosstie)?,
            built,
            scratch: std::path::absolute(scratch)?,
        })
    }

    /// The MCP server that everyone calls.
    pub fn tool(&self) -> PathBuf {
        self.built.join("bench-tool")
    }

    fn folder(&self) -> anyhow::Result<TempDir> {
        tempfile::tempdir_in(&self.scratch)
            .with_context(|| format!("cannot make a folder in {}", self.scratch.display()))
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
