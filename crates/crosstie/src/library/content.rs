use crosstie_a2a::{Part, Payload};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Error, Result};

/// Text, data and files: a task's input, an answer, or the result of a call.
///
/// ```
/// use crosstie::{Content, json};
///
/// # fn main() -> crosstie::Result<()> {
/// let content = Content::new().with("Two desks")?.with(json!({"desks": 2}))?;
/// assert_eq!(content.text(), "Two desks");
/// assert_eq!(content.data::<crosstie::Value>()?["desks"], 2);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Content {
    pub(super) inner: crosstie_engine::Content,
    author: Author,
}

/// Who wrote some content, and so who may be told what is wrong with it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Author {
    /// The caller, to start the task.
    Input,
    /// The caller, to answer a question.
    Answer,
    #[default]
    Other,
}

impl Content {
    /// Content with nothing in it.
    ///
    /// ```
    /// assert_eq!(crosstie::Content::new().text(), "");
    /// ```
    pub fn new() -> Self {
        Self::default()
    }

    pub(super) fn by(author: Author, inner: impl Into<crosstie_engine::Content>) -> Self {
        let inner = inner.into();
        Self { inner, author }
    }

    /// Adds text, data or a file. It fails only for data that JSON cannot hold.
    ///
    /// ```
    /// # fn main() -> crosstie::Result<()> {
    /// let content = crosstie::Content::new().with("one")?.with("two")?;
    /// assert_eq!(content.text(), "one\ntwo");
    /// # Ok(()) }
    /// ```
    pub fn with(mut self, more: impl IntoContent) -> Result<Self> {
        self.inner.parts.extend(more.into_content()?.inner.parts);
        Ok(Self::by(Author::Other, self.inner))
    }

    /// The text parts, joined by line breaks.
    ///
    /// ```
    /// use crosstie::{Context, Result};
    ///
    /// async fn shout(task: Context) -> Result<String> {
    ///     Ok(task.input().text().to_uppercase())
    /// }
    /// # assert_eq!(crosstie::example::converse(shout, &["hi"]), "HI");
    /// ```
    pub fn text(&self) -> String {
        self.inner.text()
    }

    /// The first data part, or else the text as JSON, as a type of yours.
    ///
    /// If the caller's own message does not fit, the error says why, and for the task's input it
    /// rejects the task. Why any other content does not fit goes only to the log.
    ///
    /// ```
    /// use crosstie::{Context, Result};
    ///
    /// #[derive(serde::Deserialize)]
    /// struct Order {
    ///     desks: u32,
    /// }
    ///
    /// async fn count(task: Context) -> Result<String> {
    ///     let order: Order = task.input().data()?;
    ///     Ok(format!("{} desks", order.desks))
    /// }
    /// # assert_eq!(crosstie::example::converse(count, &[r#"{"desks": 2}"#]), "2 desks");
    /// # assert!(crosstie::example::converse(count, &["{}"]).contains("missing field `desks`"));
    /// ```
    pub fn data<T: DeserializeOwned>(&self) -> Result<T> {
        let parsed = match self.inner.data() {
            Some(data) => data.parse(),
            None => serde_json::from_str(&self.text()),
        };
        parsed.map_err(|error| {
            let why = match error.is_data() {
                false if self.inner.data().is_none() => "has no data, nor JSON as its text".into(),
                _ => format!("does not fit: {error}"),
            };
            match self.author {
                Author::Input => Error::reject(format!("the input {why}")),
                Author::Answer => Error::fail(format!("the answer {why}")),
                Author::Other => format!("a result {why}").into(),
            }
        })
    }

    /// The files.
    ///
    /// ```
    /// use crosstie::{Content, File};
    ///
    /// # fn main() -> crosstie::Result<()> {
    /// let content = Content::new().with(File::new("a.csv", "text/csv", "1,2"))?;
    /// assert_eq!(content.files()[0].name(), "a.csv");
    /// # Ok(()) }
    /// ```
    pub fn files(&self) -> Vec<File> {
        self.inner.files().cloned().map(File).collect()
    }
}

/// A file, given by its bytes or by its address.
///
/// ```
/// use crosstie::File;
///
/// let file = File::new("a.csv", "text/csv", "1,2");
/// assert_eq!((file.name(), file.media_type()), ("a.csv", "text/csv"));
/// assert_eq!((file.bytes(), file.url()), (Some(&b"1,2"[..]), None));
///
/// let link = File::link("a.csv", "text/csv", "https://files.example.com/a.csv");
/// assert_eq!((link.bytes(), link.url()), (None, Some("https://files.example.com/a.csv")));
/// ```
#[derive(Clone, Debug)]
pub struct File(Part);

impl File {
    /// A file with these bytes.
    pub fn new(name: &str, media_type: &str, bytes: impl Into<Vec<u8>>) -> Self {
        Self::of(name, media_type, Payload::Raw(bytes.into().into()))
    }

    /// A file that is at this address.
    pub fn link(name: &str, media_type: &str, url: impl Into<String>) -> Self {
        Self::of(name, media_type, Payload::Url(url.into()))
    }

    fn of(name: &str, media_type: &str, payload: Payload) -> Self {
        Self(Part {
            filename: name.into(),
            media_type: media_type.into(),
            ..payload.into()
        })
    }

    /// Its name, as its sender gave it: do not use it as a path unchecked.
    pub fn name(&self) -> &str {
        &self.0.filename
    }

    /// Its media type, such as `text/csv`.
    pub fn media_type(&self) -> &str {
        &self.0.media_type
    }

    /// Its bytes, unless it is given by its address.
    pub fn bytes(&self) -> Option<&[u8]> {
        match &self.0.payload {
            Payload::Raw(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// Its address, unless it is given by its bytes. Nothing has fetched or checked it.
    pub fn url(&self) -> Option<&str> {
        match &self.0.payload {
            Payload::Url(url) => Some(url),
            _ => None,
        }
    }
}

/// Sends a value of yours as a data part.
///
/// ```
/// use crosstie::{Context, Json, Result};
///
/// #[derive(serde::Serialize)]
/// struct Count {
///     words: usize,
/// }
///
/// async fn count(task: Context) -> Result<Json<Count>> {
///     let words = task.input().text().split_whitespace().count();
///     Ok(Json(Count { words }))
/// }
/// # assert_eq!(crosstie::example::converse(count, &["a b"]), r#"{"words":2}"#);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Json<T>(pub T);

/// What can be sent: a string, a [`Value`], a [`Json`], a [`File`], [`Content`], or `()` for nothing.
///
/// ```
/// use crosstie::{Content, IntoContent, Result};
///
/// struct Euros(u32);
///
/// impl IntoContent for Euros {
///     fn into_content(self) -> Result<Content> {
///         format!("€{}", self.0).into_content()
///     }
/// }
/// # assert_eq!(Euros(5).into_content().unwrap().text(), "€5");
/// ```
#[diagnostic::on_unimplemented(
    note = "send a string, a `File` or `Content`, or wrap a value that implements `Serialize` in `crosstie::Json`"
)]
pub trait IntoContent {
    /// Makes the content.
    fn into_content(self) -> Result<Content>;
}

impl IntoContent for Content {
    fn into_content(self) -> Result<Content> {
        Ok(self)
    }
}

impl IntoContent for () {
    fn into_content(self) -> Result<Content> {
        Ok(Content::new())
    }
}

impl IntoContent for &str {
    fn into_content(self) -> Result<Content> {
        Ok(Content::by(Author::Other, self))
    }
}

impl IntoContent for &String {
    fn into_content(self) -> Result<Content> {
        self.as_str().into_content()
    }
}

impl IntoContent for String {
    fn into_content(self) -> Result<Content> {
        self.as_str().into_content()
    }
}

impl IntoContent for File {
    fn into_content(self) -> Result<Content> {
        Ok(Content::by(Author::Other, self.0))
    }
}

impl IntoContent for Value {
    fn into_content(self) -> Result<Content> {
        Json(self).into_content()
    }
}

impl<T: Serialize> IntoContent for Json<T> {
    fn into_content(self) -> Result<Content> {
        let data = crosstie_a2a::Json::new(&self.0)?;
        Ok(Content::by(Author::Other, Part::data(data)))
    }
}
