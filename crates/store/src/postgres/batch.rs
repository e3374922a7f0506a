//! Changes as the arguments of `commit_batch` in commit.sql.

use crosstie_a2a::Timestamp;
use crosstie_engine::TaskId;
use crosstie_engine::cluster::NodeId;
use crosstie_engine::store::Change;
use tokio_postgres::types::ToSql;

use super::id::Id;
use crate::opener;

pub(super) const COMMIT: &str = "SELECT unnest(commit_batch($1, $2, $3, $4, $5, $6, $7, $8, $9,
    $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25))";

type Column<'a> = Box<dyn ToSql + Send + Sync + 'a>;

/// One of the things that only some changes have.
struct Extra<'a> {
    kind: &'static str,
    /// The change's own task, but for the receiver of a signal and the root of a decision.
    task: TaskId,
    /// Of an item, a webhook, a lane or an entry of the keyring.
    name: &'a str,
    /// A signal's id, whether a decision has dissent, or the version that a wait has seen.
    number: i64,
    body: &'a [u8],
}

/// Each change comes with its stamp.
pub(super) fn arguments<'a>(node: NodeId, batch: &[(&'a Change, i64)]) -> Vec<Column<'a>> {
    let changes: Vec<_> = batch.iter().map(|(change, _)| *change).collect();
    let heads: Vec<_> = changes.iter().map(|change| &change.head).collect();
    let (mut messages, mut extras) = (Vec::new(), Vec::new());
    for change in &changes {
        let taken = change.messages.iter();
        messages.extend(taken.map(|(key, at)| (Id(key.0), Id::from(change.head.id), *at)));
        add_extras(change, &mut extras);
    }
    vec![
        Box::new(node.0),
        column(&heads, |head| Id::from(head.id)),
        column(&heads, |head| head.version as i64),
        column(&heads, |head| head.owner.as_bytes()),
        column(&heads, |head| head.agent.as_str()),
        column(&heads, |head| head.context_id.as_bytes()),
        column(&heads, |head| {
            opener(&head.context_id) == Some(head.id.number())
        }),
        column(&heads, |head| head.parent.map(Id::from)),
        column(&heads, |head| head.state as i16),
        column(&heads, |head| head.updated_at.as_micros()),
        column(&heads, |head| head.wake_at.map(Timestamp::as_micros)),
        column(&changes, |change| (!change.is_last).then_some(node.0)),
        column(batch, |(_, stamp)| *stamp),
        column(&changes, |change| change.segment.last_seq as i64),
        column(&changes, |change| change.segment.conversation.as_slice()),
        column(&changes, |change| change.segment.artifacts.as_slice()),
        column(&changes, |change| change.segment.journal.as_slice()),
        column(&messages, |(key, _, _)| *key),
        column(&messages, |(_, task, _)| *task),
        column(&messages, |(_, _, at)| at.as_micros()),
        column(&extras, |extra| extra.kind),
        column(&extras, |extra| Id::from(extra.task)),
        column(&extras, |extra| extra.name.as_bytes()),
        column(&extras, |extra| extra.number),
        column(&extras, |extra| extra.body),
    ]
}

fn column<'a, Row, T>(rows: &[Row], value: impl Fn(&Row) -> T) -> Column<'a>
where
    T: ToSql + Send + Sync + 'a,
{
    Box::new(rows.iter().map(value).collect::<Vec<_>>())
}

/// About how many bytes a change is.
pub(super) fn size(change: &Change) -> usize {
    let (mut extras, segment) = (Vec::new(), &change.segment);
    add_extras(change, &mut extras);
    let log = segment.conversation.len() + segment.artifacts.len() + segment.journal.len();
    log + extras.iter().map(|extra| extra.body.len()).sum::<usize>()
}

fn add_extras<'a>(change: &'a Change, extras: &mut Vec<Extra<'a>>) {
    let own = change.head.id;
    let mut add = |kind, task, name: &'a str, number, body: &'a [u8]| {
        extras.push(Extra {
            kind,
            task,
            name,
            number,
            body,
        });
    };
    for id in &change.signals_taken {
        add("signal taken", own, "", id.0, &[]);
    }
    for (task, body) in &change.signals_sent {
        add("signal sent", *task, "", 0, body);
    }
    for (id, body) in &change.items_opened {
        add("item opened", own, &id.0, 0, body);
    }
    for id in &change.items_closed {
        add("item closed", own, &id.0, 0, &[]);
    }
    for record in &change.audit {
        add("audit", own, "", 0, record.as_bytes());
    }
    for it in &change.decisions {
        add("decision", it.root, "", i64::from(it.has_dissent), &it.body);
    }
    for (id, body) in &change.webhooks {
        match body {
            Some(body) => add("webhook set", own, id, 0, body),
            None => add("webhook deleted", own, id, 0, &[]),
        }
    }
    for it in &change.awaited {
        add("wait", own, &it.name, it.version as i64, &it.signal);
    }
    for (lane, body) in &change.letters {
        add("letter", own, lane, 0, body);
    }
}
