//! How a winner is found.

use serde_json::{Value, json};

use super::{counts, heard, member, outcomes, reporting, result, serve, vote};
use crate::harness::{TaskJson, data, text, until};

#[tokio::test]
async fn two_against_one_on_a_look_up_needs_no_person() {
    let server = serve(json!({"front": reporting(vote(json!({})))})).await;
    let front = server.agent("front");
    let task = front
        .send(data(json!({"a": "x", "b": "y", "c": "y"})))
        .await;
    let result = result(&task);
    assert_eq!(result["value"], "y");
    assert_eq!(result["winner"], json!({"by": "b", "says": "y"}));
    assert_eq!(
        outcomes(&result["ballots"]),
        ["outvoted", "chosen", "chosen"]
    );
    let reason = "1 of 3 gave this value, and it takes 2";
    assert_eq!(
        result["dissent"],
        json!([{"agent": "a", "value": "x", "outcome": "outvoted", "reason": reason}])
    );
    assert!(server.inbox().await.is_empty());

    let lost = &counts(&server, &task).await[0]["ballots"][0];
    assert_eq!(lost["answer"][0]["data"], json!({"by": "a", "says": "x"}));
    let shown = server.project.run(&["tasks", "show", task.id()]).await;
    shown.exits(0).prints(&[
        r#"decision vote (majority): "y", with dissent"#,
        r#"a  "x"  outvoted: 1 of 3"#,
        r#"c  "y"  chosen"#,
    ]);
}

#[tokio::test]
async fn values_agree_by_meaning_and_failures_never_agree() {
    let step = vote(json!({"otherwise": "fail", "check": "${{ answer.data.says != 'bad' }}"}));
    let server = serve(json!({"front": reporting(step)})).await;
    let big = 1_u64 << 53;
    let (ordered, reordered) = (json!({"p": 1, "q": 2}), json!({"q": 2, "p": 1}));
    for (input, expected) in [
        (json!({"a": 1, "b": 1.0, "c": 2}), "chosen chosen outvoted"),
        (json!({"a": ordered, "c": reordered}), "chosen error chosen"),
        (
            json!({"a": big, "b": big + 1, "c": big + 1}),
            "outvoted chosen chosen",
        ),
        (json!({"a": 1}), "outvoted error error"),
        (
            json!({"a": null, "b": null, "c": 1}),
            "error error outvoted",
        ),
        (
            json!({"a": "bad", "b": "bad", "c": 1}),
            "failed_check failed_check outvoted",
        ),
        (json!({"a": [], "b": [], "c": ""}), "chosen chosen outvoted"),
    ] {
        let task = server.agent("front").send(data(input.clone())).await;
        let count = &counts(&server, &task).await[0];
        assert_eq!(outcomes(&count["ballots"]).join(" "), expected, "{input}");
        if expected.contains("chosen") {
            assert_eq!(task.state(), "COMPLETED");
        } else {
            assert_eq!(task.state(), "FAILED");
            assert!(task.status_text().contains("no answer wins"), "{task}");
        }
    }
}

#[tokio::test]
async fn what_all_answers_lack_is_no_agreement() {
    let agent = |compare| reporting(vote(json!({"compare": compare, "otherwise": "fail"})));
    let server = serve(json!({
        "field": agent(json!("${{ answer.data.missing }}")),
        "optional": agent(json!({"x": "${{ answer.data.?missing }}"})),
        "text": agent(json!("${{ answer.text }}")),
    }))
    .await;
    for name in ["field", "optional", "text"] {
        let input = data(json!({"a": 1, "b": 1, "c": 1}));
        let task = server.agent(name).send(input).await;
        let count = &counts(&server, &task).await[0];
        assert_eq!(outcomes(&count["ballots"]), ["error"; 3], "{name}");
    }
}

#[tokio::test]
async fn the_order_of_arrival_changes_no_result() {
    let server = serve(json!({
        "a": member("a", Some("a")),
        "b": member("b", Some("b")),
        "c": member("c", Some("c")),
        "front": reporting(vote(json!({"rule": "priority"}))),
    }))
    .await;
    let front = server.agent("front");
    for order in ["abc", "acb", "bac", "bca", "cab", "cba"] {
        let task = front.start(data(json!({"a": 1, "b": 2, "c": 1.0}))).await;
        for index in 0..3 {
            server.project.write(&order[index..=index], "");
            heard(&server, &task, index + 1).await;
        }
        let task = front.wait_for(&task, "COMPLETED").await;
        assert_eq!(result(&task)["winner"], json!({"by": "a", "says": 1}));
        let ballots = &result(&task)["ballots"];
        assert_eq!(outcomes(ballots), ["chosen", "outvoted", "chosen"]);
        for name in ["a", "b", "c"] {
            std::fs::remove_file(server.project.path(name)).unwrap();
        }
    }
}

#[tokio::test]
async fn a_late_member_is_canceled_and_lowers_no_threshold() {
    let mut step = vote(json!({"among": ["quick", "a"], "otherwise": "fail"}));
    step["timeout"] = "3s".into();
    let server = serve(json!({
        "quick": {"output": {"says": 1}},
        "a": member("a", Some("never")),
        "front": reporting(step),
    }))
    .await;
    let task = server.agent("front").send(data(json!({"a": 1}))).await;
    assert_eq!(task.state(), "FAILED");
    let count = &counts(&server, &task).await[0];
    assert_eq!(outcomes(&count["ballots"]), ["outvoted", "timeout"]);
    let report = server.admin(&format!("/tasks/{}", task.id()), None).await.1;
    let mut entries = report["journal"].as_array().unwrap().iter();
    let late = entries.find(|it| it["child"]["summary"]["agent"] == "a");
    assert_eq!(late.unwrap()["child"]["task"].state(), "CANCELED");
}

#[tokio::test]
async fn a_later_round_shows_the_other_answers_and_members_share_no_conversation() {
    let swayed =
        "${{ has(input.data.other_answers) ? input.data.other_answers[0].answer.says : 2 }}";
    let step = |rounds| vote(json!({"rule": "unanimous", "rounds": rounds}));
    let says = |says: Value| json!({"output": {"says": says, "in": "${{ task.context_id }}"}});
    let echo = json!({"id": "vote", "decide": {
        "among": ["one", "other"], "rounds": 2, "otherwise": "fail",
    }});
    let server = serve(json!({
        "a": says(json!(1)),
        "b": says(json!(1)),
        "c": says(json!(swayed)),
        "front": reporting(step(5)),
        "one": {"output": "one ${{ input.text }}"},
        "other": {"output": "other"},
        "talk": reporting(echo),
    }))
    .await;
    let task = server.agent("front").send(data(json!({}))).await;
    assert_eq!(result(&task)["dissent"], json!([]));
    let rounds = counts(&server, &task).await;
    let ballots = rounds.iter().map(|round| outcomes(&round["ballots"]));
    assert_eq!(Vec::from_iter(ballots), [["outvoted"; 3], ["chosen"; 3]]);
    let ballots = rounds
        .iter()
        .flat_map(|it| it["ballots"].as_array().unwrap());
    let contexts = ballots.map(|it| it["answer"][0]["data"]["in"].to_string());
    let mut contexts: std::collections::HashSet<_> = contexts.collect();
    contexts.insert(task["contextId"].to_string());
    assert_eq!(contexts.len(), 7);

    let task = server.agent("talk").send(text("hello")).await;
    let rounds = counts(&server, &task).await;
    assert_eq!(rounds[0]["ballots"][0]["value"], "one hello");
    let second = rounds[1]["ballots"][0]["value"].as_str().unwrap();
    assert!(
        second.ends_with(r#"[{"agent":"other","answer":"other"}]"#),
        "{second}"
    );
}

#[tokio::test]
async fn a_person_settles_or_denies_a_tie_also_after_a_restart() {
    let step = vote(json!({"rule": {"quorum": 1}, "by": ["finance"]}));
    let mut server = serve(json!({"front": reporting(step)})).await;
    let front = server.agent("front");
    let tie = || data(json!({"a": 1, "b": 2, "c": 2}));

    let task = front.start(tie()).await;
    let item = server.next_item().await;
    assert_eq!(
        (&item["kind"], &item["by"]),
        (&json!("undecided"), &json!(["finance"]))
    );
    assert_eq!(item["arguments"], json!({"a": 1, "b": 2, "c": 2}));
    assert_eq!(server.rule(&item, "approve", json!({})).await.0, 409);
    server.restart().await;
    let id = item["id"].as_str().unwrap();
    let inbox = server.project.run(&["inbox"]).await;
    inbox
        .exits(0)
        .prints(&["undecided", "no winner", "a tie", "settle"]);
    let settle = ["settle", id, "--result", "1.0", "--reason", "I looked"];
    server.project.run(&settle).await.exits(0);
    let task = front.wait_for(&task, "COMPLETED").await;
    assert_eq!(result(&task)["winner"], json!({"by": "a", "says": 1}));
    let ruled = &counts(&server, &task).await[1];
    assert_eq!(ruled["ruling"]["reason"], "I looked");
    assert_eq!(
        outcomes(&ruled["ballots"]),
        ["chosen", "outvoted", "outvoted"]
    );

    let task = front.start(tie()).await;
    let item = server.next_item().await;
    server.rule(&item, "settle", json!({"result": 7})).await;
    let task = front.wait_for(&task, "COMPLETED").await;
    assert_eq!(result(&task)["winner"], 7);
    assert_eq!(outcomes(&result(&task)["dissent"]), ["outvoted"; 3]);

    let task = front.start(tie()).await;
    let item = server.next_item().await;
    server.rule(&item, "deny", json!({"reason": "no"})).await;
    let status = front.wait_for(&task, "FAILED").await.status_text();
    assert!(
        status.contains("decision vote was denied by operator: no"),
        "{status}"
    );
}

#[tokio::test]
async fn a_skipped_decision_has_no_value() {
    let mut step = vote(json!({}));
    step["if"] = false.into();
    let server = serve(json!({"front": reporting(step)})).await;
    let task = server.agent("front").send(text("go")).await;
    let expected = json!({"winner": null, "value": null, "ballots": [], "dissent": []});
    assert_eq!(*result(&task), expected);
}

#[tokio::test]
async fn a_kill_in_the_middle_of_a_vote_asks_nobody_twice() {
    let mut asking = member("c", None);
    let steps = asking["steps"].as_array_mut().unwrap();
    steps.push(json!({"ask": "Sure?"}));
    let agents = json!({"c": asking, "front": reporting(vote(json!({"timeout": "1h"})))});
    let mut server = serve(agents).await;
    let front = server.agent("front");
    let task = front.start(data(json!({"a": 1, "b": 2, "c": 2}))).await;
    heard(&server, &task, 2).await;
    front.wait_for(&task, "INPUT_REQUIRED").await;
    server.restart().await;

    let task = front.answer(&task, text("yes")).await;
    assert_eq!(result(&task)["value"], 2);
    let mut asked = server.project.calls("read");
    asked.sort();
    assert_eq!(asked, ["a", "b", "c"]);
}

#[tokio::test]
async fn a_member_at_work_during_a_kill_goes_on_as_the_same_task() {
    let agents = json!({"c": member("c", Some("go")), "front": reporting(vote(json!({})))});
    let mut server = serve(agents).await;
    let front = server.agent("front");
    let task = front.start(data(json!({"a": 1, "b": 2, "c": 2}))).await;
    heard(&server, &task, 2).await;
    until("c's call", || server.project.calls("read").len() == 3).await;
    server.restart().await;
    server.project.write("go", "");

    let task = front.wait_for(&task, "COMPLETED").await;
    assert_eq!(result(&task)["value"], 2);
    let report = server.admin(&format!("/tasks/{}", task.id()), None).await.1;
    let entries = report["journal"].as_array().unwrap().iter();
    assert_eq!(entries.filter(|it| it["child"].is_object()).count(), 3);
    let mut asked = server.project.calls("read");
    asked.retain(|name| name != "c");
    assert_eq!(asked.len(), 2);
}
