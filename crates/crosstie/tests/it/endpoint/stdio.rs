//! `crosstie mcp`.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout};

use super::client::{CURRENT, LEGACY, Mcp};
use super::{AGENTS, accept, eliciting, first_text, only_task, serve, state, task_id};
use crate::harness::{Project, Server, soon};

/// A desktop host, with the command as its child.
struct Host {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Host {
    fn start(project: &Project, options: &[&str]) -> Self {
        let mut command = project.command(&[&["mcp"], options].concat());
        command.env("CROSSTIE_LOG", "info").stderr(Stdio::null());
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(child.stdout.take().unwrap()).lines();
        Self { child, output }
    }

    async fn write(&mut self, line: impl ToString) {
        let line = format!("{}\r\n", line.to_string());
        let input = self.child.stdin.as_mut().unwrap();
        input.write_all(line.as_bytes()).await.unwrap();
    }

    /// The next line, which must be JSON-RPC.
    async fn read(&mut self) -> Value {
        let line = soon(self.output.next_line()).await.unwrap().unwrap();
        let message: Value = serde_json::from_str(&line).unwrap();
        assert_eq!(message["jsonrpc"], "2.0");
        message
    }

    /// Opens a session of 2025 and calls a tool, without waiting in between.
    async fn open_and_call(&mut self, tool: &str, arguments: Value) {
        let opening = json!({"protocolVersion": LEGACY, "capabilities": eliciting()});
        self.write(json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": opening}))
            .await;
        self.write(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))
            .await;
        self.call(tool, arguments).await;
        assert_eq!(self.read().await["result"]["protocolVersion"], LEGACY);
    }

    async fn call(&mut self, tool: &str, arguments: Value) {
        let params = json!({"name": tool, "arguments": arguments});
        self.write(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}))
            .await;
    }

    async fn answer(&mut self, asked: &Value, answer: &str) {
        let result = accept(json!({ "answer": answer }));
        self.write(json!({"jsonrpc": "2.0", "id": asked["id"], "result": result}))
            .await;
    }

    /// Ends the input. Nothing more may be written, and the command must succeed.
    async fn quit(mut self) {
        drop(self.child.stdin.take());
        assert_eq!(soon(self.output.next_line()).await.unwrap(), None);
        assert!(soon(self.child.wait()).await.unwrap().success());
    }
}

#[tokio::test]
async fn without_a_server_it_is_one_and_its_tasks_are_there_for_the_next() {
    let project = Project::new(AGENTS);
    let mut host = Host::start(&project, &[]);
    host.open_and_call("pays", json!({"message": "hi"})).await;
    let link = host.read().await;
    let item = link["params"]["url"]
        .as_str()
        .unwrap()
        .rsplit('/')
        .next()
        .unwrap();
    host.write(json!({"jsonrpc": "2.0", "id": link["id"], "result": {"action": "cancel"}}))
        .await;
    let waiting = host.read().await["result"].take();
    assert_eq!(state(&waiting), "auth-required");
    assert_eq!(project.run(&["approve", item]).await.code, 0);
    host.quit().await;

    // Two at once, of which one gets the folder. A piped request is answered after its input ends.
    let mut hosts = [Host::start(&project, &[]), Host::start(&project, &[])];
    for host in &mut hosts {
        host.open_and_call("pays", json!({"task_id": task_id(&waiting)}))
            .await;
        assert_eq!(state(&host.read().await["result"]), "completed");
    }
    assert_eq!(project.calls("irreversible"), ["a"]);
    for mut host in hosts {
        host.call("echo", json!({"message": "last"})).await;
        drop(host.child.stdin.take());
        assert_eq!(first_text(&host.read().await["result"]), "last");
        host.quit().await;
    }
}

#[tokio::test]
async fn a_call_goes_on_through_a_crash_of_the_server() {
    let mut server = serve().await;
    let mut host = Host::start(&server.project, &["--url", &server.url]);
    host.open_and_call("asks", json!({"message": "hi"})).await;
    let first = host.read().await;
    server.restart().await;
    host.answer(&first, "one").await;
    let second = host.read().await;
    assert_eq!(second["params"]["message"], "Second?");
    host.answer(&second, "two").await;
    assert_eq!(first_text(&host.read().await["result"]), "one two");
    host.quit().await;
}

#[tokio::test]
async fn requests_of_2026_run_side_by_side_and_can_be_canceled() {
    let server = serve().await;
    let mcp = Mcp::new(&server, CURRENT, json!({}));
    let call = |name| {
        mcp.body(
            "tools/call",
            json!({"name": name, "arguments": {"message": "Zoë"}}),
        )
    };
    let mut host = Host::start(&server.project, &[]);
    let held = call("holds");
    host.write(&held).await;
    only_task(&server, "holds", "WORKING").await;
    host.write("").await;
    host.write("not JSON").await;
    assert_eq!(host.read().await["error"]["code"], -32700);
    host.write(call("echo")).await;
    assert_eq!(first_text(&host.read().await["result"]), "Zoë");
    host.write(call("Zoë")).await;
    assert_eq!(host.read().await["error"]["code"], -32602);

    let params = json!({"requestId": held["id"]});
    host.write(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}))
        .await;
    only_task(&server, "holds", "CANCELED").await;
    host.quit().await;
}

#[tokio::test]
async fn a_refusal_at_the_door_reaches_the_host_as_an_error() {
    let mut server = Server::start(
        "auth: {keys: {ana: {key: a-key-that-ana-holds}}}\nlimits: {request_body: 1 KiB}\n\
         agents:\n  who: {output: '${{ caller.id }}'}\n",
    )
    .await;
    let (url, elsewhere) = (format!("{}/mcp", server.url), Project::empty());
    let mut ana = Host::start(
        &elsewhere,
        &["--url", &url, "--token", "a-key-that-ana-holds"],
    );
    ana.call("who", json!({"message": "hi"})).await;
    assert_eq!(first_text(&ana.read().await["result"]), "key:ana");

    let mut nobody = Host::start(&elsewhere, &["--url", &url]);
    let refusal = async |host: &mut Host, message: &str| {
        host.call("who", json!({ "message": message })).await;
        let reply = host.read().await;
        assert_eq!(reply["id"], 1);
        reply["error"]["message"].as_str().unwrap().to_owned()
    };
    assert!(
        refusal(&mut nobody, "hi")
            .await
            .contains("needs credentials")
    );
    assert!(
        refusal(&mut ana, &"x".repeat(2000))
            .await
            .contains("limits.request_body")
    );
    server.kill().await;
    assert!(refusal(&mut ana, "hi").await.contains("did not answer"));
}
