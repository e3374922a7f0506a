//! Short runs of the harness: the guarantees hold, and it notices when a safeguard is off.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::process::Command;

use serde_json::Value;

/// Gives the exit code and the report. What a failed run leaves is removed, unless `is_kept`.
fn run(arguments: &str, is_kept: bool) -> (Option<i32>, Value) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_crosstie-faults"));
    let folder = tempfile::tempdir().unwrap();
    if !is_kept {
        command.env("TMPDIR", folder.path());
    }
    let output = command.args(arguments.split(' ')).arg("--json");
    let output = output.output().unwrap();
    eprintln!("{}", String::from_utf8_lossy(&output.stderr));
    let report = serde_json::from_slice(&output.stdout).unwrap();
    (output.status.code(), report)
}

fn assert_holds(store: &str, faults: &[&str]) {
    let (code, report) = run(&format!("--store {store} --seed 1 --callers 40"), true);
    assert_eq!(code, Some(0), "{report:#}");
    let injected = report["faults"].as_object().unwrap();
    assert_eq!(Vec::from_iter(injected.keys()), faults);
    assert!(report["boundaries"].as_u64() > Some(80), "{report:#}");
    assert!(report["checked"]["tasks"].as_u64() > Some(600));
    for (what, count) in report["checked"].as_object().unwrap() {
        assert!(count.as_u64() > Some(0), "no {what} were checked");
    }
    for verdict in ["settled", "retried"] {
        assert!(report["unknown_outcomes"][verdict].as_u64() > Some(0));
    }
}

/// Gives the findings.
fn assert_repeats_an_effect(arguments: &str) -> Vec<Value> {
    let (code, report) = run(&format!("{arguments} --seed 1 --patience 30s"), false);
    assert_eq!(code, Some(1), "{report:#}");
    let findings = report["findings"].as_array().unwrap();
    let is_repeat = |it: &Value| it["what"].as_str().unwrap().ends_with("took effect again");
    assert!(findings.iter().any(is_repeat), "{report:#}");
    findings.clone()
}

#[test]
fn the_guarantees_hold_through_faults_on_sqlite() {
    assert_holds("sqlite", &["boundary", "kill", "pause", "disk", "tool"]);
}

#[test]
fn faults_repeat_an_effect_without_the_stored_intent() {
    assert_repeats_an_effect("--without intent --only boundary --tasks 0");
}

#[test]
#[ignore = "needs PostgreSQL's server to be installed"]
fn the_guarantees_hold_through_faults_on_three_postgres_nodes() {
    let faults = ["boundary", "kill", "pause", "database", "disk", "tool"];
    assert_holds("postgres", &faults);
}

#[test]
#[ignore = "needs PostgreSQL's server to be installed"]
fn a_paused_node_repeats_an_effect_and_breaks_a_stream_without_fencing() {
    let arguments = "--store postgres --without fencing --only pause --faults 4 --tasks 0";
    let findings = assert_repeats_an_effect(arguments);
    assert!(findings.iter().any(|finding| finding["breach"] == "gap"));
}
