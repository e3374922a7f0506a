//! The progress of one branch while another asks.

use crate::harness::{Server, TaskJson, text, until};

const CONFIG: &str = r#"
mcp:
  test: TEST_TOOLS
agents:
  both:
    steps:
      - parallel:
          - ask: Which floor?
          - {tool: test.write, with: {key: a}, status: Ordering}
"#;

#[tokio::test]
async fn progress_during_a_question_follows_its_answer_also_after_a_crash() {
    let mut server = Server::start(CONFIG).await;
    let task = server.agent("both").send(text("go")).await;
    assert_eq!(task.status_text(), "Which floor?");
    until("the call", || server.project.calls("write") == ["a"]).await;
    server.restart().await;

    let mut answer = text("3");
    answer["taskId"] = task.id().into();
    let mut stream = server.agent("both").stream(answer).await;
    assert_ne!(stream.task().await.state(), "INPUT_REQUIRED");
    let update = stream.next().await.unwrap()["statusUpdate"].take();
    // The crash may have left the write in the inbox.
    let told = update["metadata"]["progress"].as_str().map(str::to_owned);
    assert_eq!(told.unwrap_or_else(|| update.status_text()), "Ordering");
}
