//! How the parts of a message reach a model.

use std::time::Duration;

use crosstie_a2a::{Part, Payload};
use crosstie_engine::{Content, Context, Failure};
use http::header::{CONTENT_TYPE, LOCATION};
use reqwest::{Method, Response};

use super::provider::Model;
use crate::egress::Egress;

const UNKNOWN_TYPE: &str = "application/octet-stream";
const MOST_REDIRECTS: usize = 5;
const FETCH_TIMEOUT: Duration = Duration::from_secs(60);

/// What a model can be shown of a part.
pub(super) enum Form<'a> {
    Text(String),
    /// A media type that the model takes, and the bytes.
    File(String, &'a [u8]),
    Unreadable,
}

pub(super) fn form<'a>(part: &'a Part, model: &Model) -> Form<'a> {
    let bytes = match &part.payload {
        Payload::Text(text) => return Form::Text(text.to_string()),
        Payload::Data(data) => return Form::Text(data.to_string()),
        Payload::Url(_) => return Form::Unreadable,
        Payload::Raw(bytes) => bytes,
    };
    let media_type = media_type(part);
    if model.takes(&media_type) {
        return Form::File(media_type, bytes);
    }
    // A PDF can be all ASCII, and is still not something to read as text.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed || text.contains('\0') || media_type == "application/pdf" {
        return Form::Unreadable;
    }
    Form::Text(format!("[{}]\n{text}", label(part)))
}

/// What stands in for a file that the model is not shown.
pub(super) fn absent(part: &Part) -> String {
    match &part.payload {
        Payload::Url(url) => format!("[{} is at {url}]", label(part)),
        _ => format!("[{} is not shown here]", label(part)),
    }
}

fn label(part: &Part) -> String {
    match part.filename.as_str() {
        "" => format!("a file ({})", media_type(part)),
        name => format!("the file {name:?} ({})", media_type(part)),
    }
}

/// Without parameters. Where the sender did not know it, the file's name may tell.
fn media_type(part: &Part) -> String {
    match part.media_type.split(';').next().unwrap_or_default().trim() {
        "" | UNKNOWN_TYPE => {
            let guess = mime_guess::from_path(&part.filename).first_raw();
            guess.unwrap_or(UNKNOWN_TYPE).to_owned()
        }
        given => given.to_ascii_lowercase(),
    }
}

/// An answer made without one of the caller's files would look right and be wrong.
pub(super) fn check(input: &Content, model: &Model) -> Result<(), Failure> {
    let mut files = input.files();
    let Some(part) = files.find(|part| matches!(form(part, model), Form::Unreadable)) else {
        return Ok(());
    };
    let others: String = model.files.iter().map(|it| format!(", {it}")).collect();
    Err(Failure::rejected(format!(
        "the model cannot read {}; it takes UTF-8 text{others} (models.{}.files)",
        label(part),
        model.name
    )))
}

/// Replaces each file that is given by its address with its bytes, at most `limit` in all. They are
/// journaled, so that every turn sees the same ones.
pub(super) async fn fetch(
    task: &Context,
    mut content: Content,
    egress: &Egress,
    mut limit: usize,
) -> Result<Content, Failure> {
    for part in &mut content.parts {
        let Payload::Url(url) = &part.payload else {
            continue;
        };
        let fetched = task.step("fetch a file", async |_| {
            let file = tokio::time::timeout(FETCH_TIMEOUT, download(part, url, egress, limit));
            let file = file
                .await
                .unwrap_or_else(|_| Err("it took too long".into()));
            file.map(Content::from).map_err(|why| {
                Failure::permanent(format!("{} cannot be fetched: {why}", label(part)))
            })
        });
        if let Some(file) = fetched.await?.parts.pop() {
            *part = file;
        }
        if let Payload::Raw(bytes) = &part.payload {
            limit = limit.saturating_sub(bytes.len());
        }
    }
    Ok(content)
}

async fn download(part: &Part, url: &str, egress: &Egress, limit: usize) -> Result<Part, String> {
    let mut response = follow(url.to_owned(), egress).await?;
    let mut file = part.clone();
    if file.media_type.is_empty() {
        file.media_type = header(&response, CONTENT_TYPE).unwrap_or_default().into();
    }
    if file.filename.is_empty() {
        let path = response.url().path();
        file.filename = path.rsplit('/').next().unwrap_or_default().into();
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|_| "it broke off")? {
        if bytes.len() + chunk.len() > limit {
            return Err("the message's files are larger than the limit (limits.reply)".into());
        }
        bytes.extend_from_slice(&chunk);
    }
    file.payload = Payload::Raw(bytes.into());
    Ok(file)
}

/// Each hop passes the rule for callers' addresses again.
async fn follow(mut url: String, egress: &Egress) -> Result<Response, String> {
    for _ in 0..=MOST_REDIRECTS {
        egress.check(&url).await.map_err(|why| why.to_string())?;
        let request = egress.request(Method::GET, &url);
        let response = request.map_err(|why| why.to_string())?.send().await;
        let response = response.map_err(|_| "its server cannot be reached")?;
        let status = response.status();
        let next = header(&response, LOCATION).and_then(|next| response.url().join(next).ok());
        match next {
            _ if status.is_success() => return Ok(response),
            Some(next) if status.is_redirection() => url = next.into(),
            _ => return Err(format!("its server answered {status}")),
        }
    }
    Err("it is redirected too often".into())
}

fn header(response: &Response, name: http::HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}
