//! Deleting finished trees of tasks. A tree that has finished stays so, and finding it locks nothing.

use crosstie_a2a::TaskState;
use crosstie_engine::TaskId;
use crosstie_engine::store::{Purge, Purged, StoreError, webhook_place};
use tokio_postgres::Row;

use super::Postgres;
use super::id::Id;

/// How many trees are looked for at once.
const STEP: i64 = 1000;

/// How many tasks one transaction deletes.
const TURN: usize = 200;

/// The tasks of the next trees, children first, and the root that comes after those.
const FIND: &str = "
    WITH RECURSIVE roots AS (
        SELECT id, state, updated_at FROM tasks
        WHERE id BETWEEN $1 AND $2 AND parent IS NULL AND updated_at <= $3
            AND ($4::text IS NULL OR agent = $4)
        ORDER BY id LIMIT $5::bigint + 1
    ), trees (root, depth, id, state, updated_at) AS (
        (SELECT id, 0, * FROM roots ORDER BY 1 LIMIT $5)
        UNION ALL
        SELECT root, depth + 1, child.* FROM trees, LATERAL (
            SELECT id, state, updated_at FROM tasks WHERE parent = trees.id OFFSET 0) child
    ), finished AS (
        SELECT root, max(updated_at) AS ended FROM trees GROUP BY root
        HAVING bool_and(state = ANY ($6) AND updated_at <= $3
            AND NOT EXISTS (SELECT FROM items WHERE task = trees.id AND is_open)
            AND NOT EXISTS (
                SELECT FROM webhooks w JOIN lanes
                    ON name = convert_to(format($7, trees.id), 'UTF8') || w.id
                WHERE task = trees.id))
    ), unmade AS MATERIALIZED (
        -- A child that is yet to be made is only a signal. Its id tells when it was asked for.
        SELECT task, ('x' || left(replace(task::text, '-', ''), 12))::bit(48)::bigint * 1000 AS at
        FROM signals WHERE NOT EXISTS (SELECT FROM tasks WHERE id = task)
    )
    SELECT
        ARRAY(
            SELECT id FROM trees JOIN finished USING (root)
            WHERE NOT EXISTS (SELECT FROM unmade WHERE task > root AND at <= ended)
            ORDER BY root, depth DESC),
        (SELECT id FROM roots ORDER BY id OFFSET $5)";

impl Postgres {
    pub(super) async fn purge_next(&self, purge: Purge) -> Result<Purged, StoreError> {
        let (first, last) = (Id::from(*purge.roots.start()), Id::from(*purge.roots.end()));
        let ended = TaskState::ALL
            .into_iter()
            .filter(|state| state.is_terminal());
        let ended: Vec<_> = ended.map(|state| state as i16).collect();
        let lanes = webhook_place(TaskId::FIRST, "").replace(&TaskId::FIRST.to_string(), "%s");
        let before = purge.before.as_micros();
        let read = |row: &Row| super::read::pair::<Vec<Id>, Option<Id>>(row);
        let mut found = self
            .link
            .all(
                FIND,
                &[&first, &last, &before, &purge.agent, &STEP, &ended, &lanes],
                read,
            )
            .await?;
        let (tasks, next) = found.pop().unwrap_or_default();
        if !purge.is_dry_run {
            for turn in tasks.chunks(TURN) {
                self.link
                    .any("SELECT FROM purge_tasks($1)", &[&turn])
                    .await?;
            }
            if next.is_none() {
                self.link
                    .any("SELECT FROM forget_empty_counts()", &[])
                    .await?;
            }
        }
        Ok(Purged {
            tasks: tasks.len() as u64,
            next: next.map(Into::into),
        })
    }
}
