//! A user's way from a task's link to a grant: the authorization code flow, with PKCE.
//!
//! A link carries no authority. Whoever opens it first proves to be the task's caller, and is then
//! given the only proof with which the authorization server's answer is taken. So nobody else can
//! begin the flow, and nobody else can finish one that the caller began.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use crosstie_a2a::Timestamp;
use crosstie_engine::store::StoreError;
use crosstie_engine::{Broker, CALLBACK, CONSENT_PATH, Caller, Consent, NoConsent};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::discovery::Authority;
use super::oauth::{self, Client, Error, Issued};
use super::reach::Reach;
use super::registration::DOCUMENT;
use super::renewal::Grant;
use super::{Access, Credentials, Home, SignInSpec, scope, subject};

/// How long a user may stay at an authorization server.
const VISIT: Duration = Duration::from_secs(15 * 60);

const TICKET: &str = "consent ticket";
const PROOF: &str = "consent proof";

/// Whose grant a link is for.
#[derive(Serialize, Deserialize)]
struct Ticket {
    caller: String,
    /// Stands for the credential and its address, which callers are not told.
    access: String,
    /// What a call lacks. From the visit on, all that is asked for.
    scope: String,
}

/// A visit to an authorization server. It is sealed, and held by the visitor.
#[derive(Serialize, Deserialize)]
struct Visit {
    ticket: Ticket,
    is_sign_in: bool,
    issuer: String,
    state: String,
    verifier: String,
    until: Timestamp,
}

#[async_trait]
impl Broker for Credentials {
    async fn welcome(&self, caller: &Caller, token: &str) {
        if self.exchanges_for(caller)
            && let Some(home) = self.home.get()
        {
            self.subjects.keep(&home.keyring, &caller.id, token).await;
        }
    }

    async fn open(&self, ticket: &str, visitor: Option<&Caller>) -> Result<Consent, NoConsent> {
        if let Some(home) = self.home.get().filter(|_| ticket == DOCUMENT) {
            return Ok(Consent::Document(home.document().into()));
        }
        let ticket: Ticket = self.unseal(TICKET, ticket).ok_or_else(unknown_link)?;
        let access = self.access_of(&ticket)?;
        let consent = match (visitor, access.sign_in_for(&ticket)) {
            (Some(visitor), _) if visitor.id == ticket.caller => access.ask(ticket).await,
            (Some(_), _) => return Err(someone_else()),
            (None, Some(sign_in)) => access.sign_in(sign_in, ticket).await,
            (None, None) => Ok(Consent::Unproven),
        };
        consent.map_err(|error| access.no_consent(error))
    }

    async fn resume(
        &self,
        query: &HashMap<String, String>,
        proof: &str,
    ) -> Result<Consent, NoConsent> {
        let visit = self.unseal::<Visit>(PROOF, proof);
        let visit =
            visit.filter(|it| query.get("state") == Some(&it.state) && Timestamp::now() < it.until);
        let visit = visit.ok_or_else(|| {
            let why = "This was not begun in this browser, or too long ago. \
                       If a task of yours waits, open its link again.";
            NoConsent::Refused(why.into())
        })?;
        let access = self.access_of(&visit.ticket)?;
        let failed = |error| access.no_consent(error);
        if !visit.is_sign_in {
            return access.take_grant(&visit, query).await.map_err(failed);
        }
        let sign_in = access.sign_in_for(&visit.ticket).ok_or_else(unknown_link)?;
        if access
            .signed_in(sign_in, &visit, query)
            .await
            .map_err(failed)?
            != visit.ticket.caller
        {
            return Err(someone_else());
        }
        access.ask(visit.ticket).await.map_err(failed)
    }
}

impl Credentials {
    fn exchanges_for(&self, caller: &Caller) -> bool {
        let mut issuers = self
            .specs
            .values()
            .flatten()
            .filter_map(|it| it.exchanges());
        issuers.any(|issuer| subject::is_from(issuer, &caller.id))
    }

    fn unseal<T: DeserializeOwned>(&self, purpose: &str, text: &str) -> Option<T> {
        let sealed = URL_SAFE_NO_PAD.decode(text).ok()?;
        self.home.get()?.keyring.open(purpose, sealed)
    }

    fn access_of(&self, ticket: &Ticket) -> Result<Arc<Access>, NoConsent> {
        let accesses = self.accesses.lock();
        let access = accesses.values().find(|it| it.digest() == ticket.access);
        access.cloned().ok_or_else(unknown_link)
    }
}

impl Home {
    pub(super) fn callback(&self) -> String {
        self.address(CALLBACK)
    }

    pub(super) fn address(&self, last: &str) -> String {
        let base = self.public_url.as_str().trim_end_matches('/');
        format!("{base}{CONSENT_PATH}/{last}")
    }

    fn seal(&self, purpose: &str, value: &impl Serialize) -> String {
        URL_SAFE_NO_PAD.encode(self.keyring.seal(purpose, value))
    }
}

impl Access {
    pub(super) fn link(&self, caller: &str, scope: &str) -> Result<String, Error> {
        let ticket = Ticket {
            caller: caller.to_owned(),
            access: self.digest(),
            scope: scope.to_owned(),
        };
        let home = self.home()?;
        Ok(home.address(&home.seal(TICKET, &ticket)))
    }

    fn digest(&self) -> String {
        hex::encode(&Sha256::digest(self.entry("access", ""))[..8])
    }

    fn sign_in_for(&self, ticket: &Ticket) -> Option<&SignInSpec> {
        let sign_in = self.spec.sign_in.as_ref();
        sign_in.filter(|it| subject::is_from(&it.issuer, &ticket.caller))
    }

    async fn sign_in(&self, spec: &SignInSpec, ticket: Ticket) -> Result<Consent, Error> {
        let authority = Authority::find(&spec.issuer, true, &Reach::Configured).await?;
        let fields = [
            ("client_id", Some(&*spec.client_id)),
            ("scope", Some("openid")),
        ];
        self.send_away(&authority, &fields, ticket, true)
    }

    /// The id, as a caller, of whoever has signed in.
    async fn signed_in(
        &self,
        spec: &SignInSpec,
        visit: &Visit,
        query: &HashMap<String, String>,
    ) -> Result<String, Error> {
        let authority = Authority::find(&spec.issuer, true, &Reach::Configured).await?;
        let client = authority.client(&spec.client_id, spec.client_secret.as_deref());
        let issued = self.redeem(&authority, &client, visit, query, None).await?;
        // It came straight from its issuer, so its signature adds nothing (OpenID Core 3.1.3.7).
        let claims = oauth::claims(&issued.id_token.unwrap_or_default());
        let audiences = claims["aud"]
            .as_array()
            .map_or(std::slice::from_ref(&claims["aud"]), |it| it);
        let is_ours = claims["iss"] == spec.issuer
            && claims["nonce"] == visit.state
            && audiences.iter().any(|it| *it == spec.client_id);
        match claims["sub"].as_str().filter(|_| is_ours) {
            Some(subject) => Ok(subject::id(&spec.issuer, subject)),
            None => Err(Error::Unusable("the sign-in gave no valid ID token".into())),
        }
    }

    async fn ask(&self, mut ticket: Ticket) -> Result<Consent, Error> {
        let route = self.fresh_route().await?;
        if !route
            .authority
            .code_challenge_methods_supported
            .iter()
            .any(|it| it == "S256")
        {
            return Err(Error::Unusable(
                "its authorization server does not offer PKCE".into(),
            ));
        }
        let client = self.consenting_client(&route.authority).await?;
        // The new grant replaces the old one, so it must allow all that the old one did.
        let (_, earlier) = self.kept_grant(&ticket.caller).await?;
        let earlier = earlier.map(|grant| grant.scope).unwrap_or_default();
        let scope = scope::union([&*route.scope, &earlier, &ticket.scope]);
        ticket.scope.clone_from(&scope);
        let fields = [
            ("client_id", Some(&*client.id)),
            ("scope", Some(&*scope)),
            ("audience", self.spec.audience.as_deref()),
            ("resource", route.resource.as_deref()),
        ];
        self.send_away(&route.authority, &fields, ticket, false)
    }

    async fn take_grant(
        &self,
        visit: &Visit,
        query: &HashMap<String, String>,
    ) -> Result<Consent, Error> {
        let mut route = self.route().await?;
        if route.authority.issuer != visit.issuer {
            route = self.fresh_route().await?;
        }
        let client = self.consenting_client(&route.authority).await?;
        let resource = route.resource.clone();
        let issued = self
            .redeem(&route.authority, &client, visit, query, resource.as_deref())
            .await?;
        let grant = Grant {
            token: issued.token,
            refresh_token: issued.refresh_token,
            client,
            resource,
            issuer: visit.issuer.clone(),
            scope: visit.ticket.scope.clone(),
            given_at: Timestamp::now(),
        };
        let caller = visit.ticket.caller.as_str();
        let (keyring, entry) = (&self.home()?.keyring, self.entry("grant", caller));
        let mut slot = self.slot(&caller.into()).lock_owned().await;
        *slot = None;
        loop {
            let (version, _) = keyring.read::<Option<Grant>>(&entry).await?;
            match keyring.write(&entry, version, &grant).await {
                Err(StoreError::Conflict) => {}
                written => break written?,
            }
        }
        tracing::info!(caller, credential = self.name, "consent was given");
        Ok(Consent::Given(self.name.clone()))
    }

    fn send_away(
        &self,
        authority: &Authority,
        fields: &[(&str, Option<&str>)],
        ticket: Ticket,
        is_sign_in: bool,
    ) -> Result<Consent, Error> {
        let no_page = || Error::Unusable("its authorization server has no page for users".into());
        let mut url = authority
            .authorization_endpoint
            .clone()
            .ok_or_else(no_page)?;
        let random = || hex::encode(rand::random::<[u8; 24]>());
        let visit = Visit {
            ticket,
            is_sign_in,
            issuer: authority.issuer.clone(),
            state: random(),
            verifier: random(),
            until: Timestamp::now() + VISIT,
        };
        let (home, challenge) = (
            self.home()?,
            URL_SAFE_NO_PAD.encode(Sha256::digest(&visit.verifier)),
        );
        let callback = home.callback();
        let always = [
            ("response_type", Some("code")),
            ("redirect_uri", Some(&*callback)),
            ("state", Some(&*visit.state)),
            ("nonce", is_sign_in.then_some(&*visit.state)),
            ("code_challenge", Some(&*challenge)),
            ("code_challenge_method", Some("S256")),
        ];
        url.query_pairs_mut()
            .extend_pairs(oauth::given(fields).chain(oauth::given(&always)));
        Ok(Consent::Away {
            url: url.into(),
            proof: home.seal(PROOF, &visit),
            state: visit.state,
        })
    }

    async fn redeem(
        &self,
        authority: &Authority,
        client: &Client,
        visit: &Visit,
        query: &HashMap<String, String>,
        resource: Option<&str>,
    ) -> Result<Issued, Error> {
        // RFC 9207: or one authorization server could have another's code sent to it.
        let is_from_there = match query.get("iss") {
            Some(issuer) => *issuer == authority.issuer,
            None => !authority.authorization_response_iss_parameter_supported,
        };
        if !is_from_there || authority.issuer != visit.issuer {
            return Err(Error::Unusable(
                "the answer is not from the issuer that was asked".into(),
            ));
        }
        let Some(code) = query.get("code") else {
            let code = query.get("error").map_or("no code", String::as_str);
            return Err(Error::Refused(format!("{code:.60}")));
        };
        let callback = self.home()?.callback();
        let fields = [
            ("grant_type", Some("authorization_code")),
            ("code", Some(code.as_str())),
            ("redirect_uri", Some(&*callback)),
            ("code_verifier", Some(&*visit.verifier)),
            ("resource", resource),
        ];
        let reach = match visit.is_sign_in {
            true => Reach::Configured,
            false => self.reach(),
        };
        client.request(&reach, &fields).await
    }

    fn no_consent(&self, error: Error) -> NoConsent {
        let is_passing = matches!(error, Error::Unavailable(_));
        let why = format!("There is {}. The task still waits.", self.failure(error));
        match is_passing {
            true => NoConsent::Unavailable(why),
            false => NoConsent::Refused(why),
        }
    }
}

fn unknown_link() -> NoConsent {
    NoConsent::Refused("This link is not whole, or its credential is no longer configured.".into())
}

fn someone_else() -> NoConsent {
    NoConsent::Refused("This link belongs to someone else's task.".into())
}
