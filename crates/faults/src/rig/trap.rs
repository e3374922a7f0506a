//! Holds a node at a commit boundary of one job, so that a fault can strike exactly there.

use std::collections::HashSet;

use crosstie_engine::TaskId;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::node::{Boundary, Commit, Side};

#[derive(Default)]
pub(crate) struct Trap(Mutex<Option<Armed>>);

type IsWanted = dyn Fn(&(Commit, Side)) -> bool + Send;

struct Armed {
    /// The job's name, which is the context of its first task.
    job: String,
    tasks: HashSet<TaskId>,
    is_wanted: Box<IsWanted>,
    sprung: oneshot::Sender<Sprung>,
}

/// A node that waits at a boundary until this is dropped.
pub(crate) struct Sprung {
    pub(crate) node: usize,
    pub(crate) task: TaskId,
    pub(crate) at: (Commit, Side),
    _release: oneshot::Sender<()>,
}

impl Trap {
    /// Waits for the first boundary in this job's tree of tasks that is wanted.
    pub(crate) fn arm(
        &self,
        job: String,
        is_wanted: impl Fn(&(Commit, Side)) -> bool + Send + 'static,
    ) -> oneshot::Receiver<Sprung> {
        let (sprung, receiver) = oneshot::channel();
        *self.0.lock() = Some(Armed {
            job,
            tasks: HashSet::new(),
            is_wanted: Box::new(is_wanted),
            sprung,
        });
        receiver
    }

    /// Returns when the node may go on.
    pub(super) async fn pass(&self, node: usize, boundary: Boundary) {
        let at = (boundary.commit, boundary.side);
        let armed = self.0.lock().take_if(|armed| {
            let is_of_job = match boundary.parent {
                Some(parent) => armed.tasks.contains(&parent),
                None => boundary.context == armed.job,
            };
            armed.tasks.extend(is_of_job.then_some(boundary.task));
            is_of_job && (armed.is_wanted)(&at)
        });
        if let Some(armed) = armed {
            let (_release, released) = oneshot::channel();
            let task = boundary.task;
            // If nobody waits any more, the node is let go at once.
            drop(armed.sprung.send(Sprung {
                node,
                task,
                at,
                _release,
            }));
            drop(released.await);
        }
    }
}
