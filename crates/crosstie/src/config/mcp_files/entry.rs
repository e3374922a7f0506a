//! One server of another program's file, as an entry of `mcp`.

use std::path::Path;

use crosstie_agents::credentials::Credentials;
use crosstie_agents::expr::Environment;
use crosstie_agents::mcp::{DEFAULT_REPLY_LIMIT, ServerSpec, Servers, TransportKind};
use crosstie_agents::process;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::variables::Variables;
use crate::config::text::Text;
use crate::config::{environment, secrets};

/// Builds the server `name`, or says all that stands in the way. What `own` sets is kept.
pub(super) fn read(
    name: &str,
    entry: &Value,
    own: ServerSpec,
    variables: &Variables,
    environment: &Environment,
) -> Result<ServerSpec, String> {
    let mut reader = Reader {
        entry,
        variables,
        environment,
        lacks: Vec::new(),
    };
    let found = reader.server(&own);
    let settings = json!({"url": found.url, "env": found.env, "headers": found.headers});
    secrets::register_expanded(&json!({"mcp": {name: settings}}));
    if !reader.lacks.is_empty() {
        return Err(reader.lacks.join("; "));
    }
    // Checked alone, since a mistake in `own` is one in the configuration.
    let alone = IndexMap::from([(name.to_owned(), found.clone())]);
    let (folder, credentials) = (&variables.workspace, Credentials::default());
    if let Err(problems) = Servers::new(&alone, folder, &credentials, DEFAULT_REPLY_LIMIT) {
        let messages: Vec<_> = problems.iter().map(ToString::to_string).collect();
        return Err(messages.join("; "));
    }
    Ok(ServerSpec {
        kind: own.kind.or(found.kind),
        command: found.command,
        args: [found.args, own.args].concat(),
        env: found.env.into_iter().chain(own.env).collect(),
        cwd: own.cwd.or(found.cwd),
        url: found.url,
        headers: found.headers.into_iter().chain(own.headers).collect(),
        ..own
    })
}

struct Reader<'a> {
    entry: &'a Value,
    variables: &'a Variables,
    environment: &'a Environment,
    /// Why the server cannot be used.
    lacks: Vec<String>,
}

impl<'a> Reader<'a> {
    /// Leaves out what `own` replaces, so that its variables need no values.
    fn server(&mut self, own: &ServerSpec) -> ServerSpec {
        if self.entry["sandboxEnabled"] == true {
            let why = "it asks for VS Code's sandbox, which Crosstie does not have; to run it \
                       without one, write it under `mcp`";
            self.lacks.push(why.into());
        }
        let mut spec = ServerSpec {
            kind: self.kind(),
            url: self.text("url").or_else(|| self.text("serverUrl")),
            command: self.text("command"),
            ..ServerSpec::default()
        };
        if let Some(url) = &spec.url {
            // Cursor's files name no type.
            let path = url.split('?').next().unwrap_or(url).trim_end_matches('/');
            let implied = path.ends_with("/sse").then_some(TransportKind::Sse);
            spec.kind = spec.kind.or(implied);
            let is_own = |name: &str| own.headers.keys().any(|it| it.eq_ignore_ascii_case(name));
            spec.headers = self.map("headers", is_own);
            return spec;
        }
        let workspace = &self.variables.workspace;
        // Cursor takes a whole command line.
        if let Some(line) = spec.command.as_deref()
            && process::is_command_line(workspace, line)
            && let Some([program, words @ ..]) = shlex::split(line).as_deref()
        {
            (spec.command, spec.args) = (Some(program.clone()), words.to_vec());
        }
        if let Some(command) = spec.command.as_mut().filter(|it| it.contains('/')) {
            *command = workspace.join(&*command).display().to_string();
        }
        if let Some(path) = self.text("envFile") {
            spec.env = self.env_file(&workspace.join(path));
        }
        spec.env
            .extend(self.map("env", |name| own.env.contains_key(name)));
        if own.args.is_empty() {
            // Launchers such as mcp-remote fill these in themselves, which keeps keys out of `ps`.
            let is_set = |name: &str| spec.env.contains_key(name) || own.env.contains_key(name);
            spec.args.extend(self.args(&is_set));
        }
        if own.cwd.is_none() {
            spec.cwd = Some(workspace.join(self.text("cwd").unwrap_or_default()));
        }
        spec
    }

    /// Some files have the settings one level down, under `transport`.
    fn get(&self, key: &str) -> &'a Value {
        match &self.entry[key] {
            Value::Null => &self.entry["transport"][key],
            value => value,
        }
    }

    fn kind(&mut self) -> Option<TransportKind> {
        let given = [self.get("type"), &self.entry["transport"]];
        let kind = given.into_iter().find(|kind| kind.is_string())?;
        let known = TransportKind::deserialize(kind).ok();
        if known.is_none() {
            let why = format!("its type is {kind}, and Crosstie speaks `stdio`, `http` and `sse`");
            self.lacks.push(why);
        }
        known
    }

    fn text(&mut self, key: &str) -> Option<String> {
        self.scalar(key, self.get(key), &|_| false)
    }

    fn scalar(&mut self, key: &str, value: &Value, keep: &dyn Fn(&str) -> bool) -> Option<String> {
        match value {
            Value::Null => None,
            Value::String(text) => {
                Some((self.variables).expand(text, self.environment, keep, &mut self.lacks))
            }
            Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
            Value::Array(_) | Value::Object(_) => self.misshapen(key, "text"),
        }
    }

    fn args(&mut self, keep: &dyn Fn(&str) -> bool) -> Vec<String> {
        match self.get("args") {
            Value::Null => Vec::new(),
            Value::Array(words) => (words.iter())
                .filter_map(|word| self.scalar("args", word, keep))
                .collect(),
            _ => self.misshapen("args", "a list"),
        }
    }

    fn map(&mut self, key: &str, skip: impl Fn(&str) -> bool) -> IndexMap<String, String> {
        match self.get(key) {
            Value::Null => IndexMap::new(),
            Value::Object(entries) => (entries.iter().filter(|(name, _)| !skip(name)))
                .filter_map(|(name, it)| Some((name.clone(), self.scalar(key, it, &|_| false)?)))
                .collect(),
            _ => self.misshapen(key, "names with values"),
        }
    }

    fn misshapen<T: Default>(&mut self, key: &str, expected: &str) -> T {
        self.lacks.push(format!("`{key}` should hold {expected}"));
        T::default()
    }

    fn env_file(&mut self, path: &Path) -> IndexMap<String, String> {
        let why = match Text::read(path).map(|text| environment::parse(&text?)) {
            Ok(Ok(variables)) => return variables.into_iter().collect(),
            Ok(Err(error)) => {
                let mistake = &error.mistakes[0];
                format!("line {}: {}", mistake.line.unwrap_or(1), mistake.message)
            }
            Err(error) => error.to_string(),
        };
        // Callers are told this, so the path is as the file has it.
        self.lacks.push(format!(
            "its `envFile` {} cannot be read ({why}), so create or mend that file",
            self.get("envFile")
        ));
        IndexMap::new()
    }
}
