//! Credentials that are the same for all callers.

use serde_json::json;

use super::authority::CLIENT_SECRET;
use super::{AGENTS, Service, config};
use crate::harness::{Server, TaskJson, text};

async fn as_client(service: &Service, secret: &str) -> Server {
    let issuer = service.authority.metadata()["issuer"].take();
    let credential = json!({"grant": "client_credentials", "issuer": issuer, "client_id": "crosstie", "client_secret": secret});
    Server::start(&config(service, credential)).await
}

#[tokio::test]
async fn a_key_goes_to_tools_peers_and_services_and_a_401_is_no_effect() {
    let service = Service::start(None).await;
    let holder = ("the key".to_owned(), service.url.clone());
    service
        .authority
        .books
        .lock()
        .unwrap()
        .access
        .insert("planted-key".into(), holder);
    let retried = "  retried: {steps: [{agent: by-http, retry: {attempts: 2, backoff: 1ms}}]}\n";
    let server = Server::start(&(config(&service, json!({"key": "planted-key"})) + retried)).await;
    for agent in AGENTS {
        let task = server.agent(agent).send(text("hi")).await;
        assert_eq!(task.result_text(), "the key", "{task:#}");
    }

    service.authority.expire_access_tokens();
    for agent in AGENTS {
        let task = server.agent(agent).send(text("hi")).await;
        assert_eq!(task.state(), "FAILED", "{task:#}");
        assert!(task.status_text().contains("401"), "{task:#}");
    }
    // A write that may have happened would not be tried again.
    let task = server.agent("retried").send(text("hi")).await;
    let (_, report) = server.admin(&format!("/tasks/{}", task.id()), None).await;
    assert_eq!(
        report.to_string().matches(r#""callee":"by-http""#).count(),
        2,
        "{report:#}"
    );
}

#[tokio::test]
async fn a_client_keeps_its_token_until_it_is_turned_away() {
    let service = Service::start(None).await;
    let server = as_client(&service, CLIENT_SECRET).await;
    for tokens in [3, 6] {
        for agent in AGENTS.repeat(2) {
            let task = server.agent(agent).send(text("hi")).await;
            assert_eq!(task.result_text(), "the service", "{task:#}");
        }
        assert_eq!(service.authority.count("client_credentials"), tokens);
        service.authority.expire_access_tokens();
    }
    assert_eq!(
        server.agent("leak").send(text("hi")).await.result_text(),
        "[secret]"
    );
}

#[tokio::test]
async fn a_wrong_client_secret_fails_the_task_and_names_the_credential() {
    let service = Service::start(None).await;
    let server = as_client(&service, "planted-wrong").await;
    let task = server.agent("by-tool").send(text("hi")).await;
    let reason = "credential `saas`: the authorization server answered `invalid_client`";
    assert!(
        task.state() == "FAILED" && task.status_text().contains(reason),
        "{task:#}"
    );
}
