//! The example's tools as an MCP server.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use crosstie_agents::mcp::IDEMPOTENCY_KEY;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    JsonObject, ListToolsResult, PaginatedRequestParams, ProgressNotificationParam,
    ResourceContents, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::badge;
use super::office::{Desk, Email, Hire, Laptop, Mailbox, Office};

#[derive(Deserialize, JsonSchema)]
struct Badge {
    employee_id: String,
    name: String,
    role: String,
    desk: String,
}

pub(super) struct Server {
    office: Mutex<Office>,
    tools: Vec<Tool>,
}

impl Server {
    pub(super) fn new(records: &Path) -> Self {
        let read = ToolAnnotations::new().read_only(true);
        let write = ToolAnnotations::new().destructive(false);
        let idempotent = write.clone().idempotent(true);
        let irreversible = ToolAnnotations::new().destructive(true);
        Self {
            office: Mutex::new(Office::new(records)),
            tools: vec![
                tool::<Hire>("create_record", "Makes an employee record", &idempotent),
                tool::<Email>("send_email", "Sends an e-mail", &write),
                tool::<Mailbox>("create_mailbox", "Sets up a mailbox", &idempotent),
                tool::<Laptop>("order_laptop", "Orders a laptop", &irreversible),
                tool::<Desk>("assign_desk", "Assigns a desk on a floor", &idempotent),
                tool::<Badge>("print_badge", "Returns a badge as a PDF", &read),
            ],
        }
    }

    fn run(&self, tool: &str, args: Value, key: Option<&str>) -> anyhow::Result<CallToolResult> {
        use serde_json::from_value as parse;
        let mut office = self.office.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = match tool {
            "create_record" => office.create_record(parse(args)?, key),
            "send_email" => office.send_email(parse(args)?),
            "create_mailbox" => office.create_mailbox(parse(args)?, key),
            "order_laptop" => office.order_laptop(parse(args)?),
            "assign_desk" => office.assign_desk(parse(args)?, key),
            _ => return Ok(print_badge(&parse(args)?)),
        };
        Ok(CallToolResult::structured(entry?))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("office", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.clone()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let args = Value::from(request.arguments.unwrap_or_default());
        let Some(activity) = activity(&request.name, &args) else {
            let message = format!("there is no tool `{}`", request.name);
            return Err(ErrorData::invalid_params(message, None));
        };
        if let Some(token) = context.meta.get_progress_token() {
            let progress = ProgressNotificationParam::new(token, 0.0).with_message(activity);
            let _ = context.peer.notify_progress(progress).await;
        }
        let key = context.meta.get(IDEMPOTENCY_KEY).and_then(Value::as_str);
        let result = self.run(&request.name, args, key).unwrap_or_else(failed);
        Ok(result.into())
    }
}

pub(super) fn failed(error: anyhow::Error) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(format!("{error:#}"))])
}

pub(super) fn tool<Args: JsonSchema + 'static>(
    name: &'static str,
    description: &'static str,
    annotations: &ToolAnnotations,
) -> Tool {
    Tool::new(name, description, Arc::new(JsonObject::new()))
        .with_input_schema::<Args>()
        .annotate(annotations.clone().open_world(false))
}

/// The progress message of a call, or `None` if there is no such tool.
fn activity(tool: &str, args: &Value) -> Option<String> {
    let (doing, argument) = match tool {
        "create_record" => ("Making the record of", "name"),
        "send_email" => ("Sending an e-mail to", "to"),
        "create_mailbox" => ("Setting up e-mail for", "name"),
        "order_laptop" => ("Ordering a laptop for", "name"),
        "assign_desk" => ("Finding a desk on floor", "floor"),
        "print_badge" => ("Printing the badge of", "name"),
        _ => return None,
    };
    let subject = args[argument].as_str().unwrap_or_default().trim();
    Some(format!("{doing} {subject}"))
}

fn print_badge(person: &Badge) -> CallToolResult {
    let footer = format!("{}, desk {}", person.employee_id, person.desk);
    let pdf = BASE64_STANDARD.encode(badge::render(&person.name, &person.role, &footer));
    let file = ResourceContents::blob(pdf, "office:///badge.pdf").with_mime_type("application/pdf");
    let mut result = CallToolResult::success(vec![
        ContentBlock::text(format!("The badge of {}: {footer}", person.name)),
        ContentBlock::resource(file),
    ]);
    result.structured_content = Some(json!({
        "employee_id": person.employee_id,
        "desk": person.desk,
    }));
    result
}
