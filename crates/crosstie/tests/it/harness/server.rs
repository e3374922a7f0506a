use std::fs::File;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::process::{Child, Command};

use super::{Agent, PATIENCE, Project, eventually, soon};

const URL_FILE: &str = ".crosstie/address";
const TOKEN_FILE: &str = ".crosstie/operator.token";
pub(super) const LOG_FILE: &str = "server.log";

/// `crosstie serve`, running in a project. It is killed when dropped.
pub(crate) struct Server {
    process: Child,
    pub(crate) project: Project,
    /// Without a trailing slash. It stays the same across restarts.
    pub(crate) url: String,
    pub(crate) http: reqwest::Client,
}

impl Server {
    pub(crate) async fn start(config: &str) -> Self {
        Project::new(config).serve().await
    }

    pub(super) async fn of(project: Project) -> Self {
        let command = project.command(&["serve"]);
        Self::running(project, command).await
    }

    /// Starts the server with a command of the test's own making.
    pub(crate) async fn running(project: Project, command: Command) -> Self {
        let (process, url) = launch(&project, command).await;
        // A pooled connection would fail the first request after a restart.
        let http = reqwest::Client::builder()
            .no_proxy()
            .pool_max_idle_per_host(0)
            .redirect(reqwest::redirect::Policy::none())
            .timeout(PATIENCE);
        Self {
            process,
            project,
            url,
            http: http.build().unwrap(),
        }
    }

    pub(crate) fn agent(&self, name: &str) -> Agent {
        Agent::new(self.http.clone(), format!("{}/agents/{name}", self.url))
    }

    pub(crate) fn pid(&self) -> Pid {
        Pid::from_raw(self.process.id().unwrap().try_into().unwrap()).unwrap()
    }

    /// `kill -9`.
    pub(crate) async fn kill(&mut self) {
        self.process.kill().await.unwrap();
    }

    /// SIGTERM, without waiting for the end.
    pub(crate) fn terminate(&self) {
        kill_process(self.pid(), Signal::TERM).unwrap();
    }

    /// Waits for the process to end, and gives its exit code.
    pub(crate) async fn exit_code(&mut self) -> Option<i32> {
        soon(self.process.wait()).await.unwrap().code()
    }

    /// `kill -9` if it still runs, and then a start on the same port.
    pub(crate) async fn restart(&mut self) {
        self.restart_with(self.project.command(&["serve"])).await;
    }

    /// The same, with a command of the test's own making.
    pub(crate) async fn restart_with(&mut self, command: Command) {
        if self.process.id().is_some() {
            self.kill().await;
        }
        let config = self.project.read("crosstie.yaml");
        let address = self.url.trim_start_matches("http://");
        self.project
            .write("crosstie.yaml", config.replace("127.0.0.1:0", address));
        (self.process, self.url) = launch(&self.project, command).await;
    }

    /// All that it has written, across restarts.
    pub(crate) fn log(&self) -> String {
        self.project.read(LOG_FILE)
    }

    pub(crate) fn token(&self) -> String {
        self.project.read(TOKEN_FILE).trim().to_owned()
    }

    /// Calls the admin API as the operator: a POST if there is a body, else a GET.
    pub(crate) async fn admin(&self, path: &str, body: Option<Value>) -> (u16, Value) {
        let url = format!("{}/admin{path}", self.url);
        let request = match body {
            Some(body) => self.http.post(url).json(&body),
            None => self.http.get(url),
        };
        let response = request.bearer_auth(self.token()).send().await.unwrap();
        (
            response.status().as_u16(),
            super::planted::json(response).await,
        )
    }

    pub(crate) async fn inbox(&self) -> Vec<Value> {
        serde_json::from_value(self.admin("/inbox", None).await.1).unwrap()
    }

    /// Waits for the inbox to have something, and gives its oldest item.
    pub(crate) async fn next_item(&self) -> Value {
        eventually("an item in the inbox", async || {
            self.inbox().await.into_iter().next()
        })
        .await
    }

    /// Rules on an item with `approve`, `deny`, `retry` or `settle`.
    pub(crate) async fn rule(&self, item: &Value, verdict: &str, body: Value) -> (u16, Value) {
        let path = format!("/inbox/{}/{verdict}", item["id"].as_str().unwrap());
        self.admin(&path, Some(body)).await
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the server's log ---\n{}", self.log());
        }
    }
}

async fn launch(project: &Project, mut command: Command) -> (Child, String) {
    drop(std::fs::remove_file(project.path(URL_FILE)));
    let log = File::options()
        .create(true)
        .append(true)
        .open(project.path(LOG_FILE))
        .unwrap();
    let mut process = command
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .spawn()
        .unwrap();
    let url = eventually("the server to start", async || {
        let exit = process.try_wait().unwrap();
        assert!(
            exit.is_none(),
            "the server stopped:\n{}",
            project.read(LOG_FILE)
        );
        let url = project
            .read(URL_FILE)
            .trim()
            .trim_end_matches('/')
            .to_owned();
        (!url.is_empty()).then_some(url)
    });
    let url = url.await;
    (process, url)
}
