//! The console's cookies.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderName, header};
use cookie::{Cookie, SameSite};
use sha2::{Digest, Sha256};

use crate::Options;

/// A cookie, by what it is for.
#[derive(Clone, Copy)]
pub(super) struct Jar(pub(super) &'static str);

impl Jar {
    /// Browsers share cookies between ports, so each server names its own. The nodes of a cluster
    /// have one operator token, and so one name.
    fn name(self, options: &Options) -> String {
        let server = hex::encode(&Sha256::digest(&options.operator_token)[..4]);
        let prefix = if is_https(options) { "__Secure-" } else { "" };
        format!("{prefix}crosstie-{}-{server}", self.0)
    }

    pub(super) fn read(self, options: &Options, headers: &HeaderMap) -> Option<String> {
        let name = self.name(options);
        let lines = headers.get_all(header::COOKIE).iter();
        let lines = lines.map(|line| String::from_utf8_lossy(line.as_bytes()));
        let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
        let cookie = cookies.find(|cookie| cookie.name() == name)?;
        Some(cookie.value().to_owned())
    }

    /// It has no `Path`, so the browser keeps it to the folder of the request that set it: the
    /// console, under whatever prefix a proxy shows it.
    pub(super) fn set(
        self,
        options: &Options,
        value: &str,
        life: Duration,
    ) -> (HeaderName, String) {
        let cookie = Cookie::build((self.name(options), value))
            .http_only(true)
            .secure(is_https(options))
            .same_site(SameSite::Lax)
            .max_age(life.try_into().unwrap_or_default());
        (header::SET_COOKIE, cookie.to_string())
    }

    pub(super) fn clear(self, options: &Options) -> (HeaderName, String) {
        self.set(options, "", Duration::ZERO)
    }
}

fn is_https(options: &Options) -> bool {
    options.public_url.scheme() == "https"
}
