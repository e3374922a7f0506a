//! Requests to URLs that callers send us. They must not become a way into our own network.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use ipnet::IpNet;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Method, RequestBuilder, redirect};
use url::{Host, Url};

/// What IANA's special-purpose registries do not call globally reachable, and multicast. IPv6
/// outside `2000::/3` is not listed, as none of it is public.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    let ranges = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 \
        192.0.0.0/24 192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 \
        224.0.0.0/3 2001::/23 2001:db8::/32 2002::/16 3fff::/20";
    ranges
        .split(' ')
        .map(|range| range.parse().expect("these are ranges"))
        .collect()
});

/// Which addresses a caller's URL may reach: the public ones, and those that are listed.
#[derive(Clone, Debug, Default)]
pub struct AddressRule(Arc<[IpNet]>);

/// Why a caller's URL is not requested. It never names an address that DNS gave.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refused {
    /// It is not an HTTP URL.
    #[error("expected an http or https URL without a user or password")]
    NotHttp,
    /// It leads to a loopback, private or link-local address.
    #[error("the host is not a public address, and `server.allow_addresses` does not list it")]
    NotPublic,
    /// No request can be made at all.
    #[error("the server cannot make requests: {0}")]
    NoClient(String),
}

impl AddressRule {
    /// Also allows these ranges.
    pub fn allowing(ranges: Vec<IpNet>) -> Self {
        Self(ranges.into())
    }

    /// Whether the address may be reached.
    pub fn allows(&self, address: IpAddr) -> bool {
        let address = embedded_v4(address).map_or(address, IpAddr::V4);
        let is_unicast = match address {
            IpAddr::V4(_) => true,
            IpAddr::V6(v6) => v6.segments()[0] >> 13 == 0b001,
        };
        let is_in = |ranges: &[IpNet]| ranges.iter().any(|range| range.contains(&address));
        is_in(&self.0) || (is_unicast && !is_in(&NOT_PUBLIC))
    }

    /// The addresses of `host` that may be reached.
    async fn look_up(&self, host: &str) -> std::io::Result<Vec<SocketAddr>> {
        let found = tokio::net::lookup_host((host, 0)).await?;
        Ok(found.filter(|address| self.allows(address.ip())).collect())
    }
}

/// The IPv4 address that an IPv4-mapped or NAT64 address leads to.
fn embedded_v4(address: IpAddr) -> Option<Ipv4Addr> {
    let IpAddr::V6(v6) = address else { return None };
    let is_embedding = matches!(
        v6.segments(),
        [0, 0, 0, 0, 0, 0xffff, ..] | [0x64, 0xff9b, 0, 0, 0, 0, ..]
    );
    is_embedding.then(|| Ipv4Addr::from_bits(v6.to_bits() as u32))
}

/// The connection goes to the very addresses that were checked, so DNS cannot change in between.
impl Resolve for AddressRule {
    fn resolve(&self, name: Name) -> Resolving {
        let rule = self.clone();
        Box::pin(async move {
            let addresses = rule.look_up(name.as_str()).await?;
            if addresses.is_empty() {
                return Err(Refused::NotPublic.into());
            }
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

/// An HTTP client for callers' URLs. It follows no redirect, and uses no proxy, which would resolve
/// names out of our sight.
pub struct Egress {
    rule: AddressRule,
    /// Built when first needed, because loading the root certificates takes time.
    client: OnceLock<Result<reqwest::Client, Refused>>,
}

impl Egress {
    /// A client that keeps to this rule.
    pub fn new(rule: AddressRule) -> Self {
        let client = OnceLock::new();
        Self { rule, client }
    }

    /// Begins a request.
    pub fn request(&self, method: Method, url: &str) -> Result<RequestBuilder, Refused> {
        let client = self.client.get_or_init(|| {
            let builder = reqwest::Client::builder()
                .user_agent(concat!("crosstie/", env!("CARGO_PKG_VERSION")))
                .dns_resolver(self.rule.clone())
                .redirect(redirect::Policy::none())
                .no_proxy()
                .pool_idle_timeout(Duration::from_secs(3));
            builder
                .build()
                .map_err(|error| Refused::NoClient(error.to_string()))
        });
        Ok(client.clone()?.request(method, self.parse(url)?))
    }

    /// Refuses a URL that leads nowhere that may be reached. A name that does not resolve passes,
    /// as it may yet: each request checks again.
    pub async fn check(&self, url: &str) -> Result<(), Refused> {
        let url = self.parse(url)?;
        let Some(name) = url.domain() else {
            return Ok(());
        };
        match tokio::time::timeout(Duration::from_secs(2), self.rule.look_up(name)).await {
            Ok(Ok(addresses)) if addresses.is_empty() => Err(Refused::NotPublic),
            _ => Ok(()),
        }
    }

    /// An address in the URL itself never reaches the resolver, so it is checked here.
    fn parse(&self, url: &str) -> Result<Url, Refused> {
        let url = Url::parse(url).map_err(|_| Refused::NotHttp)?;
        let has_user = !url.username().is_empty() || url.password().is_some();
        let is_allowed = match url.host() {
            _ if has_user || !matches!(url.scheme(), "http" | "https") => {
                return Err(Refused::NotHttp);
            }
            Some(Host::Ipv4(address)) => self.rule.allows(address.into()),
            Some(Host::Ipv6(address)) => self.rule.allows(address.into()),
            Some(Host::Domain(_)) | None => true,
        };
        is_allowed.then_some(url).ok_or(Refused::NotPublic)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_and_listed_addresses_are_allowed() {
        let rule = AddressRule::allowing(vec!["10.1.0.0/16".parse().unwrap()]);
        let allows = |address: &str| rule.allows(address.parse().unwrap());
        let allowed = "1.2.3.4 172.32.0.1 100.128.0.1 2a00::1 ::ffff:1.2.3.4 64:ff9b::1.2.3.4 10.1.2.3 ::ffff:10.1.2.3";
        for address in allowed.split(' ') {
            assert!(allows(address), "{address}");
        }
        let refused = "0.0.0.0 127.0.0.2 10.2.0.1 172.31.255.255 192.168.0.1 169.254.0.1 100.64.0.1 \
            224.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 64:ff9b::10.2.0.1 \
            2002:7f00:1:: 2001::1 fc00::1 fd12::1 fe80::1 ff02::1";
        for address in refused.split(' ') {
            assert!(!allows(address), "{address}");
        }
    }

    #[test]
    fn no_spelling_of_an_address_gets_past_the_rule() {
        let egress = Egress::new(AddressRule::default());
        for host in [
            "127.1",
            "2130706433",
            "0x7f.0.0.1",
            "0177.0.0.1",
            "[::ffff:7f00:1]",
            "127.0.0.1.",
        ] {
            assert_eq!(
                egress.parse(&format!("http://{host}/")),
                Err(Refused::NotPublic),
                "{host}"
            );
        }
        for url in [
            "",
            "/hook",
            "file:///etc/hosts",
            "https://user:pass@hooks.example/",
        ] {
            assert_eq!(egress.parse(url), Err(Refused::NotHttp), "{url}");
        }
    }
}
