//! The moves that a function must make again before it may do anything new.
//!
//! They come in rounds: some calls made and dropped, and then one result taken. Within a round the
//! order is free, because `select!` polls its branches in a random one.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use crosstie_a2a::Timestamp;

use crate::Failure;
use crate::journal::{Move, Request};

/// How much longer than twice the first time a function may take over a round.
const SLACK: Duration = Duration::from_secs(30);

/// Whether a move is in the journal.
#[derive(Debug, PartialEq)]
pub(super) enum Known<T> {
    Replayed(T),
    New(T),
}

pub(super) struct Replay {
    /// The later rounds, from the result that ends this one.
    ahead: VecDeque<(Move, Timestamp)>,
    /// The calls that this round has yet to make, by number.
    to_make: HashMap<Request, VecDeque<u32>>,
    to_drop: BTreeSet<u32>,
    /// What each call so far was, by number.
    calls: Vec<String>,
    /// When this round began and ended, the first time.
    round: (Timestamp, Timestamp),
}

impl Replay {
    pub(super) fn new(moves: Vec<(Move, Timestamp)>, began: Timestamp) -> Self {
        let mut replay = Self {
            ahead: moves.into(),
            to_make: HashMap::new(),
            to_drop: BTreeSet::new(),
            calls: Vec::new(),
            round: (began, began),
        };
        replay.begin_round(began);
        replay
    }

    fn begin_round(&mut self, began: Timestamp) {
        self.round = (began, began);
        while let Some((next, at)) = self.ahead.pop_front() {
            self.round.1 = at;
            match next {
                Move::Made(request) => {
                    let number = self.number(&request);
                    self.to_make.entry(request).or_default().push_back(number);
                }
                Move::Dropped(number) => drop(self.to_drop.insert(number)),
                Move::Took(_) => return self.ahead.push_front((next, at)),
            }
        }
    }

    fn number(&mut self, request: &Request) -> u32 {
        self.calls.push(request.what.clone());
        self.calls.len() as u32 - 1
    }

    fn is_round_played(&self) -> bool {
        self.to_make.is_empty() && self.to_drop.is_empty()
    }

    pub(super) fn is_over(&self) -> bool {
        self.is_round_played() && self.ahead.is_empty()
    }

    /// Gives a call its number.
    pub(super) fn make(&mut self, request: &Request) -> Result<Known<u32>, Failure> {
        if self.is_over() {
            return Ok(Known::New(self.number(request)));
        }
        let numbers = self.to_make.get_mut(request);
        let Some(number) = numbers.and_then(VecDeque::pop_front) else {
            let what = &request.what;
            let is_similar = self.to_make.keys().any(|owed| owed.what == *what);
            return Err(if is_similar {
                another_path(format!("{what} is not the same as the one in its journal"))
            } else {
                self.diverged(&format!("asks for {what}"))
            });
        };
        if self.to_make[request].is_empty() {
            self.to_make.remove(request);
        }
        Ok(Known::Replayed(number))
    }

    pub(super) fn drop_call(&mut self, number: u32) -> Result<Known<()>, Failure> {
        if self.is_over() {
            Ok(Known::New(()))
        } else if self.to_drop.remove(&number) {
            Ok(Known::Replayed(()))
        } else {
            Err(self.diverged(&format!("drops {}", self.what(number))))
        }
    }

    /// The call whose result is next, once the rest of the round has been played.
    pub(super) fn turn(&self) -> Option<u32> {
        match self.ahead.front() {
            Some((Move::Took(number), _)) if self.is_round_played() => Some(*number),
            _ => None,
        }
    }

    /// Ends the round.
    pub(super) fn take(&mut self) -> Known<()> {
        let Some((_, at)) = self.ahead.pop_front() else {
            return Known::New(());
        };
        self.begin_round(at);
        Known::Replayed(())
    }

    /// For how long the function may wait for something of its own in this round.
    pub(super) fn patience(&self) -> Duration {
        self.round.1.since(self.round.0) * 2 + SLACK
    }

    /// The failure of a function that does something other than its next move.
    pub(super) fn diverged(&self, now: &str) -> Failure {
        let to_make = self.to_make.values().flatten().min();
        let expected = match (to_make, self.to_drop.first(), self.turn()) {
            (Some(number), ..) => self.what(*number).to_owned(),
            (_, Some(number), _) => format!("that it dropped {}", self.what(*number)),
            (.., Some(number)) => format!("that it waited for {}", self.what(number)),
            _ => "nothing more".into(),
        };
        another_path(format!("its journal has {expected}, and it now {now}"))
    }

    pub(super) fn what(&self, number: u32) -> &str {
        self.calls.get(number as usize).map_or("a call", |it| it)
    }
}

fn another_path(how: String) -> Failure {
    Failure::fatal(format!(
        "the agent took another path on replay: {how}. Either its code has changed, or it \
         depends on something, such as the time, that it must read inside a step"
    ))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn request(name: u8) -> Request {
        Request {
            what: format!("call {name}"),
            digest: String::new(),
        }
    }

    fn replay(moves: Vec<Move>) -> Replay {
        let at = Timestamp::from_micros(0);
        Replay::new(moves.into_iter().map(|it| (it, at)).collect(), at)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(4),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_round_replays_in_any_order_and_nothing_else_does(
            rounds in prop::collection::vec(prop::collection::vec(0..4_u8, 1..5), 1..6),
        ) {
            let (mut moves, mut names) = (Vec::new(), Vec::new());
            for round in &rounds {
                moves.extend(round.iter().map(|name| Move::Made(request(*name))));
                moves.push(Move::Took(names.len() as u32));
                names.extend(round);
            }
            let mut replay = replay(moves);
            let mut seen = BTreeSet::new();
            for round in &rounds {
                let first = seen.len() as u32;
                for name in round.iter().rev() {
                    prop_assert_eq!(replay.turn(), None);
                    prop_assert!(replay.make(&request(9)).is_err());
                    let Ok(Known::Replayed(number)) = replay.make(&request(*name)) else {
                        panic!("call {name} is in the journal");
                    };
                    prop_assert!(seen.insert(number) && names.get(number as usize) == Some(name));
                }
                prop_assert!(replay.make(&request(round[0])).is_err());
                prop_assert!(replay.drop_call(first).is_err());
                prop_assert_eq!(replay.turn(), Some(first));
                prop_assert_eq!(replay.take(), Known::Replayed(()));
            }
            prop_assert_eq!(replay.make(&request(0)), Ok(Known::New(names.len() as u32)));
        }
    }

    #[test]
    fn a_round_that_was_slow_may_be_slow_again() {
        let (began, hour) = (Timestamp::from_micros(0), Duration::from_secs(3600));
        let moves = vec![
            (Move::Made(request(0)), began),
            (Move::Dropped(0), began + hour),
        ];
        assert_eq!(Replay::new(moves, began).patience(), 2 * hour + SLACK);
    }
}
