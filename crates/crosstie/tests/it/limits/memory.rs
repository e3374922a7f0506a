//! The default limits, in a server that has 512 MiB.

use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::join_all;
use serde_json::json;
use tokio::process::Command;

use super::doors::{Door, spaces, streamed};
use super::floods::Floods;
use super::nested;
use super::replies::surprises;
use crate::harness::{Project, Server, TaskJson, text};

const CAP_KIB: u64 = 512 * 1024;

/// An allocation past the cap fails, which ends the server.
async fn capped(project: Project) -> Server {
    let mut command = Command::new("sh");
    let script = format!(r#"ulimit -d {CAP_KIB} && exec "$0" serve"#);
    command.args(["-c", &script, env!("CARGO_BIN_EXE_crosstie")]);
    // The stack of each worker counts in full, so their number must not depend on the machine.
    command.env("TOKIO_WORKER_THREADS", "4");
    command
        .current_dir(&project)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    Server::running(project, command).await
}

fn peak_kib(server: &Server) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.pid().as_raw_pid()));
    let status = status.unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    peak.unwrap().trim_end_matches("kB").trim().parse().unwrap()
}

/// Another caller's every message must be answered while `work` goes on.
async fn beside_a_caller(server: &Server, work: impl Future<Output = ()>) {
    let is_over = AtomicBool::new(false);
    let caller = async {
        while !is_over.load(Ordering::Relaxed) {
            assert_eq!(
                server.agent("hello").send(text("Hi")).await.result_text(),
                "Hello"
            );
        }
    };
    let work = async {
        work.await;
        is_over.store(true, Ordering::Relaxed);
    };
    tokio::join!(caller, work);
    assert!(peak_kib(server) < CAP_KIB, "{} KiB", peak_kib(server));
}

#[tokio::test]
async fn huge_and_deep_requests_are_refused_while_others_are_served() {
    let server = &capped(Project::new("agents: {hello: {output: Hello}}")).await;
    let huge = axum::body::Bytes::from(vec![b' '; 200_000_000]);
    beside_a_caller(server, async {
        for door in Door::ALL {
            for body in [huge.clone().into(), streamed(spaces(200_000))] {
                let answer = door.post(server, "hello", body).await;
                answer.assert_is(413, "limits.request_body", door);
            }
            // No encoder gets this far with protobuf.
            let depth = if door == Door::Grpc { 100 } else { 10_000 };
            let answer = door.send(server, "hello", &nested(depth)).await;
            answer.assert_names("limits.json_depth", door);
        }
        let at_once = (0..24).map(|_| Door::Rest.post(server, "hello", streamed(spaces(40_000))));
        for answer in join_all(at_once).await {
            answer.assert_names("limits.request_", Door::Rest);
        }
    })
    .await;
}

#[tokio::test]
async fn callees_that_never_stop_writing_are_refused_while_others_are_served() {
    let project = Project::empty();
    let mut floods = Floods::new(&project, json!({})).await;
    // One of each kind. At these sizes all of them would take minutes.
    let kinds = [
        "stdio-line",
        "tool-body",
        "command-chunks",
        "peer-body",
        "openai-line",
    ];
    floods.cases.retain(|(agent, _)| kinds.contains(agent));
    assert_eq!(floods.cases.len(), kinds.len());
    let server = capped(project).await;
    beside_a_caller(&server, async {
        assert_eq!(surprises(&server, &floods.cases).await, [""; 0]);
    })
    .await;
}

#[tokio::test]
async fn data_of_many_small_values_is_taken_and_told_from_other_data() {
    let server = capped(Project::new("agents: {hello: {output: Hello}}")).await;
    let send = async |data: &str| {
        let body = format!(
            r#"{{"message":{{"messageId":"m","role":"ROLE_USER","parts":[{{"data":{data}}}]}}}}"#
        );
        let answer = Door::Rest.post(&server, "hello", body.into()).await;
        answer.assert_names("Hello", Door::Rest);
        answer.text[..60].to_owned()
    };
    send(&format!("[{}1]", "1,".repeat(4_500_000))).await;
    assert!(peak_kib(&server) < CAP_KIB, "{} KiB", peak_kib(&server));

    let first = send(r#"{"a":[1,{"x":null,"y":"z"}],"b":2.5}"#).await;
    assert_eq!(
        send(r#"{"b":2.5, "a":[1,{"y":"z","x":null}]}"#).await,
        first
    );
    for other in [
        r#"{"a":[{"x":null,"y":"z"},1],"b":2.5}"#,
        r#"{"a":[1,{"x":null,"y":"z"}],"b":"2.5"}"#,
        r#"{"a":[1,{"x":null},{"y":"z"}],"b":2.5}"#,
    ] {
        assert_ne!(send(other).await, first);
    }
}
