//! An entry of a configuration's `credentials` section.

use schemars::JsonSchema;
use serde::Deserialize;

use super::discovery::is_safe;
use crate::{Place, Problem, address};

/// How to prove who is calling. It has a `key` or a `grant`.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Credential")]
pub struct CredentialSpec {
    /// A key that never changes. It is sent as a bearer token, or as it is in `header`.
    pub key: Option<String>,
    /// The header that takes the `key`, such as X-API-Key.
    pub header: Option<String>,
    /// How an OAuth token is obtained.
    pub grant: Option<GrantKind>,
    /// The authorization server. By default, the one that the called server names.
    pub issuer: Option<String>,
    /// Where tokens come from, if the authorization server publishes no metadata.
    pub token_url: Option<String>,
    /// Our id at the authorization server. With `authorization_code` the default is to register.
    pub client_id: Option<String>,
    /// Our secret at the authorization server.
    pub client_secret: Option<String>,
    /// What to ask for. With `authorization_code` the default is what the called server names.
    pub scopes: Vec<String>,
    /// The `audience` to ask for.
    pub audience: Option<String>,
    /// The `resource` to ask for. By default, what the called server names.
    pub resource: Option<String>,
    /// The issuer of the callers' tokens that `token_exchange` takes. The default is `issuer`.
    pub subject_issuer: Option<String>,
    /// Where a person who opens a link to consent signs in, to show that it is their task.
    pub sign_in: Option<SignInSpec>,
}

/// A way to obtain an OAuth token.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GrantKind {
    /// As this server itself.
    ClientCredentials,
    /// As the caller, in exchange for the token that the caller came with.
    TokenExchange,
    /// As the caller's own account there, once the caller has consented.
    AuthorizationCode,
}

/// An OpenID Connect client at the issuer of the callers' tokens.
#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "SignIn")]
pub struct SignInSpec {
    /// The issuer, as in `auth.jwt`.
    pub issuer: String,
    /// Our id there.
    pub client_id: String,
    /// Our secret there.
    pub client_secret: Option<String>,
}

impl CredentialSpec {
    /// The issuer whose tokens are exchanged, if this is a token exchange.
    pub(super) fn exchanges(&self) -> Option<&str> {
        let issuer = self.subject_issuer.as_ref().or(self.issuer.as_ref());
        let issuer = issuer.filter(|_| self.grant == Some(GrantKind::TokenExchange));
        issuer.map(String::as_str)
    }

    pub(super) fn check(&self, place: &Place) -> Result<(), Problem> {
        use GrantKind::{AuthorizationCode, ClientCredentials, TokenExchange};
        let is_oauth = self.grant.is_some();
        let is = |kind| self.grant == Some(kind);
        let is_direct = is(ClientCredentials) || is(TokenExchange);
        if is_oauth == self.key.is_some() {
            let message = "a credential has either a `key` or a `grant`";
            return Err(Problem::new(place, message).at_key());
        }
        let keys = [
            ("header", self.header.is_some(), !is_oauth),
            ("issuer", self.issuer.is_some(), is_oauth),
            ("token_url", self.token_url.is_some(), is_direct),
            ("client_id", self.client_id.is_some(), is_oauth),
            ("client_secret", self.client_secret.is_some(), is_oauth),
            ("scopes", !self.scopes.is_empty(), is_oauth),
            ("audience", self.audience.is_some(), is_oauth),
            ("resource", self.resource.is_some(), is_oauth),
            (
                "subject_issuer",
                self.subject_issuer.is_some(),
                is(TokenExchange),
            ),
            ("sign_in", self.sign_in.is_some(), is(AuthorizationCode)),
        ];
        if let Some((key, ..)) = keys.iter().find(|(_, is_given, fits)| *is_given && !fits) {
            let message = format!("`{key}` does not go with this kind of credential");
            return Err(Problem::new(&place.key(*key), message).at_key());
        }
        let has_secret = self.client_secret.is_some();
        let lack = if (is_direct || has_secret) && self.client_id.is_none() {
            Some("a `client_id`")
        } else if is(ClientCredentials) && !has_secret {
            Some("a `client_secret`")
        } else if is(TokenExchange) && self.exchanges().is_none() {
            Some("the `issuer` of the callers' tokens")
        } else if (is_direct || has_secret) && self.issuer.is_none() && self.token_url.is_none() {
            Some("an `issuer`, or the called server would choose who gets its secrets")
        } else {
            None
        };
        if let Some(lack) = lack {
            return Err(Problem::new(place, format!("this credential needs {lack}")).at_key());
        }
        let sign_in = self.sign_in.as_ref().map(|sign_in| &sign_in.issuer);
        for (place, url) in [
            (place.key("issuer"), self.issuer.as_ref()),
            (place.key("token_url"), self.token_url.as_ref()),
            (place.key("sign_in").key("issuer"), sign_in),
        ] {
            if let Some(url) = url
                && !is_safe(&address::url_at(url, "https://sso.example.com", &place)?)
            {
                let problem = Problem::new(&place, "tokens would cross the network unencrypted");
                return Err(problem.suggest("use its https address"));
            }
        }
        Ok(())
    }
}
