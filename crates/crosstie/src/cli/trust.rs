use anyhow::bail;
use crosstie_engine::trust::Difference;
use serde_json::Value;

use super::admin::Admin;
use super::terminal::{self, BAD, GOOD, STRONG, paint, safe};
use super::{Exit, Global, Outcome};

/// Show what has changed in pinned MCP servers and peers; with a name, accept it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  crosstie trust\n  crosstie trust erp")]
pub(super) struct Trust {
    /// The MCP server or peer whose changes to accept
    #[arg(value_parser = crate::cli::global::name)]
    name: Option<String>,
    /// Accept only the difference that was shown with this digest
    #[arg(long, value_name = "HEX", requires = "name")]
    digest: Option<String>,
}

impl Trust {
    pub(super) async fn run(self, global: &Global) -> Outcome {
        let admin = Admin::find(global)?;
        let mut differences = admin.differences().await?;
        if let Some(name) = &self.name {
            differences.retain(|it| it.name() == name);
            differences.retain(|it| self.digest.as_ref().is_none_or(|seen| *seen == it.digest));
            if differences.is_empty() {
                let show = global.suggest(&["trust"]);
                bail!("`{name}` has no such change to accept; `{show}` shows what there is now");
            }
        }
        for difference in &differences {
            if !global.json {
                show(difference)?;
            }
            if self.name.is_some() {
                admin.accept(&difference.digest).await?;
                terminal::note(format!("Accepted {}", safe::line(&difference.party)));
            } else if !global.json {
                let words = ["trust", difference.name(), "--digest", &difference.digest];
                terminal::note(format!("To accept this: {}", global.suggest(&words)));
            }
        }
        if global.json {
            terminal::print_json(&differences)?;
        } else if differences.is_empty() {
            terminal::print("Nothing has been seen to differ from its pin.")?;
        }
        Ok(Exit::Success)
    }
}

fn show(difference: &Difference) -> anyhow::Result<()> {
    terminal::print(paint(STRONG, safe::line(&difference.party)))?;
    for change in &difference.changes {
        let how = if change.pinned.is_null() {
            "is new"
        } else {
            "has changed"
        };
        terminal::print(format!("  {} {how}", safe::line(&change.what)))?;
        let Some(fields) = change.now.as_object() else {
            show_values("", &change.pinned, &change.now)?;
            continue;
        };
        for (field, now) in fields {
            show_values(&format!("{field}: "), &change.pinned[field], now)?;
        }
    }
    Ok(())
}

/// Nothing is cut short, because an instruction can hide at the end of a long text.
fn show_values(label: &str, pinned: &Value, now: &Value) -> anyhow::Result<()> {
    for (style, sign, value) in [(BAD, "-", pinned), (GOOD, "+", now)] {
        if pinned != now && !value.is_null() {
            let line = safe::line(&format!("{label}{value}"));
            terminal::print(format!("    {} {line}", paint(style, sign)))?;
        }
    }
    Ok(())
}
