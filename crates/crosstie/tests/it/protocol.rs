//! A2A over JSON-RPC: sending, reading, listing, canceling, and the errors of each.

use serde_json::{Value, json};

use crate::harness::{Server, TaskJson, data, message, text, until};

const CONFIG: &str = r#"
mcp:
  test: TEST_TOOLS
agents:
  echo:
    description: Says it back
    output: ${{ input }}
  interview:
    description: Asks twice
    steps:
      - {id: first, ask: "First?"}
      - {id: second, ask: "Second?"}
    output: ${{ steps.first.text }} and ${{ steps.second.text }}
  slow:
    description: Reads until the file `go` is there, and then writes
    steps:
      - {tool: test.read, with: {key: "${{ input.text }}", hold: go}}
      - {tool: test.write, with: {key: "${{ input.text }}"}}
  boss:
    description: Delegates
    steps:
      - agent: "${CHILD:-slow}"
  relay:
    description: Passes questions on
    steps:
      - agent: interview
  through-tool:
    description: Sends its data through a tool
    steps:
      - {tool: test.echo, with: {value: "${{ input.data }}"}}
  hidden:
    description: Is not served
    private: true
    output: secret
"#;

fn history(task: &Value) -> Vec<&str> {
    let messages = task["history"].as_array().into_iter().flatten();
    messages
        .map(|message| message["parts"][0]["text"].as_str().unwrap())
        .collect()
}

#[tokio::test]
async fn every_kind_of_part_comes_back_as_it_was_sent() {
    let server = Server::start(CONFIG).await;
    let echo = server.agent("echo");
    let parts = json!([
        {"text": "Zoë \u{0} \u{2028}", "mediaType": "text/markdown"},
        {"raw": "AP8QgA==", "filename": "a.bin", "mediaType": "application/octet-stream"},
        {"url": "https://files.example/a.pdf", "metadata": {"pages": 3}},
        {"data": [null, {"a": 1}]},
    ]);
    let task = echo.send(message(parts.clone())).await;
    assert_eq!(task.state(), "COMPLETED");
    assert_eq!(task["artifacts"][0]["parts"], parts);
    assert_eq!(task["history"][0]["taskId"], task["id"]);
    assert_eq!(task["history"][0]["contextId"], task["contextId"]);
    assert_eq!(echo.get(&task).await, task);
}

#[tokio::test]
async fn numbers_keep_their_digits_through_the_store_and_a_tool() {
    let server = Server::start(CONFIG).await;
    let agent = server.agent("through-tool");
    let numbers = json!({"nested": [7, 2.5, {"big": 9_007_199_254_740_993_u64}]});
    let task = agent.send(data(numbers.clone())).await;
    let stored = agent.get(&task).await;
    assert_eq!(
        stored.result_data()["value"].to_string(),
        numbers.to_string()
    );
}

#[tokio::test]
async fn cards_advertise_the_public_url_which_works_with_and_without_its_path() {
    let server = Server::start(&format!(
        "server:\n  public_url: https://localhost:8443/team/\n{CONFIG}"
    ))
    .await;
    for (path, name) in [
        ("/.well-known/agent-card.json", "echo"),
        ("/team/.well-known/agent.json", "echo"),
        ("/team/agents/slow/.well-known/agent-card.json", "slow"),
        ("/agents/slow/.well-known/agent.json/", "slow"),
    ] {
        let response = server
            .http
            .get(format!("{}{path}", server.url))
            .send()
            .await
            .unwrap();
        let card: Value = response.json().await.unwrap();
        assert_eq!(card["name"], name);
        assert_eq!(
            card["supportedInterfaces"][0]["url"],
            format!("https://localhost:8443/team/agents/{name}")
        );
        assert_eq!(card["capabilities"]["streaming"], true);
        assert_eq!(card["skills"].as_array().unwrap().len(), 1);
    }
    for path in ["/team/agents/echo", "/team/agents/echo/", "/agents/echo/"] {
        let mut agent = server.agent("echo");
        agent.url = format!("{}{path}", server.url);
        assert_eq!(agent.send(text(path)).await.result_text(), path);
    }
}

#[tokio::test]
async fn a_private_agent_looks_missing() {
    let server = Server::start(CONFIG).await;
    let hidden = server.agent("hidden");
    let card = server
        .http
        .get(format!("{}/.well-known/agent-card.json", hidden.url));
    for request in [
        card,
        hidden.request("SendMessage", json!({"message": text("hi")})),
    ] {
        assert_eq!(request.send().await.unwrap().status(), 404);
    }
}

#[tokio::test]
async fn history_holds_every_turn_once_and_history_length_only_trims_the_reply() {
    let server = Server::start(CONFIG).await;
    let agent = server.agent("interview");
    let task = agent.send(text("hello")).await;
    assert_eq!(
        (task.state(), &*task.status_text()),
        ("INPUT_REQUIRED", "First?")
    );
    let turn = async |answer, length: i32| {
        let mut message = text(answer);
        message["taskId"] = task["id"].clone();
        let params = json!({"message": message, "configuration": {"historyLength": length}});
        agent.call("SendMessage", params).await.unwrap()["task"].take()
    };
    assert_eq!(history(&turn("a", 1).await), ["Second?"]);
    let last = turn("b", 0).await;
    assert_eq!(
        (last.get("history"), &last["contextId"]),
        (None, &task["contextId"])
    );
    assert_eq!(last.result_text(), "a and b");

    let get = async |length| {
        agent
            .call(
                "GetTask",
                json!({"id": task["id"], "history_length": length}),
            )
            .await
            .unwrap()
    };
    assert_eq!(get(json!(0)).await.get("history"), None);
    assert_eq!(history(&get(json!(1)).await), ["b"]);
    assert_eq!(
        history(&get(Value::Null).await),
        ["hello", "First?", "a", "Second?", "b"]
    );
}

#[tokio::test]
async fn a_childs_questions_are_answered_through_its_parent() {
    let server = Server::start(CONFIG).await;
    let relay = server.agent("relay");
    let task = relay.send(text("hello")).await;
    assert_eq!(task.status_text(), "First?");
    assert_eq!(
        relay.answer(&task, text("a")).await.status_text(),
        "Second?"
    );
    assert_eq!(
        relay.answer(&task, text("b")).await.result_text(),
        "a and b"
    );

    let children = server.agent("interview").list(json!({})).await;
    assert_eq!(children["totalSize"], 1);
    let child = &children["tasks"][0];
    assert_eq!(history(child), ["hello", "First?", "a", "Second?", "b"]);
    assert_eq!(child["history"][2]["taskId"], child["id"]);
}

#[tokio::test]
async fn each_mistake_gets_its_own_error() {
    let server = Server::start(CONFIG).await;
    let (echo, slow, interview) = (
        server.agent("echo"),
        server.agent("slow"),
        server.agent("interview"),
    );
    let done = echo.send(text("hi")).await;
    let working = slow.start(text("hi")).await;
    let waiting = interview.send(text("hi")).await;
    let with = |field: &str, value: Value| {
        let mut message = text("hi");
        message[field] = value;
        json!({"message": message})
    };
    let mut elsewhere = with("taskId", waiting["id"].clone());
    elsewhere["message"]["contextId"] = "another".into();
    let invented = "01900000-0000-7000-8000-000000000000";
    for (agent, method, params, code) in [
        (
            &echo,
            "SendMessage",
            with("taskId", done["id"].clone()),
            -32004,
        ),
        (
            &echo,
            "SendStreamingMessage",
            with("taskId", done["id"].clone()),
            -32004,
        ),
        (&echo, "SubscribeToTask", json!({"id": done["id"]}), -32004),
        (&echo, "CancelTask", json!({"id": done["id"]}), -32002),
        (
            &slow,
            "SendMessage",
            with("taskId", working["id"].clone()),
            -32004,
        ),
        (&interview, "SendMessage", elsewhere, -32602),
        (
            &echo,
            "SendMessage",
            with("taskId", invented.into()),
            -32001,
        ),
        (&echo, "SubscribeToTask", json!({"id": invented}), -32001),
        (&echo, "GetTask", json!({"id": "invented"}), -32001),
        (&echo, "CancelTask", json!({"id": invented}), -32001),
        (&echo, "GetTask", json!({"id": waiting["id"]}), -32001),
        (&echo, "CancelTask", json!({"id": waiting["id"]}), -32001),
        (
            &echo,
            "GetTask",
            json!({"id": done["id"], "historyLength": -1}),
            -32602,
        ),
        (&echo, "SendMessage", json!({}), -32602),
        (&echo, "SendMessage", with("parts", json!([])), -32602),
        (&echo, "SendMessage", with("messageId", Value::Null), -32602),
        (&echo, "SendMessage", with("role", Value::Null), -32602),
        (&echo, "ListTasks", json!({"pageSize": 101}), -32602),
        (&echo, "ListTasks", json!({"pageSize": 0}), -32602),
        (&echo, "ListTasks", json!({"pageToken": "x"}), -32602),
        (&echo, "ListTasks", json!({"status": "DONE"}), -32602),
        (&echo, "tasks/send", json!({}), -32601),
    ] {
        assert_eq!(
            agent.error_code(method, params.clone()).await,
            code,
            "{method} {params}"
        );
    }
    let error = echo
        .call("GetTask", json!({"id": invented}))
        .await
        .unwrap_err();
    assert_eq!(error["data"][0]["reason"], "TASK_NOT_FOUND");
    assert_eq!(interview.get(&waiting).await, waiting);
}

#[tokio::test]
async fn the_version_may_be_left_out_but_not_be_another() {
    let server = Server::start(CONFIG).await;
    let body = json!({"jsonrpc": "2.0", "id": "a", "method": "ListTasks"});
    for (query, version, code) in [
        ("", "", None),
        ("", "1.0.1", None),
        ("", "9.9", Some(-32009)),
        ("?A2A-Version=9.9", "", Some(-32009)),
    ] {
        let mut request = server
            .http
            .post(format!("{}/agents/echo{query}", server.url))
            .json(&body);
        if !version.is_empty() {
            request = request.header("A2A-Version", version);
        }
        let reply: Value = request.send().await.unwrap().json().await.unwrap();
        assert_eq!(
            (&reply["id"], reply["error"]["code"].as_i64()),
            (&body["id"], code)
        );
    }
}

#[tokio::test]
async fn lists_are_newest_first_filtered_and_paged() {
    let server = Server::start(CONFIG).await;
    let agent = server.agent("interview");
    let empty = json!({"tasks": [], "nextPageToken": "", "pageSize": 50, "totalSize": 0});
    assert_eq!(agent.list(json!({})).await, empty);
    let mut tasks = Vec::new();
    for context in ["a", "b", "a"] {
        let mut message = text("hi");
        message["contextId"] = context.into();
        tasks.push(agent.send(message).await);
    }
    agent.answer(&tasks[0], text("x")).await;
    agent.answer(&tasks[0], text("y")).await;
    let listed = async |params| {
        let page = agent.list(params).await;
        let place = |task: &Value| {
            tasks
                .iter()
                .position(|known| known.id() == task.id())
                .unwrap()
        };
        (
            page["tasks"]
                .as_array()
                .unwrap()
                .iter()
                .map(place)
                .collect::<Vec<_>>(),
            page,
        )
    };
    let (first, page) = listed(json!({"pageSize": 2})).await;
    assert_eq!((first, &page["totalSize"]), (vec![0, 2], &json!(3)));
    assert_eq!(page["tasks"][0].get("artifacts"), None);
    let (second, page) = listed(json!({"pageToken": page["nextPageToken"]})).await;
    assert_eq!((second, &page["nextPageToken"]), (vec![1], &json!("")));
    assert_eq!(listed(json!({"contextId": "a"})).await.0, [0, 2]);
    assert_eq!(
        listed(json!({"status": "TASK_STATE_INPUT_REQUIRED"}))
            .await
            .0,
        [2, 1]
    );
    let since =
        json!({"statusTimestampAfter": tasks[2]["status"]["timestamp"], "includeArtifacts": true});
    let (recent, page) = listed(since).await;
    assert_eq!(
        (recent, page["tasks"][0].result_text()),
        (vec![0, 2], "x and y".into())
    );
}

#[tokio::test]
async fn canceling_ends_running_and_waiting_tasks_and_their_children() {
    let server = Server::start(CONFIG).await;
    let (boss, relay) = (server.agent("boss"), server.agent("relay"));
    let running = boss.start(text("canceled")).await;
    let waiting = relay.send(text("hi")).await;
    until("the read", || server.project.calls("read").len() == 1).await;
    for (agent, task, child) in [(&boss, &running, "slow"), (&relay, &waiting, "interview")] {
        assert_eq!(agent.cancel(task).await.state(), "CANCELED");
        assert_eq!(agent.get(task).await.state(), "CANCELED");
        assert_eq!(
            server.agent(child).list(json!({})).await["tasks"][0].state(),
            "CANCELED"
        );
    }
    server.project.write("go", "");
    assert_eq!(boss.send(text("later")).await.state(), "COMPLETED");
    assert_eq!(server.project.calls("write"), ["later"]);
}

#[tokio::test]
async fn a_repeated_message_is_the_same_message() {
    let mut server = Server::start(CONFIG).await;
    server.project.write("go", "");
    let slow = server.agent("slow");
    let mut message = text("once");
    let tasks = futures::future::join_all((0..10).map(|_| slow.send(message.clone()))).await;
    assert!(
        tasks
            .iter()
            .all(|task| *task == tasks[0] && task.state() == "COMPLETED")
    );
    server.restart().await;
    assert_eq!(slow.send(message.clone()).await, tasks[0]);
    assert_eq!(
        slow.stream(message.clone()).await.rest().await,
        [json!({"task": tasks[0]})]
    );
    assert_eq!(server.project.calls("read"), ["once"]);

    message["parts"][0]["text"] = "other content".into();
    assert_ne!(slow.send(message).await.id(), tasks[0].id());
    assert_eq!(server.project.calls("write"), ["once", "other content"]);

    let echo = server.agent("echo");
    let mut message = data(json!({"a": 1, "b": 2}));
    let first = echo.send(message.clone()).await;
    message["parts"][0]["data"] = json!({"b": 2, "a": 1});
    assert_eq!(echo.send(message).await.id(), first.id());
}

#[tokio::test]
async fn a_repeated_answer_is_not_the_answer_to_the_next_question() {
    let server = Server::start(CONFIG).await;
    let agent = server.agent("interview");
    let (task, answer) = (agent.send(text("hi")).await, text("a"));
    agent.answer(&task, answer.clone()).await;
    let again = agent.answer(&task, answer).await;
    assert_eq!(
        (again.state(), &*again.status_text()),
        ("INPUT_REQUIRED", "Second?")
    );
}

#[tokio::test]
async fn deduplication_can_be_turned_off() {
    let server = Server::start(&format!("server:\n  dedupe_window: 0\n{CONFIG}")).await;
    let (echo, message) = (server.agent("echo"), text("hi"));
    assert_ne!(
        echo.send(message.clone()).await.id(),
        echo.send(message).await.id()
    );
}
