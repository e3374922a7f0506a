//! The OpenAPI 3.1 document of the table of operations.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::extract::{Approver, Reply};
use super::operation::Operation;
use crate::reply::Refusal;
use crate::routes::App;

pub(super) async fn serve(_: Approver, State(app): State<Arc<App>>) -> Reply<Map<String, Value>> {
    let address = app.options.public_url.as_str().trim_end_matches('/');
    Reply(document(address))
}

fn document(address: &str) -> Map<String, Value> {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut replies = settings.for_serialize().into_generator();
    let mut paths = json!({});
    for operation in super::operations() {
        paths[operation.path][operation.method] = Entry::of(&operation, &mut replies);
    }
    let info = json!({
        "title": "Crosstie admin API",
        "version": env!("CARGO_PKG_VERSION"),
        "description": "Tasks with their journals, the inbox, the audit log and trust.",
    });
    let components = json!({
        "schemas": replies.take_definitions(true),
        "securitySchemes": {
            "bearer": {
                "type": "http",
                "scheme": "bearer",
                "description": "The operator token, or an approver's key or JWT.",
            },
            "apiKey": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
        },
    });
    let members = [
        ("openapi", json!("3.1.0")),
        ("info", info),
        ("servers", json!([{"url": address}])),
        ("security", json!([{"bearer": []}, {"apiKey": []}])),
        ("paths", paths),
        ("components", components),
    ];
    let members = members.into_iter();
    members.map(|(name, it)| (name.to_owned(), it)).collect()
}

/// What the document says of one operation, while it is being put together.
pub(super) struct Entry<'a> {
    /// Gathers the named schemas of all replies.
    replies: &'a mut SchemaGenerator,
    object: Value,
    parameters: Vec<Value>,
    refusals: BTreeMap<u16, Vec<&'static str>>,
}

impl<'a> Entry<'a> {
    fn of(operation: &Operation, replies: &'a mut SchemaGenerator) -> Value {
        let mut entry = Self {
            replies,
            object: json!({
                "operationId": operation.id,
                "summary": operation.summary,
                "tags": [operation.path.split(['/', '.']).nth(2)],
            }),
            parameters: Vec::new(),
            refusals: BTreeMap::new(),
        };
        (operation.signature)(&mut entry);
        for (status, why) in &operation.refusals {
            entry.refusal(*status, why);
        }
        for (status, reasons) in std::mem::take(&mut entry.refusals) {
            entry.response::<Refusal>(&status.to_string(), "application/json", &reasons.join(" "));
        }
        let otherwise = "The store failed, or the server is shutting down.";
        entry.response::<Refusal>("5XX", "application/json", otherwise);
        entry.object["parameters"] = entry.parameters.into();
        entry.object
    }

    /// Each field of `T` is a parameter in this place.
    pub(super) fn parameters<T: JsonSchema>(&mut self, place: &str) {
        let mut fields = request_schema::<T>();
        let required = fields["required"].take();
        let properties = fields["properties"].as_object_mut().into_iter().flatten();
        for (name, schema) in properties {
            let is_required = required
                .as_array()
                .is_some_and(|it| it.contains(&json!(name)));
            let mut parameter = json!({"name": name, "in": place, "required": is_required});
            if let Some(about) = schema
                .as_object_mut()
                .and_then(|it| it.remove("description"))
            {
                parameter["description"] = about;
            }
            // A parameter is left out, and never null.
            if let Some([kind, null]) = schema["type"].as_array().map(Vec::as_slice)
                && null == "null"
            {
                schema["type"] = kind.clone();
            }
            if let Some(schema) = schema.as_object_mut() {
                schema.retain(|_, keyword| !keyword.is_null());
            }
            parameter["schema"] = schema.take();
            self.parameters.push(parameter);
        }
    }

    pub(super) fn body<T: JsonSchema>(&mut self) {
        let schema = request_schema::<T>();
        self.object["requestBody"] = json!({
            "required": schema.get("required").is_some(),
            "content": {"application/json": {"schema": schema}},
        });
    }

    pub(super) fn reply<T: JsonSchema>(&mut self, media_type: &str, about: &str) {
        self.response::<T>("200", media_type, about);
    }

    pub(super) fn refusal(&mut self, status: StatusCode, why: &'static str) {
        self.refusals.entry(status.as_u16()).or_default().push(why);
    }

    fn response<T: JsonSchema>(&mut self, status: &str, media_type: &str, about: &str) {
        self.object["responses"][status] = json!({
            "description": about,
            "content": {media_type: {"schema": self.replies.subschema_for::<T>()}},
        });
    }
}

/// In one piece, since a type that is read may differ from its namesake that is written.
fn request_schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
    settings.into_generator().subschema_for::<T>().to_value()
}
