//! Mistakes in a decision's settings.

use crosstie::config::Config;

use crate::harness::Project;

const MANUAL: &str = include_str!("../../../../../docs/decisions.md");

fn error(config: &str) -> String {
    let project = Project::new(config);
    let error = Config::load(&project.path("crosstie.yaml")).err();
    error.map(|error| error.to_string()).unwrap_or_default()
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (step, expected) in [
        ("decide: {among: []}", "has no members"),
        ("decide: {among: [a, a]}", "`a` is listed twice"),
        ("decide: {among: [a, othr]}", "did you mean `other`"),
        ("decide: {among: [a], rule: {quorum: 2}}", "cannot be met"),
        ("decide: {among: [a], rule: {quorum: 0}}", "above 0"),
        ("decide: {among: [a], rule: quorum}", "`{quorum: N}`"),
        (
            "decide: {among: [a], rule: majorty}",
            "did you mean `majority`",
        ),
        ("decide: {among: [a], rounds: 0}", "above 0"),
        ("decide: {among: [a], timeout: 0s}", "in no time"),
        (
            "decide: {among: [a], compare: answer.text}",
            "does not read `answer`",
        ),
        ("decide: {among: [a], compare: }", "does not read `answer`"),
        ("decide: {among: [a], check: }", "a condition must be"),
        (
            "decide: {among: [a], with: '${{ answer }}'}",
            "unknown variable `answer`",
        ),
        (
            "decide: {among: [a], otherwise: fail, by: [x]}",
            "nobody rules",
        ),
        (
            "{decide: {among: [a], with: x}, with: x}",
            "keep one of them",
        ),
        ("fail: ${{ steps.first.value }}", "unknown field `value`"),
    ] {
        let error = error(&format!(
            "agents:\n  a: {{output: x}}\n  other:\n    steps:\n    - {{id: first, agent: a}}\n    - {step}\n"
        ));
        assert!(error.contains(expected), "{step}: {error}");
        assert!(error.contains("crosstie.yaml:6"), "{step}: {error}");
    }
}

#[test]
fn the_manuals_example_is_valid() {
    let (_, rest) = MANUAL.split_once("```yaml\n").unwrap();
    assert_eq!(error(rest.split_once("```").unwrap().0), "");
}
