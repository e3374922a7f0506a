//! Renewing a node's lease, which also shows whether the database is there.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use crosstie_engine::cluster::{News, NodeId};
use deadpool_postgres::ClientWrapper;
use tokio::time::{Instant, sleep, timeout};

use super::cause;
use super::database::{CONNECTING, Connector, PATIENCE, SILENT};
use super::link::Link;
use super::membership::Membership;

/// How soon the database is tried again once it is gone.
const RETRY: Duration = Duration::from_millis(100);

/// Renews the lease, on a connection of its own that also listens.
pub(super) struct Heart {
    membership: Arc<Membership>,
    connector: Connector,
    links: [Link; 2],
    session: Option<ClientWrapper>,
    last_beat: Instant,
    /// What kept this node from the database may have kept the others too. They get a whole term
    /// to come back.
    spares_others_until: Instant,
}

impl Heart {
    pub(super) fn new(membership: Arc<Membership>, connector: Connector, links: [Link; 2]) -> Self {
        Self {
            membership,
            connector,
            links,
            session: None,
            last_beat: Instant::now(),
            spares_others_until: Instant::now(),
        }
    }

    /// Runs until the store is dropped.
    pub(super) async fn run(mut self) {
        let membership = Arc::clone(&self.membership);
        let every = (membership.lease / 10).min(Duration::from_millis(500));
        loop {
            // One lost connection is no outage, so a failure is first tried again.
            let is_beating = self.session.is_some()
                && matches!(timeout(PATIENCE / 2, self.beat()).await, Ok(Ok(())));
            if !is_beating {
                self.reconnect().await;
            }
            // A node that has a new id listens under it at once.
            if self.session.is_some() {
                sleep(every).await;
            }
        }
    }

    /// Returns once a beat has succeeded on a new connection.
    async fn reconnect(&mut self) {
        let membership = Arc::clone(&self.membership);
        loop {
            self.links.iter().for_each(Link::forget_idle);
            // Callers are not kept waiting for as long as a connection may take.
            let mut beat = pin!(timeout(CONNECTING, self.beat()));
            let beat = match timeout(PATIENCE / 2, &mut beat).await {
                Ok(beat) => beat,
                Err(_) => {
                    membership.lose_touch(SILENT);
                    beat.await
                }
            };
            match beat.unwrap_or_else(|_| Err(SILENT.into())) {
                Ok(()) => return membership.regain_touch(),
                Err(cause) => membership.lose_touch(&cause),
            }
            sleep(RETRY).await;
        }
    }

    async fn beat(&mut self) -> Result<(), String> {
        let membership = Arc::clone(&self.membership);
        let (node, term, began) = (membership.node(), membership.term(), Instant::now());
        let failed = |error| cause(&error);
        let client = match self.session.take() {
            Some(client) => client,
            None => self.listen(node).await.map_err(failed)?,
        };
        if self.last_beat.elapsed() > term / 2 {
            self.spares_others_until = Instant::now() + term;
        }
        let (seconds, agents) = (term.as_secs_f64(), membership.agents());
        let may_expel = self.spares_others_until <= Instant::now();
        let renew = client
            .prepare_cached("SELECT WHERE renew($1, $2, $3, $4)")
            .await;
        let renew = renew.map_err(failed)?;
        let renewed = client
            .query(&renew, &[&node.0, &seconds, &agents, &may_expel])
            .await;
        if !renewed.map_err(failed)?.is_empty() || membership.has_left.load(Ordering::Acquire) {
            membership.renewed(node, began);
            self.session = Some(client);
        } else {
            // The next beat listens under the new id.
            membership.join(&client).await?;
            tracing::warn!(
                "this node was silent for longer than server.lease, so others have taken over its tasks"
            );
            membership.tell(News::Expelled);
        }
        self.last_beat = began;
        Ok(())
    }

    async fn listen(&self, node: NodeId) -> Result<ClientWrapper, tokio_postgres::Error> {
        let membership = Arc::clone(&self.membership);
        let client = self
            .connector
            .session(move |news| membership.hear(news))
            .await?;
        let listen = format!("LISTEN crosstie; LISTEN crosstie_{}", node.0);
        client.batch_execute(&listen).await?;
        self.membership.has_mail.notify_one();
        Ok(client)
    }
}
