//! A configuration for a program that brings agents of its own.

use std::path::{Path, PathBuf};

use crosstie_agents::agent::Resources;
use crosstie_agents::{Place, Problem};
use crosstie_engine::Registration;

use super::document::Document;
use super::server::ServerSpec;
use super::text::Text;
use super::{Config, Error, File, Mistake, Server};

/// The settings that a program gives over its file's.
#[derive(Default)]
pub(crate) struct Overrides {
    pub(crate) listen: Option<String>,
    pub(crate) public_url: Option<String>,
    pub(crate) data_dir: Option<PathBuf>,
}

impl Overrides {
    /// Holds them to the same rules as a file's. After a problem `server` must not be used.
    pub(crate) fn apply(self, server: &mut Server) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut spec = ServerSpec::default();
        spec.listen.clone_from(&self.listen);
        spec.public_url = self.public_url;
        spec.data_dir.clone_from(&self.data_dir);
        let given = spec.resolve(&std::env::current_dir().unwrap_or_default(), &mut problems);
        if self.listen.is_some() {
            server.listen = given.listen;
        }
        if self.data_dir.is_some() {
            server.data_dir = given.data_dir;
        }
        server.public_url = given.public_url.or(server.public_url.take());
        problems.extend(server.exposures());
        problems
    }
}

impl Config {
    /// Like [`load`](Self::load), with these agents before the file's. There need not be a file.
    pub(crate) fn for_program(path: Option<&Path>, own: Vec<Registration>) -> Result<Self, Error> {
        Self::beside(own, path, None)
    }

    pub(super) fn beside(
        own: Vec<Registration>,
        path: Option<&Path>,
        earlier: Option<&Resources>,
    ) -> Result<Self, Error> {
        let file = path.map_or_else(File::empty, File::read)?;
        let root = &file.document.value;
        let taken = own.iter().flat_map(|agent| {
            let name = &agent.name;
            let sections = ["agents", "peers"].into_iter();
            let sections = sections.filter(move |it| root[it].get(name).is_some());
            sections.map(move |section| {
                let message = format!("the program also has an agent named `{name}`");
                let problem = Problem::new(&Place::default().key(section).key(name), message);
                problem.at_key().suggest("rename one of them")
            })
        });
        file.document.report(taken.collect())?;
        Self::from_file(file, own, earlier)
    }
}

impl File {
    fn empty() -> Result<Self, Error> {
        let folder = std::env::current_dir();
        let text = Text {
            name: "the defaults".into(),
            content: "{}".into(),
        };
        Ok(Self {
            path: None,
            document: Document::parse(text)?,
            environment: Default::default(),
            folder: folder.map_err(|error| Mistake::in_file(".", error.to_string()))?,
        })
    }
}
