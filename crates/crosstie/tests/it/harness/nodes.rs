//! Servers on PostgreSQL.

use std::sync::Arc;

use super::{Project, Server, TestDatabase};

impl Project {
    /// All that its store holds, as text.
    pub(crate) fn stored(&self) -> String {
        if let Some(database) = &self.database {
            return database.dump();
        }
        let files = [".crosstie/crosstie.db", ".crosstie/crosstie.db-wal"].into_iter();
        let bytes = files.flat_map(|name| std::fs::read(self.path(name)).unwrap_or_default());
        String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned()
    }

    /// Adds to `server` what a node needs and the configuration does not have.
    pub(super) fn with_database(&self, mut config: String) -> String {
        let Some(database) = &self.database else {
            return config;
        };
        let settings = [
            ("database", &*database.url),
            ("secret", "planted-cluster-secret"),
            ("lease", "1s"),
        ];
        for (key, value) in settings {
            if !config.contains(&format!(" {key}: ")) {
                let block = format!("server:\n  {key}: {value}\n");
                let flow = format!("server: {{{key}: '{value}', ");
                config = config
                    .replacen("server:\n", &block, 1)
                    .replacen("server: {", &flow, 1);
            }
        }
        config
    }
}

impl Server {
    /// Nodes on a new database. Their tools all keep the ledger, and look for `hold` files, in the
    /// project of the first.
    pub(crate) async fn cluster<const N: usize>(config: &str) -> [Self; N] {
        let project = Project::on(Some(Arc::new(TestDatabase::new())));
        project.configure(config);
        let mut nodes = vec![project.serve().await];
        while nodes.len() < N {
            nodes.push(nodes[0].sibling(config).serve().await);
        }
        nodes.try_into().ok().unwrap()
    }

    /// The project of one more node, with this one's database and ledger.
    pub(crate) fn sibling(&self, config: &str) -> Project {
        let project = Project::on(self.project.database.clone());
        let tools = format!(": {}", crate::tools::server_yaml(&self.project));
        project.configure(&config.replace(": TEST_TOOLS", &tools));
        project
    }
}
