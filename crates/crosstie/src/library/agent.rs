use std::sync::Arc;

use async_trait::async_trait;
use crosstie_agents::Problem;
use crosstie_agents::agent::{AgentSpec, SkillSpec};
use crosstie_engine::{Failure, Registration, Sequencer};

use super::{Context, Output, Result};

/// An async function under a name, with what its card says.
///
/// ```
/// use crosstie::{Agent, Context, Result, Skill};
///
/// async fn shout(task: Context) -> Result<String> {
///     Ok(task.input().text().to_uppercase())
/// }
///
/// let agent = Agent::new("shouter", shout)
///     .description("Says it louder")
///     .version("2.1.0")
///     .input_modes(["text/plain"])
///     .output_modes(["text/plain"])
///     .skill(Skill::new("shout"));
/// # assert_eq!(crosstie::example::converse_with(agent, &["hi"]), "HI");
/// ```
#[must_use]
pub struct Agent {
    name: String,
    spec: AgentSpec,
    work: Arc<dyn crosstie_engine::Agent>,
}

impl Agent {
    /// An agent that runs `function` for each task. Its name is its address, `/agents/NAME`.
    ///
    /// To give the function state, such as a connection pool, capture it:
    ///
    /// ```
    /// use std::sync::Arc;
    /// use crosstie::{Agent, Context, Result};
    ///
    /// async fn greet(task: Context, greeting: Arc<str>) -> Result<String> {
    ///     Ok(format!("{greeting}, {}", task.input().text()))
    /// }
    ///
    /// let greeting: Arc<str> = "Hello".into();
    /// let agent = Agent::new("greeter", move |task| greet(task, greeting.clone()));
    /// # assert_eq!(crosstie::example::converse_with(agent, &["Ada"]), "Hello, Ada");
    /// ```
    pub fn new<F, Fut, T>(name: impl Into<String>, function: F) -> Self
    where
        F: Fn(Context) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<T>> + Send + 'static,
        T: Output,
    {
        Self {
            name: name.into(),
            spec: AgentSpec::default(),
            work: Arc::new(Function(Arc::new(function))),
        }
    }

    /// What it does. Callers, and models that delegate to it, read this.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.spec.description = Some(description.into());
        self
    }

    /// Its own version. The default is 1.0.0.
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.spec.version = Some(version.into());
        self
    }

    /// The media types that it takes. Others are refused. The default is any.
    pub fn input_modes(mut self, modes: impl IntoIterator<Item: Into<String>>) -> Self {
        self.spec.input_modes = strings(modes);
        self
    }

    /// The media types that it produces. The default is any.
    pub fn output_modes(mut self, modes: impl IntoIterator<Item: Into<String>>) -> Self {
        self.spec.output_modes = strings(modes);
        self
    }

    /// Adds a skill. Without any it has one, made from its name and description.
    pub fn skill(mut self, skill: Skill) -> Self {
        self.spec.skills.push(skill.0);
        self
    }

    /// Lets other agents call it, and does not serve it.
    ///
    /// ```
    /// let helper = crosstie::Agent::new("helper", async |_| Ok("Done")).private();
    /// ```
    pub fn private(mut self) -> Self {
        self.spec.private = true;
        self
    }

    /// Serves it only to callers who have one of these roles or scopes, by the file's `auth`.
    ///
    /// ```
    /// let books = crosstie::Agent::new("books", async |_| Ok("Open")).allow(["finance"]);
    /// ```
    pub fn allow(mut self, roles: impl IntoIterator<Item: Into<String>>) -> Self {
        self.spec.allow = Some(strings(roles));
        self
    }

    pub(super) fn register(self, problems: &mut Vec<Problem>) -> Registration {
        Registration {
            card: self.spec.card(&self.name, problems),
            name: self.name,
            private: self.spec.private,
            allow: self.spec.allow,
            definition: None,
            agent: self.work,
        }
    }
}

/// Something that an agent can do, for its card. [`Context::skill`] says which one is asked for.
///
/// ```
/// use crosstie::{Agent, Skill};
///
/// let translate = Skill::new("translate")
///     .name("Translate")
///     .description("Puts a text into French")
///     .tags(["language", "french"])
///     .examples(["Good morning"]);
/// let agent = Agent::new("linguist", async |_| Ok("Bonjour")).skill(translate);
/// # assert_eq!(crosstie::example::converse_with(agent, &["Good morning"]), "Bonjour");
/// ```
#[must_use]
#[derive(Clone, Debug)]
pub struct Skill(SkillSpec);

impl Skill {
    /// A skill whose id is unique within its agent.
    pub fn new(id: impl Into<String>) -> Self {
        Self(SkillSpec {
            id: id.into(),
            ..SkillSpec::default()
        })
    }

    /// A name for people. The default is the id.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.0.name = Some(name.into());
        self
    }

    /// What it does. The default is the agent's description.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.0.description = Some(description.into());
        self
    }

    /// Words to find it by. The default is the id.
    pub fn tags(mut self, tags: impl IntoIterator<Item: Into<String>>) -> Self {
        self.0.tags = strings(tags);
        self
    }

    /// Requests that it can handle.
    pub fn examples(mut self, examples: impl IntoIterator<Item: Into<String>>) -> Self {
        self.0.examples = strings(examples);
        self
    }
}

fn strings(items: impl IntoIterator<Item: Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}

struct Function<F>(Arc<F>);

#[async_trait]
impl<F, Fut, T> crosstie_engine::Agent for Function<F>
where
    F: Fn(Context) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<T>> + Send + 'static,
    T: Output,
{
    async fn run(
        &self,
        task: crosstie_engine::Context,
    ) -> Result<crosstie_engine::Content, Failure> {
        let function = Arc::clone(&self.0);
        Sequencer::run(task.clone(), async move |sequencer| {
            let reply = function(Context(sequencer)).await.and_then(T::into_reply);
            let reply = reply.map_err(|error| error.into_failure(&task))?;
            if reply.is_direct {
                task.reply_directly();
            }
            Ok(reply.content.inner)
        })
        .await
    }

    fn may_reply_directly(&self) -> bool {
        T::MAY_BE_DIRECT
    }
}
