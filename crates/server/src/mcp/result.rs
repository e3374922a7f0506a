//! A task, in whatever state, as the result of a call.
//!
//! Some hosts show their model only `content` and others only `structuredContent`, so each says
//! all that it takes to go on. `_meta` is for programs.

use std::collections::BTreeMap;

use crosstie_a2a::{Artifact, Json, Message, Part, Task, TaskState};
use crosstie_engine::{Order, RESULT, Watch};
use serde::Serialize;
use serde_json::{Value, json};

use super::blocks::Block;
use super::elicitation::{Need, Wait};
use super::visit::{Kind, Stamped};
use super::{Fault, Visit, exports};

#[derive(Serialize)]
#[serde(untagged)]
#[allow(clippy::large_enum_variant, reason = "the largest is the commonest")]
pub(super) enum Body {
    Tool(ToolResult),
    Verbatim(BTreeMap<String, Json>),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ToolResult {
    content: Vec<Block>,
    #[serde(skip_serializing_if = "Option::is_none")]
    structured_content: Option<Summary>,
    is_error: bool,
}

/// The `structuredContent` of an agent's tool.
#[derive(Default, Serialize)]
struct Summary {
    state: String,
    task_id: String,
    context_id: String,
    /// The question, what is waited for, the last progress, or the reason for the end.
    #[serde(skip_serializing_if = "String::is_empty")]
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    schema: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
    #[serde(flatten)]
    output: Output,
    /// By name, where there are several.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    artifacts: BTreeMap<String, Output>,
}

#[derive(Default, Serialize)]
struct Output {
    #[serde(skip_serializing_if = "String::is_empty")]
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Json>,
}

impl Output {
    fn of(artifacts: &[Artifact]) -> Self {
        let parts = || artifacts.iter().flat_map(|artifact| &artifact.parts);
        Self {
            text: Vec::from_iter(parts().filter_map(Part::as_text)).join("\n"),
            data: parts().find_map(Part::as_data).cloned(),
        }
    }
}

/// The `outputSchema` of an agent whose data has this schema. Results of every state fit it.
pub(super) fn schema(data: Value) -> Value {
    let (text, object) = (json!({"type": "string"}), json!({"type": "object"}));
    json!({
        "type": "object",
        "properties": {
            "state": text,
            "task_id": text,
            "context_id": text,
            "message": text,
            "schema": object,
            "url": text,
            "next": text,
            "text": text,
            "data": data,
            "artifacts": object,
        },
        "required": ["state", "task_id", "context_id"],
    })
}

/// The task behind a result, in A2A's words.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TaskNote {
    task_id: String,
    context_id: String,
    state: TaskState,
    #[serde(skip_serializing_if = "Option::is_none")]
    status_message: Option<Message>,
}

impl TaskNote {
    pub(super) fn of(task: &Task) -> Self {
        Self {
            task_id: task.id.clone(),
            context_id: task.context_id.clone(),
            state: task.status.state,
            status_message: task.status.message.clone(),
        }
    }
}

/// The result of a call that started nothing.
pub(super) fn refusal(reason: String) -> ToolResult {
    ToolResult {
        content: vec![Block::text(reason)],
        structured_content: None,
        is_error: true,
    }
}

/// Whether the task is not an agent's, but stands in for a call to something else.
pub(super) fn is_stand_in(visit: &Visit, watch: &Watch) -> bool {
    visit.app.card(watch.agent()).is_err()
}

/// The response that ends a call with its task as it stands.
pub(super) async fn line(visit: &Visit, watch: &mut Watch) -> Result<String, Fault> {
    let task = watch.task().await?;
    match is_stand_in(visit, watch) {
        true => {
            exports::collect(visit, watch.id(), &task).await?;
            Ok(visit.line(&of_stand_in(visit, &task, visit.is_tool_call)?))
        }
        false => Ok(visit.line(&of_agent(visit, &task))),
    }
}

pub(super) fn of_agent(visit: &Visit, task: &Task) -> Stamped<Body> {
    let state = task.status.state;
    let mut summary = Summary::of(visit, task);
    let mut content = Vec::new();
    if state != TaskState::Completed {
        content.push(Block::text(summary.in_words(state)));
        // Only the data of a completed task has been checked against the agent's schema.
        summary.output.data = None;
    }
    content.extend(blocks(visit, task));
    content.push(Block::text(format!(
        r#"{{"state":"{state}","task_id":"{}","context_id":{}}}"#,
        task.id,
        Value::from(task.context_id.as_str()),
    )));
    let result = ToolResult {
        content,
        structured_content: Some(summary),
        is_error: state.is_terminal() && state != TaskState::Completed,
    };
    noted(visit, task, Body::Tool(result))
}

/// Whatever is not the other server's own result is an error, since it has not that one's shape.
pub(super) fn of_stand_in(
    visit: &Visit,
    task: &Task,
    is_tool: bool,
) -> Result<Stamped<Body>, Fault> {
    let state = task.status.state;
    let artifact = |name| task.artifacts.iter().find(|it| it.name == name);
    let reply = artifact(Order::REFUSAL).and_then(|it| it.parts.first()?.as_data());
    let mut result = if state == TaskState::Completed {
        let parts = artifact(RESULT).map(|it| it.parts.clone());
        exports::whole(visit, &parts.unwrap_or_default().into())
    } else if let Some(refusal) = reply.and_then(|reply| exports::refusal(visit, reply)) {
        refusal?
    } else {
        let mut summary = Summary::of(visit, task);
        summary.next = (state == TaskState::AuthRequired)
            .then(|| "Once that is done, make the same call again.".into());
        let text = summary.in_words(state);
        if !is_tool {
            return Err(Fault::internal(text).with_data(json!(TaskNote::of(task))));
        }
        visit.stamp(Kind::Complete, Body::Tool(refusal(text)))
    };
    result.meta.task = Some(TaskNote::of(task));
    Ok(result)
}

fn noted(visit: &Visit, task: &Task, body: Body) -> Stamped<Body> {
    let mut result = visit.stamp(Kind::Complete, body);
    result.meta.task = Some(TaskNote::of(task));
    result
}

fn blocks<'a>(visit: &Visit, task: &'a Task) -> impl Iterator<Item = Block> + use<'a> {
    let revision = visit.client.revision;
    let artifacts = task.artifacts.iter();
    artifacts.flat_map(move |artifact| Block::all_of(&task.id, artifact, revision))
}

/// What the caller of an agent that has asked a question is to do.
pub(super) fn how_to_answer(task: &Task, wait: &Wait) -> String {
    let id = &task.id;
    let how = format!("Call this tool again with task_id \"{id}\" and the answer as `message`");
    match &wait.need {
        Need::Answer(form) if let Some(schema) = &form.schema => {
            format!("{how} or `data`. It must be JSON that fits this schema: {schema}")
        }
        _ => format!("{how}."),
    }
}

impl Summary {
    fn of(visit: &Visit, task: &Task) -> Self {
        let (id, status) = (&task.id, &task.status);
        let mut summary = Self {
            state: status.state.to_string(),
            task_id: id.clone(),
            context_id: task.context_id.clone(),
            message: status
                .message
                .as_ref()
                .map(Message::text)
                .unwrap_or_default(),
            output: Output::of(&task.artifacts),
            ..Self::default()
        };
        if task.artifacts.len() > 1 {
            let named = |it: &Artifact| (it.name.clone(), Output::of(std::slice::from_ref(it)));
            summary.artifacts = task.artifacts.iter().map(named).collect();
        }
        if !status.state.is_terminal() {
            let next = format!("Call this tool again with only task_id \"{id}\" to wait for it.");
            summary.next = Some(next);
        }
        if let Some(wait) = Wait::of(status, &visit.app.options) {
            summary.message = wait.in_words();
            summary.url = wait.link().map(String::from);
            if let Need::Answer(form) = &wait.need {
                summary.next = Some(how_to_answer(task, &wait));
                summary.schema.clone_from(&form.schema);
            }
        }
        summary
    }

    fn in_words(&self, state: TaskState) -> String {
        let opening = match state {
            TaskState::Failed => "The task failed.",
            TaskState::Rejected => "The task was rejected.",
            TaskState::Canceled => "The task was canceled.",
            TaskState::InputRequired => "The task has a question.",
            TaskState::AuthRequired => "The task is on hold.",
            _ => "The task is still running.",
        };
        let lines = [
            opening,
            &self.message,
            self.next.as_deref().unwrap_or_default(),
        ];
        Vec::from_iter(lines.into_iter().filter(|line| !line.is_empty())).join("\n")
    }
}
