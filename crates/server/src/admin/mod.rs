//! The admin API: all tasks with their journals, and the inbox. It needs credentials.
//!
//! [`operations`] is the one table of it. The routes and the OpenAPI document both come from
//! there, and the document's schemas come from the signatures of the handlers.

mod agents;
mod audit;
mod console;
mod extract;
mod inbox;
mod openapi;
mod operation;
mod purge;
mod story;
mod tasks;
mod trust;

use std::sync::Arc;

use axum::http::StatusCode;
use axum::routing::MethodRouter;

pub(crate) use self::agents::sender;
pub(crate) use self::extract::Operator;
pub use self::inbox::RulingRequest;
use self::operation::Operation;
pub use self::purge::PurgeRequest;
pub use self::tasks::{TaskList, TaskQuery};
use crate::routes::App;

fn operations() -> Vec<Operation> {
    const NO_TASK: &str = "There is no such task.";
    vec![
        Operation::get("/admin/tasks", tasks::list).named("listTasks", "List all callers' tasks"),
        Operation::get("/admin/tasks/counts", tasks::count)
            .named("countTasks", "Count the tasks in each state"),
        Operation::get("/admin/tasks/excerpts", tasks::excerpts).named(
            "getExcerpts",
            "Say in a line how tasks began and where they stand",
        ),
        Operation::get("/admin/tasks/{id}", tasks::show)
            .named("getTask", "Show a task with its journal and its children")
            .refuses(StatusCode::NOT_FOUND, NO_TASK),
        Operation::get("/admin/tasks/{id}/story", story::tell)
            .named(
                "getStory",
                "Show a task's conversation, artifacts and timeline",
            )
            .refuses(StatusCode::NOT_FOUND, NO_TASK),
        Operation::get("/admin/tasks/{id}/entries/{path}", story::entry)
            .named("getEntry", "Show what went into an activity and came out")
            .refuses(StatusCode::NOT_FOUND, "There is no such task or entry."),
        Operation::get("/admin/tasks/{id}/files/{file}", story::file)
            .named("getFile", "Download a file of a task")
            .refuses(StatusCode::NOT_FOUND, "There is no such task or file."),
        Operation::get("/admin/tasks/{id}/events", tasks::watch)
            .named("watchTask", "Stream a task's snapshot and later events")
            .refuses(StatusCode::NOT_FOUND, NO_TASK),
        Operation::post("/admin/tasks/{id}/cancel", tasks::cancel)
            .named("cancelTask", "Cancel a task and its children")
            .refuses(StatusCode::BAD_REQUEST, "The task has ended.")
            .refuses(StatusCode::NOT_FOUND, NO_TASK),
        Operation::post("/admin/purge", purge::step)
            .named(
                "purgeTasks",
                "Delete finished trees of tasks, a step at a time",
            )
            .refuses(StatusCode::NOT_FOUND, NO_TASK),
        Operation::get("/admin/inbox", inbox::list)
            .named("listInbox", "List what the caller may rule on"),
        Operation::get("/admin/inbox/digest", inbox::digest).named(
            "getInboxDigest",
            "Count the items, and list the oldest in brief",
        ),
        Operation::get("/admin/inbox/{id}", inbox::show)
            .named("getItem", "Show an item, and what became of it")
            .refuses(StatusCode::FORBIDDEN, "The caller started its task.")
            .refuses(StatusCode::NOT_FOUND, "The caller has no such item."),
        Operation::post("/admin/inbox/{id}/{verdict}", inbox::rule)
            .named("ruleOnItem", "Rule on an item of the inbox")
            .refuses(StatusCode::FORBIDDEN, "The caller started its task.")
            .refuses(StatusCode::NOT_FOUND, "The caller has no such item.")
            .refuses(
                StatusCode::CONFLICT,
                "It waits no longer, or this is not one of its ways out.",
            ),
        Operation::get("/admin/agents", agents::list).named(
            "listAgents",
            "List all agents and peers, with what they use",
        ),
        Operation::post("/admin/agents/{name}/messages", agents::send)
            .named("sendMessage", "Send any agent a message as the operator")
            .refuses(StatusCode::NOT_FOUND, "There is no such agent or task."),
        Operation::get("/admin/map", agents::map).named(
            "getMap",
            "Contact the MCP servers and peers, and show who uses them",
        ),
        Operation::post("/admin/console/links", console::link)
            .named("createSignInLink", "Make a one-time link to the console"),
        Operation::get("/admin/audit", audit::page).named("readAudit", "Read the audit log"),
        Operation::get("/admin/trust", trust::differences).named(
            "listDifferences",
            "List how MCP servers and peers differ from their pins",
        ),
        Operation::post("/admin/trust/{digest}", trust::accept)
            .named("acceptDifference", "Accept a difference from a pin")
            .refuses(StatusCode::CONFLICT, "Nothing differs in this way now."),
        Operation::get("/admin/openapi.json", openapi::serve)
            .named("getOpenApi", "Get this document"),
    ]
}

pub(crate) fn routes() -> Vec<(String, MethodRouter<Arc<App>>)> {
    let operations = operations().into_iter();
    operations.map(|it| (it.path.into(), it.route)).collect()
}
