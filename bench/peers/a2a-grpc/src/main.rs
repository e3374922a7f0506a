//! The agent of `bench-a2a-server-lf`, over gRPC. It listens on a free loopback port, and writes
//! the address to the file `address`.

#[path = "../../a2a-server-lf/src/agent.rs"]
mod agent;

use std::sync::Arc;

use a2a_grpc::GrpcHandler;
use a2a_pb::proto::a2a_service_server::A2aServiceServer;
use a2a_server::{DefaultRequestHandler, InMemoryTaskStore};
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let handler = DefaultRequestHandler::new(agent::Echo { tool: None }, InMemoryTaskStore::new());
    let service = A2aServiceServer::new(GrpcHandler::new(Arc::new(handler)));
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into())?.with_nodelay(Some(true));
    std::fs::write("address", incoming.local_addr()?.to_string())?;
    Ok(Server::builder()
        .serve_with_incoming(service, incoming)
        .await?)
}
