//! What MCP servers and peers said of themselves at first contact, and what they say now.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use crosstie_a2a::Timestamp;
use futures::future::join_all;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Caller;
use crate::audit::{Event, Record};
use crate::cluster::patiently;
use crate::id::Fingerprint;
use crate::store::{NewPin, Store, StoreError};

/// A server that hangs holds up a review no longer than this.
const LOOK_TIMEOUT: Duration = Duration::from_secs(20);

/// How often a node that sees a difference looks whether it has been accepted on another.
const IN_STEP: Duration = Duration::from_millis(250);

/// A server that keeps inventing tools must not fill the memory.
const MOST_OFFERED: usize = 20_000;

/// What a party says of itself, under labels such as `tool pay` and `endpoints`.
pub type Claims = BTreeMap<String, Value>;

/// The pins of one server, by party: `mcp.NAME` or `peers.NAME`.
pub struct Pins {
    /// Weak, because a connection that lingers must not keep the data folder locked.
    store: Option<Weak<dyn Store>>,
    pins: Mutex<BTreeMap<String, Pin>>,
    /// Held from reading a pin until its successor is stored.
    changing: tokio::sync::Mutex<()>,
    acceptances: AtomicU64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Pin {
    address: String,
    accepted: Claims,
    /// The claims that differ, as they were last seen.
    #[serde(skip)]
    offered: Claims,
    /// Its body in the store.
    #[serde(skip)]
    stored: Option<String>,
}

/// How a party differs from its pin.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Difference {
    /// `mcp.NAME` or `peers.NAME`.
    pub party: String,
    /// Stands for exactly these changes.
    pub digest: String,
    /// What differs.
    pub changes: Vec<Change>,
}

/// One claim that is not the pinned one.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    /// Its label.
    pub what: String,
    /// `null` if it is new.
    pub pinned: Value,
    /// What is claimed now.
    pub now: Value,
}

impl Difference {
    /// The party's name in the configuration.
    pub fn name(&self) -> &str {
        name_of(&self.party)
    }

    /// One line that says what differs, and what to do about it.
    pub fn summary(&self) -> String {
        format!(
            "{} has changed since it was pinned ({:.300}); see `crosstie trust`",
            self.party,
            labels(self.changes.iter().map(|change| &change.what))
        )
    }
}

fn name_of(party: &str) -> &str {
    party.split_once('.').map_or(party, |(_, name)| name)
}

fn labels<'a>(labels: impl Iterator<Item = &'a String>) -> String {
    let labels: Vec<_> = labels.map(|it| it.escape_debug().to_string()).collect();
    labels.join(", ")
}

impl Pin {
    fn read(body: String) -> Result<Self, StoreError> {
        let pin: Self = serde_json::from_str(&body)?;
        let stored = Some(body);
        Ok(Self { stored, ..pin })
    }

    fn difference(&self, party: &str) -> Option<Difference> {
        let changes = self.offered.iter().map(|(what, now)| Change {
            what: what.clone(),
            pinned: self.accepted.get(what).cloned().unwrap_or_default(),
            now: now.clone(),
        });
        let changes: Vec<_> = changes.collect();
        let digest = Fingerprint::default().with(json!([party, changes]).to_string());
        (!changes.is_empty()).then(|| Difference {
            party: party.to_owned(),
            digest: hex::encode(digest.finish::<16>()),
            changes,
        })
    }
}

impl Pins {
    /// The pins in a store, which also gets every change to them.
    pub async fn open(store: Arc<dyn Store>) -> Result<Self, StoreError> {
        Ok(Self {
            store: Some(Arc::downgrade(&store)),
            ..Self::detached(store.pins().await?)?
        })
    }

    /// Stored pins to compare with. No change to them is kept.
    pub fn detached(rows: Vec<(String, String)>) -> Result<Self, StoreError> {
        let mut pins = BTreeMap::new();
        for (party, body) in rows {
            pins.insert(party, Pin::read(body)?);
        }
        Ok(Self {
            store: None,
            pins: Mutex::new(pins),
            changing: tokio::sync::Mutex::default(),
            acceptances: AtomicU64::new(0),
        })
    }

    /// Grows each time that the operator accepts something.
    pub fn acceptances(&self) -> u64 {
        self.acceptances.load(Ordering::Acquire)
    }

    /// Whether anything is pinned for a party.
    pub fn has(&self, party: &str) -> bool {
        self.pins.lock().contains_key(party)
    }

    /// What is pinned for the party that is configured at `address`.
    pub fn accepted(&self, party: &str, address: &str) -> Option<Claims> {
        let pins = self.pins.lock();
        let pin = pins.get(party).filter(|pin| pin.address == address)?;
        Some(pin.accepted.clone())
    }

    /// Compares what a party claims with its pin, and gives what is pinned afterwards. At first
    /// contact, or at a new `address`, that is all of `claims`. Later only the claims that are
    /// `vouched` for replace the pinned ones, and the others wait for the operator.
    pub async fn compare(
        &self,
        party: &str,
        address: &str,
        claims: Claims,
        vouched: &[&str],
    ) -> Result<Claims, StoreError> {
        let _changing = self.changing.lock().await;
        // While the store is away, what is known here will do. A change still needs the store.
        drop(self.catch_up().await);
        loop {
            match self
                .compare_known(party, address, claims.clone(), vouched)
                .await
            {
                Err(StoreError::Conflict) if self.catch_up().await? => {}
                accepted => return accepted,
            }
        }
    }

    /// Takes on the pins that other nodes have stored, and says whether there were any.
    async fn catch_up(&self) -> Result<bool, StoreError> {
        let Some(store) = self.shared_store() else {
            return Ok(false);
        };
        let (rows, mut has_changed) = (store.pins().await?, false);
        let mut pins = self.pins.lock();
        for (party, body) in rows {
            let known = pins.get(&party);
            if known.is_some_and(|known| known.stored.as_ref() == Some(&body)) {
                continue;
            }
            let mut pin = Pin::read(body)?;
            if let Some(known) = known.filter(|known| known.address == pin.address) {
                pin.offered.clone_from(&known.offered);
                (pin.offered).retain(|what, now| pin.accepted.get(what) != Some(&*now));
                self.acceptances.fetch_add(1, Ordering::Release);
            }
            pins.insert(party, pin);
            has_changed = true;
        }
        Ok(has_changed)
    }

    /// The store, if other nodes have it too.
    fn shared_store(&self) -> Option<Arc<dyn Store>> {
        (self.store.as_ref()?.upgrade()).filter(|store| store.cluster().is_some())
    }

    async fn compare_known(
        &self,
        party: &str,
        address: &str,
        claims: Claims,
        vouched: &[&str],
    ) -> Result<Claims, StoreError> {
        let known = self.pins.lock().get(party).cloned();
        let stored = known.as_ref().and_then(|pin| pin.stored.clone());
        let Some(mut pin) = known.filter(|pin| pin.address == address) else {
            let change = format!("{party} was pinned: {}", labels(claims.keys()));
            let pin = Pin {
                address: address.to_owned(),
                accepted: claims.clone(),
                offered: Claims::new(),
                stored,
            };
            return self.keep(party, pin, change, None).await.map(|()| claims);
        };
        let (before, mut rolled) = (pin.offered.clone(), Vec::new());
        if before.len() > MOST_OFFERED {
            pin.offered.clear();
        }
        // What is absent from `claims` stays on offer: callers may each be shown other tools.
        for (what, now) in claims {
            if pin.accepted.get(&what) == Some(&now) {
                pin.offered.remove(&what);
            } else if vouched.contains(&what.as_str()) {
                pin.offered.remove(&what);
                pin.accepted.insert(what.clone(), now);
                rolled.push(what);
            } else {
                pin.offered.insert(what, now);
            }
        }
        if pin.offered != before
            && let Some(difference) = pin.difference(party)
        {
            tracing::warn!("{}", difference.summary());
        }
        let accepted = pin.accepted.clone();
        if rolled.is_empty() {
            self.pins.lock().insert(party.to_owned(), pin);
        } else {
            let change = format!("a signed card of {party} changed {}", labels(rolled.iter()));
            self.keep(party, pin, change, None).await?;
        }
        Ok(accepted)
    }

    /// What has been seen to differ since the start. This contacts nobody.
    pub fn differences(&self) -> Vec<Difference> {
        let pins = self.pins.lock();
        let differences = pins.iter().filter_map(|(party, pin)| pin.difference(party));
        differences.collect()
    }

    /// Pins the difference with this digest, unless the party has changed again since.
    pub async fn accept(
        &self,
        digest: &str,
        by: &Caller,
    ) -> Result<Option<Difference>, StoreError> {
        let _changing = self.changing.lock().await;
        self.catch_up().await?;
        let mut differences = self.differences().into_iter();
        let Some(difference) = differences.find(|it| it.digest == digest) else {
            return Ok(None);
        };
        let party = &difference.party;
        let mut pin = self.pins.lock().get(party).cloned().unwrap_or_default();
        let what = labels(pin.offered.keys());
        let change = format!("the difference {digest} of {party} was accepted: {what}");
        pin.accepted.append(&mut pin.offered);
        self.keep(party, pin, change, Some(by.id.clone())).await?;
        self.acceptances.fetch_add(1, Ordering::Release);
        Ok(Some(difference))
    }

    /// A pin counts only once it is stored, with its record in the audit log.
    async fn keep(
        &self,
        party: &str,
        mut pin: Pin,
        change: String,
        by: Option<String>,
    ) -> Result<(), StoreError> {
        if let Some(store) = &self.store {
            let closed = || StoreError::Unavailable("it is closed".into());
            let store = store.upgrade().ok_or_else(closed)?;
            let name = name_of(party).to_owned();
            let record = Record {
                at: Timestamp::now(),
                task: None,
                event: Event::Trust { name, change, by },
            };
            let body = serde_json::to_string(&pin)?;
            let new = NewPin {
                party: party.to_owned(),
                replaces: pin.stored.replace(body.clone()),
                body,
                record: record.encode(),
            };
            patiently(&*store, || store.put_pin(new.clone())).await?;
        }
        self.pins.lock().insert(party.to_owned(), pin);
        Ok(())
    }
}

/// Some of the parties that are pinned.
#[async_trait]
pub trait Lookout: Send + Sync {
    /// Contacts each, so that it is compared with its pin.
    async fn look(&self);
}

/// The operator's way to the pins.
#[derive(Clone)]
pub struct Review {
    /// The pins.
    pub pins: Arc<Pins>,
    /// Those who compare with them.
    pub lookouts: Vec<Arc<dyn Lookout>>,
}

impl Review {
    /// Contacts every party, and says how they differ from their pins.
    pub async fn differences(&self) -> Vec<Difference> {
        self.look().await;
        self.pins.differences()
    }

    /// Accepts the difference with this digest, unless the party has changed again since.
    pub async fn accept(
        &self,
        digest: &str,
        by: &Caller,
    ) -> Result<Option<Difference>, StoreError> {
        // The operator may have been shown it by another node.
        if !self.pins.differences().iter().any(|it| it.digest == digest) {
            self.look().await;
        }
        let accepted = self.pins.accept(digest, by).await?;
        // So that it is in use by the time that the operator is told.
        self.look().await;
        Ok(accepted)
    }

    /// Puts into use what is accepted on other nodes. On a single server it returns at once.
    pub async fn keep_in_step(&self) {
        let pins = &self.pins;
        let mut seen = pins.acceptances();
        while pins.shared_store().is_some() {
            tokio::time::sleep(IN_STEP).await;
            if pins.pins.lock().values().any(|pin| !pin.offered.is_empty()) {
                let _changing = pins.changing.lock().await;
                // The store reports its own failures, and the next round tries again.
                drop(pins.catch_up().await);
            }
            if std::mem::replace(&mut seen, pins.acceptances()) != seen {
                self.look().await;
            }
        }
    }

    async fn look(&self) {
        let looks: Vec<_> = self.lookouts.iter().map(|it| it.look()).collect();
        // What has been seen by then is reported all the same.
        let _ = tokio::time::timeout(LOOK_TIMEOUT, join_all(looks)).await;
    }
}
