//! Keeps a server without `auth` to this machine.
//!
//! Listening on loopback is not enough: a web page can make its visitor's browser call loopback,
//! under the page's own origin or, by DNS rebinding, under the page's own host name.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, Uri, header};

use crate::reply::Refusal;

/// Whether a host name or address, as it stands in a URL, can only mean this machine.
pub fn is_local_host(host: &str) -> bool {
    let address = host
        .trim_start_matches('[')
        .trim_end_matches(']')
        .parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

pub(crate) fn check(uri: &Uri, headers: &HeaderMap) -> Result<(), Refusal> {
    let hosts_are_local = uri.host().is_none_or(is_local_host)
        && headers.get_all(header::HOST).iter().all(|host| {
            Authority::try_from(host.as_bytes()).is_ok_and(|host| is_local_host(host.host()))
        });
    let origins_are_local = headers.get_all(header::ORIGIN).iter().all(|origin| {
        Uri::try_from(origin.as_bytes())
            .is_ok_and(|origin| origin.host().is_some_and(is_local_host))
    });
    let foreign = match (hosts_are_local, origins_are_local) {
        (true, true) => return Ok(()),
        (false, _) => "Host",
        (_, false) => "Origin",
    };
    let message = format!(
        "this server has no `auth`, so it serves this machine only, and the request's {foreign} is another"
    );
    Err(Refusal::new(StatusCode::FORBIDDEN, message))
}
