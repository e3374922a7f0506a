//! Keys that sign, and sets of keys that verify.

use aws_lc_rs::agreement::{ECDH_P256, PrivateKey};
use aws_lc_rs::encoding::{AsDer, Pkcs8V1Der};
use aws_lc_rs::hmac;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse, ThumbprintHash};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, EncodingKey};
use serde_json::{Value, json};

/// A private key for ES256.
#[derive(Clone)]
pub struct SigningKey {
    pub(super) key: EncodingKey,
    public: Jwk,
}

impl SigningKey {
    /// The key that a secret gives under a label. Whoever has the secret gets the same key, so it
    /// need not be stored, and another label is another key.
    pub fn derive(secret: &[u8; 32], label: &str) -> Self {
        let secret = hmac::Key::new(hmac::HMAC_SHA256, secret);
        let candidates = (0_u32..)
            .map(|n| hmac::sign(&secret, format!("card signing key {n} {label}").as_bytes()));
        // One number in four billion is too large for the curve.
        let mut keys = candidates.filter_map(|scalar| Self::from_scalar(scalar.as_ref()));
        keys.next().expect("the candidates never end")
    }

    fn from_scalar(scalar: &[u8]) -> Option<Self> {
        let der: Pkcs8V1Der<'_> = PrivateKey::from_private_key(&ECDH_P256, scalar)
            .ok()?
            .as_der()
            .ok()?;
        let key = EncodingKey::from_ec_der(der.as_ref());
        let mut public = Jwk::from_encoding_key(&key, Algorithm::ES256).ok()?;
        public.common.key_id = Some(public.thumbprint(ThumbprintHash::SHA256).ok()?);
        public.common.public_key_use = Some(PublicKeyUse::Signature);
        Some(Self { key, public })
    }

    /// Its `kid`: the thumbprint of RFC 7638.
    pub fn id(&self) -> &str {
        self.public.common.key_id.as_deref().unwrap_or_default()
    }

    /// Signs a JSON Web Token.
    pub fn token(&self, claims: &Value) -> Result<String, jsonwebtoken::errors::Error> {
        let mut header = jsonwebtoken::Header::new(Algorithm::ES256);
        header.kid = Some(self.id().into());
        jsonwebtoken::encode(&header, claims, &self.key)
    }

    /// The JWKS that publishes these keys.
    pub fn publish(keys: &[Self]) -> Value {
        json!({"keys": keys.iter().map(|key| &key.public).collect::<Vec<_>>()})
    }
}

/// The public keys of a JWKS that can verify a signature.
#[derive(Clone, Default)]
pub struct KeySet(Vec<PublicKey>);

/// One key of a [`KeySet`].
#[derive(Clone)]
pub struct PublicKey {
    /// As it was published.
    pub jwk: Jwk,
    /// Ready to use.
    pub key: DecodingKey,
}

impl KeySet {
    /// Reads a JWKS. Keys of other kinds or for other uses are passed over, as RFC 7517 asks. So
    /// are shared secrets: with one that is published, anyone could sign.
    pub fn read(jwks: &Value) -> Result<Self, String> {
        let listed = jwks["keys"]
            .as_array()
            .ok_or("it is not a JWKS: it has no list of `keys`")?;
        let usable = listed.iter().filter_map(|jwk| {
            let jwk: Jwk = serde_json::from_value(jwk.clone()).ok()?;
            let key = DecodingKey::from_jwk(&jwk).ok()?;
            let signs = matches!(
                jwk.common.public_key_use,
                None | Some(PublicKeyUse::Signature)
            );
            (signs && key.family() != AlgorithmFamily::Hmac).then_some(PublicKey { jwk, key })
        });
        let keys: Vec<_> = usable.collect();
        if keys.is_empty() {
            return Err("it has no RSA, EC or Ed25519 public key for signatures".into());
        }
        Ok(Self(keys))
    }

    /// The keys that a signature with this `kid` and `alg` may be checked with. The key decides
    /// what algorithms there are; a header only picks among them.
    pub fn candidates<'a>(
        &'a self,
        id: Option<&'a str>,
        algorithm: Algorithm,
    ) -> impl Iterator<Item = &'a PublicKey> {
        self.0.iter().filter(move |PublicKey { jwk, key }| {
            key.family() == algorithm.family()
                && jwk
                    .common
                    .key_algorithm
                    .is_none_or(|stated| stated == algorithm.into())
                && id
                    .zip(jwk.common.key_id.as_deref())
                    .is_none_or(|(wanted, id)| wanted == id)
        })
    }
}
