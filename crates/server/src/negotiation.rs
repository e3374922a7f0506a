//! The version and the extensions that a request asks for.

use std::borrow::Cow;

use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use crosstie_a2a::{
    AgentExtension, EXTENSIONS_HEADER, Error, ErrorKind, Message, VERSION_HEADER, Version, v0_3,
};

/// [`VERSION_HEADER`], in the form that is quick to look up.
static VERSION_NAME: HeaderName = HeaderName::from_static("a2a-version");

const EXTENSION_HEADERS: [&str; 2] = [EXTENSIONS_HEADER, v0_3::EXTENSIONS_HEADER];

/// The version in the header or the query. It is empty if there is none.
pub(crate) fn stated_version(head: &Parts) -> Cow<'_, str> {
    match head.headers.get(&VERSION_NAME) {
        Some(header) => String::from_utf8_lossy(header.as_bytes()),
        None => url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes())
            .find_map(|(name, value)| name.eq_ignore_ascii_case(VERSION_HEADER).then_some(value))
            .unwrap_or_default(),
    }
}

/// Checks a request whose method or path belongs to the version `used`. Those tell the versions
/// apart, so a request that states no version is taken at its word.
pub(crate) fn check_version(head: &Parts, used: Version, served: &[Version]) -> Result<(), Error> {
    let stated = stated_version(head);
    let stated = if stated.is_empty() {
        used.as_str()
    } else {
        &stated
    };
    let (kind, message) = match Version::named(stated).filter(|it| served.contains(it)) {
        Some(version) if version == used => return Ok(()),
        Some(Version::V1_0) => (
            ErrorKind::MethodNotFound,
            format!(
                "that is a method of A2A {used}, and {VERSION_HEADER} says {stated:.20}; \
                 use a method of 1.0, such as SendMessage"
            ),
        ),
        Some(Version::V0_3) => (
            ErrorKind::VersionNotSupported,
            format!(
                "that is a request of A2A {used}, and {VERSION_HEADER} says {stated:.20}; \
                 0.3 is served over JSON-RPC, with methods such as message/send"
            ),
        ),
        None => {
            let served: Vec<_> = served.iter().map(|it| it.as_str()).collect();
            let served = served.join(" and ");
            let message = format!("this agent speaks A2A {served}, not {stated:.20}");
            (ErrorKind::VersionNotSupported, message)
        }
    };
    Err(Error::new(kind, message))
}

/// The URIs of the extensions that the agent declares and the request lists.
pub(crate) struct Active<'a>(Vec<&'a str>);

impl<'a> Active<'a> {
    pub(crate) fn find(headers: &HeaderMap, declared: &'a [AgentExtension]) -> Result<Self, Error> {
        let is_listed = |extension: &&AgentExtension| {
            let lists = EXTENSION_HEADERS.iter().flat_map(|it| headers.get_all(*it));
            let mut uris = lists.flat_map(|list| list.as_bytes().split(|byte| *byte == b','));
            uris.any(|uri| uri.trim_ascii() == extension.uri.as_bytes())
        };
        let (listed, others): (Vec<_>, Vec<_>) = declared.iter().partition(is_listed);
        let missing = others.iter().filter(|extension| extension.required);
        let missing: Vec<_> = missing.map(|extension| extension.uri.as_str()).collect();
        if !missing.is_empty() {
            let message = format!(
                "this agent requires extensions that the {EXTENSIONS_HEADER} header does not list: {}",
                missing.join(", ")
            );
            return Err(Error::new(ErrorKind::ExtensionSupportRequired, message));
        }
        Ok(Self(listed.iter().map(|it| it.uri.as_str()).collect()))
    }

    /// Lists them in the message, where the agent sees them and where they are stored.
    pub(crate) fn note_in(&self, message: &mut Message) {
        for uri in &self.0 {
            if !message.extensions.iter().any(|listed| listed == uri) {
                message.extensions.push((*uri).to_owned());
            }
        }
    }

    /// Lists them in the response, under the name that the request used.
    pub(crate) fn echo(&self, request: &HeaderMap, response: &mut HeaderMap) {
        if self.0.is_empty() {
            return;
        }
        // They have come in a header, so they fit in one.
        let Ok(list) = HeaderValue::try_from(self.0.join(",")) else {
            return;
        };
        for name in EXTENSION_HEADERS {
            if request.contains_key(name) {
                response.insert(name, list.clone());
            }
        }
    }
}
