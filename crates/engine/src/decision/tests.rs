use proptest::prelude::*;

use super::BallotOutcome::{Chosen, Error, FailedCheck, Outvoted, Timeout};
use super::value::Meaning;
use super::*;

/// Each row is one value, written in several ways.
const VALUES: [&[&str]; 8] = [
    &["1", "1.0", "10e-1", "0.1E+1"],
    &["0", "-0", "0.00", "0e9"],
    &["-1", "-1.00"],
    &["9007199254740992", "9007199254740992.0"],
    &["9007199254740993", "9007199254740993.0"],
    &[r#""1""#, r#""\u0031""#],
    &[r#"{"a":100,"b":[2,3]}"#, r#"{ "b": [2.0, 3], "a": 1e2 }"#],
    &[r#"{"a":100,"b":[3,2]}"#],
];

fn json(text: &str) -> Json {
    text.parse().unwrap()
}

fn ballot(member: usize, value: &str, outcome: BallotOutcome) -> Ballot {
    let is_out = outcome != Outvoted;
    Ballot {
        agent: format!("m{member}"),
        value: Some(json(value)),
        outcome,
        reason: if is_out { "it is out" } else { "" }.into(),
        answer: Some(format!("the answer of m{member}").into()),
    }
}

/// Counts ballots with these values. `!` is one that timed out.
fn winner(rule: Rule, values: &str) -> Option<String> {
    let ballots = values.split(' ').enumerate().map(|(member, it)| match it {
        "!" => ballot(member, "1", Timeout),
        value => ballot(member, value, Outvoted),
    });
    count(rule, &mut ballots.collect::<Vec<_>>()).map(|value| value.to_string())
}

#[test]
fn values_agree_by_meaning_and_no_number_is_rounded() {
    let all = || {
        (0..)
            .zip(VALUES)
            .flat_map(|(row, it)| it.iter().map(move |it| (row, it)))
    };
    for (row, one) in all() {
        for (other_row, other) in all() {
            let agree = Meaning::of(&json(one)) == Meaning::of(&json(other));
            assert_eq!(agree, row == other_row, "{one} and {other}");
        }
    }
}

#[test]
fn only_nulls_are_void() {
    for void in ["null", "[null]", r#"{"a":null,"b":[null]}"#] {
        assert!(is_void(&json(void)), "{void}");
    }
    for value in ["false", "0", "[]", "{}", r#""""#, r#"{"a":null,"b":0}"#] {
        assert!(!is_void(&json(value)), "{value}");
    }
}

#[test]
fn each_rule_picks_its_winner() {
    for (rule, values, expected) in [
        (Rule::Majority, "1 2 1", Some("1")),
        (Rule::Majority, "1 1 2 2", None),
        (Rule::Majority, "1 1 2 3", None),
        (Rule::Majority, "1 ! !", None),
        (Rule::Quorum(2), "3 1 1 2", Some("1")),
        (Rule::Quorum(2), "1 1 1 2 2", None),
        (Rule::Quorum(2), "1 ! !", None),
        (Rule::Unanimous, "1 1.0 1", Some("1")),
        (Rule::Unanimous, "1 1 !", None),
        (Rule::Priority, "! 2 1 1", Some("2")),
        (Rule::Priority, "! !", None),
    ] {
        assert_eq!(
            winner(rule, values).as_deref(),
            expected,
            "{rule}: {values}"
        );
    }
}

fn ballots() -> impl Strategy<Value = Vec<Ballot>> {
    let outcome = prop_oneof![
        4 => Just(Outvoted),
        1 => prop::sample::select(vec![FailedCheck, Error, Timeout]),
    ];
    let row = prop_oneof![0..2_usize, 0..VALUES.len()];
    prop::collection::vec((row, 0..4_usize, outcome), 1..8).prop_map(|members| {
        let members = members.into_iter().enumerate();
        let cast = members.map(|(member, (row, way, outcome))| {
            ballot(member, VALUES[row][way % VALUES[row].len()], outcome)
        });
        cast.collect()
    })
}

fn rule_by_numbers() -> impl Strategy<Value = Rule> {
    prop_oneof![
        Just(Rule::Majority),
        Just(Rule::Unanimous),
        (1..5_usize).prop_map(Rule::Quorum),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(5),
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_order_of_the_ballots_changes_nothing(
        rule in rule_by_numbers(),
        (mut listed, mut shuffled) in ballots()
            .prop_flat_map(|it| (Just(it.clone()), Just(it).prop_shuffle())),
    ) {
        let (one, other) = (count(rule, &mut listed), count(rule, &mut shuffled));
        prop_assert_eq!(one.as_ref().map(Meaning::of), other.as_ref().map(Meaning::of));
        shuffled.sort_by(|a, b| a.agent.cmp(&b.agent));
        prop_assert_eq!(listed, shuffled);
    }

    #[test]
    fn no_ballot_is_lost_and_a_stored_decision_counts_the_same(
        rule in prop_oneof![rule_by_numbers(), Just(Rule::Priority)],
        cast in ballots(),
        verdict in prop::option::of(prop::sample::select(vec![
            Verdict::Deny,
            Verdict::Settle(json("1.00")),
            Verdict::Settle(json("null")),
        ])),
    ) {
        let decision = Decision {
            task_id: TaskId::generate(),
            agents: Vec::new(),
            step: "vote".into(),
            round: 1,
            rule,
            ballots: cast.clone(),
            value: None,
            ruling: verdict.map(|verdict| Ruling { verdict, by: "operator".into(), reason: None }),
            at: Timestamp::from_micros(1),
        }
        .recounted();
        let won = decision.value.as_ref().map(Meaning::of);
        prop_assert_eq!(decision.ballots.len(), cast.len());
        for (after, before) in decision.ballots.iter().zip(&cast) {
            prop_assert_eq!(
                (&after.agent, &after.value, &after.answer),
                (&before.agent, &before.value, &before.answer)
            );
            prop_assert_eq!(after.reason.is_empty(), after.outcome == Chosen);
            match before.vote().map(Meaning::of) {
                None => prop_assert_eq!(after, before),
                vote => prop_assert_eq!(after.outcome == Chosen, vote == won),
            }
        }
        let stored = serde_json::to_string(&decision).unwrap();
        let stored: Decision = serde_json::from_str(&stored).unwrap();
        prop_assert_eq!(stored.recounted(), decision);
    }
}
