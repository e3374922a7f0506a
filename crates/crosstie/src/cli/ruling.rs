//! What `approve`, `deny`, `retry` and `settle` share.

use crosstie_a2a::Json;
use crosstie_server::admin::RulingRequest;

use super::admin::Admin;
use super::terminal::{self, STRONG, paint, safe};
use super::{Exit, Global, Outcome};

#[derive(clap::Args)]
pub(super) struct Ruling {
    /// The item, as `crosstie inbox` shows it
    #[arg(value_parser = crate::cli::global::name)]
    id: String,
    /// Why, for the task's journal
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Ruling {
    /// Gives the `verdict`, and reports it as `done`.
    pub(super) async fn give(
        self,
        global: &Global,
        verdict: &str,
        result: Option<Json>,
        done: &str,
    ) -> Outcome {
        let admin = Admin::find(global)?;
        let reason = self.reason;
        let ruling = RulingRequest { reason, result };
        let item = admin.rule(&self.id, verdict, &ruling).await?;
        if global.json {
            terminal::print_json(&item)?;
        } else {
            let callee = safe::line(&item.callee);
            terminal::print(format!("{} {callee}", paint(STRONG, done)))?;
            let watch = global.suggest(&["tasks", "watch", &item.root_task_id.to_string()]);
            terminal::note(format!("To follow the task: {watch}"));
        }
        Ok(Exit::Success)
    }
}
