//! Agent cards: what an agent says of itself, and what the server really offers.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use crosstie_a2a::{AgentCapabilities, AgentCard};
use crosstie_engine::Registration;

use crate::reply::{JSON, Refusal};
use crate::routes::App;
use crate::{Options, interfaces};

/// A card, ready to send.
pub(crate) struct Card(Bytes);

impl Card {
    pub(crate) fn new(agent: &Registration, options: &Options) -> Self {
        let card = AgentCard {
            supported_interfaces: interfaces::of(&agent.name, &options.public_url),
            capabilities: AgentCapabilities {
                streaming: Some(true),
                push_notifications: Some(true),
                ..AgentCapabilities::default()
            },
            ..agent.card.clone()
        };
        Self(
            serde_json::to_vec(&card)
                .expect("a card has only string keys")
                .into(),
        )
    }

    fn response(&self) -> Response {
        ([(header::CONTENT_TYPE, JSON)], self.0.clone()).into_response()
    }
}

pub(crate) async fn of_agent(
    State(app): State<Arc<App>>,
    Path(agent): Path<String>,
) -> Result<Response, Refusal> {
    app.card(&agent).map(Card::response)
}

pub(crate) async fn of_first(State(app): State<Arc<App>>) -> Result<Response, Refusal> {
    let none = || Refusal::new(StatusCode::NOT_FOUND, "every agent here is private");
    app.card(app.first_served.as_ref().ok_or_else(none)?)
        .map(Card::response)
}
