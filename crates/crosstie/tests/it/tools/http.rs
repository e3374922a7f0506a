//! The tools over streamable HTTP, in a process of their own so that they can die.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::any;
use axum::{Json, Router};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{ARGS, DIR, MODE, Tools};

const TOKEN: &str = "Bearer planted-tools-token";
const LISTENING: &str = "listening on port ";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum HttpMode {
    /// 2026-07-28, with replies as event streams.
    Modern,
    /// 2025-06-18 without sessions, with replies as JSON.
    Stateless,
    /// 2025-06-18 with sessions.
    Sessions,
    /// The same, but an unknown session gets 400 where 404 is due.
    Sessions400,
    /// 2025-06-18 over the HTTP+SSE transport.
    Sse,
}

/// A running server, killed when dropped. It wants the header that [`Http::entry`] sends.
///
/// While the file `status` is in its folder, each call runs, but is answered with that status.
/// While the file `number` is there, its text takes the place of `"NUMBER"` in each reply.
pub(crate) struct Http {
    child: Child,
    dir: PathBuf,
    mode: HttpMode,
    port: u16,
}

impl Http {
    pub(crate) fn start(dir: impl AsRef<Path>, mode: HttpMode) -> Self {
        Self::start_on(dir.as_ref(), mode, 0)
    }

    fn start_on(dir: &Path, mode: HttpMode, port: u16) -> Self {
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args(ARGS)
            .env(DIR, dir)
            .env(MODE, json!([mode, port]).to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let port = BufReader::new(child.stdout.as_mut().unwrap())
            .lines()
            .find_map(|line| line.unwrap().strip_prefix(LISTENING)?.parse().ok())
            .expect("the tools did not start");
        Self {
            child,
            dir: dir.into(),
            mode,
            port,
        }
    }

    /// The address. `/moved` in place of `/mcp` redirects to it.
    pub(crate) fn url(&self) -> String {
        format!("http://127.0.0.1:{}/mcp", self.port)
    }

    /// An `mcp:` entry for this server.
    pub(crate) fn entry(&self) -> Value {
        json!({"url": self.url(), "headers": {"Authorization": TOKEN}})
    }

    pub(crate) fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Starts afresh on the same port.
    pub(crate) fn restart(&mut self) {
        self.kill();
        *self = Self::start_on(&self.dir, self.mode, self.port);
    }
}

impl Drop for Http {
    fn drop(&mut self) {
        self.kill();
    }
}

pub(super) async fn serve(dir: PathBuf, (mode, port): (HttpMode, u16)) {
    // Standard input closes when the test ends, however it ends.
    std::thread::spawn(|| {
        let _ = std::io::stdin().read(&mut [0]);
        std::process::exit(0);
    });
    let mut config = StreamableHttpServerConfig::default();
    config.legacy_session_mode = matches!(mode, HttpMode::Sessions | HttpMode::Sessions400);
    config.json_response = mode == HttpMode::Stateless;
    config.sse_retry = Some(std::time::Duration::from_millis(100));
    let tools = Tools::new(dir.clone(), mode != HttpMode::Modern);
    let sessions = Arc::new(LocalSessionManager::default());
    let older = super::sse::router(tools.clone());
    let service = StreamableHttpService::new(move || Ok(tools.clone()), sessions, config);
    let app = match mode {
        HttpMode::Sse => older,
        _ => Router::new().route_service("/mcp", service),
    };
    let app = app
        .layer(from_fn_with_state((dir, mode), gateway))
        .route("/moved", any(async || Redirect::temporary("/mcp")));
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port));
    let listener = listener.await.unwrap();
    println!("\n{LISTENING}{}", listener.local_addr().unwrap().port());
    axum::serve(listener, app).await.unwrap();
}

/// What stands in front of real servers: authentication, and faults.
async fn gateway(
    State((dir, mode)): State<(PathBuf, HttpMode)>,
    request: Request,
    next: Next,
) -> Response {
    let (head, body) = request.into_parts();
    if head.headers.get("authorization").is_none_or(|v| v != TOKEN) {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
    let message: Value = serde_json::from_slice(&body).unwrap_or_default();
    let response = next.run(Request::from_parts(head, body.into())).await;
    let refusal = |status: StatusCode| {
        let error = json!({"code": -32000, "message": "the gateway says no"});
        let reply = json!({"jsonrpc": "2.0", "id": message["id"], "error": error});
        (status, Json(reply)).into_response()
    };
    if mode == HttpMode::Sessions400 && response.status() == StatusCode::NOT_FOUND {
        return refusal(StatusCode::BAD_REQUEST);
    }
    if let Ok(number) = std::fs::read_to_string(dir.join("number"))
        && message["method"] == "tools/call"
    {
        let (mut head, body) = response.into_parts();
        head.headers.remove("content-length");
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        let body = String::from_utf8_lossy(&body).replace(r#""NUMBER""#, &number);
        return Response::from_parts(head, body.into());
    }
    match std::fs::read(dir.join("status")) {
        Ok(status) if message["method"] == "tools/call" => {
            let _ = axum::body::to_bytes(response.into_body(), usize::MAX).await;
            refusal(StatusCode::from_bytes(&status).unwrap())
        }
        _ => response,
    }
}
