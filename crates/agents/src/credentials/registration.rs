//! The client that users consent to: the configured one, one registered by RFC 7591, or the one
//! that our client ID metadata document describes.

use crosstie_engine::secrets;
use crosstie_engine::store::StoreError;
use http::Method;
use serde_json::{Value, json};

use super::discovery::Authority;
use super::oauth::{self, Client, Error};
use super::{Access, Home};
use crate::client::is_loopback;

/// Beside the links to consent, where the document is.
pub(super) const DOCUMENT: &str = "client.json";

impl Home {
    /// Our client ID metadata document.
    pub(super) fn document(&self) -> Value {
        let mut document = self.description("none");
        document["client_id"] = self.address(DOCUMENT).into();
        document
    }

    fn description(&self, method: &str) -> Value {
        json!({
            "client_name": "Crosstie",
            "application_type": if is_loopback(&self.public_url) { "native" } else { "web" },
            "redirect_uris": [self.callback()],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": method,
        })
    }
}

impl Access {
    pub(super) async fn consenting_client(&self, authority: &Authority) -> Result<Client, Error> {
        if let Some(id) = &self.spec.client_id {
            return Ok(authority.client(id, self.spec.client_secret.as_deref()));
        }
        // Registering works even where the authorization server cannot reach us.
        if authority.registration_endpoint.is_none()
            && authority.client_id_metadata_document_supported
            && self.home()?.public_url.scheme() == "https"
        {
            return Ok(authority.client(&self.home()?.address(DOCUMENT), None));
        }
        let (keyring, entry) = (&self.home()?.keyring, self.registration_entry(authority)?);
        loop {
            let (version, client) = keyring.read::<Option<Client>>(&entry).await?;
            if let Some(client) = client.flatten() {
                client.secret.iter().for_each(|secret| secrets::add(secret));
                return Ok(client);
            }
            match keyring
                .write(&entry, version, &self.register(authority).await?)
                .await
            {
                Ok(()) | Err(StoreError::Conflict) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// For a client that its authorization server no longer knows.
    pub(super) async fn forget_registration(&self, client: &Client) -> Result<(), Error> {
        let entry = self.registration_entry(&self.route().await?.authority)?;
        let keyring = &self.home()?.keyring;
        let (version, kept) = keyring.read::<Option<Client>>(&entry).await?;
        if kept.flatten().is_some_and(|kept| kept.id == client.id) {
            keyring.write(&entry, version, &None::<Client>).await?;
        }
        Ok(())
    }

    /// A registration is for one issuer, and one address to come back to.
    fn registration_entry(&self, authority: &Authority) -> Result<String, Error> {
        let whose = format!("{} {}", authority.issuer, self.home()?.callback());
        Ok(self.entry("client", &whose))
    }

    async fn register(&self, authority: &Authority) -> Result<Client, Error> {
        let Some(endpoint) = &authority.registration_endpoint else {
            let why = "its authorization server registers no clients, so it needs a `client_id`";
            return Err(Error::Unusable(why.into()));
        };
        let home = self.home()?;
        let methods = ["client_secret_basic", "client_secret_post", "none"];
        let method = methods
            .into_iter()
            .find(|it| authority.takes(it))
            .unwrap_or(methods[0]);
        let request = self.reach().begin(Method::POST, endpoint).await?;
        let reply = oauth::accepted(request.json(&home.description(method))).await?;
        let no_id = || Error::Unusable("the registration gave no client id".into());
        let method = reply["token_endpoint_auth_method"]
            .as_str()
            .unwrap_or(method);
        let secret = reply["client_secret"].as_str().filter(|_| method != "none");
        Ok(Client {
            posts_secret: method == "client_secret_post",
            ..authority.client(reply["client_id"].as_str().ok_or_else(no_id)?, secret)
        })
    }
}
