//! Which addresses a request for a credential may go to.
//!
//! A called server names its metadata and its authorization server. That must not become a way
//! into our own network.

use std::time::Duration;

use http::Method;
use http::header::ACCEPT;
use reqwest::{RequestBuilder, redirect};
use url::Url;

use super::oauth::{self, Error};
use crate::client::{self, is_loopback};
use crate::egress::{AddressRule, Egress};

const TIMEOUT: Duration = Duration::from_secs(30);

/// On whose word an address is used.
pub(super) enum Reach {
    /// The configuration's, or that of an issuer which the configuration names.
    Configured,
    /// That of the server at this address.
    Named(Url, AddressRule),
}

impl Reach {
    /// No redirect is followed, so that what is sent goes to `url` alone.
    pub(super) async fn begin(&self, method: Method, url: &Url) -> Result<RequestBuilder, Error> {
        let request = match self {
            Self::Named(server, rule) if !is_beside(server, url) => {
                let egress = Egress::new(rule.clone());
                let checked = egress.check(url.as_str()).await;
                let request = checked.and_then(|()| egress.request(method, url.as_str()));
                request.map_err(|why| {
                    tracing::warn!(at = crate::address::for_log(url), "{why}");
                    Error::Unusable(format!(
                        "the server names an address that is refused: {why}; \
                         list it there, or give the credential an `issuer` and a `resource`"
                    ))
                })?
            }
            _ => {
                let client = client::builder(url).redirect(redirect::Policy::none());
                let client = client.build().map_err(oauth::unreachable)?;
                client.request(method, url.clone())
            }
        };
        Ok(request.timeout(TIMEOUT).header(ACCEPT, "application/json"))
    }
}

/// Whether `url` leads nowhere that the server's own address does not.
fn is_beside(server: &Url, url: &Url) -> bool {
    server.origin() == url.origin() || is_loopback(server) && is_loopback(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This sends nothing.
    async fn allows(server: &str, allowed: &[&str], url: &str) -> bool {
        let rule = AddressRule::allowing(allowed.iter().map(|it| it.parse().unwrap()).collect());
        let (reach, url) = (Reach::Named(server.parse().unwrap(), rule), url.parse());
        reach.begin(Method::GET, &url.unwrap()).await.is_ok()
    }

    #[tokio::test]
    async fn a_server_elsewhere_cannot_name_a_private_address() {
        let server = "https://tools.example/mcp";
        for url in [
            "https://127.0.0.1/a",
            "https://localhost/a",
            "https://10.1.2.3/a",
        ] {
            assert!(!allows(server, &[], url).await, "{url}");
        }
        assert!(allows(server, &["10.1.0.0/16"], "https://10.1.2.3/a").await);
    }

    #[tokio::test]
    async fn a_private_server_may_name_only_itself() {
        assert!(allows("https://10.1.2.3/mcp", &[], "https://10.1.2.3/a").await);
        assert!(!allows("https://10.1.2.3/mcp", &[], "https://10.1.2.3:8443/a").await);
        assert!(allows("http://localhost:1/mcp", &[], "http://127.0.0.1:2/a").await);
        assert!(!allows("http://localhost:1/mcp", &[], "https://10.1.2.3/a").await);
    }
}
