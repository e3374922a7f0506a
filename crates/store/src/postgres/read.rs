//! Rows as the engine's types, and the longer reads.

use std::error::Error as StdError;

use crosstie_a2a::{TaskState, Timestamp};
use crosstie_engine::store::{Due, Head, Read, Segment, StoreError, Stored};
use crosstie_engine::{TaskId, audit};
use tokio_postgres::types::{FromSql, FromSqlOwned, Type, accepts};
use tokio_postgres::{Error, Row};

use super::Postgres;
use super::id::Id;

pub(super) const PINS: &str = "SELECT party, body FROM pins";

/// A page ends with the row that takes it past a megabyte. The head comes with each row.
pub(super) const AUDIT: &str = "
    SELECT head.seq, head.hash, page.seq, page.hash, page.record,
        EXISTS (SELECT FROM audit WHERE seq > page.seq)
    FROM audit_head head LEFT JOIN (
        SELECT *, sum(octet_length(record)) OVER (ORDER BY seq) - octet_length(record) AS before
        FROM (SELECT * FROM audit WHERE seq > $1 ORDER BY seq LIMIT 4096) next
    ) page ON page.before <= 1048576
    ORDER BY page.seq";

/// The columns that [`tasks`] reads, of the task `t` with the segments that [`Extent`] asks for as
/// the first three parameters.
macro_rules! select_tasks {
    ($more:literal, $from:expr, $rest:literal) => {
        concat!(
            "SELECT t.id, t.owner, t.agent, t.context_id, t.parent, t.state, t.updated_at,
                 t.version, t.wake_at, s.last_seq, s.conversation,
                 CASE WHEN $2 THEN s.artifacts ELSE '' END,
                 CASE WHEN $3 THEN s.journal ELSE '' END",
            $more,
            " FROM ",
            $from,
            " LEFT JOIN segments s ON s.task = t.id AND s.last_seq > $1 ",
            $rest
        )
    };
}
pub(super) use select_tasks;

/// How much of a log to read.
pub(super) struct Extent {
    pub(super) after: i64,
    pub(super) artifacts: bool,
    pub(super) journal: bool,
}

impl From<Read> for Extent {
    fn from(read: Read) -> Self {
        Self {
            after: match read {
                Read::Head => i64::MAX,
                Read::EventsAfter(seq) => number(seq),
                Read::Conversation | Read::Everything => 0,
            },
            artifacts: matches!(read, Read::EventsAfter(_) | Read::Everything),
            journal: read == Read::Everything,
        }
    }
}

impl Postgres {
    pub(super) async fn read_task(
        &self,
        id: TaskId,
        read: Read,
    ) -> Result<Option<Stored>, StoreError> {
        let sql = select_tasks!(
            "",
            "tasks t",
            "WHERE t.id = $4 ORDER BY s.last_seq, s.version"
        );
        let (it, id) = (Extent::from(read), Id::from(id));
        let read = |rows: Vec<Row>| Ok(tasks(&rows)?.pop());
        self.link
            .query(sql, &[&it.after, &it.artifacts, &it.journal, &id], read)
            .await
    }

    /// The tasks that this node holds, and those of its agents that nobody does. Each node gets
    /// them in another order, so that a dead node's are spread.
    pub(super) async fn read_due(&self, by: Timestamp) -> Result<Due, StoreError> {
        let sql = "
            WITH members AS (SELECT array_agg(id) AS ids FROM nodes)
            SELECT ARRAY(
                SELECT id FROM tasks
                WHERE wake_at <= $1
                    AND (node = $2 OR agent = ANY ($3) AND (node IS NULL OR node <> ALL (ids)))
                ORDER BY random()
            ), ARRAY(
                SELECT DISTINCT s.task FROM signals s LEFT JOIN tasks t ON t.id = s.task
                WHERE t.node = $2 OR (t.node IS NULL OR t.node <> ALL (ids))
                    AND (t.id IS NULL OR t.agent = ANY ($3) OR t.state = ANY ($4))
                    AND (s.node IS NULL OR s.node = $2 OR s.node <> ALL (ids)
                        OR s.sent_at < now() - interval '250 ms')
            ), ARRAY(
                SELECT name FROM lanes WHERE due_at <= $1 AND may_deliver(lanes, $2, $3)
                ORDER BY due_at LIMIT 4096
            ) FROM members";
        let (by, me, agents) = (
            by.as_micros(),
            self.membership.node().0,
            self.membership.agents(),
        );
        let ids = |ids: Vec<Id>| ids.into_iter().map(TaskId::from).collect();
        let read = |row: &Row| {
            let lanes: Vec<Bytes> = row.try_get(2)?;
            Ok(Due {
                awake: ids(row.try_get(0)?),
                signalled: ids(row.try_get(1)?),
                lanes: lanes.into_iter().map(|name| name.0).collect(),
            })
        };
        let mut due = self
            .link
            .all(sql, &[&by, &me, &agents, &final_states()], read)
            .await?;
        Ok(due.pop().unwrap_or_default())
    }
}

pub(super) fn final_states() -> Vec<i16> {
    let states = TaskState::ALL.into_iter().filter(|it| it.is_terminal());
    states.map(|state| state as i16).collect()
}

/// Reads the rows of a [`select_tasks`], in which those of one task are together and in order.
pub(super) fn tasks(rows: &[Row]) -> Result<Vec<Stored>, Error> {
    let mut tasks = Vec::<Stored>::new();
    for row in rows {
        let Some(id) = row.try_get::<_, Option<Id>>(0)?.map(TaskId::from) else {
            continue;
        };
        let mut task = match tasks.pop_if(|last| last.head.id == id) {
            Some(task) => task,
            None => Stored {
                head: head(id, row)?,
                log: Vec::new(),
            },
        };
        if let Some(last_seq) = row.try_get::<_, Option<i64>>(9)? {
            task.log.push(Segment {
                last_seq: last_seq as u64,
                conversation: row.try_get(10)?,
                artifacts: row.try_get(11)?,
                journal: row.try_get(12)?,
            });
        }
        tasks.push(task);
    }
    Ok(tasks)
}

fn head(id: TaskId, row: &Row) -> Result<Head, Error> {
    Ok(Head {
        id,
        owner: row.try_get::<_, Bytes>(1)?.0,
        agent: row.try_get(2)?,
        context_id: row.try_get::<_, Bytes>(3)?.0,
        parent: row.try_get::<_, Option<Id>>(4)?.map(TaskId::from),
        state: row.try_get::<_, State>(5)?.0,
        updated_at: Timestamp::from_micros(row.try_get(6)?),
        version: row.try_get::<_, i64>(7)? as u64,
        wake_at: row
            .try_get::<_, Option<i64>>(8)?
            .map(Timestamp::from_micros),
    })
}

pub(super) fn audit_page(rows: &[Row]) -> Result<audit::Page, Error> {
    let head = |row: &Row, column: usize| {
        Ok::<_, Error>(audit::Head {
            seq: row.try_get::<_, i64>(column)? as u64,
            hash: row.try_get(column + 1)?,
        })
    };
    let mut page = audit::Page::default();
    for row in rows {
        (page.head, page.more) = (head(row, 0)?, row.try_get(5)?);
        if let Some(record) = row.try_get(4)? {
            let head = head(row, 2)?;
            page.rows.push(audit::Row { head, record });
        }
    }
    Ok(page)
}

pub(super) fn number(value: impl TryInto<i64>) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

pub(super) fn task_id(row: &Row, column: usize) -> Result<TaskId, Error> {
    row.try_get::<_, Id>(column).map(TaskId::from)
}

pub(super) fn one<T: FromSqlOwned>(row: &Row) -> Result<T, Error> {
    row.try_get(0)
}

pub(super) fn pair<A: FromSqlOwned, B: FromSqlOwned>(row: &Row) -> Result<(A, B), Error> {
    Ok((row.try_get(0)?, row.try_get(1)?))
}

/// Text that is stored as `bytea`.
pub(super) struct Bytes(pub(super) String);

impl FromSql<'_> for Bytes {
    fn from_sql(_: &Type, raw: &[u8]) -> Result<Self, Box<dyn StdError + Sync + Send>> {
        Ok(Self(str::from_utf8(raw)?.into()))
    }

    accepts!(BYTEA);
}

struct State(TaskState);

impl FromSql<'_> for State {
    fn from_sql(kind: &Type, raw: &[u8]) -> Result<Self, Box<dyn StdError + Sync + Send>> {
        let number = usize::try_from(i16::from_sql(kind, raw)?)?;
        Ok(Self(*TaskState::ALL.get(number).ok_or("no such state")?))
    }

    accepts!(INT2);
}
