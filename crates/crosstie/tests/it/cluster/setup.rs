//! What a node needs to join: the secret, the database and its TLS.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use futures::future::join_all;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::harness::{Instance, Project, Server, TaskJson, TestDatabase, text};

const AGENTS: &str = "agents: {hello: {output: Hello}}";

fn on(url: &str) -> Project {
    Project::on_sqlite(&format!(
        "server:\n  database: {url}\n  secret: planted-secret\n{AGENTS}"
    ))
}

pub(super) async fn signing_keys(node: &Server) -> String {
    let response = node
        .http
        .get(format!("{}/.well-known/jwks.json", node.url))
        .send()
        .await;
    response
        .unwrap()
        .error_for_status()
        .unwrap()
        .text()
        .await
        .unwrap()
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn nodes_that_start_together_have_the_same_keys_and_another_secret_is_refused() {
    let database = Arc::new(TestDatabase::new());
    let nodes = join_all((0..3).map(|_| {
        let project = Project::on(Some(Arc::clone(&database)));
        project.configure(AGENTS);
        project.serve()
    }))
    .await;
    for node in &nodes[1..] {
        assert_eq!(node.token(), nodes[0].token());
        assert_eq!(signing_keys(node).await, signing_keys(&nodes[0]).await);
        node.project.run(&["tasks", "list"]).await.exits(0);
        assert!(!node.project.path(".crosstie/secret.key").exists());
    }
    assert!(!database.dump().contains(&nodes[0].token()));

    let refused = on(&database.url).run(&["serve"]).await.exits(1);
    assert!(
        refused.stderr.contains("server.secret is not the one"),
        "{refused:?}"
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_new_secret_replaces_the_operator_token_and_keeps_the_key() {
    let with = |secrets: &str| format!("server:\n{secrets}{AGENTS}");
    let (old, new) = (
        with("  secret: planted-old\n"),
        with("  secret: planted-new\n"),
    );
    let [a] = Server::cluster(&old).await;
    let both = with("  secret: planted-new\n  old_secret: planted-old\n");
    let b = a.sibling(&both).serve().await;
    assert_ne!(b.token(), a.token());
    assert_eq!(signing_keys(&b).await, signing_keys(&a).await);
    for config in [both, new] {
        assert_eq!(a.sibling(&config).serve().await.token(), b.token());
    }
    a.sibling(&old).run(&["serve"]).await.exits(1);
}

#[tokio::test]
async fn a_mistake_in_a_nodes_settings_is_named_without_the_password() {
    let url = "postgres://u:planted-password@127.0.0.1:1/d";
    for (settings, expected) in [
        (format!("database: {url}"), "needs `secret`"),
        (format!("database: {url}?sslmode=yes"), "sslmode must be"),
        (
            "database: mysql://u:planted-password@h/d".into(),
            "postgres://",
        ),
        (
            "database: postgres://u:p@planted-password@127.0.0.1:1/d".into(),
            "%40",
        ),
        ("secret: short".into(), "at least 8"),
        ("lease: 1ms".into(), "from 500ms"),
    ] {
        let project = Project::on_sqlite(&format!("server:\n  {settings}\n{AGENTS}"));
        let checked = project.run(&["check"]).await;
        assert!(
            checked.code != 0 && checked.stderr.contains(expected),
            "{checked:?}"
        );
    }
    let unset = Project::on_sqlite(&format!(
        "server:\n  database: ${{NO_DATABASE:-}}\n{AGENTS}"
    ));
    unset.run(&["check"]).await.exits(0);
}

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn tls_checks_as_much_as_its_mode_says() {
    let (instance, ours) = (Instance::new(), authority("ours"));
    let write = |name: &str, text: String| {
        std::fs::write(instance.path(name), text).unwrap();
        std::fs::set_permissions(instance.path(name), Permissions::from_mode(0o600)).unwrap();
    };
    for name in ["localhost", "postgres"] {
        let (key, mut parameters) = (
            KeyPair::generate().unwrap(),
            CertificateParams::new([name.into()]).unwrap(),
        );
        parameters.distinguished_name.push(DnType::CommonName, name);
        write(
            &format!("{name}.crt"),
            parameters.signed_by(&key, &ours).unwrap().pem(),
        );
        write(&format!("{name}.key"), key.serialize_pem());
    }
    write("ours.crt", ours.pem());
    write("theirs.crt", authority("theirs").pem());
    write("hba.conf", "hostssl all all 127.0.0.1/32 cert\n".into());
    let file = |name| instance.path(name).display().to_string();
    let url = instance.start(&[
        "ssl=on",
        "ssl_cert_file=../localhost.crt",
        "ssl_key_file=../localhost.key",
        "ssl_ca_file=../ours.crt",
        &format!("hba_file={}", file("hba.conf")),
    ]);
    let client = format!(
        "sslcert={}&sslkey={}",
        file("postgres.crt"),
        file("postgres.key")
    );
    let (ours, theirs) = (file("ours.crt"), file("theirs.crt"));

    for (host, parameters, refusal) in [
        ("localhost", format!("sslrootcert={ours}"), None),
        (
            "127.0.0.1",
            format!("sslmode=verify-ca&sslrootcert={ours}"),
            None,
        ),
        ("127.0.0.1", "sslmode=require".into(), None),
        (
            "127.0.0.1",
            format!("sslrootcert={ours}"),
            Some("not valid for name"),
        ),
        (
            "localhost",
            format!("sslmode=require&sslrootcert={theirs}"),
            Some("UnknownIssuer"),
        ),
        (
            "localhost",
            "sslmode=verify-full".into(),
            Some("sslrootcert=FILE"),
        ),
        (
            "localhost",
            "sslrootcert=missing.crt".into(),
            Some("missing.crt"),
        ),
        ("127.0.0.1", "sslmode=disable".into(), Some("no encryption")),
    ] {
        let project = on(&format!(
            "{}?hostaddr=127.0.0.1&{client}&{parameters}",
            url.replace("127.0.0.1", host)
        ));
        if let Some(refusal) = refusal {
            let refused = project.run(&["serve"]).await.exits(1);
            assert!(
                refused.stderr.contains(refusal),
                "{parameters}: {refused:?}"
            );
        } else {
            let task = project.serve().await.agent("hello").send(text("hi")).await;
            assert_eq!(task.result_text(), "Hello");
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_database_without_tls_is_refused_when_it_is_asked_for() {
    let database = TestDatabase::new();
    let refused = on(&format!("{}?sslmode=require", database.url))
        .run(&["serve"])
        .await
        .exits(1);
    assert!(refused.stderr.contains("sslmode=disable"), "{refused:?}");
}
