//! Our own client on each binding.

use crosstie_a2a::client::{Client, Error, Options, find_card};
use crosstie_a2a::{
    ErrorKind, ListTasksRequest, Message, Part, Role, SendMessageRequest, SendMessageResponse,
    TaskState,
};
use futures::StreamExt;

use super::{BINDINGS, CONFIG};
use crate::harness::{Server, soon};

/// A client that is left no choice of binding.
pub(super) async fn client(address: &str, binding: &str, options: &Options) -> Client {
    let address = address.parse().unwrap();
    let mut card = find_card(&address, options).await.unwrap();
    let interfaces = &mut card.supported_interfaces;
    interfaces.retain(|interface| interface.protocol_binding == binding);
    Client::from_card(&card, &address, options).unwrap()
}

pub(super) fn saying(words: &str) -> SendMessageRequest {
    SendMessageRequest {
        message: Some(Message::new(Role::User, vec![Part::text(words)])),
        ..SendMessageRequest::default()
    }
}

fn task(reply: Result<SendMessageResponse, Error>) -> crosstie_a2a::Task {
    match reply.unwrap() {
        SendMessageResponse::Task(task) => task,
        other => panic!("{other:?}"),
    }
}

fn kind<T>(result: Result<T, Error>) -> ErrorKind {
    match result.err() {
        Some(Error::Refused(error)) => error.kind,
        other => panic!("not a refusal: {other:?}"),
    }
}

#[tokio::test]
async fn it_streams_answers_lists_and_cancels() {
    let server = Server::start(CONFIG).await;
    for binding in BINDINGS {
        let client = client(&server.agent("interview").url, binding, &Options::default()).await;
        let mut message = saying("Hello").message.unwrap();
        let mut states = Vec::new();
        let mut last = None;
        for words in ["a", "b", ""] {
            let mut follower = client.start(message).await.unwrap();
            let task = task(soon(follower.settle(|_| ())).await);
            message = task.answer(vec![Part::text(words)]);
            states.push(task.status.state);
            last = Some(task);
        }
        let asks = TaskState::InputRequired;
        assert_eq!(states, [asks, asks, TaskState::Completed]);
        let done = client.get(&last.unwrap().id, Some(1)).await.unwrap();
        assert_eq!(Part::joined_text(&done.artifacts[0].parts), "a and b");
        assert_eq!(done.history.len(), 1);

        let waiting = task(client.send(saying("Hello")).await);
        let query = ListTasksRequest {
            status: asks,
            include_artifacts: Some(true),
            status_timestamp_after: waiting.status.timestamp,
            ..ListTasksRequest::default()
        };
        assert_eq!(client.list(query).await.unwrap().tasks[0].id, waiting.id);
        let events = client.subscribe(&waiting.id, None).await.unwrap();
        let canceled = client.cancel(&waiting.id).await.unwrap();
        assert_eq!(canceled.status.state, TaskState::Canceled);
        let events: Vec<_> = soon(events.collect()).await;
        assert!(matches!(events[..], [Ok(_), Ok(_)]), "{events:?}");

        assert_eq!(
            kind(client.get("no/such", None).await),
            ErrorKind::TaskNotFound
        );
        assert_eq!(
            kind(client.cancel(&done.id).await),
            ErrorKind::TaskNotCancelable
        );
        let ended = client.subscribe(&done.id, None).await;
        assert_eq!(kind(ended), ErrorKind::UnsupportedOperation);
    }
}

#[tokio::test]
async fn it_tells_refused_from_lost_from_not_sent() {
    for binding in BINDINGS {
        let mut server = Server::start(CONFIG).await;
        let address = server.agent("interview").url;
        let small = Options {
            max_reply_bytes: 5000,
            ..Options::default()
        };
        let client = client(&address, binding, &small).await;
        let large = client.send(saying(&"x".repeat(6000))).await;
        assert_eq!(large.unwrap_err(), Error::TooLarge(5000));

        let id = task(client.send(saying("Hello")).await).id;
        let mut events = client.subscribe(&id, None).await.unwrap();
        soon(events.next()).await.unwrap().unwrap();
        server.terminate();
        assert_eq!(
            kind(soon(events.next()).await.unwrap()),
            ErrorKind::Unavailable
        );
        server.exit_code().await;

        server.restart().await;
        let client = self::client(&address, binding, &small).await;
        let unused = self::client(&address, binding, &small).await;
        let mut events = client.subscribe(&id, None).await.unwrap();
        soon(events.next()).await.unwrap().unwrap();
        server.kill().await;
        let lost = soon(events.next()).await.unwrap();
        assert!(matches!(lost, Err(Error::Lost(_))), "{binding}: {lost:?}");
        let unsent = unused.send(saying("Hello")).await;
        assert!(matches!(unsent, Err(Error::NotSent(_))), "{unsent:?}");
    }
}
