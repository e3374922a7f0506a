//! The example in `examples/research`.

use serde_json::json;

use crate::harness::Project;
use crate::provider::{KEY, Provider, Wire, calls, say};

#[tokio::test]
async fn the_supervisor_consults_both_specialists_and_weighs_their_answers() {
    let provider = Provider::start(Wire::OpenAi, |request| {
        let brief = json!({"message": request.texts()[0]});
        if request.system.starts_with("You make the best case") {
            say(r#"{"points": ["It is simple"], "confidence": "high"}"#)
        } else if request.system.starts_with("You look for") {
            say(r#"{"points": ["It has one writer"], "confidence": "low"}"#)
        } else if request.results().is_empty() {
            calls([("advocate", brief.clone()), ("sceptic", brief)])
        } else {
            say(&request.results().join(" but "))
        }
    });
    let provider = provider.await;
    let project = Project::new(include_str!(
        "../../../../../examples/research/crosstie.yaml"
    ));
    let entry = provider.entry();
    let (url, model) = (&entry["base_url"], &entry["model"]);
    project.write(
        ".env",
        format!("LLM_URL={url}\nLLM_MODEL={model}\nLLM_KEY={KEY}"),
    );
    let server = project.serve().await;

    let output = server
        .project
        .run(&["send", "research", "Should we use SQLite?"])
        .await;
    assert_eq!(output.code, 0, "{output:?}");
    for point in ["It is simple", "It has one writer"] {
        assert_eq!(output.stdout.matches(point).count(), 1, "{output:?}");
    }
    let tasks = server.agent("research").list(json!({})).await;
    let id = tasks["tasks"][0]["id"].as_str().unwrap();
    let shown = server.project.run(&["tasks", "show", id]).await.stdout;
    for expected in ["advocate", "sceptic", "2 model turns", "4 model turns"] {
        assert!(shown.contains(expected), "{shown}");
    }
}
