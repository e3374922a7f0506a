//! `export`, and a program's `tools`, as `check` sees them.

use crate::harness::Project;

#[tokio::test]
async fn a_mistake_is_named() {
    let agent = |settings| format!("mcp: {{t: {{command: a}}}}\nagents: {{a: {{{settings}}}}}");
    let export = |export| format!("mcp: {{t: {{command: a, export: {export}}}}}");
    for (config, expected) in [
        (export("{prefx: a}"), "did you mean `prefix`"),
        (export("{prefix: 'a b'}"), "cannot begin the name of a tool"),
        (export("{allow: []}"), "names no role"),
        (export("[a]"), "a map with `prefix`"),
        (export("false"), "no `agents`"),
        (
            agent("command: [a], tools: [u.x]"),
            "unknown MCP server `u`",
        ),
        (agent("command: [a], delegates: [b]"), "unknown agent `b`"),
    ] {
        let output = Project::new(&format!("{config}\n")).run(&["check"]).await;
        assert_ne!(output.code, 0, "{config}");
        assert!(output.stderr.contains(expected), "{}", output.stderr);
    }
}
