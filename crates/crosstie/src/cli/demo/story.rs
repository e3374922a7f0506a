//! What the demo does with its server, and how it tells of it.

mod invoice;

use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail};
use crosstie_a2a::client::Client;
use crosstie_a2a::{Message, Part, Payload, Role, SendMessageResponse, Task, TaskState};
use crosstie_server::admin::RulingRequest;
use indexmap::IndexMap;
use serde_json::Value;
use tokio::time::timeout;

use crate::cli::admin::Admin;
use crate::cli::location::{self, Location};
use crate::cli::progress::{Progress, status_text};
use crate::cli::tasks::tree;
use crate::cli::terminal::{self, BAD, COMMAND, FAINT, GOOD, STRONG, WAITING, paint, safe};
use crate::cli::{Exit, Global, Outcome, inbox};
use crate::example;

const HIRE: &str = "Ada Lovelace";
const FLOOR: &str = "3";
const QUIET: Duration = Duration::from_millis(300);

pub(super) struct Story<'a> {
    /// Selects the demo's own configuration.
    pub(super) global: &'a Global,
    pub(super) folder: &'a Path,
    pub(super) is_attended: bool,
}

impl Story<'_> {
    pub(super) async fn tell(&self) -> Outcome {
        let server = Location::find(self.global)?;
        let admin = Admin::find(self.global)?;
        let address = server.join(&["agents", example::AGENT]);
        self.introduce(&address)?;
        let client = Client::discover(&address, &location::options(None)?).await?;
        let (task, was_denied) = self.onboard(&client, &admin).await?;
        self.show_result(&task)?;

        self.heading("The journal, from which a task goes on after a crash")?;
        let report = admin.report(&task.id).await?;
        self.say(tree::draw(&report, tree::Detail::Outline))?;
        let orders = self.count_records("laptops", "laptop order");
        self.say(format!("\nThe supplier's ledger has {orders}."))?;

        self.heading("Next")?;
        self.say(terminal::table([
            [
                paint(COMMAND, "crosstie demo invoice"),
                "shows a vote among agents, and what dissent does to a payment".into(),
            ],
            [
                paint(COMMAND, "crosstie init"),
                "writes this example: one YAML file, to make your own".into(),
            ],
            [
                paint(COMMAND, "crosstie serve"),
                "runs it; try kill -9 while a task waits, and start it again".into(),
            ],
        ]))?;
        if self.global.json {
            terminal::print_json(&task)?;
        }
        Ok(if was_denied {
            Exit::Success
        } else {
            task.status.state.into()
        })
    }

    fn introduce(&self, address: &url::Url) -> anyhow::Result<()> {
        self.write(paint(STRONG, "Crosstie demo: onboarding a new employee"))?;
        self.say(format!(
            "A coordinator hands work to the agents of HR, IT and Facilities, which call the\n\
             tools of an MCP server. The tools only write files, in a temporary folder.\n\
             The coordinator speaks A2A at {}",
            paint(COMMAND, address)
        ))?;
        self.say_who_plays()?;
        self.heading(format!("Sending \"{HIRE}\""))
    }

    fn count_records(&self, ledger: &str, noun: &str) -> String {
        let lines = std::fs::read_to_string(self.folder.join(format!("records/{ledger}.jsonl")));
        terminal::count(lines.unwrap_or_default().lines().count(), noun)
    }

    fn say_who_plays(&self) -> anyhow::Result<()> {
        if !self.is_attended {
            self.say(paint(
                WAITING,
                "Nobody is at a prompt, so the demo plays your part.",
            ))?;
        }
        Ok(())
    }

    /// Gives the task as it ended, and whether the person denied its order.
    async fn onboard(&self, client: &Client, admin: &Admin) -> anyhow::Result<(Task, bool)> {
        let message = Message::new(Role::User, vec![Part::text(HIRE)]);
        let mut follower = client.start(message).await?;
        let mut progress = Progress::default();
        let (mut has_answered, mut approval) = (false, None);
        loop {
            let is_held = follower.task().status.state == TaskState::AuthRequired;
            let settled = follower.settle(|event| {
                if let Some(text) = progress.of(event) {
                    // If the output is gone, the next heading finds that out.
                    drop(self.say(format!("{} {}", paint(FAINT, "·"), safe::line(text))));
                }
            });
            // The two waits begin at about the same time. The story takes the question first, and
            // lets Facilities finish speaking before it turns to the approval.
            let reply = if has_answered && is_held && approval.is_none() {
                let Ok(reply) = timeout(QUIET, settled).await else {
                    let heading = "IT's laptop order cannot be undone, so it waits for a person";
                    approval = Some(self.rule(admin, heading).await?);
                    continue;
                };
                reply?
            } else {
                settled.await?
            };
            let SendMessageResponse::Task(task) = reply else {
                bail!("the agent answered without a task");
            };
            if task.status.state.is_terminal() {
                return Ok((task, approval == Some(false)));
            }
            if task.status.state == TaskState::InputRequired {
                let answer = Part::text(self.answer(&task).await?);
                follower = client.start(task.answer(vec![answer])).await?;
                has_answered = true;
            }
        }
    }

    async fn answer(&self, task: &Task) -> anyhow::Result<String> {
        self.heading("Facilities has a question, and the task waits for the answer")?;
        self.say(safe::text(&status_text(&task.status)))?;
        self.ask("Your answer", FLOOR).await
    }

    /// Says whether the person approved.
    async fn rule(&self, admin: &Admin, heading: &str) -> anyhow::Result<bool> {
        let item = admin.inbox().await?.pop().context("the inbox is empty")?;
        self.heading(heading)?;
        self.write(terminal::table(inbox::facts(&item)))?;
        let approves = loop {
            match self
                .ask("Approve? yes or no", "yes")
                .await?
                .to_lowercase()
                .as_str()
            {
                "y" | "yes" => break true,
                "n" | "no" => break false,
                _ => {}
            }
        };
        let verdict = if approves { "approve" } else { "deny" };
        admin
            .rule(&item.id.0, verdict, &RulingRequest::default())
            .await?;
        Ok(approves)
    }

    async fn ask(&self, label: &str, usual: &str) -> anyhow::Result<String> {
        if !self.is_attended {
            let played = paint(FAINT, "(played by the demo)");
            self.say(format!(
                "{} {usual} {played}",
                paint(WAITING, format!("{label}:"))
            ))?;
            return Ok(usual.into());
        }
        match terminal::prompt(&paint(WAITING, format!("  {label} [{usual}]:"))).await? {
            Some(line) if line.is_empty() => Ok(usual.into()),
            Some(line) => Ok(line),
            None => Err(Exit::Interrupted.because("the input ended before the demo did")),
        }
    }

    fn show_result(&self, task: &Task) -> anyhow::Result<()> {
        if task.status.state != TaskState::Completed {
            self.heading(paint(
                BAD,
                format!("The task ended as {}", task.status.state),
            ))?;
            return self.say(safe::text(&status_text(&task.status)));
        }
        self.heading(paint(GOOD, format!("{HIRE} is ready to start")))?;
        let mut fields = IndexMap::<String, Value>::new();
        for part in task.artifacts.iter().flat_map(|artifact| &artifact.parts) {
            match &part.payload {
                Payload::Data(data) => fields.extend(data.parse::<IndexMap<_, _>>()?),
                Payload::Raw(bytes) => {
                    let file = format!("{} ({} bytes)", part.filename, bytes.len());
                    fields.insert("file".into(), file.into());
                }
                Payload::Text(_) | Payload::Url(_) => {}
            }
        }
        self.say(terminal::table(fields.iter().map(|(name, value)| {
            let value = value.as_str().map_or_else(|| value.to_string(), Into::into);
            [
                paint(FAINT, safe::line(&name.replace('_', " "))),
                safe::line(&value),
            ]
        })))
    }

    fn heading(&self, text: impl Display) -> anyhow::Result<()> {
        self.write(format!("\n{}", paint(STRONG, text)))
    }

    /// Writes beneath a heading.
    fn say(&self, text: impl Display) -> anyhow::Result<()> {
        let text = text.to_string();
        text.lines()
            .try_for_each(|line| self.write(format!("  {line}").trim_end()))
    }

    /// With `--json`, standard output is for the task alone.
    fn write(&self, text: impl Display) -> anyhow::Result<()> {
        if self.global.json {
            terminal::note(text);
            return Ok(());
        }
        terminal::print(text)
    }
}
