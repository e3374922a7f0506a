//! One credential at one address, and the tokens that are in use there.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use crosstie_engine::Failure;
use parking_lot::Mutex;
use url::Url;

use super::discovery::{self, Route};
use super::oauth::{Error, Token};
use super::reach::Reach;
use super::{CredentialSpec, Credentials, GrantKind, Home, Login, Pass};
use crate::egress::AddressRule;
use crate::{Place, address};

/// With the tokens of this many callers in memory, those that are not being renewed are dropped.
const MOST_SLOTS: usize = 10_000;

/// Locked while its token is renewed, so that those who ask meanwhile share the new one.
type Slot = Arc<tokio::sync::Mutex<Option<Token>>>;

pub(crate) struct Access {
    pub(super) name: String,
    pub(super) spec: Arc<CredentialSpec>,
    pub(super) url: Url,
    fixed: Option<Pass>,
    home: Arc<OnceLock<Home>>,
    rule: Arc<Mutex<AddressRule>>,
    is_mcp: AtomicBool,
    route: tokio::sync::Mutex<Option<Arc<Route>>>,
    slots: Mutex<HashMap<Arc<str>, Slot>>,
}

impl Access {
    pub(super) fn new(
        name: &str,
        spec: Arc<CredentialSpec>,
        url: Url,
        among: &Credentials,
    ) -> Self {
        Self {
            name: name.to_owned(),
            fixed: Pass::fixed(&spec, &Place::default()).ok().flatten(),
            spec,
            url,
            home: among.home.clone(),
            rule: among.rule.clone(),
            is_mcp: AtomicBool::new(false),
            route: Default::default(),
            slots: Mutex::default(),
        }
    }

    /// Notes that the address is an MCP server's, which can be asked harmlessly for its challenge.
    pub(crate) fn set_mcp(&self) {
        self.is_mcp.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_mcp(&self) -> bool {
        self.is_mcp.load(Ordering::Relaxed)
    }

    /// For an address that the called server names.
    pub(super) fn named(&self) -> Reach {
        Reach::Named(self.url.clone(), self.rule.lock().clone())
    }

    /// For the addresses of the authorization server.
    pub(super) fn reach(&self) -> Reach {
        match self.spec.issuer.is_some() || self.spec.token_url.is_some() {
            true => Reach::Configured,
            false => self.named(),
        }
    }

    /// Whether each caller has a token of their own.
    pub(crate) fn is_personal(&self) -> bool {
        matches!(
            self.spec.grant,
            Some(GrantKind::TokenExchange | GrantKind::AuthorizationCode)
        )
    }

    /// For the tasks of the caller with this id.
    pub(crate) fn login(self: &Arc<Self>, caller: &str) -> Login {
        Login {
            principal: if self.is_personal() { caller } else { "" }.into(),
            access: self.clone(),
        }
    }

    /// For what is done for no caller, if this credential can do that.
    pub(crate) fn shared_login(self: &Arc<Self>) -> Option<Login> {
        (!self.is_personal()).then(|| self.login(""))
    }

    pub(super) async fn pass(
        self: &Arc<Self>,
        principal: &Arc<str>,
        rejected: Option<&Pass>,
    ) -> Result<Pass, Failure> {
        if let Some(fixed) = &self.fixed {
            return Ok(fixed.clone());
        }
        let mut slot = self.slot(principal).lock_owned().await;
        if let Some(token) = slot.as_ref().filter(|token| token.is_good(rejected)) {
            return token.pass().map_err(|error| self.failure(error));
        }
        // A task of its own: a call that is given up must not lose a rotated refresh token.
        let (access, principal, rejected) = (self.clone(), principal.clone(), rejected.cloned());
        let renewal = tokio::spawn(async move {
            *slot = None;
            let token = access.renew(&principal, rejected.as_ref()).await?;
            slot.insert(token).pass()
        });
        let stopping = |_| Err(Error::Unavailable("the server is shutting down".into()));
        let renewed = renewal.await.unwrap_or_else(stopping);
        renewed.map_err(|error| self.failure(error))
    }

    pub(super) fn slot(&self, principal: &Arc<str>) -> Slot {
        let mut slots = self.slots.lock();
        if slots.len() >= MOST_SLOTS && !slots.contains_key(principal) {
            slots.retain(|_, slot| Arc::strong_count(slot) > 1);
        }
        slots.entry(principal.clone()).or_default().clone()
    }

    pub(super) async fn route(&self) -> Result<Arc<Route>, Error> {
        let mut route = self.route.lock().await;
        match &*route {
            Some(route) => Ok(route.clone()),
            None => Ok(route.insert(discovery::route(self).await?.into()).clone()),
        }
    }

    /// The route as of now: a server may move to another authorization server.
    pub(super) async fn fresh_route(&self) -> Result<Arc<Route>, Error> {
        let route = Arc::new(discovery::route(self).await?);
        *self.route.lock().await = Some(route.clone());
        Ok(route)
    }

    pub(super) fn home(&self) -> Result<&Home, Error> {
        let not_serving = || Error::Unusable("it is only had while the server runs".into());
        self.home.get().ok_or_else(not_serving)
    }

    /// Names an entry of the keyring. A token is for one address, so the name has that too.
    pub(super) fn entry(&self, kind: &str, whose: &str) -> String {
        serde_json::json!([kind, self.name, address::for_log(&self.url), whose]).to_string()
    }

    pub(super) fn failure(&self, error: Error) -> Failure {
        let reason = format!("no token for the credential `{}`: {error}", self.name);
        match error {
            Error::Needs(need) => return need.into(),
            _ => tracing::warn!(at = address::for_log(&self.url), "{reason}"),
        }
        match error {
            Error::Unavailable(_) => Failure::transient(reason),
            _ => Failure::permanent(reason),
        }
    }
}
