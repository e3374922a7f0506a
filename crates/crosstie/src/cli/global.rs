//! The options that every command takes.

use std::path::{Path, PathBuf};

use url::Url;

use super::terminal::safe;

const DEFAULT_CONFIG: &str = "crosstie.yaml";

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Options of every command")]
pub(super) struct Global {
    /// The configuration file [default: crosstie.yaml]
    #[arg(long, short, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print JSON, for programs
    #[arg(long, global = true)]
    pub(super) json: bool,
    /// The server, instead of the one that the configuration file describes
    #[arg(long, global = true, value_parser = http_url)]
    pub(super) url: Option<Url>,
    /// The bearer token to present, instead of the operator token in the data folder
    #[arg(long, global = true, allow_hyphen_values = true)]
    pub(super) token: Option<String>,
}

impl Global {
    pub(super) fn config(&self) -> &Path {
        self.config.as_deref().unwrap_or(Path::new(DEFAULT_CONFIG))
    }

    /// Whether --config was given.
    pub(super) fn names_config(&self) -> bool {
        self.config.is_some()
    }

    /// The token to present at an address. With --url it is that server's, and this may be another.
    pub(super) fn token_for(&self, address: &Url) -> Option<&str> {
        let is_meant = (self.url.as_ref()).is_none_or(|url| url.origin() == address.origin());
        self.token.as_deref().filter(|_| is_meant)
    }

    /// The options that select this configuration file, and nothing else.
    pub(super) fn for_config(path: PathBuf) -> Self {
        Self {
            config: (path != Path::new(DEFAULT_CONFIG)).then_some(path),
            ..Self::default()
        }
    }

    /// A command to suggest. It reaches the same server as this one, and can be pasted in a shell.
    pub(super) fn suggest(&self, words: &[&str]) -> String {
        let config = self.config.as_ref().map(|path| path.to_string_lossy());
        let mut words = words.to_vec();
        if let Some(config) = &config {
            words.extend(["--config", config]);
        }
        if let Some(url) = &self.url {
            words.extend(["--url", url.as_str()]);
        }
        if self.token.is_some() {
            words.extend(["--token", "TOKEN"]);
        }
        let words: Vec<_> = words.into_iter().map(safe::line).collect();
        let quoted = shlex::try_join(words.iter().map(String::as_str));
        format!("crosstie {}", quoted.expect("a safe line holds no NUL"))
    }
}

pub(super) fn http_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| "expected an address such as http://127.0.0.1:7400".into())
}

/// An id or a name. One that is empty, as an unset variable is, would lead to another address.
pub(super) fn name(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" | "." | ".." => Err("expected an id or a name"),
        name => Ok(name.into()),
    }
}
