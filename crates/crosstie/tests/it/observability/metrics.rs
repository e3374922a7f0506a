//! `/metrics`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::{CONFIG, PRIVATE};
use crate::bindings::wire::Wire;
use crate::harness::{Project, Server, eventually, text};
use crate::provider::{self, INPUT_TOKENS, Provider, say};

async fn page(server: &Server) -> String {
    let request = server.http.get(format!("{}/metrics", server.url));
    let response = request.bearer_auth(server.token()).send().await.unwrap();
    let media_type = response.headers()["content-type"].to_str().unwrap();
    assert!(media_type.starts_with("text/plain; version=0.0.4"));
    response.text().await.unwrap()
}

/// Each series, without the prefix and the quotes, and its value.
pub(super) async fn scrape(server: &Server) -> BTreeMap<String, f64> {
    let page = page(server).await.replace(['"'], "").replace("{}", "");
    let samples = page.lines().filter(|line| !line.starts_with('#'));
    let samples = samples.map(|line| line.strip_prefix("crosstie_").unwrap().rsplit_once(' '));
    let samples = samples.map(Option::unwrap);
    (samples.map(|(series, value)| (series.into(), value.parse().unwrap()))).collect()
}

#[tokio::test]
async fn requests_tasks_calls_and_tokens_are_counted() {
    let provider = Provider::playing(provider::Wire::OpenAi, [say("Done")]).await;
    let far = Server::start(CONFIG).await;
    let server = Server::start(&format!(
        "{CONFIG}  llm: {{model: main}}\nmodels:\n  main: {}\npeers:\n  far: {{url: '{}'}}\n",
        provider.entry(),
        far.agent("echo").url,
    ))
    .await;
    let message = text(PRIVATE);
    for agent in ["echo", "echo", "about", "failing", "patient", "llm"] {
        server.agent(agent).send(message.clone()).await;
    }
    let rest = Wire::to(&server, "echo", "HTTP+JSON").await;
    rest.send(text("a")).await;
    let missing = rest.call("GetTask", json!({"id": PRIVATE})).await;
    assert!(missing.is_err());
    server.agent("echo").error_code(PRIVATE, json!({})).await;
    let foreign = server.agent("echo").request("GetTask", json!({}));
    let foreign = foreign.header("origin", "https://example.com").send().await;
    assert_eq!(foreign.unwrap().status(), 403);

    let metrics = eventually("the peer's health", async || {
        Some(scrape(&server).await).filter(|it| it.contains_key("peer_up{peer=far}"))
    });
    let metrics = metrics.await;
    let expected = [
        (
            "requests_total{binding=jsonrpc,method=SendMessage,outcome=ok}",
            6,
        ),
        (
            "requests_total{binding=jsonrpc,method=_OTHER,outcome=client_error}",
            1,
        ),
        (
            "requests_total{binding=rest,method=GetTask,outcome=client_error}",
            1,
        ),
        (
            "request_duration_seconds_count{binding=rest,method=SendMessage}",
            1,
        ),
        ("refusals_total{reason=forbidden}", 1),
        // A repeated message is no new task.
        ("tasks_started_total{agent=echo}", 2),
        ("tasks_started_total{agent=patient}", 1),
        ("tasks_started_total{agent=far}", 0),
        ("tasks_ended_total{agent=echo,state=completed}", 2),
        ("tasks_ended_total{agent=failing,state=failed}", 1),
        ("tasks_ended_total{agent=patient,state=completed}", 0),
        ("task_duration_seconds_count{agent=echo}", 2),
        ("tasks_waiting{state=input-required}", 1),
        ("calls_total{callee=test.about,outcome=ok}", 1),
        ("calls_total{callee=test.reply,outcome=failed}", 1),
        ("call_duration_seconds_count{callee=model main}", 1),
        ("model_tokens_total{model=main,type=input}", INPUT_TOKENS),
        ("failed_commits_total", 0),
        ("peer_up{peer=far}", 1),
    ];
    for (series, value) in expected {
        assert_eq!(
            metrics.get(series),
            Some(&(value as f64)),
            "{series} in {metrics:#?}"
        );
    }

    let page = page(&server).await;
    assert!(!page.contains(PRIVATE));
    let types = page.lines().filter_map(|line| line.strip_prefix("# TYPE "));
    let served: BTreeSet<_> = types.filter_map(|it| it.split(' ').next()).collect();
    let manual = include_str!("../../../../../docs/observability.md").lines();
    let rows = manual.filter(|line| line.starts_with("| `crosstie_"));
    assert_eq!(served, rows.filter_map(|it| it.split('`').nth(1)).collect());
}

#[tokio::test]
async fn metrics_need_the_operator_token_except_at_their_own_address() {
    let key = "ana-0123456789-0123456789";
    let server = Server::start(&format!(
        "server:\n  listen: 127.0.0.1:0\n  metrics_listen: 127.0.0.1:0\n\
         auth:\n  anonymous: true\n  keys:\n    ana: {{key: {key}}}\n{CONFIG}"
    ))
    .await;
    let shared = || server.http.get(format!("{}/metrics", server.url));
    assert_eq!(shared().send().await.unwrap().status(), 401);
    assert_eq!(
        shared().bearer_auth(key).send().await.unwrap().status(),
        403
    );

    let own = eventually("the address", async || {
        let log = server.log();
        let (_, rest) = log.split_once("serving metrics at ")?;
        Some(rest.split_once("/metrics")?.0.to_owned())
    });
    let own = own.await;
    let get = async |path| {
        server
            .http
            .get(format!("{own}{path}"))
            .send()
            .await
            .unwrap()
    };
    let page = get("/metrics").await.text().await.unwrap();
    assert!(page.contains("crosstie_build_info{version="), "{page}");
    assert_eq!(get("/agents").await.status(), 404);

    let taken = own.trim_start_matches("http://");
    let second = format!("server:\n  listen: 127.0.0.1:0\n  metrics_listen: {taken}\n{CONFIG}");
    let refused = Project::new(&second).run(&["serve"]).await;
    assert!(refused.code != 0 && refused.stderr.contains("server.metrics_listen"));
}
