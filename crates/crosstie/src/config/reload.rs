//! Reading the configuration again, for a server that is running.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crosstie_agents::expr::{self, Environment};
use crosstie_agents::{Place, Problem};
use serde_json::Value;

use super::{Config, Error, File};

/// The keys of `server` that a running server can change. Of `tls`, that is only which files it has.
const RELOADED: [&str; 8] = [
    "a2a_versions",
    "allow_addresses",
    "grace",
    "mcp_wait",
    "notify",
    "retention",
    "signing_keys",
    "tls",
];

/// A value that ends in one of these may name a file that is read with the configuration.
const READ_WITH_IT: [&str; 8] = ["crt", "json", "jsonc", "jwks", "key", "pem", "yaml", "yml"];

impl Config {
    /// Reads the same file again. This does nothing to the configuration that is in use.
    pub(crate) fn reread(&self) -> Result<Self, Error> {
        let own = self.agents[..self.own_agents].to_vec();
        let mut new = Self::beside(own, self.file.path.as_deref(), Some(&self.resources))?;
        new.report(self.needing_restart(&new))?;
        // A program may have set these over the file's, and `auth` must fit what is really open.
        new.server.listen = self.server.listen;
        new.server.public_url.clone_from(&self.server.public_url);
        new.server.data_dir.clone_from(&self.server.data_dir);
        new.report(new.server.exposures().collect())?;
        Ok(new)
    }

    fn needing_restart(&self, new: &Self) -> Vec<Problem> {
        let (before, now) = (self.file.expanded(), new.file.expanded());
        let keys = self
            .file
            .entries("server")
            .chain(new.file.entries("server"));
        let keys: BTreeSet<_> = keys.map(|(key, _)| key).collect();
        let changed = keys.into_iter().filter(|key| {
            let (before, now) = (&before["server"][key], &now["server"][key]);
            match *key {
                "tls" => before.is_null() != now.is_null(),
                key => !RELOADED.contains(&key) && before != now,
            }
        });
        let problems = changed.map(|key| {
            let message = format!("this change of `server.{key}` needs a restart");
            Problem::new(&Place::default().key("server").key(key), message)
                .at_key()
                .suggest("restart the server, or take the change back to reload the rest")
        });
        problems.collect()
    }
}

/// The files whose change may change the configuration at `path`, whether or not it is valid.
pub(crate) fn sources(path: &Path) -> Vec<PathBuf> {
    let mut sources = vec![path.into(), path.with_file_name(".env")];
    if let Ok(file) = File::read(path) {
        each_text(&mut file.expanded(), &mut |text| {
            let ending = text.rsplit_once('.').map(|(_, ending)| ending);
            if ending.is_some_and(|ending| READ_WITH_IT.contains(&ending)) {
                sources.push(file.folder.join(text));
            }
        });
    }
    sources
}

impl File {
    /// Its value, with the variables filled in.
    fn expanded(&self) -> Value {
        let mut value = self.document.value.clone();
        each_text(&mut value, &mut |text| expand(text, &self.environment));
        value
    }
}

fn expand(text: &mut String, environment: &Environment) {
    if let Ok(expanded) = expr::expand(text, environment, &Place::default()) {
        *text = expanded;
    }
}

fn each_text(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(elements) => elements.iter_mut().for_each(|it| each_text(it, visit)),
        Value::Object(entries) => entries.values_mut().for_each(|it| each_text(it, visit)),
        _ => {}
    }
}
