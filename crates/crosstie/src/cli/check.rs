use crosstie_agents::mcp::{ConnectError, Offer};
use crosstie_agents::{Place, Problem};
use serde_json::{Map, Value, json};

use super::terminal::{self, BAD, GOOD, count, paint, safe};
use super::{Exit, Global, Outcome, logs};
use crate::config::{self, Config};

/// Find the mistakes in the configuration file
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  crosstie check\n  crosstie check --connect")]
pub(super) struct Check {
    /// Also start or contact each MCP server, and check the file against its tools
    #[arg(long)]
    connect: bool,
}

type Trial = (String, Result<Offer, ConnectError>);

impl Check {
    pub(super) async fn run(self, global: &Global) -> Outcome {
        let config = Config::load(global.config())?;
        let mut trials = Vec::new();
        if self.connect {
            // What a server writes to standard error is usually why it did not start.
            logs::start("off,crosstie_agents::process=info", global.json)?;
            trials = config.mcp.connect().await;
            config.mcp.shutdown().await;
        }
        let offers = trials.iter().filter_map(|(_, offer)| offer.as_ref().ok());
        let problems = offers.flat_map(|offer| offer.problems.clone());
        let problems = problems.chain(missing_tools(&config, &trials));
        let mistakes = config.report(problems.collect()).err();
        let is_ok = mistakes.is_none() && trials.iter().all(|(_, offer)| offer.is_ok());

        if global.json {
            terminal::print_json(&as_json(&config, &trials, mistakes.as_ref(), is_ok))?;
        } else {
            if !trials.is_empty() {
                terminal::print(terminal::table(trials.iter().map(row)))?;
            }
            if let Some(mistakes) = mistakes {
                return Err(mistakes.into());
            }
            if is_ok {
                let file = safe::line(&global.config().to_string_lossy());
                let agents = count(config.agents.len(), "agent");
                terminal::print(format!("{file} is {}: {agents}.", paint(GOOD, "valid")))?;
            }
        }
        Ok(if is_ok { Exit::Success } else { Exit::Failure })
    }
}

/// The steps that name a tool which its server does not have.
fn missing_tools(config: &Config, trials: &[Trial]) -> Vec<Problem> {
    let mut uses = Vec::new();
    for agent in &config.agents {
        let definition = agent.definition.as_deref().unwrap_or_default();
        let place = Place::default().key("agents").key(&agent.name);
        find_tools(&definition.parse().unwrap_or_default(), &place, &mut uses);
    }
    let problems = uses.iter().filter_map(|(place, name)| {
        let (server, tool) = name.split_once('.')?;
        let (_, offer) = trials.iter().find(|(name, _)| name == server)?;
        let known = offer.as_ref().ok()?.tools.iter().map(|(name, _)| &**name);
        let is_known = known.clone().any(|name| name == tool);
        (!is_known).then(|| Problem::unknown(place, "tool", tool, known))
    });
    problems.collect()
}

/// Collects the tools of an agent or a step. A definition's variables are not filled in.
fn find_tools(definition: &Value, place: &Place, uses: &mut Vec<(Place, String)>) {
    if let Some(name) = definition["tool"].as_str().filter(|it| !it.contains("${")) {
        uses.push((place.key("tool"), name.into()));
    }
    for key in ["steps", "parallel"] {
        for (index, step) in definition[key].as_array().into_iter().flatten().enumerate() {
            find_tools(step, &place.key(key).index(index), uses);
        }
    }
}

fn row((name, offer): &Trial) -> [String; 3] {
    let (verdict, detail) = match offer {
        Ok(offer) => {
            let tools = count(offer.tools.len(), "tool");
            (paint(GOOD, "ok"), format!("{tools}, MCP {}", offer.version))
        }
        Err(error) => (paint(BAD, "failed"), error.for_operator()),
    };
    [safe::line(name), verdict, safe::line(&detail)]
}

fn as_json(config: &Config, trials: &[Trial], found: Option<&config::Error>, is_ok: bool) -> Value {
    let servers = trials.iter().map(|(name, offer)| match offer {
        Ok(offer) => {
            let tools = offer.tools.iter();
            let effects: Map<_, _> = tools
                .map(|(tool, effect)| (tool.clone(), json!(effect)))
                .collect();
            json!({"name": name, "version": offer.version, "tools": effects})
        }
        Err(error) => json!({"name": name, "error": error.for_operator()}),
    });
    json!({
        "ok": is_ok,
        "agents": config.agents.iter().map(|agent| &agent.name).collect::<Vec<_>>(),
        "servers": servers.collect::<Vec<_>>(),
        "mistakes": found.map_or(&[][..], |found| &found.mistakes),
    })
}
