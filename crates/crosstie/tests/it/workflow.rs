//! What workflow agents do.

use serde_json::{Value, json};

use crate::harness::{Project, Server, TaskJson, data, message, text, until};

/// Serves the agents under `agents:`, with the tests' tools as `test`.
async fn serve(agents: &str) -> Server {
    Server::start(&format!("mcp:\n  test: TEST_TOOLS\nagents:{agents}")).await
}

#[track_caller]
fn assert_ended(task: &Value, state: &str, reason: &str) {
    assert_eq!(task.state(), state, "{task:#}");
    assert!(task.status_text().contains(reason), "{task:#}");
}

#[tokio::test]
async fn steps_read_earlier_results_and_may_be_skipped_or_fail() {
    let server = serve(
        r#"
  a:
    steps:
      - id: vat
        tool: test.echo
        with: {amount: "${{ input.data.total * 0.19 }}", note: "${{ input.data.note }}"}
      - {id: no, if: "${{ steps.vat.data.amount > 100 }}", tool: test.write, with: {key: no}}
      - {id: bad, tool: test.read, with: {key: bad, fail: true}, on_error: continue}
      - {id: typo, tool: test.echo, with: {n: "${{ input.data.totl }}"}, on_error: continue}
    output:
      vat: ${{ steps.vat.data }}
      no: ${{ steps.no }}
      bad: ${{ [steps.bad.ok, steps.bad.error.contains('told to fail')] }}
      typo: ${{ steps.typo.error }}
      task: ${{ [task.id, task.context_id, task.skill, caller.id, caller.roles] }}
"#,
    )
    .await;
    let mut message = data(json!({"total": 100, "note": "${{ 1 + 1 }} ${HOME}"}));
    message["metadata"] = json!({"skillId": "vat"});
    let task = server.agent("a").send(message).await;
    let expected = json!({
        "vat": {"amount": 19.0, "note": "${{ 1 + 1 }} ${HOME}"},
        "no": {"text": "", "data": null, "files": [], "ok": false, "error": "", "skipped": true},
        "bad": [false, true],
        "typo": "the expression at `agents.a.steps[3].with.n` failed: there is no field `totl`",
        "task": [task["id"], task["contextId"], "vat", "local", []],
    });
    assert_eq!(task.result_data(), &expected);
    assert!(server.project.calls("write").is_empty());
}

#[tokio::test]
async fn a_task_ends_with_its_reason_and_runs_no_further_step() {
    let server = serve(
        r#"
  a:
    steps:
      - {if: "${{ input.text == 'reject' }}", reject: "No ${{ input.text }}s", on_error: continue}
      - {if: "${{ input.text == 'fail' }}", parallel: [{fail: It broke}], on_error: continue}
      - {id: look, tool: test.read, with: {key: k, fail: true}}
      - {tool: test.write, with: {key: never}}
  parent:
    steps: [{id: child, agent: a, on_error: continue}]
    output: ${{ steps.child.error }}
"#,
    )
    .await;
    let agent = server.agent("a");
    assert_ended(&agent.send(text("reject")).await, "REJECTED", "No rejects");
    assert_ended(&agent.send(text("fail")).await, "FAILED", "It broke");
    assert_ended(&agent.send(text("go")).await, "FAILED", "step look: ");
    let parent = server.agent("parent").send(text("reject")).await;
    assert!(parent.result_text().contains("No rejects"), "{parent:#}");
    assert!(server.project.calls("write").is_empty());
}

#[tokio::test]
async fn content_keeps_its_parts_through_agents_and_into_named_artifacts() {
    let server = serve(
        r#"
  echo: {private: true, output: "${{ input }}"}
  a:
    steps:
      - {id: whole, agent: echo}
      - {id: words, agent: echo, with: "${{ input.files[0].filename }} is ${{ input.files[0].base64 }}"}
      - {id: value, agent: echo, with: {n: "${{ input.data.n }}"}}
    artifacts:
      whole: ${{ steps.whole }}
      words: ${{ steps.words }}
      value: ${{ steps.value.data }}
"#,
    )
    .await;
    let parts = json!([
        {"text": "hi"},
        {"data": {"n": 9_007_199_254_740_993_u64}},
        {"raw": "AP8=", "filename": "a.bin", "mediaType": "application/octet-stream"},
    ]);
    let task = server.agent("a").send(message(parts.clone())).await;
    let artifacts = task["artifacts"].as_array().unwrap().iter();
    let artifacts: Value = artifacts
        .map(|it| json!([it["name"], it["parts"]]))
        .collect();
    let expected = json!([
        ["whole", parts],
        ["words", [{"text": "a.bin is AP8="}]],
        ["value", [parts[1]]],
    ]);
    assert_eq!(artifacts, expected);
}

#[tokio::test]
async fn branches_run_side_by_side_and_their_results_are_in_order() {
    let server = serve(
        r#"
  a:
    steps:
      - id: both
        parallel:
          - {id: slow, tool: test.read, with: {key: slow, hold: go}}
          - {id: fast, tool: test.read, with: {key: fast}}
      - {if: false, parallel: [{id: never, ask: Well?}]}
    output: ${{ steps.both.data.map(r, r.data.key) + [steps.slow.data.key, steps.never.skipped] }}
"#,
    )
    .await;
    let (agent, project) = (server.agent("a"), &server.project);
    let task = agent.start(text("x")).await;
    until("both calls", || project.calls("read").len() == 2).await;
    project.write("go", "");
    let task = agent.wait_for(&task, "COMPLETED").await;
    assert_eq!(task.result_data(), &json!(["slow", "fast", "slow", true]));
}

#[tokio::test]
async fn a_write_beside_a_failed_branch_keeps_its_result_also_on_replay() {
    let mut server = serve(
        r#"
  a:
    steps:
      - id: both
        on_error: continue
        parallel:
          - {id: paid, tool: test.write, with: {key: paid, hold: pay}}
          - {id: broken, tool: test.read, with: {key: broken, hold: break, fail: true}}
          - {id: asked, ask: Well?}
      - ask: ${{ [steps.both.ok, steps.paid.ok, steps.broken.ok, steps.asked.ok] }} Go on?
    output: ${{ [steps.both.ok, steps.paid.ok, steps.broken.ok, steps.asked.ok] }}
"#,
    )
    .await;
    let agent = server.agent("a");
    let task = agent.start(text("x")).await;
    until("the write", || server.project.calls("write").len() == 1).await;
    agent.wait_for(&task, "INPUT_REQUIRED").await;
    server.project.write("break", "");
    agent.wait_for(&task, "WORKING").await;
    server.project.write("pay", "");
    let waiting = agent.wait_for(&task, "INPUT_REQUIRED").await;
    assert_eq!(waiting.status_text(), "[false,true,false,false] Go on?");
    server.restart().await;
    let task = agent.answer(&task, text("yes")).await;
    assert_eq!(task.result_data(), &json!([false, true, false, false]));
    assert_eq!(server.project.calls("write"), ["paid"]);
}

#[tokio::test]
async fn each_gives_every_item_its_own_steps_and_keeps_to_its_concurrency() {
    let server = serve(
        r#"
  a:
    steps:
      - id: all
        each: ${{ input.data }}
        concurrency: 2
        steps:
          - {id: first, tool: test.read, with: {key: "${{ item }}", hold: "go-${{ item }}"}}
          - each: [1, 2]
            steps: [{tool: test.echo, with: {key: "${{ steps.first.data.key }}${{ item }}"}}]
    output: ${{ steps.all.data.map(outer, outer.data.map(inner, inner.data.key)) }}
"#,
    )
    .await;
    let (agent, project) = (server.agent("a"), &server.project);
    let task = agent.start(data(json!(["a", "b", "c", "d"]))).await;
    for (started, released) in [(2, "go-b"), (3, "go-c"), (4, "go-d")] {
        until("the next item", || project.calls("read").len() >= started).await;
        assert_eq!(project.calls("read").len(), started);
        project.write(released, "");
    }
    project.write("go-a", "");
    let task = agent.wait_for(&task, "COMPLETED").await;
    let expected = json!([["a1", "a2"], ["b1", "b2"], ["c1", "c2"], ["d1", "d2"]]);
    assert_eq!(task.result_data(), &expected);
    assert_eq!(agent.send(data(json!([]))).await.result_data(), &json!([]));
    assert_ended(
        &agent.send(text("x")).await,
        "FAILED",
        "expected a list, found null",
    );
}

#[tokio::test]
async fn long_workflows_and_long_lists_complete() {
    let step = |n| {
        format!(
            "      - {{id: s{n}, if: '${{{{ steps.s{}.ok }}}}', fail: x}}\n",
            n - 1
        )
    };
    let steps: String = (1..1_000).map(step).collect();
    let server = serve(&format!(
        "
  long:
    steps:
      - {{id: s0, if: false, fail: x}}
{steps}      - id: all
        each: ${{{{ input.data }}}}
        steps: [{{if: '${{{{ input.data[item] != item }}}}', fail: x}}]
    output: ${{{{ [size(steps), size(steps.all.data)] }}}}
"
    ))
    .await;
    let task = server.agent("long").send(data((0..10_000).collect())).await;
    assert_eq!(task.result_data(), &json!([1_001, 10_000]));
}

#[tokio::test]
async fn only_what_is_safe_to_repeat_is_retried() {
    let server = serve(
        r#"
  a:
    steps:
      - {tool: test.read, with: {key: r, fail: true}, retry: &r {attempts: 3, backoff: 1ms}, on_error: continue}
      - {tool: test.write, with: {key: w, fail: true}, retry: *r, on_error: continue}
      - retry: *r
        each: [1]
        steps:
          - {tool: test.write, with: {key: before}}
          - {tool: test.read, with: {key: after, fail: true}}
"#,
    )
    .await;
    assert_ended(
        &server.agent("a").send(text("x")).await,
        "FAILED",
        "told to fail",
    );
    assert_eq!(server.project.calls("read"), ["r", "r", "r", "after"]);
    assert_eq!(server.project.calls("write"), ["w", "before"]);
}

#[tokio::test]
async fn timeouts_end_a_call_a_question_and_a_task() {
    let server = serve(
        r#"
  steps:
    steps:
      - {id: call, tool: test.read, with: {key: k, hold: never}, timeout: 50ms, on_error: continue}
      - {id: question, ask: Well?, timeout: 50ms, on_error: continue}
    output: ${{ [steps.call, steps.question].map(r, r.error.contains('50ms')) }}
  whole: {timeout: 50ms, steps: [{ask: Well?, on_error: continue}], output: late}
"#,
    )
    .await;
    let (steps, whole) = (server.agent("steps"), server.agent("whole"));
    let task = steps.start(text("x")).await;
    let task = steps.wait_for(&task, "COMPLETED").await;
    assert_eq!(task.result_data(), &json!([true, true]));
    let task = whole.start(text("x")).await;
    assert_ended(&whole.wait_for(&task, "FAILED").await, "FAILED", "50ms");
}

#[tokio::test]
async fn a_form_is_asked_for_again_until_the_answer_fits() {
    let server = serve(
        r#"
  a:
    steps:
      - id: form
        status: Asking ${{ input.text }}
        ask: Which floor?
        schema: {type: object, required: [floor], properties: {floor: {type: integer}}}
      - {id: size, ask: Which size?, schema: {enum: [S, L]}}
    output: ${{ [steps.form.data.floor, steps.size.data] }}
"#,
    )
    .await;
    let agent = server.agent("a");
    let task = agent.send(text("Ada")).await;
    for (answer, complaint) in [
        (data(json!({"floor": "top"})), "field `floor`"),
        (text("the third"), "a data part with `floor`"),
    ] {
        let again = agent.answer(&task, answer).await;
        assert_ended(&again, "INPUT_REQUIRED", complaint);
        assert!(again.status_text().ends_with("Which floor?"));
        let schema = &again["status"]["message"]["parts"][2]["data"];
        assert_eq!(schema["required"], json!(["floor"]));
    }
    agent.answer(&task, text(r#"{"floor": 3}"#)).await;
    let task = agent.answer(&task, text("L")).await;
    assert_eq!(task.result_data(), &json!([3, "L"]));
}

#[tokio::test]
async fn schemas_hold_for_input_and_output_and_name_the_field() {
    let server = serve(
        r#"
  a:
    input_schema: {required: [lines], properties: {lines: {items: {required: [amount]}}}}
    output_schema: &out {properties: {first: {type: integer}}}
    output: {first: "${{ input.data.lines[0].amount }}"}
  named: {output_schema: *out, artifacts: {note: text, sum: {first: wrong}}}
"#,
    )
    .await;
    let agent = server.agent("a");
    let send = async |line| agent.send(data(json!({"lines": [line]}))).await;
    assert_eq!(
        send(json!({"amount": 7})).await.result_data(),
        &json!({"first": 7})
    );
    assert_ended(
        &send(json!({})).await,
        "REJECTED",
        "field `lines.0`: \"amount\"",
    );
    assert_ended(&agent.send(text("hi")).await, "REJECTED", "`lines`");
    let named = server.agent("named").send(text("hi")).await;
    for task in [send(json!({"amount": 7.5})).await, named] {
        assert_ended(&task, "FAILED", "field `first`");
        assert!(task["artifacts"].is_null(), "{task:#}");
    }
}

#[tokio::test]
async fn rules_see_the_arguments_and_the_caller() {
    let project = Project::empty();
    let mut tools = crate::tools::server_entry(&project);
    tools["tools"] = json!({"write": {
        "deny": "${{ args.amount > ${MOST} || caller.id != 'local' }}",
        "approval": {"unless": "${{ args.amount < 100 && task.id != '' }}"},
    }});
    project.write(".env", "MOST=1000");
    project.configure(&format!(
        "mcp: {{test: {tools}}}\nagents: {{a: {{steps: [{{tool: test.write, with: '${{{{ input.data }}}}'}}]}}}}"
    ));
    let server = project.serve().await;
    let agent = server.agent("a");
    let pay = async |key, amount| {
        agent
            .send(data(json!({"key": key, "amount": amount})))
            .await
    };
    assert_eq!(pay("small", json!(99.5)).await.state(), "COMPLETED");
    assert_eq!(pay("large", json!(100)).await.state(), "AUTH_REQUIRED");
    assert_ended(
        &pay("huge", json!(1000.5)).await,
        "FAILED",
        "`deny` rule forbids",
    );
    assert_ended(
        &pay("odd", json!("5")).await,
        "FAILED",
        "`deny` rule failed",
    );
    assert_eq!(server.project.calls("write"), ["small"]);
}
