//! The HTTP+JSON binding.

use async_trait::async_trait;
use futures::StreamExt;
use http::header::ACCEPT;
use http::{Method, StatusCode};
use reqwest::{RequestBuilder, Response};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::http::{check_status, is_event_stream, resuming};
use super::{Binding, Error, Event, Events, Http, Options};
use crate::{
    CancelTaskRequest, GetTaskRequest, ListTasksRequest, ListTasksResponse, Message,
    SendMessageRequest, SendMessageResponse, StreamResponse, SubscribeToTaskRequest, Task,
    TaskArtifactUpdateEvent, TaskStatusUpdateEvent, VERSION, VERSION_HEADER,
};

pub(super) struct Rest {
    http: Http,
    base: Url,
}

/// A `StreamResponse`, or the error that ends a stream.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Item {
    Task(Task),
    Message(Message),
    #[serde(alias = "status_update")]
    StatusUpdate(TaskStatusUpdateEvent),
    #[serde(alias = "artifact_update")]
    ArtifactUpdate(TaskArtifactUpdateEvent),
    Error(Value),
}

impl Item {
    fn into_result(self) -> Result<StreamResponse, Error> {
        match self {
            Self::Task(task) => Ok(StreamResponse::Task(task)),
            Self::Message(message) => Ok(StreamResponse::Message(message)),
            Self::StatusUpdate(update) => Ok(StreamResponse::StatusUpdate(update)),
            Self::ArtifactUpdate(update) => Ok(StreamResponse::ArtifactUpdate(update)),
            Self::Error(error) => Err(refusal(&error).unwrap_or_else(|| {
                let status = error["code"].as_u64().and_then(|code| code.try_into().ok());
                let status = status.and_then(|code| StatusCode::from_u16(code).ok());
                let message = error["message"].as_str();
                Error::Status {
                    status: status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR),
                    message: message.unwrap_or("the stream ended in an error").into(),
                }
            })),
        }
    }
}

/// The protocol's error in a `google.rpc.Status`, if it names one.
fn refusal(status: &Value) -> Option<Error> {
    let message = status["message"].as_str().unwrap_or_default();
    crate::Error::from_details(message, &status["details"]).map(Error::Refused)
}

impl Rest {
    pub(super) fn new(base: Url, options: &Options) -> Result<Self, Error> {
        let http = Http::new(&base, options)?;
        Ok(Self { http, base })
    }

    /// Each segment stays one, whatever is in it.
    fn request(&self, method: Method, tenant: &str, path: &[&str]) -> RequestBuilder {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            let tenant = Some(tenant).filter(|tenant| !tenant.is_empty());
            segments.pop_if_empty().extend(tenant).extend(path);
        }
        let request = self.http.request(method, url);
        request.header(VERSION_HEADER, VERSION)
    }

    async fn call<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Error> {
        let response = request.header(ACCEPT, "application/json").send().await?;
        self.read(response).await
    }

    async fn read<T: DeserializeOwned>(&self, response: Response) -> Result<T, Error> {
        let status = response.status();
        let body = self.http.body(response).await?;
        check_status(status, &body).map_err(|plain| {
            let body: Value = serde_json::from_slice(&body).unwrap_or_default();
            refusal(&body["error"]).unwrap_or(plain)
        })?;
        Ok(serde_json::from_slice(&body)?)
    }

    async fn open(&self, request: RequestBuilder) -> Result<Events, Error> {
        let response = request.header(ACCEPT, "text/event-stream").send().await?;
        if !is_event_stream(&response) {
            let body = self.read(response).await?;
            return Ok(futures::stream::iter([Ok(Event { id: None, body })]).boxed());
        }
        let events = self.http.events::<Item>(response).await?.map(|item| {
            let Event { id, body } = item?;
            body.into_result().map(|body| Event { id, body })
        });
        Ok(events.boxed())
    }
}

#[async_trait]
impl Binding for Rest {
    async fn send(&self, request: SendMessageRequest) -> Result<SendMessageResponse, Error> {
        let post = self.request(Method::POST, &request.tenant, &["message:send"]);
        self.call(post.json(&request)).await
    }

    async fn stream(&self, request: SendMessageRequest) -> Result<Events, Error> {
        let post = self.request(Method::POST, &request.tenant, &["message:stream"]);
        self.open(post.json(&request)).await
    }

    async fn get(&self, request: GetTaskRequest) -> Result<Task, Error> {
        let get = self.request(Method::GET, &request.tenant, &["tasks", &request.id]);
        self.call(get.query(&[("historyLength", request.history_length)]))
            .await
    }

    async fn list(&self, mut request: ListTasksRequest) -> Result<ListTasksResponse, Error> {
        let tenant = std::mem::take(&mut request.tenant);
        let get = self.request(Method::GET, &tenant, &["tasks"]);
        self.call(get.query(&request)).await
    }

    async fn cancel(&self, request: CancelTaskRequest) -> Result<Task, Error> {
        let action = format!("{}:cancel", request.id);
        let post = self.request(Method::POST, &request.tenant, &["tasks", &action]);
        self.call(post.json(&request)).await
    }

    async fn subscribe(
        &self,
        request: SubscribeToTaskRequest,
        after: Option<&str>,
    ) -> Result<Events, Error> {
        let action = format!("{}:subscribe", request.id);
        let post = self.request(Method::POST, &request.tenant, &["tasks", &action]);
        self.open(resuming(post.json(&request), after)).await
    }
}
