//! HTTP clients for the addresses that a configuration names.

use std::time::Duration;

use reqwest::{Client, ClientBuilder};
use url::{Host, Url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Below the keep-alive time of common servers. A call that crosses the server's closing of an
/// idle connection would be an unknown outcome.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

/// The beginnings of a client for `url`.
pub(crate) fn builder(url: &Url) -> ClientBuilder {
    let builder = Client::builder()
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT);
    match is_loopback(url) {
        true => builder.no_proxy(),
        false => builder,
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}
