//! Several users, each with a company login and an account at a service.

use serde_json::{Value, json};

use super::authority::{Authority, CLIENT_SECRET};
use super::{Browser, Service, link_of};
use crate::harness::{Agent, Server, TaskJson, text};
use crate::identity::Provider;

const CY: &str = "planted-key-of-cy";

struct Company {
    provider: Provider,
    sso: Authority,
    server: Server,
}

impl Company {
    /// The agent `both` gives the accounts that the company's server and the service saw.
    async fn start() -> Self {
        let mut sso = None;
        let provider = Provider::with(|issuer| {
            let authority = sso.insert(Authority::new(issuer));
            (authority.routes(), authority.metadata())
        });
        let (provider, sso) = (provider.await, sso.unwrap());
        let (hr, saas) = (
            Service::start(Some(sso.clone())).await,
            Service::start(None).await,
        );
        let client = json!({"issuer": provider.issuer, "client_id": "crosstie", "client_secret": CLIENT_SECRET});
        let mut company = client.clone();
        company["grant"] = "token_exchange".into();
        let config = format!(
            r#"auth: {{jwt: [{}], keys: {{cy: {{key: {CY}}}}}}}
credentials:
  company: {company}
  saas: {{grant: authorization_code, sign_in: {client}}}
mcp:
  hr: {{url: '{}/team/mcp', credentials: company}}
  saas: {{url: '{}/team/mcp', credentials: saas}}
agents:
  hr: {{steps: [{{tool: hr.account}}]}}
  saas: {{steps: [{{tool: saas.account}}]}}
  both:
    steps: [{{id: saas, tool: saas.account}}, {{id: hr, tool: hr.account}}]
    output: ${{{{ steps.hr.text }}}} and ${{{{ steps.saas.text }}}}
"#,
            provider.entry(),
            hr.url,
            saas.url
        );
        let server = Server::start(&config).await;
        Self {
            provider,
            sso,
            server,
        }
    }

    fn agent(&self, name: &str, token: &str) -> Agent {
        let bearer = format!("Bearer {token}").try_into().unwrap();
        let http = reqwest::Client::builder()
            .no_proxy()
            .pool_max_idle_per_host(0);
        let http = http.default_headers(
            [(reqwest::header::AUTHORIZATION, bearer)]
                .into_iter()
                .collect(),
        );
        Agent::new(
            http.build().unwrap(),
            format!("{}/agents/{name}", self.server.url),
        )
    }

    /// As a program does it: with its token on the link.
    async fn consent(&self, task: &Value, token: &str, account: &'static str) -> (u16, String) {
        let request = self.server.http.get(link_of(task)).bearer_auth(token);
        Browser::new(&self.server, account).follow(request).await
    }
}

#[tokio::test]
async fn one_task_acts_under_two_identities_of_one_user_and_never_as_another() {
    let mut company = Company::start().await;
    let [ana, bo] = ["ana", "bo"].map(|user| company.provider.token(user, json!({})));
    let task = company.agent("both", &ana).send(text("hi")).await;
    company.server.restart().await;

    let (status, page) = company.consent(&task, &bo, "bo@saas").await;
    assert!(status == 403 && page.contains("someone else"), "{page}");
    assert_eq!(company.consent(&task, &ana, "ana@saas").await.0, 200);
    let task = company
        .agent("both", &ana)
        .wait_for(&task, "COMPLETED")
        .await;
    assert_eq!(task.result_text(), "ana and ana@saas");

    let task = company.agent("both", &bo).send(text("hi")).await;
    assert_eq!(company.consent(&task, &bo, "bo@saas").await.0, 200);
    let task = company
        .agent("both", &bo)
        .wait_for(&task, "COMPLETED")
        .await;
    assert_eq!(task.result_text(), "bo and bo@saas");
    let task = company.agent("both", &ana).send(text("hi")).await;
    assert_eq!(task.result_text(), "ana and ana@saas");

    let stored = company.server.project.stored();
    assert!(!stored.contains(&ana) && !company.server.log().contains(&ana));
}

#[tokio::test]
async fn a_person_signs_in_or_enters_their_key_before_they_consent() {
    let company = Company::start().await;
    let agent = company.agent("saas", &company.provider.token("ana", json!({})));
    let task = agent.send(text("hi")).await;
    let (status, page) = Browser::new(&company.server, "bo")
        .open(&link_of(&task))
        .await;
    assert!(status == 403 && page.contains("someone else"), "{page}");
    Browser::new(&company.server, "ana").consent(&task).await;
    assert_eq!(
        agent.wait_for(&task, "COMPLETED").await.result_text(),
        "ana"
    );

    let task = company.agent("saas", CY).send(text("hi")).await;
    let (link, mut browser) = (link_of(&task), Browser::new(&company.server, "cy@saas"));
    assert!(browser.open(&link).await.1.contains("<form"));
    for (origin, key, status) in [
        ("http://localhost:1", CY, 403),
        (&company.server.url, "wrong", 401),
        (&company.server.url, CY, 200),
    ] {
        let form = company
            .server
            .http
            .post(&link)
            .header("origin", origin)
            .body(format!("token={key}"));
        assert_eq!(browser.follow(form).await.0, status);
    }
    let task = company.agent("saas", CY).wait_for(&task, "COMPLETED").await;
    assert_eq!(task.result_text(), "cy@saas");
}

#[tokio::test]
async fn an_exchange_waits_for_a_fresh_token_and_never_sees_a_key() {
    let mut company = Company::start().await;
    let task = company.agent("hr", CY).send(text("hi")).await;
    assert!(
        task.status_text().contains("a token of its issuer"),
        "{task:#}"
    );
    assert_eq!(company.sso.count("token-exchange"), 0);

    let old = company.provider.token("ana", json!({"jti": "old"}));
    company.sso.books.lock().unwrap().revoked.push(old.clone());
    let task = company.agent("hr", &old).send(text("hi")).await;
    assert!(
        task.state() == "AUTH_REQUIRED" && task.status_text().contains("fresh token"),
        "{task:#}"
    );
    company.server.restart().await;
    let fresh = company.provider.token("ana", json!({"jti": "fresh"}));
    let task = company
        .agent("hr", &fresh)
        .wait_for(&task, "COMPLETED")
        .await;
    assert_eq!(task.result_text(), "ana");
}
