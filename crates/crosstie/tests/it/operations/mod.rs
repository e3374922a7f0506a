//! Running a server over time: reloads, stops, backups and purges.

mod backup;
mod drain;
mod purge;
mod reload;
mod rolling;
mod watch;

use rustix::process::{Signal, kill_process};

use crate::harness::{Server, until};

const RELOADED: &str = "reloaded the configuration";
const NOT_RELOADED: &str = "was not reloaded";

impl Server {
    /// Replaces a piece of `crosstie.yaml`.
    pub(crate) fn edit(&self, from: &str, to: &str) {
        let config = self.project.read("crosstie.yaml");
        assert!(config.contains(from), "{from} is not in {config}");
        self.project
            .write("crosstie.yaml", config.replace(from, to));
    }

    /// SIGHUP. Gives what the server logged, as an error if it kept its configuration.
    pub(crate) async fn reload(&self) -> Result<String, String> {
        until("the start", || self.log().contains("listening on")).await;
        self.reload_by(|| kill_process(self.pid(), Signal::HUP).unwrap())
            .await
    }

    async fn reload_by(&self, cause: impl FnOnce()) -> Result<String, String> {
        let before = self.log().len();
        let news = || self.log().split_off(before);
        cause();
        until("the reload", || {
            news().contains(RELOADED) || news().contains(NOT_RELOADED)
        })
        .await;
        match news() {
            news if news.contains(RELOADED) => Ok(news),
            news => Err(news),
        }
    }

    async fn readiness(&self) -> (u16, String) {
        let response = self.http.get(format!("{}/readyz", self.url)).send();
        let response = response.await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    }
}
