//! Random sequences of transitions, checked against what must hold after each.

use std::collections::BTreeSet;
use std::time::Duration;

use crosstie_a2a::{Json, Message, Part, Role, TaskState, Timestamp};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Machine;
use crate::journal::{Checkpoint, Intent, Opening, Origin, Outcome, Path, Wait};
use crate::signal::{Report, Signal, Start};
use crate::store::{Segment, SignalId, Stored};
use crate::{Caller, Chunk, Content, Effect, Failure, ItemKind, Ruling, TaskId, Verdict};

#[derive(Clone, Debug)]
enum Move {
    Open(Intent, Option<u64>),
    EndCall(usize),
    /// With whether the other side is at work.
    Checkpoint(usize, Option<bool>),
    AskWithin(usize, bool),
    StopScope,
    Message,
    Rule(usize, Verdict),
    Hear(usize, Report),
    Progress,
    Chunk,
    Pass(u64),
    Commit,
    Crash,
    Cancel,
    Finish(bool),
}

fn any_move() -> impl Strategy<Value = Move> {
    let arguments = || Json::from(serde_json::json!({}));
    let call = |effect| Intent::Call {
        callee: "a.b".into(),
        arguments: arguments(),
        effect: Some(effect),
        by: Vec::new(),
    };
    let item = |kind| Intent::Item {
        kind,
        callee: "a.b".into(),
        arguments: arguments(),
        reason: "why".into(),
        by: Vec::new(),
    };
    let child = Intent::Child {
        agent: "child".into(),
        task: TaskId::from_bytes([2; 16]),
    };
    let openings = prop::sample::select(vec![
        Move::Open(call(Effect::Read), None),
        Move::Open(call(Effect::Write), None),
        Move::Open(item(ItemKind::Approval), Some(5)),
        Move::Open(item(ItemKind::UnknownOutcome), None),
        Move::Open(Intent::Question("?".into()), None),
        Move::Open(Intent::Timer, Some(2)),
        Move::Open(child, None),
    ]);
    let wait = |state, id: u32| Wait {
        state,
        id: format!("{state}-{id}"),
        content: "wait".into(),
        ends_at_message: false,
    };
    let reports = prop_oneof![
        any::<u32>().prop_map(move |id| Report::Waiting(Some(wait(TaskState::InputRequired, id)))),
        any::<u32>().prop_map(move |id| Report::Waiting(Some(wait(TaskState::AuthRequired, id)))),
        Just(Report::Waiting(None)),
        any::<bool>().prop_map(|wrote| Report::Ended {
            is_permanent: false,
            is_exposed: false,
            state: TaskState::Failed,
            content: "no".into(),
            wrote
        }),
    ];
    let verdicts = prop::sample::select(vec![Verdict::Approve, Verdict::Deny, Verdict::Retry]);
    prop_oneof![
        30 => openings,
        8 => (0..8_usize).prop_map(Move::EndCall),
        8 => (0..8_usize, any::<Option<bool>>()).prop_map(|(which, it)| Move::Checkpoint(which, it)),
        8 => (0..8_usize, any::<bool>()).prop_map(|(which, it)| Move::AskWithin(which, it)),
        1 => Just(Move::StopScope),
        10 => Just(Move::Message),
        12 => (0..8_usize, verdicts).prop_map(|(which, verdict)| Move::Rule(which, verdict)),
        12 => (0..8_usize, reports).prop_map(|(which, report)| Move::Hear(which, report)),
        5 => Just(Move::Progress),
        5 => Just(Move::Chunk),
        5 => (0..4_u64).prop_map(Move::Pass),
        20 => Just(Move::Commit),
        3 => Just(Move::Crash),
        1 => prop_oneof![Just(Move::Cancel), any::<bool>().prop_map(Move::Finish)],
    ]
}

/// A machine, and what a store would hold of it.
struct World {
    machine: Machine,
    now: Timestamp,
    log: Vec<Segment>,
    inbox: BTreeSet<String>,
    scope: Path,
    places: u32,
}

impl World {
    fn new() -> Self {
        let start = Start {
            agent: "agent".into(),
            context_id: "context".into(),
            origin: Origin {
                caller: Caller::local(),
                definition: None,
                parent: None,
                depth: 0,
                trace: None,
            },
            message: message(),
        };
        let now = Timestamp::from_micros(1);
        let mut world = Self {
            machine: Machine::create(TaskId::from_bytes([1; 16]), start, now),
            now,
            log: Vec::new(),
            inbox: BTreeSet::new(),
            scope: Path::default().child(0),
            places: 0,
        };
        let opening = world.opening(Intent::Scope, Some(12));
        world.machine.open(&world.scope, opening);
        world
    }

    fn opening(&self, intent: Intent, seconds: Option<u64>) -> Opening {
        Opening {
            intent,
            step: None,
            at: self.now,
            deadline: seconds.map(|seconds| self.now + Duration::from_secs(seconds)),
        }
    }

    fn pick(&self, which: usize, is_wanted: fn(&Intent) -> bool) -> Option<Path> {
        let entries = self
            .machine
            .journal
            .entries()
            .filter(|(_, entry)| is_wanted(&entry.opening.intent));
        let paths: Vec<_> = entries.map(|(path, _)| path.clone()).collect();
        paths.get(which % paths.len().max(1)).cloned()
    }

    fn play(&mut self, next: Move) {
        let now = self.now;
        match next {
            Move::Open(intent, seconds) if !self.machine.is_terminal() => {
                self.places += 1;
                let is_in_scope =
                    self.places.is_multiple_of(2) && self.machine.journal.is_open(&self.scope);
                let path = if is_in_scope {
                    self.scope.child(self.places)
                } else {
                    Path::default().child(self.places)
                };
                let opening = self.opening(intent, seconds);
                self.machine.open(&path, opening);
            }
            Move::Open(..) => {}
            Move::EndCall(which) => {
                if let Some(path) = self.pick(which, is_call) {
                    self.machine
                        .close(&path, Outcome::Done("ok".into()), true, now);
                }
            }
            Move::Checkpoint(which, is_at_work) => {
                let checkpoint = is_at_work.map(|is_at_work| Checkpoint {
                    state: serde_json::json!(which).into(),
                    is_at_work,
                });
                if let Some(path) = self.pick(which, is_call) {
                    self.machine.set_checkpoint(&path, checkpoint);
                }
            }
            Move::AskWithin(which, is_errand) => {
                self.places += 1;
                let wait = Wait {
                    state: match is_errand {
                        true => TaskState::AuthRequired,
                        false => TaskState::InputRequired,
                    },
                    id: self.places.to_string(),
                    content: "?".into(),
                    ends_at_message: is_errand,
                };
                if let Some(path) = self.pick(which, is_call) {
                    self.machine.ask_within(&path, wait);
                }
            }
            Move::StopScope => self
                .machine
                .stop(&self.scope, Failure::permanent("no"), now),
            Move::Message => drop(self.machine.receive(message(), now)),
            Move::Rule(which, verdict) => self.rule(which, verdict),
            Move::Hear(which, report) => {
                if let Some(path) =
                    self.pick(which, |intent| matches!(intent, Intent::Child { .. }))
                {
                    self.machine
                        .take_signal(SignalId(0), Signal::Report { path, report }, now);
                }
            }
            Move::Progress => self.machine.progress("busy".into(), now),
            Move::Chunk => self.machine.put_artifact("a", "x".into(), Chunk::Next),
            Move::Pass(seconds) => {
                self.now = now + Duration::from_secs(seconds);
                self.machine.tick(self.now);
            }
            Move::Commit => drop(self.commit()),
            Move::Crash => {
                self.machine = self.commit();
                let open = self.machine.journal.open_from(&Path::default()).into_iter();
                let calls = open.filter(|(_, intent)| is_call(intent));
                let journal = &self.machine.journal;
                let calls = calls.map(|(path, _)| (journal.checkpoint(&path).is_some(), path));
                let calls: Vec<_> = calls.collect();
                self.machine.restart(now);
                for (has_checkpoint, path) in calls {
                    assert_eq!(self.machine.journal.is_open(&path), has_checkpoint);
                }
            }
            Move::Cancel => self.machine.cancel("stop", now),
            Move::Finish(true) => self.machine.finish(Ok(Content::default()), now),
            Move::Finish(false) => self.machine.finish(Err(Failure::fatal("")), now),
        }
    }

    fn rule(&mut self, which: usize, verdict: Verdict) {
        let Some(path) = self.pick(which, |intent| matches!(intent, Intent::Item { .. })) else {
            return;
        };
        let was_open = self.machine.journal.is_open(&path) && !self.machine.is_terminal();
        let ruling = Ruling {
            verdict,
            by: "operator".into(),
            reason: None,
        };
        let is_taken = self.machine.rule(&path, ruling, self.now).is_ok();
        assert!(was_open || !is_taken, "a closed item was ruled on");
    }

    /// Commits, checks what is stored, and gives the machine that a restart would find.
    fn commit(&mut self) -> Machine {
        self.machine.refresh(self.now);
        if let Some(change) = self.machine.take_change(None, self.now) {
            self.log.push(change.segment);
            self.inbox
                .extend(change.items_opened.into_iter().map(|(id, _)| id.0));
            self.inbox
                .retain(|open| change.items_closed.iter().all(|id| id.0 != *open));
        }
        let machine = &self.machine;
        let stored = Stored {
            head: machine.head.clone(),
            log: self.log.clone(),
        };
        let restored = Machine::restore(stored).unwrap();
        assert_eq!(restored.journal, machine.journal);
        assert_eq!(restored.events, machine.events);
        assert_eq!(restored.shown, machine.shown);
        assert_eq!(restored.held, machine.held);

        let open = machine.journal.open_from(&Path::default());
        let count =
            |is_wanted: fn(&Intent) -> bool| open.iter().filter(|(_, it)| is_wanted(it)).count();
        let items = count(|intent| matches!(intent, Intent::Item { .. }));
        let task = machine.snapshot(machine.seq());
        let state = task.status.state;
        assert_eq!(state, machine.head.state);
        assert_eq!(
            self.inbox.len(),
            if state.is_terminal() { 0 } else { items }
        );
        if !state.is_terminal() && count(|intent| matches!(intent, Intent::Question(_))) > 0 {
            assert_eq!(state, TaskState::InputRequired);
        }
        assert!(
            state.is_settled() || items == 0,
            "an item waits unannounced"
        );
        if state.is_settled() && state != TaskState::Completed {
            assert!(
                !task.status.message.unwrap().text().is_empty(),
                "{state} has no reason"
            );
        }
        restored
    }
}

fn is_call(intent: &Intent) -> bool {
    matches!(intent, Intent::Call { .. })
}

fn message() -> Message {
    Message::new(Role::User, vec![Part::text("hello")])
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_history_is_stored_whole_and_no_outcome_changes(moves in prop::collection::vec(any_move(), 0..60)) {
        let mut world = World::new();
        for next in moves {
            let journal = &world.machine.journal;
            let outcomes: Vec<_> = journal.entries().filter_map(|(path, it)| Some((path.clone(), it.closing.clone()?))).collect();
            let last = world.machine.is_terminal().then(|| world.machine.events.clone());
            world.play(next);
            for (path, closing) in outcomes {
                prop_assert_eq!(world.machine.journal.outcome(&path), Some(&closing.outcome));
            }
            prop_assert!(last.is_none_or(|events| events == world.machine.events));
        }
        world.commit();
    }
}

#[test]
fn an_answer_never_goes_to_a_question_that_the_caller_has_not_seen() {
    let mut world = World::new();
    world.play(Move::Open(Intent::Question("first".into()), None));
    world.play(Move::Open(Intent::Question("second".into()), None));
    world.commit();
    assert!(world.machine.receive(message(), world.now).is_ok());
    assert!(world.machine.receive(message(), world.now).is_err());
    world.commit();
    assert!(world.machine.receive(message(), world.now).is_ok());
}
