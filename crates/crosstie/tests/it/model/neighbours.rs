//! Model agents beside other kinds of agent.

use serde_json::json;

use super::{assert_answered, serve};
use crate::harness::{TaskJson, data, text};
use crate::provider::{Provider, Wire, call, say};

#[tokio::test]
async fn a_plain_program_is_offered_as_taking_its_data_alone() {
    let steps = [call("vat", json!({"data": {"total": 7}})), say("Done")];
    let provider = Provider::playing(Wire::OpenAi, steps).await;
    let agents = "delegates: [vat]\n  vat: {command: [cat], input_schema: {type: object}}";
    let server = serve(&provider, agents).await;
    assert_answered(&server.agent("a").send(text("hi")).await, "Done");
    let requests = provider.requests();
    assert_eq!(
        requests[0].functions["vat"].schema["required"],
        json!(["data"])
    );
    assert!(requests[1].results()[0].contains("total"));
}

#[tokio::test]
async fn the_items_of_an_each_are_not_in_each_others_memory() {
    let provider = Provider::start(Wire::OpenAi, |_| say("Fine")).await;
    let agents = r#"description: Judges
  all: {steps: [{each: "${{ input.data }}", concurrency: 1, steps: [{agent: a, with: "${{ item }}"}]}]}"#;
    let server = serve(&provider, agents).await;
    let task = server.agent("all").send(data(json!(["x", "y", "z"]))).await;
    assert_eq!(task.state(), "COMPLETED");
    assert!(
        provider
            .requests()
            .iter()
            .all(|request| request.said.len() == 1)
    );
}
