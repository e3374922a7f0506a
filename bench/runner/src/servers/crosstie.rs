//! Crosstie. Nothing is set but the port and the work: the defaults are what is measured.

use std::process::Command;

use serde_json::{Value, json};

use super::{Running, Servers};

/// A configuration whose agent returns the text that it is sent.
pub fn echo() -> Value {
    json!({"agents": {"echo": {"output": "${{ input.text }}"}}})
}

/// The same, except that the text `wait` makes it ask a question.
pub fn patient() -> Value {
    let mut config = echo();
    config["agents"]["echo"]["steps"] =
        json!([{"if": "${{ input.text == 'wait' }}", "ask": "Yes?"}]);
    config
}

/// A step that passes the value of `expression` through the tool.
pub fn tool_step(expression: &str) -> Value {
    json!({"tool": "bench.echo", "with": {"text": format!("${{{{ {expression} }}}}")}})
}

impl Servers {
    /// A configuration with the tool as `bench.echo`, of this effect, and an agent of these steps.
    pub fn with_tool(&self, effect: &str, steps: Vec<Value>) -> Value {
        json!({
            "mcp": {"bench": {"command": self.tool(), "effect": effect}},
            "agents": {"echo": {"steps": steps}},
        })
    }

    /// Serves `config`. Its endpoint is the agent `echo`.
    pub fn crosstie(&self, mut config: Value) -> anyhow::Result<Running> {
        config["server"]["listen"] = "127.0.0.1:0".into();
        let folder = self.folder()?;
        let text = serde_json::to_string_pretty(&config)?;
        std::fs::write(folder.path().join("crosstie.yaml"), text)?;
        let command = self.command(&["serve"]);
        Running::start(command, folder, ".crosstie/address", "/agents/echo")
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.crosstie);
        command.args(args);
        command
    }
}
