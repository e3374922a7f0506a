//! A2A over gRPC. The request's `tenant` names the agent.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{Path, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use crosstie_a2a::grpc::{self, Code, Convert, FrameError, Status, pb};
use crosstie_a2a::{Error, ErrorKind, Json, StreamResponse};
use crosstie_engine::Subscription;
use crosstie_engine::telemetry::Binding;
use futures::{Stream, StreamExt, stream};
use http_body_util::StreamBody;
use hyper::body::Frame;
use prost::Message;

use crate::body;
use crate::call::{Operation, Outcome, Reply, Visitor};
use crate::reply::Refusal;
use crate::routes::App;
use crate::sse::{LAST_EVENT_ID, WRITE_SIZE};

pub(crate) async fn call(
    State(app): State<Arc<App>>,
    Path(method): Path<String>,
    request: Request,
) -> Response {
    if !grpc::is_declared(request.headers()) {
        let message = "this address speaks gRPC; JSON goes to /agents/NAME";
        return Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message).into_response();
    }
    answer(&app, &method, request).await.unwrap_or_else(refuse)
}

async fn answer(app: &App, method: &str, request: Request) -> Result<Response, Status> {
    let (visitor, body) = Visitor::admit(app, request).await?;
    let message = read_message(body, &app.options).await?;
    // The message is held to the end, as its share of `limits.request_memory` goes with it.
    let (tenant, operation) = operation(method, message.clone())?;
    let agent = match tenant.as_str() {
        "" => app.only_served().ok_or_else(|| {
            let problem = "set it to the name of the agent, as the agent's card says";
            status(Error::invalid_field("tenant", problem))
        })?,
        name => name,
    };
    let operation = operation.and_then(|it| check_depth(it, app.options.json_depth));
    let write = |outcome| match outcome {
        Ok(Outcome::Reply(reply)) => respond_once(reply).unwrap_or_else(refuse),
        Ok(Outcome::Stream(events)) => respond(frames(events)),
        Err(error) => refuse(status(error)),
    };
    Ok(visitor
        .calling(agent, Binding::Grpc)?
        .answer(operation, write)
        .await)
}

async fn read_message(body: Body, options: &crate::Options) -> Result<Bytes, Status> {
    let limit = options.request_body;
    let body = body::read(body, options, limit, grpc::PREFIX_LENGTH).await;
    let mut body = body.map_err(Refusal::from)?;
    let invalid = |problem: String| Error::new(ErrorKind::InvalidRequest, problem);
    match grpc::take_frame(&mut body, limit) {
        Ok(Some(message)) if body.is_empty() => Ok(message),
        Err(error @ FrameError::Compressed) => {
            Err(Status::of(Code::Unimplemented, invalid(error.to_string())))
        }
        _ => Err(status(invalid("send exactly one whole message".into()))),
    }
}

/// The request's tenant, and what it asks.
fn operation(method: &str, message: Bytes) -> Result<(String, Result<Operation, Error>), Status> {
    macro_rules! read {
        ($request:ident as $operation:ident $(in $holder:ident)?) => {{
            let mut request: pb::$request = decode(message)?;
            let tenant = std::mem::take(&mut request.tenant);
            (tenant, request.convert()$(.map($holder::new))?.map(Operation::$operation))
        }};
    }
    Ok(match method {
        "SendMessage" => read!(SendMessageRequest as Send in Box),
        "SendStreamingMessage" => read!(SendMessageRequest as Stream in Box),
        "GetTask" => read!(GetTaskRequest as Get),
        "ListTasks" => read!(ListTasksRequest as List),
        "CancelTask" => read!(CancelTaskRequest as Cancel),
        "SubscribeToTask" => read!(SubscribeToTaskRequest as Subscribe),
        "CreateTaskPushNotificationConfig" => read!(TaskPushNotificationConfig as SetWebhook),
        "GetTaskPushNotificationConfig" => {
            read!(GetTaskPushNotificationConfigRequest as GetWebhook)
        }
        "ListTaskPushNotificationConfigs" => {
            read!(ListTaskPushNotificationConfigsRequest as ListWebhooks)
        }
        "DeleteTaskPushNotificationConfig" => {
            read!(DeleteTaskPushNotificationConfigRequest as DeleteWebhook)
        }
        "GetExtendedAgentCard" => {
            let pb::GetExtendedAgentCardRequest { tenant } = decode(message)?;
            (tenant, Ok(Operation::GetExtendedCard))
        }
        _ => {
            let message = format!("A2A has no method {method:.80}");
            let error = Error::new(ErrorKind::MethodNotFound, message);
            return Err(Status::of(Code::Unimplemented, error));
        }
    })
}

fn decode<M: Message + Default>(message: Bytes) -> Result<M, Status> {
    M::decode(message).map_err(|error| {
        // The cause comes last, after a path that is as long as the message is deep.
        let error = error.to_string();
        let cause = error.rsplit(": ").next().unwrap_or_default();
        let advice = match cause.contains("recursion") {
            true => "; the JSON bindings take deeper data, up to limits.json_depth",
            false => "",
        };
        let message = format!("the request cannot be read as protobuf: {cause}{advice}");
        status(Error::new(ErrorKind::Parse, message))
    })
}

/// Protobuf's own limit has been applied by now, and the configured one may be lower.
fn check_depth(operation: Operation, limit: usize) -> Result<Operation, Error> {
    if let Operation::Send(request) | Operation::Stream(request) = &operation {
        let of_message = request.message.iter().flat_map(|message| {
            let parts = message.parts.iter();
            let of_parts = parts.flat_map(|part| part.as_data().into_iter().chain(&part.metadata));
            of_parts.chain(&message.metadata)
        });
        let mut values = of_message.chain(&request.metadata).map(Json::as_str);
        values.try_for_each(|json| body::check_depth(json.as_bytes(), limit))?;
    }
    Ok(operation)
}

fn status(error: Error) -> Status {
    Refusal::from(error).into()
}

/// A response that is only a status.
pub(crate) fn refuse(status: Status) -> Response {
    let mut response = with_headers(Body::empty());
    status.write(response.headers_mut());
    response
}

fn respond_once(reply: Reply) -> Result<Response, Status> {
    let mut data = Vec::new();
    match reply {
        Reply::Sent(sent) => put::<pb::SendMessageResponse>(sent, &mut data)?,
        Reply::Task(task) => put::<pb::Task>(task, &mut data)?,
        Reply::Tasks(tasks) => put::<pb::ListTasksResponse>(tasks, &mut data)?,
        Reply::Webhook(webhook) => put::<pb::TaskPushNotificationConfig>(webhook, &mut data)?,
        Reply::Webhooks(webhooks) => {
            put::<pb::ListTaskPushNotificationConfigsResponse>(webhooks, &mut data)?;
        }
        Reply::Card(card) => grpc::put_frame(&grpc::card(&card).map_err(status)?, &mut data),
        Reply::Empty {} => grpc::put_frame(&(), &mut data),
    }
    let frames = [Frame::data(data.into()), Frame::trailers(trailers(Ok(())))];
    Ok(respond(stream::iter(frames)))
}

/// JSON can hold what protobuf cannot, such as a number beyond the doubles.
fn put<M: Message>(value: impl Convert<M>, data: &mut Vec<u8>) -> Result<(), Status> {
    let message = value.convert().map_err(|error| {
        let message = format!("protobuf cannot hold the reply, so use a JSON binding: {error}");
        status(Error::new(ErrorKind::InvalidAgentResponse, message))
    })?;
    grpc::put_frame(&message, data);
    Ok(())
}

/// A message has no place for its event's id, so the trailers give that of the last one.
fn frames(events: Subscription) -> impl Stream<Item = Frame<Bytes>> {
    let writes = stream::unfold(Some((events, None)), |open| async {
        let (mut events, mut last_id) = open?;
        let mut data = Vec::new();
        let end = write_ready(&mut events, &mut data, &mut last_id).await;
        let data = (!data.is_empty()).then(|| Frame::data(data.into()));
        let end = end.map(|end| {
            let mut trailers = trailers(end);
            if let Some(id) = last_id {
                trailers.insert(LAST_EVENT_ID, id.into());
            }
            Frame::trailers(trailers)
        });
        let open = end.is_none().then_some((events, last_id));
        Some((stream::iter(data.into_iter().chain(end)), open))
    });
    writes.flatten()
}

/// Waits for an event, and writes it with those that are ready. Says how the stream ended, if it has.
async fn write_ready(
    events: &mut Subscription,
    data: &mut Vec<u8>,
    last_id: &mut Option<u64>,
) -> Option<Result<(), Status>> {
    let mut update = match events.next().await {
        Some(Ok(update)) => update,
        Some(Err(error)) => return Some(Err(status(error))),
        None => return Some(Ok(())),
    };
    loop {
        let seq = update.seq;
        // Other readers may share the event. Its payloads are shared by the clone too.
        let event: StreamResponse = match Arc::try_unwrap(update) {
            Ok(update) => update.response,
            Err(update) => update.response.clone(),
        };
        if let Err(status) = put::<pb::StreamResponse>(event, data) {
            return Some(Err(status));
        }
        *last_id = Some(seq);
        update = (data.len() < WRITE_SIZE).then(|| events.next_ready())??;
    }
}

fn trailers(end: Result<(), Status>) -> HeaderMap {
    let mut trailers = HeaderMap::new();
    match end {
        Ok(()) => drop(trailers.insert("grpc-status", HeaderValue::from_static("0"))),
        Err(status) => status.write(&mut trailers),
    }
    trailers
}

fn respond(frames: impl Stream<Item = Frame<Bytes>> + Send + 'static) -> Response {
    with_headers(Body::new(StreamBody::new(frames.map(Ok::<_, Infallible>))))
}

fn with_headers(body: Body) -> Response {
    let mut response = Response::new(body);
    let headers = response.headers_mut();
    let media_type = HeaderValue::from_static(grpc::MEDIA_TYPE);
    headers.insert(header::CONTENT_TYPE, media_type);
    headers.insert("grpc-accept-encoding", HeaderValue::from_static("identity"));
    response
}
