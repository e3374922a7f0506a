//! Who may call, what they see, and what they may rule on.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use crosstie_a2a::signing::{self, KeySet, Unverified};
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp as now};
use reqwest::Method;
use serde_json::{Value, json};

use crate::bindings::wire::Wire;
use crate::endpoint::client::{CURRENT, Exchange, LEGACY, Mcp};
use crate::harness::{Project, Server, TaskJson, text};
use crate::identity::Provider;
use crate::push::Receiver;

const ANA: &str = "planted-key-of-ana";
const BO: &str = "planted-key-of-bo";
const CY: &str = "planted-key-of-cy";

/// Ana and Bo are in finance, and Cy has no role.
fn project(more_auth: Value) -> Project {
    let project = Project::empty();
    let mut auth = json!({"keys": {
        "ana": {"key": ANA, "roles": ["finance"]},
        "bo": {"key": BO, "roles": ["finance"]},
        "cy": {"key": CY},
    }});
    auth.as_object_mut()
        .unwrap()
        .extend(more_auth.as_object().unwrap().clone());
    let mut tools = crate::tools::server_entry(&project);
    tools["tools"] = json!({"irreversible": {"approval": {"by": ["finance"]}}});
    project.configure(&format!(
        r#"
server:
  allow_addresses: [127.0.0.1]
auth: {auth}
mcp:
  test: {tools}
agents:
  asks: {{steps: [{{ask: "Well?"}}]}}
  who: {{output: "${{{{ caller }}}}"}}
  books: {{description: "Zoë's books", allow: [finance, books.read], output: open}}
  front: {{steps: [{{agent: books}}]}}
  pays: {{steps: [{{tool: test.irreversible, with: {{key: a}}}}]}}
  cites: {{output: {{found: "${{{{ size(task.references) }}}}"}}}}
"#
    ));
    project
}

async fn wire(server: &Server, agent: &str, binding: &'static str, token: &str) -> Wire {
    let wire = Wire::to(server, agent, binding).await;
    match token {
        "" => wire,
        _ => wire.with("authorization", format!("Bearer {token}")),
    }
}

async fn rpc(server: &Server, agent: &str, token: &str) -> Wire {
    wire(server, agent, "JSONRPC", token).await
}

async fn http(server: &Server, method: Method, path: &str, token: &str) -> (u16, Value) {
    let mut request = server.http.request(method, format!("{}{path}", server.url));
    if !token.is_empty() {
        request = request.bearer_auth(token);
    }
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

/// Credentials that must open nothing.
fn invalid(provider: &Provider) -> [String; 4] {
    [
        String::new(),
        "planted-key-of-nobody".into(),
        provider.token("ana", json!({"exp": now() - 2})),
        provider.token("ana", json!({"aud": "another"})),
    ]
}

#[tokio::test]
async fn every_operation_on_every_binding_serves_the_owner_and_nobody_else() {
    let (provider, receiver) = (Provider::start().await, Receiver::start().await);
    let server = project(json!({"jwt": [provider.entry()]})).serve().await;
    let token = provider.token("ana", json!({}));
    for binding in ["JSONRPC", "HTTP+JSON", "GRPC"] {
        for (owner, other) in [(ANA, &*token), (&token, BO)] {
            let (owner, other) = (
                wire(&server, "asks", binding, owner).await,
                wire(&server, "asks", binding, other).await,
            );
            let task = owner.send(text("hi")).await;
            let answer = || {
                let mut message = text("yes");
                message["taskId"] = task["id"].clone();
                json!({"message": message})
            };
            let (id, webhook) = (
                json!({"id": task["id"]}),
                json!({"taskId": task["id"], "id": "hook"}),
            );
            let on_the_task = [
                ("GetTask", id.clone()),
                ("SubscribeToTask", id.clone()),
                (
                    "CreateTaskPushNotificationConfig",
                    json!({"taskId": task["id"], "id": "hook", "url": receiver.url}),
                ),
                ("GetTaskPushNotificationConfig", webhook.clone()),
                (
                    "ListTaskPushNotificationConfigs",
                    json!({"taskId": task["id"]}),
                ),
                ("DeleteTaskPushNotificationConfig", webhook),
                ("SendMessage", answer()),
                ("SendStreamingMessage", answer()),
                ("CancelTask", id),
            ];
            let list = json!({"contextId": task["contextId"]});
            let others = [
                ("SendMessage", json!({"message": text("new")})),
                ("ListTasks", list.clone()),
                ("GetExtendedAgentCard", json!({})),
            ];
            for token in invalid(&provider) {
                let nobody = wire(&server, "asks", binding, &token).await;
                for (method, params) in on_the_task.iter().chain(&others) {
                    let code = nobody.call(method, params.clone()).await.unwrap_err().code;
                    assert!(
                        code.to_uppercase().ends_with("UNAUTHENTICATED"),
                        "{binding} {method}: {code}"
                    );
                }
            }
            for (method, params) in &on_the_task {
                let refusal = other.call(method, params.clone()).await.unwrap_err();
                assert_eq!(refusal.reason, "TASK_NOT_FOUND", "{binding} {method}");
                // An answer would end the task, so the owner's are given to tasks of their own.
                let mut params = params.clone();
                if method.starts_with("Send") {
                    params["message"]["taskId"] = owner.send(text("hi")).await["id"].clone();
                }
                owner.ok(method, params).await;
            }
            assert_eq!(owner.ok("ListTasks", list.clone()).await["totalSize"], 1);
            assert_eq!(
                other.ok("ListTasks", list).await["totalSize"]
                    .as_u64()
                    .unwrap_or(0),
                0
            );
            assert_eq!(
                other.ok("GetExtendedAgentCard", json!({})).await["name"],
                "asks"
            );
        }
    }
}

#[tokio::test]
async fn the_methods_of_0_3_are_guarded_alike() {
    let (provider, receiver) = (Provider::start().await, Receiver::start().await);
    let server = project(json!({"jwt": [provider.entry()]})).serve().await;
    let (owner, other) = (
        rpc(&server, "asks", ANA).await,
        rpc(&server, "asks", BO).await,
    );
    for method in [
        "message/send",
        "message/stream",
        "tasks/get",
        "tasks/resubscribe",
        "tasks/cancel",
        "set",
        "get",
        "list",
        "delete",
    ] {
        let id = &owner.send(text("hi")).await["id"];
        let hook =
            json!({"taskId": id, "pushNotificationConfig": {"id": "hook", "url": receiver.url}});
        owner
            .ok("tasks/pushNotificationConfig/set", hook.clone())
            .await;
        let message = json!({"kind": "message", "messageId": "a", "taskId": id, "role": "user", "parts": [{"kind": "text", "text": "yes"}]});
        let params = match method {
            "set" => hook,
            _ => json!({"id": id, "pushNotificationConfigId": "hook", "message": message}),
        };
        let method = &if method.contains('/') {
            method.into()
        } else {
            format!("tasks/pushNotificationConfig/{method}")
        };
        for token in invalid(&provider) {
            let refusal = rpc(&server, "asks", &token)
                .await
                .call(method, params.clone())
                .await;
            assert_eq!(refusal.unwrap_err().code, "401 UNAUTHENTICATED", "{method}");
        }
        assert_eq!(
            other.call(method, params.clone()).await.unwrap_err().code,
            "-32001",
            "{method}"
        );
        owner.ok(method, params).await;
    }
    assert_eq!(
        owner
            .ok("agent/getAuthenticatedExtendedCard", json!({}))
            .await["protocolVersion"],
        "0.3.0"
    );
}

#[tokio::test]
async fn every_request_to_mcp_serves_the_owner_and_nobody_else() {
    let provider = Provider::start().await;
    let server = project(json!({"jwt": [provider.entry()]})).serve().await;
    let token = provider.token("ana", json!({}));
    let forms = json!({"elicitation": {}});
    let tasks = json!({"elicitation": {}, "extensions": {"io.modelcontextprotocol/tasks": {}}});
    let call = |arguments| json!({"name": "asks", "arguments": arguments});
    for (owner, other) in [(ANA, &*token), (&token, BO)] {
        let current = Mcp::new(&server, CURRENT, tasks.clone());
        let retrying = Mcp::new(&server, CURRENT, forms.clone()).with_token(owner);
        let asked = retrying.tool("asks", json!({"message": "hi"})).await;
        let id = &asked["_meta"]["crosstie/a2a"]["taskId"];
        let mut retry = call(json!({"message": "hi"}));
        retry["requestState"] = asked["requestState"].clone();
        let on_the_task = [
            ("tools/call", retry, "requestState"),
            (
                "tools/call",
                call(json!({ "task_id": id })),
                "there is no task",
            ),
            ("tasks/get", json!({ "taskId": id }), "there is no task"),
            ("tasks/update", json!({ "taskId": id }), "there is no task"),
            (
                "tools/call",
                call(json!({"task_id": id, "message": "yes"})),
                "there is no task",
            ),
            ("tasks/cancel", json!({ "taskId": id }), "there is no task"),
        ];
        let listen = json!({"notifications": {"taskIds": [id]}});
        let others = [
            ("server/discover", json!({}), ""),
            ("tools/list", json!({}), ""),
            ("tools/call", call(json!({"message": "new"})), ""),
            ("subscriptions/listen", listen.clone(), ""),
        ];
        let mut stream = current
            .with_token(other)
            .send("subscriptions/listen", listen)
            .await;
        assert_eq!(
            stream.event().await.unwrap()["params"]["notifications"],
            json!({})
        );

        // A session, the id of an elicitation and the id of an event are no credentials.
        let legacy = Mcp::new(&server, LEGACY, forms.clone()).with_token(owner);
        let legacy = legacy.opened().await;
        let mut stream = legacy.begin("asks", json!({"message": "hi"})).await;
        let cancel =
            json!({"method": "notifications/cancelled", "params": {"requestId": legacy.last_id()}});
        let elicited = stream.expect("elicitation/create").await;
        let reply = json!({"id": elicited["id"], "result": {"action": "accept", "content": {"answer": "yes"}}});

        for token in invalid(&provider) {
            for nobody in [current.with_token(&token), legacy.with_token(&token)] {
                for (method, params, _) in on_the_task.iter().chain(&others) {
                    assert_eq!(
                        nobody.send(method, params.clone()).await.status,
                        401,
                        "{method}"
                    );
                }
                assert_eq!(nobody.send("initialize", json!({})).await.status, 401);
                assert_eq!(nobody.post(reply.clone()).await, 401);
                assert_eq!(nobody.post(cancel.clone()).await, 401);
                assert_eq!(nobody.resume(&stream.last_event).await.status, 401);
                assert_eq!(Exchange::of(nobody.http(Method::DELETE)).await.status, 401);
            }
        }
        for (method, params, refusal) in on_the_task {
            let (Ok(reply) | Err(reply)) =
                current.with_token(other).call(method, params.clone()).await;
            assert!(reply.to_string().contains(refusal), "{method}: {reply}");
            let result = current
                .with_token(owner)
                .call(method, params)
                .await
                .unwrap();
            assert_ne!(result["isError"], true, "{method}: {result}");
        }
        let intruder = legacy.with_token(other);
        assert_eq!(intruder.post(reply.clone()).await, 400);
        assert_eq!(intruder.resume(&stream.last_event).await.status, 400);
        assert_eq!(intruder.post(cancel).await, 202);
        assert_eq!(legacy.post(reply).await, 202);
        assert_eq!(stream.end().await.unwrap()["content"][0]["text"], "yes");
    }
}

#[tokio::test]
async fn the_admin_api_is_the_operators_and_approvers_rule_only_on_others_items() {
    let provider = Provider::start().await;
    let server = project(json!({"jwt": [provider.entry()], "anonymous": true}))
        .serve()
        .await;
    let pays = rpc(&server, "pays", ANA).await;
    let task = pays.send(text("hi")).await;
    let approve = format!("/admin/inbox/{}/approve", server.next_item().await.id());
    let of_task = |rest| format!("/admin/tasks/{}{rest}", task.id());
    let scoped = provider.token("di", json!({"scope": "finance"}));
    for (method, path, owner, other) in [
        (Method::GET, "/admin/tasks".into(), 403, 403),
        (Method::GET, of_task(""), 403, 403),
        (Method::GET, of_task("/events"), 403, 403),
        (Method::POST, of_task("/cancel"), 403, 403),
        (Method::GET, "/admin/audit".into(), 403, 403),
        (Method::GET, "/admin/trust".into(), 403, 403),
        (Method::POST, "/admin/trust/00".into(), 403, 403),
        (Method::GET, "/admin/inbox".into(), 200, 200),
        (Method::POST, approve.clone(), 403, 404),
    ] {
        let callers = invalid(&provider).map(|token| (token, 401)).into_iter();
        for (token, status) in callers.chain([
            (ANA.into(), owner),
            (CY.into(), other),
            (scoped.clone(), other),
        ]) {
            let (found, body) = http(&server, method.clone(), &path, &token).await;
            assert_eq!(found, status, "{path} as {token}");
            assert!(
                status != 200 || body == json!([]),
                "{path} as {token}: {body}"
            );
        }
    }
    assert!(server.project.calls("irreversible").is_empty());

    let inbox = server
        .project
        .run(&["inbox", "--json", "--token", BO])
        .await
        .stdout;
    assert_eq!(
        serde_json::from_str::<Value>(&inbox).unwrap()[0]["caller"],
        "key:ana"
    );
    assert_eq!(http(&server, Method::POST, &approve, BO).await.0, 200);
    crate::harness::until("the payment", || {
        server.project.calls("irreversible") == ["a"]
    })
    .await;
    let log = server.project.run(&["audit", "export"]).await.stdout;
    assert!(log.contains(r#""by":"key:bo""#), "{log}");
}

#[tokio::test]
async fn a_token_is_believed_only_with_its_issuers_current_key_and_algorithm() {
    let (provider, stranger) = (Provider::start().await, Provider::start().await);
    let mut entry = provider.entry();
    entry["roles_claim"] = "realm.roles".into();
    let server = project(json!({"jwt": [entry]})).serve().await;
    let who = async |token: &str| {
        let reply = rpc(&server, "who", token)
            .await
            .call("SendMessage", json!({"message": text("hi")}))
            .await;
        reply
            .map(|reply| reply["task"].result_data().clone())
            .map_err(|refusal| refusal.message)
    };
    let caller = json!({"id": format!("jwt:{}#ana", provider.issuer), "roles": ["hr"]});
    let claims = json!({"realm": {"roles": ["hr"]}, "aud": ["other", "agents"]});
    assert_eq!(
        who(&provider.token("ana", claims.clone())).await,
        Ok(caller.clone())
    );

    let sound = provider.claims("ana", json!({}));
    let public =
        EncodingKey::from_secret(provider.jwks()["keys"][0].to_string().as_bytes()).unwrap();
    let part = |json: &Value| BASE64_URL_SAFE_NO_PAD.encode(json.to_string());
    let before = provider.token("bo", json!({}));
    provider.rotate();
    assert_eq!(who(&provider.token("ana", claims)).await, Ok(caller));
    for (token, why) in [
        (before, "no key"),
        (stranger.token("ana", json!({})), "another issuer"),
        (
            stranger.token("ana", json!({"iss": provider.issuer})),
            "no key",
        ),
        (
            jsonwebtoken::encode(&Header::new(Algorithm::HS256), &sound, &public).unwrap(),
            "no key",
        ),
        (
            format!("{}.{}.", part(&json!({"alg": "none"})), part(&sound)),
            "unknown",
        ),
        (provider.token("ana", json!({"exp": null})), "`exp`"),
        (provider.token("ana", json!({"aud": null})), "`aud`"),
        (provider.token("ana", json!({"sub": null})), "`sub`"),
        (provider.token("ana", json!({"nbf": now() + 600})), "yet"),
    ] {
        let refusal = who(&token).await.unwrap_err();
        assert!(refusal.contains(why), "{why}: {refusal}");
    }
}

#[tokio::test]
async fn keys_can_be_in_a_file_and_a_mistake_in_auth_is_named() {
    let provider = Provider::start().await;
    let entry = json!({"issuer": "urn:offline", "audience": "agents", "jwks": "keys.json"});
    let project = project(json!({"jwt": [entry]}));
    assert!(project.run(&["check"]).await.stderr.contains("keys.json"));
    project.write("keys.json", format!("\u{feff}{}\r\n", provider.jwks()));
    let server = project.serve().await;
    let token = provider.token("ana", json!({"iss": "urn:offline"}));
    assert_eq!(
        rpc(&server, "who", &token)
            .await
            .send(text("hi"))
            .await
            .result_data()["id"],
        "jwt:urn:offline#ana"
    );

    for (auth, why) in [
        ("{}", "lets nobody in"),
        (
            "{keys: {a: {key: same-key}, b: {key: same-key}}}",
            "the same key",
        ),
        ("{keys: {a: {key: ''}}}", "is empty"),
        (
            "{jwt: [{issuer: 'http://sso.example', audience: a}]}",
            "only over https",
        ),
        ("{anonymous: true, rate_limit: fast}", "20/s"),
    ] {
        let output = Project::new(&format!("auth: {auth}\nagents: {{a: {{output: a}}}}"))
            .run(&["check"])
            .await;
        assert!(
            output.code != 0 && output.stderr.contains(why),
            "{output:?}"
        );
    }
}

#[tokio::test]
async fn allow_is_checked_at_the_door_by_role_or_scope() {
    let provider = Provider::start().await;
    let server = project(json!({"jwt": [provider.entry()], "anonymous": true}))
        .serve()
        .await;
    let scoped = provider.token("di", json!({"scope": "openid books.read"}));
    for (token, refusal) in [
        (ANA, ""),
        (&scoped, ""),
        (&server.token(), ""),
        (CY, "403 PERMISSION_DENIED"),
        ("", "401 UNAUTHENTICATED"),
    ] {
        let books = rpc(&server, "books", token).await;
        for (method, params) in [
            ("SendMessage", json!({"message": text("hi")})),
            ("GetExtendedAgentCard", json!({})),
        ] {
            assert_eq!(
                books
                    .call(method, params)
                    .await
                    .err()
                    .map(|it| it.code)
                    .unwrap_or_default(),
                refusal
            );
        }
        let mcp = Mcp::new(&server, CURRENT, json!({})).with_token(token);
        let tools = mcp.call("tools/list", json!({})).await.unwrap();
        assert_eq!(tools.to_string().contains("books"), refusal.is_empty());
        let called = mcp.begin("books", json!({"message": "hi"})).await;
        assert_eq!(called.status.to_string(), refusal.get(..3).unwrap_or("200"));
        let catalogue = http(&server, Method::GET, "/agents?q=books", token).await.1;
        assert_eq!(
            catalogue["agents"].as_array().unwrap().len(),
            usize::from(refusal.is_empty())
        );
        assert_eq!(
            rpc(&server, "front", token)
                .await
                .send(text("hi"))
                .await
                .result_text(),
            "open"
        );
    }
    let by_header = Wire::to(&server, "who", "HTTP+JSON")
        .await
        .with("x-api-key", ANA);
    assert_eq!(
        by_header.send(text("hi")).await.result_data(),
        &json!({"id": "key:ana", "roles": ["finance"]})
    );
    assert!(
        server
            .project
            .run(&["send", "who", "hi"])
            .await
            .stdout
            .contains("operator")
    );
}

#[tokio::test]
async fn message_ids_contexts_and_references_are_each_callers_own() {
    let server = project(json!({})).serve().await;
    let (ana, bo) = (
        rpc(&server, "cites", ANA).await,
        rpc(&server, "cites", BO).await,
    );
    let first = ana.send(text("hi")).await;
    let mut message = text("again");
    message["contextId"] = first["contextId"].clone();
    message["referenceTaskIds"] = json!([first["id"]]);
    let (hers, his) = (ana.send(message.clone()).await, bo.send(message).await);
    assert_ne!(hers.id(), his.id());
    assert_eq!(
        (&hers.result_data()["found"], &his.result_data()["found"]),
        (&json!(1), &json!(0))
    );
    assert_eq!(
        bo.ok("ListTasks", json!({"contextId": first["contextId"]}))
            .await["totalSize"],
        1
    );
    assert_eq!(http(&server, Method::GET, "/agents", "").await.0, 401);
}

#[tokio::test]
async fn anonymous_callers_get_no_list_no_deduplication_and_only_our_context_ids() {
    let server = project(json!({"anonymous": true})).serve().await;
    let who = rpc(&server, "who", "")
        .await
        .with("host", "agents.example")
        .with("origin", "https://site.example");
    let mut message = text("hi");
    let first = who.send(message.clone()).await;
    assert_eq!(first.result_data()["id"], "anonymous");
    assert_ne!(who.send(message.clone()).await.id(), first.id());
    assert_eq!(who.ok("GetTask", json!({"id": first["id"]})).await, first);
    assert_eq!(
        who.call("ListTasks", json!({})).await.unwrap_err().reason,
        "UNSUPPORTED_OPERATION"
    );
    message["contextId"] = first["contextId"].clone();
    assert_eq!(
        who.send(message.clone()).await["contextId"],
        first["contextId"]
    );
    let anas = rpc(&server, "who", ANA).await.send(text("hi")).await;
    for context in [json!("guessable"), anas["contextId"].clone()] {
        message["contextId"] = context;
        assert_eq!(
            who.call("SendMessage", json!({"message": message}))
                .await
                .unwrap_err()
                .field,
            "message.contextId"
        );
    }
}

#[tokio::test]
async fn each_caller_has_a_rate_of_their_own() {
    let server = project(json!({"rate_limit": "2/1h"})).serve().await;
    for token in [ANA, BO] {
        for binding in ["JSONRPC", "GRPC"] {
            wire(&server, "who", binding, token)
                .await
                .ok("ListTasks", json!({}))
                .await;
        }
        let refusal = wire(&server, "who", "GRPC", token)
            .await
            .call("ListTasks", json!({}))
            .await;
        assert_eq!(refusal.unwrap_err().code, "ResourceExhausted");
        let response = server
            .agent("who")
            .request("ListTasks", json!({}))
            .bearer_auth(token)
            .send()
            .await
            .unwrap();
        assert_eq!(response.status(), 429);
        assert!(
            response.headers()["retry-after"]
                .to_str()
                .unwrap()
                .parse::<u32>()
                .unwrap()
                > 1000
        );
    }
    for _ in 0..3 {
        assert_eq!(server.admin("/inbox", None).await.0, 200);
    }
}

#[tokio::test]
async fn a_card_declares_what_is_enforced_and_is_signed_with_keys_that_can_rotate() {
    let provider = Provider::start().await;
    let mut server = project(json!({"jwt": [provider.entry()], "anonymous": true}))
        .serve()
        .await;
    let get = async |server: &Server, path: &str| http(server, Method::GET, path, "").await.1;
    let books = "/agents/books/.well-known/agent-card.json";
    let card = get(&server, books).await;
    let schemes: Vec<_> = card["securitySchemes"]
        .as_object()
        .unwrap()
        .keys()
        .collect();
    assert_eq!(schemes, ["bearer", "apiKey", "openId1"]);
    assert_eq!(card["securityRequirements"].as_array().unwrap().len(), 6);
    assert_eq!(
        card["securityRequirements"][1],
        json!({"schemes": {"bearer": {"list": ["books.read"]}}})
    );
    assert_eq!(
        get(&server, "/agents/who/.well-known/agent-card.json").await["securityRequirements"][3],
        json!({})
    );

    let first = KeySet::read(&get(&server, signing::JWKS_PATH).await).unwrap();
    let verify = |card: &Value, keys| {
        signing::verify(card.to_string().as_bytes(), keys).map(|it| it.card.description)
    };
    assert_eq!(verify(&card, &first), Ok("Zoë's books".into()));
    let config = server.project.read("crosstie.yaml");
    for (labels, by_first) in [
        ("[next, first]", Ok("Zoë's books".into())),
        ("[next]", Err(Unverified::UnknownKey)),
    ] {
        server.project.write(
            "crosstie.yaml",
            config.replace("server:\n", &format!("server:\n  signing_keys: {labels}\n")),
        );
        server.restart().await;
        let (card, jwks) = (
            get(&server, books).await,
            get(&server, signing::JWKS_PATH).await,
        );
        assert_eq!(verify(&card, &first), by_first);
        assert!(
            signing::verify(card.to_string().as_bytes(), &KeySet::read(&jwks).unwrap()).is_ok()
        );
    }
}
