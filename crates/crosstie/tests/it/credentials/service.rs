//! Something that takes only tokens that were issued for it, and says whose they are: as an MCP
//! server at `/team/mcp`, as a web service at `/team/run`, and as an A2A agent at `/team/agent`.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::authority::Authority;

#[derive(Clone)]
pub(super) struct Service {
    /// Its origin, which is also its resource: without the slash that a URL parser would add.
    pub(super) url: String,
    pub(super) authority: Authority,
}

/// An account, and the token that it came with.
#[derive(Clone)]
struct Visitor(String, String);

impl Service {
    /// With an authorization server of its own, unless it is given one.
    pub(super) async fn start(authority: Option<Authority>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let authority = authority.unwrap_or_else(|| Authority::new(&format!("{url}/sso")));
        let service = Self { url, authority };
        let (url, metadata) = (&service.url, service.authority.metadata());
        let resource = json!({"resource": url, "authorization_servers": [metadata["issuer"]]});
        let interface = json!({"url": format!("{url}/team/agent"), "protocolBinding": "JSONRPC", "protocolVersion": "1.0"});
        let card = json!({"name": "who", "supportedInterfaces": [interface]});
        let sessions = Arc::new(LocalSessionManager::default());
        let mcp = StreamableHttpService::new(
            || Ok(Tools),
            sessions,
            StreamableHttpServerConfig::default(),
        );
        let serve = |document: Value| get(move || async { Json(document) });
        let app = Router::new()
            .route_service("/team/mcp", mcp)
            .route(
                "/team/run",
                post(async |Extension(it): Extension<Visitor>| it.0),
            )
            .route("/team/agent", post(answer))
            .route_layer(from_fn_with_state(service.clone(), guard))
            .route("/team/agent/.well-known/agent-card.json", serve(card))
            .route(
                "/.well-known/oauth-protected-resource/team/mcp",
                serve(resource.clone()),
            )
            .route("/about", serve(resource))
            .route(
                "/.well-known/oauth-authorization-server/sso",
                serve(metadata),
            )
            .nest("/sso", service.authority.routes());
        tokio::spawn(async { axum::serve(listener, app).await });
        service
    }
}

async fn guard(State(service): State<Service>, mut request: Request, next: Next) -> Response {
    let token = request.headers().get(header::AUTHORIZATION);
    let token = token
        .map_or("", |it| it.to_str().unwrap().trim_start_matches("Bearer "))
        .to_owned();
    let holder = service
        .authority
        .books
        .lock()
        .unwrap()
        .access
        .get(&token)
        .cloned();
    let lacking = {
        let books = service.authority.books.lock().unwrap();
        let mut required = books.required.split_whitespace();
        required
            .find(|it| !books.scope.contains(it))
            .map(String::from)
    };
    match holder.filter(|(_, resource)| *resource == service.url) {
        Some(_) if let Some(scope) = lacking => {
            let challenge = format!(r#"Bearer error="insufficient_scope", scope="{scope}""#);
            (
                StatusCode::FORBIDDEN,
                [(header::WWW_AUTHENTICATE, challenge)],
            )
                .into_response()
        }
        Some((account, _)) => {
            request.extensions_mut().insert(Visitor(account, token));
            next.run(request).await
        }
        // The MCP server's metadata is found only by its path, and the others' only by this.
        None if request.uri().path() == "/team/mcp" => StatusCode::UNAUTHORIZED.into_response(),
        None => {
            let challenge = format!("Bearer resource_metadata=\"{}/about\"", service.url);
            (
                StatusCode::UNAUTHORIZED,
                [(header::WWW_AUTHENTICATE, challenge)],
            )
                .into_response()
        }
    }
}

async fn answer(Extension(visitor): Extension<Visitor>, Json(call): Json<Value>) -> Json<Value> {
    let message = json!({"messageId": "1", "role": "ROLE_AGENT", "parts": [{"text": visitor.0}]});
    Json(json!({"jsonrpc": "2.0", "id": call["id"], "result": {"message": message}}))
}

/// `account` gives the caller's account, and `token` the caller's token. Both count as writes.
struct Tools;

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = ["account", "token"].map(|name| {
            json!({"name": name, "inputSchema": {"type": "object"}, "annotations": {"destructiveHint": false}})
        });
        Ok(ListToolsResult::with_all_items(
            serde_json::from_value(json!(tools)).unwrap(),
        ))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let request = context.extensions.get::<Parts>().unwrap();
        let Visitor(account, token) = request.extensions.get::<Visitor>().unwrap().clone();
        let text = if call.name == "token" { token } else { account };
        Ok(CallToolResult::success(vec![ContentBlock::text(text)]).into())
    }
}
