//! Asking an address what it is.

use std::time::Duration;

use crosstie_a2a::client::{Client, Error, FoundCard, Http, Options, endpoint};
use crosstie_a2a::{AgentCard, AgentInterface, ErrorKind, OLD_CARD_PATH, Version};
use futures::StreamExt;
use futures::future::join_all;
use http::Method;
use http::header::ACCEPT;
use sse_stream::SseStream;
use url::Url;

use super::{Diagnosis, Interface, Offering, Protocol, Severity, lint};
use crate::mcp;

/// An error that is waiting to be reported is held up for no longer than this.
const ADVICE_TIMEOUT: Duration = Duration::from_secs(5);

/// How many of a card's interfaces are tried.
const MOST_INTERFACES: usize = 8;

/// A UUID, because some servers refuse any other id before they look for it.
const NO_TASK: &str = "00000000-0000-4000-8000-000000000000";

/// Explains a failure at an address that the configuration lists as speaking `listed_as`, if it
/// speaks the other protocol. The text holds no address.
pub async fn misplaced(url: &Url, options: &Options, listed_as: Protocol) -> Option<&'static str> {
    let other = async {
        match listed_as {
            Protocol::A2a => as_mcp(url, options).await?.protocol,
            Protocol::Mcp if FoundCard::find(url, options).await.is_ok() => Some(Protocol::A2a),
            Protocol::Mcp => as_bare_endpoint(url, options).await?.protocol,
        }
    };
    let other = tokio::time::timeout(ADVICE_TIMEOUT, other).await;
    other.ok()?.map(Protocol::advice)
}

/// Diagnoses an address: that of an agent, of its card, or of an MCP server.
pub async fn address(url: &Url, options: &Options) -> Diagnosis {
    let error = match FoundCard::find(url, options).await {
        Ok(found) => return as_agent(&found, url, options).await,
        Err(error) => error,
    };
    if !matches!(error, Error::NotSent(_)) {
        if let Some(server) = as_mcp(url, options).await {
            return server;
        }
        if let Some(agent) = as_bare_endpoint(url, options).await {
            return agent.failing(format!(
                "it answers A2A calls, but {error}; try the address of its card"
            ));
        }
    }
    let diagnosis = Diagnosis {
        is_unreachable: error.is_transient(),
        ..Diagnosis::default()
    };
    diagnosis.failing(match &error {
        Error::Card(_) => format!("{error}, and it does not answer the MCP handshake"),
        _ if wants_credentials(&error) => format!("it needs credentials, or others: {error}"),
        _ => error.to_string(),
    })
}

fn wants_credentials(error: &Error) -> bool {
    matches!(error, Error::Status { status, .. } if matches!(status.as_u16(), 401 | 403))
}

async fn as_agent(found: &FoundCard, url: &Url, options: &Options) -> Diagnosis {
    let card = &found.card;
    let mut diagnosis = Diagnosis::of_card(card, &super::parse(&found.json).unwrap_or_default());
    if found.url != *url && found.url.path().ends_with(OLD_CARD_PATH) {
        diagnosis.warn("the card is only at agent.json; clients since 0.3 ask for agent-card.json");
    }
    let trials = card.supported_interfaces.iter().take(MOST_INTERFACES);
    let trials = trials.map(async |it| (it, try_interface(it, url, options).await));
    let mut trials = join_all(trials).await;
    trials.retain(|(_, trial)| !matches!(trial, Trial::Unspoken));
    let severity = match trials.iter().all(|(_, it)| matches!(it, Trial::Failed(_))) {
        true => Severity::Error,
        false => Severity::Warning,
    };
    for (interface, trial) in trials {
        match trial {
            Trial::Passed | Trial::Unspoken => {}
            Trial::Untried(why) => diagnosis.warn(lint::about(interface, why)),
            Trial::Failed(why) => diagnosis.add(severity, lint::about(interface, why)),
        }
    }
    diagnosis
}

enum Trial {
    Passed,
    /// Our client cannot call it, and the lint has said why.
    Unspoken,
    Untried(&'static str),
    Failed(String),
}

async fn try_interface(interface: &AgentInterface, address: &Url, options: &Options) -> Trial {
    let Some(endpoint) = endpoint(interface, address).filter(|it| it.origin() == address.origin())
    else {
        return Trial::Untried(
            "it is at another origin, so it was not tried and gets no credentials",
        );
    };
    match ask_for_no_task(interface, address, options).await {
        Ok(()) => Trial::Passed,
        Err(Error::Card(_)) => Trial::Unspoken,
        Err(error) if wants_credentials(&error) => {
            Trial::Untried("it needs credentials, or others")
        }
        Err(error) => Trial::Failed(match misplaced(&endpoint, options, Protocol::A2a).await {
            Some(advice) => format!("it does not speak A2A: {advice}"),
            None => format!("it did not answer a request for a task as A2A prescribes: {error}"),
        }),
    }
}

/// Succeeds if the refusal is one that only A2A has.
async fn ask_for_no_task(
    interface: &AgentInterface,
    address: &Url,
    options: &Options,
) -> Result<(), Error> {
    let card = AgentCard {
        supported_interfaces: vec![interface.clone()],
        ..AgentCard::default()
    };
    let client = Client::from_card(&card, address, options)?;
    match client.get(NO_TASK, Some(0)).await {
        Ok(_) => Err(Error::Invalid(
            "it has a result for a task that cannot exist".into(),
        )),
        Err(Error::Refused(error))
            if matches!(
                error.kind,
                ErrorKind::TaskNotFound | ErrorKind::ExtensionSupportRequired
            ) && !is_about_mcp(&error.message) =>
        {
            Ok(())
        }
        Err(error) => Err(error),
    }
}

/// MCP servers use the code of a missing task for a missing session, or for missing credentials.
fn is_about_mcp(message: &str) -> bool {
    let message = message.to_lowercase();
    ["session", "auth"]
        .iter()
        .any(|word| message.contains(word))
        && !message.contains("extension")
}

/// The JSON-RPC address of an agent whose card is somewhere else.
async fn as_bare_endpoint(url: &Url, options: &Options) -> Option<Diagnosis> {
    let mut diagnosis = Diagnosis::of(Protocol::A2a);
    for version in Version::ALL {
        let interface = AgentInterface {
            url: url.to_string(),
            protocol_binding: "JSONRPC".into(),
            protocol_version: version.to_string(),
            tenant: String::new(),
        };
        if ask_for_no_task(&interface, url, options).await.is_ok() {
            diagnosis.interfaces.push((&interface).into());
        }
    }
    (!diagnosis.interfaces.is_empty()).then_some(diagnosis)
}

async fn as_mcp(url: &Url, options: &Options) -> Option<Diagnosis> {
    let interface = |version: &str, transport: &str| Interface {
        version: version.into(),
        transport: transport.into(),
        url: url.to_string(),
    };
    let mut diagnosis = Diagnosis::of(Protocol::Mcp);
    let inspection = tokio::time::timeout(options.timeout, mcp::inspect(url, options));
    let Ok(server) = inspection.await.ok()? else {
        greets_in_old_transport(url, options).await?;
        diagnosis.interfaces.push(interface("2024-11-05", "sse"));
        return Some(diagnosis.failing("it has the HTTP+SSE transport, and its handshake fails"));
    };
    diagnosis.name = server.name;
    let transport = if server.is_sse {
        "sse"
    } else {
        "streamable-http"
    };
    diagnosis.interfaces = vec![interface(&server.version, transport)];
    match server.tools {
        Ok(tools) => diagnosis
            .offers
            .extend(tools.into_iter().map(|tool| Offering {
                name: tool.name.into(),
                description: tool.description.unwrap_or_default().into(),
            })),
        Err(error) => diagnosis.warn(format!("it lists no tools: {}", error.for_operator())),
    }
    Some(diagnosis)
}

/// In that transport, a GET opens a stream whose first event is named `endpoint`.
async fn greets_in_old_transport(url: &Url, options: &Options) -> Option<()> {
    const MOST_CHUNKS: usize = 16;
    let request = Http::new(url, options)
        .ok()?
        .request(Method::GET, url.clone());
    let request = request.header(ACCEPT, "text/event-stream");
    let response = request.timeout(ADVICE_TIMEOUT).send().await.ok()?;
    let bytes = response.bytes_stream().take(MOST_CHUNKS);
    let first = SseStream::from_bytes_stream(bytes).next().await?.ok()?;
    (first.event? == "endpoint").then_some(())
}
