//! The JSON-RPC binding.

use async_trait::async_trait;
use futures::{StreamExt, stream};
use http::Method;
use http::header::ACCEPT;
use reqwest::{RequestBuilder, Response};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::Url;

use super::http::{check_status, is_event_stream, resuming};
use super::{Binding, Error, Event, Events, Http, Options};
use crate::jsonrpc::ErrorObject;
use crate::{
    CancelTaskRequest, ErrorKind, GetTaskRequest, ListTasksRequest, ListTasksResponse,
    SendMessageRequest, SendMessageResponse, SubscribeToTaskRequest, Task, VERSION_HEADER, Version,
};

#[derive(Clone)]
pub(super) struct JsonRpc {
    version: Version,
    http: Http,
    endpoint: Url,
}

#[derive(Serialize)]
struct Request<P> {
    jsonrpc: &'static str,
    /// Each request has an HTTP exchange to itself, so one id serves for all.
    id: u8,
    method: &'static str,
    params: P,
}

#[derive(Deserialize)]
#[serde(expecting = "a JSON-RPC response")]
struct Reply<T> {
    result: Option<T>,
    error: Option<ErrorObject>,
}

impl<T> Reply<T> {
    fn into_result(self) -> Result<T, Error> {
        match (self.result, self.error) {
            (_, Some(error)) => Err(refusal(error).into()),
            (Some(result), None) => Ok(result),
            (None, None) => Err(Error::Invalid("it has no `result` and no `error`".into())),
        }
    }
}

/// The reason in the details decides, since several kinds share a code.
fn refusal(error: ErrorObject) -> crate::Error {
    if let Some(named) = crate::Error::from_details(&error.message, &error.data) {
        return named;
    }
    match ErrorKind::from_code(error.code) {
        Some(kind) if error.message.is_empty() => crate::Error::new(kind, kind.reason()),
        Some(kind) => crate::Error::new(kind, error.message),
        None => {
            let message = format!("{} (error {})", error.message, error.code);
            crate::Error::new(ErrorKind::Internal, message)
        }
    }
}

impl JsonRpc {
    pub(super) fn new(endpoint: Url, options: &Options) -> Result<Self, Error> {
        Self::speaking(Version::V1_0, endpoint, options)
    }

    pub(super) fn speaking(
        version: Version,
        endpoint: Url,
        options: &Options,
    ) -> Result<Self, Error> {
        let http = Http::new(&endpoint, options)?;
        Ok(Self {
            version,
            http,
            endpoint,
        })
    }

    pub(super) fn request(&self, method: &'static str, params: impl Serialize) -> RequestBuilder {
        let request = self.http.request(Method::POST, self.endpoint.clone());
        request
            .header(VERSION_HEADER, self.version.as_str())
            .json(&Request {
                jsonrpc: "2.0",
                id: 1,
                method,
                params,
            })
    }

    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
    ) -> Result<T, Error> {
        let response = request.header(ACCEPT, "application/json").send().await?;
        self.read(response).await
    }

    async fn read<T: DeserializeOwned>(&self, response: Response) -> Result<T, Error> {
        let status = response.status();
        let body = self.http.body(response).await?;
        let reply = serde_json::from_slice::<Reply<T>>(&body);
        // Some servers give a JSON-RPC error an HTTP status too. JSON-RPC's own codes are negative.
        let error = reply.as_ref().ok().and_then(|reply| reply.error.as_ref());
        if error.is_none_or(|error| error.code >= 0) {
            check_status(status, &body)?;
        }
        reply?.into_result()
    }

    pub(super) async fn open<T>(&self, request: RequestBuilder) -> Result<Events<T>, Error>
    where
        T: DeserializeOwned + Send + 'static,
    {
        let response = request.header(ACCEPT, "text/event-stream").send().await?;
        if !is_event_stream(&response) {
            let body = self.read(response).await?;
            return Ok(stream::iter([Ok(Event { id: None, body })]).boxed());
        }
        let replies = self.http.events::<Reply<T>>(response).await?;
        let events = replies.map(|reply| {
            let Event { id, body } = reply?;
            body.into_result().map(|body| Event { id, body })
        });
        Ok(events.boxed())
    }
}

#[async_trait]
impl Binding for JsonRpc {
    async fn send(&self, request: SendMessageRequest) -> Result<SendMessageResponse, Error> {
        self.call(self.request("SendMessage", request)).await
    }

    async fn stream(&self, request: SendMessageRequest) -> Result<Events, Error> {
        self.open(self.request("SendStreamingMessage", request))
            .await
    }

    async fn get(&self, request: GetTaskRequest) -> Result<Task, Error> {
        self.call(self.request("GetTask", request)).await
    }

    async fn list(&self, request: ListTasksRequest) -> Result<ListTasksResponse, Error> {
        self.call(self.request("ListTasks", request)).await
    }

    async fn cancel(&self, request: CancelTaskRequest) -> Result<Task, Error> {
        self.call(self.request("CancelTask", request)).await
    }

    async fn subscribe(
        &self,
        request: SubscribeToTaskRequest,
        after: Option<&str>,
    ) -> Result<Events, Error> {
        let request = self.request("SubscribeToTask", request);
        self.open(resuming(request, after)).await
    }
}
