//! The servers under test, and all that surrounds them.

mod client;
mod fleet;
mod ledger;
mod outside;
mod postgres;
mod process;
mod trap;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;

pub(crate) use self::client::{Caller, Client, Events};
pub(crate) use self::fleet::Fleet;
pub(crate) use self::ledger::Ledger;
pub(crate) use self::outside::{CHUNKS, Outside};
pub(crate) use self::postgres::Postgres;
pub(crate) use self::trap::Sprung;
use crate::load::Operator;
use crate::report::Findings;
use crate::run::{Options, Safeguard, Store};

/// What the load, the faults and the check share.
pub(crate) struct Rig {
    pub(crate) folder: PathBuf,
    pub(crate) fleet: Fleet,
    pub(crate) postgres: Option<Postgres>,
    pub(crate) client: Client,
    pub(crate) outside: Arc<Outside>,
    pub(crate) ledger: Ledger,
    pub(crate) operator: Operator,
    pub(crate) findings: Findings,
    pub(crate) lease: Duration,
    /// What takes longer than this is stuck.
    pub(crate) patience: Duration,
}

impl Rig {
    pub(crate) async fn start(folder: PathBuf, options: &Options) -> anyhow::Result<Self> {
        let ledger = Ledger::create(&folder)?;
        let outside = Outside::serve().await?;
        let postgres = match options.store {
            Store::Sqlite => None,
            Store::Postgres => Some(Postgres::create(&folder).await?),
        };
        let fleet = Fleet::start(&folder, options, &outside, postgres.as_ref()).await?;
        if options.without == Some(Safeguard::Fencing) {
            let why = "only the nodes of a cluster are fenced; add `--store postgres`";
            postgres.as_ref().context(why)?.unfence().await?;
        }
        Ok(Self {
            folder,
            client: Client::new(fleet.pool())?,
            fleet,
            postgres,
            outside,
            ledger,
            operator: Operator::default(),
            findings: Findings::default(),
            lease: options.lease.into(),
            patience: options.patience.into(),
        })
    }

    /// Whether `condition` comes to hold before patience runs out.
    pub(crate) async fn eventually(&self, mut condition: impl AsyncFnMut() -> bool) -> bool {
        let waiting = async {
            while !condition().await {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(self.patience, waiting).await.is_ok()
    }
}

/// A client for plain HTTP on this machine. It loads no certificates, so a node starts sooner.
pub(crate) fn loopback_client() -> reqwest::Result<reqwest::Client> {
    let client = reqwest::Client::builder().no_proxy();
    client.tls_certs_only([]).build()
}
