//! An echo agent on `a2a-server-lf`, with its tasks in memory.
//!
//! Usage: `bench-a2a-server-lf ADDRESS_FILE [MCP_SERVER]`. It listens on a free loopback port and
//! writes the address to the file. With an MCP server, the text goes through its `echo` tool.

use std::sync::Arc;

use a2a::{A2AError, Artifact, Part, StreamResponse, Task, TaskState, TaskStatus};
use a2a_server::jsonrpc::jsonrpc_router;
use a2a_server::{AgentExecutor, DefaultRequestHandler, ExecutorContext, InMemoryTaskStore};
use anyhow::Context;
use axum::serve::ListenerExt;
use futures::stream::{self, BoxStream, StreamExt};
use rmcp::model::CallToolRequestParams;
use rmcp::transport::TokioChildProcess;
use rmcp::{Peer, RoleClient, ServiceExt};
use tokio::net::TcpListener;
use tokio::process::Command;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Events = BoxStream<'static, Result<StreamResponse, A2AError>>;

struct Echo {
    tool: Option<Peer<RoleClient>>,
}

impl AgentExecutor for Echo {
    fn execute(&self, context: ExecutorContext) -> Events {
        stream::once(complete(context, self.tool.clone())).boxed()
    }

    fn cancel(&self, context: ExecutorContext) -> Events {
        stream::iter([Err(A2AError::task_not_cancelable(&context.task_id))]).boxed()
    }
}

/// The finished task as one event. The SDK copies and saves the task for each event, so this is
/// its cheapest way to the result.
async fn complete(
    context: ExecutorContext,
    tool: Option<Peer<RoleClient>>,
) -> Result<StreamResponse, A2AError> {
    let text = context
        .message
        .as_ref()
        .and_then(|message| message.text())
        .ok_or_else(|| A2AError::invalid_params("the message has no text"))?;
    let text = match tool {
        Some(tool) => call_echo(&tool, text)
            .await
            .map_err(|error| A2AError::internal(error.to_string()))?,
        None => text.to_owned(),
    };
    let artifact = Artifact {
        artifact_id: a2a::new_artifact_id(),
        name: None,
        description: None,
        parts: vec![Part::text(text)],
        metadata: None,
        extensions: None,
    };
    Ok(StreamResponse::Task(Task {
        id: context.task_id,
        context_id: context.context_id,
        status: TaskStatus {
            state: TaskState::Completed,
            message: None,
            timestamp: None,
        },
        artifacts: Some(vec![artifact]),
        history: context.message.map(|message| vec![message]),
        metadata: None,
    }))
}

async fn call_echo(tool: &Peer<RoleClient>, text: &str) -> anyhow::Result<String> {
    let arguments = serde_json::Map::from_iter([("text".to_owned(), text.into())]);
    let call = CallToolRequestParams::new("echo").with_arguments(arguments);
    let result = tool.call_tool(call).await?;
    let block = result.content.first().and_then(|block| block.as_text());
    Ok(block.context("the tool returned no text")?.text.clone())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mut args = std::env::args_os().skip(1);
    let address_file = args.next().context("the address file is missing")?;
    let client = match args.next() {
        Some(program) => {
            let child = TokioChildProcess::new(Command::new(program))?;
            Some(().serve(child).await?)
        }
        None => None,
    };
    let tool = client.as_ref().map(|client| client.peer().clone());
    let handler = DefaultRequestHandler::new(Echo { tool }, InMemoryTaskStore::new());

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    std::fs::write(address_file, format!("{}\n", listener.local_addr()?))?;
    let listener = listener.tap_io(|connection| {
        let _ = connection.set_nodelay(true);
    });
    axum::serve(listener, jsonrpc_router(Arc::new(handler))).await?;
    Ok(())
}
