//! JSON Schemas that an input, an answer or an output must fit.

use crosstie_a2a::{Json, Part};
use crosstie_engine::Content;
use jsonschema::{ValidationError, Validator};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{Place, Problem};

const MOST_REPORTED: usize = 5;

/// A JSON Schema, or the path of a file that holds one.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(rename = "Schema", extend("type" = ["object", "boolean", "string"]))]
pub struct SchemaSpec(pub Value);

pub(crate) struct Schema {
    source: Value,
    validator: Validator,
}

impl SchemaSpec {
    /// Compiles a schema. A path must have been replaced by its file's content by now.
    pub(crate) fn compile(&self, place: &Place, problems: &mut Vec<Problem>) -> Option<Schema> {
        let options = jsonschema::options().should_validate_formats(true);
        let validator = options.build(&self.0).map_err(|error| {
            let message = format!(
                "this is not a usable JSON Schema: {}",
                at_field(&error, &error)
            );
            problems.push(Problem::new(place, message));
        });
        Some(Schema {
            validator: validator.ok()?,
            source: self.0.clone(),
        })
    }
}

impl Schema {
    pub(crate) fn source(&self) -> &Value {
        &self.source
    }

    pub(crate) fn as_part(&self) -> Part {
        Part::data(&self.source)
    }

    /// Checks a content's data. Where there is none, text that spells it is taken, and the content
    /// gains a data part: many clients and tools have only text.
    pub(crate) fn fit(&self, mut content: Content) -> Result<Content, String> {
        if content.data().is_none() {
            let data = self.spelled(&content.text());
            content.parts.extend(data.map(Part::data));
        }
        self.check(content.data())?;
        Ok(content)
    }

    /// Says which fields do not fit, and why.
    pub(crate) fn check(&self, data: Option<&Json>) -> Result<(), String> {
        let Some(data) = data else {
            let required = self.source["required"].as_array().into_iter().flatten();
            let required: Vec<_> = required.filter_map(Value::as_str).collect();
            return Err(match &required[..] {
                [] => "it has no data part".to_owned(),
                fields => format!("it needs a data part with `{}`", fields.join("`, `")),
            });
        };
        let data: Value = data.parse().map_err(|error| error.to_string())?;
        if self.validator.is_valid(&data) {
            return Ok(());
        }
        let errors = self.validator.iter_errors(&data).take(MOST_REPORTED);
        // The value is left out: it may be large, or something that the caller may not see.
        let errors = errors.map(|error| at_field(&error, error.masked_with("the value")));
        Err(errors.collect::<Vec<_>>().join("; "))
    }

    fn spelled(&self, text: &str) -> Option<Json> {
        let string = Value::from(text);
        let choices = self.source["enum"].as_array();
        if self.source["type"] == "string" || choices.is_some_and(|all| all.contains(&string)) {
            return Some(string.into());
        }
        text.parse().ok()
    }
}

fn at_field(error: &ValidationError<'_>, what: impl std::fmt::Display) -> String {
    match error.instance_path().as_str().strip_prefix('/') {
        Some(path) => format!("field `{}`: {what}", path.replace('/', ".")),
        None => what.to_string(),
    }
}
