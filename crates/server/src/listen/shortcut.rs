//! Takes the POSTs of the A2A bindings straight to their handlers.
//!
//! The router would do the same, but with many more allocations and copies. It still gets any
//! path that is written in an unusual way, and all requests of a server that mounts it.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::Method;
use axum::response::{IntoResponse, Response};
use crosstie_a2a::grpc::SERVICE_PATH;
use futures::FutureExt;
use futures::future::BoxFuture;
use hyper::Request;
use hyper::body::Incoming;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;

use super::Front;
use crate::routes::App;
use crate::{grpc, jsonrpc, rest};

enum Target {
    JsonRpc(String),
    Rest(String, String),
    Grpc(String),
}

impl Front {
    pub(super) fn answer(
        &self,
        request: Request<Incoming>,
    ) -> BoxFuture<'static, Result<Response, Infallible>> {
        let app = self.app.as_ref();
        let Some((app, target)) = app.zip(app.and_then(|app| target(app, &request))) else {
            return TowerToHyperService::new(self.router.clone())
                .call(request)
                .boxed();
        };
        let (app, request) = (State(Arc::clone(app)), request.map(Body::new));
        match target {
            Target::JsonRpc(agent) => jsonrpc::call(app, Path(agent), request).map(done).boxed(),
            Target::Rest(agent, resource) => rest::call(app, Path((agent, resource)), request)
                .map(done)
                .boxed(),
            Target::Grpc(method) => grpc::call(app, Path(method), request).map(done).boxed(),
        }
    }
}

fn done(response: impl IntoResponse) -> Result<Response, Infallible> {
    Ok(response.into_response())
}

fn target(app: &App, request: &Request<Incoming>) -> Option<Target> {
    let path = request
        .uri()
        .path()
        .strip_prefix(app.options.public_path())?;
    if request.method() != Method::POST {
        return None;
    }
    let Some(beneath) = path.strip_prefix("/agents/") else {
        let method = path.strip_prefix(SERVICE_PATH)?.strip_prefix('/')?;
        let is_word = !method.is_empty() && method.bytes().all(|it| it.is_ascii_alphabetic());
        return is_word.then(|| Target::Grpc(method.into()));
    };
    match beneath.split_once('/').unwrap_or((beneath, "")) {
        (agent, _) if !app.serves(agent) => None,
        (agent, "") => Some(Target::JsonRpc(agent.into())),
        (agent, resource @ ("message:send" | "message:stream")) => {
            Some(Target::Rest(agent.into(), resource.into()))
        }
        _ => None,
    }
}
