//! Which path serves what.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::handler::Handler;
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{any, get, post};
use crosstie_a2a::grpc::SERVICE_PATH;
use crosstie_a2a::signing::JWKS_PATH;
use crosstie_a2a::{CARD_PATH, OLD_CARD_PATH};
use crosstie_engine::Engine;

use crate::auth::Door;
use crate::card::{self, Card};
use crate::reply::Refusal;
use crate::{Options, admin, grpc, jsonrpc, local, mcp, metrics, rest};

/// What every handler has.
pub(crate) struct App {
    pub(crate) engine: Engine,
    pub(crate) options: Options,
    pub(crate) door: Door,
    pub(crate) discovery: crate::console::Discovery,
    /// The agents that are not private.
    served: HashMap<String, Card>,
    pub(crate) first_served: Option<String>,
    /// The agents that stand in for exported MCP servers.
    pub(crate) stand_ins: Vec<crosstie_engine::Registration>,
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

    pub(crate) fn serves(&self, agent: &str) -> bool {
        self.served.contains_key(agent)
    }
}

pub(crate) fn app(engine: Engine, options: Options) -> Arc<App> {
    let agents = engine.agents();
    let served = || agents.iter().filter(|agent| !agent.private);
    Arc::new(App {
        served: served()
            .map(|agent| (agent.name.clone(), Card::new(agent)))
            .collect(),
        first_served: served().next().map(|agent| agent.name.clone()),
        stand_ins: (engine.agents().iter())
            .filter(|agent| agent.agent.export().is_some())
            .cloned()
            .collect(),
        discovery: crate::console::Discovery::new(&options),
        door: Door::new(
            options.auth.as_ref(),
            &options.operator_token,
            options.broker.clone(),
        ),
        engine,
        options,
    })
}

/// All interfaces.
pub(crate) fn router(app: Arc<App>) -> Router {
    // These ask the door themselves, so the commonest requests pass no layer.
    let mut routes = admin::routes();
    routes.extend([
        ("/agents/{agent}".to_owned(), post(jsonrpc::call)),
        (mcp::PATH.to_owned(), mcp::route()),
        ("/agents".to_owned(), get(crate::catalogue::list)),
        (metrics::PATH.to_owned(), get(metrics::for_operator)),
        (format!("{SERVICE_PATH}/{{method}}"), post(grpc::call)),
    ]);
    let mut open = vec![
        ("/healthz".to_owned(), get(async || "ok\n")),
        ("/readyz".to_owned(), get(ready)),
        (JWKS_PATH.to_owned(), get(card::keys)),
    ];
    // Whoever opens a link to consent is asked who they are by its pages.
    open.extend(crate::consent::routes());
    open.extend(crate::console::routes(&app));
    for path in [CARD_PATH, OLD_CARD_PATH] {
        open.push((format!("/agents/{{agent}}{path}"), get(card::of_agent)));
        open.push((path.to_owned(), get(card::of_first)));
    }
    let guard = middleware::from_fn_with_state(Arc::clone(&app), keep_to_this_machine);
    routes.extend(
        open.into_iter()
            .map(|(path, handler)| (path, handler.layer(guard.clone()))),
    );

    // A proxy may or may not take the public path off, and a trailing slash changes nothing.
    let public_path = app.options.public_path();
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
    for (path, handler) in mcp::metadata_routes(&app.options) {
        for slash in ["", "/"] {
            let handler = handler.clone().layer(guard.clone());
            router = router.route(&format!("{path}{slash}"), handler);
        }
    }
    let router = router.method_not_allowed_fallback(wrong_method.layer(guard.clone()));
    router.fallback(not_found.layer(guard)).with_state(app)
}

async fn keep_to_this_machine(
    State(app): State<Arc<App>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    if app.options.auth.is_none() {
        local::check(request.uri(), request.headers())?;
    }
    Ok(next.run(request).await)
}

async fn ready(State(app): State<Arc<App>>) -> (StatusCode, String) {
    match app.engine.readiness().await {
        Ok(()) => (StatusCode::OK, "ready\n".into()),
        Err(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")),
    }
}

async fn wrong_method(method: Method, uri: Uri) -> Refusal {
    let message = format!("{:.200} does not take {method:.20}", uri.path());
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, message)
}

async fn not_found(uri: Uri) -> Refusal {
    let message = format!(
        "nothing is served at {:.200}; agents are at /agents/NAME",
        uri.path()
    );
    Refusal::new(StatusCode::NOT_FOUND, message)
}
