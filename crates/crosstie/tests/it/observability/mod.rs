//! Traces, metrics and the log.

mod collector;
mod log;
mod metrics;
mod settings;
mod traces;

use tokio::process::Command;

use crate::harness::{Project, Server};

/// A text that no span, metric or line of the log may hold by default.
const PRIVATE: &str = "the-patient-has-measles";

const CONFIG: &str = r#"
mcp:
  test: TEST_TOOLS
agents:
  echo: {output: "${{ input }}"}
  about:
    steps: [{tool: test.about, with: {of: "${{ input.text }}"}}]
  failing:
    steps: [{tool: test.reply, with: {isError: true, content: [{type: text, text: "${{ input.text }}"}]}}]
  patient:
    steps:
      - {ask: "Go on?"}
      - {tool: test.read, with: {key: slow, hold: go}}
      - {tool: test.irreversible, with: {key: pay}}
"#;

/// `crosstie serve` with these variables.
fn command(project: &Project, variables: &[(&str, &str)]) -> Command {
    let mut command = project.command(&["serve"]);
    command.envs(variables.iter().copied());
    command
}

async fn serve(config: &str, variables: &[(&str, &str)]) -> Server {
    let project = Project::new(config);
    let command = command(&project, variables);
    Server::running(project, command).await
}

/// Once it has ended, it has exported all that it ever will.
async fn stop(server: &mut Server) {
    server.terminate();
    assert_eq!(server.exit_code().await, Some(0));
}
