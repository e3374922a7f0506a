//! The gRPC binding.

use async_trait::async_trait;
use bytes::BytesMut;
use futures::{StreamExt, stream};
use http::header::{CONTENT_TYPE, TE};
use http::{Method, StatusCode};
use http_body_util::BodyExt;
use prost::Message;
use reqwest::RequestBuilder;
use url::Url;

use super::http::{check_status, resuming};
use super::{Binding, Error, Event, Events, Http, Options};
use crate::grpc::{self, Code, Convert, FrameError, Status, pb};
use crate::{
    CancelTaskRequest, GetTaskRequest, ListTasksRequest, ListTasksResponse, SendMessageRequest,
    SendMessageResponse, SubscribeToTaskRequest, Task, VERSION, VERSION_HEADER,
};

pub(super) struct Grpc {
    http: Http,
    origin: Url,
    max_reply_bytes: usize,
}

impl Grpc {
    pub(super) fn new(origin: Url, options: &Options) -> Result<Self, Error> {
        Ok(Self {
            http: Http::http2_only(&origin, options)?,
            origin,
            max_reply_bytes: options.max_reply_bytes,
        })
    }

    fn request<M: Message>(
        &self,
        method: &str,
        request: impl Convert<M>,
    ) -> Result<RequestBuilder, Error> {
        let mut body = Vec::new();
        grpc::put_frame(&request.convert()?, &mut body);
        let mut url = self.origin.clone();
        url.set_path(&format!("{}/{method}", grpc::SERVICE_PATH));
        let request = self.http.request(Method::POST, url);
        Ok(request
            .header(CONTENT_TYPE, grpc::MEDIA_TYPE)
            .header(TE, "trailers")
            .header(VERSION_HEADER, VERSION)
            .body(body))
    }

    async fn replies(&self, request: RequestBuilder) -> Result<Replies, Error> {
        let response = request.send().await?;
        let status = Status::read(response.headers().clone());
        if status.is_none() && !grpc::is_declared(response.headers()) {
            check_status(response.status(), &self.http.body(response).await?)?;
            return Err(Error::Invalid("it is not gRPC".into()));
        }
        Ok(Replies {
            body: response.into(),
            unread: BytesMut::new(),
            status,
            limit: self.max_reply_bytes,
        })
    }

    async fn call<M, T>(&self, request: RequestBuilder) -> Result<T, Error>
    where
        M: Message + Default + Convert<T>,
    {
        let mut replies = self.replies(request).await?;
        match (replies.next::<M, T>().await?, replies.next::<M, T>().await?) {
            (Some(reply), None) => Ok(reply),
            _ => Err(Error::Invalid("expected exactly one message".into())),
        }
    }

    /// Waits for the first event, since a server may send its headers before it refuses.
    async fn open(&self, request: RequestBuilder) -> Result<Events, Error> {
        let mut replies = self.replies(request).await?;
        let Some(first) = replies.event().await? else {
            return Ok(stream::empty().boxed());
        };
        let rest = stream::try_unfold(replies, |mut replies| async {
            Ok(replies.event().await?.map(|event| (event, replies)))
        });
        Ok(stream::iter([Ok(first)]).chain(rest).boxed())
    }
}

/// The messages of one response.
struct Replies {
    body: reqwest::Body,
    unread: BytesMut,
    /// How the call ended, once the server has said so.
    status: Option<Status>,
    limit: usize,
}

impl Replies {
    async fn event(&mut self) -> Result<Option<Event>, Error> {
        let body = self.next::<pb::StreamResponse, _>().await?;
        Ok(body.map(|body| Event { id: None, body }))
    }

    async fn next<M, T>(&mut self) -> Result<Option<T>, Error>
    where
        M: Message + Default + Convert<T>,
    {
        loop {
            if let Some(frame) = grpc::take_frame(&mut self.unread, self.limit)? {
                let message = M::decode(frame).map_err(invalid)?;
                return message.convert().map(Some).map_err(invalid);
            }
            match self.status.take_if(|status| status.code != Code::Ok) {
                Some(status) => return Err(status.into()),
                None if self.status.is_none() => self.receive().await?,
                None if self.unread.is_empty() => return Ok(None),
                None => return Err(invalid("it ends within a message")),
            }
        }
    }

    async fn receive(&mut self) -> Result<(), Error> {
        let ended = || Error::Lost("the response ended without a status".into());
        match self.body.frame().await.ok_or_else(ended)??.into_data() {
            Ok(data) => self.unread.extend_from_slice(&data),
            Err(frame) => self.status = frame.into_trailers().ok().and_then(Status::read),
        }
        Ok(())
    }
}

fn invalid(problem: impl ToString) -> Error {
    Error::Invalid(problem.to_string())
}

impl From<FrameError> for Error {
    fn from(error: FrameError) -> Self {
        match error {
            FrameError::TooLarge(limit) => Self::TooLarge(limit),
            FrameError::Compressed => invalid("it is compressed, which was not asked for"),
        }
    }
}

impl From<Status> for Error {
    fn from(mut status: Status) -> Self {
        if status.message.is_empty() {
            status.message = status.code.description().into();
        }
        if let Some(error) = status.error() {
            return Self::Refused(error);
        }
        let message = status.message;
        let status = match status.code {
            // A proxy says these when it does not know what became of the request.
            Code::Unavailable | Code::DeadlineExceeded | Code::Cancelled => {
                return Self::Lost(message);
            }
            Code::InvalidArgument | Code::FailedPrecondition | Code::OutOfRange => {
                StatusCode::BAD_REQUEST
            }
            Code::Unauthenticated => StatusCode::UNAUTHORIZED,
            Code::PermissionDenied => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::AlreadyExists | Code::Aborted => StatusCode::CONFLICT,
            Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            Code::Unimplemented => StatusCode::NOT_IMPLEMENTED,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::Status { status, message }
    }
}

#[async_trait]
impl Binding for Grpc {
    async fn send(&self, request: SendMessageRequest) -> Result<SendMessageResponse, Error> {
        let request = self.request("SendMessage", request)?;
        self.call::<pb::SendMessageResponse, _>(request).await
    }

    async fn stream(&self, request: SendMessageRequest) -> Result<Events, Error> {
        self.open(self.request("SendStreamingMessage", request)?)
            .await
    }

    async fn get(&self, request: GetTaskRequest) -> Result<Task, Error> {
        let request = self.request("GetTask", request)?;
        self.call::<pb::Task, _>(request).await
    }

    async fn list(&self, request: ListTasksRequest) -> Result<ListTasksResponse, Error> {
        let request = self.request("ListTasks", request)?;
        self.call::<pb::ListTasksResponse, _>(request).await
    }

    async fn cancel(&self, request: CancelTaskRequest) -> Result<Task, Error> {
        let request = self.request("CancelTask", request)?;
        self.call::<pb::Task, _>(request).await
    }

    async fn subscribe(
        &self,
        request: SubscribeToTaskRequest,
        after: Option<&str>,
    ) -> Result<Events, Error> {
        let request = self.request("SubscribeToTask", request)?;
        self.open(resuming(request, after)).await
    }
}
