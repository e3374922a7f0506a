//! Links that sign the operator in, once.

use std::time::Duration;

use axum::http::StatusCode;
use crosstie_a2a::{Error, Timestamp};
use crosstie_engine::Keyring;
use crosstie_engine::store::StoreError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::voucher::Vouchers;
use crate::Options;
use crate::auth::Proof;
use crate::reply::Refusal;

const LIFE: Duration = Duration::from_secs(60 * 60);

/// A link that signs the operator in to the console, once.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SignInLink {
    /// The link.
    pub url: String,
    /// When it stops working.
    pub expires_at: Timestamp,
}

/// Makes a link. Its ticket is in the fragment, which reaches no log and no previewer.
pub async fn sign_in_link(
    keyring: &Keyring,
    public_url: &Url,
    operator_token: &str,
) -> Result<SignInLink, StoreError> {
    let expires_at = Timestamp::now() + LIFE;
    let tickets = tickets(keyring, operator_token);
    let ticket = tickets.issue(&(), expires_at).await?;
    Ok(SignInLink {
        url: format!("{}/sign-in#{ticket}", super::address(public_url)),
        expires_at,
    })
}

/// Uses a ticket up. Of two who bring it at once, to any nodes, one is refused.
pub(super) async fn spend(options: &Options, ticket: &str) -> Result<Proof, Refusal> {
    let tickets = tickets(&options.keyring, &options.operator_token);
    if tickets.revoke(ticket).await.map_err(Error::from)? {
        return Ok(Proof::of_key(&options.operator_token));
    }
    let message = "this link has been used or has expired; `crosstie console` prints a new one";
    Err(Refusal::new(StatusCode::UNAUTHORIZED, message))
}

/// A new operator token voids the links that were made under the old one.
fn tickets<'a>(keyring: &'a Keyring, operator_token: &'a str) -> Vouchers<'a> {
    Vouchers {
        keyring,
        purpose: operator_token,
    }
}
