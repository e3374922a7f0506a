//! Obtaining a token, by each kind of grant.

use std::time::Duration;

use crosstie_a2a::Timestamp;
use crosstie_engine::cluster::patiently;
use crosstie_engine::store::StoreError;
use crosstie_engine::{Caller, Need};
use serde::{Deserialize, Serialize};

use super::oauth::{Client, Error, Token};
use super::{Access, GrantKind, Pass, subject};

const EXCHANGE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
const ACCESS_TOKEN: &str = "urn:ietf:params:oauth:token-type:access_token";

const RETRY_WRITE: Duration = Duration::from_millis(250);

/// What a user has consented to. This is stored, encrypted.
#[derive(Serialize, Deserialize)]
pub(super) struct Grant {
    pub(super) token: Token,
    pub(super) refresh_token: Option<String>,
    /// It is refreshed where it was issued, whatever the server's metadata says by then.
    pub(super) client: Client,
    pub(super) resource: Option<String>,
    pub(super) issuer: String,
    /// What the user was asked for.
    pub(super) scope: String,
    pub(super) given_at: Timestamp,
}

impl Access {
    pub(super) async fn renew(
        &self,
        caller: &str,
        rejected: Option<&Pass>,
    ) -> Result<Token, Error> {
        match self.spec.grant {
            Some(GrantKind::AuthorizationCode) => self.use_grant(caller, rejected).await,
            Some(GrantKind::TokenExchange) => self.exchange(caller).await,
            _ => self.request("client_credentials", None).await,
        }
    }

    async fn request(&self, grant: &str, subject: Option<&str>) -> Result<Token, Error> {
        let (route, spec) = (self.route().await?, &self.spec);
        let id = spec.client_id.as_deref().unwrap_or_default();
        let client = route.authority.client(id, spec.client_secret.as_deref());
        let fields = [
            ("grant_type", Some(grant)),
            ("subject_token", subject),
            ("subject_token_type", subject.and(Some(ACCESS_TOKEN))),
            ("requested_token_type", subject.and(Some(ACCESS_TOKEN))),
            ("scope", Some(&*route.scope)),
            ("audience", spec.audience.as_deref()),
            ("resource", route.resource.as_deref()),
        ];
        Ok(client.request(&self.reach(), &fields).await?.token)
    }

    async fn exchange(&self, caller: &str) -> Result<Token, Error> {
        if !(self.spec.exchanges()).is_some_and(|issuer| subject::is_from(issuer, caller)) {
            let why = "it is only for callers who come with a token of its issuer";
            return Err(Error::Unusable(why.into()));
        }
        let keyring = &self.home()?.keyring;
        let (version, token) =
            patiently(keyring.store(), || subject::read(keyring, caller)).await?;
        let why = match token {
            None => "your last one has expired".to_owned(),
            Some(token) => match self.request(EXCHANGE, Some(&token)).await {
                // RFC 8693 names the first for a subject token that will not do; servers use all.
                Err(Error::Refused(code))
                    if ["invalid_request", "invalid_grant", "invalid_token"].contains(&&*code) =>
                {
                    format!("your last one was refused with `{code}`")
                }
                result => return result,
            },
        };
        Err(Error::Needs(Need {
            entry: subject::entry(caller),
            version,
            message: format!(
                "Waiting for a fresh token to act as you with `{}`: {why}. \
                 Make any request here with a new token, and the task goes on by itself.",
                self.name
            ),
        }))
    }

    async fn use_grant(&self, caller: &str, rejected: Option<&Pass>) -> Result<Token, Error> {
        if caller == Caller::anonymous().id {
            let why = "all anonymous callers would share one account; come with a key or a token";
            return Err(Error::Unusable(why.into()));
        }
        let (keyring, entry) = (&self.home()?.keyring, self.entry("grant", caller));
        let mut lock = None;
        loop {
            let (version, grant) = self.kept_grant(caller).await?;
            let Some(grant) = grant else {
                return Err(self.need_consent(caller, version, ""));
            };
            grant
                .token
                .protect(grant.refresh_token.iter().chain(&grant.client.secret));
            if grant.token.is_good(rejected) {
                return Ok(grant.token);
            }
            // A refresh token may be good for one use, which another node may be making now.
            if lock.is_none() {
                lock = Some(keyring.lock(&entry).await?);
                continue;
            }
            // A good token that is turned away may be from an issuer that the server has left.
            let has_moved = grant.token.is_good(None)
                && (self.fresh_route().await).is_ok_and(|it| it.authority.issuer != grant.issuer);
            let refreshed = match has_moved {
                true => None,
                false => self.refresh(grant).await?,
            };
            // The old refresh token may be spent, so the new one must not be given up.
            let written = loop {
                match keyring.write(&entry, version, &refreshed).await {
                    Err(StoreError::Unavailable(_)) => tokio::time::sleep(RETRY_WRITE).await,
                    written => break written,
                }
            };
            match (written, refreshed) {
                (Ok(()), Some(grant)) => return Ok(grant.token),
                (Ok(()) | Err(StoreError::Conflict), _) => {}
                (Err(error), _) => return Err(error.into()),
            }
        }
    }

    /// The caller's grant, and the version of its entry.
    pub(super) async fn kept_grant(&self, caller: &str) -> Result<(u64, Option<Grant>), Error> {
        let (keyring, entry) = (&self.home()?.keyring, self.entry("grant", caller));
        let read = || keyring.read::<Option<Grant>>(&entry);
        let (version, grant) = patiently(keyring.store(), read).await?;
        Ok((version, grant.flatten()))
    }

    /// The wait for a grant after this `version`, with `scope` besides the usual ones.
    pub(super) fn need_consent(&self, caller: &str, version: u64, scope: &str) -> Error {
        let link = match self.link(caller, scope) {
            Ok(link) => link,
            Err(error) => return error,
        };
        let purpose = match scope {
            "" => String::new(),
            scope => format!(" for `{scope}`"),
        };
        Error::Needs(Need {
            entry: self.entry("grant", caller),
            version,
            message: format!(
                "Waiting for your consent to use your account with `{}`{purpose}. \
                 Open this link, and the task goes on by itself: {link}",
                self.name,
            ),
        })
    }

    /// The grant with new tokens, unless it is at its end.
    async fn refresh(&self, mut grant: Grant) -> Result<Option<Grant>, Error> {
        let Some(refresh_token) = grant.refresh_token.take() else {
            return Ok(None);
        };
        let is_configured = self.spec.client_id.as_ref() == Some(&grant.client.id);
        if is_configured && self.spec.client_secret.is_some() {
            // The secret may have been replaced since.
            grant.client = self
                .consenting_client(&self.route().await?.authority)
                .await?;
        }
        let fields = [
            ("grant_type", Some("refresh_token")),
            ("refresh_token", Some(&*refresh_token)),
            ("resource", grant.resource.as_deref()),
        ];
        match grant.client.request(&self.reach(), &fields).await {
            Ok(issued) => Ok(Some(Grant {
                token: issued.token,
                refresh_token: issued.refresh_token.or(Some(refresh_token)),
                ..grant
            })),
            // A wrong secret is the operator's to mend, and must not cost every user their grant.
            Err(Error::Refused(code)) if code == "invalid_client" && is_configured => {
                Err(Error::Refused(code))
            }
            Err(Error::Refused(code)) => {
                if code == "invalid_client" {
                    self.forget_registration(&grant.client).await?;
                }
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}
