//! Putting a credential on requests.

use std::sync::Arc;
use std::time::Duration;

use crosstie_engine::{Failure, Need};
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use reqwest::{RequestBuilder, Response};
use serde::de::IgnoredAny;

use super::{Access, CredentialSpec, scope};
use crate::{Place, Problem};

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// A credential, as used for one caller.
#[derive(Clone)]
pub(crate) struct Login {
    pub(super) access: Arc<Access>,
    /// Empty if all callers share it.
    pub(super) principal: Arc<str>,
}

impl PartialEq for Login {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.access, &other.access) && self.principal == other.principal
    }
}

/// The header that proves who is calling.
#[derive(Clone, PartialEq)]
pub(crate) struct Pass(HeaderName, HeaderValue);

/// Why a request has no response.
pub(crate) enum Unsent {
    /// There was no credential for it, so it took no effect.
    Credential(Failure),
    Request(reqwest::Error),
}

impl Pass {
    /// The header of a credential that is a key.
    pub(super) fn fixed(spec: &CredentialSpec, place: &Place) -> Result<Option<Self>, Problem> {
        let Some(key) = spec.key.as_deref().map(str::trim) else {
            return Ok(None);
        };
        let pass = match &spec.header {
            Some(name) => {
                let wrong = |_| Problem::new(&place.key("header"), "this is not a header's name");
                Self::new(name.try_into().map_err(wrong)?, key)
            }
            None => Self::bearer(key),
        };
        let message = "a key cannot be empty or hold a control character";
        let pass = pass.filter(|_| !key.is_empty());
        pass.map(Some)
            .ok_or_else(|| Problem::new(&place.key("key"), message))
    }

    pub(super) fn bearer(token: &str) -> Option<Self> {
        Self::new(AUTHORIZATION, &format!("Bearer {token}"))
    }

    fn new(name: HeaderName, value: &str) -> Option<Self> {
        let mut value = HeaderValue::try_from(value).ok()?;
        value.set_sensitive(true);
        Some(Self(name, value))
    }

    pub(crate) fn headers(&self) -> HeaderMap {
        HeaderMap::from_iter([(self.0.clone(), self.1.clone())])
    }
}

impl Login {
    /// Whose token it uses. Those with the same principal may share a connection.
    pub(crate) fn principal(&self) -> &str {
        &self.principal
    }

    /// The header to send. If it would be the `rejected` one, a new token is obtained.
    pub(crate) async fn pass(&self, rejected: Option<&Pass>) -> Result<Pass, Failure> {
        self.access.pass(&self.principal, rejected).await
    }

    /// Waits, in memory, until the entry of the keyring that `need` is about has been written.
    pub(crate) async fn await_change(&self, need: &Need) {
        while let Ok(home) = self.access.home() {
            match home.keyring.read::<IgnoredAny>(&need.entry).await {
                Ok((version, _)) if version != need.version => return,
                _ => tokio::time::sleep(LOOK_EVERY).await,
            }
        }
    }

    /// Fails as a call would for lack of the credential, if there is a `login`.
    pub(crate) async fn check(login: Option<&Self>) -> Result<(), Failure> {
        match login {
            Some(login) => login.pass(None).await.map(drop),
            None => Ok(()),
        }
    }

    /// Sends a request, with the credential if there is a `login`. A 401, or a 403 for lack of a
    /// scope, means that the request did nothing. It is sent once more if there is a newer token.
    pub(crate) async fn send(
        login: Option<&Self>,
        request: RequestBuilder,
    ) -> Result<Response, Unsent> {
        Self::send_unless_done(login, request, || false).await
    }

    /// Like [`send`](Self::send), but never again once `has_had_effect` holds, whatever the status.
    pub(crate) async fn send_unless_done(
        login: Option<&Self>,
        request: RequestBuilder,
        has_had_effect: impl Fn() -> bool,
    ) -> Result<Response, Unsent> {
        let Some(login) = login else {
            return request.send().await.map_err(Unsent::Request);
        };
        let again = request.try_clone();
        let pass = login.pass(None).await.map_err(Unsent::Credential)?;
        let response = request.headers(pass.headers()).send().await;
        let mut response = response.map_err(Unsent::Request)?;
        let is_rejected = response.status() == StatusCode::UNAUTHORIZED;
        if let Some(again) = again.filter(|_| is_rejected || scope::lacking(&response).is_some()) {
            if !is_rejected && login.access.is_personal() {
                // Another node may have been given a wider grant.
                login.access.slot(&login.principal).lock().await.take();
            }
            let new = login.pass(is_rejected.then_some(&pass)).await;
            let new = new.map_err(Unsent::Credential)?;
            if new != pass && !has_had_effect() {
                let sent = again.headers(new.headers()).send().await;
                response = sent.map_err(Unsent::Request)?;
            }
        }
        let Some(scope) = scope::lacking(&response) else {
            return Ok(response);
        };
        let lack = login.access.lack_of(&scope, &login.principal).await;
        Err(Unsent::Credential(login.access.failure(lack)))
    }
}
