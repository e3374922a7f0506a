//! The running server's admin API.

use crosstie_a2a::client::{self, Event, Events, Http};
use crosstie_a2a::{Json, Task};
use crosstie_engine::trust::Difference;
use crosstie_engine::{Item, TaskReport};
use crosstie_server::admin::{RulingRequest, TaskList, TaskQuery};
use crosstie_server::console::SignInLink;
use futures::StreamExt;
use reqwest::{Method, RequestBuilder};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Global;
use super::location::Location;

pub(super) struct Admin {
    location: Location,
    http: Http,
}

impl Admin {
    pub(super) fn find(global: &Global) -> anyhow::Result<Self> {
        let location = Location::find(global)?;
        let options = location.options(global, Some(&location.operator_token(global)?))?;
        let http = Http::new(&location.url, &options)?;
        Ok(Self { location, http })
    }

    pub(super) async fn tasks(&self, query: &TaskQuery) -> anyhow::Result<TaskList> {
        self.call(self.request(Method::GET, &["tasks"]).query(query))
            .await
    }

    pub(super) async fn report(&self, id: &str) -> anyhow::Result<TaskReport> {
        self.call(self.request(Method::GET, &["tasks", id])).await
    }

    pub(super) async fn cancel(&self, id: &str) -> anyhow::Result<Task> {
        self.call(self.request(Method::POST, &["tasks", id, "cancel"]))
            .await
    }

    /// It has no timeout: a step takes as long as its tasks are large.
    pub(super) async fn purge(
        &self,
        request: &crosstie_server::admin::PurgeRequest,
    ) -> anyhow::Result<crosstie_engine::store::Purged> {
        let request = self.request(Method::POST, &["purge"]).json(request);
        let reply = async { self.http.json(request.send().await?).await };
        reply.await.map_err(|error| self.location.explain(error))
    }

    pub(super) async fn audit(&self, after: u64) -> anyhow::Result<crosstie_engine::audit::Page> {
        self.call(
            self.request(Method::GET, &["audit"])
                .query(&[("after", after)]),
        )
        .await
    }

    pub(super) async fn differences(&self) -> anyhow::Result<Vec<Difference>> {
        self.call(self.request(Method::GET, &["trust"])).await
    }

    pub(super) async fn accept(&self, digest: &str) -> anyhow::Result<Difference> {
        self.call(self.request(Method::POST, &["trust", digest]))
            .await
    }

    pub(super) async fn sign_in_link(&self) -> anyhow::Result<SignInLink> {
        self.call(self.request(Method::POST, &["console", "links"]))
            .await
    }

    pub(super) async fn inbox(&self) -> anyhow::Result<Vec<Item>> {
        self.call(self.request(Method::GET, &["inbox"])).await
    }

    pub(super) async fn rule(
        &self,
        id: &str,
        verdict: &str,
        ruling: &RulingRequest,
    ) -> anyhow::Result<Item> {
        let request = self.request(Method::POST, &["inbox", id, verdict]);
        self.call(request.json(ruling)).await
    }

    /// A snapshot of a task, and its later events.
    pub(super) async fn events(&self, id: &str) -> anyhow::Result<Events> {
        let request = self.request(Method::GET, &["tasks", id, "events"]);
        let events = async { self.http.events(request.send().await?).await };
        let events = events.await.map_err(|error| self.location.explain(error))?;
        Ok(events.map(|event| read_event(event?)).boxed())
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let url = self.location.join(&[&["admin"], path].concat());
        self.http.request(method, url)
    }

    async fn call<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        let request = request.timeout(client::Options::default().timeout);
        let reply = async { self.http.json(request.send().await?).await };
        reply.await.map_err(|error| self.location.explain(error))
    }
}

/// A server that has to end a stream early, as it does when it stops, says why in a last event.
fn read_event(Event { id, body }: Event<Json>) -> Result<Event, client::Error> {
    match body.parse() {
        Ok(body) => Ok(Event { id, body }),
        Err(unreadable) => match body.parse::<Value>()?["error"]["message"].as_str() {
            Some(reason) => Err(client::Error::Lost(reason.into())),
            None => Err(unreadable.into()),
        },
    }
}
