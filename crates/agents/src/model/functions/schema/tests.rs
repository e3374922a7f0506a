use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn offered(schema: Value) -> Value {
    parameters(schema.as_object().unwrap()).0
}

#[test]
fn a_recursive_definition_shows_its_fields_and_ends() {
    let schema = offered(json!({
        "properties": {"tree": {"$ref": "#/$defs/a%20node", "description": "The top"}},
        "$defs": {"a node": {"type": "object", "properties": {
            "$ref": {"type": "string"},
            "children": {"type": "array", "items": {"$ref": "#/$defs/a%20node"}},
        }}},
    }));
    let tree = &schema["properties"]["tree"];
    assert_eq!(tree["description"], "The top");
    let child = &tree["properties"]["children"]["items"];
    assert_eq!(child["properties"]["$ref"], json!({"type": "string"}));
    assert_eq!(
        child["properties"]["children"]["items"],
        json!({"type": "object", "description": "It has the same form as `tree`."})
    );
}

#[test]
fn alternatives_at_the_top_become_one_object() {
    let schema = offered(json!({
        "allOf": [{"properties": {"id": {"type": "integer"}}, "required": ["id"]}],
        "oneOf": [
            {"properties": {"by": {"const": "mail"}, "to": {}}, "required": ["by", "to"]},
            {"properties": {"by": {"const": "fax"}, "number": true}, "required": ["by"]},
        ],
    }));
    let expected = json!({
        "type": "object",
        "required": ["id"],
        "description": r#"Give one of these sets of fields: (by = "mail", to) or (by = "fax")."#,
        "properties": {
            "id": {"type": "integer"},
            "by": {"anyOf": [{"const": "mail"}, {"const": "fax"}]},
            "to": {},
            "number": {},
        },
    });
    assert_eq!(schema, expected);
}

#[test]
fn older_drafts_are_put_in_todays_words() {
    let schema = offered(json!({
        "$schema": "http://json-schema.org/draft-04/schema#",
        "properties": {
            "pair": {"type": "array", "items": [{"type": "string"}], "required": true},
            "size": {"minimum": 0, "exclusiveMinimum": true, "default": {"$ref": 1}},
        },
    }));
    let expected = json!({"type": "object", "properties": {
        "pair": {"type": "array", "prefixItems": [{"type": "string"}], "items": {}},
        "size": {"minimum": 0, "exclusiveMinimum": 0, "default": {"$ref": 1}},
    }});
    assert_eq!(schema, expected);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_web_of_references_stays_small_and_loses_no_field(
        links in prop::collection::vec(prop::collection::vec(0..10_usize, 0..6), 10),
    ) {
        let definitions = links.iter().enumerate().map(|(from, links)| {
            // Each leads to the next, so that all can be reached.
            let next = (from + 1) % 10;
            let fields = links.iter().chain([&next]).enumerate().map(|(index, to)| {
                (format!("f{from}_{index}"), json!({"$ref": format!("#/$defs/{to}")}))
            });
            (from.to_string(), json!({"properties": Object::from_iter(fields)}))
        });
        let schema = json!({"$ref": "#/$defs/0", "$defs": Object::from_iter(definitions)});
        let text = offered(schema).to_string();
        prop_assert!(!text.contains("$ref") && text.len() < 1 << 20, "{} bytes", text.len());
        prop_assert!(serde_json::from_str::<Value>(&text).is_ok());
        for (from, links) in links.iter().enumerate() {
            for index in 0..=links.len() {
                let field = format!("\"f{from}_{index}\"");
                prop_assert!(text.contains(&field), "{field} is lost");
            }
        }
    }
}
