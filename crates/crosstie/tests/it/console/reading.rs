//! What the pages read: searches, stories, files and the map.

use futures::future::join_all;
use serde_json::{Value, json};

use crate::harness::{Server, TaskJson, data, eventually, message, text};
use crate::provider::{INPUT_TOKENS, OUTPUT_TOKENS, Provider, Wire, call, say};

const CONFIG: &str = r#"
mcp:
  t: TEST_TOOLS
agents:
  echo: {output: "${{ input }}"}
  parent: {steps: [{agent: child}]}
  child:
    steps:
      - {tool: t.read, with: {key: a, hold: first}}
      - {tool: t.read, with: {key: b, hold: second}}
  many: {steps: [{each: "${{ input.data }}", concurrency: 50, steps: [{agent: echo, with: x}]}]}
"#;

async fn get(server: &Server, path: &str) -> Value {
    let (status, reply) = server.admin(path, None).await;
    assert_eq!(status, 200, "{path}: {reply}");
    reply
}

fn ids(page: &Value) -> Vec<&str> {
    let tasks = page["tasks"].as_array().unwrap();
    tasks.iter().map(TaskJson::id).collect()
}

#[tokio::test]
async fn a_search_finds_words_and_ids_and_its_pages_miss_nothing() {
    let server = Server::start(CONFIG).await;
    let echo = server.agent("echo");
    let mut sent = Vec::new();
    for number in 0..7 {
        let name = ["ÉMILE Zola", "Ada"][number % 2];
        sent.push(echo.send(data(json!({"name": name}))).await);
    }
    let (mut found, mut token) = (Vec::new(), String::new());
    while found.is_empty() || !token.is_empty() {
        let path = format!("/tasks?q=zola+émile&page_size=3&page_token={token}");
        let page = get(&server, &path).await;
        found.extend(ids(&page).into_iter().map(String::from));
        token = page["next_page_token"].as_str().unwrap().into();
    }
    assert_eq!(found, [6, 4, 2, 0].map(|index| sent[index].id()));

    let second = &sent[1];
    let context = second["contextId"].as_str().unwrap();
    let time = second["status"]["timestamp"].as_str().unwrap();
    for (query, expected) in [
        (format!("q={}", second.id()), vec![second.id()]),
        (format!("q={context}"), vec![second.id()]),
        (format!("before={time}"), vec![sent[0].id()]),
        ("q=zola+ada".into(), vec![]),
        ("caller=key:ana".into(), vec![]),
    ] {
        let page = get(&server, &format!("/tasks?{query}")).await;
        assert_eq!(ids(&page), expected, "{query}");
    }
    assert_eq!(get(&server, "/tasks/counts").await["completed"], 7);
}

#[tokio::test]
async fn one_request_looks_at_a_bounded_number_of_tasks() {
    let server = Server::start(CONFIG).await;
    let oldest = server.agent("echo").send(text("a")).await;
    let many = server.agent("many");
    join_all((0..4).map(|_| many.send(data(json!(vec![0; 500]))))).await;
    let first = get(&server, "/tasks?agent=echo&only_roots=true").await;
    assert_eq!((ids(&first).len(), &first["examined"]), (0, &json!(2000)));
    let token = first["next_page_token"].as_str().unwrap();
    let path = format!("/tasks?agent=echo&only_roots=true&page_token={token}");
    assert_eq!(ids(&get(&server, &path).await), [oldest.id()]);
}

#[tokio::test]
async fn a_revision_holds_until_anything_in_the_tree_changes() {
    let server = Server::start(CONFIG).await;
    let task = server.agent("parent").start(text("Go")).await;
    let unless = async |story: &Value| {
        let revision = story["revision"].as_str().unwrap_or_default();
        let path = format!("/tasks/{}/story?unless={revision}", task.id());
        get(&server, &path).await
    };
    let calls = |story: &Value| story["timeline"]["children"][0]["children"].clone();
    let first = eventually("the first call to rest", async || {
        let story = unless(&Value::Null).await;
        let is_running = calls(&story)[0]["standing"] == "running";
        (is_running && unless(&story).await.is_null()).then_some(story)
    });
    let first = first.await;
    server.project.write("first", "");
    eventually("the child's second call", async || {
        (calls(&unless(&first).await)[1]["standing"] == "running").then_some(())
    })
    .await;
}

#[tokio::test]
async fn each_turn_has_its_tokens_and_each_call_its_values() {
    let steps = [call("t__read", json!({"key": "k"})), say("It is done.")];
    let provider = Provider::playing(Wire::OpenAi, steps).await;
    let agent = "  thinker: {model: main, tools: [t.re*], delegates: [echo]}";
    let config = format!("{CONFIG}{agent}\nmodels: {{main: {}}}", provider.entry());
    let server = Server::start(&config).await;
    let task = server.agent("thinker").send(text("Go")).await;

    let story = get(&server, &format!("/tasks/{}/story", task.id())).await;
    assert_eq!(story["artifacts"][0]["pieces"][0]["text"], "It is done.");
    assert_eq!(story["timeline"]["usage"]["turns"], 2);
    let done = story["timeline"]["children"].as_array().unwrap();
    let done = Vec::from_iter(done.iter().filter(|it| it["kind"] != "work"));
    let kinds = Vec::from_iter(done.iter().map(|it| &it["kind"]));
    assert_eq!(kinds, ["model", "call", "model"]);
    let turn = json!({"turns": 1, "input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS});
    assert_eq!([&done[0]["usage"], &done[2]["usage"]], [&turn, &turn]);
    let path = done[1]["path"].as_str().unwrap();
    let entry = get(&server, &format!("/tasks/{}/entries/{path}", task.id())).await;
    assert_eq!(entry["input"][0]["data"], json!({"key": "k"}));

    let map = get(&server, "/map").await;
    let thinker = &map["agents"][4];
    assert_eq!(thinker["tools"], json!(["t.read", "t.reply"]));
    assert_eq!(thinker["delegates"], json!(["echo"]));
    let tools = map["servers"][0]["tools"].as_array().unwrap().iter();
    let guarded = Vec::from_iter(tools.filter(|it| it["needs_approval"] == true));
    assert_eq!(guarded.len(), 1);
    assert_eq!(guarded[0]["effect"], "irreversible");
}

#[tokio::test]
async fn a_file_is_only_ever_an_attachment_and_a_long_text_is_one_too() {
    let server = Server::start(CONFIG).await;
    let long = "€".repeat(100_000);
    let parts = json!([
        {"raw": "PGI+", "filename": "a\"\r\n.html", "mediaType": "text/html"},
        {"raw": "PGI+", "filename": "a.js", "mediaType": "text/javascript"},
        {"text": long},
    ]);
    let task = server.agent("echo").send(message(parts)).await;
    let story = get(&server, &format!("/tasks/{}/story", task.id())).await;
    let pieces = story["artifacts"][0]["pieces"].as_array().unwrap();
    assert_eq!(pieces.len(), 3);
    for (piece, whole) in pieces.iter().zip(["<b>", "<b>", &long]) {
        assert_eq!(piece["size"], whole.len());
        let file = piece["file"].as_str().unwrap();
        let url = format!("{}/admin/tasks/{}/files/{file}", server.url, task.id());
        let request = server.http.get(url).bearer_auth(server.token());
        let response = request.send().await.unwrap();
        let header = |name: &str| response.headers()[name].to_str().unwrap().to_owned();
        assert_eq!(header("content-type"), "application/octet-stream");
        assert_eq!(header("x-content-type-options"), "nosniff");
        assert!(header("content-disposition").starts_with("attachment; filename*="));
        assert!(header("content-security-policy").ends_with("sandbox"));
        assert_eq!(response.bytes().await.unwrap(), whole.as_bytes());
    }
    for file in ["artifact-0-3", "artifact-1-0", "output-9-0", "x"] {
        let path = format!("/tasks/{}/files/{file}", task.id());
        assert_eq!(server.admin(&path, None).await.0, 404, "{file}");
    }
}
