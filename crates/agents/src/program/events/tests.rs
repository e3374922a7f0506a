use crosstie_a2a::Payload;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn read(output: &[u8], piece: usize) -> Vec<Result<Event, String>> {
    let mut lines = Lines::default();
    let mut events = Vec::new();
    for piece in output.chunks(piece) {
        events.extend(lines.push(piece));
    }
    events.extend(lines.finish());
    events
}

fn line_and_event() -> impl Strategy<Value = (String, Event)> {
    (0..6, "(?s).{0,12}", any::<u64>()).prop_map(|(kind, text, number)| {
        let (line, event) = match kind {
            0 => (json!({"status": text}), Event::Status(text)),
            1 => (json!({"text": text}), Event::Part(Part::text(text))),
            2 => {
                let data = json!([text, number]);
                (json!({"data": data}), Event::Part(Part::data(data)))
            }
            3 => {
                let line = json!({"file": {"url": text}});
                (line, Event::Part(Payload::Url(text).into()))
            }
            4 => (json!({"reject": text}), Event::Reject(text)),
            _ => (json!({"fail": text}), Event::Fail(text)),
        };
        (line.to_string(), event)
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn events_are_the_same_however_the_output_is_saved_and_cut(
        written in prop::collection::vec(line_and_event(), 0..8),
        mark in prop::sample::select(vec!["", BOM]),
        between in prop::sample::select(vec!["\n", "\r\n", "\n\n", " \r\n\r\n"]),
        end in prop::sample::select(vec!["", "\n", "\r\n"]),
        piece in 1..200_usize,
    ) {
        let (lines, events): (Vec<_>, Vec<_>) = written.into_iter().unzip();
        let output = format!("{mark}{}{end}", lines.join(between));
        let expected: Vec<_> = events.into_iter().map(Ok).collect();
        prop_assert_eq!(read(output.as_bytes(), piece), expected);
    }

    #[test]
    fn a_line_that_is_cut_short_is_an_error_with_its_number(
        (line, _) in line_and_event(),
        cut: prop::sample::Index,
        before in 0..5_usize,
    ) {
        let mut output = vec![b'\n'; before];
        output.extend(&line.as_bytes()[..=cut.index(line.len() - 1)]);
        let error = read(&output, 7).remove(0).unwrap_err();
        let expected = format!("line {} of", before + 1);
        prop_assert!(error.starts_with(&expected), "{error}");
    }

    #[test]
    fn any_bytes_give_the_same_in_pieces_as_whole(output: Vec<u8>, piece in 1..9_usize) {
        prop_assert_eq!(read(&output, piece), read(&output, usize::MAX));
    }
}

#[test]
fn a_wrong_line_is_explained_and_not_quoted() {
    let cases = [
        ("password=hunter2", "not one JSON object"),
        (r#"["hunter2"]"#, "not one JSON object"),
        (r#"{"text": "a"} {"text": "b"}"#, "not one JSON object"),
        (r#"{"txet": "hunter2"}"#, "`txet`; did you mean `text`?"),
        ("{}", "exactly one of `status`"),
        (r#"{"text": "hunter2", "data": 1}"#, "exactly one of"),
        (r#"{"text": ["hunter2"]}"#, "`text` must be a string"),
        (r#"{"text": "", "state": 1}"#, "`state` goes with `ask`"),
        (r#"{"file": {"raw": "hunter2!"}}"#, "in base64"),
        (r#"{"file": {"text": "hunter2"}}"#, "either `raw`"),
        (r#"{"ask": " "}"#, "the question is empty"),
        ("{\"ask\": \"a\"}\n{\"ask\": \"b\"}", "comes after `ask`"),
    ];
    for (output, expected) in cases {
        let error = read(output.as_bytes(), 3).pop().unwrap().unwrap_err();
        assert!(error.contains(expected), "{output}: {error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn numbers_keep_their_digits() {
    let number = "[1.10, 123456789012345678901234567890]";
    let output = format!("{{\"data\": {number}}}\n{{\"ask\": \"a\", \"state\": {number}}}");
    let number: Json = number.parse().unwrap();
    let expected = [
        Event::Part(Part::data(number.clone())),
        Event::Ask("a".into(), Some(number)),
    ];
    assert_eq!(read(output.as_bytes(), 5), expected.map(Ok));
}
