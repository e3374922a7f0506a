use crosstie_a2a::Timestamp;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::decision::{Ballot, BallotOutcome, Rule};

fn decision(votes: [&str; 3]) -> Decision {
    let ballot = |vote| Ballot {
        agent: "member".into(),
        value: Some(json!(vote).into()),
        outcome: BallotOutcome::Outvoted,
        reason: String::new(),
        answer: None,
    };
    let decision = Decision {
        task_id: TaskId::from_bytes([1; 16]),
        agents: Vec::new(),
        step: "verdict".into(),
        round: 1,
        rule: Rule::Majority,
        ballots: votes.map(ballot).into(),
        value: None,
        ruling: None,
        at: Timestamp::EPOCH,
    };
    decision.recounted()
}

fn lines(decisions: Vec<Decision>) -> Vec<String> {
    let (mut head, count) = (Head::default(), decisions.len() as u64);
    let rows = decisions.into_iter().map(|decision| {
        let record = Record {
            at: Timestamp::EPOCH,
            task: None,
            event: Event::Decision(decision),
        };
        let record = record.encode();
        head = head.after(&record);
        let head = head.clone();
        Row { head, record }
    });
    rows.map(|row| row.line(row.head.seq == count)).collect()
}

fn sound(count: usize) -> Vec<String> {
    lines(vec![decision(["pay", "pay", "hold"]); count])
}

fn verify(lines: &[String], kept: Option<String>) -> Result<Verified, Fault> {
    let mut verifier = Verifier::new(kept);
    lines.iter().try_for_each(|line| verifier.check(line))?;
    verifier.finish(true)
}

#[test]
fn a_kept_hash_holds_while_the_log_grows_and_not_once_it_is_rewritten() {
    let kept = Some(verify(&sound(2), None).unwrap().head.hash);
    assert_eq!(verify(&sound(5), kept.clone()).unwrap().decisions, 5);
    let rewritten = lines(vec![decision(["pay"; 3]); 5]);
    assert!(verify(&rewritten, None).is_ok());
    assert!(
        verify(&rewritten, kept)
            .unwrap_err()
            .what
            .contains("rewritten")
    );
}

#[test]
fn a_result_that_the_ballots_do_not_give_is_found_in_a_sound_chain() {
    let mut forged = decision(["pay", "hold", "hold"]);
    forged.value = Some(json!("pay").into());
    let fault = verify(&lines(vec![decision(["pay"; 3]), forged]), None).unwrap_err();
    assert_eq!(
        fault.to_string(),
        "record 2: the ballots of `verdict` do not give its result"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_edit_removal_or_move_is_found_at_its_place(row in 0..6_usize, other in 0..6_usize, byte: prop::sample::Index, how in 0..3) {
        let mut log = sound(6);
        let mut place = row;
        match how {
            0 => drop(log.remove(row)),
            1 if row != other => {
                log.swap(row, other);
                place = row.min(other);
            }
            _ => {
                let at = byte.index(log[row].len());
                log[row].replace_range(at..=at, "#");
            }
        }
        prop_assert_eq!(verify(&log, None).unwrap_err().seq, place as u64 + 1);
    }
}
