//! Reading `crosstie.yaml`.

mod advice;
mod auth;
mod cluster;
mod definition;
mod document;
mod environment;
mod error;
mod fault;
mod limits;
mod mcp_files;
mod program;
mod reader;
mod references;
mod reload;
mod secrets;
mod server;
mod testing;
#[cfg(test)]
mod tests;
mod text;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crosstie_agents::agent::{AgentSpec, Names, Resources};
use crosstie_agents::credentials::{CredentialSpec, Credentials};
use crosstie_agents::egress::Egress;
use crosstie_agents::expr::Environment;
use crosstie_agents::model::{ModelSpec, Models};
use crosstie_agents::peer::{PeerSpec, Peers};
use crosstie_agents::{Place, Problem, mcp};
use crosstie_engine::trust::{Lookout, Pins, Review};
use crosstie_engine::{Compiler, Registration};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::definition::Rebuilder;
use self::document::Document;
pub use self::error::{Error, Mistake};
pub use self::limits::Limits;
use self::limits::LimitsSpec;
use self::mcp_files::Imports;
pub(crate) use self::program::Overrides;
use self::reader::Reading;
pub(crate) use self::references::{references, skill_problems};
pub(crate) use self::reload::sources;
pub use self::server::Server;
use self::server::ServerSpec;
pub(crate) use self::testing::read_checked;

/// The keys at the top of a file. Editors find a JSON file's schema by `$schema`.
const SECTIONS: [&str; 10] = [
    "server",
    "auth",
    "limits",
    "credentials",
    "mcp",
    "mcp_files",
    "peers",
    "models",
    "agents",
    "$schema",
];

/// A configuration in which no mistake was found.
pub struct Config {
    /// How the server runs.
    pub server: Server,
    /// What it refuses to go past.
    pub limits: Limits,
    /// The credentials. No token has been obtained.
    pub credentials: Arc<Credentials>,
    /// The MCP servers. None has been started.
    pub mcp: Arc<mcp::Servers>,
    /// The peers. None has been contacted.
    pub peers: Peers,
    /// The agents in the order of the file, and then those that stand in for the peers and for
    /// the exported servers.
    pub agents: Vec<Registration>,
    /// How many of the first agents are the program's own.
    own_agents: usize,
    resources: Arc<Resources>,
    file: File,
}

impl Config {
    /// Reads and checks a file. This starts nothing, contacts nobody and writes nothing.
    pub fn load(path: &Path) -> Result<Self, Error> {
        Self::from_file(File::read(path)?, Vec::new(), None)
    }

    /// Shows problems that were found later, such as a rule that matches no tool, in the file.
    pub fn report(&self, problems: Vec<Problem>) -> Result<(), Error> {
        self.file.document.report(problems)
    }

    /// The JSON Schema of a configuration file.
    pub fn schema() -> Value {
        /// The configuration of a Crosstie server.
        #[derive(JsonSchema)]
        #[schemars(title = "crosstie.yaml", deny_unknown_fields)]
        #[expect(
            dead_code,
            reason = "sections are read one by one, to find the mistakes in all"
        )]
        struct Sections {
            /// How the server runs.
            server: Option<ServerSpec>,
            /// Who may call. Without it, only this machine.
            auth: Option<auth::AuthSpec>,
            /// What it refuses to go past.
            limits: Option<LimitsSpec>,
            /// What MCP servers, peers and `http` agents are called with, by name.
            credentials: Option<IndexMap<String, CredentialSpec>>,
            /// The MCP servers whose tools the agents can call, by name.
            mcp: Option<IndexMap<String, mcp::ServerSpec>>,
            /// Files of Claude Desktop, Cursor or VS Code, whose MCP servers count too.
            mcp_files: Option<Vec<String>>,
            /// The A2A agents on other servers that the agents can hand work to, by name.
            peers: Option<IndexMap<String, PeerSpec>>,
            /// The language models that the agents can use, by name.
            models: Option<IndexMap<String, ModelSpec>>,
            /// The agents, by name.
            agents: Option<IndexMap<String, AgentSpec>>,
            /// Where an editor finds this schema.
            #[schemars(rename = "$schema")]
            schema: Option<String>,
        }
        schemars::schema_for!(Sections).to_value()
    }

    /// Has the MCP servers and the peers compared with `pins` whenever they are contacted.
    pub(crate) fn pin_with(&self, pins: impl Into<Arc<Pins>>) -> Review {
        let pins = pins.into();
        self.mcp.pin_with(&pins);
        self.peers.pin_with(&pins);
        let lookouts: Vec<Arc<dyn Lookout>> = vec![self.mcp.clone(), Arc::new(self.peers.clone())];
        Review { pins, lookouts }
    }

    /// Tells the programs of this and of earlier configurations where they make their calls.
    pub(crate) fn receive_programs_at(&self, near: url::Url, public: url::Url) {
        (self.resources.programs.home).set(near, public, self.mcp.clone());
    }

    /// Builds the agents of tasks that began with another definition.
    pub(crate) fn compiler(&self) -> Arc<dyn Compiler> {
        Arc::new(Rebuilder {
            environment: self.file.environment.clone(),
            today: self.file.document.value["agents"].clone(),
            resources: self.resources.clone(),
        })
    }

    /// `agents` are those of the program, if it has any. `earlier` are the resources in use.
    fn from_file(
        file: File,
        mut agents: Vec<Registration>,
        earlier: Option<&Resources>,
    ) -> Result<Self, Error> {
        let own_agents = agents.len();
        file.check_sections(&agents)?;
        let imports = Imports::read(&file)?;
        let reading = file.reading();
        let mut server = file.server(&reading);
        if !file.document.value["auth"].is_null() {
            let spec = reading.read::<auth::AuthSpec>(
                &file.document.value["auth"],
                &Place::default().key("auth"),
            );
            let auth =
                spec.map(|spec| reading.check(|problems| spec.resolve(&file.folder, problems)));
            server.auth = Some(auth.unwrap_or_default());
        }
        reading.check(|problems| problems.extend(server.exposures()));
        let limits: LimitsSpec = file.section("limits", &reading);
        let limits = reading.check(|problems| limits.resolve(problems));
        let credentials = earlier.map(|earlier| earlier.credentials.successor());
        let credentials = Arc::new(file.credentials(credentials.unwrap_or_default(), &reading));
        let (mcp, exports) = file.mcp(&imports, &credentials, limits.reply, &reading);
        let resources = Arc::new(Resources {
            folder: file.folder.clone(),
            reply_limit: limits.reply,
            credentials: credentials.clone(),
            mcp: mcp.clone(),
            programs: earlier
                .map(|it| it.programs.successor())
                .unwrap_or_default(),
            models: file.models(&reading),
            model_turns: limits.model_turns,
            egress: Arc::new(Egress::new(server.allow_addresses.clone())),
        });
        agents.extend(file.agents(&agents, &imports, &resources, &reading));
        let peers = file.peers(
            &credentials,
            limits.reply,
            &resources.models,
            &mut agents,
            &reading,
        );
        agents.extend(exports);
        file.document.report(reading.finish())?;
        // Only now, as the skills of an agent with a mistake in it would seem to be missing.
        file.document.report(references::skill_problems(&agents))?;
        Ok(Self {
            server,
            limits,
            credentials,
            mcp,
            peers,
            agents,
            own_agents,
            resources,
            file,
        })
    }
}

impl Server {
    /// Reads only the `server` section of a file, so that a client needs none of the other
    /// sections' variables.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let file = File::read(path)?;
        let reading = file.reading();
        let server = file.server(&reading);
        file.document.report(reading.finish()).map(|()| server)
    }
}

/// A parsed file, and what its values are resolved against.
struct File {
    /// Absent if a program has only the defaults.
    path: Option<PathBuf>,
    document: Document,
    environment: Environment,
    /// Absolute, so that it holds for child processes too.
    folder: PathBuf,
}

impl File {
    fn read(path: &Path) -> Result<Self, Error> {
        let advice = "write a starter with `crosstie init`, or name a file with `--config`";
        let document = Document::read(path, advice)?;
        let mut folder = std::path::absolute(path)
            .map_err(|error| Mistake::in_file(path.display(), error.to_string()))?;
        folder.pop();
        let environment = environment::read(&folder)?;
        secrets::register(&document.value, &environment);
        Ok(Self {
            path: Some(path.into()),
            document,
            environment,
            folder,
        })
    }

    fn reading(&self) -> Reading<'_> {
        Reading::new(&self.environment, Some(&self.document))
    }

    /// A section that is misnamed would make every reference to it look wrong too.
    fn check_sections(&self, own: &[Registration]) -> Result<(), Error> {
        let (top, root) = (Place::default(), &self.document.value);
        let keys = root.as_object().into_iter().flat_map(|root| root.keys());
        let mut problems: Vec<_> = keys
            .filter(|key| !SECTIONS.contains(&key.as_str()))
            .map(|key| {
                let problem = Problem::unknown(&top.key(key), "key", key, SECTIONS).at_key();
                match key.as_str() {
                    "mcpServers" | "servers" => problem.suggest("MCP servers go under `mcp`"),
                    _ => problem,
                }
            })
            .collect();
        for section in ["credentials", "mcp", "peers", "models", "agents"] {
            if !matches!(root[section], Value::Null | Value::Object(_)) {
                let message = format!("`{section}` holds names, each with its settings beneath it");
                problems.push(Problem::new(&top.key(section), message));
            }
        }
        let is_exported =
            |(_, it): (_, &Value)| !matches!(it["export"], Value::Null | Value::Bool(false));
        let serves =
            self.entries("agents").next().is_some() || self.entries("mcp").any(is_exported);
        if problems.is_empty() && own.is_empty() && !serves {
            let problem = Problem::new(&top.key("agents"), "this file has no `agents`");
            problems.push(problem.suggest("the smallest is `agents: {hello: {output: Hello}}`"));
        }
        self.document.report(problems)
    }

    fn section<T: DeserializeOwned + Default>(&self, key: &str, reading: &Reading<'_>) -> T {
        let read = reading.read(&self.document.value[key], &Place::default().key(key));
        read.unwrap_or_default()
    }

    fn entries(&self, section: &str) -> impl Iterator<Item = (&str, &Value)> {
        let entries = self.document.value[section].as_object().into_iter();
        entries.flatten().map(|(name, value)| (&**name, value))
    }

    fn server(&self, reading: &Reading<'_>) -> Server {
        let spec: ServerSpec = self.section("server", reading);
        reading.check(|problems| spec.resolve(&self.folder, problems))
    }

    fn credentials(&self, mut credentials: Credentials, reading: &Reading<'_>) -> Credentials {
        for (name, value) in self.entries("credentials") {
            let spec = reading.read(value, &Place::default().key("credentials").key(name));
            reading.check(|problems| credentials.add(name, spec, problems));
        }
        credentials
    }

    /// Also gives the agents that stand in for the exported servers.
    fn mcp(
        &self,
        imports: &Imports,
        credentials: &Credentials,
        reply_limit: usize,
        reading: &Reading<'_>,
    ) -> (Arc<mcp::Servers>, Vec<Registration>) {
        let specs = self.entries("mcp").filter_map(|(name, value)| {
            let spec = reading.read(value, &Place::default().key("mcp").key(name))?;
            Some((name.to_owned(), spec))
        });
        let mut specs: IndexMap<_, mcp::ServerSpec> = specs.collect();
        let exported = specs.iter();
        let exported: Vec<_> = exported
            .filter_map(|(name, spec)| Some((name.clone(), spec.export.clone()?)))
            .collect();
        let unusable = imports.add_to(&mut specs, &self.environment);
        let servers = mcp::Servers::new(&specs, &self.folder, credentials, reply_limit);
        let servers = servers.map_err(|found| reading.check(|problems| problems.extend(found)));
        let servers = Arc::new(servers.unwrap_or_default().with_unusable(unusable));
        let stand_ins = exported.iter().filter_map(|(name, export)| {
            reading.check(|problems| servers.export(name, export, problems))
        });
        let stand_ins = stand_ins.collect();
        (servers, stand_ins)
    }

    /// Adds to `agents` one that stands in for each peer.
    fn peers(
        &self,
        credentials: &Credentials,
        reply_limit: usize,
        models: &Models,
        agents: &mut Vec<Registration>,
        reading: &Reading<'_>,
    ) -> Peers {
        let mut peers = Peers::default();
        for (name, value) in self.entries("peers") {
            let place = Place::default().key("peers").key(name);
            if self.document.value["agents"].get(name).is_some() {
                let problem = Problem::new(&place, format!("an agent is also named `{name}`"));
                let advice = "agents and peers share one set of names, so rename one of them";
                reading.note(problem.at_key().suggest(advice));
            }
            if let Some(mut spec) = reading.read::<PeerSpec>(value, &place) {
                spec.keys = spec.jwks.as_ref().and_then(|path| {
                    let keys = auth::read_jwks(&self.folder.join(path), &place.key("jwks"));
                    keys.map_err(|problem| reading.note(problem)).ok()
                });
                agents.extend(reading.check(|problems| {
                    peers.add(name, &spec, credentials, models, reply_limit, problems)
                }));
            }
        }
        peers
    }

    fn models(&self, reading: &Reading<'_>) -> Models {
        let mut models = Models::default();
        for (name, value) in self.entries("models") {
            let spec = reading.read(value, &Place::default().key("models").key(name));
            reading.check(|problems| models.add(name, spec, problems));
        }
        models
    }

    fn agents(
        &self,
        own: &[Registration],
        imports: &Imports,
        resources: &Resources,
        reading: &Reading<'_>,
    ) -> Vec<Registration> {
        let names = |section| {
            self.entries(section)
                .map(|(name, _)| name)
                .collect::<Vec<_>>()
        };
        let own = own.iter().map(|agent| &*agent.name).collect();
        let mut servers = names("mcp");
        servers.retain(|name| imports.names().all(|it| it != *name));
        servers.extend(imports.names());
        let names = Names {
            agents: &[own, names("agents"), names("peers")].concat(),
            servers: &servers,
        };
        let agents = self.entries("agents").filter_map(|(name, value)| {
            let mut value = value.clone();
            definition::inline_schemas(
                &mut value,
                &definition::place_of(name),
                &self.folder,
                reading,
            );
            definition::build(name, &value, resources, Some(names), reading)
        });
        agents.collect()
    }
}
