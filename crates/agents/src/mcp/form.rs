//! A caller's message as the answer to a server's form.

use crosstie_a2a::Json;
use crosstie_engine::Content;
use serde_json::{Map, Value, json};

use super::elicitation::action;
use crate::expr::first_too_long;
use crate::schema::Schema;
use crate::{Place, Problem, SchemaSpec};

pub(super) struct Form<'a> {
    schema: &'a Value,
    /// Without one that we can read, the check is left to the server.
    checker: Option<Schema>,
}

impl<'a> Form<'a> {
    pub(super) fn new(schema: &'a Value) -> Self {
        let checker = SchemaSpec(schema.clone()).compile(&Place::default(), &mut Vec::new());
        Self { schema, checker }
    }

    /// MCP's result for this answer, or why it will not do.
    pub(super) fn fill(&self, answer: &Content) -> Result<Value, String> {
        let filled = self.values(answer).and_then(|it| self.complete(it));
        // A form may have a field in which a word of refusal is an answer like any other.
        let is_value = filled.is_ok() && answer.parts.len() == 1;
        match refusal_in(answer) {
            Some(refusal) if !is_value => Ok(refusal),
            _ => Ok(json!({"action": "accept", "content": filled?})),
        }
    }

    fn fields(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.schema["properties"].as_object().into_iter().flatten()
    }

    fn values(&self, answer: &Content) -> Result<Map<String, Value>, String> {
        let text = answer.text();
        let spelled = || text.parse::<Json>().ok().filter(Json::is_object);
        let data = answer.data().cloned().or_else(spelled);
        let data = data.as_ref().map(exact).transpose()?;
        let fields: Vec<_> = self.fields().collect();
        match (data, &fields[..]) {
            (Some(Value::Object(values)), _) => Ok(values),
            (None, []) if truth(&text) == Some(true) => Ok(Map::new()),
            (_, []) => Err("it must be yes or no".into()),
            (Some(value), [(name, _)]) => Ok(Map::from_iter([((*name).clone(), value)])),
            (None, [(name, field)]) if !text.trim().is_empty() => {
                Ok(Map::from_iter([((*name).clone(), typed(&text, field)?)]))
            }
            _ => {
                let names: Vec<_> = fields.iter().map(|(name, _)| name.as_str()).collect();
                Err(format!(
                    "it needs a data part with `{}`",
                    names.join("`, `")
                ))
            }
        }
    }

    /// Adds the defaults, and checks the whole.
    fn complete(&self, mut values: Map<String, Value>) -> Result<Value, String> {
        let is_unknown = |name: &&String| self.schema["properties"].get(name).is_none();
        if let Some(name) = values.keys().find(is_unknown) {
            let known = self.fields().map(|(name, _)| name.as_str());
            return Err(Problem::unknown(&Place::default(), "field", name, known).to_string());
        }
        // MCP has no null: a field that is left empty is left out.
        values.retain(|_, value| !value.is_null());
        for (name, field) in self.fields().filter(|(_, it)| !it["default"].is_null()) {
            values.entry(name).or_insert(field["default"].clone());
        }
        let values = Value::Object(values);
        match &self.checker {
            Some(checker) => checker.check(Some(&Json::from(&values))).map(|()| values),
            None => Ok(values),
        }
    }
}

/// MCP's result, if the caller will not answer.
pub(crate) fn refusal_in(answer: &Content) -> Option<Value> {
    let refusals = ["decline", "cancel"];
    let word = match answer.data() {
        Some(data) => {
            let data: Value = data.parse().ok()?;
            refusals.into_iter().find(|word| data == action(word))
        }
        None if truth(&answer.text()) == Some(false) => Some("decline"),
        None => {
            let text = answer.text();
            (refusals.into_iter()).find(|word| text.trim().eq_ignore_ascii_case(word))
        }
    };
    word.map(action)
}

fn truth(text: &str) -> Option<bool> {
    match text.trim().trim_end_matches('.').to_lowercase().as_str() {
        "yes" | "y" | "true" | "ok" => Some(true),
        "no" | "n" | "false" => Some(false),
        _ => None,
    }
}

/// Text as the value of this field. What spells none stays text, and the check says so.
fn typed(text: &str, field: &Value) -> Result<Value, String> {
    let spelled = match field["type"].as_str() {
        Some("boolean") => truth(text).map(Value::Bool),
        Some("integer" | "number" | "array") => {
            text.parse().ok().as_ref().map(exact).transpose()?
        }
        _ => None,
    };
    Ok(spelled.unwrap_or_else(|| text.into()))
}

fn exact(data: &Json) -> Result<Value, String> {
    match first_too_long(data.as_str()) {
        Some(_) => Err("a number in it has too many digits to be passed on exactly".into()),
        None => data.parse().map_err(|error| error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use crosstie_a2a::Part;

    use super::*;

    fn fill(fields: &Value, answer: impl Into<Content>) -> Result<Value, String> {
        Form::new(&json!({"type": "object", "properties": fields})).fill(&answer.into())
    }

    fn accepted(content: Value) -> Result<Value, String> {
        Ok(json!({"action": "accept", "content": content}))
    }

    #[test]
    fn text_fills_a_form_of_one_field() {
        for (kind, text, value) in [
            ("string", "42", json!("42")),
            ("string", "no", json!("no")),
            ("integer", " 42\n", json!(42)),
            ("boolean", "No", json!(false)),
        ] {
            let fields = json!({"value": {"type": kind}});
            assert_eq!(fill(&fields, text), accepted(json!({"value": value})));
        }
        let number = json!({"n": {"type": "number"}});
        assert!(fill(&number, "many").unwrap_err().contains("`n`"));
        assert!(
            fill(&number, "1".repeat(30))
                .unwrap_err()
                .contains("digits")
        );
    }

    #[test]
    fn defaults_are_added_and_a_misspelt_field_is_named() {
        let fields = json!({"name": {"type": "string"}, "age": {"type": "integer", "default": 30}});
        let whole = accepted(json!({"name": "Zoë", "age": 30}));
        let answer = json!({"name": "Zoë", "age": null});
        assert_eq!(fill(&fields, Part::data(&answer)), whole);
        assert_eq!(fill(&fields, answer.to_string()), whole);
        let why = fill(&fields, Part::data(json!({"nmae": "Zoë"}))).unwrap_err();
        assert!(why.contains("`name`"), "{why}");
        assert!(fill(&fields, "Zoë").unwrap_err().contains("`name`, `age`"));
    }

    #[test]
    fn a_confirmation_takes_only_a_clear_yes() {
        let none = json!({});
        assert_eq!(fill(&none, "Yes."), accepted(json!({})));
        assert_eq!(fill(&none, Part::data(json!({}))), accepted(json!({})));
        assert_eq!(fill(&none, "no"), Ok(action("decline")));
        assert!(fill(&none, "rather not").is_err());
    }

    #[test]
    fn a_refusal_is_told_from_a_field_named_action() {
        let cancel = Part::data(action("cancel"));
        let other = json!({"name": {"type": "string"}});
        assert_eq!(fill(&other, cancel.clone()), Ok(action("cancel")));
        let own = json!({"action": {"enum": ["keep", "cancel"]}});
        assert_eq!(fill(&own, cancel.clone()), accepted(action("cancel")));
        let with_words = vec![Part::text("I will not say."), cancel];
        assert_eq!(fill(&own, with_words), Ok(action("cancel")));
    }
}
