//! Approval rules, the audit log, word of new items, and the advice of `check`.

use serde_json::{Value, json};

use crate::harness::{Output, Project, Server, TaskJson, data, text, until};
use crate::push::Receiver;

fn config(project: &Project, server: &str) -> String {
    let mut tools = crate::tools::server_entry(project);
    // So that the log begins with the first call.
    tools["pin"] = false.into();
    tools["tools"] = json!({
        "irreversible": {
            "deny": "${{ args.amount > 1000 }}",
            "approval": {"by": ["finance"], "unless": "${{ args.amount < 10 }}"},
        },
        "write": {"approval": {"expires": "1s"}},
    });
    format!(
        r#"
server:
  listen: 127.0.0.1:0
  {server}
mcp:
  test: {tools}
agents:
  pays: {{steps: [{{tool: test.irreversible, with: "${{{{ input.data }}}}"}}]}}
  hasty: {{steps: [{{tool: test.write, with: {{key: late}}}}]}}
  a: {{output: pay}}
  b: {{output: pay}}
  c: {{output: hold}}
  votes: {{steps: [{{id: verdict, decide: {{among: [a, b, c]}}}}]}}
"#
    )
}

async fn start(server: &str) -> Server {
    let project = Project::empty();
    project.configure(&config(&project, server));
    project.serve().await
}

fn payment(key: &str, amount: u32) -> Value {
    data(json!({"key": key, "amount": amount}))
}

async fn events(project: &Project) -> Vec<Value> {
    let export = project.run(&["audit", "export"]).await;
    assert_eq!(export.code, 0, "{export:?}");
    let lines = export
        .stdout
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    lines
        .map(|mut line| line["record"]["event"].take())
        .collect()
}

fn kinds(events: &[Value]) -> Vec<&str> {
    events
        .iter()
        .map(|event| event.as_object().unwrap().keys().next().unwrap().as_str())
        .collect()
}

#[tokio::test]
async fn rules_decide_each_call_and_the_log_has_all_that_happened() {
    let server = start("").await;
    let pays = server.agent("pays");
    assert_eq!(
        pays.send(payment("small \u{9b}", 5)).await.state(),
        "COMPLETED"
    );
    assert_eq!(pays.send(payment("huge", 5000)).await.state(), "FAILED");
    for (key, verdict, state) in [("fine", "approve", "COMPLETED"), ("odd", "deny", "FAILED")] {
        let task = pays.send(payment(key, 500)).await;
        server
            .rule(
                &server.next_item().await,
                verdict,
                json!({"reason": "I looked"}),
            )
            .await;
        pays.wait_for(&task, state).await;
    }
    server.agent("votes").send(text("well?")).await;
    assert_eq!(
        server.project.calls("irreversible"),
        ["small \u{9b}", "fine"]
    );

    let events = events(&server.project).await;
    let expected = [
        "call", "outcome", "refusal", "ruling", "call", "outcome", "ruling", "decision",
    ];
    assert_eq!(kinds(&events), expected);
    assert_eq!(
        events[3]["ruling"]["ruling"],
        json!({"verdict": "approve", "by": "operator", "reason": "I looked"})
    );
    assert_eq!(
        events[4]["call"]["arguments"],
        json!({"key": "fine", "amount": 500})
    );
    assert_eq!(events[7]["decision"]["ballots"][2]["outcome"], "outvoted");

    let export = server.project.run(&["audit", "export"]).await.stdout;
    server.project.write("empty.jsonl", "");
    assert_eq!(
        server
            .project
            .run(&["audit", "verify", "empty.jsonl"])
            .await
            .code,
        1
    );
    server.project.write(
        "saved.jsonl",
        format!("\u{feff}{}", export.replace('\n', "\r\n")),
    );
    for args in [
        &["audit", "verify", "--json"][..],
        &["audit", "verify", "saved.jsonl", "--json"],
    ] {
        let verified: Value = serde_json::from_str(&server.project.run(args).await.stdout).unwrap();
        assert_eq!(
            (&verified["head"]["seq"], &verified["decisions"]),
            (&json!(8), &json!(1))
        );
    }
}

#[tokio::test]
async fn an_approval_expires_as_a_denial_and_cannot_be_given_afterwards() {
    let server = start("").await;
    let hasty = server.agent("hasty");
    let task = hasty.start(text("go")).await;
    assert!(
        hasty
            .wait_for(&task, "FAILED")
            .await
            .status_text()
            .contains("expired after 1s")
    );
    let events = events(&server.project).await;
    let (status, refusal) = server
        .rule(&events[0]["expiry"], "approve", json!({}))
        .await;
    assert_eq!(status, 409);
    assert!(refusal.to_string().contains("expired"), "{refusal}");
    assert!(server.project.calls("write").is_empty());
}

#[tokio::test]
async fn a_crash_after_the_approval_never_pays_twice() {
    let mut server = start("").await;
    let pays = server.agent("pays");
    let task = pays
        .send(data(json!({"key": "once", "amount": 500, "hold": "go"})))
        .await;
    server
        .rule(&server.next_item().await, "approve", json!({}))
        .await;
    until("the payment", || {
        !server.project.calls("irreversible").is_empty()
    })
    .await;
    server.restart().await;
    server.project.write("go", "");
    let item = server.next_item().await;
    assert_eq!(
        (&item["kind"], &item["by"]),
        (&json!("unknown_outcome"), &json!(["finance"]))
    );
    server.rule(&item, "settle", json!({"result": {}})).await;
    pays.wait_for(&task, "COMPLETED").await;
    assert_eq!(server.project.calls("irreversible"), ["once"]);
    let events = events(&server.project).await;
    assert_eq!(kinds(&events), ["ruling", "call", "outcome", "ruling"]);
    assert!(events[2]["outcome"]["ending"]["unknown"].is_string());
}

#[tokio::test]
async fn editing_removing_or_reordering_a_stored_row_is_found_at_its_place() {
    let project = Project::on(None);
    project.configure(&config(&project, ""));
    let mut server = project.serve().await;
    for key in ["a", "b"] {
        server.agent("pays").send(payment(key, 5)).await;
    }
    let verified: Value = serde_json::from_str(
        &server
            .project
            .run(&["audit", "verify", "--json"])
            .await
            .stdout,
    )
    .unwrap();
    server.terminate();
    server.exit_code().await;
    let (project, hash) = (&server.project, verified["head"]["hash"].as_str().unwrap());
    let database = project.path(".crosstie/crosstie.db");
    let sound = std::fs::read(&database).unwrap();
    let verify = async |change: &str, args: &[&str]| -> Output {
        std::fs::write(&database, &sound).unwrap();
        rusqlite::Connection::open(&database)
            .unwrap()
            .execute_batch(change)
            .unwrap();
        project.run(&[&["audit", "verify"], args].concat()).await
    };
    assert_eq!(verify("", &["--head", hash]).await.code, 0);
    for (change, place) in [
        (
            "UPDATE audit SET record = replace(record, '\"amount\":5', '\"amount\":6') WHERE seq = 3",
            3,
        ),
        ("UPDATE audit SET record = 'nonsense' WHERE seq = 2", 2),
        ("DELETE FROM audit WHERE seq = 2", 2),
        ("DELETE FROM audit WHERE seq = 4", 4),
        ("DELETE FROM audit", 1),
        (
            "UPDATE audit SET seq = 9 WHERE seq = 2; UPDATE audit SET seq = 2 WHERE seq = 3; UPDATE audit SET seq = 3 WHERE seq = 9",
            2,
        ),
    ] {
        let output = verify(change, &[]).await;
        assert_eq!(output.code, 1, "{change}");
        assert!(
            output.stderr.contains(&format!("record {place}:")),
            "{change}: {output:?}"
        );
    }
    let rewound = "DELETE FROM audit WHERE seq = 4; UPDATE audit_head SET (seq, hash) = (SELECT seq, hash FROM audit WHERE seq = 3)";
    assert_eq!(verify(rewound, &[]).await.code, 0);
    assert_eq!(verify(rewound, &["--head", hash]).await.code, 1);
}

#[tokio::test]
async fn each_new_item_is_announced_also_across_an_outage_and_a_restart() {
    let receiver = Receiver::start().await;
    receiver.answer_with(axum::http::StatusCode::TOO_MANY_REQUESTS);
    let mut server = start(&format!("notify: {}", receiver.url)).await;
    for key in ["private-a", "private-b"] {
        server.agent("pays").send(payment(key, 500)).await;
    }
    receiver.refuse(2).await;
    server.restart().await;
    receiver.answer_with(axum::http::StatusCode::OK);
    let taken = receiver.take(2).await;
    for ((_, notice), item) in taken.iter().zip(server.inbox().await) {
        assert_eq!(notice["item"]["id"], item["id"]);
        let text = notice["text"].as_str().unwrap();
        assert!(
            text.starts_with("test.irreversible needs approval") && text.contains(item.id()),
            "{text}"
        );
        assert!(!notice.to_string().contains("private"));
    }
    assert!(!server.log().contains(&receiver.url));
}

#[tokio::test]
async fn check_advises_on_functions_and_unknown_effects_without_failing() {
    let project = Project::new(
        r#"
mcp:
  test: TEST_TOOLS
  stated: {command: never-started, effect: read}
models:
  main: {provider: openai, model: any, base_url: "http://127.0.0.1:9/v1"}
agents:
  function: {steps: [{tool: stated.lookup}]}
  hidden: {private: true, steps: [{tool: stated.lookup}]}
  annotated: {steps: [{tool: test.read}]}
  chooser: {model: main, tools: ["test.pl*"]}
"#,
    );
    let advice = async |args: &[&str]| {
        let report: Value = serde_json::from_str(&project.run(args).await.stdout).unwrap();
        serde_json::from_value::<Vec<String>>(report["advice"].clone()).unwrap()
    };
    let starts = |advice: &[String]| {
        advice
            .iter()
            .map(|it| it.split(' ').next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        starts(&advice(&["check", "--json"]).await),
        ["function", "test.read", "test.pl*"]
    );
    let connected = advice(&["check", "--connect", "--json"]).await;
    assert_eq!(starts(&connected), ["function", "annotated", "test.plain"]);
    assert!(
        connected[2].contains("a person approves each call"),
        "{connected:?}"
    );
    let output = project.run(&["check"]).await;
    assert_eq!(output.code, 0);
    assert!(output.stdout.contains("so it is a function"), "{output:?}");
}

#[tokio::test]
async fn a_peers_rules_hold_for_answers_and_its_real_end_is_audited() {
    let far = Server::start("agents: {bank: {steps: [{ask: How much?}, {fail: no funds}]}}").await;
    let rules = r#"deny: "${{ args.data.amount > 1000 }}", approval: {unless: "${{ args.data.amount < 100 }}"}"#;
    let url = far.agent("bank").url;
    let near = Server::start(&format!(
        "peers: {{bank: {{url: '{url}', effect: irreversible, {rules}}}}}\nagents: {{a: {{steps: [{{agent: bank}}]}}}}"
    ))
    .await;
    let agent = near.agent("a");
    for (amount, reason, ending) in [(5000, "`deny` rule", "unknown"), (5, "no funds", "failed")] {
        let task = agent.send(payment("first", 5)).await;
        let ended = agent.answer(&task, payment("second", amount)).await;
        assert!(ended.status_text().contains(reason), "{ended}");
        let last = events(&near.project).await.pop().unwrap();
        assert!(last["outcome"]["ending"][ending].is_string(), "{last}");
    }
}

#[tokio::test]
async fn a_program_gets_what_the_rules_judged_and_the_log_has_all_of_it() {
    let server =
        Server::start("agents: {wire: {command: [cat], effect: irreversible, approval: never}}")
            .await;
    let twice = server
        .project
        .run(&["send", "wire", "--data", r#"{"a":{"n":9,"n":5}}"#])
        .await;
    assert!(
        twice.code == 1 && twice.stderr.contains("`n` twice"),
        "{twice:?}"
    );
    let long = json!({"note": "x".repeat(2000), "amount": 5});
    server.agent("wire").send(data(long.clone())).await;
    assert_eq!(
        events(&server.project).await[0]["call"]["arguments"]["data"],
        long
    );
}

#[tokio::test]
async fn members_do_not_agree_on_nothing_and_programs_vote_in_later_rounds() {
    let server = Server::start(
        r#"
agents:
  one: {output: {n: 1}}
  two: {output: {n: 2}}
  hollow: {steps: [{decide: {among: [one, two], compare: {t: "${{ answer.text }}"}, otherwise: fail}}]}
  cat: {command: [cat], effect: read}
  rounds: {steps: [{decide: {among: [one, cat], rounds: 2, otherwise: fail}}]}
"#,
    )
    .await;
    assert_eq!(
        server.agent("hollow").send(text("hi")).await.state(),
        "FAILED"
    );
    server.agent("rounds").send(data(json!([1]))).await;
    let last = &events(&server.project).await.pop().unwrap()["decision"];
    assert_eq!(
        (&last["round"], &last["ballots"][1]["value"]),
        (&json!(2), &json!([1]))
    );
}

#[tokio::test]
async fn a_guard_that_would_guard_nothing_is_a_mistake() {
    for agent in [
        "{output: a, allow: }",
        "{output: a, allow: []}",
        r#"{steps: [{decide: {among: [b, c], compare: "${{ input.data.answer }}"}}]}"#,
    ] {
        let project = Project::new(&format!(
            "agents: {{a: {agent}, b: {{output: b}}, c: {{output: c}}}}"
        ));
        assert_ne!(project.run(&["check"]).await.code, 0, "{agent}");
    }
}
