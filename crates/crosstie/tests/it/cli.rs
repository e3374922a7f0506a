//! The commands, as a user runs them.

mod manual;
mod operator;
mod send;
mod setup;
pub(crate) mod terminal;

use std::process::Stdio;

use serde_json::Value;

use crate::harness::{Output, Project};

const AGENTS: &str = r#"
mcp:
  tools: TEST_TOOLS
agents:
  echo:
    description: Gives back what it gets
    output: ${{ input }}
  whoami:
    description: Names its caller
    output: ${{ caller.id }}
  failing:
    description: Fails
    steps:
      - fail: "no luck: ${{ input.text }}"
  picky:
    description: Rejects
    steps:
      - reject: not for me
  asking:
    description: Asks twice
    steps:
      - {id: first, status: Thinking, ask: "Which color?"}
      - {id: second, ask: "Which size?"}
    output: ${{ steps.first.text }} and ${{ steps.second.text }}
  paying:
    description: Needs approval
    steps:
      - tool: tools.irreversible
        with: {key: "${{ input.text }}"}
    output: paid
  writing:
    description: Writes once the file `go` exists
    steps:
      - id: write
        tool: tools.write
        with: {key: "${{ input.text }}", hold: go, progress: "Writing ${{ input.text }}"}
    output: ${{ steps.write.data }}
"#;

impl Output {
    /// Checks the exit code.
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:#?}");
        self
    }

    /// Checks that standard output has each of these.
    #[track_caller]
    pub(crate) fn prints(self, pieces: &[&str]) -> Self {
        for piece in pieces {
            assert!(self.stdout.contains(piece), "no {piece:?} in {self:#?}");
        }
        self
    }

    /// Checks that standard error has this.
    #[track_caller]
    pub(crate) fn notes(self, piece: &str) -> Self {
        assert!(self.stderr.contains(piece), "no {piece:?} in {self:#?}");
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON in {self:#?}"))
    }

    /// The arguments of the last command that it suggests, as a shell would split them.
    pub(crate) fn suggestion(&self) -> Vec<String> {
        let (_, rest) = self.stderr.rsplit_once("crosstie ").unwrap();
        shlex::split(rest.lines().next().unwrap()).unwrap()
    }
}

/// Runs a suggested command, with `answer` in the place of `ANSWER`.
pub(crate) async fn follow_up(project: &Project, output: &Output, answer: &str) -> Output {
    let words = output.suggestion();
    let words = words.iter().map(|word| match word.as_str() {
        "ANSWER" => answer,
        word => word,
    });
    project.run(&words.collect::<Vec<_>>()).await
}

/// Starts a command whose two outputs go to the file `out`.
fn start(project: &Project, args: &[&str]) -> tokio::process::Child {
    let out = std::fs::File::create(project.path("out")).unwrap();
    let mut command = project.command(args);
    command.stdout(out.try_clone().unwrap()).stderr(out);
    command.spawn().unwrap()
}

/// A pipe that nobody reads from.
fn closed_pipe() -> Stdio {
    std::io::pipe().unwrap().1.into()
}
