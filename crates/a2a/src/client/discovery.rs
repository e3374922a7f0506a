//! Choosing among the interfaces on a card.

use std::sync::Arc;

use url::Url;

use super::jsonrpc::JsonRpc;
use super::rest::Rest;
use super::v0_3::OldJsonRpc;
use super::{Binding, Error, Options};
use crate::{AgentCard, AgentInterface, Version};

type Connect = fn(Url, &Options) -> Result<Arc<dyn Binding>, Error>;

const GRPC: &str = "GRPC";

/// What this client speaks.
const SPOKEN: &[(&str, Version, Connect)] = &[
    ("JSONRPC", Version::V1_0, |url, options| {
        Ok(Arc::new(JsonRpc::new(url, options)?))
    }),
    ("HTTP+JSON", Version::V1_0, |url, options| {
        Ok(Arc::new(Rest::new(url, options)?))
    }),
    #[cfg(feature = "grpc")]
    (GRPC, Version::V1_0, |url, options| {
        Ok(Arc::new(super::grpc::Grpc::new(url, options)?))
    }),
    ("JSONRPC", Version::V0_3, |url, options| {
        Ok(Arc::new(OldJsonRpc::new(url, options)?))
    }),
];

/// An interface that this client can call.
pub(super) struct Choice<'a> {
    pub(super) interface: &'a AgentInterface,
    pub(super) endpoint: Url,
    pub(super) connect: Connect,
}

/// The first interface that this client can call, in the newest version that has one.
pub(super) fn choose_interface<'a>(
    card: &'a AgentCard,
    address: &Url,
) -> Result<Choice<'a>, Error> {
    let interfaces = &card.supported_interfaces;
    let first_in = |version| {
        interfaces.iter().find_map(|interface| {
            Some(Choice {
                interface,
                connect: spoken(interface, version)?,
                endpoint: endpoint(interface, address)?,
            })
        })
    };
    let choice = Version::ALL.into_iter().find_map(first_in);
    choice.ok_or_else(|| nothing_fits(interfaces, address))
}

fn spoken(interface: &AgentInterface, wanted: Version) -> Option<Connect> {
    let offered = Version::to_call(&interface.protocol_version).filter(|it| *it == wanted)?;
    let row = SPOKEN.iter().find(|(binding, version, _)| {
        *version == offered && interface.protocol_binding.eq_ignore_ascii_case(binding)
    });
    row.map(|(_, _, connect)| *connect)
}

/// Where an interface is called, if that is an HTTP URL. Its card was found at `address`.
pub fn endpoint(interface: &AgentInterface, address: &Url) -> Option<Url> {
    let url = Some(&interface.url).filter(|url| !url.is_empty())?;
    let url = if interface.protocol_binding.eq_ignore_ascii_case(GRPC) && !url.contains("://") {
        // `host:port` does not say whether it has TLS. What was found over TLS is called over TLS.
        let scheme = match url.ends_with(":443") {
            true => "https",
            false => address.scheme(),
        };
        format!("{scheme}://{url}").parse()
    } else {
        address.join(url)
    };
    url.ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
}

fn nothing_fits(interfaces: &[AgentInterface], address: &Url) -> Error {
    let offer = |it: &AgentInterface| {
        let flaw = match endpoint(it, address) {
            Some(_) => "",
            None => " at an address that is not an HTTP URL",
        };
        format!("{} {}{flaw}", it.protocol_binding, it.protocol_version)
    };
    let offers = match interfaces {
        [] => "no address".into(),
        _ => interfaces.iter().map(offer).collect::<Vec<_>>().join(", "),
    };
    let spoken = SPOKEN
        .iter()
        .map(|(name, version, _)| format!("{name} {version}"));
    let spoken = spoken.collect::<Vec<_>>().join(", ");
    Error::Card(format!(
        "the agent offers {offers}, and this client speaks {spoken}"
    ))
}

#[cfg(all(test, feature = "grpc"))]
mod tests {
    use super::*;

    /// Each offer is a binding, a version and an address.
    fn choice(found_at: &str, offers: &[[&str; 3]]) -> String {
        let interface = |[binding, version, url]: &[&str; 3]| AgentInterface {
            url: (*url).into(),
            protocol_binding: (*binding).into(),
            protocol_version: (*version).into(),
            tenant: String::new(),
        };
        let card = AgentCard {
            supported_interfaces: offers.iter().map(interface).collect(),
            ..AgentCard::default()
        };
        match choose_interface(&card, &found_at.parse().expect("a URL")) {
            Ok(choice) => choice.endpoint.into(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn the_first_interface_that_can_be_called_wins() {
        let offers = [
            ["WEBSOCKET", "1.0", "/socket"],
            ["JSONRPC", "2.0", "/future"],
            ["GRPC", "0.3", "a.example:1"],
            ["JSONRPC", "1.0", "ftp://a.example"],
            ["JSONRPC", "0.3", "/old"],
            ["HTTP+JSON", "1.0", "/rest"],
            ["JSONRPC", "1.0", "/rpc"],
        ];
        let among_first = |count| choice("https://a.example", &offers[..count]);
        assert_eq!(among_first(7), "https://a.example/rest");
        assert_eq!(among_first(5), "https://a.example/old");
        assert_eq!(
            among_first(4),
            "the agent offers WEBSOCKET 1.0, JSONRPC 2.0, GRPC 0.3, JSONRPC 1.0 at an address \
             that is not an HTTP URL, and this client speaks JSONRPC 1.0, HTTP+JSON 1.0, \
             GRPC 1.0, JSONRPC 0.3"
        );
    }

    #[test]
    fn a_grpc_address_has_tls_if_its_card_had() {
        for (found_at, offered, called) in [
            ("https://a.example", "b.example:1", "https://b.example:1/"),
            ("http://a.example", "[::1]:1", "http://[::1]:1/"),
            ("http://a.example", "b.example:443", "https://b.example/"),
            (
                "http://a.example",
                "https://b.example",
                "https://b.example/",
            ),
        ] {
            assert_eq!(choice(found_at, &[["GRPC", "1.0", offered]]), called);
        }
    }
}
