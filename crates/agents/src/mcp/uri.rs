//! The URIs of resources.

use iri_string::spec::UriSpec;
use iri_string::template::UriTemplateStr;
use iri_string::template::simple_context::{SimpleContext, Value as Variable};
use serde_json::{Map, Value};

use super::method::text;
use crate::{Place, Problem};

/// Fills a template by RFC 6570. Only the variables of a query may be left out.
pub(crate) fn expand(template: &str, values: &Map<String, Value>) -> Result<String, String> {
    let unusable = |error| format!("`{template}` is not a usable URI template: {error}");
    let parsed = UriTemplateStr::new(template).map_err(unusable)?;
    let names: Vec<_> = parsed.variables().map(|name| name.as_str()).collect();
    let mut variables = SimpleContext::new();
    for (name, value) in values {
        if !names.contains(&name.as_str()) {
            return Err(Problem::unknown(&Place::default(), "variable", name, names).to_string());
        }
        let variable = match value {
            Value::Array(items) => Variable::List(items.iter().filter_map(text).collect()),
            other => text(other).map_or(Variable::Undefined, Variable::String),
        };
        variables.insert(name, variable);
    }
    let before_query = template.split("{?").flat_map(|it| it.split("{&")).next();
    let before_query = UriTemplateStr::new(before_query.unwrap_or(template)).map_err(unusable)?;
    let mut needed = before_query.variables().map(|name| name.as_str());
    if let Some(name) = needed.find(|name| values.get(*name).is_none_or(Value::is_null)) {
        return Err(format!("`with` has no value for `{name}` in {template}"));
    }
    let expanded = parsed.expand::<UriSpec, _>(&variables);
    Ok(expanded.map_err(unusable)?.to_string())
}

/// Whether a server may take a part of `uri` for a step out of a folder.
pub(crate) fn climbs(uri: &str) -> bool {
    let decoded = percent_encoding::percent_decode_str(uri).decode_utf8_lossy();
    // Parsers of URLs drop tabs and line breaks, and a second decoding may follow the first.
    let decoded = decoded.replace(char::is_control, "").to_lowercase();
    let decoded = decoded.replace("%2e", ".");
    let mut segments = decoded.split(['/', '\\', '?', '#', ';', '%']);
    segments.any(|segment| segment.trim() == "..")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn filled(template: &str, values: Value) -> Result<String, String> {
        expand(template, values.as_object().unwrap())
    }

    #[test]
    fn a_value_stays_one_value() {
        let values = json!({"id": "../a b?", "page": 2});
        let uri = filled("crm://people/{id}{?page,sort}", values).unwrap();
        assert_eq!(uri, "crm://people/..%2Fa%20b%3F?page=2");
        let uri = filled("file:///{+path}", json!({"path": "a/é.txt"})).unwrap();
        assert_eq!(uri, "file:///a/%C3%A9.txt");
    }

    #[test]
    fn a_missing_or_misspelt_variable_is_named() {
        assert!(filled("a://{id}", json!({})).unwrap_err().contains("`id`"));
        let why = filled("a://{name}", json!({"nmae": 1})).unwrap_err();
        assert!(why.contains("`name`"), "{why}");
        assert!(filled("a://{id", json!({})).is_err());
    }

    #[test]
    fn no_spelling_hides_a_step_out_of_a_folder() {
        for step in [
            "../",
            "%2e%2E/",
            "..%2f",
            "..\\",
            ".\t./",
            "%252e%252e%252f",
        ] {
            assert!(climbs(&format!("file:///open/{step}closed")), "{step}");
        }
        assert!(!climbs("file:///open/a..b/...txt"));
    }
}
