//! An echo agent on `a2a-server-lf`, with its tasks in memory.
//!
//! Usage: `bench-a2a-server-lf jsonrpc|rest [MCP_SERVER]`. It listens on a free loopback port and
//! writes the address to the file `address`. With an MCP server, the text goes through its `echo`.

mod agent;

use std::sync::Arc;

use a2a_server::jsonrpc::jsonrpc_router;
use a2a_server::rest::rest_router;
use a2a_server::{DefaultRequestHandler, InMemoryTaskStore};
use axum::serve::ListenerExt;
use rmcp::ServiceExt;
use rmcp::transport::TokioChildProcess;
use tokio::net::TcpListener;
use tokio::process::Command;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mut args = std::env::args_os().skip(1);
    let is_rest = args.next().is_some_and(|binding| binding == "rest");
    let client = match args.next() {
        Some(program) => {
            let child = TokioChildProcess::new(Command::new(program))?;
            Some(().serve(child).await?)
        }
        None => None,
    };
    let tool = client.as_ref().map(|client| client.peer().clone());
    let handler = DefaultRequestHandler::new(agent::Echo { tool }, InMemoryTaskStore::new());
    let router = match is_rest {
        true => rest_router(Arc::new(handler)),
        false => jsonrpc_router(Arc::new(handler)),
    };

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    std::fs::write("address", listener.local_addr()?.to_string())?;
    let listener = listener.tap_io(|connection| {
        let _ = connection.set_nodelay(true);
    });
    axum::serve(listener, router).await?;
    Ok(())
}
