//! What a client learns of how to get in. Who gets in is tested with the other interfaces.

use reqwest::Response;
use serde_json::{Value, json};

use super::client::{CURRENT, Mcp};
use super::serve;
use crate::harness::Server;
use crate::identity::Provider;

const METADATA: &str = "/.well-known/oauth-protected-resource";

fn challenge(response: &Response) -> (u16, &str) {
    let challenge = response.headers()["www-authenticate"].to_str().unwrap();
    (response.status().as_u16(), challenge)
}

#[tokio::test]
async fn a_refusal_leads_to_metadata_that_has_the_path_and_the_exact_issuer() {
    let provider = Provider::start().await;
    let server = Server::start(&format!(
        "server:\n  public_url: https://agents.example.com/team\nauth: {}\nagents:\n  \
         books: {{allow: [books.read, two words], output: open}}\n",
        json!({"jwt": [provider.entry()]})
    ))
    .await;
    let named = format!(r#"resource_metadata="https://agents.example.com{METADATA}/team/mcp""#);
    for path in ["/mcp", "/team/mcp"] {
        let mut mcp = Mcp::new(&server, CURRENT, json!({}));
        mcp.url = format!("{}{path}", server.url);
        let refused = mcp.request("tools/list", json!({})).send().await.unwrap();
        assert_eq!(challenge(&refused), (401, &*format!("Bearer {named}")));

        let known = mcp.with_token(&provider.token("ana", json!({})));
        let refused = known
            .request("tools/call", json!({"name": "books"}))
            .send()
            .await
            .unwrap();
        let more = format!(r#"Bearer error="insufficient_scope", {named}, scope="books.read""#);
        assert_eq!(challenge(&refused), (403, &*more));

        let metadata = server
            .http
            .get(format!("{}{METADATA}{path}", server.url))
            .send();
        let metadata: Value = metadata.await.unwrap().json().await.unwrap();
        assert_eq!(metadata["resource"], "https://agents.example.com/team/mcp");
        assert_eq!(metadata["authorization_servers"], json!([provider.issuer]));
    }
}

#[tokio::test]
async fn a_foreign_page_gets_in_only_with_credentials() {
    let open = Server::start("auth: {anonymous: true}\nagents:\n  a: {output: hi}\n").await;
    for (server, with_token) in [(serve().await, 403), (open, 200)] {
        let mcp = Mcp::new(&server, CURRENT, json!({}));
        for (mcp, origin, expected) in [
            (&mcp, &*server.url, 200),
            (&mcp, "https://pages.example", 403),
            (
                &mcp.with_token(&server.token()),
                "https://pages.example",
                with_token,
            ),
        ] {
            let request = mcp
                .request("tools/list", json!({}))
                .header("origin", origin);
            assert_eq!(request.send().await.unwrap().status(), expected);
        }
        let metadata = server
            .http
            .get(format!("{}{METADATA}/mcp", server.url))
            .send();
        assert_eq!(metadata.await.unwrap().status(), 404);
    }
}
