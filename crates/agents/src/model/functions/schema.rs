//! JSON Schemas as every provider takes them, with every field still in sight.
//!
//! What is made here only describes. A call's arguments are checked against the tool's own schema.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use super::name;

type Object = serde_json::Map<String, Value>;

/// Schemas and references within each other. It keeps the result within what JSON parsers read.
const DEEPEST: usize = 48;

/// How many bytes may go into writing definitions out again. Without a bound, a few that each use
/// the next one twice would grow without end.
const REPEAT_BUDGET: usize = 32 * 1024;

/// They serve references, which are gone.
const DROPPED: [&str; 10] = [
    "$anchor",
    "$comment",
    "$defs",
    "$dynamicAnchor",
    "$dynamicRef",
    "$id",
    "$ref",
    "$schema",
    "definitions",
    "discriminator",
];

/// The parameters of a function: one object with `properties`, and no alternatives at the top. Also
/// gives the real name of each parameter that needed another.
pub(super) fn parameters(schema: &Object) -> (Value, BTreeMap<String, String>) {
    let mut top = portable(schema);
    dissolve_alternatives(&mut top);
    top.retain(|key, _| !matches!(key.as_str(), "const" | "enum" | "not" | "oneOf"));
    top.insert("type".into(), "object".into());

    let mut renamed = BTreeMap::new();
    let properties = take_object(&mut top, "properties").into_iter();
    let properties = properties.map(|(own, schema)| match name::of_parameter(&own) {
        Some(other) => {
            renamed.insert(other.clone(), own);
            (other, schema)
        }
        None => (own, schema),
    });
    top.insert("properties".into(), Value::Object(properties.collect()));
    let required = top.get_mut("required").and_then(Value::as_array_mut);
    for name in required.into_iter().flatten() {
        if let Some(other) = name.as_str().and_then(name::of_parameter) {
            *name = other.into();
        }
    }
    (top.into(), renamed)
}

/// A schema without references or `allOf`, in the words of the 2020-12 draft.
pub(super) fn portable(schema: &Object) -> Object {
    let root = Value::Object(schema.clone());
    let mut writer = Writer {
        root: &root,
        open: vec![String::new()],
        written_at: HashMap::from([(String::new(), String::new())]),
        budget: REPEAT_BUDGET,
    };
    writer.write(&root, "", 0)
}

struct Writer<'a> {
    root: &'a Value,
    /// The pointers of the definitions that are being written.
    open: Vec<String>,
    /// For each pointer, the field at which its definition was first written out.
    written_at: HashMap<String, String>,
    budget: usize,
}

impl Writer<'_> {
    /// Writes the schema of `field`. One that is `true` or `false` becomes an empty one.
    fn write(&mut self, schema: &Value, field: &str, depth: usize) -> Object {
        let mut written = Object::new();
        let Some(schema) = schema.as_object().filter(|_| depth < DEEPEST) else {
            return written;
        };
        let depth = depth + 1;
        for (key, value) in schema {
            if let Some((key, value)) = self.keyword(schema, key, value, field, depth) {
                written.insert(key.to_owned(), value);
            }
        }
        if let Some(reference) = schema.get("$ref").and_then(Value::as_str) {
            merge(&mut written, self.follow(reference, field, depth));
        }
        for part in list(schema.get("allOf")) {
            merge(&mut written, self.write(part, field, depth));
        }
        let kind = written.get("type");
        if kind.into_iter().chain(list(kind)).any(|it| it == "array") {
            // OpenAI refuses an array without it.
            written.entry("items").or_insert(json!({}));
        }
        written
    }

    fn keyword<'k>(
        &mut self,
        schema: &Object,
        key: &'k str,
        value: &Value,
        field: &str,
        depth: usize,
    ) -> Option<(&'k str, Value)> {
        let mut write = |schema, field: &str| Value::Object(self.write(schema, field, depth));
        Some(match (key, value) {
            _ if key == "allOf" || DROPPED.contains(&key) => return None,
            ("properties" | "patternProperties" | "dependentSchemas" | "dependencies", _) => {
                let members = value.as_object()?.iter().filter(|(_, it)| **it != false);
                let members = members.map(|(name, member)| match member {
                    Value::Array(_) => (name.clone(), member.clone()),
                    _ => (name.clone(), write(member, &format!("{field}.{name}"))),
                });
                (key, Value::Object(members.collect()))
            }
            ("anyOf" | "oneOf", Value::Array(all)) => {
                // Ollama knows only `anyOf`.
                let key = if schema.contains_key("anyOf") {
                    key
                } else {
                    "anyOf"
                };
                (key, all.iter().map(|it| write(it, field)).collect())
            }
            ("items" | "prefixItems", Value::Array(all)) => {
                let field = format!("{field}[]");
                (
                    "prefixItems",
                    all.iter().map(|it| write(it, &field)).collect(),
                )
            }
            ("items", _) => (key, write(value, &format!("{field}[]"))),
            (
                "additionalItems"
                | "additionalProperties"
                | "contains"
                | "contentSchema"
                | "else"
                | "if"
                | "not"
                | "propertyNames"
                | "then"
                | "unevaluatedItems"
                | "unevaluatedProperties",
                Value::Object(_),
            ) => (key, write(value, &format!("{field}.*"))),
            // Older drafts have booleans here, and Anthropic refuses what 2020-12 does not allow.
            ("exclusiveMinimum", Value::Bool(true)) => (key, schema.get("minimum")?.clone()),
            ("exclusiveMaximum", Value::Bool(true)) => (key, schema.get("maximum")?.clone()),
            ("exclusiveMinimum" | "exclusiveMaximum" | "required", Value::Bool(_)) => return None,
            _ => (key, value.clone()),
        })
    }

    /// A definition is written out where it is first used, once more within itself, and elsewhere
    /// while the budget lasts. After that the model is told where to look.
    fn follow(&mut self, reference: &str, field: &str, depth: usize) -> Object {
        let pointer = reference.strip_prefix('#').map(|pointer| {
            let pointer = percent_encoding::percent_decode_str(pointer);
            pointer.decode_utf8_lossy().into_owned()
        });
        let found = pointer.and_then(|pointer| Some((self.root.pointer(&pointer)?, pointer)));
        let Some((target, pointer)) = found else {
            return Object::new();
        };
        if let Some(first) = self.written_at.get(&pointer) {
            let is_cycle = self.open.iter().filter(|open| **open == pointer).count() > 1;
            if is_cycle || self.budget == 0 {
                return like(target, first);
            }
            self.budget = self.budget.saturating_sub(target.to_string().len());
        } else {
            self.written_at.insert(pointer.clone(), field.to_owned());
        }
        self.open.push(pointer);
        let written = self.write(target, field, depth);
        self.open.pop();
        written
    }
}

fn like(target: &Value, field: &str) -> Object {
    let description = match field.trim_start_matches('.') {
        "" => "It has the same form as the whole.".to_owned(),
        field => format!("It has the same form as `{field}`."),
    };
    let mut schema = Object::from_iter([("description".to_owned(), description.into())]);
    if let Some(kind) = target.get("type") {
        schema.insert("type".into(), kind.clone());
    }
    schema
}

/// Adds what `more` says. Where both have a keyword, `schema` keeps its own.
fn merge(schema: &mut Object, more: Object) {
    for (key, more) in more {
        match (key.as_str(), schema.get_mut(&key), more) {
            (_, None, more) => drop(schema.insert(key, more)),
            ("properties", Some(Value::Object(properties)), Value::Object(more)) => {
                for (name, more) in more {
                    let known = properties.entry(name).or_insert(json!({}));
                    if let (Value::Object(known), Value::Object(more)) = (known, more) {
                        merge(known, more);
                    }
                }
            }
            ("required" | "anyOf", Some(Value::Array(known)), Value::Array(more)) => {
                more.into_iter().for_each(|more| add_new(known, more));
            }
            ("description", Some(Value::String(known)), Value::String(more)) if *known != more => {
                *known = format!("{known}\n{more}");
            }
            _ => {}
        }
    }
}

/// Makes one object of several alternatives, and says in words which fields go together.
fn dissolve_alternatives(top: &mut Object) {
    let alternatives = ["anyOf", "oneOf"].map(|key| top.shift_remove(key));
    let mut forms = indexmap::IndexMap::<String, Vec<Value>>::new();
    let mut needs = Vec::new();
    for alternative in alternatives.iter().flat_map(|all| list(all.as_ref())) {
        let mut alternative = alternative.as_object().cloned().unwrap_or_default();
        dissolve_alternatives(&mut alternative);
        let properties = take_object(&mut alternative, "properties");
        let required = list(alternative.get("required")).filter_map(Value::as_str);
        let required = required.map(|name| match properties.get(name).map(|it| &it["const"]) {
            None | Some(Value::Null) => name.to_owned(),
            Some(value) => format!("{name} = {value}"),
        });
        needs.push(format!("({})", required.collect::<Vec<_>>().join(", ")));
        for (name, form) in properties {
            add_new(forms.entry(name).or_default(), form);
        }
    }
    let properties = forms.into_iter().map(|(name, forms)| match &forms[..] {
        [form] => (name, form.clone()),
        _ => (name, json!({"anyOf": forms})),
    });
    let mut more = Object::from_iter([("properties".into(), Value::Object(properties.collect()))]);
    if needs.iter().any(|fields| fields != "()") {
        let description = format!("Give one of these sets of fields: {}.", needs.join(" or "));
        more.insert("description".into(), description.into());
    }
    merge(top, more);
}

fn add_new(values: &mut Vec<Value>, value: Value) {
    if !values.contains(&value) {
        values.push(value);
    }
}

fn list(value: Option<&Value>) -> impl Iterator<Item = &Value> {
    value.and_then(Value::as_array).into_iter().flatten()
}

fn take_object(schema: &mut Object, key: &str) -> Object {
    match schema.shift_remove(key) {
        Some(Value::Object(object)) => object,
        _ => Object::new(),
    }
}
