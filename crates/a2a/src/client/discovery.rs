//! Finding an agent's card, and choosing among the interfaces on it.

use http::Method;
use url::Url;

use super::{Error, Http, Options};
use crate::{AgentCard, AgentInterface, CARD_PATH, OLD_CARD_PATH, VERSION, VERSION_HEADER};

/// Fetches the card of the agent at `address`, which is its base URL or the URL of its card.
pub async fn find_card(address: &Url, options: &Options) -> Result<AgentCard, Error> {
    let http = Http::new(address, options)?;
    let mut guarded = None;
    for url in places(address) {
        let request = http.request(Method::GET, url).timeout(options.timeout);
        let response = request.header(VERSION_HEADER, VERSION).send().await?;
        match http.json::<AgentCard>(response).await {
            Ok(card) if !card.name.is_empty() => return Ok(card),
            // Many sites answer any path with a page of their own.
            Ok(_) | Err(Error::Invalid(_)) => {}
            Err(Error::Status { status, .. }) if matches!(status.as_u16(), 400 | 404..=410) => {}
            // Gateways say this of a path that they do not know, so the next place may still work.
            Err(error @ Error::Status { status, .. }) if matches!(status.as_u16(), 401 | 403) => {
                guarded.get_or_insert(error);
            }
            Err(error) => return Err(error),
        }
    }
    Err(guarded.unwrap_or_else(|| {
        Error::Card(format!(
            "there is no valid A2A card at that address, nor at {CARD_PATH} beneath it"
        ))
    }))
}

/// Where the card may be, the likeliest first.
fn places(address: &Url) -> Vec<Url> {
    if address.path().ends_with(".json") {
        return vec![address.clone()];
    }
    let beneath = |path| {
        let mut url = address.clone();
        url.set_path(&format!("{}{path}", address.path().trim_end_matches('/')));
        url
    };
    vec![beneath(CARD_PATH), beneath(OLD_CARD_PATH), address.clone()]
}

/// The first interface that this client speaks, with its URL.
pub(super) fn choose_interface<'a>(
    card: &'a AgentCard,
    address: &Url,
) -> Result<(&'a AgentInterface, Url), Error> {
    let interfaces = &card.supported_interfaces;
    let Some(interface) = interfaces.iter().find(|interface| is_spoken(interface)) else {
        let offers: Vec<_> = interfaces
            .iter()
            .map(|it| format!("{} {}", it.protocol_binding, it.protocol_version))
            .collect();
        let offers = match offers.is_empty() {
            true => "only A2A 0.3 or older".into(),
            false => offers.join(", "),
        };
        return Err(Error::Card(format!(
            "the agent offers {offers}, and this client speaks JSONRPC {VERSION}"
        )));
    };
    match address.join(&interface.url) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok((interface, url)),
        _ => Err(Error::Card(
            "the address of the JSONRPC interface on the card is not an HTTP URL".into(),
        )),
    }
}

fn is_spoken(interface: &AgentInterface) -> bool {
    let major = interface.protocol_version.split('.').next();
    interface.protocol_binding.eq_ignore_ascii_case("JSONRPC") && matches!(major, Some("1" | ""))
}
