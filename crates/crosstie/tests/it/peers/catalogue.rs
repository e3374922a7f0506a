//! The catalogue at `/agents`.

use serde_json::Value;

use super::FAR;
use crate::harness::{Server, eventually, text};

async fn start(far: &Server) -> Server {
    let config = format!(
        "peers:\n  \
           far: {{url: '{}', headers: {{X-API-Key: hunter2}}, pin: false}}\n  \
           mirror: {{url: '{}', description: In our words}}\n\
         agents:\n  \
           front: {{description: The front door, steps: [{{agent: far}}]}}\n  \
           hidden: {{private: true, output: x}}\n",
        far.agent("translating").url,
        far.agent("echo").url,
    );
    Server::start(&config).await
}

async fn search(server: &Server, query: &str) -> Vec<Value> {
    let response = server.http.get(format!("{}/agents{query}", server.url));
    let mut found: Value = response.send().await.unwrap().json().await.unwrap();
    serde_json::from_value(found["agents"].take()).unwrap()
}

async fn wait_for_health(server: &Server, place: usize, health: &str) -> Value {
    eventually(health, async || {
        Some(search(server, "").await.remove(place)).filter(|peer| peer["health"] == health)
    })
    .await
}

#[tokio::test]
async fn it_lists_served_agents_and_peers_and_can_be_searched() {
    let far = Server::start(FAR).await;
    let near = start(&far).await;
    wait_for_health(&near, 1, "up").await;
    let mirror = wait_for_health(&near, 2, "up").await;
    assert_eq!(mirror["description"], "In our words");
    assert_eq!(search(&near, "").await[0]["url"], near.agent("front").url);
    for (query, expected) in [
        ("/", &["front", "far", "mirror"][..]),
        ("?skill=translate", &["far"]),
        ("?skill=trans", &[]),
        ("?tag=language", &["far"]),
        ("?q=PORTUGU%C3%8AS+knows", &["far"]),
        ("?q=door", &["front"]),
        ("?q=door&skill=translate", &[]),
        ("?q=hidden", &[]),
    ] {
        let found = search(&near, query).await;
        let names: Vec<_> = found.iter().map(|entry| &entry["name"]).collect();
        assert_eq!(names, expected, "{query}");
    }
    let misspelt = near.http.get(format!("{}/agents?skil=x", near.url));
    assert_eq!(misspelt.send().await.unwrap().status(), 400);
}

#[tokio::test]
async fn health_follows_the_peer_and_never_shows_where_it_is() {
    let mut far = Server::start(FAR).await;
    let near = start(&far).await;
    let up = wait_for_health(&near, 1, "up").await;
    far.kill().await;
    near.agent("front").send(text("a")).await;
    let down = wait_for_health(&near, 1, "down").await;
    assert_eq!(down["reason"], "peer far cannot be reached");
    assert_eq!(down["skills"], up["skills"]);
    for entry in [up.to_string(), down.to_string()] {
        assert!(
            !entry.contains("127.0.0.1") && !entry.contains("hunter2"),
            "{entry}"
        );
    }

    let config = far.project.read("crosstie.yaml");
    far.project
        .configure(&config.replace("id: translate", "id: interpret"));
    far.restart().await;
    let back = wait_for_health(&near, 1, "up").await;
    assert_eq!(back["skills"][0]["id"], "interpret");
}
