//! Signing in and out, and what a session's cookie does not open.

use futures::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use super::Browser;
use crate::cli::terminal::Terminal;
use crate::harness::{Project, Server, TaskJson, eventually, text};
use crate::identity::Provider;

const OPEN: &str = "agents: {hello: {output: Hello}}";
const ANA: &str = "ana-0123456789";

const GUARDED: &str = r#"
auth:
  anonymous: true
  keys:
    ana: {key: ana-0123456789, roles: [finance]}
agents:
  pay: {command: [cat], effect: irreversible, approval: {by: [finance]}}
"#;

fn ticket(link: &str) -> Value {
    json!({"ticket": link.split_once("/console/sign-in#").unwrap().1})
}

#[tokio::test]
async fn serve_prints_a_link_on_a_terminal_and_never_in_a_log() {
    let project = Project::new(OPEN);
    let terminal = Terminal::run(project.command(&["serve"]));
    terminal.shows("/console/sign-in#").await;

    let server = Server::start(OPEN).await;
    server.agent("hello").send(text("a")).await;
    assert!(!server.log().contains("sign-in"), "{}", server.log());
}

#[tokio::test]
async fn of_many_who_bring_one_link_one_gets_in_and_stays_in_across_a_restart() {
    let mut server = Server::start(OPEN).await;
    let link = server.project.run(&["console"]).await.stdout;
    let ticket = ticket(link.trim());
    let mut browsers = vec![Browser::at(&server); 8];
    let tries = browsers.iter_mut().map(|it| it.sign_in(ticket.clone()));
    let statuses = Vec::from_iter(join_all(tries).await.iter().map(|it| it.status().as_u16()));
    assert_eq!(statuses.iter().filter(|it| **it == 401).count(), 7);
    let winner = statuses.iter().position(|it| *it == 204).unwrap();

    server.restart().await;
    assert_eq!(browsers[winner].session().await["id"], "operator");
    assert_eq!(Browser::at(&server).sign_in(ticket).await.status(), 401);
}

#[tokio::test]
async fn without_a_session_there_is_only_the_page_for_signing_in() {
    let server = Server::start(OPEN).await;
    let mut browser = Browser::at(&server);
    for (path, script) in [
        ("", "console/assets/app.js"),
        ("/", "assets/app.js"),
        ("/tasks/7", "../assets/app.js"),
        ("/inbox/7/", "../../assets/app.js"),
    ] {
        let page = browser.get(path).await;
        assert_eq!(page.status(), 401);
        let policy = page.headers()["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none'; script-src 'self';"));
        assert!(policy.contains("frame-ancestors 'none'") && !policy.contains("unsafe"));
        let html = page.text().await.unwrap();
        assert!(html.contains(&format!("src=\"{script}\"")), "{html}");
    }
    for path in ["/admin/tasks", "/admin/inbox", "/admin/map"] {
        assert_eq!(browser.get(path).await.status(), 401);
    }
    for key in ["", "guess"] {
        assert_eq!(browser.sign_in(json!({"key": key})).await.status(), 401);
    }
    let rebound = browser.request(Method::GET, "/session");
    let rebound = browser.send(rebound.header("host", "example.com")).await;
    assert_eq!(rebound.status(), 403);
}

#[tokio::test]
async fn a_change_needs_the_sessions_own_token_and_our_own_page() {
    let server = Server::start(GUARDED).await;
    let task = server.agent("pay").send(text("5")).await;
    let approve = format!("/admin/inbox/{}/approve", server.next_item().await.id());
    let mut ana = Browser::with_key(&server, ANA).await;
    let token = ana.session().await["csrf_token"].take();
    let token = token.as_str().unwrap();
    let another = Browser::with_key(&server, ANA).await.session().await;

    let post = |token: &str| {
        let request = ana.request(Method::POST, &approve);
        request.header("x-csrf-token", token)
    };
    let login = ana.request(Method::POST, "/session");
    for forged in [
        ana.request(Method::POST, &approve),
        post(another["csrf_token"].as_str().unwrap()),
        post(token).header("sec-fetch-site", "same-site"),
        login.json(&json!({"key": ANA})),
        ana.request(Method::DELETE, "/session"),
    ] {
        assert_eq!(forged.send().await.unwrap().status(), 403);
    }
    let outside = server.http.post(format!("{}{approve}", server.url));
    let outside = outside.header("cookie", ana.cookies.join("; "));
    assert_eq!(outside.send().await.unwrap().status(), 401);
    assert_eq!(server.inbox().await.len(), 1);

    assert_eq!(post(token).send().await.unwrap().status(), 200);
    server.agent("pay").wait_for(&task, "COMPLETED").await;
    for path in ["/admin/tasks", "/admin/map", "/admin/agents"] {
        assert_eq!(ana.get(path).await.status(), 403);
    }
}

#[tokio::test]
async fn a_session_ends_with_signing_out_and_with_its_key() {
    let mut server = Server::start(GUARDED).await;
    let mut ana = Browser::with_key(&server, ANA).await;
    let mut copy = ana.clone();
    let token = ana.session().await["csrf_token"].take();
    let out = ana.request(Method::DELETE, "/session");
    let out = out.header("x-csrf-token", token.as_str().unwrap());
    assert_eq!(ana.send(out).await.status(), 204);
    assert_eq!(copy.get("/admin/inbox").await.status(), 401);

    let mut ana = Browser::with_key(&server, ANA).await;
    let config = server.project.read("crosstie.yaml");
    let config = config.replace(ANA, "ana-new-0123456789");
    server.project.write("crosstie.yaml", config);
    server.restart().await;
    assert_eq!(ana.get("/admin/inbox").await.status(), 401);
}

#[tokio::test]
async fn a_cookie_is_hidden_from_scripts_and_lasts_no_longer_than_its_token() {
    let provider = Provider::start().await;
    let server = Server::start(&format!(
        "server:\n  public_url: https://agents.example.com\nauth: {{jwt: [{}]}}\n{OPEN}",
        provider.entry()
    ))
    .await;
    let expiry = jsonwebtoken::get_current_timestamp() + 300;
    let token = provider.token("7", json!({"exp": expiry}));
    let response = Browser::at(&server).sign_in(json!({"key": token})).await;
    let cookie = response.headers()["set-cookie"].to_str().unwrap();
    assert!(cookie.starts_with("__Secure-"), "{cookie}");
    let (flags, age) = cookie.split_once("; Max-Age=").unwrap();
    assert!(
        flags.ends_with("; HttpOnly; SameSite=Lax; Secure"),
        "{cookie}"
    );
    assert!((1..=300).contains(&age.parse::<u32>().unwrap()));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_link_a_session_and_a_page_go_from_one_node_to_another() {
    let [a, b] = Server::cluster(GUARDED).await;
    let (_, link) = a.admin("/console/links", Some(json!({}))).await;
    let ticket = ticket(link["url"].as_str().unwrap());
    let mut browser = Browser::at(&b);
    assert_eq!(browser.sign_in(ticket.clone()).await.status(), 204);
    assert_eq!(Browser::at(&a).sign_in(ticket).await.status(), 401);

    browser.console = Browser::at(&a).console;
    let task = b.agent("pay").send(text("5")).await;
    let mut story = async |revision: &str| -> Value {
        let path = format!("/admin/tasks/{}/story?unless={revision}", task.id());
        browser.get(&path).await.json().await.unwrap()
    };
    let waiting = story("").await;
    assert_eq!(waiting["timeline"]["standing"], "waiting");
    b.rule(&b.next_item().await, "approve", json!({})).await;
    b.agent("pay").wait_for(&task, "COMPLETED").await;
    let ended = story(waiting["revision"].as_str().unwrap()).await;
    assert_eq!(ended["timeline"]["standing"], "done");
}

#[tokio::test]
async fn signing_in_is_within_the_callers_rate_and_an_open_page_uses_none_of_it() {
    let server = Server::start(&GUARDED.replace("anonymous: true", "rate_limit: 1/1h")).await;
    let mut ana = Browser::with_key(&server, ANA).await;
    assert_eq!(ana.get("/admin/inbox").await.status(), 200);
    assert_eq!(ana.sign_in(json!({"key": ANA})).await.status(), 429);
}

#[tokio::test]
async fn no_row_outlives_its_use_and_a_wrong_key_is_counted() {
    let provider = Provider::start().await;
    let config = format!("auth: {{jwt: [{}]}}\n{OPEN}", provider.entry());
    let server = Project::on_sqlite(&config).serve().await;
    let rows = || -> i64 {
        let database = rusqlite::Connection::open(server.project.path(".crosstie/crosstie.db"));
        let sql = "SELECT count(*) FROM keyring WHERE name LIKE 'console %'";
        let database = database.unwrap();
        database.query_row(sql, [], |row| row.get(0)).unwrap()
    };
    let expiry = jsonwebtoken::get_current_timestamp() + 8;
    let token = provider.token("7", json!({"exp": expiry}));
    let mut brief = Browser::with_key(&server, &token).await;
    eventually("the session to expire", async || {
        brief.session().await.is_null().then_some(())
    })
    .await;

    let (_, link) = server.admin("/console/links", Some(json!({}))).await;
    let mut browser = Browser::at(&server);
    browser.sign_in(ticket(link["url"].as_str().unwrap())).await;
    assert_eq!(rows(), 1);
    let token = browser.session().await["csrf_token"].take();
    let out = browser.request(Method::DELETE, "/session");
    let out = out.header("x-csrf-token", token.as_str().unwrap());
    browser.send(out).await;
    assert_eq!(rows(), 0);

    browser.sign_in(json!({"key": "wrong"})).await;
    let metrics = server.http.get(format!("{}/metrics", server.url));
    let metrics = metrics.bearer_auth(server.token()).send().await.unwrap();
    let metrics = metrics.text().await.unwrap();
    let counted = "refusals_total{reason=\"unauthenticated\"} 1";
    assert!(metrics.contains(counted), "{metrics}");
}

#[tokio::test]
async fn a_tokens_session_ends_when_its_issuer_would_give_other_roles() {
    let provider = Provider::start().await;
    let mut server = Server::start(&format!("auth: {{jwt: [{}]}}\n{OPEN}", provider.entry())).await;
    let mut browser = Browser::with_key(&server, &provider.token("7", json!({}))).await;
    server.restart().await;
    assert_eq!(browser.get("/admin/inbox").await.status(), 200);
    let config = server.project.read("crosstie.yaml");
    let config = config.replace("\"audience\"", "\"roles_claim\":\"groups\",\"audience\"");
    server.project.write("crosstie.yaml", config);
    server.restart().await;
    assert_eq!(browser.get("/admin/inbox").await.status(), 401);
}

#[tokio::test]
async fn the_digest_is_short_is_null_while_nothing_changes_and_is_the_callers_own() {
    let server = Server::start(&format!(
        "{GUARDED}  sign: {{command: [cat], effect: irreversible}}"
    ))
    .await;
    for agent in ["sign", "pay", "pay"] {
        server.agent(agent).send(text(&"x".repeat(100_000))).await;
    }
    let mut ana = Browser::with_key(&server, ANA).await;
    let mut digest = async |revision: &str| -> Value {
        let path = format!("/admin/inbox/digest?limit=1&unless={revision}");
        ana.get(&path).await.json().await.unwrap()
    };
    let first = digest("").await;
    assert!(first.to_string().len() < 1000);
    assert_eq!(first["total"], 2);
    assert_eq!(first["items"][0]["callee"], "pay");
    let revision = first["revision"].as_str().unwrap();
    assert_eq!(digest(revision).await, Value::Null);
    server.rule(&first["items"][0], "deny", json!({})).await;
    assert_eq!(digest(revision).await["total"], 1);
}
