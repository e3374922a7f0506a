//! From a server to its authorization server: RFC 9728, RFC 8414 and OpenID Connect.
//!
//! Issuers and resources stay text, since they are compared and sent byte for byte.

use http::header::{ACCEPT, WWW_AUTHENTICATE};
use http::{Method, StatusCode};
use reqwest::Response;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use url::Url;

use super::oauth::{self, Client, Error};
use super::reach::Reach;
use super::{Access, GrantKind, scope};
use crate::client::is_loopback;

const OFFLINE: &str = "offline_access";
const MCP_REVISION: &str = "2026-07-28";

/// Where the tokens for one server come from, and what to ask for.
pub(super) struct Route {
    pub(super) authority: Authority,
    pub(super) resource: Option<String>,
    pub(super) scope: String,
}

/// An authorization server's metadata.
#[derive(Deserialize)]
pub(super) struct Authority {
    pub(super) issuer: String,
    pub(super) token_endpoint: Url,
    pub(super) authorization_endpoint: Option<Url>,
    pub(super) registration_endpoint: Option<Url>,
    #[serde(default)]
    pub(super) code_challenge_methods_supported: Vec<String>,
    #[serde(default)]
    pub(super) token_endpoint_auth_methods_supported: Vec<String>,
    #[serde(default)]
    pub(super) authorization_response_iss_parameter_supported: bool,
    #[serde(default)]
    pub(super) client_id_metadata_document_supported: bool,
    #[serde(default)]
    scopes_supported: Vec<String>,
}

/// A protected resource's metadata.
#[derive(Deserialize)]
struct Resource {
    resource: String,
    #[serde(default)]
    authorization_servers: Vec<String>,
    #[serde(default)]
    scopes_supported: Vec<String>,
}

pub(super) async fn route(access: &Access) -> Result<Route, Error> {
    let (spec, url) = (&access.spec, &access.url);
    let mut scope = spec.scopes.join(" ");
    if let Some(token_url) = &spec.token_url {
        let authority = json!({"issuer": "", "token_endpoint": token_url});
        return Ok(Route {
            authority: serde_json::from_value(authority).map_err(|_| unsafe_address())?,
            resource: spec.resource.clone(),
            scope,
        });
    }
    let found = match spec.resource.is_some() && spec.issuer.is_some() {
        true => None,
        false => Resource::find(access).await?,
    };
    let named = found
        .as_ref()
        .and_then(|it| it.authorization_servers.first());
    // Before MCP took up RFC 9728, a server was its own authorization server.
    let own = url.origin().ascii_serialization();
    let issuer = spec.issuer.as_ref().or(named).unwrap_or(&own);
    let may_be_local = spec.issuer.is_some() || is_loopback(url);
    let authority = Authority::find(issuer, may_be_local, &access.reach()).await?;
    if let Some(found) = &found
        && scope.is_empty()
        && spec.grant == Some(GrantKind::AuthorizationCode)
    {
        scope = found.scopes_supported.join(" ");
        // Some give no refresh token without it. Alone, it would replace their default scopes.
        if !scope.is_empty() && authority.scopes_supported.iter().any(|it| it == OFFLINE) {
            scope = scope::union([&*scope, OFFLINE]);
        }
    }
    Ok(Route {
        authority,
        resource: spec.resource.clone().or(found.map(|it| it.resource)),
        scope,
    })
}

impl Resource {
    async fn find(access: &Access) -> Result<Option<Self>, Error> {
        let (url, response) = (&access.url, knock(access).await?);
        let challenge = |name| challenge(&response, name);
        let named = challenge("resource_metadata").and_then(|it| Url::parse(it).ok());
        let named = named.filter(|it| it.origin() == url.origin() || is_public(it));
        let root = "/.well-known/oauth-protected-resource";
        let known = [
            format!("{root}{}", url.path().trim_end_matches('/')),
            root.into(),
        ];
        let places = named
            .into_iter()
            .chain(known.iter().filter_map(|it| url.join(it).ok()))
            .collect();
        let Some(mut found) = first::<Self>(places, &access.named()).await? else {
            return Ok(None);
        };
        // Or a server could have us fetch it a token for another.
        if !covers(&found.resource, url) {
            let why = "the server's metadata is about another resource than its address";
            return Err(Error::Unusable(why.into()));
        }
        if let Some(scope) = challenge("scope") {
            found.scopes_supported = vec![scope.to_owned()];
        }
        Ok(Some(found))
    }
}

impl Authority {
    /// Only the configuration, or a server on this machine, may name an issuer on this machine.
    pub(super) async fn find(
        issuer: &str,
        may_be_local: bool,
        reach: &Reach,
    ) -> Result<Self, Error> {
        let is_allowed = |url: &Url| is_public(url) || may_be_local && is_safe(url);
        let url = Url::parse(issuer).ok().filter(is_allowed);
        let url = url.ok_or_else(unsafe_address)?;
        let (origin, path) = (
            url.origin().ascii_serialization(),
            url.path().trim_end_matches('/'),
        );
        let places = [
            format!("{origin}/.well-known/oauth-authorization-server{path}"),
            format!("{origin}/.well-known/openid-configuration{path}"),
            format!("{origin}{path}/.well-known/openid-configuration"),
        ];
        let places = places.iter().flat_map(|it| Url::parse(it)).collect();
        let Some(found) = first::<Self>(places, reach).await? else {
            let why = "no authorization server's metadata was found; check its `issuer`";
            return Err(Error::Unusable(why.into()));
        };
        if found.issuer != issuer {
            tracing::warn!(
                "the metadata of {issuer} names the issuer {:.200}",
                found.issuer
            );
            let why = "the authorization server's metadata names another issuer; see the log";
            return Err(Error::Unusable(why.into()));
        }
        let optional = [&found.authorization_endpoint, &found.registration_endpoint];
        let are_allowed = optional.into_iter().flatten().all(is_allowed);
        match are_allowed && is_allowed(&found.token_endpoint) {
            true => Ok(found),
            false => Err(unsafe_address()),
        }
    }

    /// We, with an id that the configuration gives.
    pub(super) fn client(&self, id: &str, secret: Option<&str>) -> Client {
        Client {
            id: id.to_owned(),
            secret: secret.map(|secret| secret.trim().to_owned()),
            token_url: self.token_endpoint.clone(),
            posts_secret: self.takes("client_secret_post") && !self.takes("client_secret_basic"),
        }
    }

    pub(super) fn takes(&self, method: &str) -> bool {
        self.token_endpoint_auth_methods_supported
            .iter()
            .any(|it| it == method)
    }
}

/// Asks the server without credentials, in a way that does nothing even if it wants none.
async fn knock(access: &Access) -> Result<Response, Error> {
    let request = Reach::Configured.begin(Method::GET, &access.url).await?;
    let response = request.send().await.map_err(oauth::unreachable)?;
    if response.status() == StatusCode::UNAUTHORIZED || !access.is_mcp() {
        return Ok(response);
    }
    // Many MCP servers guard nothing but POST.
    let (method, prefix) = ("server/discover", "io.modelcontextprotocol");
    let meta = json!({
        format!("{prefix}/protocolVersion"): MCP_REVISION,
        format!("{prefix}/clientCapabilities"): {},
    });
    let request = Reach::Configured.begin(Method::POST, &access.url).await?;
    let request = request
        .header(ACCEPT, "text/event-stream")
        .header("mcp-protocol-version", MCP_REVISION)
        .header("mcp-method", method)
        .json(&json!({"jsonrpc": "2.0", "id": 0, "method": method, "params": {"_meta": meta}}));
    request.send().await.map_err(oauth::unreachable)
}

/// A parameter of the response's `WWW-Authenticate`.
pub(super) fn challenge<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    let mut challenges = response.headers().get_all(WWW_AUTHENTICATE).iter();
    challenges.find_map(|it| parameter(it.to_str().ok()?, name))
}

/// The first of these places that has such a document.
async fn first<T: DeserializeOwned>(
    mut places: Vec<Url>,
    reach: &Reach,
) -> Result<Option<T>, Error> {
    places.dedup();
    for place in places {
        let response = reach.begin(Method::GET, &place).await?.send().await;
        let (status, body) = oauth::read(response.map_err(oauth::unreachable)?).await?;
        if let Some(found) = serde_json::from_value(body)
            .ok()
            .filter(|_| status.is_success())
        {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

fn parameter<'a>(challenge: &'a str, name: &str) -> Option<&'a str> {
    let mut starts = challenge.match_indices(name).map(|(start, _)| start);
    let value = starts.find_map(|start| {
        let rest = challenge[start + name.len()..].strip_prefix('=');
        rest.filter(|_| challenge[..start].ends_with([' ', ',']))
    })?;
    match value.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => value.split([',', ' ']).next(),
    }
}

/// Whether `url` is the resource, or beneath it.
fn covers(resource: &str, url: &Url) -> bool {
    Url::parse(resource).is_ok_and(|resource| {
        let rest = url
            .path()
            .strip_prefix(resource.path().trim_end_matches('/'));
        resource.origin() == url.origin()
            && rest.is_some_and(|it| it.is_empty() || it.starts_with('/'))
    })
}

/// Whether nobody on the way can read what is sent there.
pub(super) fn is_safe(url: &Url) -> bool {
    url.scheme() == "https" || url.scheme() == "http" && is_loopback(url)
}

fn is_public(url: &Url) -> bool {
    is_safe(url) && !is_loopback(url)
}

fn unsafe_address() -> Error {
    Error::Unusable("the authorization server has an address that is not https".into())
}

#[cfg(test)]
mod tests {
    use super::{covers, parameter};

    #[test]
    fn a_challenge_is_read_with_and_without_quotes() {
        let challenge = r#"Bearer error="insufficient_scope", my_scope=x,scope="a b", realm=r"#;
        assert_eq!(parameter(challenge, "scope"), Some("a b"));
        assert_eq!(parameter(challenge, "realm"), Some("r"));
        assert_eq!(parameter(challenge, "resource_metadata"), None);
    }

    #[test]
    fn a_resource_covers_only_what_is_beneath_it() {
        let url = "https://a.example/team/mcp".parse().unwrap();
        for resource in [
            "https://a.example",
            "https://a.example/team/",
            "https://a.example/team/mcp",
        ] {
            assert!(covers(resource, &url), "{resource}");
        }
        for resource in [
            "https://b.example/team/mcp",
            "https://a.example/te",
            "urn:a",
            "",
        ] {
            assert!(!covers(resource, &url), "{resource}");
        }
    }
}
