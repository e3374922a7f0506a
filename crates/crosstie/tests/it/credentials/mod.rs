//! Credentials for what the server calls, and the secrets that they are.

mod authority;
mod configuration;
mod grants;
mod identities;
mod scopes;
mod secrets;
mod service;
mod shared;

use std::collections::HashMap;

use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};

use self::service::Service;
use crate::harness::{Server, TaskJson, assert_no_secret};

/// The agents of [`config`] that answer with the account that the service saw.
const AGENTS: [&str; 3] = ["by-tool", "by-peer", "by-http"];

fn config(service: &Service, credential: Value) -> String {
    let url = &service.url;
    format!(
        "credentials:
  saas: {credential}
mcp:
  saas: {{url: '{url}/team/mcp', credentials: saas}}
peers:
  who: {{url: '{url}/team/agent', credentials: saas}}
agents:
  by-tool: {{steps: [{{tool: saas.account}}]}}
  by-peer: {{steps: [{{agent: who}}]}}
  by-http: {{http: '{url}/team/run', credentials: saas}}
  leak: {{steps: [{{tool: saas.token}}]}}
"
    )
}

fn own_grant() -> Value {
    json!({"grant": "authorization_code"})
}

#[track_caller]
fn link_of(task: &Value) -> String {
    assert_eq!(task.state(), "AUTH_REQUIRED", "{task:#}");
    task.status_text().rsplit(' ').next().unwrap().to_owned()
}

/// Keeps cookies, and is signed in to every authorization server as `account`.
struct Browser {
    http: reqwest::Client,
    account: &'static str,
    cookies: HashMap<String, String>,
}

impl Browser {
    fn new(server: &Server, account: &'static str) -> Self {
        Self {
            http: server.http.clone(),
            account,
            cookies: HashMap::new(),
        }
    }

    async fn send(&mut self, request: RequestBuilder) -> Response {
        let cookies: Vec<_> = self
            .cookies
            .iter()
            .map(|(name, it)| format!("{name}={it}"))
            .collect();
        let request = request
            .header("cookie", cookies.join("; "))
            .header("x-account", self.account);
        let response = request.send().await.unwrap();
        for line in response.headers().get_all("set-cookie") {
            let cookie = line.to_str().unwrap().split(';').next().unwrap();
            let (name, value) = cookie.split_once('=').unwrap();
            self.cookies.insert(name.into(), value.into());
        }
        response
    }

    /// Where a request is sent on to.
    async fn redirect(&mut self, request: RequestBuilder) -> String {
        let response = self.send(request).await;
        match response.headers().get("location") {
            Some(location) => location.to_str().unwrap().to_owned(),
            None => panic!("no redirect: {}", response.text().await.unwrap()),
        }
    }

    /// The status and the text of the page that a request ends at.
    async fn follow(&mut self, request: RequestBuilder) -> (u16, String) {
        let mut response = self.send(request).await;
        while let Some(location) = response.headers().get("location") {
            response = self.send(self.http.get(location.to_str().unwrap())).await;
        }
        let (status, page) = (response.status().as_u16(), response.text().await.unwrap());
        assert_no_secret("a page", &page);
        (status, page)
    }

    async fn open(&mut self, url: &str) -> (u16, String) {
        self.follow(self.http.get(url)).await
    }

    async fn consent(&mut self, task: &Value) {
        let (status, page) = self.open(&link_of(task)).await;
        assert_eq!(status, 200, "{page}");
    }
}
