//! The variables that `${NAME}` reads.

use std::io::ErrorKind;
use std::path::Path;

use adotenv::{BareKeys, Dialect, Quote};
use crosstie_agents::expr::Environment;

use super::text::Text;
use super::{Error, Mistake};

/// The environment of this process, over the `.env` in a folder.
pub(super) fn read(folder: &Path) -> Result<Environment, Error> {
    let path = folder.join(".env");
    let mut environment = match Text::read(&path) {
        Ok(text) => parse(&text?)?,
        // Python's virtual environments are often a folder of this name.
        Err(error) if error.kind() == ErrorKind::NotFound || path.is_dir() => Environment::new(),
        Err(error) => {
            let message = format!("cannot read this file: {error}");
            return Err(Mistake::in_file(path.display(), message).into());
        }
    };
    for (name, value) in std::env::vars_os() {
        if let (Ok(name), Ok(value)) = (name.into_string(), value.into_string()) {
            environment.insert(name, value);
        }
    }
    Ok(environment)
}

pub(super) fn parse(text: &Text) -> Result<Environment, Error> {
    let dialect = Dialect::PORTABLE.with_bare_keys(BareKeys::Error);
    let file = adotenv::parse_strict_with(&text.content, dialect).map_err(|error| {
        Mistake::on_line(text, error.span().start, "this line is not `NAME=value`")
            .suggest("a quote must be closed, and only a comment may follow it")
    })?;
    let mut environment = Environment::new();
    for entry in file.entries() {
        let value = entry.value().unwrap_or_default();
        // Other programs would fill this in, and a secret must not become its variable's name.
        if value.contains("${") && entry.quote() != Quote::Single {
            let message = "`${NAME}` is not filled in within this file";
            return Err(Mistake::on_line(text, entry.key_span().start, message)
                .suggest("write the value out, or put it in single quotes to keep it as it is")
                .into());
        }
        environment.insert(entry.key().into(), value.into());
    }
    Ok(environment)
}
