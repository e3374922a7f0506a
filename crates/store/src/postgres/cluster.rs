//! What nodes do among themselves. The functions are in cluster.sql.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;
use crosstie_engine::TaskId;
use crosstie_engine::cluster::{Cluster, MailId, News, NodeId};
use crosstie_engine::store::StoreError;
use tokio::sync::mpsc;

use super::id::Id;
use super::link::Link;
use super::membership::Membership;
use super::{Postgres, read};

/// How often a node looks for mail that it has not been told of.
const MAIL_ROUND: Duration = Duration::from_secs(1);

#[async_trait]
impl Cluster for Postgres {
    fn node(&self) -> NodeId {
        self.membership.node()
    }

    fn lease(&self) -> Duration {
        self.membership.lease
    }

    fn is_in_touch(&self) -> bool {
        *self.membership.is_in_touch.borrow()
    }

    fn offer(&self, agents: Vec<String>) {
        *self.membership.agents.lock() = agents;
    }

    fn news(&self) -> Option<mpsc::UnboundedReceiver<News>> {
        self.news.lock().take()
    }

    async fn take(&self, task: TaskId) -> Result<Option<NodeId>, StoreError> {
        let sql = "SELECT holder FROM take($1, $2) holder WHERE holder IS NOT NULL";
        let (me, task) = (self.node().0, Id::from(task));
        let holder = self.link.all(sql, &[&me, &task], read::one).await?.pop();
        Ok(holder.map(NodeId))
    }

    async fn release(&self, task: TaskId) -> Result<(), StoreError> {
        let (me, task) = (self.node().0, Id::from(task));
        self.link
            .any("SELECT FROM release($1, $2)", &[&me, &task])
            .await
            .map(drop)
    }

    async fn watch(&self, tasks: Vec<TaskId>) -> Result<Vec<(TaskId, u64)>, StoreError> {
        let (me, tasks): (_, Vec<_>) = (self.node().0, tasks.into_iter().map(Id::from).collect());
        let sql = "SELECT * FROM watch($1, $2)";
        let found = self
            .link
            .all(sql, &[&me, &tasks], read::pair::<Id, i64>)
            .await?;
        let found = found.into_iter();
        Ok(found.map(|(id, seq)| (id.into(), seq as u64)).collect())
    }

    async fn send(&self, to: NodeId, body: Vec<u8>) -> Result<MailId, StoreError> {
        let sql = "INSERT INTO mail (id, node, body) VALUES ($1, $2, $3)
                   RETURNING skip_the_disk(), tell(node, 'mail')";
        let id: i64 = rand::random();
        self.link.any(sql, &[&id, &to.0, &body]).await?;
        Ok(MailId(id))
    }

    async fn withdraw(&self, mail: MailId) -> Result<bool, StoreError> {
        let sql = "DELETE FROM mail WHERE id = $1 RETURNING id";
        self.link.any(sql, &[&mail.0]).await
    }

    async fn lock(&self, name: String, token: i64) -> Result<bool, StoreError> {
        let sql = "INSERT INTO locks SELECT $1, id, $3 FROM nodes WHERE id = $2
                   ON CONFLICT (name) DO UPDATE SET node = excluded.node, token = excluded.token
                   WHERE locks.token = excluded.token OR NOT is_member(locks.node)
                   RETURNING token";
        let me = self.node().0;
        self.link.any(sql, &[&name.as_bytes(), &me, &token]).await
    }

    async fn unlock(&self, name: String, token: i64) -> Result<(), StoreError> {
        let sql = "DELETE FROM locks WHERE name = $1 AND token = $2";
        self.link
            .any(sql, &[&name.as_bytes(), &token])
            .await
            .map(drop)
    }

    async fn leave(&self) -> Result<(), StoreError> {
        self.membership.has_left.store(true, Ordering::Release);
        let me = vec![self.node().0];
        self.link
            .any("SELECT FROM expel($1)", &[&me])
            .await
            .map(drop)
    }
}

/// Passes on this node's mail, until the store is dropped.
pub(super) async fn collect_mail(link: Link, membership: Arc<Membership>) {
    loop {
        drop(tokio::time::timeout(MAIL_ROUND, membership.has_mail.notified()).await);
        let sql = "DELETE FROM mail WHERE node = $1 RETURNING body";
        let me = membership.node().0;
        // The link reports its own failures, and the next round tries again.
        for body in link.all(sql, &[&me], read::one).await.unwrap_or_default() {
            membership.tell(News::Mail(body));
        }
    }
}
