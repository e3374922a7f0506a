//! Credentials: how we prove to MCP servers, peers and services who is calling.
//!
//! A credential is named once. With the address that it is used for it is an `Access`, and with
//! the caller of a task too it is a `Login`, which gives the header for each request.

mod access;
mod consent;
mod discovery;
mod login;
mod oauth;
mod reach;
mod registration;
mod renewal;
mod scope;
mod spec;
mod subject;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use crosstie_engine::Keyring;
use indexmap::IndexMap;
use parking_lot::Mutex;
use url::Url;

pub(crate) use self::access::Access;
pub(crate) use self::login::{Login, Pass, Unsent};
pub use self::spec::{CredentialSpec, GrantKind, SignInSpec};
use self::subject::Subjects;
use crate::egress::AddressRule;
use crate::{Place, Problem};

/// The credentials of one configuration.
#[derive(Default)]
pub struct Credentials {
    /// One with a mistake in it has only its name.
    specs: IndexMap<String, Option<Arc<CredentialSpec>>>,
    /// By credential and address.
    accesses: Mutex<HashMap<(String, Url), Arc<Access>>>,
    /// Those of the configuration before.
    earlier: HashMap<(String, Url), Arc<Access>>,
    subjects: Subjects,
    home: Arc<OnceLock<Home>>,
    /// Shared with the configurations before, whose accesses may live on.
    rule: Arc<Mutex<AddressRule>>,
}

/// What only a running server has.
struct Home {
    keyring: Keyring,
    public_url: Url,
}

impl Credentials {
    /// No credentials yet. Those that are added unchanged keep the tokens that they have here, so
    /// that a refresh token is not spent twice.
    pub fn successor(&self) -> Self {
        Self {
            earlier: self.accesses.lock().clone(),
            rule: self.rule.clone(),
            ..Self::default()
        }
    }

    /// Checks the credential `name`. This contacts nobody.
    pub fn add(&mut self, name: &str, spec: Option<CredentialSpec>, problems: &mut Vec<Problem>) {
        let place = Place::default().key("credentials").key(name);
        let checked = spec.and_then(|spec| {
            let checked = spec.check(&place).and_then(|()| Pass::fixed(&spec, &place));
            checked.map_err(|problem| problems.push(problem)).ok()?;
            Some(Arc::new(spec))
        });
        self.specs.insert(name.to_owned(), checked);
    }

    /// Says where grants are kept, and where users reach this server to give them. `rule` is for
    /// the addresses that called servers name.
    pub fn attach(&self, keyring: Keyring, public_url: Url, rule: AddressRule) {
        *self.rule.lock() = rule;
        self.home.get_or_init(|| Home {
            keyring,
            public_url,
        });
    }

    /// The `credentials` of the entry at `place`, for requests to `url` and nowhere else.
    pub(crate) fn access(
        &self,
        name: Option<&str>,
        url: &Url,
        place: &Place,
    ) -> Result<Option<Arc<Access>>, Problem> {
        let Some(name) = name else {
            return Ok(None);
        };
        let Some(spec) = self.specs.get(name) else {
            let (place, known) = (place.key("credentials"), self.specs.keys());
            return Err(Problem::unknown(
                &place,
                "credential",
                name,
                known.map(String::as_str),
            ));
        };
        Ok(spec.as_ref().map(|spec| {
            // A query may hold a key, and is no part of a resource's name.
            let mut url = url.clone();
            url.set_query(None);
            let mut accesses = self.accesses.lock();
            let key = (name.to_owned(), url.clone());
            let earlier = self.earlier.get(&key).filter(|it| it.spec == *spec);
            let new = || Arc::new(Access::new(name, spec.clone(), url, self));
            let access = accesses.entry(key);
            access
                .or_insert_with(|| earlier.cloned().unwrap_or_else(new))
                .clone()
        }))
    }
}
