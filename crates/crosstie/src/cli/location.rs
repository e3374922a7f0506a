//! Where the running server is, and which token it may be shown.

use anyhow::Context;
use crosstie_a2a::client::{self, Options};
use reqwest::header::{AUTHORIZATION, HeaderValue};
use url::Url;

use super::{Exit, Global};
use crate::{DataDir, config};

const TOKEN_VARIABLE: &str = "CROSSTIE_TOKEN";

/// A person at a command line can take far more than a server should take from a peer.
const LARGEST_REPLY: usize = 1 << 30;

pub(super) struct Location {
    pub(super) url: Url,
    /// The data folder that named this address.
    folder: Option<DataDir>,
}

impl Location {
    pub(super) fn find(global: &Global) -> anyhow::Result<Self> {
        match global.url.clone() {
            Some(url) => Ok(Self::at(url)),
            None => Self::configured(global),
        }
    }

    fn configured(global: &Global) -> anyhow::Result<Self> {
        let folder = config::Server::load(global.config())?.data_dir;
        let url = folder.server_url();
        let url = url.with_context(|| format!("cannot read {}", folder.path().display()))?;
        let Some(url) = url else {
            let serve = Global::for_config(global.config().into()).suggest(&["serve"]);
            return Err(Exit::Unreachable.because(format!(
                "the server of {} is not running; start it with `{serve}`",
                global.config().display()
            )));
        };
        let folder = Some(folder);
        Ok(Self { url, folder })
    }

    /// An address that the user named, which may or may not be the configured server's.
    pub(super) fn at(url: Url) -> Self {
        Self { url, folder: None }
    }

    /// The data folder of this very server, if it is the configured one.
    fn folder(&self, global: &Global) -> Option<DataDir> {
        self.folder.clone().or_else(|| {
            let configured = Self::configured(global).ok()?;
            let is_same = configured.url.origin() == self.url.origin();
            configured.folder.filter(|_| is_same)
        })
    }

    /// How to call it, with this bearer token. Our own server is known by its very certificate,
    /// so that need not be signed by anyone, nor name the address that the server listens on.
    pub(super) fn options(&self, global: &Global, token: Option<&str>) -> anyhow::Result<Options> {
        let folder = (self.url.scheme() == "https").then(|| self.folder(global));
        let certificate = folder.flatten().map(|folder| folder.certificate());
        let certificate = certificate.transpose();
        Ok(Options {
            pinned_certificate: certificate.context("cannot read the server's certificate")?,
            ..options(token)?
        })
    }

    /// The token that the user gave, or else the one in this very server's data folder.
    pub(super) fn operator_token(&self, global: &Global) -> anyhow::Result<String> {
        let given = global.token.clone().or(std::env::var(TOKEN_VARIABLE).ok());
        if let Some(token) = given.filter(|token| !token.is_empty()) {
            return Ok(token);
        }
        let Some(folder) = self.folder(global) else {
            return Err(Exit::Usage.because(format!(
                "{} is not where a server of {} is running, so give its operator token with \
                 --token or {TOKEN_VARIABLE}",
                self.url,
                global.config().display()
            )));
        };
        let token = folder.operator_token();
        token.with_context(|| {
            format!(
                "cannot read the operator token in {}",
                folder.path().display()
            )
        })
    }

    /// An address beneath the server's. Each segment stays one, whatever is in it.
    pub(super) fn join(&self, segments: &[&str]) -> Url {
        let mut url = self.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }

    /// Words the failure of a call to this server.
    pub(super) fn explain(&self, error: client::Error) -> anyhow::Error {
        let exit = Exit::from(&error);
        match error {
            client::Error::NotSent(cause) => exit.because(format!(
                "cannot reach {}: {cause}; is `crosstie serve` running there?",
                self.url
            )),
            client::Error::Status { message, .. } => exit.because(message),
            client::Error::Refused(error) => exit.because(error),
            error => exit.because(format!("{}: {error}", self.url)),
        }
    }
}

/// How the commands call a server, with this bearer token.
pub(super) fn options(token: Option<&str>) -> anyhow::Result<Options> {
    let mut options = Options {
        max_reply_bytes: LARGEST_REPLY,
        ..Options::default()
    };
    if let Some(token) = token {
        let mut value = HeaderValue::try_from(format!("Bearer {}", token.trim()))
            .map_err(|_| Exit::Usage.because("the token has a control character in it"))?;
        value.set_sensitive(true);
        options.headers.insert(AUTHORIZATION, value);
    }
    Ok(options)
}
