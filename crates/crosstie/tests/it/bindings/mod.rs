//! The same behaviours on JSON-RPC, REST and gRPC, and what is particular to the last two.

mod client;
mod grpc;
mod rest;
mod same;
mod tls;
pub(crate) mod wire;

const BINDINGS: [&str; 3] = ["JSONRPC", "HTTP+JSON", "GRPC"];

const CONFIG: &str = r#"
server:
  allow_addresses: [127.0.0.1]
limits:
  request_body: 20000
  json_depth: 16
agents:
  echo:
    description: Says it back
    output: ${{ input }}
  interview:
    description: Asks twice
    steps:
      - {id: first, ask: "First?"}
      - {id: second, ask: "Second?"}
    output: ${{ steps.first.text }} and ${{ steps.second.text }}
  hidden:
    description: Is not served
    private: true
    output: secret
"#;
