//! The console's side of the server. Its pages are tested in a browser, under `interop/`.

mod oidc;
mod reading;
mod sessions;

use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};

use crate::harness::Server;

/// What a browser keeps between requests to the console.
#[derive(Clone)]
struct Browser {
    http: reqwest::Client,
    console: String,
    cookies: Vec<String>,
}

impl Browser {
    fn at(server: &Server) -> Self {
        Self {
            http: server.http.clone(),
            console: format!("{}/console", server.url),
            cookies: Vec::new(),
        }
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.console));
        request.header("cookie", self.cookies.join("; "))
    }

    /// Sends a request, and keeps the cookies of its response.
    async fn send(&mut self, request: RequestBuilder) -> Response {
        let response = request.send().await.unwrap();
        for line in response.headers().get_all("set-cookie") {
            let cookie = line.to_str().unwrap().split(';').next().unwrap();
            self.cookies.insert(0, cookie.to_owned());
        }
        response
    }

    async fn get(&mut self, path: &str) -> Response {
        self.send(self.request(Method::GET, path)).await
    }

    async fn sign_in(&mut self, credential: Value) -> Response {
        let request = self.request(Method::POST, "/session").json(&credential);
        self.send(request.header("x-csrf-token", "none")).await
    }

    async fn with_key(server: &Server, key: &str) -> Self {
        let mut browser = Self::at(server);
        assert_eq!(browser.sign_in(json!({"key": key})).await.status(), 204);
        browser
    }

    /// Who is signed in, or null.
    async fn session(&mut self) -> Value {
        let mut ways: Value = self.get("/session").await.json().await.unwrap();
        ways["session"].take()
    }
}
