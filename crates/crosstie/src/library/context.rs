use std::fmt;
use std::time::Duration;

use crosstie_a2a::{Message, Part, Role};
use crosstie_engine::{Chunk, Failure, Sequencer};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::content::Author;
use super::{Content, Error, IntoContent, Json, Result};

/// One task, and its agent's way to the world. A clone is the same task.
///
/// After a pause or a crash the agent's function runs again from the top, and each call that had
/// finished is answered from the task's journal. So the function must make the same calls when it
/// gets the same answers; whatever could differ belongs in a [`step`](Self::step). A replay that
/// takes another path fails the task before it has had any effect.
///
/// Calls can be joined, raced and dropped like any future, and a replay sees them end in the same
/// order. They cannot be made from a spawned task.
///
/// ```
/// use crosstie::{Context, Result};
///
/// async fn meet(task: Context) -> Result<String> {
///     let (name, town) = tokio::try_join!(task.ask("Your name?"), task.ask("Your town?"))?;
///     Ok(format!("{} of {}", name.text(), town.text()))
/// }
/// # assert_eq!(crosstie::example::converse(meet, &["hi", "Ada", "London"]), "Ada of London");
/// ```
#[derive(Clone)]
pub struct Context(pub(super) Sequencer);

/// What is known of the task.
///
/// ```
/// use crosstie::{Context, Result};
///
/// async fn about(task: Context) -> Result<String> {
///     assert!(!task.id().is_empty() && !task.context_id().is_empty());
///     assert!(!task.message_id().is_empty());
///     assert!(task.skill().is_none() && task.metadata().is_null() && task.roles().is_empty());
///     Ok(format!("{} says {}", task.caller(), task.input().text()))
/// }
/// # assert_eq!(crosstie::example::converse(about, &["hi"]), "local says hi");
/// ```
impl Context {
    /// What the message that started the task holds.
    pub fn input(&self) -> Content {
        Content::by(Author::Input, self.0.task().input())
    }

    /// The task's id. It is the same on every replay, so it makes a good idempotency key.
    pub fn id(&self) -> String {
        self.0.task().id().to_string()
    }

    /// The id of the task's conversation.
    pub fn context_id(&self) -> &str {
        self.0.task().context_id()
    }

    /// The id of the message that started the task.
    pub fn message_id(&self) -> &str {
        &self.0.task().message().message_id
    }

    /// The metadata of that message, or null.
    pub fn metadata(&self) -> Value {
        let metadata = self.0.task().message().metadata.as_ref();
        metadata.and_then(|it| it.parse().ok()).unwrap_or_default()
    }

    /// The id of the skill that the message asks for.
    pub fn skill(&self) -> Option<String> {
        self.0.task().skill()
    }

    /// The id of whoever started the task, or the task that delegated it.
    pub fn caller(&self) -> &str {
        &self.0.task().caller().id
    }

    /// The caller's roles.
    pub fn roles(&self) -> &[String] {
        &self.0.task().caller().roles
    }
}

/// Calls, which are journaled.
impl Context {
    /// Calls the tool `SERVER.TOOL` of the server's file, under its rules and approvals.
    ///
    /// ```
    /// use crosstie::{Context, Result, json};
    ///
    /// #[derive(serde::Deserialize)]
    /// struct Stock {
    ///     count: u32,
    /// }
    ///
    /// async fn stock(task: Context) -> Result<String> {
    ///     let Ok(result) = task.tool("erp.stock", json!({"item": "desk"})).await else {
    ///         return Ok("The stock cannot be looked up".into());
    ///     };
    ///     Ok(format!("{} in stock", result.data::<Stock>()?.count))
    /// }
    /// # assert_eq!(crosstie::example::converse(stock, &["hi"]), "The stock cannot be looked up");
    /// ```
    pub async fn tool(&self, name: &str, arguments: impl Serialize) -> Result<Content> {
        let arguments = match serde_json::to_value(arguments)? {
            Value::Null => Value::Object(serde_json::Map::new()),
            arguments => arguments,
        };
        content(Author::Other, self.0.tool(name, arguments).await)
    }

    /// Hands work to another agent or a peer, as a child task. Its progress and its questions
    /// surface on this task, and its artifacts are the result.
    ///
    /// ```
    /// use crosstie::{Context, Result};
    ///
    /// /// Served under the name `countdown`.
    /// async fn countdown(task: Context) -> Result<String> {
    ///     let Some(next) = task.input().data::<u8>()?.checked_sub(1) else {
    ///         return Ok("go".into());
    ///     };
    ///     let rest = task.delegate("countdown", next.to_string()).await?;
    ///     Ok(format!("{} {}", next + 1, rest.text()))
    /// }
    /// # let agent = crosstie::Agent::new("countdown", countdown);
    /// # assert_eq!(crosstie::example::converse_with(agent, &["2"]), "2 1 go");
    /// ```
    pub async fn delegate(&self, agent: &str, input: impl IntoContent) -> Result<Content> {
        let message = Message::new(Role::User, input.into_content()?.inner.parts);
        content(Author::Other, self.0.delegate(agent, message).await)
    }

    /// Pauses the task in input-required. The caller's next message is the result.
    ///
    /// ```
    /// use crosstie::{Context, Result};
    ///
    /// async fn greet(task: Context) -> Result<String> {
    ///     let name = task.ask("What is your name?").await?.text();
    ///     Ok(format!("Hello, {name}"))
    /// }
    /// # assert_eq!(crosstie::example::converse(greet, &["hi", "Ada"]), "Hello, Ada");
    /// ```
    pub async fn ask(&self, question: impl IntoContent) -> Result<Content> {
        let question = question.into_content()?.inner;
        content(Author::Answer, self.0.ask(question).await)
    }

    /// Runs work of your own, and journals its result or its error as JSON. A replay gets that
    /// without running `work`. If the server stops before `work` has ended it runs again, so it must
    /// be safe to repeat; make a tool of what is not.
    ///
    /// `work` may send statuses and artifacts, and make no other call. Steps that run at the same
    /// time need different names.
    ///
    /// ```
    /// use std::time::SystemTime;
    /// use crosstie::{Context, Result};
    ///
    /// async fn stopwatch(task: Context) -> Result<String> {
    ///     let began = task.step("start", async { Ok(SystemTime::now()) }).await?;
    ///     task.ask("Say when").await?;
    ///     let took = task.step("stop", async { Ok(began.elapsed()?) }).await?;
    ///     Ok(format!("{} hours", took.as_secs() / 3600))
    /// }
    /// # assert_eq!(crosstie::example::converse(stopwatch, &["go", "now"]), "0 hours");
    /// ```
    pub async fn step<T>(&self, name: &str, work: impl Future<Output = Result<T>>) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
    {
        let work = async {
            let result = work.await.and_then(|value| Json(value).into_content());
            let result = result.map_err(|error| error.into_failure(self.0.task()));
            result.map(|content| content.inner)
        };
        // The first run reads it back too, so that it sees exactly what a replay will.
        let stored = self.0.step(name, work).await.map_err(Error::of)?;
        let stored = stored.parts.first().and_then(Part::as_data);
        serde_json::from_str(stored.map_or("", |data| data.as_str())).map_err(|error| {
            format!("the result of the step `{name}` cannot be read back from its JSON: {error}")
                .into()
        })
    }

    /// Waits. The time also passes while the server is down, and a long wait takes no memory.
    ///
    /// ```
    /// use std::time::Duration;
    /// use crosstie::{Context, Result};
    ///
    /// async fn remind(task: Context) -> Result<&'static str> {
    ///     task.sleep(Duration::from_millis(10)).await?;
    ///     Ok("It is time")
    /// }
    /// # assert_eq!(crosstie::example::converse(remind, &["hi"]), "It is time");
    /// ```
    pub async fn sleep(&self, duration: Duration) -> Result<()> {
        self.0.sleep(duration).await.map_err(Error::of)
    }

    /// Gives `work` at most `limit`, counted like a [`sleep`](Self::sleep). After that it is
    /// dropped, and the result is `None`.
    ///
    /// ```
    /// use std::time::Duration;
    /// use crosstie::{Context, Result};
    ///
    /// async fn paint(task: Context) -> Result<String> {
    ///     let day = Duration::from_secs(24 * 3600);
    ///     let colour = task.timeout(day, task.ask("Which colour?")).await?;
    ///     Ok(colour.map_or("white".into(), |colour| colour.text()))
    /// }
    /// # assert_eq!(crosstie::example::converse(paint, &["hi", "red"]), "red");
    /// ```
    pub async fn timeout<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T>>,
    ) -> Result<Option<T>> {
        tokio::select! {
            biased;
            slept = self.sleep(limit) => slept.map(|()| None),
            result = work => result.map(Some),
        }
    }
}

/// Output, which a replay does not send again.
impl Context {
    /// Tells the caller what the task is doing.
    ///
    /// ```
    /// use crosstie::{Context, Result};
    ///
    /// async fn tidy(task: Context) -> Result<&'static str> {
    ///     task.status("Tidying up");
    ///     Ok("Tidy")
    /// }
    /// # assert_eq!(crosstie::example::converse(tidy, &["hi"]), "Tidy");
    /// ```
    pub fn status(&self, text: impl Into<String>) {
        self.0.status(text.into());
    }

    /// Gives the caller a whole artifact, which replaces any earlier one of this name.
    ///
    /// ```
    /// use crosstie::{Context, File, Result};
    ///
    /// async fn report(task: Context) -> Result<()> {
    ///     task.artifact("summary", "All is well")?;
    ///     task.artifact("figures", File::new("figures.csv", "text/csv", "1,2"))
    /// }
    /// # assert_eq!(crosstie::example::converse(report, &["hi"]), "All is well");
    /// ```
    pub fn artifact(&self, name: &str, content: impl IntoContent) -> Result<()> {
        self.chunk(name, content, Chunk::Whole)
    }

    /// Gives the caller a piece of an artifact. A step that streams should begin with
    /// [`Chunk::First`], so that a second run after a crash replaces what the first had sent.
    ///
    /// ```
    /// use crosstie::{Chunk, Context, Result};
    ///
    /// async fn count(task: Context) -> Result<()> {
    ///     task.chunk("count", "one, ", Chunk::First)?;
    ///     task.chunk("count", "two, ", Chunk::Next)?;
    ///     task.chunk("count", "three", Chunk::Last)
    /// }
    /// # assert_eq!(crosstie::example::converse(count, &["hi"]), "one, two, three");
    /// ```
    pub fn chunk(&self, name: &str, content: impl IntoContent, chunk: Chunk) -> Result<()> {
        self.0.artifact(name, content.into_content()?.inner, chunk);
        Ok(())
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Context").field(&self.id()).finish()
    }
}

fn content(author: Author, answer: Result<crosstie_engine::Content, Failure>) -> Result<Content> {
    Ok(Content::by(author, answer.map_err(Error::of)?))
}
