//! Choosing among the interfaces on a card.

use url::Url;

use super::Error;
use crate::{AgentCard, AgentInterface, Version};

/// The first interface in the newest version that this client speaks, with its URL.
pub(super) fn choose_interface<'a>(
    card: &'a AgentCard,
    address: &Url,
) -> Result<(&'a AgentInterface, Url), Error> {
    let interfaces = &card.supported_interfaces;
    let first_in = |version| interfaces.iter().find(|it| is_spoken(it, version));
    let Some(interface) = Version::ALL.into_iter().find_map(first_in) else {
        let offers: Vec<_> = interfaces
            .iter()
            .map(|it| format!("{} {}", it.protocol_binding, it.protocol_version))
            .collect();
        let offers = match offers.is_empty() {
            true => "no address".into(),
            false => offers.join(", "),
        };
        return Err(Error::Card(format!(
            "the agent offers {offers}, and this client speaks JSONRPC 1.0 and 0.3"
        )));
    };
    match address.join(&interface.url) {
        Ok(url) if !interface.url.is_empty() && matches!(url.scheme(), "http" | "https") => {
            Ok((interface, url))
        }
        _ => Err(Error::Card(
            "the address of the JSONRPC interface on the card is not an HTTP URL".into(),
        )),
    }
}

fn is_spoken(interface: &AgentInterface, version: Version) -> bool {
    interface.protocol_binding.eq_ignore_ascii_case("JSONRPC")
        && Version::to_call(&interface.protocol_version) == Some(version)
}
