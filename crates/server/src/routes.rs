//! Which path serves what.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, Uri};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use crosstie_a2a::grpc::{SERVICE_PATH, is_declared as is_grpc};
use crosstie_a2a::{CARD_PATH, OLD_CARD_PATH};
use crosstie_engine::Engine;

use crate::card::{self, Card};
use crate::reply::Refusal;
use crate::{Options, admin, grpc, jsonrpc, local, rest};

/// What every handler has.
pub(crate) struct App {
    pub(crate) engine: Engine,
    pub(crate) options: Options,
    /// The agents that are not private.
    served: HashMap<String, Card>,
    pub(crate) first_served: Option<String>,
}

impl App {
    /// The name of the served agent, if there is just one.
    pub(crate) fn only_served(&self) -> Option<&str> {
        let first = self.first_served.as_deref();
        first.filter(|_| self.served.len() == 1)
    }

    /// A private agent looks like one that is not there.
    pub(crate) fn card(&self, agent: &str) -> Result<&Card, Refusal> {
        self.served.get(agent).ok_or_else(|| {
            Refusal::new(
                StatusCode::NOT_FOUND,
                format!("no agent named {agent:.80} is served here"),
            )
        })
    }
}

/// All interfaces of an engine.
pub fn router(engine: Engine, options: Options) -> Router {
    let served = || engine.agents().iter().filter(|agent| !agent.private);
    let app = Arc::new(App {
        served: served()
            .map(|agent| (agent.name.clone(), Card::new(agent, &options)))
            .collect(),
        first_served: served().next().map(|agent| agent.name.clone()),
        engine,
        options,
    });
    let mut routes = admin::routes();
    routes.extend([
        ("/agents/{agent}".to_owned(), post(jsonrpc::call)),
        ("/agents".to_owned(), get(crate::catalogue::list)),
        (format!("{SERVICE_PATH}/{{method}}"), post(grpc::call)),
        ("/healthz".to_owned(), get(async || "ok\n")),
        ("/readyz".to_owned(), get(ready)),
    ]);
    for path in [CARD_PATH, OLD_CARD_PATH] {
        routes.push((format!("/agents/{{agent}}{path}"), get(card::of_agent)));
        routes.push((path.to_owned(), get(card::of_first)));
    }

    // A proxy may or may not take the public path off, and a trailing slash changes nothing.
    let public_path = app.options.public_url.path().trim_end_matches('/');
    let prefixes = std::iter::once("").chain(Some(public_path).filter(|path| !path.is_empty()));
    let mut router = Router::new().without_v07_checks();
    for prefix in prefixes {
        for (path, handler) in &routes {
            for slash in ["", "/"] {
                router = router.route(&format!("{prefix}{path}{slash}"), handler.clone());
            }
        }
        let beneath_agent = format!("{prefix}/agents/{{agent}}/{{*resource}}");
        router = router.route(&beneath_agent, any(rest::call));
    }
    router
        .fallback(not_found)
        .layer(middleware::from_fn(admit))
        .with_state(app)
}

async fn admit(request: Request, next: Next) -> Response {
    match local::check(request.uri(), request.headers()) {
        Ok(()) => next.run(request).await,
        Err(refusal) if is_grpc(request.headers()) => grpc::refuse(refusal.into()),
        Err(refusal) => refusal.into_response(),
    }
}

async fn ready(State(app): State<Arc<App>>) -> (StatusCode, &'static str) {
    if app.engine.is_ready() {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n")
    }
}

async fn not_found(uri: Uri) -> Refusal {
    let message = format!(
        "nothing is served at {:.200}; agents are at /agents/NAME",
        uri.path()
    );
    Refusal::new(StatusCode::NOT_FOUND, message)
}
