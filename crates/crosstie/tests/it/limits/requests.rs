//! What callers send.

use axum::body::Bytes;
use futures::future::join_all;
use futures::{StreamExt, stream};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::doors::{Door, spaces, streamed};
use super::nested;
use crate::harness::{Project, Server, TaskJson, eventually, soon, text, until};

async fn serve(limits: &str) -> Server {
    Server::start(&format!(
        r#"
limits: {{{limits}}}
server:
  public_url: http://localhost/pre
mcp:
  test: TEST_TOOLS
agents:
  hello: {{output: Hello}}
  slow: {{steps: [{{tool: test.read, with: {{key: a, hold: go}}}}]}}
"#
    ))
    .await
}

fn string(bytes: usize) -> String {
    format!("\"{}\"", "x".repeat(bytes))
}

#[tokio::test]
async fn a_body_is_taken_up_to_the_limit_and_refused_past_it() {
    let server = serve("request_body: 100 kB, json_depth: 16").await;
    for door in Door::ALL {
        let words = if door == Door::Admin { "none" } else { "Hello" };
        for json in [string(99_000), nested(8)] {
            door.send(&server, "hello", &json)
                .await
                .assert_names(words, door);
        }
        let whole = door.body("hello", &string(99_000));
        let pieces: Vec<_> = whole.chunks(999).map(Bytes::copy_from_slice).collect();
        let answer = door
            .post(&server, "hello", streamed(stream::iter(pieces)))
            .await;
        answer.assert_names(words, door);

        let declared = door.send(&server, "hello", &string(100_001)).await;
        let undeclared = door.post(&server, "hello", streamed(spaces(5_000))).await;
        for answer in [declared, undeclared] {
            answer.assert_is(413, "limits.request_body", door);
        }
        for depth in [17, 60] {
            let answer = door.send(&server, "hello", &nested(depth)).await;
            answer.assert_names("limits.json_depth", door);
        }
    }
}

#[tokio::test]
async fn a_body_that_stalls_or_trickles_is_refused() {
    let server = &serve("request_timeout: 5s").await;
    join_all(Door::ALL.map(async |door| {
        let stalling = spaces(10).chain(stream::pending());
        let trickling = stream::repeat(Bytes::from(" ")).then(async |space| {
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            space
        });
        let bodies = [streamed(stalling), streamed(trickling)];
        for answer in join_all(bodies.map(|body| door.post(server, "hello", body))).await {
            answer.assert_is(408, "limits.request_timeout", door);
        }
    }))
    .await;
}

#[tokio::test]
async fn a_head_that_stalls_is_cut_off_and_a_slow_answer_or_an_idle_connection_is_not() {
    const PROBE: &str = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n";
    let server = serve("request_timeout: 5s").await;
    let connect = async || {
        TcpStream::connect(server.url.trim_start_matches("http://"))
            .await
            .unwrap()
    };
    let probe = async |socket: &mut TcpStream| {
        socket.write_all(PROBE.as_bytes()).await.unwrap();
        let mut reply = Vec::new();
        while !reply.ends_with(b"ok\n") {
            assert_ne!(soon(socket.read_buf(&mut reply)).await.unwrap(), 0);
        }
    };
    let mut idle = connect().await;
    probe(&mut idle).await;
    let slow = server.agent("slow");
    let mut stream = slow.stream(text("Hi")).await;

    let stalls = [
        (false, ""),
        (false, "PRI * HT"),
        (false, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"),
        (false, "POST /agents/hello HTTP/1.1\r\nHost: loc"),
        (true, "POST /agents/hello HTTP/1.1\r\nHost: loc"),
    ];
    let stalls = join_all(stalls.map(async |(is_used, beginning)| {
        let mut socket = connect().await;
        if is_used {
            probe(&mut socket).await;
        }
        socket.write_all(beginning.as_bytes()).await.unwrap();
        drop(soon(socket.read_to_end(&mut Vec::new())).await);
    }));
    let release = async {
        stalls.await;
        server.project.write("go", "");
    };
    let (task, ()) = tokio::join!(slow.send(text("Hi")), release);
    assert_eq!(task.state(), "COMPLETED");
    assert_eq!(
        stream.rest().await.pop().unwrap()["statusUpdate"].state(),
        "COMPLETED"
    );
    probe(&mut idle).await;

    let huge = server.http.get(format!("{}/healthz", server.url));
    let refused = huge.header("x-long", "x".repeat(300_000)).send().await;
    assert!(refused.is_err() || refused.is_ok_and(|it| it.status() == 431));
}

#[tokio::test]
async fn large_bodies_share_a_budget_and_small_ones_pass_them() {
    for holder in [Door::JsonRpc, Door::Rest, Door::Grpc] {
        let server = serve("request_body: 1 MB, request_memory: 1 MB").await;
        let large = string(600_000);
        let others = async {
            until("the call", || server.project.calls("read").len() == 1).await;
            server.reload().await.unwrap();
            for door in Door::ALL {
                let declared = door.send(&server, "hello", &large).await;
                let undeclared = door.post(&server, "hello", streamed(spaces(600))).await;
                for answer in [declared, undeclared] {
                    answer.assert_is(503, "limits.request_memory", door);
                }
            }
            assert_eq!(
                server.agent("hello").send(text("Hi")).await.result_text(),
                "Hello"
            );
            server.project.write("go", "");
        };
        tokio::join!(holder.send(&server, "slow", &large), others);
        let whole = string(990_000);
        eventually("the budget to be free", async || {
            let answer = holder.send(&server, "hello", &whole).await;
            answer.text.contains("Hello").then_some(())
        })
        .await;
    }
}

#[tokio::test]
async fn a_body_that_is_only_declared_takes_none_of_the_budget() {
    let server = serve("request_body: 1 MB, request_memory: 1 MB, request_timeout: 1h").await;
    let address = server.url.trim_start_matches("http://");
    let mut silent = TcpStream::connect(address).await.unwrap();
    let head = "POST /agents/hello HTTP/1.1\r\nHost: localhost\r\n\
                Content-Length: 1000000\r\nExpect: 100-continue\r\n\r\n";
    silent.write_all(head.as_bytes()).await.unwrap();
    let mut reply = [0; 12];
    soon(silent.read_exact(&mut reply)).await.unwrap();
    assert_eq!(&reply, b"HTTP/1.1 100");
    let answer = Door::Rest.send(&server, "hello", &string(900_000)).await;
    answer.assert_names("Hello", Door::Rest);
}

#[tokio::test]
async fn open_requests_and_running_tasks_are_limited_and_the_operator_still_gets_in() {
    for (limit, setting) in [
        ("open_requests: 2", "limits.open_requests"),
        ("running_tasks: 2", "limits.running_tasks"),
    ] {
        let server = serve(limit).await;
        let slow = server.agent("slow");
        let mut streams = [slow.stream(text("a")).await, slow.stream(text("b")).await];
        for door in Door::ALL.into_iter().filter(|door| *door != Door::Admin) {
            door.send(&server, "hello", "1")
                .await
                .assert_names(setting, door);
        }
        for path in ["healthz", "healthz/", "pre/readyz", "pre/admin/inbox/"] {
            let probe = server.http.get(format!("{}/{path}", server.url));
            let response = probe.bearer_auth(server.token()).send().await.unwrap();
            assert_eq!(response.status(), 200, "{path}");
        }
        let path = format!("/tasks/{}/cancel", streams[0].task().await.id());
        assert_eq!(server.admin(&path, Some(json!({}))).await.0, 200);
        eventually("room", async || {
            let answer = Door::Rest.send(&server, "hello", "1").await;
            answer.text.contains("Hello").then_some(())
        })
        .await;
    }
}

#[tokio::test]
async fn limits_that_nothing_could_meet_are_mistakes() {
    for (limits, words) in [
        ("request_memory: 1 MB", "must hold one `request_body`"),
        ("request_timeout: 0", "at least `100ms`"),
        ("json_depth: 101", "at most 100"),
    ] {
        let project = Project::new(&format!(
            "limits: {{{limits}}}\nagents: {{a: {{output: a}}}}"
        ));
        let output = project.run(&["check"]).await;
        assert!(
            output.code == 1 && output.stderr.contains(words),
            "{output:?}"
        );
    }
}
