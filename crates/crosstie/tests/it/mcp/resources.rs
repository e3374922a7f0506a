//! Resources and prompts, as steps and for models.

use serde_json::{Value, json};

use crate::harness::{Project, Server, TaskJson, data, text};
use crate::provider::{Provider, Wire, call, calls, say};
use crate::tools;

const AGENTS: &str = r#"agents:
  file:
    steps:
      - resource: t.test://${{ input.text }}
  person:
    steps:
      - id: person
        resource: t.test://people/{id}
        with: ${{ input.data }}
    output: ${{ steps.person.data }}
  review:
    steps:
      - prompt: t.review
        with: ${{ input.data }}
"#;

async fn serve(entry: impl Fn(&Project) -> Value) -> Server {
    let project = Project::empty();
    project.configure(&format!("mcp:\n  t: {}\n{AGENTS}", entry(&project)));
    project.serve().await
}

#[tokio::test]
async fn steps_read_resources_templates_and_prompts_in_both_eras() {
    for entry in [tools::server_entry, tools::legacy_entry] {
        let server = serve(|project| entry(project.path(""))).await;
        let file = server.agent("file");
        let notes = file.send(text("open/notes.txt")).await;
        assert_eq!(notes.result_text(), "The text of test://open/notes.txt");
        let logo = file.send(text("open/logo.png")).await;
        let part = json!({"raw": "AAEC", "filename": "logo.png", "mediaType": "image/png"});
        assert_eq!(logo["artifacts"][0]["parts"], json!([part]));
        for (uri, reason) in [("none", "no such resource"), ("open/../pay.txt", "`..`")] {
            let failed = file.send(text(uri)).await;
            assert!(failed.status_text().contains(reason), "{failed:#}");
        }

        let person = server.result_of("person", json!({"id": "a/b"})).await;
        assert_eq!(
            person,
            json!({"id": "a%2Fb", "number": 9007199254740993_u64})
        );
        server.fails_with("person", json!({}), "`id`").await;

        let arguments = json!({"lines": 7, "tone": null});
        let review = server.run_to("COMPLETED", "review", arguments).await;
        let parts = json!([
            {"text": r#"{"lines":"7"}"#, "metadata": {"role": "user"}},
            {"raw": "AAEC", "mediaType": "image/png", "metadata": {"role": "assistant"}},
        ]);
        assert_eq!(review["artifacts"][0]["parts"], parts);
    }
}

#[tokio::test]
async fn a_prompt_may_ask_the_caller() {
    let server = serve(|project| tools::server_entry(project)).await;
    let review = server.agent("review");
    let task = review.send(data(json!({"tone": "ask"}))).await;
    let done = review.answer(&task, text("kind")).await;
    assert_eq!(done.result_text(), r#"{"tone":"kind"}"#);
}

#[tokio::test]
async fn rules_guard_resources_and_prompts() {
    let server = serve(|project| {
        let mut entry = tools::server_entry(project);
        entry["tools"] = json!({
            "resources/read": {"deny": "${{ args.uri.contains('closed') }}"},
            "prompts/get": {"approval": {"by": ["legal"]}},
        });
        entry
    });
    let server = server.await;
    let file = server.agent("file");
    assert_eq!(file.send(text("open/a.txt")).await.state(), "COMPLETED");
    let refused = file.send(text("closed/pay.txt")).await;
    assert!(refused.status_text().contains("`deny`"), "{refused:#}");
    server.waits_for("approval", "review", json!({})).await;
    server.project.run(&["check", "--connect"]).await.exits(0);
}

#[tokio::test]
async fn a_model_lists_and_reads_only_the_resources_that_it_is_given() {
    let read = |uri| ("t__read_resource", json!({"uri": uri}));
    let reads = [
        "test://open/notes.txt",
        "test://people/7",
        "test://closed/pay.txt",
        "test://open/%2e%2e/closed/pay.txt",
    ];
    let list = call("t__list_resources", json!({}));
    let steps = [list, calls(reads.map(read)), say("Done")];
    let provider = Provider::playing(Wire::OpenAi, steps).await;
    let server = Server::start(&format!(
        "models:\n  main: {}\nmcp:\n  t: TEST_TOOLS\nagents:\n  \
         a: {{model: main, resources: ['t.test://open/*', 't.test://people/7']}}\n",
        provider.entry()
    ))
    .await;
    let task = server.agent("a").send(text("Go")).await;
    assert_eq!(task.result_text(), "Done", "{task:#}");
    let request = provider.requests().pop().unwrap();
    let [listed, notes, person, closed, climbed] = request.results()[..] else {
        panic!("{request:?}");
    };
    assert!(listed.contains("logo.png") && listed.contains("test://people/{id}"));
    assert!(!listed.contains("closed"), "{listed}");
    assert_eq!(notes, "The text of test://open/notes.txt");
    assert!(person.contains("9007199254740993"), "{person}");
    assert!(closed.starts_with("Error: you may read only"), "{closed}");
    assert!(climbed.starts_with("Error: a URI cannot"), "{climbed}");
}

#[tokio::test]
async fn a_mistake_in_a_step_is_named() {
    for (step, expected) in [
        (
            "{resource: 'file:///a.txt'}",
            "for example `t.file:///a.txt`",
        ),
        ("{resource: 'u.file:///a'}", "unknown MCP server `u`"),
        ("{resource: 't.a://{id}'}", "`with`"),
        ("{prompt: review}", "`SERVER.NAME`"),
        ("{prompt: t.review, with: [1]}", "keys with values"),
    ] {
        let config = format!("mcp:\n  t: {{command: a}}\nagents:\n  a: {{steps: [{step}]}}\n");
        let output = Project::new(&config).run(&["check"]).await;
        assert!(output.stderr.contains(expected), "{}", output.stderr);
    }
}
