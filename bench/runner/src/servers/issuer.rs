//! An identity provider whose keys are in a file.

use std::time::{SystemTime, UNIX_EPOCH};

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

const NAME: &str = "https://issuer.invalid";

pub struct Issuer {
    key: EcdsaKeyPair,
    jwks: NamedTempFile,
}

impl Issuer {
    pub fn new() -> anyhow::Result<Self> {
        let key = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING)?;
        let (x, y) = key.public_key().as_ref()[1..].split_at(32);
        let (x, y) = (BASE64.encode(x), BASE64.encode(y));
        let keys = json!({"keys": [{"kty": "EC", "crv": "P-256", "kid": "a", "x": x, "y": y}]});
        let jwks = NamedTempFile::new()?;
        std::fs::write(&jwks, keys.to_string())?;
        Ok(Self { key, jwks })
    }

    /// `config` with an `auth` that takes its tokens.
    pub fn guard(&self, mut config: Value) -> Value {
        let issuer = json!({"issuer": NAME, "audience": "bench", "jwks": self.jwks.path()});
        config["auth"] = json!({"jwt": [issuer]});
        config
    }

    /// The `authorization` header of a new caller.
    pub fn bearer(&self) -> anyhow::Result<String> {
        let expiry = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs() + 3600;
        let subject = format!("{:016x}", fastrand::u64(..));
        let parts = [
            json!({"alg": "ES256", "typ": "JWT", "kid": "a"}),
            json!({"iss": NAME, "aud": "bench", "sub": subject, "exp": expiry}),
        ];
        let signed = parts.map(|part| BASE64.encode(part.to_string())).join(".");
        let signature = self.key.sign(&SystemRandom::new(), signed.as_bytes())?;
        Ok(format!("Bearer {signed}.{}", BASE64.encode(signature)))
    }
}
