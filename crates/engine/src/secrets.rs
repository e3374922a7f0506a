//! The secrets that this process knows, so that none is logged, stored or sent by mistake.
//!
//! There is one list for the process, as there is one log.

mod index;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use crosstie_a2a::{Json, Part, Payload, Timestamp};
use parking_lot::RwLock;
use serde_json::Value;

use self::index::Index;
use crate::Failure;
use crate::journal::{Intent, Outcome};

/// What stands where a secret stood.
pub const MASK: &str = "[secret]";

static INDEX: LazyLock<RwLock<Index>> = LazyLock::new(RwLock::default);
static HAS_ANY: AtomicBool = AtomicBool::new(false);

/// Adds a secret for good. One of fewer than eight bytes is not looked for: `1` or `test` would
/// be found in every text.
pub fn add(secret: &str) {
    insert(secret, None);
}

/// Adds a secret that may be forgotten after `until`.
pub fn add_until(secret: &str, until: Timestamp) {
    insert(secret, Some(until));
}

fn insert(secret: &str, until: Option<Timestamp>) {
    let secret = secret.trim();
    // A log shows a key of many lines one line at a time.
    let lines = secret.lines().map(str::trim).filter(|line| line.len() > 32);
    let mut index = INDEX.write();
    for text in lines.chain([secret]) {
        if text.len() >= index::SHORTEST {
            for spelling in spellings(text) {
                index.insert(spelling.as_bytes(), until, Timestamp::now());
            }
            HAS_ANY.store(true, Ordering::Release);
        }
    }
}

/// As it is, as a URL has it, and as the common writers of JSON have it.
fn spellings(secret: &str) -> [String; 6] {
    let escape = |text: &str| {
        let quoted = Value::from(text).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    let escaped = escape(secret);
    let ascii = escaped.encode_utf16().map(|unit| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    });
    [
        secret.to_owned(),
        form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
        ascii.collect(),
        escaped.replace('/', "\\/"),
        escape(&escaped),
        escaped,
    ]
}

/// Where secrets stand in `bytes`, in order. Those that overlap are one.
pub fn find(bytes: &[u8]) -> Vec<Range<usize>> {
    match HAS_ANY.load(Ordering::Acquire) {
        true => INDEX.read().find(bytes),
        false => Vec::new(),
    }
}

/// Whether there is a secret in `bytes`.
pub fn are_in(bytes: impl AsRef<[u8]>) -> bool {
    !find(bytes.as_ref()).is_empty()
}

/// Whether there is a secret anywhere in these parts.
pub fn are_in_parts(parts: &[Part]) -> bool {
    parts.iter().any(|part| {
        let payload = match &part.payload {
            Payload::Text(text) => text.as_bytes(),
            Payload::Raw(bytes) => bytes,
            Payload::Url(url) => url.as_bytes(),
            Payload::Data(data) => data.as_str().as_bytes(),
        };
        let metadata = part.metadata.as_ref().map_or("", Json::as_str);
        are_in(payload)
            || [metadata, &part.filename, &part.media_type]
                .iter()
                .any(are_in)
    })
}

/// `bytes` with [`MASK`] for each secret.
pub fn masked_bytes(bytes: &[u8]) -> Cow<'_, [u8]> {
    let found = find(bytes);
    if found.is_empty() {
        return bytes.into();
    }
    let (mut masked, mut done) = (Vec::with_capacity(bytes.len()), 0);
    for secret in found {
        masked.extend(&bytes[done..secret.start]);
        masked.extend(MASK.as_bytes());
        done = secret.end;
    }
    masked.extend(&bytes[done..]);
    masked.into()
}

/// `text` with [`MASK`] for each secret.
pub fn masked(text: String) -> String {
    without(&text).unwrap_or(text)
}

fn without(text: &str) -> Option<String> {
    match masked_bytes(text.as_bytes()) {
        Cow::Borrowed(_) => None,
        Cow::Owned(bytes) => Some(String::from_utf8_lossy(&bytes).into_owned()),
    }
}

pub(crate) fn mask_text(text: &mut String) {
    *text = masked(std::mem::take(text));
}

pub(crate) fn mask_json(json: &mut Json) {
    if let Some(text) = without(json.as_str()) {
        // A secret that stood outside any string leaves no JSON behind.
        *json = text.parse().unwrap_or_else(|_| Value::from(text).into());
    }
}

pub(crate) fn mask_parts(parts: &mut [Part]) {
    for part in parts {
        match &mut part.payload {
            Payload::Text(text) => {
                if let Some(masked) = without(text) {
                    *text = masked.into();
                }
            }
            Payload::Raw(bytes) => {
                if let Cow::Owned(masked) = masked_bytes(bytes) {
                    *bytes = masked.into();
                }
            }
            Payload::Url(url) => mask_text(url),
            Payload::Data(data) => mask_json(data),
        }
        mask_text(&mut part.filename);
        mask_text(&mut part.media_type);
        part.metadata.iter_mut().for_each(mask_json);
    }
}

pub(crate) fn mask_intent(intent: &mut Intent) {
    match intent {
        Intent::Call { arguments, .. } => mask_json(arguments),
        Intent::Item {
            arguments, reason, ..
        } => {
            mask_json(arguments);
            mask_text(reason);
        }
        Intent::Question(question) => mask_parts(&mut question.parts),
        _ => {}
    }
}

pub(crate) fn mask_outcome(outcome: &mut Outcome) {
    match outcome {
        Outcome::Done(content) => mask_parts(&mut content.parts),
        Outcome::Failed(failure) => {
            mask_text(&mut failure.reason);
            failure.reply.iter_mut().for_each(mask_json);
        }
        Outcome::Unknown(reason) => mask_text(reason),
        Outcome::Ruled(_) => {}
    }
}

/// Why nothing is sent to `callee`.
pub(crate) fn refusal(callee: &str) -> Failure {
    Failure::permanent(format!(
        "{callee} was refused: what it would be sent holds one of this server's secrets; \
         a key belongs in its `credentials`, `headers` or `env`"
    ))
}
