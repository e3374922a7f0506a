//! What a binding of the protocol has to provide.

use async_trait::async_trait;
use futures::stream::BoxStream;

use super::Error;
use crate::{
    CancelTaskRequest, GetTaskRequest, ListTasksRequest, ListTasksResponse, SendMessageRequest,
    SendMessageResponse, StreamResponse, SubscribeToTaskRequest, Task,
};

/// One event of a stream.
#[derive(Clone, Debug, PartialEq)]
pub struct Event<T = StreamResponse> {
    /// Where a later subscription can go on from, if the server numbers its events.
    pub id: Option<String>,
    /// What happened.
    pub body: T,
}

/// The events of a stream. Do not read past an error.
pub type Events<T = StreamResponse> = BoxStream<'static, Result<Event<T>, Error>>;

/// The protocol's operations, on one kind of wire.
#[async_trait]
pub(super) trait Binding: Send + Sync {
    async fn send(&self, request: SendMessageRequest) -> Result<SendMessageResponse, Error>;

    async fn stream(&self, request: SendMessageRequest) -> Result<Events, Error>;

    async fn get(&self, request: GetTaskRequest) -> Result<Task, Error>;

    async fn list(&self, request: ListTasksRequest) -> Result<ListTasksResponse, Error>;

    async fn cancel(&self, request: CancelTaskRequest) -> Result<Task, Error>;

    async fn subscribe(
        &self,
        request: SubscribeToTaskRequest,
        after: Option<&str>,
    ) -> Result<Events, Error>;
}
