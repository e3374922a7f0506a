//! A scripted model provider. It speaks each wire format, and refuses what the real ones refuse.

mod anthropic;
mod gemini;
mod ollama;
mod openai;
mod request;
mod step;

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;

pub(crate) use self::request::{Request, Said};
use self::step::{Ending, Reply};
pub(crate) use self::step::{Step, call, calls, refuse, say};

/// The only key that a provider accepts.
pub(crate) const KEY: &str = "planted-model-key";

/// Its end looks like an effort of reasoning, which must not be taken off.
const MODEL: &str = "scripted-max";

/// What each reply reports.
pub(crate) const INPUT_TOKENS: u64 = 100;
pub(crate) const OUTPUT_TOKENS: u64 = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Wire {
    OpenAi,
    Anthropic,
    Gemini,
    Ollama,
}

impl Wire {
    pub(crate) const ALL: [Self; 4] = [Self::OpenAi, Self::Anthropic, Self::Gemini, Self::Ollama];

    fn format(self) -> &'static dyn Format {
        match self {
            Self::OpenAi => &openai::OpenAi,
            Self::Anthropic => &anthropic::Anthropic,
            Self::Gemini => &gemini::Gemini,
            Self::Ollama => &ollama::Ollama,
        }
    }
}

trait Format: Sync {
    /// The path of its `base_url`, and what follows that.
    fn path(&self) -> (&'static str, String);
    fn is_authorized(&self, headers: &HeaderMap) -> bool;
    /// What a request says, or why it is refused.
    fn read(&self, body: &Value) -> Result<Request, String>;
    /// The frames up to the end of the text, and the rest. Ids are made from `number`.
    fn frames(&self, reply: &Reply, number: usize) -> (Vec<String>, Vec<String>);
    fn error(&self, status: u16, message: &str) -> Value;
    fn error_frame(&self, error: Value) -> String {
        format!("data: {error}\n\n")
    }
}

type Script = Box<dyn FnMut(&Request) -> Step + Send>;

/// It stops when it is dropped.
pub(crate) struct Provider {
    pub(crate) url: String,
    state: Arc<State>,
    _serving: JoinSet<()>,
}

struct State {
    wire: Wire,
    script: Mutex<Script>,
    requests: Mutex<Vec<Request>>,
    is_released: watch::Sender<bool>,
}

impl Provider {
    /// Answers each request with the next step.
    pub(crate) async fn playing(wire: Wire, steps: impl Into<Vec<Step>>) -> Self {
        let mut steps = steps.into().into_iter();
        let ended = || refuse(400, "the script has ended");
        Self::start(wire, move |_| steps.next().unwrap_or_else(ended)).await
    }

    /// Answers each request as `script` says.
    pub(crate) async fn start(
        wire: Wire,
        script: impl FnMut(&Request) -> Step + Send + 'static,
    ) -> Self {
        let state = Arc::new(State {
            wire,
            script: Mutex::new(Box::new(script)),
            requests: Mutex::default(),
            is_released: watch::Sender::new(false),
        });
        let shared = Arc::clone(&state);
        let answer = async move |uri: Uri, headers: HeaderMap, Json(body): Json<Value>| {
            shared.answer(&uri, &headers, body)
        };
        let router = Router::new()
            .fallback(answer)
            .layer(DefaultBodyLimit::disable());
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let mut serving = JoinSet::new();
        serving.spawn(async { axum::serve(listener, router).await.unwrap() });
        Self {
            url,
            state,
            _serving: serving,
        }
    }

    /// Its entry for `models:`. As text it is one line of YAML.
    pub(crate) fn entry(&self) -> Value {
        let wire = self.state.wire;
        json!({
            "provider": format!("{wire:?}").to_lowercase(),
            "model": MODEL,
            "base_url": format!("{}{}", self.url, wire.format().path().0),
            "api_key": KEY,
        })
    }

    /// The requests that it has accepted, in order.
    pub(crate) fn requests(&self) -> Vec<Request> {
        self.state.requests.lock().unwrap().clone()
    }

    /// Lets the replies that are [held](Step::held) go on.
    pub(crate) fn release(&self) {
        self.state.is_released.send_replace(true);
    }
}

impl State {
    fn answer(&self, uri: &Uri, headers: &HeaderMap, body: Value) -> Response {
        let format = self.wire.format();
        let error = |status, message: &str| {
            let body = Json(format.error(status, message));
            (StatusCode::from_u16(status).unwrap(), body).into_response()
        };
        let (base, path) = format.path();
        if *uri != *format!("{base}{path}") {
            return error(404, &format!("there is nothing at {uri}"));
        }
        if !format.is_authorized(headers) {
            return error(401, &format!("the key is wrong: {headers:?}"));
        }
        let request = match format.read(&body).and_then(Request::checked) {
            Ok(request) => Request {
                body,
                headers: headers.clone(),
                ..request
            },
            Err(why) => return error(400, &why),
        };
        let step = self.script.lock().unwrap()(&request);
        let mut requests = self.requests.lock().unwrap();
        requests.push(request);
        match step {
            Step::Reply(reply) => self.stream(&reply, requests.len()),
            Step::Refuse(status, message) => error(status, &message),
            Step::Events(events) => {
                let data = events
                    .iter()
                    .map(|it| it.as_str().map_or(it.to_string(), Into::into));
                let body: String = data.map(|data| format!("data: {data}\n\n")).collect();
                ([("content-type", "text/event-stream")], body).into_response()
            }
            Step::Busy(seconds) => {
                let mut body = format.error(429, "slow down");
                let mut headers = HeaderMap::new();
                match self.wire {
                    Wire::Gemini => body["error"]["details"] = gemini::retry_info(seconds),
                    _ => drop(headers.insert("retry-after", seconds.into())),
                }
                (StatusCode::TOO_MANY_REQUESTS, headers, Json(body)).into_response()
            }
        }
    }

    fn stream(&self, reply: &Reply, number: usize) -> Response {
        let format = self.wire.format();
        let (text, mut rest) = format.frames(reply, number);
        match reply.ending {
            Ending::Whole | Ending::OutOfTokens => {}
            Ending::Broken => rest.clear(),
            Ending::Error => rest = vec![format.error_frame(format.error(503, "overloaded"))],
        }
        let (is_held, mut is_released) = (reply.is_held, self.is_released.subscribe());
        let rest = stream::once(async move {
            drop(is_released.wait_for(|it| *it || !is_held).await);
            stream::iter(rest)
        });
        let frames = stream::iter(text).chain(rest.flatten());
        let kind = match self.wire {
            Wire::Ollama => "application/x-ndjson",
            _ => "text/event-stream",
        };
        let body = Body::from_stream(frames.map(Ok::<_, Infallible>));
        ([("content-type", kind)], body).into_response()
    }
}

fn has_header(headers: &HeaderMap, name: &str, value: &str) -> bool {
    headers.get(name).is_some_and(|given| given == value)
}
