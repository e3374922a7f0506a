//! Which revision a client speaks, and what it can do.

use std::collections::HashMap;

use axum::http::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Fault, headers};

/// The name of the tasks extension.
pub(super) const TASKS: &str = "io.modelcontextprotocol/tasks";

/// The revisions of MCP that are served, oldest first.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Revision {
    March2025,
    June2025,
    November2025,
    July2026,
}

impl Revision {
    /// Newest first, as they are offered.
    pub(super) const NAMES: [&str; 4] = ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26"];
    const ALL: [Self; 4] = [
        Self::July2026,
        Self::November2025,
        Self::June2025,
        Self::March2025,
    ];

    pub(super) fn named(name: &str) -> Result<Self, Fault> {
        let place = Self::NAMES.iter().position(|known| *known == name);
        let place = place.ok_or_else(|| Fault::unsupported_version(name, &Self::NAMES))?;
        Ok(Self::ALL[place])
    }

    pub(super) fn name(self) -> &'static str {
        Self::NAMES[Self::NAMES.len() - 1 - self as usize]
    }

    /// Whether it opens with `initialize`, rather than saying everything in every request.
    pub(super) fn is_legacy(self) -> bool {
        self < Self::July2026
    }
}

/// What a client declares.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Capabilities {
    elicitation: Option<Modes>,
    extensions: Option<HashMap<String, IgnoredAny>>,
}

#[derive(Deserialize)]
struct Modes {
    form: Option<IgnoredAny>,
    url: Option<IgnoredAny>,
}

/// What can be asked of a client.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Client {
    pub(super) revision: Revision,
    /// It shows forms.
    pub(super) form: bool,
    /// It opens links.
    pub(super) url: bool,
    /// It has the tasks extension.
    pub(super) tasks: bool,
}

impl Client {
    pub(super) fn new(revision: Revision, declared: &Capabilities) -> Self {
        let modes = declared.elicitation.as_ref();
        let extensions = declared.extensions.as_ref();
        Self {
            revision,
            // Naming no mode means forms.
            form: revision >= Revision::June2025
                && modes.is_some_and(|modes| modes.form.is_some() || modes.url.is_none()),
            url: revision >= Revision::November2025
                && modes.is_some_and(|modes| modes.url.is_some()),
            tasks: !revision.is_legacy() && extensions.is_some_and(|it| it.contains_key(TASKS)),
        }
    }

    /// A session id that holds all that there is to remember. It grants nothing, so it needs no
    /// seal: whoever alters it only misstates what they can do.
    pub(super) fn new_session(self) -> String {
        let flag = |has, letter| if has { letter } else { '-' };
        let (form, url) = (flag(self.form, 'f'), flag(self.url, 'u'));
        let nonce = rand::random::<u128>();
        format!("{}.{form}{url}.{nonce:032x}", self.revision.name())
    }

    fn of_session(session: &str) -> Option<Self> {
        let (revision, rest) = session.split_once('.')?;
        let (flags, nonce) = rest.split_once('.')?;
        let revision = Revision::named(revision).ok().filter(|it| it.is_legacy())?;
        (flags.len() == 2 && nonce.len() == 32).then_some(Self {
            revision,
            form: flags.starts_with('f'),
            url: flags.ends_with('u'),
            tasks: false,
        })
    }

    /// The client behind a message that does not describe it. Without a session it can do nothing.
    pub(super) fn of_headers(headers: &HeaderMap) -> Result<Self, Fault> {
        let stated = headers::text(headers, headers::VERSION).map(Revision::named);
        let revision = stated.transpose()?.unwrap_or(Revision::March2025);
        match headers::text(headers, headers::SESSION).filter(|_| revision.is_legacy()) {
            None => Ok(Self::new(revision, &Capabilities::default())),
            Some(session) => Self::of_session(session).ok_or_else(|| {
                Fault::invalid_request("there is no such session; send `initialize` without one")
                    .with_status(StatusCode::NOT_FOUND)
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_session_id_gives_its_client_back() {
        let modes = [
            json!(null),
            json!({}),
            json!({"url": {}}),
            json!({"form": {}, "url": {}}),
        ];
        for name in &Revision::NAMES[1..] {
            for modes in &modes {
                let declared = serde_json::from_value(json!({"elicitation": modes})).unwrap();
                let client = Client::new(Revision::named(name).unwrap(), &declared);
                assert_eq!(client.revision.name(), *name);
                assert_eq!(Client::of_session(&client.new_session()), Some(client));
            }
        }
    }
}
