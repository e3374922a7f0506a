//! The mixed load: callers who each see one job through, and an operator.

mod caller;
mod job;
mod operator;
mod told;

use std::sync::Arc;

use rand::rngs::StdRng;
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinSet;

pub(crate) use self::job::{Job, Kind, Style, With};
pub(crate) use self::operator::{Operator, Unknown};
pub(crate) use self::told::{Seen, Told, digest, outcome};
use crate::rig::Rig;

pub(crate) struct Load {
    rig: Arc<Rig>,
    random: StdRng,
    /// A permit for each job that may be under way.
    window: Arc<Semaphore>,
    jobs: JoinSet<(Job, Told)>,
    /// How many jobs of the mix have begun.
    pub(crate) begun: usize,
}

impl Load {
    pub(crate) fn new(rig: Arc<Rig>, random: StdRng, callers: usize) -> Self {
        Self {
            rig,
            random,
            window: Arc::new(Semaphore::new(callers)),
            jobs: JoinSet::new(),
            begun: 0,
        }
    }

    /// Begins the next job of the mix, as soon as a caller is free.
    pub(crate) async fn begin_next(&mut self) {
        let permit = self.window.clone().acquire_owned().await;
        self.begun += 1;
        let job = Job::random(format!("job-{}", self.begun), &mut self.random);
        self.spawn(job, permit);
    }

    /// Begins a job beside the mix. The receiver is closed when it has ended.
    pub(crate) fn begin(&mut self, job: Job) -> oneshot::Receiver<()> {
        let (running, ended) = oneshot::channel();
        self.spawn(job, running);
        ended
    }

    fn spawn(&mut self, job: Job, held: impl Send + 'static) {
        let rig = self.rig.clone();
        self.jobs.spawn(async move {
            // Boxed, or its memory would be held until the run ends.
            let told = Box::pin(caller::see_through(&rig, &job)).await;
            drop(held);
            (job, told)
        });
    }

    /// Waits for every job.
    pub(crate) async fn finish(self) -> Vec<(Job, Told)> {
        self.jobs.join_all().await
    }
}
