//! The keys of the `server` section that make it a node of a cluster.

use std::path::Path;
use std::time::Duration;

use crosstie_agents::{Period, Problem};
use crosstie_engine::secrets;
use crosstie_store::Database;

use super::server::place;

const DEFAULT_LEASE: Duration = Duration::from_secs(10);
const LEASES: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(500)..=Duration::from_secs(3600);
const SHORTEST_SECRET: usize = 8;

/// An empty value is none, so that `${DATABASE_URL:-}` can mean SQLite.
pub(super) fn database(
    url: Option<&str>,
    folder: &Path,
    problems: &mut Vec<Problem>,
) -> Option<Database> {
    let url = url.map(str::trim).filter(|url| !url.is_empty())?;
    let database = Database::parse(url, folder).map_err(|error| {
        // Nobody can tell where its password is.
        secrets::add(url);
        problems.push(Problem::new(&place("database"), error.to_string()));
    });
    let database = database.ok()?;
    database.password().into_iter().for_each(secrets::add);
    Some(database)
}

pub(super) fn secret(
    secret: Option<&str>,
    is_needed: bool,
    problems: &mut Vec<Problem>,
) -> Option<String> {
    // A secret that is read from a file often ends in a line feed on one node and not on another.
    let secret = secret.map(str::trim).filter(|secret| !secret.is_empty());
    let problem = match secret {
        None if is_needed => {
            let message = "a cluster needs `secret`, which protects its keys in the database";
            Problem::new(&place("database"), message).at_key()
        }
        Some(secret) if secret.len() < SHORTEST_SECRET => {
            let message = format!("`secret` needs at least {SHORTEST_SECRET} characters");
            Problem::new(&place("secret"), message)
        }
        secret => return secret.map(str::to_owned),
    };
    problems
        .push(problem.suggest("make one with `openssl rand -hex 32`, and give it to every node"));
    None
}

pub(super) fn lease(lease: Option<Period>, problems: &mut Vec<Problem>) -> Duration {
    let lease = lease.map_or(DEFAULT_LEASE, Into::into);
    if !LEASES.contains(&lease) {
        problems.push(Problem::new(
            &place("lease"),
            "`lease` must be from 500ms to 1h",
        ));
    }
    lease
}
