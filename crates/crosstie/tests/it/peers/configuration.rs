//! What `check` says of peers and skills.

use super::{FAR, near_config};
use crate::harness::{Project, Server, TaskJson, text};
use crate::tools::{Http, HttpMode};

#[tokio::test]
async fn mistakes_are_found_without_a_connection() {
    let peer = |entry: &str| format!("peers: {{{entry}}}\nagents: {{a: {{output: x}}}}");
    let skill = |others: &str| format!("agents: {{a: {{steps: [{{skill: sum}}]}}, {others}}}");
    for (config, expected) in [
        (
            peer("a: {url: 'http://localhost'}"),
            "share one set of names",
        ),
        (peer("p: {url: 'localhost:1'}"), "not an HTTP address"),
        (peer("p: {effect: read}"), "`url`"),
        (
            peer("'p q': {url: 'http://localhost'}"),
            "cannot be a peer's name",
        ),
        (
            peer("p: {url: 'http://localhost', efect: read}"),
            "did you mean `effect`?",
        ),
        (
            peer("p: {url: 'http://localhost', headers: {A2A-Version: '1'}}"),
            "A2A sets this",
        ),
        (
            peer("p: {url: 'http://localhost', deny: '${{ arg.x }}'}"),
            "did you mean `args`?",
        ),
        (skill("sums: {output: x}"), "did you mean `sums`?"),
        (
            skill("sum: {output: x}, b: {skills: [{id: sum}], output: x}"),
            "offered by sum and b",
        ),
    ] {
        let output = Project::new(&config).run(&["check"]).await;
        output.exits(1).notes(expected);
    }
}

#[tokio::test]
async fn neither_check_nor_a_start_waits_for_a_peer() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    silent.set_nonblocking(true).unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    let more = "  by-skill: {steps: [{skill: anything}]}\n  own: {output: ours}\n";
    let project = Project::new(&(near_config(&url, "", "") + more));
    project.run(&["check"]).await.exits(0).prints(&["3 agents"]);
    assert!(silent.accept().is_err());

    let server = project.serve().await;
    assert_eq!(
        server.agent("own").send(text("a")).await.result_text(),
        "ours"
    );
}

#[tokio::test]
async fn with_connect_each_peer_is_tried_and_its_skills_count() {
    let mut far = Server::start(FAR).await;
    let config = near_config(&far.agent("translating").url, "", "");
    let project = Project::new(&config.replace("agent: far", "skill: translate"));
    let check = ["check", "--connect"];
    project
        .run(&check)
        .await
        .exits(0)
        .prints(&["far", "1 skill"]);
    project.configure(&config.replace("agent: far", "skill: translat"));
    project
        .run(&check)
        .await
        .exits(1)
        .notes("did you mean `translate`?");
    far.kill().await;
    project
        .run(&check)
        .await
        .exits(1)
        .prints(&["failed", &far.url]);
}

#[tokio::test]
async fn an_mcp_server_among_the_peers_is_called_what_it_is() {
    let advice = "this is an MCP server; list it under mcp:";
    let project = Project::empty();
    let tools = Http::start(&project, HttpMode::Modern);
    let headers = format!("headers: {},", tools.entry()["headers"]);
    project.configure(&near_config(&tools.url(), &headers, ""));
    project
        .run(&["check", "--connect"])
        .await
        .exits(1)
        .prints(&[advice]);
    let server = project.serve().await;
    let reason = server.agent("front").send(text("a")).await.status_text();
    assert!(
        reason.contains(advice) && !reason.contains("127.0"),
        "{reason}"
    );
}
