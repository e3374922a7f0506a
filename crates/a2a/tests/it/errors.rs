use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::response::IntoResponse;
use crosstie_a2a::ErrorKind;
use crosstie_a2a::client::{Client, Error, Options};
use futures::{StreamExt, stream};
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpSocket};

use crate::stub::{Stub, event_stream, events, hello, refusal, status, task};

async fn start_error(client: Client) -> Error {
    client.start(hello()).await.err().unwrap()
}

fn client_at(address: std::net::SocketAddr) -> Client {
    let url = format!("http://{address}/internal").parse().unwrap();
    Client::at(url, &Options::default()).unwrap()
}

#[tokio::test]
async fn an_error_in_reply_to_a_streaming_call_is_an_error() {
    let mut with_status = refusal(-32004);
    *with_status.status_mut() = axum::http::StatusCode::BAD_REQUEST;
    let inside = event_stream("event: error\ndata: {\"error\": {\"code\": -32004}}\n\n");
    for reply in [refusal(-32004), with_status, inside] {
        let error = start_error(Stub::start([reply]).await.client()).await;
        assert!(matches!(error, Error::Refused(it) if it.kind == ErrorKind::UnsupportedOperation));
    }
}

#[tokio::test]
async fn no_connection_means_that_nothing_was_sent() {
    // Bound and not listening: it refuses connections, and nobody else can take the port.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let error = start_error(client_at(socket.local_addr().unwrap())).await;
    assert!(matches!(error, Error::NotSent(_)), "{error:?}");
    assert!(!error.to_string().contains("127.0.0.1"), "{error}");
}

#[tokio::test]
async fn a_request_without_a_reply_is_lost_and_is_not_sent_again() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = client_at(listener.local_addr().unwrap());
    let hang_up = async { listener.accept().await.unwrap().0.read_u8().await };
    let (error, _) = tokio::join!(start_error(client), hang_up);
    assert!(matches!(error, Error::Lost(_)), "{error:?}");

    for reply in [status(502), status(504), events(None, &[])] {
        let stub = Stub::start([reply]).await;
        assert!(matches!(start_error(stub.client()).await, Error::Lost(_)));
        assert_eq!(stub.seen().len(), 1);
    }
}

#[tokio::test]
async fn a_status_and_a_reply_that_is_not_a2a_are_told_apart() {
    let stub = Stub::start([status(401), "<html>".into_response()]).await;
    assert_eq!(
        start_error(stub.client()).await.to_string(),
        "Unauthorized (HTTP 401)"
    );
    assert!(matches!(
        start_error(stub.client()).await,
        Error::Invalid(_)
    ));
}

#[tokio::test]
async fn a_read_that_gets_no_reply_times_out() {
    let silence = Body::from_stream(stream::pending::<Result<String, Infallible>>());
    let stub = Stub::start([silence.into_response()]).await;
    let options = Options {
        timeout: Duration::from_millis(50),
        ..Options::default()
    };
    let client = Client::at(stub.url.clone(), &options).unwrap();
    assert!(matches!(client.get("t", None).await, Err(Error::Lost(_))));
}

#[tokio::test]
async fn endless_replies_events_and_artifacts_stop_at_the_limit() {
    let endless = |start: String, piece: String| {
        let pieces = stream::iter([start]).chain(stream::repeat(piece));
        Body::from_stream(pieces.map(Ok::<_, Infallible>))
    };
    let line = |event| format!("data: {}\n\n", json!({"result": event}));
    let artifact = json!({"artifactId": "a", "parts": [{"text": "x".repeat(1000)}]});
    let chunk = json!({"artifactUpdate": {"artifact": artifact, "append": true}});
    let stub = Stub::start([
        endless("\"".into(), "x".repeat(1000)).into_response(),
        event_stream(endless("data: ".into(), "x".repeat(1000))),
        event_stream(endless(line(json!({"task": task("WORKING")})), line(chunk))),
    ])
    .await;
    let options = Options {
        max_reply_bytes: 100_000,
        ..Options::default()
    };
    let client = Client::at(stub.url.clone(), &options).unwrap();
    assert_eq!(start_error(client.clone()).await, Error::TooLarge(100_000));
    assert_eq!(start_error(client.clone()).await, Error::TooLarge(100_000));
    let mut follower = client.start(hello()).await.unwrap();
    assert_eq!(follower.settle(|_| {}).await, Err(Error::TooLarge(100_000)));
}
