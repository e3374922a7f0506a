//! The `mcp` section, as `check` sees it.

use crate::harness::Project;

const MANUAL: &str = include_str!("../../../../../docs/tools.md");

#[tokio::test]
async fn the_examples_in_the_manual_are_valid() {
    for rest in MANUAL.split("```yaml\n").skip(1) {
        let (example, _) = rest.split_once("```").unwrap();
        let output = Project::new(example).run(&["check"]).await;
        assert_eq!(output.code, 0, "{output:?}");
    }
}

#[tokio::test]
async fn a_mistake_in_an_entry_is_named_with_its_line() {
    for (entry, expected) in [
        ("t: {effect: read}", "needs `command` or `url`"),
        ("t: {command: a, url: 'http://localhost'}", "not both"),
        ("t: {command: python3 erp.py}", "in `args`"),
        ("t: {command: a, headers: {A: b}}", "does not go with"),
        ("t: {command: a, tools: {'[': {}}}", "glob"),
        ("t: {url: 'localhost:80'}", "not an HTTP address"),
        ("t: {url: 'http://localhost', headers: {Accept: a}}", "sets"),
        ("t.u: {command: a}", "dot"),
    ] {
        let agents = "agents:\n  a: {description: Greets, output: hello}\n";
        let project = Project::new(&format!("mcp:\n  {entry}\n{agents}"));
        let output = project.run(&["check"]).await;
        assert_ne!(output.code, 0, "{entry}");
        for expected in [expected, "crosstie.yaml:2"] {
            assert!(output.stderr.contains(expected), "{}", output.stderr);
        }
    }
}
