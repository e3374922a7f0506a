//! Agent cards: what an agent says of itself, and what the server really offers.

use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use crosstie_a2a::signing::{self, JWKS_PATH, SigningKey};
use crosstie_a2a::{AgentCapabilities, AgentCard, AgentInterface, Version, v0_3};
use crosstie_engine::Registration;
use httpdate::HttpDate;
use sha2::{Digest, Sha256};

use crate::reply::{JSON, Refusal};
use crate::routes::App;
use crate::{Options, interfaces};

const CACHE_CONTROL: &str = "max-age=300";

/// A served agent's card.
pub(crate) struct Card {
    pub(crate) agent: Registration,
    /// Made when first asked for, as signing a thousand cards would hold up the start.
    ready: OnceLock<Ready>,
}

struct Ready {
    card: AgentCard,
    json: Bytes,
    etag: String,
    /// A card can change only at a start or a reload, which is no later than this.
    modified: HttpDate,
}

impl Card {
    pub(crate) fn new(agent: &Registration) -> Self {
        Self {
            agent: agent.clone(),
            ready: OnceLock::new(),
        }
    }

    pub(crate) fn signed(&self, options: &Options) -> &AgentCard {
        &self.ready(options).card
    }

    fn ready(&self, options: &Options) -> &Ready {
        self.ready.get_or_init(|| Ready::new(&self.agent, options))
    }
}

impl Ready {
    fn new(agent: &Registration, options: &Options) -> Self {
        let mut interfaces = interfaces::of(&agent.name, &options.public_url);
        if options.a2a_versions.contains(&Version::V0_3) {
            let json_rpc = interfaces
                .iter()
                .find(|it| it.protocol_binding == "JSONRPC");
            interfaces.extend(json_rpc.cloned().map(|interface| AgentInterface {
                protocol_version: Version::V0_3.to_string(),
                ..interface
            }));
        }
        let mut card = AgentCard {
            supported_interfaces: interfaces,
            capabilities: AgentCapabilities {
                streaming: Some(true),
                push_notifications: Some(true),
                ..agent.card.capabilities.clone()
            },
            ..agent.card.clone()
        };
        if let Some(auth) = &options.auth {
            auth.declare(agent.allow.as_deref(), &mut card);
        }
        // Without the signatures, which differ each time though they say the same.
        let meaning = serde_json::json!([card, SigningKey::publish(&options.signing_keys)]);
        let base = options.public_url.as_str().trim_end_matches('/');
        signing::sign(
            &mut card,
            &options.signing_keys,
            &format!("{base}{JWKS_PATH}"),
        );
        Self {
            etag: format!(
                "\"{}\"",
                hex::encode(&Sha256::digest(meaning.to_string())[..16])
            ),
            json: v0_3::card::for_both_versions(&card).to_string().into(),
            modified: SystemTime::now().into(),
            card,
        }
    }

    fn response(&self, request: &HeaderMap) -> Response {
        let caching = [
            (header::CACHE_CONTROL, CACHE_CONTROL),
            (header::ETAG, &self.etag),
            (header::LAST_MODIFIED, &self.modified.to_string()),
        ];
        if self.is_known_to(request) {
            return (StatusCode::NOT_MODIFIED, caching).into_response();
        }
        (caching, [(header::CONTENT_TYPE, JSON)], self.json.clone()).into_response()
    }

    /// By the rules of RFC 9110, section 13.1: tags compare weakly, and outrank the date.
    fn is_known_to(&self, request: &HeaderMap) -> bool {
        let values = |name| {
            request
                .get_all(name)
                .iter()
                .filter_map(|it| it.to_str().ok())
        };
        if request.contains_key(header::IF_NONE_MATCH) {
            let tags = values(header::IF_NONE_MATCH).flat_map(|list| list.split(','));
            let mut tags = tags.map(|tag| tag.trim().trim_start_matches("W/"));
            return tags.any(|tag| tag == "*" || tag == self.etag);
        }
        values(header::IF_MODIFIED_SINCE).any(|date| {
            date.parse()
                .is_ok_and(|date: HttpDate| date >= self.modified)
        })
    }
}

pub(crate) async fn of_agent(
    State(app): State<Arc<App>>,
    Path(agent): Path<String>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    Ok(app.card(&agent)?.ready(&app.options).response(&headers))
}

pub(crate) async fn of_first(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let none = || Refusal::new(StatusCode::NOT_FOUND, "every agent here is private");
    let agent = app.first_served.as_ref().ok_or_else(none)?;
    Ok(app.card(agent)?.ready(&app.options).response(&headers))
}

pub(crate) async fn keys(State(app): State<Arc<App>>) -> Response {
    crate::reply::json(
        StatusCode::OK,
        &SigningKey::publish(&app.options.signing_keys),
    )
}
