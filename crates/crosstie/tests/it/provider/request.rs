//! A request in no provider's words, and the rules that they share.

use std::collections::BTreeMap;

use serde_json::Value;

#[derive(Clone, Debug, Default)]
pub(crate) struct Request {
    pub(crate) system: String,
    pub(crate) said: Vec<Said>,
    pub(crate) functions: BTreeMap<String, Function>,
    /// As it came.
    pub(crate) body: Value,
    pub(crate) headers: axum::http::HeaderMap,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Said {
    User(String),
    /// A media type, and bytes in base64.
    File(String, String),
    Model(String),
    /// An id, if the provider has them, and a function's name.
    Call(Value, String),
    /// The id of a call, and its result.
    Result(Value, String),
}

#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub(crate) description: String,
    pub(crate) schema: Value,
}

impl Request {
    /// The results of all calls so far.
    pub(crate) fn results(&self) -> Vec<&str> {
        let results = self.said.iter().filter_map(|said| match said {
            Said::Result(_, text) => Some(text.as_str()),
            _ => None,
        });
        results.collect()
    }

    /// The texts of the user and of the model.
    pub(crate) fn texts(&self) -> Vec<&str> {
        let texts = self.said.iter().filter_map(|said| match said {
            Said::User(text) | Said::Model(text) => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    /// The strictest provider's rule is applied for all.
    pub(super) fn offer(&mut self, function: &Value, schema: &str) -> Result<(), String> {
        let (name, schema) = (text(&function["name"]), &function[schema]);
        let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        demand(
            starts_well && is_word(&name, "_-"),
            "a function's name is illegal",
        )?;
        demand(schema["type"] == "object", "parameters must be an object")?;
        for keyword in ["anyOf", "oneOf", "allOf", "enum", "not"] {
            demand(
                schema[keyword].is_null(),
                "no alternatives at the top level",
            )?;
        }
        let properties = schema["properties"].as_object();
        for (key, property) in properties.ok_or("object schema missing properties")? {
            demand(is_word(key, "_-."), "a property's key is illegal")?;
            demand(property.is_object(), "a property must be an object")?;
        }
        check_nested(schema)?;
        let function = Function {
            description: text(&function["description"]),
            schema: schema.clone(),
        };
        let is_new = self.functions.insert(name, function).is_none();
        demand(is_new, "the names of functions must be unique")
    }

    /// Each call must have its result before anything else is said, and the model must be next.
    pub(super) fn checked(self) -> Result<Self, String> {
        let mut open = Vec::new();
        for said in &self.said {
            match said {
                Said::Call(id, _) => {
                    demand(id.is_null() || !open.contains(&id), "ids must be unique")?;
                    open.push(id);
                }
                Said::Result(id, _) => {
                    let place = open.iter().position(|open| *open == id);
                    open.remove(place.ok_or("a result has no call")?);
                }
                Said::User(text) | Said::Model(text) if text.trim().is_empty() => {
                    return Err("a text is blank".into());
                }
                _ => demand(open.is_empty(), "a call has no result")?,
            }
        }
        demand(open.is_empty(), "a call has no result")?;
        let is_over = matches!(self.said.last(), None | Some(Said::Model(_)));
        demand(!is_over, "the user must speak last").map(|()| self)
    }
}

fn check_nested(schema: &Value) -> Result<(), String> {
    demand(schema["$ref"].is_null(), "$ref is not supported")?;
    let lacks_items = schema["type"] == "array" && !schema["items"].is_object();
    demand(!lacks_items, "array schema missing items")?;
    let members = schema.as_object().into_iter().flat_map(|it| it.values());
    members.chain(list(schema)).try_for_each(check_nested)
}

pub(super) fn is_word(word: &str, others: &str) -> bool {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || others.contains(c);
    (1..=64).contains(&word.len()) && word.chars().all(is_legal)
}

pub(super) fn demand(holds: bool, otherwise: &str) -> Result<(), String> {
    holds.then_some(()).ok_or_else(|| otherwise.to_owned())
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub(super) fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
