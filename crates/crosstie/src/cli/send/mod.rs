mod conversation;
mod files;
mod input;
mod results;

use std::path::PathBuf;

use anyhow::Context;
use conversation::Conversation;
use crosstie_a2a::client::{self, Client, Follower};
use crosstie_a2a::{EXTENSIONS_HEADER, Message, Part, Role, v0_3};
use crosstie_agents::probe::{self, Protocol};
pub(super) use input::read_json;

use super::global::{http_url, name};
use super::location::Location;
use super::{Exit, Global, Outcome};

/// Send a message to an A2A agent, and print its result
///
/// Progress goes to standard error and the result to standard output. On a terminal, questions are
/// answered at the prompt.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  crosstie send onboarding \"Ada Lovelace\"
  crosstie send onboarding --data '{\"name\": \"Ada Lovelace\", \"role\": \"Engineer\"}'
  crosstie send onboarding 3 --task 019b7e52-6c1a-7d40-9f3e-5a8c1b2d4e6f
  crosstie send https://agents.example.com/invoices --file invoice.pdf

Exit codes: 0 completed; 1 failed, rejected or canceled; 2 usage; 3 waiting; 4 unreachable")]
pub(super) struct Send {
    /// An agent of your server, or the URL of any agent or of its card
    #[arg(value_name = "AGENT-OR-URL", value_parser = name)]
    agent: String,
    /// The text to send, or - for standard input
    #[arg(allow_negative_numbers = true)]
    text: Option<String>,
    /// Data to send: JSON, @FILE, or - for standard input
    #[arg(long, value_name = "JSON", allow_negative_numbers = true)]
    data: Option<String>,
    /// A file to send; may be given several times
    #[arg(long, value_name = "FILE")]
    file: Vec<PathBuf>,
    /// Answer this task; with nothing to send, follow it
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    #[arg(value_parser = name)]
    task: Option<String>,
    /// Send within this conversation
    #[arg(long, value_name = "ID")]
    context: Option<String>,
    /// An extension to activate; may be given several times
    #[arg(long, value_name = "URI")]
    extension: Vec<String>,
    /// Wait for approvals instead of exiting with 3, as is the default on a terminal
    #[arg(long)]
    wait: bool,
    /// Where to save the result's files [default: this folder; with --json, nowhere]
    #[arg(long, short, value_name = "FOLDER")]
    output: Option<PathBuf>,
}

impl Send {
    pub(super) async fn run(self, global: &Global) -> Outcome {
        let parts = self.parts()?;
        let (client, follower) = if self.is_url() {
            self.open_at_url(parts, global).await?
        } else {
            self.open_on_server(parts, global).await?
        };
        Conversation::new(&self, global, client, follower)
            .run()
            .await
    }

    fn is_url(&self) -> bool {
        self.agent.contains([':', '/'])
    }

    fn parts(&self) -> anyhow::Result<Vec<Part>> {
        if self.text.as_deref() == Some("-") && self.data.as_deref() == Some("-") {
            return Err(Exit::Usage.because("only one of TEXT and --data can be standard input"));
        }
        let mut parts = Vec::new();
        if let Some(text) = &self.text {
            parts.push(Part::text(input::read_text(text)?));
        }
        if let Some(data) = &self.data {
            parts.push(Part::data(read_json("--data", data)?));
        }
        for path in &self.file {
            parts.push(input::read_file(path)?);
        }
        if parts.is_empty() && self.task.is_none() {
            return Err(
                Exit::Usage.because("there is nothing to send; give TEXT, --data or --file")
            );
        }
        Ok(parts)
    }

    async fn open_at_url(
        &self,
        parts: Vec<Part>,
        global: &Global,
    ) -> anyhow::Result<(Client, Follower)> {
        let address = http_url(&self.agent)
            .map_err(|problem| Exit::Usage.because(format!("{}: {problem}", self.agent)))?;
        let options = Location::at(address.clone()).options(global, global.token_for(&address))?;
        let options = self.with_extensions(options)?;
        let opened = async {
            let client = Client::discover(&address, &options).await?;
            self.open(client, parts).await
        };
        let opened = opened.await;
        if opened.as_ref().is_err_and(|error| !error.is_transient())
            && let Some(advice) = probe::misplaced(&address, &options, Protocol::A2a).await
        {
            return Err(Exit::Unreachable.because(format!("{address}: {advice}")));
        }
        opened.with_context(|| address.to_string())
    }

    fn with_extensions(&self, mut options: client::Options) -> anyhow::Result<client::Options> {
        if !self.extension.is_empty() {
            let list = self.extension.join(",").try_into();
            let list = list.map_err(|_| Exit::Usage.because("--extension takes a URI"))?;
            for name in [EXTENSIONS_HEADER, v0_3::EXTENSIONS_HEADER] {
                options.headers.insert(name, Clone::clone(&list));
            }
        }
        Ok(options)
    }

    /// As the operator, unless `--token` says otherwise. To a server without `auth` that is `local`.
    async fn open_on_server(
        &self,
        parts: Vec<Part>,
        global: &Global,
    ) -> anyhow::Result<(Client, Follower)> {
        let server = Location::find(global)?;
        let token = server.operator_token(global).ok();
        let options = self.with_extensions(server.options(global, token.as_deref())?)?;
        let client = Client::at(server.join(&["agents", &self.agent]), &options)?;
        self.open(client, parts).await.map_err(|error| match error {
            client::Error::Status { status, message } if status.as_u16() == 404 => {
                Exit::Usage.because(message)
            }
            error => server.explain(error),
        })
    }

    async fn open(
        &self,
        client: Client,
        parts: Vec<Part>,
    ) -> Result<(Client, Follower), client::Error> {
        let mut message = Message::new(Role::User, parts);
        message.context_id = self.context.clone().unwrap_or_default();
        if let Some(id) = &self.task {
            let follower = client.attach(id).await?;
            if message.parts.is_empty() {
                return Ok((client, follower));
            }
            message.task_id.clone_from(id);
            // Some servers give an answer without a context a new one, and then fail the task.
            if self.context.is_none() {
                message.context_id.clone_from(&follower.task().context_id);
            }
        }
        let follower = client.start(message).await?;
        Ok((client, follower))
    }
}
