//! What is believed of tools and peers, and what a bad one can do.

mod cards;
mod smuggling;
mod tools;

use crate::harness::Server;

/// The export of the audit log.
async fn audit(server: &Server) -> String {
    server
        .project
        .run(&["audit", "export"])
        .await
        .exits(0)
        .stdout
}
