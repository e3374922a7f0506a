//! Either side is killed, or is down when it is needed.

use serde_json::json;

use super::{FAR, near, near_config, only_task, pair, start_slow, wait_for_status};
use crate::harness::{Project, Server, TaskJson, text, until};

#[tokio::test]
async fn a_peer_that_is_down_is_named_to_the_caller_and_located_in_the_log() {
    let (knew_it, mut far) = pair("echo").await;
    knew_it.agent("front").send(text("a")).await;
    far.kill().await;
    let never_met = near(&far.agent("echo").url).await;
    let (_, port) = far.url.rsplit_once(':').unwrap();
    for near in [knew_it, never_met] {
        let task = near.agent("front").send(text("a")).await;
        assert_eq!(task.state(), "FAILED");
        let reason = near.agent("front").get(&task).await.status_text();
        assert!(reason.contains("peer far cannot be reached"), "{reason}");
        assert!(
            !reason.contains(port) && !reason.contains("127.0"),
            "{reason}"
        );
        until("the address in the log", || near.log().contains(&far.url)).await;
    }
}

#[tokio::test]
async fn what_was_never_sent_is_retried() {
    let mut far = Server::start(FAR).await;
    far.kill().await;
    let retry = "retry: {attempts: 20, backoff: 100ms},";
    let near = Server::start(&near_config(&far.agent("echo").url, "", retry)).await;
    let task = near.agent("front").start(text("a")).await;
    until("a failure", || near.log().contains("is down")).await;
    far.restart().await;
    near.agent("front").wait_for(&task, "COMPLETED").await;
    only_task(&far, "echo").await;
}

#[tokio::test]
async fn after_a_kill_of_either_side_the_work_is_not_sent_again() {
    let (mut near, mut far) = pair("slow").await;
    let task = start_slow(&near).await;
    near.restart().await;
    far.kill().await;
    wait_for_status(&near, &task, "Trying again: ").await;
    near.restart().await;
    far.restart().await;
    wait_for_status(&near, &task, "Reading a").await;
    near.kill().await;
    far.project.write("go", "");
    let remote = only_task(&far, "slow").await;
    far.agent("slow").wait_for(&remote, "COMPLETED").await;
    near.restart().await;
    let task = near.agent("front").wait_for(&task, "COMPLETED").await;
    assert_eq!(task.result_text(), "read");
    only_task(&far, "slow").await;
    assert!(near.inbox().await.is_empty());
}

#[tokio::test]
async fn a_server_that_is_stopped_does_not_wait_for_its_peer_or_cancel_it() {
    let (mut near, far) = pair("slow").await;
    let task = start_slow(&near).await;
    near.terminate();
    assert_eq!(near.exit_code().await, Some(0));
    assert!(!near.log().contains("still in a call"), "{}", near.log());
    far.project.write("go", "");
    near.restart().await;
    near.agent("front").wait_for(&task, "COMPLETED").await;
}

#[tokio::test]
async fn an_answer_waits_for_a_peer_that_is_down_and_arrives_once() {
    let (mut near, mut far) = pair("asking").await;
    let task = near.agent("front").send(text("a")).await;
    near.restart().await;
    far.kill().await;
    let mut red = text("red");
    red["taskId"] = task.id().into();
    near.agent("front").start(red).await;
    wait_for_status(&near, &task, "Trying again: ").await;
    near.restart().await;
    far.restart().await;
    wait_for_status(&near, &task, "Which size?").await;
    near.restart().await;
    let task = near.agent("front").answer(&task, text("large")).await;
    assert_eq!(task.result_text(), "red and large");
}

#[tokio::test]
async fn an_answer_is_not_given_to_a_question_that_came_after_its_own() {
    let (near, far) = pair("asking").await;
    let task = near.agent("front").send(text("a")).await;
    let remote = only_task(&far, "asking").await;
    far.agent("asking").answer(&remote, text("blue")).await;
    let asked = near.agent("front").answer(&task, text("red")).await;
    assert_eq!(asked.status_text(), "Peer `far` asks: Which size?");
    let task = near.agent("front").answer(&task, text("large")).await;
    assert_eq!(task.result_text(), "blue and large");
}

#[tokio::test]
async fn a_cancel_reaches_a_peer_that_was_down_at_the_time() {
    let (mut near, mut far) = pair("asking").await;
    let task = near.agent("front").send(text("a")).await;
    let remote = only_task(&far, "asking").await;
    far.kill().await;
    assert_eq!(near.agent("front").cancel(&task).await.state(), "CANCELED");
    until("a first try", || near.log().contains("is not canceled")).await;
    near.restart().await;
    far.restart().await;
    far.agent("asking").wait_for(&remote, "CANCELED").await;
}

#[tokio::test]
async fn a_peer_that_has_forgotten_the_task_fails_the_step_and_gets_no_second_one() {
    let mut far = Project::on_sqlite(FAR).serve().await;
    // Its key goes with its folder.
    let near = Server::start(&near_config(&far.agent("slow").url, "pin: false,", "")).await;
    let task = start_slow(&near).await;
    far.kill().await;
    std::fs::remove_dir_all(far.project.path(".crosstie")).unwrap();
    far.restart().await;
    let task = near.agent("front").wait_for(&task, "FAILED").await;
    assert!(task.status_text().contains("no longer knows"), "{task:#}");
    assert_eq!(far.agent("slow").list(json!({})).await["totalSize"], 0);
}
