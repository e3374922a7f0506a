//! `crosstie test`.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::harness::Project;

const CONFIG: &str = r#"
server: {database: "${NO_SUCH_DATABASE}"}
auth: {keys: {ana: {key: "${NO_SUCH_KEY}"}}}
credentials:
  erp: {key: "${NO_SUCH_KEY}"}
mcp:
  erp:
    url: ${NO_SUCH_URL}
    credentials: erp
    tools:
      "get_*": {effect: read}
      lookup: {effect: read}
      pay: {effect: irreversible, deny: "${{ args.amount > 1000 }}"}
peers:
  books: {url: "${NO_SUCH_URL}"}
models:
  main: {provider: anthropic, model: m, api_key: "${NO_SUCH_KEY}"}
agents:
  pay:
    steps:
      - id: invoice
        tool: erp.lookup
        with: {number: "${{ input.text }}"}
        retry: {attempts: 2, backoff: 1ms}
      - {id: payment, tool: erp.pay, with: {amount: "${{ steps.invoice.data.total }}"}}
    output: ${{ steps.payment.text }}
  note:
    steps:
      - each: ${{ input.data }}
        steps: [{tool: erp.note, with: {n: "${{ item }}"}}]
    output: ${REGION:-eu} for ${{ caller.id }} as ${{ caller.roles }}
  book:
    steps:
      - {id: booked, skill: booking}
      - {agent: vat, with: "${{ steps.booked.data }}"}
  vat: {command: [sh, -c, "echo ran >> runs; echo real"]}
  clerk: {model: main, tools: [erp.*], delegates: [pay]}
  vote:
    steps: [{id: winner, decide: {among: [pay, vat]}}]
  brief:
    steps:
      - {id: person, resource: "erp.people://{id}", with: {id: "${{ input.text }}"}}
      - {id: request, prompt: erp.greet, with: {name: "${{ steps.person.data.name }}"}}
      - {agent: reader, with: "${{ steps.request.text }}"}
  reader: {model: main, resources: ["erp.docs://*"]}
  slow: {steps: [{ask: Well?, timeout: 200ms}]}
"#;

/// The exit code, and what became of each case.
async fn test_in(project: &Project, arguments: &[&str]) -> (i32, Vec<Value>) {
    // With --crash this may take long on a busy machine, and each case has a timeout of its own.
    let mut command = project.command(&[&["test", "--json"], arguments].concat());
    let output = command.output().await.unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let cases = report["cases"].as_array();
    let cases = cases.unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    (output.status.code().unwrap(), cases.clone())
}

fn project(cases: &str) -> Project {
    let project = Project::empty();
    project.write("crosstie.yaml", CONFIG);
    project.write("tests.yaml", cases);
    project
}

async fn assert_pass_with_crashes(project: &Project, file: &str) {
    let (code, cases) = test_in(project, &[file, "--crash"]).await;
    for case in cases {
        assert_eq!(case["failures"], Value::Array(Vec::new()), "{case:#}");
        assert!(case["crashes"].as_u64() >= Some(2), "{case:#}");
    }
    assert_eq!(code, 0);
}

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

async fn assert_example_passes(name: &str) {
    let file = repository().join("examples").join(name).join("tests.yaml");
    assert_pass_with_crashes(&Project::empty(), file.to_str().unwrap()).await;
}

#[tokio::test]
async fn the_onboarding_example_passes_its_cases() {
    assert_example_passes("onboarding").await;
}

#[tokio::test]
async fn the_invoice_example_passes_its_cases() {
    assert_example_passes("invoice").await;
}

#[tokio::test]
async fn the_research_example_passes_its_cases() {
    assert_example_passes("research").await;
}

#[tokio::test]
async fn the_example_of_four_servers_passes_its_cases() {
    assert_example_passes("four-servers/onboarding").await;
}

#[tokio::test]
async fn the_cases_in_the_manual_pass() {
    let manual = std::fs::read_to_string(repository().join("docs/testing.md")).unwrap();
    let blocks = |fence| {
        manual
            .split(fence)
            .skip(1)
            .map(|it| it.split("```").next().unwrap())
    };
    let pairs = Vec::from_iter(blocks("```yaml\n").zip(blocks("```yaml tests.yaml\n")));
    assert_eq!(pairs.len(), 2);
    for (config, cases) in pairs {
        let project = project(cases);
        project.write("crosstie.yaml", config);
        assert_pass_with_crashes(&project, "tests.yaml").await;
    }
}

#[tokio::test]
async fn a_list_of_replies_gives_the_same_outcome_after_any_crash() {
    let cases = r#"
defaults:
  input: INV-7
  tools: {erp.lookup: {data: {total: 7}}}
cases:
  - name: a read that fails once
    tools:
      erp.lookup: [{error: busy}, {data: {total: 7}}, {error: asked too often}]
      erp.pay: [Paid, Paid again]
    approvals: {erp.pay: approve}
    expect:
      output: Paid
      calls: {erp.lookup: 2, erp.pay: [{amount: 7}]}
  - name: a write whose reply is lost
    tools: {erp.pay: [{lost: true}, Paid at last]}
    approvals: {erp.pay: [approve, retry]}
    expect: {output: Paid at last, calls: {erp.pay: 2}}
  - name: writes side by side
    agent: note
    input: {data: [1, 2]}
    caller: {id: "key:ana", roles: [hr]}
    env: {REGION: us}
    tools: {erp.note: [{when: {n: 2}, text: two}, {when: {n: 1}, text: one}]}
    expect:
      output: us for key:ana as ["hr"]
      calls: {erp.note: [{n: 2}, {n: 1}]}
"#;
    assert_pass_with_crashes(&project(cases), "tests.yaml").await;
}

#[tokio::test]
async fn peers_programs_and_decisions_are_scripted() {
    let cases = r#"
cases:
  - name: a peer that asks
    agent: book
    input: {text: Book this, files: [tests.yaml]}
    answers: [2027]
    skills: {books: [booking]}
    peers:
      books: [{when: Book this, ask: Which year?}, {when: 2027, data: {net: 100}}]
    agents:
      vat: {when: {data: {net: 100}}, data: {vat: 19}}
    expect:
      questions: [{contains: Which year?}]
      output: {data: {vat: 19}}
      calls: {books: [{files: [{filename: tests.yaml}]}], vat: 1}
  - name: a tie
    agent: vote
    input: x
    agents: {pay: heads, vat: tails}
    approvals: {winner: {settle: tails}}
    expect: {output: tails, calls: {erp.lookup: 0}}
"#;
    let project = project(cases);
    assert_pass_with_crashes(&project, "tests.yaml").await;
    assert_eq!(project.read("runs"), "", "a program was run");
    assert!(!project.path(".crosstie").exists());
}

#[tokio::test]
async fn the_rules_hold_and_a_task_may_be_left_waiting() {
    let cases = r#"
defaults: {input: x}
cases:
  - name: refused by a rule
    tools: {erp.lookup: {data: {total: 5000}}}
    expect: {state: failed, message: {contains: refused}, calls: {erp.pay: 0}}
  - name: left in the inbox
    tools: {erp.lookup: {data: {total: 5}}}
    expect: {state: auth-required}
  - name: a pick whose effect nobody states
    agent: clerk
    models:
      main: [{calls: [{tool: erp.note, with: {n: 1}}]}, {when: {contains: denied}, reject: "No"}]
    approvals: {erp.note: deny}
    expect: {state: rejected, message: "No", calls: {erp.note: 0}}
  - name: a question that runs out
    agent: slow
    expect: {state: failed, message: {contains: timed out}}
  - name: resources and prompts
    agent: brief
    tools:
      erp.resources/read:
        - {when: {uri: "people://x"}, data: {name: Ada}}
        - {when: {uri: "docs://style"}, text: Be brief}
      erp.resources/list: {data: [{uri: "docs://style", name: Style}]}
      erp.prompts/get: {when: {name: greet, arguments: {name: Ada}}, text: Greet Ada}
    models:
      reader:
        - {when: Greet Ada, calls: [{tool: erp.resources/list}]}
        - when: {contains: "docs://style"}
          calls: [{tool: erp.resources/read, with: {uri: "docs://style"}}]
        - {when: {contains: Be brief}, text: Hi}
    expect: {output: Hi, calls: {erp.resources/read: 2}}
  - name: a real program
    agent: vat
    real: [vat]
    expect: {output: real}
"#;
    let project = project(cases);
    let (code, cases) = test_in(&project, &["tests.yaml"]).await;
    assert_eq!((code, cases.len()), (0, 6), "{cases:#?}");
    assert_eq!(project.read("runs"), "ran\n");
}

#[tokio::test]
async fn each_kind_of_failure_says_what_differs() {
    let cases = r#"
defaults:
  input: x
  tools: {erp.lookup: {data: {total: 7}}, erp.pay: Paid}
cases:
  - {name: state}
  - {name: output, approvals: {erp.pay: approve}, expect: {output: "Unpaid"}}
  - {name: calls, approvals: {erp.pay: approve}, expect: {calls: {erp.pay: [{amount: 8}]}}}
  - {name: guard, approvals: {erp.pay: approve, erp.lookup: approve}}
  - {name: answer, approvals: {erp.pay: approve}, answers: [yes]}
  - {name: ruling, approvals: {erp.pay: retry}}
  - {name: script, agent: vat, expect: {state: failed}}
  - {name: when, tools: {erp.lookup: {when: {number: y}}}, expect: {state: failed}}
  - {name: time, tools: {erp.pay: {lost: true}}, approvals: {erp.pay: [approve, retry]}, timeout: 1s}
  - {name: "\e[2Jescape", approvals: {erp.pay: approve}, tools: {erp.pay: {error: "\e[2J"}}}
"#;
    let output = project(cases).run(&["test", "tests.yaml"]).await;
    assert_eq!(output.code, 1, "{output:?}");
    for words in [
        "state: expected completed, found auth-required",
        r#"output.text: expected "Unpaid", found "Paid""#,
        r#"calls.erp.pay: expected [{"amount":8}], found 1: [{"amount":7}]"#,
        "approvals.erp.lookup: the case has 1, and the inbox asked for 0",
        "answers: the case has 1, and the task asked for 0",
        "the ruling on erp.pay was refused",
        "give it a reply under `agents`, or list it in `real`",
        r#"erp.lookup was called with {"number":"x"}, which fits no `when`"#,
        "still at work after 1s",
        "0 passed, 10 failed",
    ] {
        assert!(output.stdout.contains(words), "{words}\n{}", output.stdout);
    }
    assert!(!output.stdout.contains('\x1b'));
}

#[tokio::test]
async fn a_crash_finds_a_write_that_the_configuration_takes_for_a_read() {
    let cases = r#"
cases:
  - {name: another, input: x}
  - name: lookups that count
    input: x
    effects: {erp.lookup: write}
    tools: {erp.lookup: {data: {total: 7}}}
    expect: {state: auth-required}
"#;
    let project = project(cases);
    let (code, _) = test_in(&project, &["tests.yaml", "--case", "count"]).await;
    assert_eq!(code, 0);
    let (code, cases) = test_in(&project, &["tests.yaml", "--case", "count", "--crash"]).await;
    let failure = cases[0]["failures"][0].as_str().unwrap();
    assert!(
        failure.starts_with("after a crash just before commit"),
        "{failure}"
    );
    assert!(
        failure.contains("erp.lookup took effect twice"),
        "{failure}"
    );
    assert_eq!(code, 1);
}

#[tokio::test]
async fn a_real_write_is_not_repeated_by_a_crash() {
    let project = Project::new(
        "mcp:\n  test: TEST_TOOLS\nagents:\n  a: {steps: [{tool: test.write, with: {key: '${{ task.id }}'}}]}",
    );
    let cases = "cases: [{name: real, input: x, real: [test], expect: {calls: {test.write: 1}}}]";
    project.write("tests.yaml", cases);
    assert_pass_with_crashes(&project, "tests.yaml").await;
    let calls = project.calls("write");
    assert!(calls.len() > 2);
    assert_eq!(
        std::collections::HashSet::<_>::from_iter(&calls).len(),
        calls.len()
    );
}

#[tokio::test]
async fn a_mistake_is_shown_where_it_is_and_nothing_runs() {
    for (case, words) in [
        ("expcet: {}", "did you mean `expect`"),
        ("agent: pya", "did you mean `pay`"),
        ("tools: {epr.pay: x}", "did you mean `erp`"),
        ("tools: {erp.pay: {txet: x}}", "did you mean `text`"),
        ("tools: {erp.pay: {text: x, error: y}}", "only one of"),
        ("agents: {vat: {ask: x}}", "without `events: true`"),
        ("real: [erp], tools: {erp.pay: x}", "takes no script"),
        ("approvals: {erp.pay: allow}", "expected `approve`"),
        ("answers: [{files: [gone.pdf]}]", "cannot read gone.pdf"),
        ("expect: {state: complete}", "did you mean `completed`"),
        ("expect: {output: {total: 1}}", "go under `data`"),
        ("expect: {calls: {erp.pya: 0}}", "did you mean `erp.pay`"),
    ] {
        let project = project(&format!("cases:\n  - {{name: a, input: x, {case}}}\n"));
        let output = project.run(&["test", "tests.yaml"]).await;
        assert!(output.stderr.contains(words), "{case}: {}", output.stderr);
        assert!(output.stderr.contains("tests.yaml:2:"), "{}", output.stderr);
        assert_eq!((output.code, &*output.stdout), (1, ""));
    }
    let empty = project("# Nothing yet\n")
        .run(&["test", "tests.yaml"])
        .await;
    assert!(empty.stderr.contains("has no `cases`"), "{empty:?}");
}

#[tokio::test]
async fn a_file_as_people_save_it_gives_the_same_result() {
    let cases = "\u{feff}# é\r\ncases:\r\n  - name: é\r\n    agent: vat\r\n    input: 1.10\r\n    \
                 agents: {vat: {when: '1.10', text: é}}\r\n    expect: {output: é}\r\n";
    let output = project(cases).run(&["test", "tests.yaml"]).await;
    assert_eq!(
        output.stdout, "ok    é\n\n1 passed, 0 failed\n",
        "{output:?}"
    );
}
