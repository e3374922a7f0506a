//! The admin API's real replies, held against its OpenAPI document.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Server, Stream, TaskJson, message, text};

const CONFIG: &str = r#"
auth:
  anonymous: true
  keys:
    ana: {key: "ana-0123456789-0123456789", roles: [finance]}
mcp:
  test: TEST_TOOLS
agents:
  echo: {description: Echoes, output: "${{ input }}"}
  refuses: {description: Refuses, steps: [{reject: Not today}]}
  asks: {description: Asks, steps: [{ask: "Well?"}]}
  busy:
    description: Makes each kind of journal entry
    steps:
      - {agent: echo, status: Delegating}
      - {tool: test.read, with: {key: a, fail: true}, retry: {attempts: 2, backoff: 1ms}, on_error: continue}
      - decide: {among: [echo, refuses], compare: "${{ answer.text }}", rule: {quorum: 1}}
      - ask: Go on?
      - {tool: test.irreversible, with: {key: b}, timeout: 1h}
"#;

/// Calls operations, and checks each request and reply against the document.
struct Checker<'a> {
    server: &'a Server,
    document: Value,
    token: String,
    succeeded: BTreeSet<String>,
}

impl<'a> Checker<'a> {
    async fn of(server: &'a Server) -> Self {
        let (_, mut document) = server.admin("/openapi.json", None).await;
        // A client must allow for new fields. Here, one that is not described is a fault.
        let schemas = document["components"]["schemas"].as_object_mut().unwrap();
        for schema in schemas.values_mut() {
            schema["unevaluatedProperties"] = false.into();
        }
        Self {
            server,
            document,
            token: server.token(),
            succeeded: BTreeSet::new(),
        }
    }

    /// The path, method and entry of each operation.
    fn operations(&self) -> impl Iterator<Item = (&String, Method, &Value)> {
        let paths = self.document["paths"].as_object().unwrap().iter();
        paths.flat_map(|(path, methods)| {
            let methods = methods.as_object().unwrap().iter();
            methods
                .map(move |(method, entry)| (path, method.to_uppercase().parse().unwrap(), entry))
        })
    }

    fn validate(&self, schema: &Value, value: &Value) {
        assert!(schema.is_object(), "the document has no schema for {value}");
        let schema = json!({"allOf": [schema], "components": self.document["components"]});
        let validator = jsonschema::draft202012::new(&schema).unwrap();
        if let Err(error) = validator.validate(value) {
            panic!("{error}, at {}, in {value:#}", error.instance_path());
        }
    }

    /// Calls the operation with this id as a generated client would. `body` is the request's body,
    /// and the other arguments are parameters. Gives the reply, or the last event of a stream.
    async fn call(&mut self, id: &str, arguments: Value, status: u16) -> Value {
        let found = self.operations().find(|it| it.2["operationId"] == id);
        let (path, method, entry) = found.unwrap();
        let (mut path, mut query) = (path.clone(), Vec::new());
        let parameters = entry["parameters"].as_array().unwrap();
        for (name, value) in arguments.as_object().unwrap() {
            if name == "body" {
                continue;
            }
            let parameter = parameters.iter().find(|it| it["name"] == *name).unwrap();
            self.validate(&parameter["schema"], value);
            let text = value.as_str().map_or(value.to_string(), str::to_owned);
            match parameter["in"].as_str().unwrap() {
                "path" => path = path.replace(&format!("{{{name}}}"), &text),
                _ => query.push((name, text)),
            }
        }
        let address = self.document["servers"][0]["url"].as_str().unwrap();
        let request = self.server.http.request(method, format!("{address}{path}"));
        let mut request = request.query(&query).bearer_auth(&self.token);
        if let Some(body) = arguments.get("body") {
            let content = &entry["requestBody"]["content"]["application/json"];
            self.validate(&content["schema"], body);
            request = request.json(body);
        }
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), status, "{id} {arguments}");
        let media_type = response.headers()["content-type"].to_str().unwrap();
        let content = &entry["responses"][status.to_string()]["content"];
        let schema = &content.get(media_type).unwrap_or(&content["*/*"])["schema"];
        let mut replies = match media_type {
            "application/octet-stream" => vec![response.text().await.unwrap().into()],
            "text/event-stream" => Stream::of(response).rest().await,
            _ => vec![response.json().await.unwrap()],
        };
        for reply in &replies {
            self.validate(schema, reply);
        }
        if status == 200 {
            self.succeeded.insert(id.into());
        }
        replies.pop().unwrap()
    }
}

#[tokio::test]
async fn every_operation_replies_as_the_document_says() {
    let server = Server::start(CONFIG).await;
    let mut api = Checker::of(&server).await;
    let agent = |name| server.agent(name);
    let parts = json!([
        {"text": "a"},
        {"data": [1, null], "metadata": {"b": 2}},
        {"raw": "AAE=", "filename": "c.bin", "mediaType": "application/octet-stream"},
        {"url": "https://example.com/d"},
    ]);
    let task = agent("busy").send(message(parts)).await;
    agent("busy").answer(&task, text("Yes")).await;
    let of_task = json!({"id": task.id()});
    api.call("getTask", of_task.clone(), 200).await;

    api.call("getInboxDigest", json!({"limit": 1}), 200).await;
    let item = api.call("listInbox", json!({}), 200).await[0].take();
    assert_eq!(item["decisions"].as_array().unwrap().len(), 1);
    let ruling = |verdict, body| json!({"id": item.id(), "verdict": verdict, "body": body});
    api.call("ruleOnItem", ruling("settle", json!({})), 400)
        .await;
    api.call("ruleOnItem", ruling("settle", json!({"result": null})), 409)
        .await;
    api.call(
        "ruleOnItem",
        ruling("approve", json!({"reason": "Ok"})),
        200,
    )
    .await;
    api.call("watchTask", of_task.clone(), 200).await;
    let report = api.call("getTask", of_task.clone(), 200).await;
    assert_eq!(report["task"].state(), "COMPLETED");
    let story = api.call("getStory", of_task.clone(), 200).await;
    let unchanged = json!({"id": task.id(), "unless": story["revision"]});
    assert_eq!(api.call("getStory", unchanged, 200).await, Value::Null);
    let call = json!({"id": task.id(), "path": story["timeline"]["children"][1]["path"]});
    api.call("getEntry", call, 200).await;
    let file = json!({"id": task.id(), "file": story["messages"][0]["pieces"][2]["file"]});
    assert_eq!(api.call("getFile", file, 200).await, "\0\u{1}");
    api.call("getItem", json!({"id": item.id()}), 200).await;
    api.call("getExcerpts", json!({"tasks": task.id()}), 200)
        .await;
    api.call("cancelTask", of_task, 400).await;
    api.call("getTask", json!({"id": "missing"}), 404).await;

    let waiting = agent("asks").send(text("a")).await;
    api.call("cancelTask", json!({"id": waiting.id()}), 200)
        .await;
    let purge = |body| json!({"body": body});
    let purged = api.call("purgeTasks", purge(json!({"task": waiting.id()})), 200);
    assert_eq!(purged.await["tasks"], 1);
    api.call("purgeTasks", purge(json!({"task": waiting.id()})), 404)
        .await;
    api.call("purgeTasks", purge(json!({})), 400).await;
    let page = json!({"state": "completed", "page_size": 1});
    assert_eq!(api.call("listTasks", page, 200).await["total"], 3);
    api.call("listTasks", json!({"state": "asleep"}), 400).await;
    let audit = api.call("readAudit", json!({"after": 1}), 200).await;
    assert_eq!(audit["rows"][0]["head"]["seq"], 2);

    let new_tool = json!([{"name": "new", "inputSchema": {"type": "object"}}]);
    server.project.write("tools.json", new_tool.to_string());
    let differences = api.call("listDifferences", json!({}), 200).await;
    for status in [200, 409] {
        let difference = json!({"digest": differences[0]["digest"]});
        api.call("acceptDifference", difference, status).await;
    }
    for id in [
        "countTasks",
        "listAgents",
        "getMap",
        "createSignInLink",
        "getOpenApi",
    ] {
        api.call(id, json!({}), 200).await;
    }
    let sending = json!({"name": "echo", "body": {"parts": [{"text": "a"}]}});
    api.call("sendMessage", sending, 200).await;

    api.token = "ana-0123456789-0123456789".into();
    api.call("listTasks", json!({}), 403).await;
    api.token = "wrong".into();
    api.call("getOpenApi", json!({}), 401).await;

    let ids = api
        .operations()
        .map(|it| it.2["operationId"].as_str().unwrap());
    let untried: Vec<_> = ids.filter(|id| !api.succeeded.contains(*id)).collect();
    assert!(untried.is_empty(), "this test must call {untried:?}");
}

#[tokio::test]
async fn each_operation_has_its_own_id_describes_its_path_and_is_in_the_manual() {
    let server = Server::start(CONFIG).await;
    let api = Checker::of(&server).await;
    let manual = include_str!("../../../../docs/admin.md");
    let mut ids = BTreeSet::new();
    for (path, method, entry) in api.operations() {
        assert!(ids.insert(entry["operationId"].to_string()), "{entry}");
        let parameters = entry["parameters"].as_array().unwrap().iter();
        let described: BTreeSet<_> = parameters
            .filter(|it| it["in"] == "path" && it["required"] == true)
            .map(|it| format!("{{{}}}", it["name"].as_str().unwrap()))
            .collect();
        let segments = path.split('/').filter(|it| it.starts_with('{'));
        assert_eq!(described, segments.map(str::to_owned).collect(), "{path}");
        let row = format!("| `{method} {path}` |");
        assert!(manual.contains(&row), "docs/admin.md lacks {row}");
    }
}
