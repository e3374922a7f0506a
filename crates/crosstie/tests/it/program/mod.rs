//! `command` and `http` agents. The commands are shell scripts, which keep notes in their folder.

mod configuration;
mod effects;
mod events;
mod http;
mod plain;
mod processes;
mod queue;

use serde_json::{Value, json};

use crate::harness::{Server, TaskJson, until};

/// `hold` waits for as long as the file `hold` is there, and `note` adds a line to `notes`.
const PRELUDE: &str = r#"
    hold() { while [ -e hold ]; do sleep 0.02; done; }
    note() { printf '%s\n' "$*" >> notes; }
"#;

/// An agent that runs a script, with further settings.
fn script(script: &str, mut settings: Value) -> Value {
    settings["command"] = json!(["sh", "-c", format!("{PRELUDE}{script}")]);
    settings
}

fn config(agents: Value) -> String {
    format!("limits: {{reply: 4 MiB}}\nagents: {agents}\n")
}

async fn serve(agents: Value) -> Server {
    Server::start(&config(agents)).await
}

impl Server {
    fn hold_scripts(&self) {
        self.project.write("hold", "");
    }

    fn release_scripts(&self) {
        std::fs::remove_file(self.project.path("hold")).unwrap();
    }

    fn notes(&self) -> Vec<String> {
        let notes = self.project.read("notes");
        let lines = notes.split_inclusive('\n');
        let lines = lines.filter_map(|line| line.strip_suffix('\n'));
        lines.map(String::from).collect()
    }

    /// Waits for there to be this many notes.
    async fn noted(&self, count: usize) -> Vec<String> {
        until("the notes", || self.notes().len() >= count).await;
        self.notes()
    }

    /// The database, as text.
    fn stored(&self) -> String {
        self.project.stored()
    }
}

fn parts(task: &Value) -> &Value {
    assert_eq!(task.state(), "COMPLETED", "{}", task.status_text());
    &task["artifacts"][0]["parts"]
}

#[track_caller]
fn assert_status(task: &Value, state: &str, text: &str) {
    let status = task.status_text();
    assert_eq!(task.state(), state, "{status}");
    assert!(status.contains(text), "{status}");
}
