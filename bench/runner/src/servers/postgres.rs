//! A new PostgreSQL with its default settings, which ends with the run.

use std::process::Command;

use tempfile::TempDir;

use super::{Servers, checkout, output_of};

pub struct Postgres {
    pub url: String,
    folder: TempDir,
}

impl Servers {
    pub fn postgres(&self) -> anyhow::Result<Postgres> {
        let folder = self.folder()?;
        let url = control("start", &folder)?;
        Ok(Postgres { url, folder })
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if let Err(error) = control("crash", &self.folder) {
            eprintln!("{error:#}");
        }
    }
}

fn control(action: &str, folder: &TempDir) -> anyhow::Result<String> {
    let mut command = Command::new(checkout().join(".ci/postgres"));
    output_of(command.arg(action).arg(folder.path()))
}
