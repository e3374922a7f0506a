//! The tools.
//!
//! `read`, `idempotent`, `write` and `irreversible` are annotated so, and `plain` not at all. They
//! record `{"tool", "key"}` in the ledger at once. Then they wait until the file named by `hold`
//! exists, answer `isError` with `fail`, exit with `exit`, or return `{"key"}`. A call that is
//! cancelled while it waits leaves the file `cancelled-KEY`. See `asking` for more.
//!
//! The file `instructions` has the server's. With the file `tells-of-changes`, it tells when
//! `tools.json` appears.

use std::borrow::Cow;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CancelTaskParams, ContentBlock,
    GetPromptRequestParams, GetPromptResponse, GetTaskParams, GetTaskResult,
    ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
    ProgressNotificationParam, ProtocolVersion, ReadResourceRequestParams, ReadResourceResponse,
    ServerConfig, SubscriptionFilter, Tool, UpdateTaskParams,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Map, Value, json};

use super::asking::{Asked, typed};
use super::shelf;

/// Small, so that every test reads a paged list.
const PAGE: usize = 5;

#[derive(Clone)]
pub(super) struct Tools {
    pub(super) dir: PathBuf,
    pub(super) legacy: bool,
}

impl Tools {
    pub(super) fn new(dir: PathBuf, legacy: bool) -> Self {
        Self { dir, legacy }
    }

    /// The usual tools. Those in `tools.json` come on top, or replace one of the same name.
    fn list(&self) -> Vec<Tool> {
        let read = json!({"readOnlyHint": true});
        let any = json!({"type": "object"});
        let tool = |name, hints| json!({"name": name, "inputSchema": any, "annotations": hints});
        let mut tools = vec![
            tool("echo", read.clone()),
            tool("read", read.clone()),
            tool("idempotent", json!({"idempotentHint": true})),
            tool("write", json!({"destructiveHint": false})),
            tool("irreversible", json!({"destructiveHint": true})),
            tool("plain", Value::Null),
        ];
        tools.extend(
            ["about", "big", "noisy", "reply", "spawn"].map(|name| tool(name, read.clone())),
        );
        if let Ok(extra) = std::fs::read(self.dir.join("tools.json")) {
            let extra: Vec<Value> = serde_json::from_slice(&extra).unwrap();
            tools.retain(|tool| extra.iter().all(|other| other["name"] != tool["name"]));
            tools.extend(extra);
        }
        serde_json::from_value(tools.into()).unwrap()
    }

    /// Adds to the ledger.
    pub(super) fn note(&self, tool: &str, args: &Value) {
        let line = format!("{}\n", json!({"tool": tool, "key": args["key"]}));
        let ledger = std::fs::File::options()
            .create(true)
            .append(true)
            .open(self.dir.join(super::LEDGER));
        ledger.unwrap().write_all(line.as_bytes()).unwrap();
    }

    fn tells_of_changes(&self) -> bool {
        self.dir.join("tells-of-changes").exists()
    }

    async fn record(
        &self,
        tool: &str,
        args: &Value,
        answers: Map<String, Value>,
        context: &RequestContext<RoleServer>,
    ) -> CallToolResult {
        let key = &args["key"];
        self.note(tool, args);
        if let Some(message) = args["progress"].as_str() {
            let token = context.meta.get_progress_token().unwrap();
            let progress = ProgressNotificationParam::new(token, 1.0).with_message(message);
            context.peer.notify_progress(progress).await.unwrap();
        }
        while let Some(hold) = args["hold"].as_str()
            && !self.dir.join(hold).exists()
        {
            if context.ct.is_cancelled() {
                let name = format!("cancelled-{}", key.as_str().unwrap_or_default());
                let _ = std::fs::write(self.dir.join(name), "");
                return CallToolResult::error(vec![ContentBlock::text("cancelled")]);
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        if args["fail"] == true {
            return CallToolResult::error(vec![ContentBlock::text("the tool was told to fail")]);
        }
        if args["exit"] == true {
            std::process::exit(1);
        }
        CallToolResult::structured(match answers.is_empty() {
            true => json!({"key": key}),
            false => json!({"key": key, "answers": answers}),
        })
    }
}

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        let mut config = ServerConfig::new(typed(json!({
            "tools": {"listChanged": self.tells_of_changes()},
            "resources": {},
            "prompts": {},
            "extensions": {"io.modelcontextprotocol/tasks": {}},
        })));
        config.instructions = std::fs::read_to_string(self.dir.join("instructions")).ok();
        config
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let tools = self.clone();
        if self.tells_of_changes() {
            tokio::spawn(async move {
                tools.appears("tools.json").await;
                context.peer.notify_tool_list_changed().await
            });
        }
    }

    fn accepted_subscription_filter(
        &self,
        wish: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(wish.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        self.appears("tools.json").await;
        let _ = context.sink().notify_tool_list_changed().await;
        context.cancelled().await;
        Ok(())
    }

    async fn list_resources(
        &self,
        request: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        Ok(shelf::resources(request.and_then(|it| it.cursor)))
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        Ok(shelf::templates())
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        shelf::read(&request.uri).map(Into::into)
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        shelf::prompt(request)
    }

    async fn get_task(
        &self,
        request: GetTaskParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetTaskResult, ErrorData> {
        self.read_task(&request.task_id)
    }

    async fn update_task(
        &self,
        request: UpdateTaskParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.answer_task(&request.task_id, request.input_responses)
    }

    async fn cancel_task(
        &self,
        request: CancelTaskParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        std::fs::write(self.dir.join(format!("cancelled-{}", request.task_id)), "").unwrap();
        Ok(())
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        if self.legacy {
            Cow::Owned(vec![ProtocolVersion::V_2025_06_18])
        } else {
            Cow::Borrowed(ProtocolVersion::KNOWN_VERSIONS)
        }
    }

    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let cursor = request.and_then(|request| request.cursor);
        let start = cursor.map_or(0, |cursor| cursor.parse().unwrap());
        let tools = self.list();
        let more = start + PAGE < tools.len() || self.dir.join("endless-list").exists();
        let page = tools.into_iter().skip(start).take(PAGE).collect();
        let mut result = ListToolsResult::with_all_items(page);
        result.next_cursor = more.then(|| (start + PAGE).to_string());
        Ok(result)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let args = Value::from(request.arguments.clone().unwrap_or_default());
        let result = match request.name.as_ref() {
            "echo" => CallToolResult::structured(args),
            "about" => CallToolResult::structured(json!({
                "pid": std::process::id(),
                "cwd": std::env::current_dir().unwrap(),
                "env": std::env::vars().map(|(name, _)| name).collect::<Vec<_>>(),
                "meta": context.meta,
                "version": context.protocol_version(),
            })),
            "big" => {
                let bytes = args["bytes"].as_u64().unwrap() as usize;
                CallToolResult::success(vec![ContentBlock::text("x".repeat(bytes))])
            }
            "noisy" => {
                println!("Listening, more or less\n{{\"level\":30,\"msg\":\"a log line\"}}\n[1]");
                std::io::stdout().write_all(b"\xff\xfe\n").unwrap();
                CallToolResult::structured(args)
            }
            "reply" if args["error"].is_string() => {
                let message = args["error"].as_str().unwrap().to_owned();
                return Err(ErrorData::internal_error(message, None));
            }
            "reply" => serde_json::from_value(args).unwrap(),
            "spawn" => CallToolResult::structured(json!({
                "pids": [std::process::id(), spawn_stubborn()],
            })),
            tool => match self.ask(&request, &args, &context).await? {
                Asked::Answers(answers) => self.record(tool, &args, answers, &context).await,
                Asked::Reply(reply) => return Ok(reply),
            },
        };
        Ok(result.into())
    }
}

/// Starts a process that ignores SIGTERM and holds our pipes open.
fn spawn_stubborn() -> u32 {
    let child = Command::new("sh")
        .args(["-c", "trap '' TERM; exec sleep 600"])
        .spawn();
    child.unwrap().id()
}
