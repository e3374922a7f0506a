//! The faults, and how each is injected.

use std::collections::HashSet;
use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use crosstie_a2a::Timestamp;
use crosstie_engine::TaskReport;
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rustix::process::Signal;
use serde::Serialize;
use tokio::sync::oneshot;
use tokio::time::sleep;

use crate::load::{Job, Kind, Load, Style};
use crate::node::{Commit, Side};
use crate::report::Breach;
use crate::rig::{Postgres, Rig, Sprung};
use crate::tool::DEATHS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Fault {
    /// `kill -9` just before or after a commit; a run goes through all of them
    Boundary,
    /// `kill -9` at a random moment
    Kill,
    /// SIGSTOP for longer than the lease
    Pause,
    /// PostgreSQL stops, in good order or as in a crash, and starts again
    Database,
    /// The database's files cannot be written
    Disk,
    /// The MCP server is killed in a call, before or after its effect
    Tool,
}

impl Fault {
    /// Its share of a run. The slow ones are rare.
    fn share(self) -> usize {
        match self {
            Self::Boundary => 40,
            Self::Kill => 35,
            Self::Tool => 17,
            Self::Pause => 4,
            Self::Database | Self::Disk => 2,
        }
    }

    /// At least `count` faults in a random order, each of these kinds among them.
    pub(crate) fn deck(kinds: &[Self], count: usize, random: &mut StdRng) -> Vec<Self> {
        let total: usize = kinds.iter().map(|kind| kind.share()).sum();
        let times = |kind: &Self| vec![*kind; (count * kind.share()).div_ceil(total)];
        let mut deck: Vec<_> = kinds.iter().flat_map(times).collect();
        deck.shuffle(random);
        deck
    }
}

/// Injects one fault at a time, and mends it before the next.
pub(crate) struct Injector {
    rig: Arc<Rig>,
    random: StdRng,
    victims: usize,
    pauses: u64,
    /// The place in [`Kind::MIX`] of the kind whose boundaries are being gone through. It counts
    /// on past the end, for further rounds.
    turn: usize,
    /// The boundaries of that kind at which there has been a crash.
    crashed_at: HashSet<(Commit, Side)>,
    /// How many boundaries the first round has found.
    pub(crate) boundaries: usize,
}

impl Injector {
    pub(crate) fn new(rig: Arc<Rig>, random: StdRng) -> Self {
        Self {
            rig,
            random,
            victims: 0,
            pauses: 0,
            turn: 0,
            crashed_at: HashSet::new(),
            boundaries: 0,
        }
    }

    /// Whether there has been a crash at every boundary of every kind of job.
    pub(crate) fn has_been_round(&self) -> bool {
        self.turn >= Kind::MIX.len()
    }

    pub(crate) async fn inject(&mut self, fault: Fault, load: &mut Load) -> anyhow::Result<()> {
        let rig = self.rig.clone();
        rig.fleet.check_alive().await?;
        sleep(Duration::from_micros(self.random.random_range(..20_000))).await;
        match (fault, &rig.postgres) {
            (Fault::Boundary, _) => self.crash_at_next_boundary(load).await,
            (Fault::Kill, _) => {
                let node = self.random.random_range(..rig.fleet.size());
                rig.fleet.restart(node).await
            }
            (Fault::Pause, _) => self.past_the_lease(async |it| it.pause(load).await).await,
            (Fault::Tool, _) => self.kill_tool(load).await,
            (Fault::Disk, None) => self.fill_disk(load).await,
            (Fault::Disk | Fault::Database, Some(postgres)) => {
                self.past_the_lease(async |it| it.stop_database(fault, postgres, load).await)
                    .await
            }
            (Fault::Database, None) => anyhow::bail!("that fault needs `--store postgres`"),
        }
    }

    fn victim(&mut self, kind: Kind, style: Style) -> Job {
        self.victims += 1;
        Job {
            name: format!("victim-{}", self.victims),
            kind,
            style,
            has_webhook: kind == Kind::Steps,
            is_watched: true,
        }
    }

    /// Begins a job, and holds its node at the first boundary that is wanted, if it has one.
    async fn catch(
        &self,
        job: Job,
        load: &mut Load,
        is_wanted: impl Fn(&(Commit, Side)) -> bool + Send + 'static,
    ) -> Option<Sprung> {
        let mut sprung = self.rig.outside.trap.arm(job.name.clone(), is_wanted);
        let ended = load.begin(job);
        tokio::select! {
            sprung = &mut sprung => sprung.ok(),
            () = trailing(ended) => sprung.try_recv().ok(),
        }
    }

    /// A kind's turn ends when a job of it meets no boundary that has not had its crash.
    async fn crash_at_next_boundary(&mut self, load: &mut Load) -> anyhow::Result<()> {
        use Style::{Blocking, Polling, Resubscribing, Resuming};
        loop {
            let (round, place) = (self.turn / Kind::MIX.len(), self.turn % Kind::MIX.len());
            let style = [Resuming, Blocking, Resubscribing, Polling][round % 4];
            let (job, done) = (
                self.victim(Kind::MIX[place].0, style),
                self.crashed_at.clone(),
            );
            if let Some(sprung) = self.catch(job, load, move |at| !done.contains(at)).await {
                self.crashed_at.insert(sprung.at.clone());
                self.boundaries += usize::from(round == 0);
                return self.rig.fleet.restart(sprung.node).await;
            }
            ensure!(!self.crashed_at.is_empty(), "no node reported a commit");
            self.crashed_at.clear();
            self.turn += 1;
        }
    }

    /// Runs a fault after which a node may be alive that has lost its tasks.
    async fn past_the_lease(
        &mut self,
        fault: impl AsyncFnOnce(&mut Self) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let rig = self.rig.clone();
        let be_unsure_for = |time| {
            if rig.postgres.is_some() {
                rig.operator.be_unsure_until(Timestamp::now() + time);
            }
        };
        be_unsure_for(rig.patience * 2);
        fault(self).await?;
        be_unsure_for(rig.lease * 2);
        Ok(())
    }

    /// Pauses a node next to the commit of an intent, where waking up can do the most harm.
    async fn pause(&mut self, load: &mut Load) -> anyhow::Result<()> {
        let side = [Side::Before, Side::After][(self.pauses % 2) as usize];
        let first = 2 + self.pauses / 2 % 2;
        self.pauses += 1;
        let is_wanted = move |at: &(Commit, Side)| {
            at.1 == side && matches!(at.0, Commit::Change(_, version) if version == first)
        };
        let (job, rig) = (self.victim(Kind::Steps, Style::Resuming), self.rig.clone());
        let sprung = self.catch(job, load, is_wanted).await;
        let (node, task) = sprung
            .as_ref()
            .map_or((0, None), |it| (it.node, Some(it.task)));
        rig.fleet.pause(node).await?;
        drop(sprung);
        sleep(rig.lease.mul_f64(1.25)).await;
        if let Some(task) = task.filter(|_| rig.fleet.size() > 1) {
            let path = format!("tasks/{task}");
            let has_gone_on = async || {
                let report = rig.client.admin::<TaskReport>(&path, None).await;
                report.is_ok_and(|report| report.summary.state.is_settled())
            };
            if !rig.eventually(has_gone_on).await {
                let what = format!("no node took task {task} over from one that was paused");
                rig.findings.add(Breach::Stuck.because(what));
            }
        }
        rig.fleet.resume(node).await
    }

    async fn kill_tool(&mut self, load: &mut Load) -> anyhow::Result<()> {
        let death = DEATHS[self.random.random_range(..DEATHS.len())];
        let death = self.rig.folder.join(death);
        File::create(&death)?;
        // The load may have no call left to make.
        drop(load.begin(self.victim(Kind::Steps, Style::Blocking)));
        let has_died = self.rig.eventually(async || !death.exists()).await;
        ensure!(has_died, "no call reached the tool");
        Ok(())
    }

    async fn fill_disk(&mut self, load: &mut Load) -> anyhow::Result<()> {
        let rig = self.rig.clone();
        // First somewhere in the write-ahead log, so that a write may be cut in two.
        let room = self.random.random_range(..4_000_000);
        rig.fleet.limit_files(0, Some(room)).await?;
        sleep(Duration::from_millis(100)).await;
        rig.fleet.limit_files(0, Some(0)).await?;
        self.expect_refusal(load).await;
        rig.fleet.limit_files(0, None).await
    }

    async fn stop_database(
        &mut self,
        fault: Fault,
        postgres: &Postgres,
        load: &mut Load,
    ) -> anyhow::Result<()> {
        match (fault, self.random.random()) {
            (Fault::Disk, _) => postgres.fill_disk().await?,
            (_, true) => postgres.stop(Signal::INT).await?,
            (_, false) => postgres.stop(Signal::QUIT).await?,
        }
        self.expect_refusal(load).await;
        postgres.stop(Signal::QUIT).await?;
        postgres.start().await
    }

    /// Waits until a caller has been told to try again, and then for up to a lease.
    async fn expect_refusal(&mut self, load: &mut Load) {
        let before = self.rig.client.refusals();
        drop(load.begin(self.victim(Kind::Echo, Style::Blocking)));
        let is_refused = async || self.rig.client.refusals() > before;
        if !self.rig.eventually(is_refused).await {
            let what = "no caller got an error while the store could not be written";
            self.rig.findings.add(Breach::Stuck.because(what));
        }
        sleep(self.rig.lease.mul_f64(self.random.random())).await;
    }
}

/// Waits for a job's end, and for the commits that come after its caller has heard of that.
async fn trailing(ended: oneshot::Receiver<()>) {
    drop(ended.await);
    sleep(Duration::from_millis(250)).await;
}
