//! The person at the inbox, who looks in the tool's ledger to learn what has happened.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crosstie_a2a::Timestamp;
use crosstie_a2a::client::Error;
use crosstie_engine::{Item, ItemId, ItemKind};
use parking_lot::Mutex;
use reqwest::StatusCode;
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::job::{DENIED, TIEBREAK};
use crate::report::Breach;
use crate::rig::Rig;
use crate::tool::Arguments;

const LOOKS_EVERY: Duration = Duration::from_millis(40);

#[derive(Default)]
pub(crate) struct Operator(Mutex<Book>);

#[derive(Default)]
struct Book {
    /// Each item that has been taken up, and when it was known to be closed.
    items: HashMap<ItemId, Option<Instant>>,
    /// Keys of calls.
    approved: HashSet<String>,
    given_up: HashSet<String>,
    /// A call in an item from before this time may yet be made by a node that has lost its task.
    unsure_until: Option<Timestamp>,
    unknown: Unknown,
}

/// What became of the unknown outcomes.
#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct Unknown {
    pub(crate) settled: u64,
    pub(crate) retried: u64,
    pub(crate) denied: u64,
}

impl Operator {
    /// Works on the inbox until this is dropped.
    pub(crate) async fn work(rig: Arc<Rig>) {
        loop {
            let asked = Instant::now();
            match rig.client.admin::<Vec<Item>>("inbox", None).await {
                Ok(items) => items.into_iter().for_each(|it| take_up(&rig, it, asked)),
                Err(error) => rig.findings.add(error.into()),
            }
            tokio::time::sleep(LOOKS_EVERY).await;
        }
    }

    /// Tells the operator that until then a node may be running that has lost its lease.
    pub(crate) fn be_unsure_until(&self, time: Timestamp) {
        self.0.lock().unsure_until = Some(time);
    }

    pub(crate) fn has_approved(&self, key: &str) -> bool {
        self.0.lock().approved.contains(key)
    }

    /// Whether the call's outcome was unknown, and the operator failed its step.
    pub(crate) fn has_given_up(&self, key: &str) -> bool {
        self.0.lock().given_up.contains(key)
    }

    pub(crate) fn unknown(&self) -> Unknown {
        self.0.lock().unknown
    }
}

fn take_up(rig: &Arc<Rig>, item: Item, asked: Instant) {
    let mut book = rig.operator.0.lock();
    match book.items.get(&item.id) {
        Some(Some(closed)) if *closed < asked => {
            let what = format!("task {} lost the ruling on {}", item.task_id, item.id);
            rig.findings.add(Breach::Lost.because(what));
        }
        Some(_) => return,
        None => {}
    }
    book.items.insert(item.id.clone(), None);
    let rig = rig.clone();
    tokio::spawn(async move {
        if let Err(error) = rule(&rig, &item).await {
            let what = format!("no ruling on {} of task {}: {error}", item.id, item.task_id);
            rig.findings.add(Breach::Wrong.because(what));
        }
    });
}

async fn rule(rig: &Rig, item: &Item) -> anyhow::Result<()> {
    let (verdict, body) = decide(rig, item).await?;
    let path = format!("inbox/{}/{verdict}", item.id);
    match rig.client.admin::<IgnoredAny>(&path, Some(&body)).await {
        // The reply to an earlier try was lost.
        Err(Error::Status { status, .. }) if status == StatusCode::CONFLICT => {}
        reply => drop(reply?),
    }
    let mut book = rig.operator.0.lock();
    book.items.insert(item.id.clone(), Some(Instant::now()));
    Ok(())
}

async fn decide(rig: &Rig, item: &Item) -> anyhow::Result<(&'static str, Value)> {
    if item.kind == ItemKind::Undecided {
        return Ok(("settle", json!({ "result": TIEBREAK })));
    }
    let Arguments { key, .. } = item.arguments.parse()?;
    let _at_rest = rig.fleet.at_rest().await;
    let entry = rig.ledger.find(&key)?;
    let mut book = rig.operator.0.lock();
    Ok(match (item.kind, entry) {
        (ItemKind::Approval, Some(_)) => anyhow::bail!("{key} was called before its approval"),
        (ItemKind::Approval, None) if key.ends_with(DENIED) => ("deny", json!({})),
        (ItemKind::Approval, None) => {
            book.approved.insert(key);
            ("approve", json!({}))
        }
        (_, Some(entry)) => {
            book.unknown.settled += 1;
            ("settle", json!({"result": {"receipt": entry.receipt}}))
        }
        (_, None) if Some(item.created_at) < book.unsure_until => {
            book.unknown.denied += 1;
            book.given_up.insert(key);
            ("deny", json!({}))
        }
        (_, None) => {
            book.unknown.retried += 1;
            ("retry", json!({}))
        }
    })
}
