//! Signed cards (section 8.4): a detached JWS over the card's RFC 8785 form.
//!
//! The official SDKs also delete every empty value before they sign, which the specification does
//! not. So we sign both forms where they differ, and accept either.

mod keys;
#[cfg(test)]
mod tests;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use jsonwebtoken::Algorithm;
use jsonwebtoken::jwk::Jwk;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::keys::{KeySet, PublicKey, SigningKey};
use crate::{AgentCard, AgentCardSignature};

/// Where a server publishes the keys of its cards.
pub const JWKS_PATH: &str = "/.well-known/jwks.json";

/// Each costs whoever reads the card a verification for each form.
const MOST_SIGNATURES: usize = 16;

/// The protected header of a signature.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    /// The algorithm.
    pub alg: Algorithm,
    /// `JOSE`.
    pub typ: Option<String>,
    /// The key.
    pub kid: Option<String>,
    /// Where the card says that its keys are, which proves nothing about who made it.
    pub jku: Option<String>,
}

impl Header {
    /// The header of a signature, if it can be read.
    pub fn of(signature: &AgentCardSignature) -> Option<Self> {
        serde_json::from_slice(&BASE64.decode(&signature.protected).ok()?).ok()
    }
}

/// Signs a card with each key. `jwks_url` is where they are published.
pub fn sign(card: &mut AgentCard, keys: &[SigningKey], jwks_url: &str) {
    let payloads = payloads(card);
    for key in keys {
        let header = json!({"alg": "ES256", "typ": "JOSE", "kid": key.id(), "jku": jwks_url});
        let protected = BASE64.encode(header.to_string());
        for payload in &payloads {
            let input = format!("{protected}.{payload}");
            let signature =
                jsonwebtoken::crypto::sign(input.as_bytes(), &key.key, Algorithm::ES256);
            card.signatures.push(AgentCardSignature {
                protected: protected.clone(),
                signature: signature.expect("the key was made for ES256"),
                header: None,
            });
        }
    }
}

/// A card of which everything has been verified.
#[derive(Clone, Debug)]
pub struct Verified {
    /// The fields that a signature covers, and no others.
    pub card: AgentCard,
    /// The keys that have signed them.
    pub keys: Vec<Jwk>,
}

/// Why a card is not believed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unverified {
    /// It is not a card.
    #[error("the card cannot be read: {0}")]
    Unreadable(String),
    /// It has no signature.
    #[error("the card is not signed")]
    Unsigned,
    /// None of its signatures is by a key of the set.
    #[error("the card is not signed with a key that we trust")]
    UnknownKey,
    /// It has been changed since it was signed.
    #[error("the card does not match its signature")]
    Mismatch,
}

/// Checks a card, as it was sent, against keys that are trusted.
pub fn verify(json: &[u8], keys: &KeySet) -> Result<Verified, Unverified> {
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    let unreadable = |error: serde_json::Error| Unverified::Unreadable(error.to_string());
    // Not `v0_3::card::read`, which would fill it in from fields that no signature covers.
    let mut card: AgentCard = serde_json::from_slice(json).map_err(unreadable)?;
    let signatures = std::mem::take(&mut card.signatures);
    for scheme in card
        .security_schemes
        .values_mut()
        .filter_map(Value::as_object_mut)
    {
        scheme.retain(|key, _| key.ends_with("SecurityScheme"));
    }
    let refusal = match signers(&signatures, &payloads(&card), keys) {
        Ok(keys) => return Ok(Verified { card, keys }),
        Err(refusal) => refusal,
    };
    // The JavaScript SDK loses the schemes of a typed card before it signs, so they go unread.
    card.security_schemes.clear();
    if let Ok(keys) = signers(&signatures, &payloads(&card), keys) {
        return Ok(Verified { card, keys });
    }
    // A signer that does not go through protobuf, as in 0.3, covers the card as it is written.
    let whole = forms(serde_json::from_slice(json).map_err(unreadable)?);
    let keys = signers(&signatures, &whole, keys).map_err(|_| refusal)?;
    let card = crate::v0_3::card::read(json).map_err(Unverified::Unreadable)?;
    Ok(Verified { card, keys })
}

fn signers(
    signatures: &[AgentCardSignature],
    payloads: &[String],
    keys: &KeySet,
) -> Result<Vec<Jwk>, Unverified> {
    let mut refusal = if signatures.is_empty() {
        Unverified::Unsigned
    } else {
        Unverified::UnknownKey
    };
    let mut signers = Vec::new();
    for signature in signatures.iter().take(MOST_SIGNATURES) {
        let Some(header) = Header::of(signature) else {
            continue;
        };
        for PublicKey { jwk, key } in keys.candidates(header.kid.as_deref(), header.alg) {
            refusal = Unverified::Mismatch;
            let is_valid = payloads.iter().any(|payload| {
                let input = format!("{}.{payload}", signature.protected);
                jsonwebtoken::crypto::verify(
                    &signature.signature,
                    input.as_bytes(),
                    key,
                    header.alg,
                )
                .unwrap_or(false)
            });
            if is_valid && !signers.contains(jwk) {
                signers.push(jwk.clone());
            }
        }
    }
    if signers.is_empty() {
        Err(refusal)
    } else {
        Ok(signers)
    }
}

fn payloads(card: &AgentCard) -> Vec<String> {
    forms(json!(card))
}

/// The SDKs' form and, if it is another, the specification's, both in base64url.
fn forms(mut card: Value) -> Vec<String> {
    card.as_object_mut().map(|card| card.remove("signatures"));
    let mut pruned = card.clone();
    prune(&mut pruned);
    let mut forms = vec![pruned, card];
    forms.dedup();
    let canonical = forms
        .iter()
        .filter_map(|form| serde_json_canonicalizer::to_vec(form).ok());
    canonical.map(|bytes| BASE64.encode(bytes)).collect()
}

/// Deletes all that is empty, and says whether anything is left.
fn prune(value: &mut Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => {
            items.retain_mut(prune);
            !items.is_empty()
        }
        Value::Object(fields) => {
            fields.retain(|_, field| prune(field));
            !fields.is_empty()
        }
        Value::Bool(_) | Value::Number(_) => true,
    }
}
