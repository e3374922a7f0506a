//! A question's JSON Schema as a form, which MCP wants flat and of simple fields.
//!
//! A form only has to let a fitting answer through. Whoever asked checks it against the whole schema.

use std::collections::BTreeMap;

use crosstie_a2a::{Json, Part};
use serde_json::{Map, Value, json};

/// The one field of a form whose answer is not an object.
const ANSWER: &str = "answer";

const TYPES: [&str; 6] = ["object", "array", "string", "number", "integer", "boolean"];
const FORMATS: [&str; 4] = ["email", "uri", "date", "date-time"];

/// How an answer is asked for. The default takes any text.
#[derive(Default)]
pub(super) struct Form {
    pub(super) schema: Option<Value>,
}

impl Form {
    /// The form of a question's first data part, if that is a schema.
    pub(super) fn of(data: &Json) -> Option<Self> {
        let schema: Value = data.parse().ok()?;
        let is_type = |name: &Value| name.as_str().is_some_and(|name| TYPES.contains(&name));
        let is_schema = match &schema["type"] {
            Value::Null => {
                let lists = ["enum", "oneOf", "anyOf", "allOf"];
                lists.iter().any(|keyword| schema[keyword].is_array())
                    || ["$schema", "$ref"]
                        .iter()
                        .any(|keyword| schema[keyword].is_string())
                    || schema["properties"].is_object()
            }
            Value::Array(names) => names.iter().any(is_type),
            name => is_type(name),
        };
        let schema = Some(schema);
        is_schema.then_some(Self { schema })
    }

    /// The `requestedSchema`.
    pub(super) fn requested(&self) -> Value {
        let any_text = json!({"type": "string", "title": "Answer"});
        let schema = self.schema.as_ref().unwrap_or(&any_text);
        let field = |of| simple(of, schema).unwrap_or_else(|| as_json_text(of));
        let Some(properties) = schema["properties"].as_object() else {
            let properties = json!({ ANSWER: field(schema) });
            return json!({"type": "object", "properties": properties, "required": [ANSWER]});
        };
        let fields = properties
            .iter()
            .map(|(name, it)| (name.clone(), field(it)));
        let mut form = json!({"type": "object", "properties": Map::from_iter(fields)});
        if let Some(required) = schema.get("required") {
            form["required"] = required.clone();
        }
        form
    }

    /// The answer that a filled form stands for, unless it is empty where it must not be.
    pub(super) fn answer(&self, content: Option<&Json>) -> Option<Part> {
        let fields = content.and_then(|content| content.parse().ok());
        let mut fields: BTreeMap<String, Json> = fields.unwrap_or_default();
        let Some(schema) = &self.schema else {
            let answer = fields.remove(ANSWER)?;
            let text = answer.parse().unwrap_or_else(|_| answer.to_string());
            return Some(Part::text(text));
        };
        let Some(properties) = schema["properties"].as_object() else {
            let answer = fields.remove(ANSWER)?;
            return Some(Part::data(read(answer, schema, schema)));
        };
        for (name, value) in &mut fields {
            if let Some(property) = properties.get(name) {
                *value = read(value.clone(), property, schema);
            }
        }
        Json::new(&fields).ok().map(Part::data)
    }
}

/// The value of a field. Text that should have been JSON and is not stays text, to be refused.
fn read(value: Json, field: &Value, root: &Value) -> Json {
    let text = value.parse::<String>().ok();
    let text = text.filter(|_| simple(field, root).is_none());
    let spelled = text.filter(|text| !Json::nests_deeper_than(text.as_bytes(), DEEPEST));
    spelled.and_then(|text| text.parse().ok()).unwrap_or(value)
}

/// JSON inside a string has not passed the request's limit. This is that limit's default.
const DEEPEST: usize = 64;

fn as_json_text(schema: &Value) -> Value {
    let mut field = json!({"type": "string", "description": format!("JSON that fits {schema}")});
    if let Some(title) = schema["title"].as_str() {
        field["title"] = title.into();
    }
    field
}

/// A schema as one of MCP's kinds of field, if it is one.
fn simple(schema: &Value, root: &Value) -> Option<Value> {
    let mut field = unwrapped(schema, root)?;
    let is_strings =
        |list: &Value| (list.as_array()).is_some_and(|it| it.iter().all(Value::is_string));
    let is_titled = |list: &Value| {
        let has_title = |it: &Value| it["const"].is_string() && it["title"].is_string();
        list.as_array().is_some_and(|it| it.iter().all(has_title))
    };
    if field["type"].is_null() && (is_strings(&field["enum"]) || is_titled(&field["oneOf"])) {
        field["type"] = "string".into();
    }
    match field["type"].as_str()? {
        "string" | "number" | "integer" | "boolean" => {}
        "array" if is_strings(&field["items"]["enum"]) => field["items"]["type"] = "string".into(),
        "array" if is_titled(&field["items"]["anyOf"]) => {}
        _ => return None,
    }
    // Clients refuse a whole form for one of these.
    field
        .as_object_mut()?
        .retain(|keyword, value| match keyword.as_str() {
            "format" => FORMATS.iter().any(|format| value == format),
            _ => !value.is_null(),
        });
    Some(field)
}

/// A schema without what generators put around a simple one: "or null", and a reference.
fn unwrapped(schema: &Value, root: &Value) -> Option<Value> {
    let mut field = schema.as_object()?.clone();
    if let Some(Value::Array(choices)) = field.shift_remove("anyOf") {
        let only = only_one(choices.iter().filter(|choice| choice["type"] != "null"))?;
        field.extend(only.as_object()?.clone());
    }
    if let Some(Value::String(reference)) = field.shift_remove("$ref") {
        let target = root.pointer(reference.strip_prefix('#')?)?;
        // Copying more than a field's worth for each of many references would be quadratic.
        for (keyword, value) in target
            .as_object()
            .filter(|it| !it.contains_key("properties"))?
        {
            field.entry(keyword).or_insert_with(|| value.clone());
        }
    }
    if let Some(Value::Array(names)) = field.get("type") {
        let only = only_one(names.iter().filter(|name| *name != "null"))?.clone();
        field.insert("type".into(), only);
    }
    if let Some(Value::Array(values)) = field.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    Some(field.into())
}

fn only_one<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn form(schema: Value) -> Form {
        Form::of(&schema.into()).unwrap()
    }

    fn data(form: &Form, content: &str) -> String {
        let answer = form.answer(Some(&content.parse().unwrap())).unwrap();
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
        assert!(number.answer(None).is_none());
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
}
