//! TLS on the server's own port.

use crosstie_a2a::client::{Client, Error, Options};
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use reqwest::Version;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use super::client::{client, saying};
use super::{BINDINGS, CONFIG};
use crate::harness::{Project, soon};

/// A project with a self-signed certificate, which is also returned in DER.
fn project(name: &str, is_ca: IsCa) -> (Project, Vec<u8>) {
    let section = "server:\n  tls: {cert: cert.pem, key: key.pem}\n";
    let project = Project::new(&CONFIG.replace("server:\n", section));
    let certificate = certify(&project, name, is_ca);
    (project, certificate)
}

fn certify(project: &Project, name: &str, is_ca: IsCa) -> Vec<u8> {
    let key = KeyPair::generate().unwrap();
    let mut params = CertificateParams::new([name.into()]).unwrap();
    params.is_ca = is_ca;
    let certificate = params.self_signed(&key).unwrap();
    let as_windows_saves_it = format!("\u{feff}{}", certificate.pem().replace('\n', "\r\n"));
    project.write("cert.pem", as_windows_saves_it);
    project.write("key.pem", key.serialize_pem());
    certificate.der().to_vec()
}

fn pinning(certificate: Vec<u8>) -> Options {
    Options {
        pinned_certificate: Some(certificate),
        ..Options::default()
    }
}

#[tokio::test]
async fn every_binding_works_over_tls_while_a_handshake_hangs() {
    let (project, certificate) = project("127.0.0.1", IsCa::NoCa);
    let server = project.serve().await;
    let address = server.url.strip_prefix("https://").unwrap();
    let mut silent = TcpStream::connect(address).await.unwrap();

    let trusting = || {
        let root = reqwest::Certificate::from_der(&certificate).unwrap();
        reqwest::Client::builder().no_proxy().tls_certs_only([root])
    };
    for (http, version) in [
        (trusting(), Version::HTTP_2),
        (trusting().http1_only(), Version::HTTP_11),
    ] {
        let request = http.build().unwrap().get(format!("{}/healthz", server.url));
        assert_eq!(soon(request.send()).await.unwrap().version(), version);
    }
    let echo = server.agent("echo").url;
    for binding in BINDINGS {
        let client = client(&echo, binding, &pinning(certificate.clone())).await;
        let reply = client.send(saying("Hi")).await.unwrap();
        assert!(format!("{reply:?}").contains("Completed"), "{reply:?}");
    }

    let (_, another) = self::project("127.0.0.1", IsCa::NoCa);
    for options in [pinning(another), Options::default()] {
        let refused = Client::discover(&echo.parse().unwrap(), &options)
            .await
            .err();
        assert!(matches!(refused, Some(Error::NotSent(_))), "{refused:?}");
    }
    assert_eq!(soon(silent.read(&mut [0])).await.unwrap(), 0);
}

/// `openssl req -x509` marks a certificate as an authority, and its name is seldom the address.
#[tokio::test]
async fn commands_reach_a_server_whose_certificate_nobody_would_trust() {
    let authority = IsCa::Ca(BasicConstraints::Unconstrained);
    let server = project("agents.example", authority).0.serve().await;
    for (args, words) in [
        (&["send", "echo", "Hello"][..], "Hello"),
        (&["tasks", "list"], "completed"),
        (&["tasks", "list", "--url", &server.url], "completed"),
        (&["send", "echo", "Again", "--url", &server.url], "Again"),
    ] {
        let output = server.project.run(args).await;
        assert!(
            output.code == 0 && output.stdout.contains(words),
            "{output:?}"
        );
    }
}

#[tokio::test]
async fn a_reload_takes_a_renewed_certificate() {
    let server = project("127.0.0.1", IsCa::NoCa).0.serve().await;
    assert_eq!(server.project.run(&["inbox"]).await.code, 0);
    let renewed = certify(&server.project, "127.0.0.1", IsCa::NoCa);
    server.reload().await.unwrap();
    let echo = server.agent("echo").url.parse().unwrap();
    Client::discover(&echo, &pinning(renewed)).await.unwrap();
    assert_eq!(server.project.run(&["inbox"]).await.code, 0);
}

#[tokio::test]
async fn a_file_that_cannot_be_used_is_named() {
    let other_key = KeyPair::generate().unwrap().serialize_pem();
    let block = |label, body| format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n");
    for (file, content, words) in [
        ("cert.pem", None, "cannot read"),
        ("key.pem", None, "cannot read"),
        ("cert.pem", Some(other_key.clone()), "holds no certificate"),
        ("cert.pem", Some(block("CERTIFICATE", "???")), "is damaged"),
        (
            "cert.pem",
            Some(block("CERTIFICATE", "AAAA")),
            "cannot be used",
        ),
        (
            "key.pem",
            Some(block("PRIVATE KEY", "AAAA")),
            "cannot be used",
        ),
        (
            "key.pem",
            Some(block("ENCRYPTED PRIVATE KEY", "AAAA")),
            "passphrase",
        ),
        ("key.pem", Some(other_key), "is not the key of"),
    ] {
        let (project, _) = project("localhost", IsCa::NoCa);
        match content {
            Some(content) => project.write(file, content),
            None => std::fs::remove_file(project.path(file)).unwrap(),
        }
        for command in ["check", "serve"] {
            let output = project.run(&[command]).await;
            let is_named = output.stderr.contains(file) && output.stderr.contains(words);
            assert!(output.code != 0 && is_named, "{output:?}");
        }
    }
}
