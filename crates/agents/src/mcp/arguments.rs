//! Checking a call's arguments against the tool's schema.

use std::sync::{Arc, OnceLock};

use jsonschema::{ValidationError, Validator};
use rmcp::model::JsonObject;
use serde_json::Value;

const MOST_REPORTED: usize = 5;

/// Compiled at the first call: a server may list hundreds of tools that nobody uses.
pub(super) struct Schema {
    source: Arc<JsonObject>,
    validator: OnceLock<Option<Validator>>,
}

impl Schema {
    pub(super) fn new(source: Arc<JsonObject>) -> Self {
        Self {
            source,
            validator: OnceLock::new(),
        }
    }

    /// Null stands for no arguments.
    pub(super) fn check(&self, tool: &str, arguments: &Value) -> Result<(), String> {
        let arguments = match arguments {
            Value::Object(_) => arguments,
            Value::Null => &Value::Object(JsonObject::new()),
            _ => return Err("its arguments (`with`) must be a map of names to values".into()),
        };
        match self.validator.get_or_init(|| self.compile(tool)) {
            Some(validator) if !validator.is_valid(arguments) => {
                let errors = validator.iter_errors(arguments).take(MOST_REPORTED);
                let errors: Vec<_> = errors.map(|error| describe(&error)).collect();
                Err(errors.join("; "))
            }
            _ => Ok(()),
        }
    }

    /// A schema that we cannot read does not make the tool useless: the server checks too.
    fn compile(&self, tool: &str) -> Option<Validator> {
        jsonschema::options()
            .should_validate_formats(false)
            .build(&Value::Object((*self.source).clone()))
            .inspect_err(|error| {
                let error = error.to_string();
                tracing::warn!(
                    tool,
                    error,
                    "its schema is unusable; arguments go unchecked"
                );
            })
            .ok()
    }
}

/// Names the field but not its value, which may be a secret from the configuration.
fn describe(error: &ValidationError<'_>) -> String {
    let what = error.masked_with("the value");
    match error.instance_path().as_str().strip_prefix('/') {
        Some(path) => format!("argument `{}`: {what}", path.replace('/', ".")),
        None => format!("arguments: {what}"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn check(schema: Value, arguments: Value) -> Result<(), String> {
        Schema::new(serde_json::from_value(schema).unwrap()).check("tool", &arguments)
    }

    #[test]
    fn a_nested_field_is_named_without_its_value() {
        let schema = json!({
            "properties": {"lines": {"items": {"$ref": "#/$defs/line"}}},
            "$defs": {"line": {"properties": {"amount": {"type": "number"}}}},
        });
        assert_eq!(
            check(schema, json!({"lines": [{"amount": "hunter2"}]})).unwrap_err(),
            r#"argument `lines.0.amount`: the value is not of type "number""#
        );
    }

    #[test]
    fn no_arguments_are_an_empty_map_and_anything_else_is_refused() {
        assert_eq!(check(json!({"type": "object"}), Value::Null), Ok(()));
        let missing = check(json!({"required": ["iban"]}), Value::Null).unwrap_err();
        assert_eq!(missing, r#"arguments: "iban" is a required property"#);
        assert!(check(json!({}), json!("text")).unwrap_err().contains("map"));
    }

    #[test]
    fn an_older_draft_is_read_as_that_draft() {
        let schema = json!({
            "$schema": "http://json-schema.org/draft-07/schema#",
            "properties": {"pair": {"items": [{"type": "string"}, {"type": "integer"}]}},
        });
        assert_eq!(check(schema.clone(), json!({"pair": ["a", 1]})), Ok(()));
        assert!(check(schema, json!({"pair": ["a", "b"]})).is_err());
    }

    #[test]
    fn a_broken_or_circular_schema_leaves_the_check_to_the_server() {
        for schema in [json!({"type": "any"}), json!({"$ref": "#"})] {
            assert_eq!(check(schema, json!({"a": 1})), Ok(()));
        }
    }
}
