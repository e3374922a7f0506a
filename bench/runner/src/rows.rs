//! What is measured, and beside whom.

use crate::servers::Server;

/// One line of the table.
pub struct Row {
    pub name: &'static str,
    pub work: Work,
    pub peer: Server,
}

/// What the agent does with a message. Either way, its artifact is the message's text.
#[derive(Clone, Copy)]
pub enum Work {
    Echo,
    /// One call to a stdio MCP server, whose tool Crosstie is told has this effect.
    Tool {
        effect: &'static str,
    },
}

pub const ROWS: &[Row] = &[
    Row {
        name: "send",
        work: Work::Echo,
        peer: Server::A2aServerLf,
    },
    Row {
        name: "tool-read",
        work: Work::Tool { effect: "read" },
        peer: Server::A2aServerLf,
    },
    Row {
        name: "tool-write",
        work: Work::Tool { effect: "write" },
        peer: Server::A2aServerLf,
    },
];
