//! What an engine does as one node among several. On a single server none of it runs.

mod follow;
mod forward;
mod request;

use std::sync::{Arc, Weak};

use crosstie_a2a::Json;
use dashmap::DashMap;
use tokio::sync::{Notify, mpsc, oneshot};

use super::{Command, Shared};
use crate::TaskId;
use crate::cluster::News;

/// What a node keeps about its dealings with the others.
#[derive(Default)]
pub(super) struct Dealings {
    /// The forwarded commands that wait for their answer.
    asked: DashMap<u64, oneshot::Sender<Json>>,
    /// The tasks whose new events are being read, and whether more have come since.
    relayed: DashMap<TaskId, bool>,
    /// Rung when a stream may have come to be about a task that has no driver here.
    topics: Arc<Notify>,
    /// Rung when the sweep should not wait for its next round.
    pub(super) due: Arc<Notify>,
}

impl Shared {
    /// Begins to hear from the other nodes, if there can be any.
    pub(crate) fn join_cluster(self: &Arc<Self>) {
        if let Some(news) = self.store.cluster().and_then(|cluster| cluster.news()) {
            tokio::spawn(hear(Arc::downgrade(self), news));
            let topics = Arc::clone(&self.dealings.topics);
            tokio::spawn(follow::follow(Arc::downgrade(self), topics));
        }
    }

    /// Call it when a task may have come to have a stream here and no driver.
    pub(super) fn follow_if_streamed(&self, task: TaskId) {
        if self.store.cluster().is_some() && self.hub.reached(task).is_some() {
            self.dealings.topics.notify_one();
        }
    }

    /// Tells the cluster which agents this node has now.
    pub(super) fn offer_agents(&self) {
        if let Some(cluster) = self.store.cluster() {
            let edition = self.edition();
            let agents = edition.roster.all().iter();
            cluster.offer(agents.map(|agent| agent.name.clone()).collect());
        }
    }
}

/// Runs until the engine or the store is dropped.
async fn hear(shared: Weak<Shared>, mut all_news: mpsc::UnboundedReceiver<News>) {
    while let Some(news) = all_news.recv().await
        && let Some(shared) = shared.upgrade()
    {
        match news {
            News::Due => shared.dealings.due.notify_one(),
            News::Signal(task) => shared.post(task, Command::Wake),
            News::Events(task) => shared.relay(task),
            News::Mail(mail) => shared.open_mail(mail),
            // Each driver then sees that it began under another id.
            News::Expelled => shared.live.iter().for_each(|mailbox| mailbox.bell.ring()),
        }
    }
}
