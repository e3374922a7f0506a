//! The story of the invoice example.

use anyhow::bail;
use crosstie_a2a::client::Client;
use crosstie_a2a::{Message, Part, Payload, Role, SendMessageResponse, Task, TaskState};

use super::Story;
use crate::cli::admin::Admin;
use crate::cli::location::{self, Location};
use crate::cli::progress::status_text;
use crate::cli::tasks::tree;
use crate::cli::terminal::{self, COMMAND, STRONG, paint, safe};
use crate::cli::{Exit, Outcome};
use crate::example::invoice;

impl Story<'_> {
    pub(in crate::cli::demo) async fn tell_of_invoices(&self) -> Outcome {
        let address = Location::find(self.global)?.join(&["agents", invoice::AGENT]);
        let admin = Admin::find(self.global)?;
        self.write(paint(STRONG, "Crosstie demo: paying invoices"))?;
        self.say(format!(
            "An MCP tool reads each PDF. Three checkers vote on its VAT, and two must agree. One\n\
             of them is a peer, on a second server. A payment below 100 EUR needs no person, unless\n\
             there was dissent. Payments are only lines in a file, in a temporary folder.\n\
             The agent speaks A2A at {}",
            paint(COMMAND, &address)
        ))?;
        self.say_who_plays()?;
        let client = Client::discover(&address, &location::options(None)?).await?;

        let (agreed, _) = self.submit(invoice::AGREED, &client, &admin).await?;
        if agreed.status.state != TaskState::Completed {
            return Ok(agreed.status.state.into());
        }
        let (task, was_denied) = self.submit(invoice::DISPUTED, &client, &admin).await?;
        let payments = self.count_records("payments", "payment");
        self.say(format!("\nThe bank's ledger has {payments}."))?;
        if self.global.json {
            terminal::print_json(&task)?;
        }
        Ok(match was_denied {
            true => Exit::Success,
            false => task.status.state.into(),
        })
    }

    /// Gives the task as it ended, and whether the person denied its payment.
    async fn submit(
        &self,
        (name, pdf): invoice::Sample,
        client: &Client,
        admin: &Admin,
    ) -> anyhow::Result<(Task, bool)> {
        self.heading(format!("Sending {name}"))?;
        let file = Part {
            filename: name.into(),
            media_type: "application/pdf".into(),
            ..Payload::Raw(pdf.to_vec().into()).into()
        };
        let mut follower = client.start(Message::new(Role::User, vec![file])).await?;
        let mut was_denied = false;
        let task = loop {
            let SendMessageResponse::Task(task) = follower.settle(|_| {}).await? else {
                bail!("the agent answered without a task");
            };
            if task.status.state.is_terminal() {
                break task;
            }
            let heading = "The amount is small, but a checker dissents, so it waits for a person";
            was_denied = !self.rule(admin, heading).await?;
            self.heading("The journal, with every ballot")?;
        };
        let report = admin.report(&task.id).await?;
        self.say(tree::draw(&report, tree::Detail::Outline))?;
        self.say(safe::text(&status_text(&task.status)))?;
        Ok((task, was_denied))
    }
}
