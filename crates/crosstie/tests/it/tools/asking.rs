//! What a recording tool does before it records, if its arguments say so.
//!
//! `ask` is a list of rounds, each a map from keys to the parameters of an elicitation. The result
//! then has the `answers` by those keys. With `sealed`, a state counts only in the process that
//! made it. With `link`, a call is refused with -32042 until the file `visited` is there.
//! With `reject`, the answers are recorded as `rejected` and get -32602 with that text.
//!
//! An older server asks a round's questions at once with `together`. With `late`, it first waits
//! to be cancelled and then for the file of that name. A refused question is recorded as `refused`,
//! and one with `after` waits for that file.
//!
//! With `task` the call becomes a task, which is the file `task-KEY`, and ends when the file named
//! by `hold` is there. Its cancellation leaves the file `cancelled-KEY`.

use std::time::Duration;

use futures::future::try_join_all;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CustomNotification, CustomRequest, ErrorCode,
    GetTaskResult, InputResponses,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::Tools;

pub(super) enum Asked {
    Answers(Map<String, Value>),
    Reply(CallToolResponse),
}

pub(super) fn typed<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// The first round that lacks an answer, as `inputRequests`.
fn open_round(args: &Value, answers: &Map<String, Value>) -> Option<Value> {
    let mut rounds = args["ask"].as_array()?.iter().flat_map(Value::as_object);
    let round = rounds.find(|round| round.keys().any(|key| !answers.contains_key(key)))?;
    let request = |params| json!({"method": "elicitation/create", "params": params});
    Some(round.iter().map(|(key, it)| (key, request(it))).collect())
}

fn task(id: &str, members: Value) -> Value {
    let time = "2026-01-01T00:00:00Z";
    let mut task = json!({"taskId": id, "createdAt": time, "lastUpdatedAt": time, "ttlMs": null});
    task["pollIntervalMs"] = 20.into();
    (task.as_object_mut().unwrap()).extend(members.as_object().unwrap().clone());
    task
}

impl Tools {
    pub(super) async fn ask(
        &self,
        request: &CallToolRequestParams,
        args: &Value,
        context: &RequestContext<RoleServer>,
    ) -> Result<Asked, ErrorData> {
        if args["task"] == true {
            let id = args["key"].as_str().unwrap();
            self.note(&request.name, args);
            self.keep_task(id, &json!({"args": args, "answers": {}}));
            let handle = task(id, json!({"resultType": "task", "status": "working"}));
            return Ok(Asked::Reply(CallToolResponse::Task(typed(handle))));
        }
        if args["link"].is_object() && !self.dir.join("visited").exists() {
            self.tell_of_visit(&args["link"], context);
            let data = json!({"elicitations": [args["link"]]});
            return Err(ErrorData::new(ErrorCode(-32042), "go there", Some(data)));
        }
        if self.legacy {
            return self.ask_directly(args, context).await.map(Asked::Answers);
        }
        let state = request.request_state.as_deref().map(serde_json::from_str);
        let (pid, mut answers): (u32, Map<_, _>) = state.map(Result::unwrap).unwrap_or_default();
        if args["sealed"] == true && pid != 0 && pid != std::process::id() {
            return Err(ErrorData::invalid_params("Invalid requestState", None));
        }
        answers.extend(request.input_responses.clone().unwrap_or_default());
        let Some(requests) = open_round(args, &answers) else {
            if let Some(why) = args["reject"].as_str() {
                self.note("rejected", args);
                return Err(ErrorData::invalid_params(why.to_owned(), None));
            }
            return Ok(Asked::Answers(answers));
        };
        self.note("round", args);
        Ok(Asked::Reply(CallToolResponse::InputRequired(typed(
            json!({
                "resultType": "input_required",
                "inputRequests": requests,
                "requestState": json!([std::process::id(), answers]).to_string(),
            }),
        ))))
    }

    async fn ask_directly(
        &self,
        args: &Value,
        context: &RequestContext<RoleServer>,
    ) -> Result<Map<String, Value>, ErrorData> {
        if let Some(file) = args["late"].as_str() {
            self.note("late", args);
            context.ct.cancelled().await;
            self.note("ignored", args);
            self.appears(file).await;
        }
        let mut answers = Map::new();
        let rounds: Option<Vec<Map<String, Value>>> = typed(args["ask"].clone());
        for round in rounds.unwrap_or_default() {
            let mut questions = Vec::new();
            for (key, params) in round {
                questions.push(self.ask_one(key, params, args, context));
            }
            if args["together"] == true {
                answers.extend(try_join_all(questions).await?);
                continue;
            }
            for question in questions {
                answers.extend([question.await?]);
            }
        }
        Ok(answers)
    }

    async fn ask_one(
        &self,
        key: String,
        params: Value,
        args: &Value,
        context: &RequestContext<RoleServer>,
    ) -> Result<(String, Value), ErrorData> {
        if let Some(file) = params["after"].as_str() {
            self.appears(file).await;
        }
        self.note("round", args);
        let request = CustomRequest::new("elicitation/create", Some(params));
        let answer = tokio::select! {
            answer = context.peer.send_request(request.into()) => answer,
            () = self.appears("give-up") => return Err(ErrorData::internal_error("too slow", None)),
        };
        let answer = answer.inspect_err(|_| self.note("refused", args));
        let answer = answer.map_err(|it| ErrorData::internal_error(it.to_string(), None))?;
        Ok((key, json!(answer)))
    }

    pub(super) async fn appears(&self, file: &str) {
        while !self.dir.join(file).exists() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    fn tell_of_visit(&self, link: &Value, context: &RequestContext<RoleServer>) {
        let (tools, peer) = (self.clone(), context.peer.clone());
        let params = json!({"elicitationId": link["elicitationId"]});
        let word = CustomNotification::new("notifications/elicitation/complete", Some(params));
        tokio::spawn(async move {
            tools.appears("visited").await;
            peer.send_notification(word.into()).await
        });
    }

    fn keep_task(&self, id: &str, kept: &Value) {
        let draft = self.dir.join(format!("draft-{id}"));
        std::fs::write(&draft, kept.to_string()).unwrap();
        std::fs::rename(draft, self.dir.join(format!("task-{id}"))).unwrap();
    }

    fn kept_task(&self, id: &str) -> Result<Value, ErrorData> {
        let kept = std::fs::read(self.dir.join(format!("task-{id}")));
        let kept = kept.map_err(|_| ErrorData::invalid_params("no such task", None))?;
        Ok(serde_json::from_slice(&kept).unwrap())
    }

    pub(super) fn read_task(&self, id: &str) -> Result<GetTaskResult, ErrorData> {
        let kept = self.kept_task(id)?;
        let (args, answers) = (&kept["args"], kept["answers"].as_object().unwrap());
        let is_held = (args["hold"].as_str()).is_some_and(|it| !self.dir.join(it).exists());
        let open = open_round(args, answers).filter(|_| !self.dir.join("visited").exists());
        let members = match open {
            Some(requests) => json!({"status": "input_required", "inputRequests": requests}),
            None if is_held => json!({"status": "working", "statusMessage": "On it"}),
            None if args["fail"] == true => {
                json!({"status": "failed", "error": {"code": -32603, "message": "it broke"}})
            }
            None => {
                let result = json!({"content": [], "structuredContent": {"answers": answers}});
                json!({"status": "completed", "result": result})
            }
        };
        Ok(typed(task(id, members)))
    }

    pub(super) fn answer_task(&self, id: &str, answers: InputResponses) -> Result<(), ErrorData> {
        let mut kept = self.kept_task(id)?;
        kept["answers"].as_object_mut().unwrap().extend(answers);
        self.keep_task(id, &kept);
        Ok(())
    }
}
