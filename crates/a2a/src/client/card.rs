//! Finding an agent's card, and keeping it fresh.

use http::header::{ETAG, IF_NONE_MATCH};
use http::{HeaderValue, Method, StatusCode};
use url::Url;

use super::http::check_status;
use super::{Error, Http, Options};
use crate::{AgentCard, CARD_PATH, OLD_CARD_PATH, VERSION, VERSION_HEADER, v0_3};

/// Fetches the card of the agent at `address`, which is its base URL or the URL of its card.
pub async fn find_card(address: &Url, options: &Options) -> Result<AgentCard, Error> {
    Ok(FoundCard::find(address, options).await?.card)
}

/// A card, with what is needed to ask whether it has changed.
#[derive(Clone, Debug)]
pub struct FoundCard {
    /// The card in its 1.0 form, whichever version it was written in.
    pub card: AgentCard,
    /// The card as it came.
    pub json: bytes::Bytes,
    /// Where it was found.
    pub url: Url,
    address: Url,
    etag: Option<HeaderValue>,
}

impl FoundCard {
    /// Looks for the card of the agent at `address`, which is its base URL or the URL of its card.
    pub async fn find(address: &Url, options: &Options) -> Result<Self, Error> {
        Self::search(address, None, options).await
    }

    /// The card as it is now. A server that gave it an `ETag` sends it only if it has changed.
    pub async fn refreshed(&self, options: &Options) -> Result<Self, Error> {
        Self::search(&self.address, Some(self), options).await
    }

    async fn search(address: &Url, known: Option<&Self>, options: &Options) -> Result<Self, Error> {
        let http = Http::new(address, options)?;
        let mut places = places(address);
        places.sort_by_key(|url| known.is_none_or(|known| known.url != *url));
        let mut first_fault = None;
        for url in places {
            let known = known.filter(|known| known.url == url);
            let mut request = http.request(Method::GET, url.clone());
            if let Some(etag) = known.and_then(|known| known.etag.as_ref()) {
                request = request.header(IF_NONE_MATCH, etag);
            }
            let request = request.header(VERSION_HEADER, VERSION);
            let response = request.timeout(options.timeout).send().await?;
            let (status, etag) = (response.status(), response.headers().get(ETAG).cloned());
            if let Some(known) = known.filter(|_| status == StatusCode::NOT_MODIFIED) {
                return Ok(known.clone());
            }
            let is_stream = super::http::is_event_stream(&response);
            // An MCP server may answer a GET with a stream that never ends.
            let json = if is_stream {
                Vec::new()
            } else {
                http.body(response).await?
            };
            let fault = match check_status(status, &json).map(|()| v0_3::card::read(&json)) {
                Ok(Ok(card)) => {
                    let (json, address) = (json.into(), address.clone());
                    return Ok(Self {
                        card,
                        json,
                        url,
                        address,
                        etag,
                    });
                }
                Ok(Err(why)) if is_meant_as_card(&json) => {
                    Error::Card(format!("the agent's card is not valid: {why}"))
                }
                // Many sites answer any path with a page of their own.
                Ok(Err(_)) => continue,
                Err(_) if matches!(status.as_u16(), 400 | 404..=410) => continue,
                // Gateways say this of a path that they do not know, so the next place may work.
                Err(error) if matches!(status.as_u16(), 401 | 403) => error,
                Err(error) => return Err(error),
            };
            first_fault.get_or_insert(fault);
        }
        Err(first_fault.unwrap_or_else(|| {
            Error::Card(format!(
                "there is no valid A2A card at that address, nor at {CARD_PATH} beneath it"
            ))
        }))
    }
}

fn is_meant_as_card(json: &[u8]) -> bool {
    let json: serde_json::Value = serde_json::from_slice(json).unwrap_or_default();
    ["skills", "capabilities"]
        .iter()
        .any(|key| json.get(key).is_some())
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
