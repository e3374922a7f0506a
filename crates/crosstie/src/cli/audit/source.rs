//! Where the audit log is read: through the server, or from its store while it is stopped.

use crosstie_engine::audit::Page;
use crosstie_engine::store::Store;
use crosstie_store::{Database, Sqlite};

use crate::cli::admin::Admin;
use crate::cli::{Exit, Global};
use crate::config;

pub(super) enum Source {
    Server(Box<Admin>),
    Folder(Sqlite),
    Database(Box<Database>),
}

impl Source {
    pub(super) fn find(global: &Global) -> anyhow::Result<Self> {
        match Admin::find(global) {
            Ok(admin) => Ok(Self::Server(Box::new(admin))),
            Err(error) if matches!(Exit::of(&error), Exit::Unreachable) => {
                let server = config::Server::load(global.config())?;
                if let Some(database) = server.database {
                    return Ok(Self::Database(Box::new(database)));
                }
                let folder = server.data_dir;
                // No server has ever run here, and an empty log must not pass for a sound one.
                folder.operator_token().map_err(|_| error)?;
                Ok(Self::Folder(Sqlite::open(folder.path())?))
            }
            Err(error) => Err(error),
        }
    }

    /// Gives each line of the export, and then whether the log has ever had a record.
    pub(super) async fn each_line(
        &self,
        mut take: impl FnMut(String) -> anyhow::Result<()>,
    ) -> anyhow::Result<bool> {
        let mut after = 0;
        loop {
            let Page { rows, more, head } = match self {
                Self::Server(admin) => admin.audit(after).await?,
                Self::Database(database) => database.audit(after).await?,
                Self::Folder(store) => store.audit(after).await?,
            };
            for row in rows {
                take(row.line(row.head == head))?;
                after = row.head.seq;
            }
            if !more {
                return Ok(head.seq > 0);
            }
        }
    }
}
