use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::jsonrpc::{Request, read_object};
use crate::*;

fn part(json: &str) -> Result<Part, String> {
    serde_json::from_str(json).map_err(|error| error.to_string())
}

#[test]
fn numbers_keep_their_digits() {
    let json = r#"{"data":[7,7.0,2.50,9007199254740993,123456789012345678901234567890,1e400]}"#;
    assert_eq!(serde_json::to_string(&part(json).unwrap()).unwrap(), json);
}

#[test]
fn data_is_kept_on_one_line() {
    let part = part("{\"data\": {\r\n  \"a\": \"b \\n c\"\n}}").unwrap();
    assert_eq!(part.as_data().unwrap().as_str(), r#"{"a": "b \n c"}"#);
}

#[test]
fn a_part_has_exactly_one_payload() {
    assert_eq!(part(r#"{"data":null}"#), Ok(Part::data(Value::Null)));
    assert_eq!(
        part(r#"{"text":"","data":null,"url":null}"#),
        Ok(Part::text(""))
    );
    for wrong in [
        "{}",
        r#"{"text":"a","url":"b"}"#,
        r#"{"kind":"file","file":{}}"#,
    ] {
        assert!(part(wrong).unwrap_err().contains("exactly one of"));
    }
}

#[test]
fn bytes_are_read_in_either_alphabet() {
    for raw in ["+/8=", "-_8"] {
        let part = part(&json!({"raw": raw}).to_string()).unwrap();
        assert_eq!(part.payload, Payload::Raw(vec![0xfb, 0xff].into()));
    }
    assert!(part(r#"{"raw":"?"}"#).unwrap_err().contains("not base64"));
}

#[test]
fn every_spelling_of_protojson_is_read() {
    let json = br#"{"context_id":"c","status":3,"page_size":"10","historyLength":0.0,
        "pageToken":null,"statusTimestampAfter":"2030-01-01T02:00:00+02:00","future":1}"#;
    let request: ListTasksRequest = read_object(json).unwrap();
    let expected = json!({"contextId": "c", "status": "TASK_STATE_COMPLETED", "pageSize": 10,
        "historyLength": 0, "statusTimestampAfter": "2030-01-01T00:00:00.000000Z"});
    assert_eq!(serde_json::to_value(request).unwrap(), expected);
}

#[test]
fn a_wrong_field_is_named() {
    let json = br#"{"message":{"parts":[{"text":"a"},{"text":5}]}}"#;
    let error = read_object::<SendMessageRequest>(json).unwrap_err();
    assert_eq!(error.field.as_deref(), Some("message.parts[1].text"));
}

#[test]
fn a_bad_envelope_gets_the_code_of_json_rpc() {
    for (body, id, code) in [
        ("{", "null", -32700),
        ("", "null", -32700),
        ("[]", "null", -32600),
        (r#"["2.0",1,"GetTask",{}]"#, "null", -32600),
        ("7", "null", -32600),
        (r#"{"jsonrpc":"2.0","method":"GetTask"}"#, "null", -32600),
        (
            r#"{"jsonrpc":"2.0","id":{},"method":"GetTask"}"#,
            "null",
            -32600,
        ),
        (
            r#"{"jsonrpc":"1.0","id":"a","method":"GetTask"}"#,
            r#""a""#,
            -32600,
        ),
        (r#"{"jsonrpc":"2.0","id":4,"method":7}"#, "4", -32600),
    ] {
        let (found, error) = Request::parse(body.as_bytes()).unwrap_err();
        assert_eq!((found.get(), error.kind.code()), (id, code), "{body}");
    }
}

#[test]
fn each_error_kind_is_found_by_its_reason() {
    for code in (-32009..=-32001).chain([-32700, -32600, -32601, -32602, -32603]) {
        let kind = ErrorKind::from_code(code).unwrap();
        assert_eq!(
            (kind.code(), ErrorKind::from_reason(kind.reason())),
            (code, Some(kind))
        );
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        r#"[\[\]{}"\\\n a-cé]{0,6}"#.prop_map(Value::from),
    ];
    leaf.prop_recursive(6, 32, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((r#"[\[{"a]{0,3}"#, inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn nesting_is_measured_exactly(value in any_json(), limit in 0..6_usize) {
        let is_deeper = Json::nests_deeper_than(value.to_string().as_bytes(), limit);
        prop_assert_eq!(is_deeper, depth(&value) > limit);
    }

    #[test]
    fn any_text_is_written_as_serde_json_writes_it(text in "[a é]{0,300}[\"\\\\\n\u{1f}]?[a ]{0,9}") {
        let written = serde_json::to_string(&Part::text(&*text)).unwrap();
        prop_assert_eq!(written, json!({"text": text}).to_string());
    }

    #[test]
    fn layout_does_not_change_data(value in any_json()) {
        let json: Json = format!("{value:#}").parse().unwrap();
        prop_assert!(!json.as_str().contains('\n'));
        prop_assert_eq!(json.parse::<Value>().unwrap(), value);
    }

    #[test]
    fn a_time_survives_being_written(micros in 0..200_000_000_000_000_000_i64) {
        let time = Timestamp::from_micros(micros);
        prop_assert_eq!(time.to_string().parse::<Timestamp>().unwrap(), time);
    }
}
