//! Lists of tasks. Each is one statement, and so is as of one moment.

use crosstie_a2a::{TaskState, Timestamp};
use crosstie_engine::TaskId;
use crosstie_engine::store::{Completed, Page, Query, StoreError};
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

use super::Postgres;
use super::id::Id;
use super::read::{self, Extent, select_tasks};
use crate::opener;

/// The rows of the table `page`, each with the number in the table `total`.
macro_rules! select_page {
    () => {
        select_tasks!(
            ", total.tasks",
            "total LEFT JOIN page t ON TRUE",
            "ORDER BY t.updated_at DESC, t.id DESC, s.last_seq, s.version"
        )
    };
}

/// Merges the newest tasks of each group, which is one range of the index `tasks_by_status`.
macro_rules! in_groups {
    ($owner:literal) => {
        concat!(
            "WITH groups AS (
                 SELECT owner, agent, state, sum(tasks) AS tasks FROM task_counts
                 WHERE ",
            $owner,
            " AND agent = coalesce($5, agent) AND state = coalesce($6, state)
                 GROUP BY 1, 2, 3 HAVING sum(tasks) > 0
             ), total AS (
                 SELECT coalesce(sum(CASE WHEN $7::bigint < 0 THEN g.tasks ELSE (
                     SELECT count(*) FROM tasks t
                     WHERE (t.owner, t.agent, t.state) = (g.owner, g.agent, g.state)
                         AND t.updated_at >= $7) END), 0)::bigint AS tasks
                 FROM groups g
             ), page AS (
                 SELECT t.* FROM groups g, LATERAL (
                     SELECT * FROM tasks t
                     WHERE (t.owner, t.agent, t.state) = (g.owner, g.agent, g.state)
                         AND t.updated_at >= $7 AND (t.updated_at, t.id) < ($8, $9)
                     ORDER BY t.updated_at DESC, t.id DESC LIMIT $10) t
                 ORDER BY t.updated_at DESC, t.id DESC LIMIT $10) ",
            select_page!()
        )
    };
}

const IN_CONTEXT: &str = concat!(
    "WITH context AS MATERIALIZED (
         SELECT * FROM tasks WHERE context_id = $11 AND NOT opens_context
         UNION ALL
         SELECT * FROM tasks WHERE id BETWEEN $12 AND $13 AND context_id = $11 AND opens_context
     ), matches AS (
         SELECT * FROM context
         WHERE owner = coalesce($4, owner) AND agent = coalesce($5, agent)
             AND state = coalesce($6, state) AND updated_at >= $7
     ), total AS (SELECT count(*) AS tasks FROM matches), page AS (
         SELECT * FROM matches WHERE (updated_at, id) < ($8, $9)
         ORDER BY updated_at DESC, id DESC LIMIT $10) ",
    select_page!()
);

/// The ids among which is the task for which the server made this context id.
fn openers(context_id: &str) -> (Id, Id) {
    let first = u128::from(opener(context_id).unwrap_or(0) as u64) << 64;
    let last = first | u128::from(u64::MAX);
    (Id(first.to_be_bytes()), Id(last.to_be_bytes()))
}

impl Postgres {
    pub(super) async fn read_page(&self, query: Query) -> Result<Page, StoreError> {
        let extent = Extent::from(query.read);
        let owner = query.view.owner.as_deref().map(str::as_bytes);
        let state = query.state.map(|state| state as i16);
        let since = query.since.map_or(i64::MIN, Timestamp::as_micros);
        let after = query.after.map(|(at, id)| (at.as_micros(), Id::from(id)));
        let after = after.unwrap_or((i64::MAX, Id([0xff; 16])));
        let wanted = read::number(query.limit + 1);
        let context = (query.context_id.as_deref()).map(|id| (id.as_bytes(), openers(id)));
        let mut parameters: Vec<&(dyn ToSql + Sync)> = vec![
            &extent.after,
            &extent.artifacts,
            &extent.journal,
            &owner,
            &query.view.agent,
            &state,
            &since,
            &after.0,
            &after.1,
            &wanted,
        ];
        let sql = match (&context, owner) {
            (Some((id, (first, last))), _) => {
                parameters.push(id);
                parameters.push(first);
                parameters.push(last);
                IN_CONTEXT
            }
            (None, Some(_)) => in_groups!("owner = $4"),
            (None, None) => in_groups!("$4::bytea IS NULL"),
        };
        let read = |rows: Vec<Row>| {
            let total = rows.first().map(|row| row.try_get::<_, i64>(13));
            let mut tasks = read::tasks(&rows)?;
            let more = tasks.len() > query.limit;
            tasks.truncate(query.limit);
            let total = total.transpose()?.unwrap_or(0) as u64;
            Ok(Page { tasks, more, total })
        };
        self.link.query(sql, &parameters, read).await
    }

    /// The index holds a context's tasks in order of id, so this stops at the limit. `IS TRUE`
    /// keeps the planner from the index of all the owner's completed tasks.
    pub(super) async fn read_completed(&self, query: Completed) -> Result<Vec<TaskId>, StoreError> {
        let sql = "
            SELECT id FROM (
                (SELECT id FROM tasks WHERE context_id = $1 AND NOT opens_context
                    AND (owner = $4 AND agent = $5 AND state = $6 AND updated_at <= $7) IS TRUE
                ORDER BY id DESC LIMIT $8)
                UNION ALL
                SELECT id FROM tasks WHERE id BETWEEN $2 AND $3 AND context_id = $1 AND opens_context
                    AND (owner = $4 AND agent = $5 AND state = $6 AND updated_at <= $7) IS TRUE
            ) found ORDER BY id DESC LIMIT $8";
        let (first, last) = openers(&query.context_id);
        let parameters: [&(dyn ToSql + Sync); 8] = [
            &query.context_id.as_bytes(),
            &first,
            &last,
            &query.owner.as_bytes(),
            &query.agent,
            &(TaskState::Completed as i16),
            &query.by.as_micros(),
            &read::number(query.limit),
        ];
        self.link
            .all(sql, &parameters, |row| read::task_id(row, 0))
            .await
    }

    /// An agent that another node has is not gone.
    pub(super) async fn read_unfinished(
        &self,
        except: Vec<String>,
    ) -> Result<Vec<(TaskId, String)>, StoreError> {
        let sql = "
            SELECT t.id, t.agent FROM (
                SELECT DISTINCT owner, agent, state FROM task_counts
                WHERE state <> ALL ($1) AND agent <> ALL ($2)
                    AND NOT EXISTS (SELECT FROM nodes
                        WHERE id <> $3 AND expires_at > now() AND agent = ANY (agents))
            ) g JOIN tasks t USING (owner, agent, state)";
        let (ended, me) = (read::final_states(), self.membership.node().0);
        let read = |row: &Row| Ok((read::task_id(row, 0)?, row.try_get(1)?));
        self.link.all(sql, &[&ended, &except, &me], read).await
    }
}
