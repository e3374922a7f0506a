//! Sixteen bytes as PostgreSQL's `uuid`, which it compares faster than `bytea`.

use std::error::Error;

use bytes::BytesMut;
use crosstie_engine::TaskId;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, accepts, to_sql_checked};

type Fault = Box<dyn Error + Sync + Send>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Id(pub(super) [u8; 16]);

impl From<TaskId> for Id {
    fn from(task: TaskId) -> Self {
        Self(*task.as_bytes())
    }
}

impl From<Id> for TaskId {
    fn from(id: Id) -> Self {
        Self::from_bytes(id.0)
    }
}

impl ToSql for Id {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Fault> {
        out.extend_from_slice(&self.0);
        Ok(IsNull::No)
    }

    accepts!(UUID);
    to_sql_checked!();
}

impl FromSql<'_> for Id {
    fn from_sql(_: &Type, raw: &[u8]) -> Result<Self, Fault> {
        Ok(Self(raw.try_into()?))
    }

    accepts!(UUID);
}
