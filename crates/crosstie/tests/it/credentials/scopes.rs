//! Servers that want more than a token allows.

use serde_json::json;

use super::authority::CLIENT_SECRET;
use super::{Browser, Service, config, own_grant};
use crate::harness::{Server, TaskJson, text};

fn require(service: &Service, scope: &str) {
    service.authority.books.lock().unwrap().required = scope.into();
}

#[tokio::test]
async fn a_call_that_lacks_a_scope_waits_for_a_consent_that_keeps_the_earlier_scopes() {
    for name in ["by-tool", "by-http"] {
        let service = Service::start(None).await;
        let credential = json!({"grant": "authorization_code", "scopes": ["basic"]});
        let mut server = Server::start(&config(&service, credential)).await;
        let agent = server.agent(name);
        for scope in ["", "write", "admin"] {
            require(&service, scope);
            let task = agent.send(text("hi")).await;
            assert!(task.status_text().contains(scope), "{task:#}");
            Browser::new(&server, "ana@saas").consent(&task).await;
            agent.wait_for(&task, "COMPLETED").await;
            // So the last one is met while the connection is being opened.
            if scope == "write" {
                server.restart().await;
            }
        }
        require(&service, "basic write admin");
        assert_eq!(agent.send(text("hi")).await.state(), "COMPLETED");
        assert_eq!(server.inbox().await.len(), 0);
        assert!(!server.log().contains("/consent/"));
    }
}

#[tokio::test]
async fn a_scope_that_is_never_given_fails_the_call_after_one_more_consent() {
    let service = Service::start(None).await;
    let server = Server::start(&config(&service, own_grant())).await;
    require(&service, "withheld");
    let agent = server.agent("by-tool");
    let task = agent.send(text("hi")).await;
    Browser::new(&server, "ana@saas").consent(&task).await;
    server.shows("by-tool", &task, "`withheld`").await;
    (Browser::new(&server, "ana@saas").consent(&agent.get(&task).await)).await;
    let failed = agent.wait_for(&task, "FAILED").await;
    assert!(failed.status_text().contains("`withheld`"), "{failed:#}");
}

#[tokio::test]
async fn a_server_cannot_widen_the_scopes_of_our_own_identity() {
    let service = Service::start(None).await;
    let issuer = service.authority.metadata()["issuer"].take();
    let credential = json!({"grant": "client_credentials", "issuer": issuer, "client_id": "crosstie", "client_secret": CLIENT_SECRET});
    let server = Server::start(&config(&service, credential)).await;
    require(&service, "admin");
    let failed = server.agent("by-tool").send(text("hi")).await;
    let reason = "needs the scope `admin`";
    assert!(failed.status_text().contains(reason), "{failed:#}");
}

#[tokio::test]
async fn an_authorization_server_can_read_who_we_are() {
    let service = Service::start(None).await;
    let server = Server::start(&config(&service, own_grant())).await;
    let address = format!("{}/consent/client.json", server.url);
    let response = server.http.get(&address).send().await.unwrap();
    let document: serde_json::Value = response.json().await.unwrap();
    assert_eq!(document["client_id"], address);
    let callback = format!("{}/consent/callback", server.url);
    assert_eq!(document["redirect_uris"], json!([callback]));
    assert_eq!(document["token_endpoint_auth_method"], "none");
}
