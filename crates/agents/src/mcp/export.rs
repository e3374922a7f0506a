//! Servers that callers may use directly, each through a private agent that stands in for it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use crosstie_a2a::{AgentCard, Part};
use crosstie_engine::map::{AgentKind, Outline};
use crosstie_engine::{
    Agent, Caller, Change, Chunk, Content, Context, Export, ExportedTool, Failure, Offering, Order,
    Registration, Target,
};
use futures::stream::{self, BoxStream, StreamExt};
use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::server::Session;
use super::{
    COMPLETE, GET_PROMPT, LIST_RESOURCES, Listing, READ_RESOURCE, Relay, Servers, changes,
};
use crate::rules::not_blank;
use crate::{Period, Place, Problem};

const QUESTION_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// Whether callers may use a server at `/mcp`.
#[derive(Clone, JsonSchema)]
#[schemars(untagged, rename = "Export")]
pub enum ExportSpec {
    /// `true` offers its tools and prompts as SERVER.NAME, and its resources.
    Flag(bool),
    /// The same, with settings.
    With(ExportSettings),
}

/// How a server is exported.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ExportSettings {
    /// What stands before the names of its tools and prompts. The default is its name and a dot.
    pub prefix: Option<String>,
    /// The roles or scopes of which a caller needs one. Without it, every accepted caller may call.
    #[serde(deserialize_with = "not_blank")]
    pub allow: Option<Vec<String>>,
    /// How long a question of a server from before 2026 waits for its answer. The default is 10 minutes.
    pub question_timeout: Option<Period>,
}

impl<'de> Deserialize<'de> for ExportSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = ExportSpec;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(
                    "`true`, `false`, or a map with `prefix`, `allow` or `question_timeout`",
                )
            }

            fn visit_bool<E>(self, flag: bool) -> Result<ExportSpec, E> {
                Ok(ExportSpec::Flag(flag))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<ExportSpec, A::Error> {
                Deserialize::deserialize(MapAccessDeserializer::new(map)).map(ExportSpec::With)
            }
        }

        deserializer.deserialize_bool(Visitor)
    }
}

impl Servers {
    /// The agent that stands in for the server `name`, if `spec` exports it.
    pub fn export(
        self: &Arc<Self>,
        name: &str,
        spec: &ExportSpec,
        problems: &mut Vec<Problem>,
    ) -> Option<Registration> {
        let ExportSettings {
            prefix,
            allow,
            question_timeout,
        } = match spec {
            ExportSpec::Flag(flag) => flag.then(ExportSettings::default)?,
            ExportSpec::With(settings) => settings.clone(),
        };
        let place = Place::default().key("mcp").key(name).key("export");
        let at = prefix
            .as_ref()
            .map_or(place.clone(), |_| place.key("prefix"));
        let prefix = prefix.unwrap_or_else(|| format!("{name}."));
        if !prefix
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
        {
            let problem = Problem::new(&at, format!("`{prefix}` cannot begin the name of a tool"));
            let advice = "give a `prefix` of letters without accents, digits, `_`, `-` and `.`";
            problems.push(problem.suggest(advice));
        }
        if allow.as_ref().is_some_and(Vec::is_empty) {
            let problem = Problem::new(&place.key("allow"), "`allow` names no role").at_key();
            problems.push(problem.suggest("name one, or take `export` out"));
        }
        let question_timeout = question_timeout.map_or(QUESTION_TIMEOUT, Into::into);
        if question_timeout.is_zero() {
            let message = "a question that expires at once can never be answered";
            problems.push(Problem::new(&place.key("question_timeout"), message));
        }
        Some(Registration {
            // No agent of the configuration has a dot in its name.
            name: format!("mcp.{name}"),
            card: AgentCard::default(),
            private: true,
            allow,
            definition: None,
            agent: Arc::new(StandIn {
                servers: self.clone(),
                name: name.to_owned(),
                prefix,
                question_timeout,
            }),
        })
    }
}

/// Each of its tasks is one call, which its caller has picked.
struct StandIn {
    servers: Arc<Servers>,
    name: String,
    prefix: String,
    question_timeout: Duration,
}

#[async_trait]
impl Agent for StandIn {
    async fn run(&self, task: Context) -> Result<Content, Failure> {
        let order = task.message().parts.first().and_then(Part::as_data);
        let order = order.and_then(|order| order.parse::<Order>().ok());
        let order = order.ok_or_else(|| Failure::rejected("this takes only calls from /mcp"))?;
        let unreadable = |error| Failure::rejected(format!("the arguments are unusable: {error}"));
        let arguments = order.arguments.parse().map_err(unreadable)?;
        let relay = Relay {
            capabilities: order.capabilities.parse().ok(),
            question_timeout: Some(self.question_timeout),
            on_task: Some(|call| {
                call.artifact(Order::HANDED_ON, Order::HANDED_ON.into(), Chunk::Whole);
                call.status(Order::HANDED_ON);
            }),
        };
        let name = format!("{}.{}", self.name, method(&order.target));
        let callee = self.servers.whole(&name, task.caller(), relay)?;
        let result = task.picked_call(&name, callee, arguments).await;
        if let Some(reply) = result.as_ref().err().and_then(|it| it.reply.clone()) {
            task.artifact(Order::REFUSAL, Part::data(reply).into(), Chunk::Whole);
        }
        result
    }

    fn outline(&self) -> Outline {
        Outline {
            kind: AgentKind::Export,
            tools: vec![format!("{}.*", self.name)],
            ..Outline::default()
        }
    }

    fn export(&self) -> Option<&dyn Export> {
        Some(self)
    }
}

/// What follows `SERVER.` in the name of the callee.
fn method(target: &Target) -> &str {
    match target {
        Target::Tool(name) => name,
        Target::Resource => READ_RESOURCE,
        Target::Resources => LIST_RESOURCES,
        Target::Prompt => GET_PROMPT,
        Target::Completion => COMPLETE,
    }
}

impl StandIn {
    async fn session(&self, caller: &Caller) -> Result<Arc<Session>, String> {
        let session = self.servers.session(&self.name, caller).await;
        session.map_err(|error| error.to_string())
    }
}

#[async_trait]
impl Export for StandIn {
    fn prefix(&self) -> &str {
        &self.prefix
    }

    async fn list(&self, offering: Offering, caller: &Caller) -> Result<Vec<Value>, String> {
        let listing = match offering {
            Offering::Resources => Listing::Resources,
            Offering::Templates => Listing::Templates,
            Offering::Prompts => Listing::Prompts,
            Offering::Tools => {
                let tools = self.servers.tools(&self.name, caller).await;
                let tools = tools.map_err(|error| error.to_string())?;
                return Ok(tools.into_iter().map(|tool| tool.definition).collect());
            }
        };
        let listed = self.servers.list(&self.name, caller, listing).await;
        listed.map_err(|error| error.to_string())
    }

    async fn tool(&self, name: &str, caller: &Caller) -> Result<Option<ExportedTool>, String> {
        let mut session = self.session(caller).await?;
        // Servers change their tools without saying so.
        if session.catalog.exported(name).is_none() && session.doubt_catalog() {
            session = self.session(caller).await?;
        }
        let is_personal = self
            .servers
            .server(&self.name)
            .is_ok_and(|it| it.is_personal());
        Ok(session.catalog.exported(name).map(|tool| ExportedTool {
            may_wait: tool.may_wait || is_personal,
            ..tool
        }))
    }

    fn is_guarded(&self, target: &Target) -> bool {
        self.servers.server(&self.name).is_ok_and(|server| {
            let rules = server.policy.rules_to_read(method(target), &Value::Null);
            rules.is_guarded()
        })
    }

    async fn completes(&self, caller: &Caller) -> bool {
        let session = self.session(caller).await;
        session.is_ok_and(|it| it.connection.offers().completions.is_some())
    }

    async fn changes(&self, uris: Vec<String>, caller: &Caller) -> BoxStream<'static, Change> {
        let changes = match self.servers.server(&self.name) {
            Ok(server) => changes::of(server.for_caller(&caller.id), uris).await,
            Err(_) => stream::pending().boxed(),
        };
        let superseded = self.servers.superseded.clone().cancelled_owned();
        changes.take_until(superseded).boxed()
    }
}
