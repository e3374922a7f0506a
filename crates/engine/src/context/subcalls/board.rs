//! Who waits for which subcall.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::journal::Path;
use crate::subcall::{Reply, Standing, Subcall};
use crate::{Content, Failure};

/// The same subcall within this time, while the first is still awaited, is meant as a second one.
const SIDE_BY_SIDE: Duration = Duration::from_secs(2);

/// The subcalls of one call, by their place. Dropping it tells all who wait that the run is over.
#[derive(Default)]
pub(super) struct Board {
    /// Those whose result nobody has had yet.
    untaken: BTreeMap<Path, Untaken>,
    /// The results that someone may come back for.
    results: BTreeMap<Path, Result<Content, Failure>>,
}

struct Untaken {
    subcall: Subcall,
    replies: Vec<Reply>,
    /// Whether anyone has been told its place.
    is_known: bool,
    since: Instant,
}

impl Untaken {
    /// A client that has timed out need not hang up, so later on only the time can tell.
    fn may_be_given_up(&self) -> bool {
        self.since.elapsed() >= SIDE_BY_SIDE
            || !self.is_known && self.replies.iter().all(Reply::is_closed)
    }
}

impl Board {
    pub(super) fn add(&mut self, place: Path, subcall: Subcall, reply: Reply) {
        let untaken = Untaken {
            subcall,
            replies: vec![reply],
            is_known: false,
            since: Instant::now(),
        };
        self.untaken.insert(place, untaken);
    }

    /// The same subcall, if a person holds it up or has done so. Its asker has likely timed out.
    pub(super) fn retried(
        &self,
        subcall: &Subcall,
        has_waited: impl Fn(&Path) -> bool,
    ) -> Option<Path> {
        let mut same = self.untaken.iter().filter(|(_, it)| it.subcall == *subcall);
        let (place, _) = same.find(|(place, it)| it.may_be_given_up() && has_waited(place))?;
        Some(place.clone())
    }

    pub(super) fn join(&mut self, place: &Path, reply: Reply) {
        if let Some(result) = self.results.get(place) {
            if reply.send(Ok(Standing::Ended(result.clone()))).is_ok() {
                self.untaken.remove(place);
            }
        } else if let Some(untaken) = self.untaken.get_mut(place) {
            untaken.replies.push(reply);
        }
    }

    pub(super) fn tell_running(&mut self) {
        for (place, untaken) in &mut self.untaken {
            for reply in untaken.replies.drain(..) {
                untaken.is_known = true;
                drop(reply.send(Ok(Standing::Running(place.clone()))));
            }
        }
    }

    pub(super) fn end(&mut self, place: &Path, result: Result<Content, Failure>) {
        let Some(untaken) = self.untaken.get_mut(place) else {
            return;
        };
        let (replies, is_known) = (std::mem::take(&mut untaken.replies), untaken.is_known);
        self.results.insert(place.clone(), result);
        for reply in replies {
            self.join(place, reply);
        }
        if !is_known && !self.untaken.contains_key(place) {
            self.results.remove(place);
        }
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        for reply in self
            .untaken
            .values_mut()
            .flat_map(|it| it.replies.drain(..))
        {
            drop(reply.send(Ok(Standing::Over)));
        }
    }
}
