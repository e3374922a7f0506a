//! The addresses that a card advertises.

use crosstie_a2a::{AgentInterface, VERSION};
use url::Url;

/// Where an agent can be reached in the current version, in order of preference.
pub(crate) fn of(agent: &str, public_url: &Url) -> Vec<AgentInterface> {
    let base = public_url.as_str().trim_end_matches('/');
    let over_http = |binding: &str| AgentInterface {
        url: format!("{base}/agents/{agent}"),
        protocol_binding: binding.into(),
        protocol_version: VERSION.into(),
        tenant: String::new(),
    };
    let mut interfaces = vec![over_http("JSONRPC"), over_http("HTTP+JSON")];
    // A gRPC address has no path, so a proxy that finds us by one would not pass such calls on.
    if let ("", Some(host), Some(port)) = (
        public_url.path().trim_end_matches('/'),
        public_url.host_str(),
        public_url.port_or_known_default(),
    ) {
        interfaces.push(AgentInterface {
            url: format!("{host}:{port}"),
            tenant: agent.into(),
            ..over_http("GRPC")
        });
    }
    interfaces
}
