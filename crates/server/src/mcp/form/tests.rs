use proptest::prelude::*;

use super::*;

fn form(schema: Value) -> Form {
    Form::of(&schema.into()).unwrap()
}

fn data(form: &Form, content: &str) -> String {
    let answer = form.answer(Some(&content.parse().unwrap()), 4).unwrap();
    answer.as_data().unwrap().to_string()
}

#[test]
fn a_form_that_mcp_allows_is_passed_on_as_it_is() {
    let titled = json!([{"const": "a", "title": "A"}]);
    let schema = json!({"type": "object", "required": ["name"], "properties": {
        "name": {"type": "string", "format": "email", "default": "a@example.com"},
        "age": {"type": "integer", "minimum": 0},
        "one": {"type": "string", "oneOf": titled},
        "old": {"type": "string", "enum": ["a"], "enumNames": ["A"]},
        "some": {"type": "array", "items": {"type": "string", "enum": ["a", "b"]}},
        "more": {"type": "array", "items": {"anyOf": titled}},
    }});
    let form = form(schema.clone());
    assert_eq!(form.requested(), schema);
    let filled = r#"{"age":9007199254740993,"name":"[1]"}"#;
    assert_eq!(data(&form, filled), filled);
}

#[test]
fn generated_schemas_become_simple_fields() {
    let form = form(
        json!({"$defs": {"Size": {"enum": ["s", "m"]}}, "properties": {
            "id": {"type": "string", "format": "uuid"},
            "note": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": null},
            "count": {"type": ["integer", "null"]},
            "size": {"$ref": "#/$defs/Size", "title": "Size"},
        }}),
    );
    let expected = json!({
        "id": {"type": "string"},
        "note": {"type": "string"},
        "count": {"type": "integer"},
        "size": {"type": "string", "enum": ["s", "m"], "title": "Size"},
    });
    assert_eq!(form.requested()["properties"], expected);
}

#[test]
fn what_no_field_can_hold_is_typed_as_json() {
    let form = form(json!({"properties": {"to": {"type": "object"}, "me": {"$ref": "#"}}}));
    assert_eq!(form.requested()["properties"]["me"]["type"], "string");
    let filled = r#"{"me":"oops","to":"{\"n\": 7}"}"#;
    assert_eq!(data(&form, filled), r#"{"me":"oops","to":{"n": 7}}"#);
}

#[test]
fn an_answer_that_is_no_object_has_a_field_of_its_own() {
    let number = form(json!({"type": "integer"}));
    assert_eq!(number.requested()["required"], json!(["answer"]));
    assert_eq!(data(&number, r#"{"answer":3}"#), "3");
    assert_eq!(
        data(&form(json!({"type": "array"})), r#"{"answer":"[3]"}"#),
        "[3]"
    );
    assert!(number.answer(None, 4).is_none());
}

#[test]
fn other_data_is_no_schema() {
    for data in [
        json!({"type": "invoice"}),
        json!([1]),
        json!("string"),
        json!({}),
    ] {
        assert!(Form::of(&data.into()).is_none());
    }
}

#[test]
fn json_inside_a_field_keeps_to_the_limit_on_depth() {
    let list = form(json!({"type": "array"}));
    assert_eq!(data(&list, r#"{"answer":"[[[[[]]]]]"}"#), r#""[[[[[]]]]]""#);
}

#[test]
fn many_references_to_a_large_schema_do_not_multiply_it() {
    let names = || (0..2000).map(|n| n.to_string());
    let fields = Map::from_iter(names().map(|name| (name, json!({"$ref": "#/$defs/all"}))));
    let schema = json!({"properties": fields, "$defs": {"all": {"enum": Vec::from_iter(names())}}});
    let size = schema.to_string().len();
    assert!(form(schema).requested().to_string().len() < 4 * size);
}

/// JSON made of the words that schemas are made of, in any arrangement.
fn schema_like() -> impl Strategy<Value = Value> {
    let words = [
        "object", "array", "string", "integer", "null", "date", "#", "#/items",
    ];
    let keywords = [
        "type",
        "properties",
        "items",
        "enum",
        "anyOf",
        "oneOf",
        "const",
        "title",
        "$ref",
        "format",
    ];
    let word = prop::sample::select(words.to_vec()).prop_map(Value::from);
    let leaf = prop_oneof![4 => word, 1 => Just(Value::Null), 1 => Just(json!(7))];
    leaf.prop_recursive(4, 40, 4, move |inner| {
        let keyword = prop::sample::select(keywords.to_vec());
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            3 => prop::collection::vec((keyword, inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_schema_gives_a_flat_form_that_takes_an_answer(field in schema_like(), value in schema_like()) {
        let form = form(json!({"items": field, "properties": {"a": field}}));
        let requested = &form.requested()["properties"]["a"];
        let kind = requested["type"].as_str().unwrap();
        prop_assert!(TYPES.contains(&kind) && kind != "object");
        let items = &requested["items"];
        prop_assert!(kind != "array" || items["enum"].is_array() || items["anyOf"].is_array());
        let filled = json!({ "a": value }).into();
        prop_assert!(form.answer(Some(&filled), 64).is_some());
    }
}
