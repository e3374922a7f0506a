//! What handlers take and give. Each type both does its work and describes it.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use crosstie_a2a::{StreamResponse, jsonrpc};
use crosstie_engine::Caller;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::openapi::Entry;
use super::operation::Described;
use crate::body;
use crate::console::SignedIn;
use crate::reply::{self, Refusal};
use crate::routes::App;

/// Someone with credentials. The engine decides which items are theirs to rule on.
pub(super) struct Approver(pub(super) Caller);

impl FromRequestParts<Arc<App>> for Approver {
    type Rejection = Refusal;

    async fn from_request_parts(head: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        if let Some(SignedIn(caller)) = head.extensions.get() {
            return Ok(Self(caller.clone()));
        }
        app.door.admit(head).await?.as_admin().map(Self)
    }
}

impl Described for Approver {
    fn describe(entry: &mut Entry<'_>) {
        entry.refusal(
            StatusCode::UNAUTHORIZED,
            "Credentials are missing or wrong.",
        );
        entry.refusal(
            StatusCode::TOO_MANY_REQUESTS,
            "The caller is past `auth.rate_limit`.",
        );
    }
}

/// Proof that the request carries the operator token.
pub(crate) struct Operator;

impl FromRequestParts<Arc<App>> for Operator {
    type Rejection = Refusal;

    async fn from_request_parts(head: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        let Approver(caller) = Approver::from_request_parts(head, app).await?;
        let refusal = || {
            Refusal::new(
                StatusCode::FORBIDDEN,
                "this needs the operator token; others may use only the inbox",
            )
        };
        (caller == Caller::operator())
            .then_some(Self)
            .ok_or_else(refusal)
    }
}

impl Described for Operator {
    fn describe(entry: &mut Entry<'_>) {
        Approver::describe(entry);
        entry.refusal(StatusCode::FORBIDDEN, "This needs the operator token.");
    }
}

impl Described for State<Arc<App>> {
    fn describe(_: &mut Entry<'_>) {}
}

/// The parameters in the path, as the fields of a struct.
pub(super) struct Path<T>(pub(super) T);

impl<T: DeserializeOwned + Send> FromRequestParts<Arc<App>> for Path<T> {
    type Rejection = Refusal;

    async fn from_request_parts(head: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        let path = axum::extract::Path::from_request_parts(head, app).await;
        path.map(|path| Self(path.0))
            .map_err(|error| Refusal::new(StatusCode::NOT_FOUND, error.body_text()))
    }
}

impl<T: JsonSchema> Described for Path<T> {
    fn describe(entry: &mut Entry<'_>) {
        entry.parameters::<T>("path");
    }
}

/// The parameters in the query, as the fields of a struct.
pub(super) struct Query<T>(pub(super) T);

impl<T: DeserializeOwned> FromRequestParts<Arc<App>> for Query<T> {
    type Rejection = Refusal;

    async fn from_request_parts(head: &mut Parts, _: &Arc<App>) -> Result<Self, Refusal> {
        let query = axum::extract::Query::try_from_uri(&head.uri);
        query
            .map(|query| Self(query.0))
            .map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, error.body_text()))
    }
}

impl<T: JsonSchema> Described for Query<T> {
    fn describe(entry: &mut Entry<'_>) {
        entry.parameters::<T>("query");
        entry.refusal(StatusCode::BAD_REQUEST, "A parameter is wrong.");
    }
}

/// A JSON object in the request's body. No body is the same as an empty object.
pub(super) struct Body<T>(pub(super) T);

impl<T: DeserializeOwned> FromRequest<Arc<App>> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Refusal> {
        let (head, body) = request.into_parts();
        let body = body::read_json(&head.headers, body, &app.options).await?;
        let json: &[u8] = if body.is_empty() { b"{}" } else { &body };
        Ok(Self(jsonrpc::read_object(json)?))
    }
}

impl<T: JsonSchema> Described for Body<T> {
    fn describe(entry: &mut Entry<'_>) {
        entry.body::<T>();
        entry.refusal(StatusCode::BAD_REQUEST, "The body is wrong.");
        entry.refusal(
            StatusCode::PAYLOAD_TOO_LARGE,
            "The body is past `limits.request_body`.",
        );
        entry.refusal(
            StatusCode::REQUEST_TIMEOUT,
            "The body is slower than `limits.request_timeout` allows.",
        );
    }
}

/// A reply in JSON.
pub(super) struct Reply<T>(pub(super) T);

impl<T: Serialize> IntoResponse for Reply<T> {
    fn into_response(self) -> Response {
        reply::json(StatusCode::OK, &self.0)
    }
}

impl<T: JsonSchema> Described for Reply<T> {
    fn describe(entry: &mut Entry<'_>) {
        entry.reply::<T>("application/json", "Success.");
    }
}

/// A reply of server-sent events, each an A2A `StreamResponse`.
pub(super) struct Events(pub(super) Response);

impl IntoResponse for Events {
    fn into_response(self) -> Response {
        self.0
    }
}

impl Described for Events {
    fn describe(entry: &mut Entry<'_>) {
        let about = "Server-sent events. The schema is that of each event's `data`.";
        entry.reply::<StreamResponse>("text/event-stream", about);
    }
}

impl<T: Described> Described for Result<T, Refusal> {
    fn describe(entry: &mut Entry<'_>) {
        T::describe(entry);
    }
}
