//! A look at a server that no configuration names.

use crosstie_a2a::client::Options;
use rmcp::model::Tool;
use url::Url;

use super::connection::Connection;
use super::endpoint::Endpoint;
use super::failure::ConnectError;

pub(crate) struct Inspection {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) is_sse: bool,
    pub(crate) tools: Result<Vec<Tool>, ConnectError>,
}

/// Shakes hands, lists the tools and leaves.
pub(crate) async fn inspect(url: &Url, options: &Options) -> Result<Inspection, ConnectError> {
    let headers = options.headers.iter();
    let endpoint = Endpoint::Http {
        url: url.clone(),
        headers: headers
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect(),
        login: None,
        is_sse: false,
    };
    let connection = Connection::open("probe", &endpoint, options.max_reply_bytes, false).await?;
    let inspection = Inspection {
        name: connection.server_name(),
        version: connection.version(),
        is_sse: connection.is_sse,
        tools: connection.list_tools().await,
    };
    connection.close().await;
    Ok(inspection)
}

/// The reason why `endpoint` could not be opened, or a better one if it is an A2A agent.
pub(super) async fn explained(error: ConnectError, endpoint: &Endpoint) -> ConnectError {
    let Endpoint::Http { url, headers, .. } = endpoint else {
        return error;
    };
    let options = Options {
        headers: headers.clone().into_iter().collect(),
        ..Options::default()
    };
    let advice = crate::probe::misplaced(url, &options, crate::probe::Protocol::Mcp).await;
    advice.map_or(error, ConnectError::new)
}
