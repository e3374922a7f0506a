//! The arguments that a tool's schema has clients repeat as `Mcp-Param-*` headers.

use crosstie_a2a::Json;
use serde_json::{Map, Value};

use crate::mcp::{Fault, Visit, headers};

/// A gateway in front may have gone by these headers, so they must say what the arguments say.
pub(super) fn check(
    visit: &Visit,
    schema: &Map<String, Value>,
    arguments: &Json,
) -> Result<(), Fault> {
    let mut mirrored = Vec::new();
    if !visit.client.revision.is_legacy() {
        find(schema, &mut Vec::new(), &mut mirrored);
    }
    if mirrored.is_empty() {
        return Ok(());
    }
    let arguments: Value = arguments.parse().unwrap_or_default();
    for (header, path) in mirrored {
        let header = format!("mcp-param-{}", header.to_ascii_lowercase());
        match path.iter().fold(&arguments, |value, name| &value[name]) {
            Value::String(text) => headers::check(&visit.headers, &header, text)?,
            value @ (Value::Bool(_) | Value::Number(_)) => {
                let text = value.to_string();
                headers::check(&visit.headers, &header, text.trim_end_matches(".0"))?;
            }
            _ if visit.headers.contains_key(&header) => {
                let message = format!("the header {header} is sent, and its argument is not");
                return Err(Fault::header_mismatch(message));
            }
            _ => {}
        }
    }
    Ok(())
}

fn find<'a>(
    schema: &'a Map<String, Value>,
    path: &mut Vec<&'a str>,
    found: &mut Vec<(&'a str, Vec<&'a str>)>,
) {
    let properties = schema.get("properties").and_then(Value::as_object);
    for (name, property) in properties.into_iter().flatten() {
        path.push(name);
        if let Some(header) = property["x-mcp-header"].as_str() {
            found.push((header, path.clone()));
        } else if let Some(inner) = property.as_object() {
            find(inner, path, found);
        }
        path.pop();
    }
}
