//! The way into the console.

use std::sync::Arc;

use axum::extract::State;
use crosstie_a2a::Error;

use super::extract::{Operator, Reply};
use crate::console::{SignInLink, sign_in_link};
use crate::reply::Refusal;
use crate::routes::App;

pub(super) async fn link(
    _: Operator,
    State(app): State<Arc<App>>,
) -> Result<Reply<SignInLink>, Refusal> {
    let options = &app.options;
    let link = sign_in_link(
        &options.keyring,
        &options.public_url,
        &options.operator_token,
    )
    .await;
    Ok(Reply(link.map_err(Error::from)?))
}
