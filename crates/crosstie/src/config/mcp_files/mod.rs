//! `mcp_files`: the servers in the files of Claude Desktop, Cursor and VS Code.
//!
//! Such a file belongs to another program. So keys that mean nothing here are passed over, and an
//! entry that cannot be used stops only its own server.

mod entry;
mod variables;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crosstie_agents::expr::Environment;
use crosstie_agents::mcp::{ServerSpec, Unusable};
use crosstie_agents::{Place, Problem};
use indexmap::IndexMap;
use serde_json::{Map, Value};

use self::variables::Variables;
use super::text::Text;
use super::{Error, File, Mistake};

/// The folders in which editors keep a workspace's file.
const EDITOR_FOLDERS: [&str; 2] = [".vscode", ".cursor"];

/// Where the servers are: in most files, in VS Code's `mcp.json`, and in its `settings.json`.
const SERVER_LISTS: [&str; 3] = ["/mcpServers", "/servers", "/mcp/servers"];

/// The servers of all files, by name. Of two with one name, the earlier file's counts.
#[derive(Default)]
pub(super) struct Imports(IndexMap<String, Import>);

struct Import {
    entry: Value,
    variables: Variables,
    /// The file, as `mcp_files` names it.
    file: String,
}

impl Imports {
    /// Reads the files that a configuration names. This starts and contacts nothing.
    pub(super) fn read(file: &File) -> Result<Self, Error> {
        let (reading, place) = (file.reading(), Place::default().key("mcp_files"));
        let names: Option<Vec<String>> = file.section("mcp_files", &reading);
        file.document.report(reading.finish())?;
        let mut imports = Self::default();
        for (index, name) in names.into_iter().flatten().enumerate() {
            let path = file.folder.join(beneath_home(&name, &file.environment));
            match Text::read(&path) {
                Ok(text) => imports.add(&text?, &name, &path, file)?,
                Err(error) => {
                    let problem = match error.kind() {
                        ErrorKind::NotFound => format!("there is no file {}", path.display()),
                        _ => format!("cannot read {}: {error}", path.display()),
                    };
                    let problem = Problem::new(&place.index(index), problem)
                        .suggest("a path is relative to this file, unless it begins with / or ~/");
                    file.document.report(vec![problem])?;
                }
            }
        }
        Ok(imports)
    }

    fn add(&mut self, text: &Text, name: &str, path: &Path, file: &File) -> Result<(), Error> {
        // The line is not shown: these files are full of keys.
        let root: Value = jsonc_parser::parse_to_serde_value(&text.content, &Default::default())
            .map_err(|error| {
                let message = format!("this is not valid JSON: {}", error.kind());
                Mistake::on_line(text, error.range().start, message)
            })?;
        let lists: Vec<&Map<_, _>> = (SERVER_LISTS.iter())
            .filter_map(|list| root.pointer(list)?.as_object())
            .collect();
        if lists.is_empty() {
            let mistake =
                Mistake::in_file(&text.name, "this file has no `mcpServers` or `servers`");
            return Err(mistake.suggest("take it out of `mcp_files`").into());
        }
        let inputs = root.get("inputs").or(root.pointer("/mcp/inputs"));
        let variables = Variables::new(workspace(path, file), inputs);
        for (server, entry) in lists.into_iter().flatten() {
            // The first dot of SERVER.TOOL ends the server's name.
            let import = self.0.entry(server.replace('.', "_"));
            import.or_insert_with(|| Import {
                entry: entry.clone(),
                variables: variables.clone(),
                file: name.to_owned(),
            });
        }
        Ok(())
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Adds the files' servers to those of `mcp`, and gives back the ones that cannot be used. An
    /// entry of `mcp` replaces a file's if it has `command` or `url`, and adds to it if not.
    pub(super) fn add_to(
        &self,
        specs: &mut IndexMap<String, ServerSpec>,
        environment: &Environment,
    ) -> Vec<Unusable> {
        let mut unusable = Vec::new();
        for (name, import) in &self.0 {
            let own = specs.get(name).cloned().unwrap_or_default();
            if own.command.is_some() || own.url.is_some() {
                continue;
            }
            let is_disabled = import.entry["disabled"] == true;
            let spec = match is_disabled {
                true => Err("it has `\"disabled\": true`".to_owned()),
                false => entry::read(name, &import.entry, own, &import.variables, environment),
            };
            match spec {
                Ok(spec) => drop(specs.insert(name.clone(), spec)),
                Err(why) => {
                    specs.shift_remove(name);
                    unusable.push(Unusable {
                        name: name.clone(),
                        why: format!("its entry in {} cannot be used: {why}", import.file),
                        is_disabled,
                    });
                }
            }
        }
        unusable
    }
}

fn beneath_home(name: &str, environment: &Environment) -> PathBuf {
    match (name.strip_prefix("~/"), environment.get("HOME")) {
        (Some(rest), Some(home)) => Path::new(home).join(rest),
        _ => name.into(),
    }
}

/// The folder that an editor would have open. A file in the home folder serves every workspace.
fn workspace(path: &Path, file: &File) -> PathBuf {
    let folder = path.parent().unwrap_or(&file.folder);
    let is_editors = EDITOR_FOLDERS.iter().any(|name| folder.ends_with(name));
    let home = file.environment.get("HOME").map(Path::new);
    let workspace = match folder.parent().filter(|_| is_editors) {
        Some(above) if Some(above) == home => &file.folder,
        Some(above) => above,
        None => folder,
    };
    workspace.canonicalize().unwrap_or(workspace.into())
}
