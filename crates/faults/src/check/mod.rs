//! After the last fault: holds what the servers have now against what the callers were told, and
//! against the tool's ledger.

mod effects;
mod events;
mod whole;

use crosstie_a2a::{Role, Task};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use crate::load::{Job, Kind, Told, outcome};
use crate::report::{Breach, Checked, Finding};
use crate::rig::Rig;
use crate::tool::Entry;

const AT_ONCE: usize = 64;

pub(crate) async fn everything(rig: &Rig, jobs: &[(Job, Told)]) -> anyhow::Result<Checked> {
    rig.fleet.check_alive().await?;
    let mut checked = Checked::default();
    whole::check(rig, jobs, &mut checked).await;
    let each = stream::iter(jobs).map(Ok);
    each.try_for_each_concurrent(AT_ONCE, async |(job, told)| {
        let calls = rig.ledger.of_job(&job.name)?;
        let note = |finding: Finding| rig.findings.add(finding.of(job, told));
        effects::repeats(&calls).into_iter().for_each(note);
        // A job whose caller did not see the end has its finding already.
        if let (Some(id), Some(_)) = (&told.task, told.outcome) {
            let checking = tokio::time::timeout(rig.patience, task(rig, job, told, id, &calls));
            let stuck = || Breach::Stuck.because("it cannot be read, or its webhook has not ended");
            let result = checking.await.unwrap_or_else(|_| Err(stuck()));
            result.unwrap_or_else(note);
        }
        anyhow::Ok(())
    })
    .await?;
    for log in rig.fleet.panics()? {
        let what = format!("a node panicked; see {}", log.display());
        rig.findings.add(Breach::Wrong.because(what));
    }
    checked.calls = rig.ledger.calls();
    for (job, told) in jobs {
        checked.tasks += usize::from(told.task.is_some());
        checked.stream_events += told.spans.iter().map(|it| it.events.len()).sum::<usize>();
        checked.webhook_events += rig.outside.letters(&job.name).len();
    }
    Ok(checked)
}

async fn task(rig: &Rig, job: &Job, told: &Told, id: &str, calls: &[Entry]) -> Result<(), Finding> {
    let params = json!({ "id": id });
    let task: Task = rig.client.call(job.caller(), "GetTask", &params).await?;
    if job.has_webhook || !told.spans.is_empty() || told.statuses.len() > 1 {
        events::check(rig, job, told, &params).await?;
    }
    if told.outcome != Some(outcome(&task)) {
        let state = task.status.state;
        let what = format!("it is {state}, and not as its caller was told");
        return Err(Breach::Lost.because(what));
    }
    let messages = task.history.iter().filter(|it| it.role == Role::User);
    let (messages, sent) = (
        messages.count(),
        1 + usize::from(job.kind == Kind::Question),
    );
    if messages != sent {
        let what = format!("it holds {messages} of its caller's messages, and {sent} were sent");
        return Err(Breach::Wrong.because(what));
    }
    effects::check(&rig.operator, job, &task, calls)
}
