use std::io::Read;

use crosstie_a2a::client::Options;
use crosstie_agents::probe::{self, Diagnosis, Protocol, Severity};
use serde_json::json;

use super::global::http_url;
use super::location::Location;
use super::terminal::{self, BAD, GOOD, STRONG, WAITING, count, paint, safe};
use super::{Exit, Global, Outcome};

/// A description is cut after this many characters. `--json` has all of it.
const DESCRIPTION_WIDTH: usize = 80;

/// Say whether an address is A2A or MCP, what it offers and what is wrong with it
///
/// Nothing that is sent starts work. For a file, nobody is contacted.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  crosstie probe http://127.0.0.1:7400/agents/onboarding
  crosstie probe agent-card.json

Exit codes: 0 usable; 1 not usable; 2 usage; 4 unreachable")]
pub(super) struct Probe {
    /// The address of an agent, a card or an MCP server, or a file that holds a card
    #[arg(value_name = "URL-OR-FILE")]
    target: String,
}

impl Probe {
    fn is_url(&self) -> bool {
        self.target.contains("://")
    }

    pub(super) async fn run(self, global: &Global) -> Outcome {
        let usage = |problem| Exit::Usage.because(format!("{}: {problem}", self.target));
        let diagnosis = if self.is_url() {
            let url = http_url(&self.target).map_err(usage)?;
            let options = Location::at(url.clone()).options(global, global.token_for(&url))?;
            probe::address(&url, &options).await
        } else {
            probe::file(&read(&self.target).map_err(usage)?)
        };
        if global.json {
            let mut report = json!(diagnosis);
            report["ok"] = json!(diagnosis.is_usable());
            terminal::print_json(&report)?;
        } else {
            print(&diagnosis, self.is_url())?;
        }
        Ok(match diagnosis.is_usable() {
            true => Exit::Success,
            false if diagnosis.is_unreachable => Exit::Unreachable,
            false => Exit::Failure,
        })
    }
}

fn read(path: &str) -> Result<Vec<u8>, String> {
    let limit = Options::default().max_reply_bytes;
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path);
    file.and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("{error}; give a file, or an address with http:// or https://"))?;
    if bytes.len() > limit {
        return Err(format!("a card has at most {limit} bytes"));
    }
    Ok(bytes)
}

fn print(found: &Diagnosis, was_contacted: bool) -> anyhow::Result<()> {
    if let Some(protocol) = found.protocol {
        let (kind, offering) = match protocol {
            Protocol::A2a => ("A2A agent", "skill"),
            Protocol::Mcp => ("MCP server", "tool"),
        };
        let title = format!("{kind} {}", safe::line(&found.name));
        terminal::print(paint(STRONG, title.trim_end()))?;
        if !found.interfaces.is_empty() {
            let rows = found.interfaces.iter();
            let rows =
                rows.map(|it| [&it.version, &it.transport, &it.url].map(|it| safe::line(it)));
            terminal::print(terminal::table(rows))?;
        }
        if !found.capabilities.is_empty() {
            terminal::print(format!(
                "Has {}",
                safe::line(&found.capabilities.join(", "))
            ))?;
        }
        if !found.offers.is_empty() {
            terminal::print(format!(
                "\n{}",
                paint(STRONG, count(found.offers.len(), offering))
            ))?;
            let rows = found.offers.iter().map(|offer| {
                let description = format!("{:.DESCRIPTION_WIDTH$}", offer.description);
                [safe::line(&offer.name), safe::line(&description)]
            });
            terminal::print(terminal::table(rows))?;
        }
        terminal::print("")?;
    }
    for finding in &found.findings {
        let label = match finding.severity {
            Severity::Error => paint(BAD, "error:"),
            Severity::Warning => paint(WAITING, "warning:"),
        };
        terminal::print(format!("{label} {}", safe::line(&finding.message)))?;
    }
    let verdict = match found.protocol.filter(|_| found.is_usable()) {
        Some(protocol) if was_contacted => protocol.advice(),
        Some(_) => "the card loads; its addresses were not tried",
        None => return Ok(()),
    };
    terminal::print(format!("{} {verdict}", paint(GOOD, "ok:")))
}
