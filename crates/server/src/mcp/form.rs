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

/// Each field may refer to nearly the whole schema. Where that could copy more bytes than this, a
/// field with a reference is typed as JSON.
const MOST_COPIED: usize = 1 << 20;

/// How an answer is asked for. The default takes any text.
#[derive(Default)]
pub(super) struct Form {
    pub(super) schema: Option<Value>,
    /// Whether a reference is replaced by a copy of its target.
    follows_references: bool,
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
        let fields = schema["properties"].as_object().map_or(1, Map::len);
        is_schema.then_some(Self {
            schema: Some(schema),
            follows_references: fields.saturating_mul(data.as_str().len()) <= MOST_COPIED,
        })
    }

    /// Where references lead.
    fn root(&self) -> &Value {
        let root = self.schema.as_ref().filter(|_| self.follows_references);
        root.unwrap_or(&Value::Null)
    }

    /// The `requestedSchema`.
    pub(super) fn requested(&self) -> Value {
        let any_text = json!({"type": "string", "title": "Answer"});
        let schema = self.schema.as_ref().unwrap_or(&any_text);
        let field = |of| simple(of, self.root()).unwrap_or_else(|| as_json_text(of));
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
    pub(super) fn answer(&self, content: Option<&Json>, json_depth: usize) -> Option<Part> {
        let fields = content.and_then(|content| content.parse().ok());
        let mut fields: BTreeMap<String, Json> = fields.unwrap_or_default();
        let Some(schema) = &self.schema else {
            let answer = fields.remove(ANSWER)?;
            let text = answer.parse().unwrap_or_else(|_| answer.to_string());
            return Some(Part::text(text));
        };
        let Some(properties) = schema["properties"].as_object() else {
            let answer = fields.remove(ANSWER)?;
            return Some(Part::data(self.read(answer, schema, json_depth)));
        };
        for (name, value) in &mut fields {
            if let Some(property) = properties.get(name) {
                *value = self.read(value.clone(), property, json_depth);
            }
        }
        Json::new(&fields).ok().map(Part::data)
    }

    /// The value of a field. Text that should have been JSON and is not stays text, to be refused.
    fn read(&self, value: Json, field: &Value, json_depth: usize) -> Json {
        let text = value.parse::<String>().ok();
        let text = text.filter(|_| simple(field, self.root()).is_none());
        // JSON inside a string has not met the request's limit yet.
        let spelled = text.filter(|text| !Json::nests_deeper_than(text.as_bytes(), json_depth));
        spelled.and_then(|text| text.parse().ok()).unwrap_or(value)
    }
}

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
        for (keyword, value) in target.as_object()? {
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
mod tests;
