//! What passes between a task and its peer while both are up.

use serde_json::json;

use super::{FAR, near, near_config, only_task, pair, start_slow, wait_for_status};
use crate::harness::{Project, Server, TaskJson, data, message, text};

#[tokio::test]
async fn only_the_payload_goes_to_the_peer_and_it_comes_back_unchanged() {
    let (near, far) = pair("echo").await;
    let parts = json!([
        {"text": "é"},
        {"data": {"n": [7, 2.5, 9_007_199_254_740_993_u64]}},
        {"raw": "AP8=", "filename": "a.bin", "mediaType": "application/octet-stream"},
    ]);
    let mut sent = message(parts.clone());
    sent["metadata"] = json!({"secret": "ours"});
    sent["contextId"] = "our-conversation".into();
    let task = near.agent("front").send(sent).await;
    assert_eq!(task["artifacts"][0]["parts"], parts);

    let remote = far.agent("echo").get(&only_task(&far, "echo").await).await;
    assert_eq!(
        remote["history"][0]["metadata"],
        json!({"crosstie/depth": 1})
    );
    assert_ne!(remote["contextId"], "our-conversation");
    let card = format!("{}/agents/far/.well-known/agent-card.json", near.url);
    assert_eq!(near.http.get(card).send().await.unwrap().status(), 404);
}

#[tokio::test]
async fn a_card_is_found_from_a_base_address_or_its_own() {
    let far = Server::start(FAR).await;
    for ending in [
        "/",
        "/.well-known/agent-card.json",
        "/.well-known/agent.json",
    ] {
        let near = near(&format!("{}{ending}", far.agent("echo").url)).await;
        let task = near.agent("front").send(text("hi")).await;
        assert_eq!(task.result_text(), "hi", "{ending}: {task:#}");
    }
}

#[tokio::test]
async fn an_end_other_than_success_keeps_its_reason() {
    for (agent, reason) in [
        ("failing", "far ended as failed: no luck"),
        ("picky", "far ended as rejected: not for me"),
    ] {
        let (near, _far) = pair(agent).await;
        let task = near.agent("front").send(text("a")).await;
        assert_eq!(task.state(), "FAILED");
        assert!(task.status_text().contains(reason), "{task:#}");
    }
    let (near, far) = pair("slow").await;
    let task = start_slow(&near).await;
    far.agent("slow")
        .cancel(&only_task(&far, "slow").await)
        .await;
    let task = near.agent("front").wait_for(&task, "FAILED").await;
    assert!(
        task.status_text().contains("canceled at peer far"),
        "{task:#}"
    );
}

#[tokio::test]
async fn a_failure_is_retried_only_if_the_peers_effect_allows_it() {
    for (peer, tries) in [("", 1), ("effect: read,", 3)] {
        let far = Server::start(FAR).await;
        let retry = "retry: {attempts: 3, backoff: 10ms},";
        let near = Server::start(&near_config(&far.agent("failing").url, peer, retry)).await;
        assert_eq!(near.agent("front").send(text("a")).await.state(), "FAILED");
        assert_eq!(
            far.agent("failing").list(json!({})).await["totalSize"],
            tries
        );
    }
}

#[tokio::test]
async fn questions_come_up_and_each_answer_goes_down_to_the_one_task() {
    let (near, far) = pair("asking").await;
    let front = near.agent("front");
    let task = front.send(text("a")).await;
    assert_eq!(task.status_text(), "Peer `far` asks: Which color?");
    let red = text("red");
    for _ in 0..2 {
        let asked = front.answer(&task, red.clone()).await;
        assert_eq!(asked.status_text(), "Peer `far` asks: Which size?");
    }
    let done = front.answer(&task, text("large")).await;
    assert_eq!(done.result_text(), "red and large");
    only_task(&far, "asking").await;

    let shown = near.project.run(&["tasks", "show", task.id()]).await;
    shown.prints(&[
        "far (write)",
        r#"with {"text":"a"}"#,
        r#"asked "Peer `far` asks: Which size?""#,
        r#"answered "large""#,
    ]);
}

#[tokio::test]
async fn a_wait_for_authorization_surfaces_and_ends_by_itself() {
    let (near, far) = pair("paying").await;
    let task = near.agent("front").send(text("a")).await;
    assert_eq!(task.state(), "AUTH_REQUIRED");
    for words in ["Peer `far`", "approve tools.irreversible"] {
        assert!(task.status_text().contains(words), "{task:#}");
    }
    assert!(near.inbox().await.is_empty());
    far.rule(&far.next_item().await, "approve", json!({})).await;
    let task = near.agent("front").wait_for(&task, "COMPLETED").await;
    assert_eq!(task.result_text(), "paid");
}

#[tokio::test]
async fn a_cancel_or_a_timeout_cancels_the_peers_task() {
    let (near, far) = pair("slow").await;
    near.agent("front").cancel(&start_slow(&near).await).await;
    let remote = only_task(&far, "slow").await;
    far.agent("slow").wait_for(&remote, "CANCELED").await;

    let near = Server::start(&near_config(&far.agent("asking").url, "", "timeout: 5s,")).await;
    let task = near.agent("front").start(text("a")).await;
    wait_for_status(&near, &task, "timed out after 5s").await;
    let remote = only_task(&far, "asking").await;
    far.agent("asking").wait_for(&remote, "CANCELED").await;
}

#[tokio::test]
async fn the_rules_see_the_message_and_nothing_is_sent_before_an_approval() {
    let far = Server::start(FAR).await;
    let rules = r#"deny: "${{ args.data.total > 100 }}", approval: {},"#;
    let retry = "retry: {backoff: 10ms},";
    let near = Server::start(&near_config(&far.agent("echo").url, rules, retry)).await;
    let front = near.agent("front");
    let task = front.send(data(json!({"total": 101}))).await;
    assert!(task.status_text().contains("`deny` rule"), "{task:#}");

    // A denial is final, whatever `retry` says.
    let task = front.send(data(json!({"total": 1}))).await;
    near.rule(&near.next_item().await, "deny", json!({})).await;
    front.wait_for(&task, "FAILED").await;

    let parts = json!([
        {"data": {"total": 5}},
        {"data": "more"},
        {"raw": "AP8=", "filename": "a.bin", "mediaType": "image/png"},
    ]);
    let task = front.send(message(parts)).await;
    let item = near.next_item().await;
    assert_eq!(item["callee"], "far");
    let digest = "06eb7d6a69ee19e5fbdf749018d3d2abfa04bcbd1365db312eb86dc7169389b8";
    let files =
        json!([{"filename": "a.bin", "media_type": "image/png", "size": 2, "sha256": digest}]);
    assert_eq!(
        item["arguments"],
        json!({"text": "", "data": {"total": 5}, "files": files, "more_data": ["more"]})
    );
    assert_eq!(far.agent("echo").list(json!({})).await["totalSize"], 0);
    near.rule(&item, "approve", json!({})).await;
    front.wait_for(&task, "COMPLETED").await;
    only_task(&far, "echo").await;
}

#[tokio::test]
async fn a_reply_past_the_limit_fails_and_names_the_setting() {
    let far = Server::start(FAR).await;
    let config =
        near_config(&far.agent("echo").url, "effect: read,", "") + "limits: {reply: 10 kB}\n";
    let near = Server::start(&config).await;
    let task = near.agent("front").send(text(&"x".repeat(20_000))).await;
    assert_eq!(task.state(), "FAILED");
    assert!(task.status_text().contains("limits.reply"), "{task:#}");
}

#[tokio::test]
async fn a_loop_across_two_servers_ends_at_the_depth_limit() {
    let mut one = Server::start("agents: {front: {output: x}}").await;
    let other = near(&one.agent("front").url).await;
    one.project
        .configure(&near_config(&other.agent("front").url, "", ""));
    one.restart().await;
    let task = one.agent("front").send(text("a")).await;
    assert_eq!(task.state(), "FAILED");
    assert!(task.status_text().contains("depth limit of 16"), "{task:#}");
    assert_eq!(other.agent("front").list(json!({})).await["totalSize"], 8);
}

#[tokio::test]
async fn a_skill_goes_to_the_one_who_offers_it_and_the_choice_outlasts_a_change() {
    let far = Server::start(FAR).await;
    let config = format!(
        "peers:\n  far: {{url: '{}'}}\nagents:\n  \
         front: {{steps: [{{id: t, skill: translate}}, {{ask: Go?}}], output: '${{{{ steps.t }}}}'}}\n  \
         lost: {{steps: [{{skill: transalte}}]}}\n",
        far.agent("translating").url
    );
    let mut near = Project::new(&config).serve().await;
    let lost = near.agent("lost").send(text("a")).await;
    assert!(
        lost.status_text().contains("did you mean `translate`"),
        "{lost:#}"
    );
    let task = near.agent("front").send(text("olá")).await;

    let rival = "  rival: {skills: [{id: translate}], output: x}\n";
    near.project.configure(&(config + rival));
    near.restart().await;
    let task = near.agent("front").answer(&task, text("yes")).await;
    assert_eq!(task.result_text(), "translate olá");
    let torn = near.agent("front").send(text("a")).await;
    assert!(
        torn.status_text().contains("offered by rival and far"),
        "{torn:#}"
    );
}

#[tokio::test]
async fn the_link_of_a_peers_tool_is_followed_from_the_top_even_after_a_restart() {
    let (mut near, _far) = pair("linking").await;
    for (answer, action) in [("I have been there", "accept"), ("no", "decline")] {
        let task = near.agent("front").start(text("a")).await;
        let waiting = near.agent("front").wait_for(&task, "AUTH_REQUIRED").await;
        assert!(waiting.status_text().ends_with("https://pay.example/"));
        near.restart().await;
        let front = near.agent("front");
        // An answer that comes before the peer is followed again is refused, or only kept.
        let done = crate::harness::eventually("the end", async || {
            let mut message = text(answer);
            message["taskId"] = task.id().into();
            drop(front.call("SendMessage", json!({"message": message})).await);
            Some(front.get(&task).await).filter(|task| task.state() == "COMPLETED")
        });
        assert_eq!(done.await.result_data()["answers"]["go"]["action"], action);
    }
}
