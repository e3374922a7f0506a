//! The server's log.

use serde_json::{Value, json};

use super::collector::Collector;
use super::traces::{TRACE, send_traced};
use super::{CONFIG, PRIVATE, command, serve, stop};
use crate::cli::terminal::Terminal;
use crate::harness::{Output, Project, Server, text};

/// The lines with this target. Every line must be JSON.
pub(super) fn lines(server: &Server, target: &str) -> Vec<Value> {
    let log = server.log();
    let lines = log.lines().map(|it| serde_json::from_str(it).unwrap());
    lines.filter(|it: &Value| it["target"] == target).collect()
}

#[tokio::test]
async fn by_default_only_a_task_that_fails_leaves_a_line() {
    let mut server = Server::start(CONFIG).await;
    server.agent("about").send(text(PRIVATE)).await;
    let failed = server.agent("failing").send(text(PRIVATE)).await;
    stop(&mut server).await;
    assert!(lines(&server, "crosstie::request").is_empty());
    assert!(lines(&server, "crosstie::call").is_empty());
    let tasks = lines(&server, "crosstie::task");
    let ids: Vec<_> = tasks.iter().map(|line| &line["task"]).collect();
    assert_eq!(ids, [&failed["id"]]);
    assert!(!server.log().contains(PRIVATE));
}

#[tokio::test]
async fn at_debug_each_request_call_and_task_has_a_line_with_its_trace() {
    let collector = Collector::start().await;
    let variables = collector.variables(&[("CROSSTIE_LOG", "crosstie=debug")]);
    let mut server = serve(CONFIG, &variables).await;
    let task = send_traced(&server, "about", "01").await;
    stop(&mut server).await;
    let expected = [
        (
            "request",
            json!({"binding": "jsonrpc", "method": "SendMessage", "caller": "local", "to": "about"}),
        ),
        ("call", json!({"callee": "test.about", "outcome": "ok"})),
        ("task", json!({"agent": "about", "state": "completed"})),
    ];
    for (target, fields) in expected {
        let line = lines(&server, &format!("crosstie::{target}")).remove(0);
        assert!(
            line["trace_id"] == TRACE && line["task"] == task["id"],
            "{line}"
        );
        for (key, value) in fields.as_object().unwrap() {
            assert_eq!(line[key], *value, "{line}");
        }
    }
    assert!(!server.log().contains(PRIVATE));
}

#[tokio::test]
async fn a_terminal_gets_text_unless_the_environment_says_otherwise() {
    for (format, is_json) in [("", false), ("json", true)] {
        let project = Project::new(CONFIG);
        let terminal = Terminal::run(command(&project, &[("CROSSTIE_LOG_FORMAT", format)]));
        terminal.shows("listening on").await;
        assert_eq!(terminal.screen().contains(r#""level":"INFO""#), is_json);
    }
    let mut server = serve(CONFIG, &[("CROSSTIE_LOG_FORMAT", "text")]).await;
    stop(&mut server).await;
    assert!(server.log().contains("INFO listening on"));
    let wrong = &mut command(&server.project, &[("CROSSTIE_LOG_FORMAT", "xml")]);
    Output::of(wrong)
        .await
        .exits(2)
        .notes("CROSSTIE_LOG_FORMAT");
}
