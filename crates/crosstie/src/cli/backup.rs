use std::path::PathBuf;

use crosstie_store::Sqlite;
use serde_json::json;

use super::terminal::{self, safe};
use super::{Exit, Global, Outcome};
use crate::{DataDir, config};

/// Copy the database and its keys into one file, whether the server is running or not
#[derive(clap::Args)]
#[command(after_help = "Example:\n  crosstie backup monday.db")]
pub(super) struct Backup {
    /// The file to make. It holds the server's keys, so keep it as you would a password
    file: PathBuf,
}

/// Fill a new data folder from a backup
#[derive(clap::Args)]
#[command(after_help = "Example:\n  crosstie restore monday.db")]
pub(super) struct Restore {
    /// A file that `crosstie backup` made
    file: PathBuf,
}

impl Backup {
    pub(super) fn run(self, global: &Global) -> Outcome {
        let folder = folder(global)?;
        let from = folder.path().display();
        anyhow::ensure!(
            folder.path().exists(),
            "there is nothing to back up: no server has run in {from}"
        );
        terminal::note(safe::line(&format!("Copying {from}")));
        Sqlite::back_up(folder.path(), &DataDir::KEYS, &self.file)?;
        let (file, bytes) = (self.file.to_string_lossy(), self.file.metadata()?.len());
        if global.json {
            terminal::print_json(&json!({"file": file, "bytes": bytes}))?;
        } else {
            let file = safe::line(&file);
            terminal::print(format!("Wrote {file}: {bytes} bytes, keys included."))?;
        }
        Ok(Exit::Success)
    }
}

impl Restore {
    pub(super) fn run(self, global: &Global) -> Outcome {
        let folder = folder(global)?;
        folder.create()?;
        Sqlite::restore(&self.file, folder.path())?;
        drop(Sqlite::open(folder.path())?);
        let path = folder.path().to_string_lossy();
        if global.json {
            terminal::print_json(&json!({"data_dir": path}))?;
        } else {
            terminal::print(format!(
                "Restored {}. Tasks that were unfinished go on from there, and repeat any call \
                 that they made after the backup. Start the server with `{}`.",
                safe::line(&path),
                global.suggest(&["serve"])
            ))?;
        }
        Ok(Exit::Success)
    }
}

fn folder(global: &Global) -> anyhow::Result<DataDir> {
    if global.url.is_some() {
        let message = "this command works on the data folder, so run it on the server's machine, without --url";
        return Err(Exit::Usage.because(message));
    }
    let server = config::Server::load(global.config())?;
    anyhow::ensure!(
        server.database.is_none(),
        "with `server.database` everything is in PostgreSQL: use pg_dump and pg_restore on the \
         schema `crosstie`, and keep `server.secret`"
    );
    Ok(server.data_dir)
}
