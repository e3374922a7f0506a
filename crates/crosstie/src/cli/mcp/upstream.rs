//! The server behind the command: the one that runs, or else one of its own.

use std::time::Duration;

use anyhow::Context;
use crosstie_a2a::client::Http;
use reqwest::{Method, RequestBuilder};
use tokio::sync::{Mutex, oneshot};
use tokio::task::JoinHandle;
use tokio::time::Instant;
use url::Url;

use crate::DataDir;
use crate::app::{App, StartError};
use crate::cli::Global;
use crate::cli::location::Location;
use crate::config::{self, Config};

/// How long a server that has gone, or that holds the folder and does not listen yet, is waited
/// for. Taking the place of one that is only restarting would keep it from starting.
const RESTART: Duration = Duration::from_secs(10);

const LOOK_EVERY: Duration = Duration::from_millis(50);

pub(super) struct Upstream<'a> {
    global: &'a Global,
    place: Place,
    state: Mutex<State>,
}

enum Place {
    Address(Url),
    /// Whichever server has this folder.
    Folder(DataDir),
}

#[derive(Default)]
struct State {
    line: Option<(Location, Http)>,
    own: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl<'a> Upstream<'a> {
    /// A mistake in the configuration shows now, and not in the first reply.
    pub(super) async fn open(global: &'a Global) -> anyhow::Result<Self> {
        let place = match global.url.clone() {
            Some(url) => Place::Address(url),
            None => Place::Folder(config::Server::load(global.config())?.data_dir),
        };
        let upstream = Self {
            global,
            place,
            state: Mutex::default(),
        };
        drop(upstream.request(Method::POST).await?);
        Ok(upstream)
    }

    /// Begins a request to `/mcp`. The folder is asked each time, since whoever has the port of a
    /// server that is gone must not be sent the token.
    pub(super) async fn request(&self, method: Method) -> anyhow::Result<RequestBuilder> {
        let mut state = self.state.lock().await;
        let url = match &self.place {
            Place::Address(url) => url.clone(),
            Place::Folder(folder) => self.find_or_start(folder, &mut state).await?,
        };
        let line = match state
            .line
            .take()
            .filter(|(location, _)| location.url == url)
        {
            Some(line) => line,
            None => self.connect(Location::at(url))?,
        };
        let (location, http) = state.line.insert(line);
        // The endpoint's own address is what people have at hand.
        let endpoint = match location.url.path().trim_end_matches('/').ends_with("/mcp") {
            true => location.url.clone(),
            false => location.join(&["mcp"]),
        };
        Ok(http.request(method, endpoint))
    }

    /// As the operator, unless a token is given. To a server without `auth` that is `local`.
    fn connect(&self, location: Location) -> anyhow::Result<(Location, Http)> {
        let token = location.operator_token(self.global).ok();
        let options = location.options(self.global, token.as_deref())?;
        let http = Http::new(&location.url, &options)?;
        Ok((location, http))
    }

    async fn find_or_start(&self, folder: &DataDir, state: &mut State) -> anyhow::Result<Url> {
        let patience = match state.line {
            Some(_) => RESTART,
            None => Duration::ZERO,
        };
        if let Some(url) = running(folder, patience).await? {
            return Ok(url);
        }
        let app = match App::start(Config::load(self.global.config())?).await {
            Ok(app) => app,
            // Hosts start their servers all at once, so another may have been quicker.
            Err(error @ StartError::Open(_)) => {
                return running(folder, RESTART).await?.ok_or_else(|| error.into());
            }
            Err(error) => return Err(error.into()),
        };
        let url = app.url().clone();
        let (stop, stopped) = oneshot::channel();
        let serving = tokio::spawn(app.serve(async { stopped.await.unwrap_or(()) }));
        state.own = Some((stop, serving));
        Ok(url)
    }

    /// Stops the server that it started, if any. Unfinished tasks go on at the next start.
    pub(super) async fn close(self) {
        if let Some((stop, serving)) = self.state.into_inner().own {
            drop(stop);
            drop(serving.await);
        }
    }
}

/// The address of the folder's server, if one runs now or within `patience`.
async fn running(folder: &DataDir, patience: Duration) -> anyhow::Result<Option<Url>> {
    let deadline = Instant::now() + patience;
    loop {
        let url = folder.server_url();
        let url = url.with_context(|| format!("cannot read {}", folder.path().display()))?;
        if url.is_some() || Instant::now() >= deadline {
            return Ok(url);
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}
