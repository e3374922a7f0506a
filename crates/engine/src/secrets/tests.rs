use proptest::prelude::*;
use serde_json::json;

use super::*;

#[test]
fn a_secret_is_masked_as_text_as_json_and_in_a_url() {
    add("pä/ss \"wörd\"");
    for spelling in [
        "pä/ss \"wörd\"",
        r#"pä\/ss \"wörd\""#,
        r#"p\u00e4/ss \"w\u00f6rd\""#,
        "p%C3%A4%2Fss+%22w%C3%B6rd%22",
    ] {
        assert_eq!(masked(format!("<{spelling}>")), "<[secret]>");
    }
    let mut parts = [Part::data(json!({"key": "is pä/ss \"wörd\"", "n": 7}))];
    assert!(are_in_parts(&parts));
    mask_parts(&mut parts);
    assert_eq!(parts, [Part::data(json!({"key": "is [secret]", "n": 7}))]);
}

#[test]
fn a_short_value_is_not_looked_for() {
    add("test");
    assert_eq!(masked("the latest test".into()), "the latest test");
}

#[test]
fn tokens_that_have_lapsed_are_forgotten_and_keys_are_not() {
    let (mut index, at) = (Index::default(), Timestamp::from_micros);
    index.insert(b"the-one-key", None, at(0));
    index.insert(b"the-one-key", Some(at(1)), at(0));
    for time in 0..200 {
        index.insert(
            format!("token-{time:04}").as_bytes(),
            Some(at(time + 5)),
            at(time),
        );
    }
    assert_eq!(
        index.find(b"the-one-key token-0000 token-0199"),
        [0..11, 23..33]
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn exactly_the_bytes_of_secrets_are_found(
        secrets in prop::collection::vec("[ab]{8,11}", 0..40),
        text in "[ab]{0,200}",
    ) {
        let mut index = Index::default();
        let mut covered = vec![false; text.len()];
        for secret in &secrets {
            index.insert(secret.as_bytes(), None, Timestamp::EPOCH);
            for start in (0..text.len()).filter(|start| text[*start..].starts_with(secret)) {
                covered[start..start + secret.len()].fill(true);
            }
        }
        let found: Vec<_> = index.find(text.as_bytes()).into_iter().flatten().collect();
        let expected: Vec<_> = (0..text.len()).filter(|at| covered[*at]).collect();
        prop_assert_eq!(found, expected);
    }
}
