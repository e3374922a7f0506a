//! What must hold of the store as a whole: nothing left over, no task twice, and a sound audit log.

use std::collections::BTreeMap;

use crosstie_a2a::TaskState;
use crosstie_engine::audit::{Page, Verifier};
use crosstie_engine::{Item, TaskSummary};
use serde::Deserialize;

use crate::load::{Job, Told};
use crate::report::{Breach, Checked, Finding};
use crate::rig::Rig;

#[derive(Deserialize)]
struct List {
    tasks: Vec<TaskSummary>,
    total: usize,
}

pub(super) async fn check(rig: &Rig, jobs: &[(Job, Told)], checked: &mut Checked) {
    // The children of a canceled task may still be ending.
    let has_ended = async || leftovers(rig).await.is_ok();
    rig.eventually(has_ended).await;
    let results = [
        leftovers(rig).await,
        count(rig, jobs, checked).await,
        audit(rig, checked).await,
    ];
    let findings = results.into_iter().filter_map(Result::err);
    findings.for_each(|finding| rig.findings.add(finding));
}

async fn leftovers(rig: &Rig) -> Result<(), Finding> {
    let states = TaskState::ALL.into_iter();
    for state in states.filter(|state| !state.is_terminal() && !state.is_unspecified()) {
        let path = format!("tasks?state={state}&page_size=1");
        let List { tasks, total } = rig.client.admin(&path, None).await?;
        if let Some(TaskSummary { id, .. }) = tasks.first() {
            let what = format!("{total} tasks are left in {state}, such as {id}");
            return Err(Breach::Stuck.because(what));
        }
    }
    let items: Vec<Item> = rig.client.admin("inbox", None).await?;
    match items.first() {
        Some(item) => Err(Breach::Stuck.because(format!("{} is left in the inbox", item.id))),
        None => Ok(()),
    }
}

/// However often a message was sent or a parent replayed, each job has one task of each agent.
async fn count(rig: &Rig, jobs: &[(Job, Told)], checked: &mut Checked) -> Result<(), Finding> {
    let mut expected = BTreeMap::<&str, usize>::new();
    for (job, _) in jobs {
        checked.child_tasks += job.kind.agents().len() - 1;
        for agent in job.kind.agents() {
            *expected.entry(agent).or_default() += 1;
        }
    }
    for (agent, expected) in expected {
        let path = format!("tasks?agent={agent}&page_size=1");
        let List { total, .. } = rig.client.admin(&path, None).await?;
        let what = format!("{agent} has {total} tasks for {expected} jobs");
        if total < expected {
            return Err(Breach::Lost.because(what));
        } else if total > expected {
            return Err(Breach::Repeated.because(what));
        }
    }
    Ok(())
}

async fn audit(rig: &Rig, checked: &mut Checked) -> Result<(), Finding> {
    let broken = |fault| Breach::Wrong.because(format!("the audit log is broken at {fault}"));
    let mut verifier = Verifier::new(None);
    loop {
        let path = format!("audit?after={}", checked.audit_records);
        let Page { rows, more, head } = rig.client.admin(&path, None).await?;
        for row in rows {
            verifier
                .check(&row.line(row.head == head))
                .map_err(broken)?;
            checked.audit_records = row.head.seq;
        }
        if !more {
            return verifier.finish(head.seq > 0).map(drop).map_err(broken);
        }
    }
}
