use super::{Content, IntoContent, Result};

/// What an agent can return: anything that is [`IntoContent`], which becomes the task's artifact
/// `result`, or a [`Reply`].
///
/// ```
/// use crosstie::{Context, Result, Value, json};
///
/// async fn ping(_: Context) -> Result<Value> {
///     Ok(json!({"ok": true}))
/// }
/// # assert_eq!(crosstie::example::converse(ping, &["hi"]), r#"{"ok":true}"#);
/// ```
#[diagnostic::on_unimplemented(
    note = "return a string, a `File`, `Content` or a `Reply`, or wrap a value that implements `Serialize` in `crosstie::Json`"
)]
pub trait Output: sealed::Output {}

impl<T: IntoContent> Output for T {}

impl Output for Reply {}

/// The result of an agent that may answer with a direct message instead of a task.
///
/// The caller gets the task all the same if it has shown anything (a status, an artifact, a
/// question or a wait for approval), if it has a webhook, or if a caller who streams or does not
/// wait has had no reply after a second. The content is then the task's result.
///
/// ```
/// use crosstie::{Context, Reply, Result};
///
/// async fn clerk(task: Context) -> Result<Reply> {
///     if task.input().text() == "hello" {
///         return Reply::message("Hello! Send me an order.");
///     }
///     task.status("Ordering");
///     Reply::task("Ordered")
/// }
/// # assert_eq!(crosstie::example::converse(clerk, &["hello"]), "message: Hello! Send me an order.");
/// # assert_eq!(crosstie::example::converse(clerk, &["a desk"]), "Ordered");
/// ```
#[derive(Debug)]
pub struct Reply {
    pub(super) content: Content,
    pub(super) is_direct: bool,
}

impl Reply {
    /// Answers with a message.
    pub fn message(content: impl IntoContent) -> Result<Self> {
        Ok(Self {
            is_direct: true,
            ..Self::task(content)?
        })
    }

    /// Completes the task with this result.
    pub fn task(content: impl IntoContent) -> Result<Self> {
        Ok(Self {
            content: content.into_content()?,
            is_direct: false,
        })
    }
}

mod sealed {
    use super::{IntoContent, Reply, Result};

    pub trait Output {
        const MAY_BE_DIRECT: bool;

        fn into_reply(self) -> Result<Reply>;
    }

    impl<T: IntoContent> Output for T {
        const MAY_BE_DIRECT: bool = false;

        fn into_reply(self) -> Result<Reply> {
            Reply::task(self)
        }
    }

    impl Output for Reply {
        const MAY_BE_DIRECT: bool = true;

        fn into_reply(self) -> Result<Reply> {
            Ok(self)
        }
    }
}
