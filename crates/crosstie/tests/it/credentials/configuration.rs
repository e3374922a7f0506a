//! The harness searches what each of these commands prints.

use crate::harness::Project;

const AGENT: &str = "agents:\n  a: {output: hi}\n";

#[tokio::test]
async fn a_mistake_is_named_and_its_secret_is_not() {
    for (section, expected) in [
        ("credentials: {c: planted-key}", "expected"),
        (
            "credentials: {c: {key: planted-key, grant: client_credentials}}",
            "either a `key` or a `grant`",
        ),
        (
            "credentials: {c: {key: planted-key, scopes: [a]}}",
            "`scopes` does not go with",
        ),
        ("credentials: {c: {key: planted-key", "not valid YAML"),
        (
            "credentials: {c: {grant: client_credentials, client_id: a, client_secrte: planted-a}}",
            "client_secret",
        ),
        (
            "credentials: {c: {grant: authorization_code, client_id: a, client_secret: planted-a}}",
            "needs an `issuer`",
        ),
        (
            "credentials: {c: {grant: token_exchange, client_id: a, issuer: 'http://sso.example'}}",
            "use its https address",
        ),
        (
            "credentials: {erp: {key: k}}\npeers: {p: {url: 'https://a.example', credentials: epr}}",
            "unknown credential `epr`",
        ),
        (
            "credentials: {c: {key: k}}\nmcp: {t: {command: t, credentials: c}}",
            "does not go with `command`",
        ),
        (
            "mcp: {t: {command: t, env: {ERP_KEY: planted-key}, oops: 1}}",
            "unknown key `oops`",
        ),
    ] {
        let output = Project::new(&format!("{AGENT}{section}\n"))
            .run(&["check"])
            .await;
        assert!(
            output.code != 0 && output.stderr.contains(expected),
            "{section}: {}",
            output.stderr
        );
    }
}

#[tokio::test]
async fn the_example_in_the_manual_is_valid() {
    let page = include_str!("../../../../../docs/credentials.md");
    let example = page
        .split("```yaml\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let project = Project::new(example);
    project.write(".env", "ERP_KEY=planted-erp\nSSO_SECRET=planted-sso\n");
    let output = project.run(&["check"]).await;
    assert_eq!(output.code, 0, "{}", output.stderr);
}
