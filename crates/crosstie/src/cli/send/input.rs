//! The parts of a message, from arguments, files and standard input.

use std::path::Path;

use crosstie_a2a::{Json, Part};

use crate::cli::Exit;

/// The argument itself, or standard input for `-`.
pub(super) fn read_text(argument: &str) -> anyhow::Result<String> {
    if argument != "-" {
        return Ok(argument.into());
    }
    let text = std::io::read_to_string(std::io::stdin()).map_err(|error| {
        Exit::Usage.because(format!("cannot read standard input as text: {error}"))
    })?;
    Ok(without_bom(&text).into())
}

/// The value of the option `name`, which is JSON, `@FILE` or `-`.
pub(crate) fn read_json(name: &str, argument: &str) -> anyhow::Result<Json> {
    let text = match argument.strip_prefix('@') {
        Some(path) => std::fs::read_to_string(path)
            .map_err(|error| Exit::Usage.because(format!("{name}: cannot read {path}: {error}")))?,
        None => read_text(argument)?,
    };
    without_bom(&text).parse().map_err(|error| {
        Exit::Usage.because(format!(
            "{name} is not JSON: {error}; give JSON, @FILE, or - for standard input"
        ))
    })
}

pub(super) fn read_file(path: &Path) -> anyhow::Result<Part> {
    crate::file::part(path).map_err(|error| {
        Exit::Usage.because(format!("--file: cannot read {}: {error}", path.display()))
    })
}

fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}
