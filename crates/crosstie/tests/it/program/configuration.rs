//! Mistakes in a program's settings.

use crosstie::config::Config;

use crate::harness::Project;

#[test]
fn a_mistake_is_named() {
    let cases = [
        (
            "{command: [a], output: b}",
            "cannot have both `output` and `command`",
        ),
        (
            "{command: [a], http: 'http://127.0.0.1'}",
            "cannot have both `command` and `http`",
        ),
        ("{events: true}", "this agent does nothing"),
        (
            "{command: [a], headers: {a: b}}",
            "`headers` goes with `http`, not with `command`",
        ),
        (
            "{http: 'http://127.0.0.1', cwd: a}",
            "`cwd` goes with `command`, not with `http`",
        ),
        (
            "{output: a, effect: read}",
            "`effect` goes with `command` or `http`",
        ),
        ("{command: []}", "the command is empty"),
        ("{command: python3 a.py}", "expected a list"),
        ("{command: [python3 a.py]}", "put commas between the words"),
        ("{command: [a], concurrency: 0}", "a whole number above 0"),
        (
            "{command: [a], timeout: 0s}",
            "nothing can be done in no time",
        ),
        ("{command: [a], deny: }", "a condition must be"),
        (
            "{command: [a], deny: '${{ input.text }}'}",
            "unknown variable `input`",
        ),
        ("{http: 'localhost:80'}", "not an HTTP address"),
        (
            "{http: 'http://127.0.0.1', headers: {Idempotency-Key: a}}",
            "sets this header itself",
        ),
    ];
    for (agent, expected) in cases {
        let project = Project::new(&format!("agents:\n  a: {agent}\n"));
        let error = Config::load(&project.path("crosstie.yaml")).err();
        let error = error.map(|error| error.to_string()).unwrap_or_default();
        assert!(error.contains(expected), "{agent}: {error}");
    }
}
