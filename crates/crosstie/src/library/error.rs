use std::fmt;

use crosstie_engine::{Failure, FailureKind};

/// The result of an agent, and of each call that it makes.
pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Why an agent, or one of its calls, did not succeed.
///
/// `?` turns any ordinary error into one. Its text may hold addresses or secrets, so it goes to the
/// server's log and the caller is only told that there was an error. What the caller should read,
/// say with [`Error::fail`] or [`Error::reject`]. `Display` shows only what the caller is told.
///
/// ```
/// use crosstie::{Context, Result};
///
/// async fn read(_: Context) -> Result<String> {
///     Ok(std::fs::read_to_string("/no/such/file")?)
/// }
/// # assert_eq!(
/// #     crosstie::example::converse(read, &["hi"]),
/// #     "failed: the agent met an error; see the server's log"
/// # );
/// ```
pub struct Error {
    failure: Failure,
    cause: Option<Cause>,
}

impl Error {
    /// The agent tried, and failed. The caller reads `reason`.
    ///
    /// ```
    /// let error = crosstie::Error::fail("the warehouse is closed");
    /// assert_eq!(error.to_string(), "the warehouse is closed");
    /// ```
    pub fn fail(reason: impl fmt::Display) -> Self {
        Self::of(Failure::permanent(reason.to_string()))
    }

    /// The agent refuses the task, which ends as rejected. The caller reads `reason`.
    ///
    /// ```
    /// use crosstie::{Context, Error, Result};
    ///
    /// async fn double(task: Context) -> Result<String> {
    ///     let number: i32 = task.input().text().parse().map_err(Error::reject)?;
    ///     Ok((i64::from(number) * 2).to_string())
    /// }
    /// # assert_eq!(
    /// #     crosstie::example::converse(double, &["two"]),
    /// #     "rejected: invalid digit found in string"
    /// # );
    /// ```
    pub fn reject(reason: impl fmt::Display) -> Self {
        Self::of(Failure::rejected(reason.to_string()))
    }

    /// Whether the call that failed did nothing that must not be repeated, and so may be made again.
    ///
    /// ```
    /// use std::time::Duration;
    /// use crosstie::{Content, Context, Result, json};
    ///
    /// async fn stock(task: Context) -> Result<Content> {
    ///     loop {
    ///         match task.tool("erp.stock", json!({"item": "desk"})).await {
    ///             Err(error) if error.is_transient() => task.sleep(Duration::from_secs(60)).await?,
    ///             result => return result,
    ///         }
    ///     }
    /// }
    /// # assert!(crosstie::example::converse(stock, &["hi"]).starts_with("failed"));
    /// ```
    pub fn is_transient(&self) -> bool {
        self.failure.kind == FailureKind::Transient
    }

    pub(super) fn of(failure: Failure) -> Self {
        Self {
            failure,
            cause: None,
        }
    }

    /// What is stored and shown. The cause is logged here, since it goes no further.
    pub(super) fn into_failure(self, task: &crosstie_engine::Context) -> Failure {
        if let Some(cause) = self.cause {
            let cause = anyhow::Error::from_boxed(cause);
            tracing::error!(task = %task.id(), "the agent met an error: {cause:#}");
        }
        self.failure
    }
}

impl<E: Into<Cause>> From<E> for Error {
    fn from(cause: E) -> Self {
        Self {
            cause: Some(cause.into()),
            ..Self::fail("the agent met an error; see the server's log")
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.failure.fmt(f)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            Some(cause) => cause.fmt(f),
            None => f.write_str(&self.failure.reason),
        }
    }
}
