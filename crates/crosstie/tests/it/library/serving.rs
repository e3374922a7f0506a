//! Starting, mounting and stopping, in this process.

use axum::Router;
use axum::routing::get;
use crosstie::{Agent, Context, Result, Server, Skill};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::harness::{self, Project, TaskJson, soon, text};

async fn greet(task: Context) -> Result<String> {
    Ok(format!("Hello, {}", task.ask("Who?").await?.text()))
}

fn server(project: &Project) -> Server {
    Server::new()
        .agent(Agent::new("greeter", greet))
        .listen("127.0.0.1:0")
        .data_dir(project.path(".crosstie"))
}

fn http() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

async fn card(url: &str) -> Value {
    let response = http().get(format!("{url}/.well-known/agent-card.json"));
    response.send().await.unwrap().json().await.unwrap()
}

/// The agent at the address that its card gives.
async fn discover(url: &str) -> harness::Agent {
    let url = card(url).await["supportedInterfaces"][0]["url"].take();
    harness::Agent::new(http(), url.as_str().unwrap().into())
}

#[tokio::test]
async fn a_server_that_was_shut_down_frees_its_folder_and_its_tasks_go_on() {
    let project = Project::empty();
    let running = server(&project).start().await.unwrap();
    let task = discover(running.url()).await.send(text("hi")).await;
    let second = server(&project).start().await.unwrap_err().to_string();
    assert!(second.contains(".crosstie"), "{second}");
    running.shutdown().await;

    let running = server(&project).start().await.unwrap();
    let url = running.url().to_owned();
    drop(running);
    let task = discover(&url).await.answer(&task, text("Ada")).await;
    assert_eq!(task.result_text(), "Hello, Ada");
}

#[tokio::test]
async fn the_builder_makes_the_card_and_a_private_agent_has_none() {
    let project = Project::empty();
    let skill = Skill::new("fr")
        .name("French")
        .tags(["language"])
        .examples(["Hi"]);
    let linguist = Agent::new("linguist", greet)
        .description("Translates")
        .version("2.0.0")
        .input_modes(["text/plain"])
        .skill(skill);
    let hidden = Agent::new("hidden", greet).private();
    let running = server(&project).agent(linguist).agent(hidden).start();
    let url = format!("{}/agents", running.await.unwrap().url());
    let found = card(&format!("{url}/linguist")).await;
    assert_eq!(found["version"], "2.0.0");
    assert_eq!(found["defaultInputModes"], json!(["text/plain"]));
    assert_eq!(
        found["skills"],
        json!([{
            "id": "fr",
            "name": "French",
            "description": "Translates",
            "tags": ["language"],
            "examples": ["Hi"],
        }])
    );
    assert_eq!(card(&format!("{url}/hidden")).await["error"]["code"], 404);
}

#[tokio::test]
async fn a_workflow_can_find_a_function_by_its_skill() {
    let project = Project::new("agents: {front: {steps: [{skill: greet}]}}");
    let greeter = Agent::new("greeter", greet).skill(Skill::new("greet"));
    let server = Server::from_file(project.path("crosstie.yaml")).agent(greeter.private());
    let front = discover(server.start().await.unwrap().url()).await;
    let task = front.send(text("hi")).await;
    assert_eq!(
        front.answer(&task, text("Ada")).await.result_text(),
        "Hello, Ada"
    );
}

#[tokio::test]
async fn a_mistake_stops_the_start_and_names_its_cause() {
    let project = Project::empty();
    let with_file = |name, config| {
        project.write(name, config);
        Server::from_file(project.path(name)).agent(Agent::new("greeter", greet))
    };
    let plain = || server(&project);
    for (server, expected) in [
        (
            plain().agent(Agent::new("greeter", greet)),
            "two agents are named greeter",
        ),
        (
            plain().agent(Agent::new("a b", greet)),
            "`a b` cannot be an agent's name",
        ),
        (
            plain().agent(Agent::new("a", greet).input_modes(["text"])),
            "not a media type",
        ),
        (plain().listen("7400"), "for example `127.0.0.1:7400`"),
        (plain().listen("0.0.0.0:0"), "this machine only"),
        (
            plain().public_url("https://agents.example.com"),
            "this machine only",
        ),
        (
            with_file("a.yaml", "agents: {greeter: {output: Hi}}"),
            "a.yaml:1:10",
        ),
        (
            with_file("b.yaml", "peers: {greeter: {url: 'http://127.0.0.1:1'}}"),
            "b.yaml:1:9",
        ),
        (
            with_file("c.yaml", "agents: {a: {steps: [{agent: greter}]}}"),
            "`greeter`",
        ),
    ] {
        let error = server.start().await.unwrap_err().to_string();
        assert!(error.contains(expected), "{expected}: {error}");
    }
    for (path, address, expected) in [
        ("/", "127.0.0.1:80", "a plain path of its own"),
        ("/{team}", "127.0.0.1:80", "a plain path of its own"),
        ("/ai", "127.0.0.1:0", "port 0"),
        ("/ai", "0.0.0.0:80", "this machine only"),
    ] {
        let mounted = plain().mount(Router::<()>::new(), path, address.parse().unwrap());
        let error = mounted.await.unwrap_err().to_string();
        assert!(error.contains(expected), "{expected}: {error}");
    }
    assert!(!project.path(".crosstie").exists());
}

#[tokio::test]
async fn mounted_it_guards_its_own_routes_and_leaves_the_others_alone() {
    let project = Project::new("");
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let site = Router::new()
        .route("/healthz", get(async || "theirs"))
        .fallback(async || "their fallback");
    let server =
        Server::from_file(project.path("crosstie.yaml")).agent(Agent::new("greeter", greet));
    let (site, running) = server.mount(site, "/team/ai/", address).await.unwrap();
    tokio::spawn(axum::serve(listener, site).into_future());

    assert_eq!(running.url(), format!("http://{address}/team/ai"));
    let agent = discover(running.url()).await;
    assert_eq!(agent.url, format!("{}/agents/greeter", running.url()));
    let task = agent.send(text("hi")).await;
    let listed = project.run(&["tasks", "list"]).await;
    assert!(listed.stdout.contains(task.id()), "{listed:?}");

    let get = async |path: &str, header: &str, value: &str| {
        let request = http().get(format!("http://{address}{path}"));
        let response = request.header(header, value).send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    };
    for (header, value) in [("Host", "example.com"), ("Origin", "https://example.com")] {
        for ours in ["/team/ai/healthz", "/team/ai/agents/greeter", "/team/ai/no"] {
            assert_eq!(get(ours, header, value).await.0, 403);
        }
        assert_eq!(get("/healthz", header, value).await.1, "theirs");
        assert_eq!(get("/team/no", header, value).await.1, "their fallback");
    }

    let mut stream = agent.subscribe(&task).await;
    running.shutdown().await;
    let last = soon(stream.rest()).await.pop().unwrap();
    assert!(last.to_string().contains("shutting down"), "{last}");
    assert_eq!(get("/team/ai/readyz", "Accept", "*/*").await.0, 503);
    assert_eq!(get("/healthz", "Accept", "*/*").await.0, 200);
}
