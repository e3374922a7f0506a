//! One way to call all three bindings with JSON. It shares no code with the server: gRPC goes
//! through tonic and the official ProtoJSON.

use a2a_pb::protojson as pb;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use reqwest::{Method, RequestBuilder};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tonic_types::StatusExt;

use crate::harness::{Server, Stream, soon};

/// An interface on a card.
#[derive(Clone)]
pub(crate) struct Wire {
    pub(crate) binding: &'static str,
    pub(crate) url: String,
    pub(crate) tenant: String,
    http: reqwest::Client,
    headers: Vec<(&'static str, String)>,
}

/// An error, in the terms that all bindings have.
#[derive(Debug)]
pub(crate) struct Refusal {
    /// The JSON-RPC code, the HTTP status with the name of the code, or the gRPC code.
    pub(crate) code: String,
    pub(crate) message: String,
    pub(crate) reason: String,
    pub(crate) field: String,
}

pub(crate) type Replies = BoxStream<'static, Result<Value, Refusal>>;

impl Wire {
    /// The interface that the agent's card advertises for a binding.
    pub(crate) async fn to(server: &Server, agent: &str, binding: &'static str) -> Self {
        let card = server.agent(agent).card().await;
        let mut interfaces = card["supportedInterfaces"].as_array().unwrap().iter();
        let interface = interfaces
            .find(|it| it["protocolBinding"] == binding)
            .unwrap();
        Self {
            binding,
            url: interface["url"].as_str().unwrap().into(),
            tenant: interface["tenant"].as_str().unwrap_or_default().into(),
            http: server.http.clone(),
            headers: Vec::new(),
        }
    }

    pub(crate) fn with(&self, header: &'static str, value: impl ToString) -> Self {
        let mut wire = self.clone();
        wire.headers.push((header, value.to_string()));
        wire
    }

    /// Which of three things goes for this binding.
    pub(crate) fn pick<T>(&self, [jsonrpc, rest, grpc]: [T; 3]) -> T {
        match self.binding {
            "JSONRPC" => jsonrpc,
            "HTTP+JSON" => rest,
            _ => grpc,
        }
    }

    /// The reply, or the first event.
    pub(crate) async fn call(&self, method: &str, params: Value) -> Result<Value, Refusal> {
        soon(self.open(method, params).await.next()).await.unwrap()
    }

    pub(crate) async fn ok(&self, method: &str, params: Value) -> Value {
        self.call(method, params).await.unwrap()
    }

    pub(crate) async fn send(&self, message: Value) -> Value {
        self.ok("SendMessage", json!({"message": message})).await["task"].take()
    }

    pub(crate) async fn open(&self, method: &str, params: Value) -> Replies {
        let mut request = match self.binding {
            "JSONRPC" => {
                let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
                self.http.post(&self.url).json(&body)
            }
            "HTTP+JSON" => self.rest(method, params),
            _ => return soon(self.grpc(method, params)).await,
        };
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        let response = request.send().await.unwrap();
        if response.headers()["content-type"] == "text/event-stream" {
            let events = stream::unfold(Stream::of(response), async |mut events| {
                Some((outcome(events.next().await?), events))
            });
            return events.boxed();
        }
        let status = response.status().as_u16();
        let mut reply: Value = response.json().await.unwrap();
        if self.binding == "HTTP+JSON" {
            assert_eq!(
                reply["error"]["code"].as_u64().unwrap_or(200),
                u64::from(status)
            );
        }
        let reply = reply.get_mut("result").map(Value::take).unwrap_or(reply);
        stream::iter([outcome(reply)]).boxed()
    }

    fn rest(&self, method: &str, mut params: Value) -> RequestBuilder {
        const WEBHOOKS: &str = "pushNotificationConfigs";
        let mut take = |key| {
            let value = params.as_object_mut().unwrap().remove(key).unwrap();
            value.as_str().unwrap().to_owned()
        };
        let tasks = || "tasks".to_owned();
        let (verb, path) = match method {
            "SendMessage" => (Method::POST, vec!["message:send".into()]),
            "SendStreamingMessage" => (Method::POST, vec!["message:stream".into()]),
            "GetTask" => (Method::GET, vec![tasks(), take("id")]),
            "ListTasks" => (Method::GET, vec![tasks()]),
            "CancelTask" => (Method::POST, vec![tasks(), take("id") + ":cancel"]),
            "SubscribeToTask" => (Method::POST, vec![tasks(), take("id") + ":subscribe"]),
            "GetExtendedAgentCard" => (Method::GET, vec!["extendedAgentCard".into()]),
            _ => {
                let mut path = vec![tasks(), take("taskId"), WEBHOOKS.into()];
                let verb = &method[..method.find("Task").unwrap()];
                path.extend(["Get", "Delete"].contains(&verb).then(|| take("id")));
                match verb {
                    "Create" => (Method::POST, path),
                    "Delete" => (Method::DELETE, path),
                    _ => (Method::GET, path),
                }
            }
        };
        let mut url: url::Url = self.url.parse().unwrap();
        url.path_segments_mut().unwrap().extend(path);
        match verb {
            Method::POST => self.http.post(url).json(&params),
            verb => self.http.request(verb, url).query(&params),
        }
    }

    async fn grpc(&self, method: &str, params: Value) -> Replies {
        macro_rules! methods {
            ($($name:ident($request:ident) -> $reply:ty,)*) => {
                match method {
                    $(stringify!($name) => self.exchange::<pb::$request, $reply>(method, params).await,)*
                    // Any message without fields reads as `{}`.
                    _ => self.exchange::<pb::GetTaskRequest, pb::StringList>(method, params).await,
                }
            };
        }
        methods! {
            SendMessage(SendMessageRequest) -> pb::SendMessageResponse,
            SendStreamingMessage(SendMessageRequest) -> pb::StreamResponse,
            GetExtendedAgentCard(GetExtendedAgentCardRequest) -> pb::AgentCard,
            GetTask(GetTaskRequest) -> pb::Task,
            ListTasks(ListTasksRequest) -> pb::ListTasksResponse,
            CancelTask(CancelTaskRequest) -> pb::Task,
            SubscribeToTask(SubscribeToTaskRequest) -> pb::StreamResponse,
            CreateTaskPushNotificationConfig(TaskPushNotificationConfig) -> pb::TaskPushNotificationConfig,
            GetTaskPushNotificationConfig(GetTaskPushNotificationConfigRequest) -> pb::TaskPushNotificationConfig,
            ListTaskPushNotificationConfigs(ListTaskPushNotificationConfigsRequest) -> pb::ListTaskPushNotificationConfigsResponse,
            DeleteTaskPushNotificationConfig(DeleteTaskPushNotificationConfigRequest) -> pb::StringList,
        }
    }

    async fn exchange<Request, Reply>(&self, method: &str, mut params: Value) -> Replies
    where
        Request: prost::Message + DeserializeOwned + 'static,
        Reply: prost::Message + Default + Serialize + 'static,
    {
        params["tenant"] = self.tenant.clone().into();
        let mut request = tonic::Request::new(serde_json::from_value::<Request>(params).unwrap());
        for (name, value) in &self.headers {
            request.metadata_mut().insert(*name, value.parse().unwrap());
        }
        let endpoint = tonic::transport::Endpoint::try_from(format!("http://{}", self.url));
        let mut client = tonic::client::Grpc::new(endpoint.unwrap().connect().await.unwrap());
        client.ready().await.unwrap();
        let path = format!("/lf.a2a.v1.A2AService/{method}").parse().unwrap();
        let codec = tonic_prost::ProstCodec::<Request, Reply>::default();
        let response = client.server_streaming(request, path, codec).await;
        let replies = stream::iter([response.map(tonic::Response::into_inner)]).try_flatten();
        replies
            .map_ok(|reply| serde_json::to_value(reply).unwrap())
            .map_err(|status| {
                let violations = status.get_details_bad_request();
                Refusal {
                    code: format!("{:?}", status.code()),
                    message: status.message().into(),
                    reason: status
                        .get_details_error_info()
                        .map(|it| it.reason)
                        .unwrap_or_default(),
                    field: violations
                        .map(|it| it.field_violations[0].field.clone())
                        .unwrap_or_default(),
                }
            })
            .boxed()
    }
}

fn outcome(reply: Value) -> Result<Value, Refusal> {
    let Some(error) = reply.get("error") else {
        return Ok(reply);
    };
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let details = error.get("data").unwrap_or(&error["details"]);
    Err(Refusal {
        code: format!("{} {}", error["code"], text(&error["status"]))
            .trim()
            .into(),
        message: text(&error["message"]),
        reason: text(&details[0]["reason"]),
        field: text(&details[1]["fieldViolations"][0]["field"]),
    })
}
