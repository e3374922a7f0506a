use std::path::Path;

use anyhow::Context;
use crosstie_engine::secrets;
use crosstie_store::{Database, Import, ImportError, OpenError, Sqlite};
use serde_json::{Map, json};

use super::{Exit, Global, Outcome, terminal};
use crate::app::Keys;
use crate::config;
use crate::data_dir::Migration;

/// Move a stopped server's tasks, keys and grants from SQLite to PostgreSQL
///
/// All of it arrives or none. The database must have no tasks, and the configuration needs
/// server.secret. The data folder is kept, and is marked so that no server runs its tasks again.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  crosstie migrate --to postgres://crosstie@db.example.com/agents\n  crosstie migrate"
)]
pub(super) struct Migrate {
    /// The database, if not the one in server.database
    #[arg(long, value_name = "URL")]
    to: Option<String>,
}

impl Migrate {
    pub(super) async fn run(self, global: &Global) -> Outcome {
        let server = config::Server::load(global.config())?;
        let to = self.to.map(|url| Database::parse(&url, Path::new("")));
        let to = to
            .transpose()
            .map_err(|error| Exit::Usage.because(format!("--to: {error}")))?;
        let Some(database) = to.or(server.database) else {
            return Err(Exit::Usage.because("name the database with --to, or in server.database"));
        };
        database.password().into_iter().for_each(secrets::add);
        let Some(secret) = server.secret else {
            return Err(Exit::Usage.because(format!(
                "add server.secret to {} first: it protects the keys in the database, \
                 and `openssl rand -hex 32` makes one",
                global.config().display()
            )));
        };
        let folder = server.data_dir;
        let path = folder.path().display();
        anyhow::ensure!(Sqlite::is_in(folder.path()), "{path} has no tasks to move");
        let unusable = || format!("cannot use {path}");
        // One that never reached its database is made again.
        if let Some(earlier) = folder.migration().with_context(unusable)?
            && (earlier.database != database.to_string()
                || database.has_received(&earlier.receipt).await?)
        {
            return Err(earlier.moved()).with_context(unusable);
        }
        let keys = Keys::of_folder(&folder).with_context(unusable)?;

        let entry = (Keys::ENTRY, keys.sealed(&secret));
        let import = match Import::copy(folder.path(), &database, entry).await {
            Err(ImportError::Folder(OpenError::InUse(_))) => {
                anyhow::bail!("the server of {path} is running; stop it first")
            }
            import => import?,
        };
        // First, so that there is no moment at which both could run the same tasks.
        let migration = Migration {
            database: database.to_string(),
            receipt: import.receipt.clone(),
        };
        folder.mark_migrated(&migration).with_context(unusable)?;
        let rows = import.rows.iter();
        let rows: Map<_, _> = rows
            .map(|(table, rows)| (table.clone(), json!(rows)))
            .collect();
        import
            .commit()
            .await
            .context("the copy may not have been committed, so run `crosstie migrate` again")?;

        if global.json {
            terminal::print_json(&json!({"tasks": rows["tasks"], "rows": rows}))?;
        } else {
            terminal::print(format!(
                "Moved {} tasks to {database}. With it as server.database, `crosstie serve` goes on there.",
                rows["tasks"]
            ))?;
        }
        Ok(Exit::Success)
    }
}
