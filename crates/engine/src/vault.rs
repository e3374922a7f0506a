use std::num::NonZeroU32;

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use aws_lc_rs::pbkdf2;

use crate::store::StoreError;

/// Encrypts the secrets that have to be stored, so that a copy of the database gives none away.
pub struct Vault(RandomizedNonceKey);

impl Vault {
    /// A vault with this key.
    pub fn new(key: &[u8; 32]) -> Self {
        Self(RandomizedNonceKey::new(&AES_256_GCM, key).expect("AES-256 takes 32 bytes"))
    }

    /// A vault whose key is stretched from a secret that a person may have chosen.
    pub fn from_secret(secret: &str, salt: &[u8; 16]) -> Self {
        const ROUNDS: NonZeroU32 = NonZeroU32::new(210_000).expect("it is not 0");
        let mut key = [0; 32];
        pbkdf2::derive(
            pbkdf2::PBKDF2_HMAC_SHA512,
            ROUNDS,
            salt,
            secret.as_bytes(),
            &mut key,
        );
        Self::new(&key)
    }

    /// Encrypts a secret for one `place`. It opens only there, so rows cannot be swapped.
    pub fn seal(&self, place: &str, mut secret: Vec<u8>) -> Vec<u8> {
        let nonce = self
            .0
            .seal_in_place_append_tag(Aad::from(place), &mut secret);
        secret.extend(nonce.expect("only 64 GB or more cannot be sealed").as_ref());
        secret
    }

    /// The reverse of [`Self::seal`].
    pub fn open(&self, place: &str, mut sealed: Vec<u8>) -> Result<Vec<u8>, StoreError> {
        let wrong_key = || StoreError::Damaged(format!("{place} was encrypted with another key"));
        let (text, nonce) = sealed
            .split_last_chunk_mut::<NONCE_LEN>()
            .ok_or_else(wrong_key)?;
        let secret = self
            .0
            .open_in_place(Nonce::from(&*nonce), Aad::from(place), text);
        Ok(secret.map_err(|_| wrong_key())?.to_vec())
    }
}

#[cfg(test)]
mod tests {
    use super::Vault;

    #[test]
    fn a_secret_opens_only_with_its_key_and_in_its_place() {
        let vault = Vault::new(&[1; 32]);
        let sealed = vault.seal("here", b"secret".into());
        assert!(!sealed.windows(6).any(|bytes| bytes == b"secret"));
        assert_eq!(vault.open("here", sealed.clone()), Ok(b"secret".into()));
        assert!(vault.open("there", sealed.clone()).is_err());
        assert!(Vault::new(&[2; 32]).open("here", sealed).is_err());
        assert!(vault.open("here", Vec::new()).is_err());
    }
}
