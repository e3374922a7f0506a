//! The log, on standard error.

use std::io::{self, IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};
use crosstie_engine::secrets;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::fmt::format::debug_fn;

use super::exit::Exit;
use super::terminal::safe;

const FILTER_VARIABLE: &str = "CROSSTIE_LOG";
const FORMAT_VARIABLE: &str = "CROSSTIE_LOG_FORMAT";

/// The filter that the environment names.
pub(super) fn chosen() -> Option<String> {
    let chosen = std::env::var(FILTER_VARIABLE).ok();
    chosen.filter(|chosen| !chosen.is_empty())
}

/// Whether a server's log is JSON. Unless the environment says, it is wherever no person watches.
pub(super) fn is_for_machines() -> anyhow::Result<bool> {
    match std::env::var(FORMAT_VARIABLE).unwrap_or_default().as_str() {
        "" => Ok(!io::stderr().is_terminal()),
        "json" => Ok(true),
        "text" => Ok(false),
        _ => Err(Exit::Usage.because(format!("{FORMAT_VARIABLE} is neither `text` nor `json`"))),
    }
}

/// Starts logging what `filter` lets through, unless the environment names another filter.
pub(super) fn start(filter: &str, json: bool) -> anyhow::Result<()> {
    let filter = EnvFilter::try_new(chosen().as_deref().unwrap_or(filter)).map_err(|error| {
        Exit::Usage.because(format!(
            "{FILTER_VARIABLE} is not a filter such as `debug` or `warn,crosstie=debug`: {error}"
        ))
    })?;
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(|| Masking)
        // Reporting a closed standard error on standard error would panic.
        .log_internal_errors(false);
    if json {
        log.json().flatten_event(true).init();
        return Ok(());
    }
    let fields = debug_fn(|writer, field, value| {
        let value = safe::line(&format!("{value:?}"));
        match field.name() {
            "message" => write!(writer, "{value}"),
            name => write!(writer, "{name}={value}"),
        }
    });
    log.with_ansi(AutoStream::choice(&std::io::stderr()) != ColorChoice::Never)
        .with_target(false)
        .fmt_fields(fields.delimited(" "))
        .init();
    Ok(())
}

/// Standard error without secrets. Each event comes in one write, so none is split.
struct Masking;

impl Write for Masking {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(&secrets::masked_bytes(event))?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}
