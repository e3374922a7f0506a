//! A user's own grant: consent, refresh, and the wait in between.

use futures::future::join_all;
use serde_json::json;

use super::{AGENTS, Browser, Service, config, link_of, own_grant};
use crate::endpoint::client::{CURRENT, Dialogue, Mcp};
use crate::harness::{Project, Server, TaskJson, TestDatabase, text};
use crate::provider::{Provider, Wire, call, say};

async fn serve() -> (Service, Server) {
    let service = Service::start(None).await;
    let server = Server::start(&config(&service, own_grant())).await;
    (service, server)
}

#[tokio::test]
async fn one_consent_frees_every_waiting_task_across_a_restart() {
    let (service, mut server) = serve().await;
    let agent = server.agent("by-tool");
    let (first, second) = (agent.send(text("a")).await, agent.send(text("b")).await);
    let (_, report) = server.admin(&format!("/tasks/{}", first.id()), None).await;
    assert!(!report.to_string().contains("callee"), "{report:#}");

    let mut browser = Browser::new(&server, "ana@saas");
    let away = browser.redirect(server.http.get(link_of(&first))).await;
    server.restart().await;
    assert_eq!(browser.open(&away).await.0, 200);
    for task in [first, second] {
        assert_eq!(
            agent.wait_for(&task, "COMPLETED").await.result_text(),
            "ana@saas"
        );
    }
    assert_eq!(service.authority.count("register"), 1);
    assert_eq!(
        server.agent("leak").send(text("hi")).await.result_text(),
        "[secret]"
    );
}

#[tokio::test]
async fn a_wait_for_consent_is_a_link_over_mcp() {
    let (_service, server) = serve().await;
    let mcp = Mcp::new(&server, CURRENT, json!({"elicitation": {"url": {}}}));
    let mut call = Dialogue::new(&mcp, "by-tool", json!({"message": "hi"}));
    let link = call.elicitation().await["url"].take();
    call.reply(json!({"action": "accept"})).await;
    let mut browser = Browser::new(&server, "ana@saas");
    let (result, (status, _)) = tokio::join!(call.result(), browser.open(link.as_str().unwrap()));
    assert_eq!(status, 200);
    assert_eq!(result["content"][0]["text"], "ana@saas");
}

#[tokio::test]
async fn ten_calls_with_an_expired_token_share_one_refresh() {
    let (service, mut server) = serve().await;
    for name in AGENTS {
        let agent = server.agent(name);
        let task = agent.send(text("hi")).await;
        Browser::new(&server, "ana@saas").consent(&task).await;
        agent.wait_for(&task, "COMPLETED").await;
        // The second round works only if the first one's new refresh token is on disk.
        for _ in 0..2 {
            let before = service.authority.count("refresh_token");
            service.authority.expire_access_tokens();
            for task in join_all((0..10).map(|_| agent.send(text("hi")))).await {
                assert_eq!(task.result_text(), "ana@saas", "{task:#}");
            }
            assert_eq!(
                service.authority.count("refresh_token"),
                before + 1,
                "{name}"
            );
            server.restart().await;
        }
    }
}

#[tokio::test]
async fn a_grant_that_was_taken_back_is_asked_for_again() {
    let (service, server) = serve().await;
    for name in AGENTS {
        for account in ["first", "second"] {
            let task = server.agent(name).send(text("hi")).await;
            assert_eq!(server.inbox().await.len(), 0);
            Browser::new(&server, account).consent(&task).await;
            let task = server.agent(name).wait_for(&task, "COMPLETED").await;
            assert_eq!(task.result_text(), account);
            service.authority.expire_access_tokens();
            service.authority.books.lock().unwrap().refresh.clear();
        }
    }
}

#[tokio::test]
async fn an_answer_counts_only_in_the_browser_that_began_and_from_the_issuer_that_was_asked() {
    let (service, server) = serve().await;
    let task = server.agent("by-tool").send(text("hi")).await;
    let mut ana = Browser::new(&server, "ana@saas");
    let away = ana.redirect(server.http.get(link_of(&task))).await;
    let (status, page) = Browser::new(&server, "bo@saas").open(&away).await;
    assert!(
        status == 403 && page.contains("not begun in this browser"),
        "{page}"
    );

    service.authority.books.lock().unwrap().poses_as = Some(format!("{}/sso/", service.url));
    let (status, page) = ana.open(&away).await;
    assert!(
        status == 403 && page.contains("not from the issuer"),
        "{page}"
    );
    assert_eq!(ana.open(&format!("{}AAAA", link_of(&task))).await.0, 403);
    assert_eq!(service.authority.count("authorization_code"), 0);
    assert_eq!(
        server.agent("by-tool").get(&task).await.state(),
        "AUTH_REQUIRED"
    );
}

#[tokio::test]
async fn a_model_waits_for_the_tools_that_its_caller_can_unlock() {
    let service = Service::start(None).await;
    let provider = Provider::playing(
        Wire::OpenAi,
        [call("saas__account", json!({})), say("done")],
    )
    .await;
    let model = format!(
        "  a: {{model: main, tools: [saas.account]}}\nmodels:\n  main: {}\n",
        provider.entry()
    );
    let server = Server::start(&(config(&service, own_grant()) + &model)).await;
    let task = server.agent("a").send(text("hi")).await;
    Browser::new(&server, "ana@saas").consent(&task).await;
    server.agent("a").wait_for(&task, "COMPLETED").await;
    assert_eq!(provider.requests()[1].results(), ["ana@saas"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_migrated_grant_serves_every_node_and_they_share_one_refresh() {
    let service = Service::start(None).await;
    let config = |more: &str| {
        let agents = config(&service, own_grant());
        format!("server:\n  secret: planted-secret\n  lease: 1h\n{more}{agents}")
    };
    let mut old = Project::on_sqlite(&config("")).serve().await;
    let task = old.agent("by-tool").send(text("hi")).await;
    Browser::new(&old, "ana@saas").consent(&task).await;
    old.agent("by-tool").wait_for(&task, "COMPLETED").await;
    let waiting = old.agent("by-http").send(text("hi")).await;
    old.kill().await;
    let database = TestDatabase::new();
    old.project
        .run(&["migrate", "--to", &database.url])
        .await
        .exits(0);

    let config = config(&format!("  database: {}\n", database.url));
    let nodes = join_all((0..3).map(|_| Project::on_sqlite(&config).serve())).await;
    for _ in 0..5 {
        let before = service.authority.count("refresh_token");
        service.authority.expire_access_tokens();
        let sends = nodes.iter().cycle().take(9);
        for task in join_all(sends.map(async |it| it.agent("by-tool").send(text("hi")).await)).await
        {
            assert_eq!(task.result_text(), "ana@saas", "{task:#}");
        }
        assert_eq!(service.authority.count("refresh_token"), before + 1);
    }
    let link = link_of(&waiting).replace(&old.url, &nodes[0].url);
    assert_eq!(Browser::new(&old, "ana@saas").open(&link).await.0, 200);
    nodes[1]
        .agent("by-http")
        .wait_for(&waiting, "COMPLETED")
        .await;
}
