//! What `crosstie test` reads: its cases, and a configuration that it alters.

use std::path::Path;

use crosstie_agents::expr::Environment;
use crosstie_agents::{Place, Problem};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::document::Document;
use super::reader::Reading;
use super::{Config, Error, File};

/// Reads a file by the rules of a configuration. `check` adds its own problems, and is called only
/// if the file has the right shape.
pub(crate) fn read_checked<T: DeserializeOwned + Default>(
    path: &Path,
    if_missing: &str,
    check: impl FnOnce(&T, &mut Vec<Problem>),
) -> Result<T, Error> {
    let document = Document::read(path, if_missing)?;
    let environment = super::environment::read(path.parent().unwrap_or(path))?;
    let reading = Reading::new(&environment, Some(&document));
    let read = reading.read(&document.value, &Place::default());
    document.report(reading.finish())?;
    let (read, mut problems) = (read.unwrap_or_default(), Vec::new());
    check(&read, &mut problems);
    document.report(problems).map(|()| read)
}

impl Config {
    /// A file's value, with no `${NAME}` filled in and nothing checked but its sections.
    pub(crate) fn written(path: &Path) -> Result<Value, Error> {
        let file = File::read(path)?;
        file.check_sections(&[])?;
        Ok(file.document.value)
    }

    /// Like [`load`](Self::load), with `value` in place of the file's, and with further variables.
    pub(crate) fn load_altered(
        path: &Path,
        value: Value,
        variables: Environment,
    ) -> Result<Self, Error> {
        let mut file = File::read(path)?;
        file.document.value = value;
        file.environment.extend(variables);
        Self::from_file(file, Vec::new(), None)
    }
}
