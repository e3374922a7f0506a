//! A peer's client for one caller: with that caller's token, and with a new one after a 401.

use std::collections::HashMap;
use std::sync::Arc;

use crosstie_a2a::client::{Client, Error};
use crosstie_engine::Failure;
use http::StatusCode;
use parking_lot::Mutex;

use super::link::{Contact, Link};
use crate::credentials::{Login, Pass};

/// Past this many, all are dropped. Calls that are under way keep theirs.
const MOST_CLIENTS: usize = 256;

/// The clients that carry a credential, by principal, each with what it was made from.
#[derive(Default)]
pub(super) struct Clients(Mutex<HashMap<String, (Pass, Contact, Client)>>);

pub(super) struct Line {
    link: Arc<Link>,
    login: Option<Login>,
    /// What the last client carried.
    used: Option<Pass>,
    rejected: Mutex<bool>,
}

impl Line {
    pub(super) fn new(link: &Arc<Link>, caller: &str) -> Self {
        Self {
            login: link.access.as_ref().map(|access| access.login(caller)),
            link: Arc::clone(link),
            used: None,
            rejected: Mutex::new(false),
        }
    }

    pub(super) async fn client(&mut self) -> Result<Client, Failure> {
        let contact = self.link.contact().await;
        let contact = contact.map_err(|trouble| Failure::transient(trouble.for_caller))?;
        let Some(login) = &self.login else {
            return Ok(contact.client);
        };
        let rejected = self.used.as_ref().filter(|_| *self.rejected.lock());
        let pass = login.pass(rejected).await?;
        (self.used, self.rejected) = (Some(pass.clone()), Mutex::new(false));
        let mut clients = self.link.clients.0.lock();
        if let Some((carried, made_from, client)) = clients.get(login.principal())
            && *carried == pass
            && made_from.card == contact.card
        {
            return Ok(client.clone());
        }
        let client = self.link.client_with(&contact, &pass);
        let client = client.map_err(|error| Failure::transient(self.link.report(&error)))?;
        if clients.len() >= MOST_CLIENTS {
            clients.clear();
        }
        clients.insert(login.principal().into(), (pass, contact, client.clone()));
        Ok(client)
    }

    /// Says whether `error` turned the credential away. If so, the next client has a new token.
    pub(super) fn doubt(&self, error: &Error) -> bool {
        let is_rejected = is_unauthorized(error) && self.login.is_some();
        *self.rejected.lock() |= is_rejected;
        is_rejected
    }
}

pub(super) fn is_unauthorized(error: &Error) -> bool {
    matches!(error, Error::Status { status, .. } if *status == StatusCode::UNAUTHORIZED)
}
