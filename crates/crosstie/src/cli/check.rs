use std::sync::Arc;

use crosstie_a2a::AgentCard;
use crosstie_agents::Problem;
use crosstie_agents::mcp::{ConnectError, Offer};
use crosstie_engine::trust::Pins;
use crosstie_store::Sqlite;
use serde_json::{Map, Value, json};

use super::last_words::LastWords;
use super::terminal::{self, BAD, FAINT, GOOD, count, paint, safe};
use super::{Exit, Global, Outcome, logs};
use crate::config::{self, Config};

/// Find the mistakes in the configuration file
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  crosstie check\n  crosstie check --connect")]
pub(super) struct Check {
    /// Also start or contact each MCP server and peer, and check the file against their tools and skills
    #[arg(long)]
    connect: bool,
}

type Trial = (String, Result<Offer, ConnectError>);
type PeerTrial = (String, Result<Arc<AgentCard>, String>);

impl Check {
    pub(super) async fn run(self, global: &Global) -> Outcome {
        let config = Config::load(global.config())?;
        let (mut trials, mut peers) = (Vec::new(), Vec::new());
        let last_words = LastWords::default();
        let mut differences = Vec::new();
        if self.connect {
            let pins = Pins::detached(match &config.server.database {
                Some(database) => database.pins().await?,
                None => Sqlite::pins_in(config.server.data_dir.path())?,
            })?;
            let pins = config.pin_with(pins).pins;
            match logs::chosen() {
                Some(filter) => logs::start(&filter, global.json)?,
                None => last_words.listen(),
            }
            (trials, peers) = tokio::join!(config.mcp.connect(), config.peers.connect());
            config.mcp.shutdown().await;
            differences = pins.differences();
        }
        for (name, _) in trials.iter().filter(|(_, offer)| offer.is_err()) {
            for line in last_words.of(name) {
                terminal::note(paint(FAINT, safe::line(&format!("{name}: {line}"))));
            }
        }
        let offers = trials.iter().filter_map(|(_, offer)| offer.as_ref().ok());
        let problems = offers.flat_map(|offer| offer.problems.clone());
        let problems = problems.chain(missing_tools(&config, &trials));
        let problems = problems.chain(config::skill_problems(&config.agents));
        let mistakes = config.report(problems.collect()).err();
        let is_ok = mistakes.is_none()
            && differences.is_empty()
            && trials.iter().all(|(_, offer)| offer.is_ok())
            && peers.iter().all(|(_, card)| card.is_ok());
        let asked = trials
            .iter()
            .filter_map(|(name, offer)| Some((&**name, offer.as_ref().ok()?)));
        let advice = config.advice(&asked.collect::<Vec<_>>());

        if global.json {
            let mut report = as_json(&config, &trials, mistakes.as_ref(), is_ok);
            report["peers"] = peers.iter().map(peer_as_json).collect();
            report["advice"] = advice.into();
            if !differences.is_empty() {
                report["changed"] = json!(differences);
            }
            terminal::print_json(&report)?;
        } else {
            if !trials.is_empty() || !peers.is_empty() {
                let rows = trials.iter().map(row).chain(peers.iter().map(peer_row));
                terminal::print(terminal::table(rows))?;
            }
            for difference in &differences {
                terminal::print(safe::line(&difference.summary()))?;
            }
            if let Some(mistakes) = mistakes {
                return Err(mistakes.into());
            }
            for advice in advice {
                terminal::print(format!(
                    "{} {}.",
                    paint(terminal::WAITING, "advice:"),
                    safe::line(&advice)
                ))?;
            }
            if is_ok {
                let file = safe::line(&global.config().to_string_lossy());
                let agents = count(own_agents(&config).len(), "agent");
                terminal::print(format!("{file} is {}: {agents}.", paint(GOOD, "valid")))?;
            }
        }
        Ok(if is_ok { Exit::Success } else { Exit::Failure })
    }
}

/// The steps that name a tool which its server does not have.
fn missing_tools(config: &Config, trials: &[Trial]) -> Vec<Problem> {
    let uses = config::references(&config.agents, "tool");
    let problems = uses.iter().filter_map(|(place, name)| {
        let (server, tool) = name.split_once('.')?;
        let (_, offer) = trials.iter().find(|(name, _)| name == server)?;
        let known = offer.as_ref().ok()?.tools.iter().map(|(name, _)| &**name);
        let is_known = known.clone().any(|name| name == tool);
        (!is_known).then(|| Problem::unknown(place, "tool", tool, known))
    });
    problems.collect()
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

fn peer_row((name, card): &PeerTrial) -> [String; 3] {
    let (verdict, detail) = match card {
        Ok(card) => (
            paint(GOOD, "ok"),
            count(card.skills.len(), "skill") + ", A2A",
        ),
        Err(error) => (paint(BAD, "failed"), error.clone()),
    };
    [safe::line(name), verdict, safe::line(&detail)]
}

fn peer_as_json((name, card): &PeerTrial) -> Value {
    match card {
        Ok(card) => {
            let skills: Vec<_> = card.skills.iter().map(|skill| &skill.id).collect();
            json!({"name": name, "skills": skills})
        }
        Err(error) => json!({"name": name, "error": error}),
    }
}

fn own_agents(config: &Config) -> Vec<&str> {
    let own = config
        .agents
        .iter()
        .filter(|it| it.agent.remote().is_none() && it.agent.export().is_none());
    own.map(|agent| agent.name.as_str()).collect()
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
        "agents": own_agents(config),
        "servers": servers.collect::<Vec<_>>(),
        "mistakes": found.map_or(&[][..], |found| &found.mistakes),
    })
}
