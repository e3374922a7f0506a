//! How much of a peer's card is believed: what its `jwks` verifies, or else what was pinned.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use crosstie_a2a::AgentCard;
use crosstie_a2a::client::{Error, FoundCard, Http, Options};
use crosstie_a2a::signing::{self, Header, KeySet, Verified};
use crosstie_engine::trust::{Claims, Lookout, Pins};
use futures::future::join_all;
use http::Method;
use serde_json::{Value, json};
use url::Url;

use super::{PeerSpec, Peers};
use crate::address;

const KEYS: &str = "keys";
const ENDPOINTS: &str = "endpoints";
const DESCRIPTION: &str = "description";
const SKILLS: &str = "skills";

pub(super) struct Belief {
    name: String,
    url: Url,
    /// Those of its `jwks`.
    keys: Option<KeySet>,
    is_pinned: bool,
    pins: OnceLock<Arc<Pins>>,
}

/// Why a card is not used.
pub(super) enum Doubt {
    /// It could not be examined, so what was believed before stands.
    Unexamined(Error),
    /// The peer may be someone else now.
    Distrusted(String),
}

impl Belief {
    pub(super) fn new(name: &str, url: &Url, spec: &PeerSpec) -> Self {
        Self {
            name: name.to_owned(),
            url: url.clone(),
            keys: spec.keys.clone(),
            is_pinned: spec.pin.unwrap_or(true),
            pins: OnceLock::new(),
        }
    }

    /// The description and the skills as they are pinned, for when no card can be used.
    pub(super) fn pinned_card(&self) -> Option<AgentCard> {
        let card = AgentCard {
            name: self.name.clone(),
            ..AgentCard::default()
        };
        Some(as_pinned(card, &self.pinned()?))
    }

    /// Leaves in `found` only what its signature covers, if it has one that counts. Gives the card
    /// for models, `skill` steps and the catalogue.
    pub(super) async fn examine(
        &self,
        found: &mut FoundCard,
        options: &Options,
    ) -> Result<AgentCard, Doubt> {
        if let Some(keys) = &self.keys {
            let verified = signing::verify(&found.json, keys)
                .map_err(|why| Doubt::Distrusted(format!("{why} (peers.{}.jwks)", self.name)))?;
            found.card = verified.card;
        }
        let Some(pins) = self.pins.get() else {
            return Ok(found.card.clone());
        };
        let mut claims = Claims::new();
        let vouched: &[&str] = if self.keys.is_some() {
            &[ENDPOINTS, DESCRIPTION, SKILLS]
        } else {
            let signers = self.signers(found, options).await;
            let (keys, is_vouched) = signers.map_err(Doubt::Unexamined)?;
            claims.insert(KEYS.into(), keys.into());
            if is_vouched { &[KEYS] } else { &[] }
        };
        claims.extend(claims_of(&found.card));
        let (party, address) = self.identity();
        let pinned = pins
            .compare(&party, &address, claims.clone(), vouched)
            .await;
        let unsaved = |_| Doubt::Unexamined(Error::Card("its card cannot be pinned now".into()));
        let pinned = pinned.map_err(unsaved)?;
        for what in [KEYS, ENDPOINTS] {
            if claims
                .get(what)
                .is_some_and(|now| pinned.get(what) != Some(now))
            {
                return Err(Doubt::Distrusted(format!(
                    "its {what} have changed since they were pinned; \
                     the operator can see that with `crosstie trust`, and accept it"
                )));
            }
        }
        Ok(as_pinned(found.card.clone(), &pinned))
    }

    /// Another `url` in the configuration is another peer, with a first contact of its own.
    fn identity(&self) -> (String, String) {
        (format!("peers.{}", self.name), address::for_log(&self.url))
    }

    fn pinned(&self) -> Option<Claims> {
        let (party, address) = self.identity();
        self.pins.get()?.accepted(&party, &address)
    }

    /// The keys that have signed the card, and whether they may replace the pinned ones: because
    /// one of those is among them, or because none was pinned.
    async fn signers(
        &self,
        found: &mut FoundCard,
        options: &Options,
    ) -> Result<(Vec<Value>, bool), Error> {
        let pinned = self.pinned().and_then(|mut claims| claims.remove(KEYS));
        let pinned = KeySet::read(&json!({ "keys": pinned })).ok();
        let known = pinned
            .as_ref()
            .and_then(|it| signing::verify(&found.json, it).ok());
        let is_vouched = pinned.is_none() || known.is_some();
        let mut keys = known.as_ref().map(keys_of).unwrap_or_default();

        let written: Value = serde_json::from_slice(without_bom(&found.json)).unwrap_or_default();
        let signatures: Vec<_> =
            serde_json::from_value(written["signatures"].clone()).unwrap_or_default();
        let jku = signatures.iter().filter_map(Header::of).find_map(|header| {
            let is_known = keys
                .iter()
                .any(|key| key["kid"].as_str() == header.kid.as_deref());
            let jku: Url = header.jku?.parse().ok()?;
            (!is_known && jku.origin() == self.url.origin()).then_some(jku)
        });
        let published = match jku {
            Some(jku) => self.published(jku, options).await?,
            None => None,
        };
        let new = published.and_then(|it| signing::verify(&found.json, &it).ok());
        keys.extend(new.as_ref().map(keys_of).unwrap_or_default());
        keys.sort_by_cached_key(Value::to_string);
        keys.dedup();
        if let Some(verified) = known.or(new) {
            found.card = verified.card;
        }
        Ok((keys, is_vouched))
    }

    /// A JWKS that is away for now must not pass for one that does not exist.
    async fn published(&self, jku: Url, options: &Options) -> Result<Option<KeySet>, Error> {
        let http = Http::new(&self.url, options)?;
        let request = http.request(Method::GET, jku).timeout(options.timeout);
        match http.json::<Value>(request.send().await?).await {
            Ok(jwks) => Ok(KeySet::read(&jwks).ok()),
            Err(Error::Status { status, message }) if status.is_server_error() => {
                Err(Error::Status { status, message })
            }
            Err(error) if error.is_transient() => Err(error),
            Err(_) => Ok(None),
        }
    }
}

fn without_bom(json: &[u8]) -> &[u8] {
    json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json)
}

fn keys_of(verified: &Verified) -> Vec<Value> {
    verified.keys.iter().map(|key| json!(key)).collect()
}

fn claims_of(card: &AgentCard) -> Claims {
    let interfaces = card.supported_interfaces.iter();
    let mut endpoints: Vec<_> = interfaces
        .map(|it| match it.tenant.as_str() {
            "" => it.url.clone(),
            tenant => format!("{} (tenant {tenant})", it.url),
        })
        .collect();
    endpoints.sort();
    endpoints.dedup();
    Claims::from([
        (ENDPOINTS.to_owned(), json!(endpoints)),
        (DESCRIPTION.to_owned(), json!(card.description)),
        (SKILLS.to_owned(), json!(card.skills)),
    ])
}

fn as_pinned(card: AgentCard, pinned: &Claims) -> AgentCard {
    let claim = |what: &str| pinned.get(what).cloned().unwrap_or_default();
    AgentCard {
        description: serde_json::from_value(claim(DESCRIPTION)).unwrap_or_default(),
        skills: serde_json::from_value(claim(SKILLS)).unwrap_or_default(),
        ..card
    }
}

impl Peers {
    /// From now on, compares each peer that does not have `pin: false` with these pins.
    pub fn pin_with(&self, pins: &Arc<Pins>) {
        for link in self.0.iter().filter(|link| link.belief.is_pinned) {
            link.belief.pins.get_or_init(|| Arc::clone(pins));
        }
    }
}

#[async_trait]
impl Lookout for Peers {
    async fn look(&self) {
        let looks: Vec<_> = self.0.iter().map(|link| link.discover()).collect();
        // A peer that cannot be used has been logged.
        join_all(looks).await;
    }
}
