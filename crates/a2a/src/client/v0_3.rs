//! The JSON-RPC binding of A2A 0.3.

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use url::Url;

use super::jsonrpc::JsonRpc;
use super::{Binding, Error, Event, Events, Options};
use crate::v0_3::{Form, TaskParams, Translate};
use crate::{
    CancelTaskRequest, ErrorKind, GetTaskRequest, ListTasksRequest, ListTasksResponse,
    SendMessageRequest, SendMessageResponse, StreamResponse, SubscribeToTaskRequest, Task, Version,
};

#[derive(Clone)]
pub(super) struct OldJsonRpc(JsonRpc);

fn about(id: String, history_length: Option<i32>) -> TaskParams {
    TaskParams {
        id,
        history_length,
        ..TaskParams::default()
    }
}

impl OldJsonRpc {
    pub(super) fn new(endpoint: Url, options: &Options) -> Result<Self, Error> {
        JsonRpc::speaking(Version::V0_3, endpoint, options).map(Self)
    }

    async fn call<T: Translate>(&self, request: reqwest::RequestBuilder) -> Result<T, Error> {
        self.0.call(request).await.map(|Form(result)| result)
    }

    async fn open(&self, request: reqwest::RequestBuilder) -> Result<Events, Error> {
        let events = self.0.open(request).await?;
        // Ids are dropped: there is no subscription that could go on from one.
        let events = events.map_ok(|event: Event<Form<_>>| Event {
            id: None,
            body: event.body.0,
        });
        Ok(events.boxed())
    }

    async fn snapshot(&self, id: String) -> Result<Event, Error> {
        let request = self.0.request("tasks/get", about(id, Some(0)));
        let body = StreamResponse::Task(self.call(request).await?);
        Ok(Event { id: None, body })
    }

    /// A 0.3 stream need not begin with the task, so one that joins a task midway lacks what came
    /// before. This puts the whole task in the place of the status at which a caller stops.
    fn with_whole_outcome(&self, events: Events) -> Events {
        let binding = self.clone();
        let events = events.and_then(move |event| {
            let binding = binding.clone();
            async move {
                match event.body {
                    StreamResponse::StatusUpdate(update) if update.status.state.is_settled() => {
                        binding.snapshot(update.task_id).await
                    }
                    _ => Ok(event),
                }
            }
        });
        events.boxed()
    }
}

#[async_trait]
impl Binding for OldJsonRpc {
    async fn send(&self, request: SendMessageRequest) -> Result<SendMessageResponse, Error> {
        let request = self.0.request("message/send", Form(&request));
        self.call(request).await
    }

    async fn stream(&self, request: SendMessageRequest) -> Result<Events, Error> {
        let events = self.0.request("message/stream", Form(&request));
        let events = self.open(events).await?;
        match request.message {
            Some(message) if !message.task_id.is_empty() => Ok(self.with_whole_outcome(events)),
            _ => Ok(events),
        }
    }

    async fn get(&self, request: GetTaskRequest) -> Result<Task, Error> {
        let params = about(request.id, request.history_length);
        self.call(self.0.request("tasks/get", params)).await
    }

    async fn list(&self, _: ListTasksRequest) -> Result<ListTasksResponse, Error> {
        let message = "the agent speaks A2A 0.3, which cannot list tasks";
        Err(crate::Error::new(ErrorKind::UnsupportedOperation, message).into())
    }

    async fn cancel(&self, request: CancelTaskRequest) -> Result<Task, Error> {
        let params = about(request.id, None);
        self.call(self.0.request("tasks/cancel", params)).await
    }

    /// Refused, so that a follower polls. In the official Python server every `tasks/resubscribe`
    /// adds each later chunk to the stored task once more, which spoils the result for good.
    async fn subscribe(&self, _: SubscribeToTaskRequest, _: Option<&str>) -> Result<Events, Error> {
        let message = "the agent speaks A2A 0.3, where a task is followed by reading it again";
        Err(crate::Error::new(ErrorKind::UnsupportedOperation, message).into())
    }
}
