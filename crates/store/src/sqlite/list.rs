//! Lists of tasks. A page costs about its own size, however many tasks there are.

use crosstie_a2a::{TaskState, Timestamp};
use crosstie_engine::store::{Completed, Page, Query};
use crosstie_engine::{TaskId, View};
use rusqlite::{Connection, Row};

use super::read::{all, load, state, task_id};
use crate::opener;

/// What a list is sorted by.
type Place = (i64, TaskId);

/// The tasks of the context `?1`, whose [`opener`] is `?2`, as the table `context`.
macro_rules! in_context {
    ($select:literal) => {
        concat!(
            "WITH context AS NOT MATERIALIZED (
                 SELECT * FROM tasks INDEXED BY tasks_by_context
                 WHERE context_id = ?1 AND NOT opens_context
                 UNION ALL
                 SELECT * FROM tasks NOT INDEXED WHERE number = ?2 AND context_id = ?1)",
            $select
        )
    };
}

/// The tasks that are one range of the index `tasks_by_status`.
struct Group {
    owner: String,
    agent: String,
    state: TaskState,
    tasks: i64,
}

pub(super) fn list(connection: &Connection, query: &Query) -> rusqlite::Result<Page> {
    let transaction = connection.unchecked_transaction()?;
    let since = query.since.map_or(i64::MIN, Timestamp::as_micros);
    let after = query.after.map(|(at, id)| (at.as_micros(), id));
    let after = after.unwrap_or((i64::MAX, TaskId::from_bytes([0xff; 16])));
    let (mut places, total) = match &query.context_id {
        Some(context_id) => in_context(&transaction, query, context_id, since, after)?,
        None => in_groups(&transaction, query, since, after)?,
    };
    let more = places.len() > query.limit;
    places.truncate(query.limit);
    let tasks = places
        .iter()
        .filter_map(|(_, id)| load(&transaction, *id, query.read).transpose());
    Ok(Page {
        tasks: tasks.collect::<Result<_, _>>()?,
        more,
        total: total as u64,
    })
}

fn in_context(
    connection: &Connection,
    query: &Query,
    context_id: &str,
    since: i64,
    after: Place,
) -> rusqlite::Result<(Vec<Place>, i64)> {
    let state = query.state.map(|state| state as i64);
    let mut places = all(
        connection,
        in_context!(
            "SELECT updated_at, id FROM context
             WHERE owner = coalesce(?3, owner) AND agent = coalesce(?4, agent)
                 AND state = coalesce(?5, state) AND updated_at >= ?6
             ORDER BY updated_at DESC, id DESC"
        ),
        (
            context_id,
            opener(context_id),
            &query.view.owner,
            &query.view.agent,
            state,
            since,
        ),
        place,
    )?;
    let total = places.len() as i64;
    places.retain(|place| *place < after);
    Ok((places, total))
}

/// The index holds a context's tasks in order of id, so this sorts nothing and stops at the limit.
pub(super) fn completed(
    connection: &Connection,
    query: &Completed,
) -> rusqlite::Result<Vec<TaskId>> {
    all(
        connection,
        in_context!(
            "SELECT id, number FROM context
             WHERE owner = ?3 AND agent = ?4 AND state = ?5 AND updated_at <= ?6
             ORDER BY number DESC LIMIT ?7"
        ),
        (
            &query.context_id,
            opener(&query.context_id),
            &query.owner,
            &query.agent,
            TaskState::Completed as i64,
            query.by.as_micros(),
            i64::try_from(query.limit).unwrap_or(i64::MAX),
        ),
        |row| task_id(row, 0),
    )
}

/// Merges the newest tasks of each group.
fn in_groups(
    connection: &Connection,
    query: &Query,
    since: i64,
    after: Place,
) -> rusqlite::Result<(Vec<Place>, i64)> {
    let wanted = query.limit + 1;
    let (mut places, mut total) = (Vec::<Place>::new(), 0);
    for group in groups(connection, &query.view)? {
        if query.state.is_some_and(|state| state != group.state) {
            continue;
        }
        let (owner, agent, state) = (&group.owner, &group.agent, group.state as i64);
        // With enough tasks in hand, only newer ones can get onto the page.
        let oldest = places.get(wanted - 1).map_or(since, |(at, _)| *at);
        places.extend(all(
            connection,
            "SELECT updated_at, id FROM tasks
             WHERE owner = ? AND agent = ? AND state = ? AND updated_at >= ?
                 AND (updated_at, number) < (?, ?)
             ORDER BY updated_at DESC, number DESC LIMIT ?",
            (
                owner,
                agent,
                state,
                oldest,
                after.0,
                after.1.number(),
                wanted as i64,
            ),
            place,
        )?);
        places.sort_by(|a, b| b.cmp(a));
        places.truncate(wanted);
        total += match query.since {
            None => group.tasks,
            Some(_) => connection
                .prepare_cached(
                    "SELECT count(*) FROM tasks
                     WHERE owner = ? AND agent = ? AND state = ? AND updated_at >= ?",
                )?
                .query_row((owner, agent, state, since), |row| row.get(0))?,
        };
    }
    Ok((places, total))
}

fn groups(connection: &Connection, view: &View) -> rusqlite::Result<Vec<Group>> {
    let sql = match (&view.owner, &view.agent) {
        (Some(_), Some(_)) => {
            "SELECT owner, agent, state, tasks FROM task_counts
             WHERE owner = ?1 AND agent = ?2 AND tasks > 0"
        }
        _ => {
            "SELECT owner, agent, state, tasks FROM task_counts
             WHERE owner = coalesce(?1, owner) AND agent = coalesce(?2, agent) AND tasks > 0"
        }
    };
    all(connection, sql, (&view.owner, &view.agent), |row| {
        Ok(Group {
            owner: row.get(0)?,
            agent: row.get(1)?,
            state: state(row, 2)?,
            tasks: row.get(3)?,
        })
    })
}

pub(super) fn unfinished_except(
    connection: &Connection,
    agents: &[String],
) -> rusqlite::Result<Vec<(TaskId, String)>> {
    let mut tasks = Vec::new();
    for group in groups(connection, &View::everything())? {
        if !group.state.is_terminal() && !agents.contains(&group.agent) {
            tasks.extend(all(
                connection,
                "SELECT id, agent FROM tasks WHERE owner = ? AND agent = ? AND state = ?",
                (&group.owner, &group.agent, group.state as i64),
                |row| Ok((task_id(row, 0)?, row.get(1)?)),
            )?);
        }
    }
    Ok(tasks)
}

fn place(row: &Row<'_>) -> rusqlite::Result<Place> {
    Ok((row.get(0)?, task_id(row, 1)?))
}
