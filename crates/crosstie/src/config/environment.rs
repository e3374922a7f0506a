//! The variables that `${NAME}` reads.

use std::io::ErrorKind;
use std::path::Path;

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

fn parse(text: &Text) -> Result<Environment, Error> {
    let entries = dotenvy::from_read_iter(text.content.as_bytes());
    entries.collect::<Result<_, _>>().map_err(|error| {
        // dotenvy's own message would print the value.
        let offset = match &error {
            dotenvy::Error::LineParse(line, _) => text.content.find(line.trim()),
            _ => None,
        };
        Mistake::on_line(text, offset.unwrap_or(0), "this line is not `NAME=value`")
            .suggest("put a value that holds spaces, `\\`, `$` or quotes in single quotes")
            .into()
    })
}
