//! Replies that are not yet a call's result.

use crosstie_a2a::Json;
use indexmap::IndexMap;
use rmcp::model::ServerResult;
use serde::Deserialize;
use serde_json::Value;

use super::elicitation::{self, Elicitation, Questions};
use super::failure::Failure;
use super::verbatim;

/// In 2025-11-25, the error of a call that needs the user to follow links first.
const LINKS_REQUIRED: i32 = -32042;

/// A person answers them one at a time.
const MOST_QUESTIONS: usize = 100;

pub(super) enum Interim {
    /// The server wants the request again, with the answers and this state.
    Input(Questions, Option<String>),
    /// The server goes on as the task with this id.
    Task(String),
}

/// The members of an interim result, and of a task.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Members {
    result_type: Option<String>,
    request_state: Option<String>,
    task_id: Option<String>,
    pub(super) input_requests: Option<IndexMap<String, Value>>,
    pub(super) status: Option<String>,
    pub(super) status_message: Option<String>,
    pub(super) poll_interval_ms: Option<f64>,
    pub(super) result: Option<Json>,
    pub(super) error: Option<rmcp::ErrorData>,
}

impl Members {
    pub(super) fn of(reply: &ServerResult) -> Option<Result<Self, Failure>> {
        let members = verbatim::result(reply)?.parse();
        Some(members.map_err(|_| Failure::lost("its reply is not valid MCP")))
    }
}

impl Interim {
    pub(super) fn of(reply: &ServerResult) -> Result<Option<Self>, Failure> {
        let Some(members) = Members::of(reply).transpose()? else {
            return Ok(None);
        };
        match (members.result_type.as_deref(), members.task_id) {
            (None | Some("complete"), _) => Ok(None),
            (Some("input_required"), _) => {
                let questions = questions(members.input_requests.unwrap_or_default())?;
                Ok(Some(Self::Input(questions, members.request_state)))
            }
            (Some("task"), Some(id)) => Ok(Some(Self::Task(id))),
            _ => Err(Failure::lost("its reply is of an unknown type")),
        }
    }

    /// The links to follow, if that is why the call was refused.
    pub(super) fn links_in(failure: &Failure) -> Option<Result<Questions, Failure>> {
        let error = failure.error().filter(|it| it.code.0 == LINKS_REQUIRED)?;
        let links = error.data.as_ref()?["elicitations"].as_array()?;
        let links = links.iter().enumerate().take(MOST_QUESTIONS);
        let links = links.map(|(index, params)| Ok((index.to_string(), read(params)?)));
        let links: Result<Questions, _> = links.collect();
        let are_links = |it: &Questions| !it.is_empty() && it.values().all(Elicitation::is_link);
        (links.as_ref().map_or(true, are_links)).then_some(links)
    }
}

/// A server's `inputRequests`.
pub(super) fn questions(requests: IndexMap<String, Value>) -> Result<Questions, Failure> {
    if requests.len() > MOST_QUESTIONS {
        let why = format!("it asked more than {MOST_QUESTIONS} questions at once");
        return Err(Failure::refused(why));
    }
    let question = |(key, request): (String, Value)| match request["method"].as_str() {
        Some(elicitation::METHOD) => Ok((key, read(&request["params"])?)),
        other => Err(Failure::refused(format!(
            "it asked for `{:.60}`, which Crosstie does not offer",
            other.unwrap_or_default()
        ))),
    };
    requests.into_iter().map(question).collect()
}

fn read(params: &Value) -> Result<Elicitation, Failure> {
    Elicitation::read(params).map_err(|what| Failure::refused(format!("it asked for {what}")))
}
