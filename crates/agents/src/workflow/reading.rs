//! The `resource` and `prompt` steps, as calls through the gate.

use crosstie_engine::Failure;
use serde_json::{Value, json};

use super::frame::Frame;
use crate::expr::Template;
use crate::mcp::{GET_PROMPT, READ_RESOURCE, uri};

pub(super) enum Reading {
    /// With `with`, the URI is a template.
    Resource {
        server: String,
        uri: Template,
    },
    Prompt {
        server: String,
        name: String,
    },
}

impl Reading {
    /// The name to call, and its arguments.
    pub(super) fn call(
        &self,
        with: Option<Value>,
        frame: &Frame<'_>,
    ) -> Result<(String, Value), Failure> {
        match self {
            Self::Prompt { server, name } => Ok((
                format!("{server}.{GET_PROMPT}"),
                json!({"name": name, "arguments": with}),
            )),
            Self::Resource { server, uri } => {
                let uri = match (uri.text(frame)?, with) {
                    (uri, None) => Ok(uri),
                    (template, Some(Value::Object(values))) => uri::expand(&template, &values),
                    (_, Some(_)) => Err("`with` must be a map of variables to values".into()),
                };
                // What a caller sends must not lead out of the folder that the author wrote.
                let uri = uri.and_then(|uri| match uri::climbs(&uri) {
                    true => Err("a resource's URI cannot have `..` in its path".into()),
                    false => Ok(uri),
                });
                let uri = uri.map_err(Failure::permanent)?;
                Ok((format!("{server}.{READ_RESOURCE}"), json!({"uri": uri})))
            }
        }
    }
}
