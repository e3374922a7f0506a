//! Each served agent as a tool.

use std::fmt::Write;

use axum::response::Response;
use crosstie_a2a::{AgentCard, Error, ErrorKind, Json};
use crosstie_engine::{Registration, View, Watch};
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::{self, Continuation};
use super::elicitation::Replies;
use super::{Fault, Visit, arguments, exports, protection, result};
use crate::auth::Identity;
use crate::negotiation::Active;
use crate::routes::App;

/// The parameters of `tools/call`, but for the name, which is the visit's subject.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Call {
    arguments: Option<Json>,
    request_state: Option<String>,
    input_responses: Option<Replies>,
}

pub(super) async fn list(visit: &Visit) -> Response {
    let agents = visit.app.engine.agents();
    let agents = agents
        .iter()
        .filter(|agent| !agent.private && visit.identity.may_call(agent));
    let mut tools: Vec<_> = agents.map(describe).collect();
    tools.extend(exports::tools(visit).await);
    visit.reply_listing(&json!({ "tools": tools }))
}

pub(super) async fn call(visit: Visit, params: Call) -> Result<Response, Fault> {
    let continuation = Continuation {
        request_state: params.request_state,
        input_responses: params.input_responses,
    };
    let Ok(card) = visit.app.card(&visit.subject) else {
        return exports::call_tool(visit, params.arguments, continuation).await;
    };
    let agent = &card.agent;
    if let Err(refusal) = visit.identity.check_allowed(agent) {
        refusal.count();
        let scopes = agent.allow.as_deref().unwrap_or_default();
        return Ok(protection::challenge(&visit.app.options, refusal, scopes));
    }
    let work = arguments::work(&agent.name, params.arguments.as_ref()).and_then(|mut work| {
        let extensions = Active::find(&visit.headers, &agent.card.capabilities.extensions)?;
        extensions.note_in(&mut work.message);
        Ok(work)
    });
    match work {
        Ok(work) => Ok(call::run(visit, work, continuation).await),
        Err(error) => Ok(visit.reply(&result::refusal(error.message))),
    }
}

/// Follows a task that is named by its id alone. One that is another's, or whose agent the caller
/// may not call, looks missing.
pub(super) async fn watch(app: &App, identity: &Identity, id: &str) -> Result<Watch, Error> {
    let view = View {
        owner: Some(identity.caller.id.clone()),
        agent: None,
    };
    let watch = app.engine.watch_task(&view, id).await?;
    if may_follow(app, identity, watch.agent()) {
        return Ok(watch);
    }
    let message = format!("there is no task {id}");
    Err(Error::new(ErrorKind::TaskNotFound, message))
}

fn may_follow(app: &App, identity: &Identity, agent: &str) -> bool {
    (app.card(agent)).is_ok_and(|card| identity.may_call(&card.agent))
        || exports::may_follow(app, identity, agent)
}

fn describe(agent: &Registration) -> Value {
    let mut tool = json!({
        "name": agent.name,
        "description": description(&agent.card),
        "inputSchema": input_schema(agent),
    });
    if let Some(schema) = agent.agent.output_schema() {
        tool["outputSchema"] = result::schema(as_data_property(schema));
    }
    tool
}

pub(super) fn input_schema(agent: &Registration) -> Value {
    arguments::schema(agent.agent.input_schema().map(as_data_property))
}

pub(super) fn description(card: &AgentCard) -> String {
    let mut text = card.description.clone();
    let skills = card.skills.iter();
    for skill in skills.filter(|skill| skill.description != card.description) {
        // Writing to a string cannot fail.
        let _ = write!(text, "\n- {}: {}", skill.name, skill.description);
    }
    text
}

/// A whole schema as the property `data` of another, with its references still leading home.
fn as_data_property(schema: &Value) -> Value {
    let mut schema = match schema {
        // MCP wants an object for each property.
        Value::Bool(true) => json!({}),
        Value::Bool(false) => json!({"not": {}}),
        schema => schema.clone(),
    };
    // With an `$id` it is a document of its own, and its references are relative to that.
    if let Some(keywords) = schema.as_object_mut().filter(|it| !it.contains_key("$id")) {
        keywords.shift_remove("$schema");
        move_references(&mut schema);
    }
    schema
}

fn move_references(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(move_references),
        Value::Object(keywords) if !keywords.get("$id").is_some_and(Value::is_string) => {
            for (keyword, value) in keywords {
                match value {
                    Value::String(to)
                        if keyword == "$ref" && (to == "#" || to.starts_with("#/")) =>
                    {
                        to.replace_range(..1, "#/properties/data");
                    }
                    _ => move_references(value),
                }
            }
        }
        _ => {}
    }
}
