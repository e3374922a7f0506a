use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context as _, bail, ensure};
use axum::Router;
use crosstie_agents::Problem;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use url::Url;

use super::Agent;
use crate::app::App;
use crate::config::{Config, Overrides};

/// Serves agents: your own, and those of a `crosstie.yaml`.
///
/// ```
/// use crosstie::{Agent, Server};
///
/// # #[tokio::main] async fn main() -> Result<(), crosstie::ServeError> {
/// # let folder = tempfile::tempdir().unwrap();
/// # let tasks = folder.path();
/// let running = Server::new()
///     .agent(Agent::new("hello", async |_| Ok("Hello")))
///     .listen("127.0.0.1:0")
///     .public_url("http://localhost:8080/team")
///     .data_dir(tasks)
///     .start()
///     .await?;
/// assert!(running.url().starts_with("http://127.0.0.1:"));
/// running.shutdown().await;
/// # Ok(()) }
/// ```
#[must_use]
#[derive(Default)]
pub struct Server {
    file: Option<PathBuf>,
    agents: Vec<Agent>,
    overrides: Overrides,
}

impl Server {
    /// A server with no file, and so with the default settings and no tools.
    pub fn new() -> Self {
        Self::default()
    }

    /// A server with the settings, tools and agents of a file, which is read when it starts. The
    /// file's agents and yours can delegate to each other, and the file need not have any.
    ///
    /// ```
    /// use crosstie::{Agent, Server};
    ///
    /// # #[tokio::main] async fn main() -> Result<(), crosstie::ServeError> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("crosstie.yaml");
    /// std::fs::write(&path, "agents: {front: {steps: [{agent: helo}]}}").unwrap();
    /// let server = Server::from_file(&path).agent(Agent::new("hello", async |_| Ok("Hello")));
    /// let mistake = server.start().await.unwrap_err();
    /// assert!(mistake.to_string().contains("`hello`"));
    /// # Ok(()) }
    /// ```
    pub fn from_file(path: impl Into<PathBuf>) -> Self {
        Self {
            file: Some(path.into()),
            ..Self::default()
        }
    }

    /// Adds an agent. The card at the server's root is that of the first one.
    pub fn agent(mut self, agent: Agent) -> Self {
        self.agents.push(agent);
        self
    }

    /// The address and port, over the file's `server.listen`. The default is 127.0.0.1:7400.
    pub fn listen(mut self, address: impl fmt::Display) -> Self {
        self.overrides.listen = Some(address.to_string());
        self
    }

    /// The address that cards advertise, over the file's `server.public_url`.
    pub fn public_url(mut self, url: impl Into<String>) -> Self {
        self.overrides.public_url = Some(url.into());
        self
    }

    /// The folder of the database, over the file's `server.data_dir`. The default is `.crosstie`.
    pub fn data_dir(mut self, path: impl Into<PathBuf>) -> Self {
        self.overrides.data_dir = Some(path.into());
        self
    }

    /// [`serve`](Self::serve), for a program that has no Tokio runtime of its own.
    ///
    /// ```no_run
    /// use crosstie::{Agent, ServeError, Server};
    ///
    /// fn main() -> Result<(), ServeError> {
    ///     Server::new().agent(Agent::new("hello", async |_| Ok("Hello"))).run()
    /// }
    /// ```
    pub fn run(self) -> Result<(), ServeError> {
        let runtime = tokio::runtime::Runtime::new().map_err(|error| ServeError(error.into()))?;
        let result = runtime.block_on(self.serve());
        // Blocking work that an agent has spawned must not hold up the exit.
        runtime.shutdown_background();
        result
    }

    /// Does what `crosstie serve` does: serves until SIGINT or SIGTERM, reloads its file at SIGHUP,
    /// and logs to standard error unless the program has set a `tracing` subscriber.
    ///
    /// ```no_run
    /// use crosstie::{Agent, ServeError, Server};
    ///
    /// #[tokio::main]
    /// async fn main() -> Result<(), ServeError> {
    ///     Server::new().agent(Agent::new("hello", async |_| Ok("Hello"))).serve().await
    /// }
    /// ```
    pub async fn serve(self) -> Result<(), ServeError> {
        let served = async { crate::cli::serve_embedded(self.config()?).await };
        served.await.map_err(ServeError)
    }

    /// Serves in the background, and leaves signals and the log to the program.
    pub async fn start(self) -> Result<Running, ServeError> {
        let started = async { Ok(Running::spawn(App::start(self.config()?).await?)) };
        started.await.map_err(ServeError)
    }

    /// Adds the server to an axum router of yours, beneath `path`. `address` is the one that you
    /// serve the router on. Cards advertise it, and without `auth` it must be loopback.
    ///
    /// The checks of `Host` and `Origin` apply to the server's routes, and not to yours.
    ///
    /// ```
    /// use axum::{Router, routing::get};
    /// use crosstie::{Agent, Server};
    ///
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// # let (tasks, stop) = (folder.path(), async {});
    /// let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    /// let site = Router::new().route("/", get(async || "Welcome"));
    /// let (site, agents) = Server::new()
    ///     .agent(Agent::new("hello", async |_| Ok("Hello")))
    ///     .data_dir(tasks)
    ///     .mount(site, "/ai", listener.local_addr()?)
    ///     .await?;
    /// // The agents stop first: that ends their streams, which axum would wait for.
    /// let stopped = async {
    ///     stop.await;
    ///     agents.shutdown().await;
    /// };
    /// axum::serve(listener, site).with_graceful_shutdown(stopped).await?;
    /// # Ok(()) }
    /// ```
    pub async fn mount<S: Clone + Send + Sync + 'static>(
        self,
        router: Router<S>,
        path: &str,
        address: SocketAddr,
    ) -> Result<(Router<S>, Running), ServeError> {
        let mounted = async {
            let url = mount_url(address, path)?;
            let config = self.listen(address).config()?;
            ensure!(
                config.server.tls.is_none(),
                "a mounted server has no port for `server.tls`; serve TLS yourself, and set `public_url`"
            );
            let app = App::mounted(config, url.clone()).await?;
            let router = router.nest_service(url.path(), app.router());
            Ok((router, Running::spawn(app)))
        };
        mounted.await.map_err(ServeError)
    }

    fn config(self) -> anyhow::Result<Config> {
        let mut agents = Vec::<crosstie_engine::Registration>::new();
        for agent in self.agents {
            let mut problems = Vec::new();
            let agent = agent.register(&mut problems);
            let name = &agent.name;
            refuse(problems).with_context(|| format!("the agent {name} cannot be served"))?;
            let is_new = agents.iter().all(|other| other.name != *name);
            ensure!(is_new, "two agents are named {name}; rename one");
            agents.push(agent);
        }
        ensure!(
            self.file.is_some() || !agents.is_empty(),
            "the server has no agents; add one with `.agent(...)`"
        );
        let mut config = Config::for_program(self.file.as_deref(), agents)?;
        refuse(self.overrides.apply(&mut config.server))?;
        Ok(config)
    }
}

/// Fails with the first of some problems that are in no file.
fn refuse(problems: Vec<Problem>) -> anyhow::Result<()> {
    let Some(problem) = problems.into_iter().next() else {
        return Ok(());
    };
    let advice = problem.suggestion.map(|advice| format!("; {advice}"));
    bail!("{}{}", problem.message, advice.unwrap_or_default())
}

fn mount_url(address: SocketAddr, path: &str) -> anyhow::Result<Url> {
    let path = path.trim_end_matches('/');
    let mut url: Url = format!("http://{address}").parse()?;
    url.set_path(path);
    // Anything that a URL would spell otherwise, such as axum's `{name}`, would make cards wrong.
    ensure!(
        url.path() == path && !path.contains([':', '*']) && !path.contains("//"),
        "the server cannot be mounted at `{path}`; give it a plain path of its own, such as `/ai`"
    );
    ensure!(
        address.port() != 0,
        "cards cannot advertise port 0; give the listener's `local_addr()`"
    );
    Ok(url)
}

/// A server at work. Dropping this leaves it running. [`Server`] has an example.
#[derive(Debug)]
pub struct Running {
    url: String,
    stop: oneshot::Sender<()>,
    serving: JoinHandle<()>,
}

impl Running {
    fn spawn(app: App) -> Self {
        let url = app.url().as_str().trim_end_matches('/').to_owned();
        let (stop, stopped) = oneshot::channel();
        let serving = tokio::spawn(app.serve(async {
            if stopped.await.is_err() {
                std::future::pending().await
            }
        }));
        Self { url, stop, serving }
    }

    /// Where it is reached, without a trailing slash. Its agents are at `/agents/NAME` beneath it.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Takes no more work, gives running calls `server.grace` to end, and ends streams and MCP
    /// servers. Unfinished tasks go on at the next start.
    pub async fn shutdown(self) {
        // Either fails only if the runtime is already shutting down.
        let _ = self.stop.send(());
        drop(self.serving.await);
    }
}

/// Why a server did not start. `Debug` is the same as `Display`, so `main` can return it.
///
/// ```
/// # #[tokio::main] async fn main() {
/// let error = crosstie::Server::new().start().await.unwrap_err();
/// assert_eq!(error.to_string(), "the server has no agents; add one with `.agent(...)`");
/// # }
/// ```
pub struct ServeError(anyhow::Error);

impl fmt::Display for ServeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl fmt::Debug for ServeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for ServeError {}
