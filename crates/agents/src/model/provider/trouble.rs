//! What went wrong with a turn, and whether to try again.

use std::error::Error;
use std::time::{Duration, SystemTime};

use http::{HeaderMap, StatusCode};
use serde_json::Value;

use super::Model;
use crate::address;

/// Of a provider's own words.
const MOST_CHARACTERS: usize = 500;

/// A shorter header is no key, and hiding it would only garble a message.
const SHORTEST_SECRET: usize = 8;

pub(in crate::model) struct Trouble {
    pub(in crate::model) retry: Retry,
    what: String,
    /// The provider's own words, for the caller.
    message: String,
    /// For the log only.
    detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::model) enum Retry {
    No,
    Soon,
    After(Duration),
}

impl Trouble {
    pub(super) fn new(what: impl Into<String>, retry: Retry) -> Self {
        Self {
            retry,
            what: what.into(),
            message: String::new(),
            detail: String::new(),
        }
    }

    pub(super) fn broken() -> Self {
        Self::new("its reply broke off", Retry::Soon)
    }

    pub(super) fn too_large(limit: usize) -> Self {
        let what = format!("its reply is larger than {limit} bytes (limits.reply)");
        Self::new(what, Retry::No)
    }

    pub(super) fn saying(self, message: &str) -> Self {
        let message = message.to_owned();
        Self { message, ..self }
    }

    pub(super) fn with(self, detail: impl ToString) -> Self {
        let detail = detail.to_string();
        Self { detail, ..self }
    }

    /// An error in a stream that had begun well.
    pub(super) fn in_stream(frame: &Value) -> Self {
        let error = &frame["error"];
        let status = error["code"].as_u64().and_then(|it| u16::try_from(it).ok());
        let retry = match status.and_then(|code| StatusCode::from_u16(code).ok()) {
            Some(status) => retry(status, &HeaderMap::new(), error),
            None if error["type"] == "invalid_request_error" => Retry::No,
            None => Retry::Soon,
        };
        Self::new("its reply ended in an error", retry).saying(message(frame).unwrap_or_default())
    }

    fn refusal(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let what = format!("its provider answered {}", status.as_u16());
        let trouble = Self::new(what, retry(status, headers, &json["error"]));
        match (status.as_u16(), message(&json)) {
            // Such a reply quotes part of the key, which no search for the whole would find.
            (401 | 403, _) => trouble.saying("check the model's `api_key`, and what it may use"),
            (_, Some(message)) => trouble.saying(message),
            (_, None) => trouble.with(body),
        }
    }
}

impl From<genai::Error> for Trouble {
    fn from(error: genai::Error) -> Self {
        match error {
            genai::Error::HttpError {
                status,
                headers,
                body,
                ..
            } => Self::refusal(status, &headers, &body),
            genai::Error::WebStream { error, .. } => match error.downcast::<genai::Error>() {
                Ok(error) => Self::from(*error),
                Err(error) => match error.downcast::<reqwest::Error>() {
                    Ok(error) => Self::from(error.without_url()),
                    Err(error) => Self::broken().with(error),
                },
            },
            error => Self::new("its reply cannot be read", Retry::Soon).with(error),
        }
    }
}

impl From<reqwest::Error> for Trouble {
    fn from(error: reqwest::Error) -> Self {
        let trouble = match error.is_connect() {
            true => Self::new("its provider cannot be reached", Retry::Soon),
            false => Self::broken(),
        };
        let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
        trouble.with(causes.last().unwrap_or(&error))
    }
}

impl Model {
    /// Logs the trouble, and gives what the caller is told. Neither has a key.
    pub(in crate::model) fn report(&self, trouble: &Trouble) -> String {
        let reason = match self.quote(&trouble.message).as_str() {
            "" => trouble.what.clone(),
            message => format!("{}: {message}", trouble.what),
        };
        let (at, detail) = (address::for_log(&self.url), self.quote(&trouble.detail));
        tracing::warn!(model = self.name, at, reason, detail, "the model failed");
        reason
    }

    fn quote(&self, text: &str) -> String {
        let query: Vec<_> = self.url.query_pairs().map(|(_, value)| value).collect();
        let others = self
            .spec
            .headers
            .values()
            .flat_map(|value| value.split(' '));
        let others = others.chain(query.iter().map(AsRef::as_ref));
        let others = others.filter(|other| other.len() >= SHORTEST_SECRET);
        let secrets = others.chain(self.spec.api_key.as_deref());
        let secrets = secrets.chain(self.url.password());
        let text = secrets.fold(text.to_owned(), |text, secret| {
            text.replace(secret, "[hidden]")
        });
        text.trim().chars().take(MOST_CHARACTERS).collect()
    }
}

fn message(body: &Value) -> Option<&str> {
    let places = [&body["error"]["message"], &body["error"], &body["message"]];
    places.into_iter().find_map(Value::as_str)
}

fn retry(status: StatusCode, headers: &HeaderMap, error: &Value) -> Retry {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let is_passing = match header("x-should-retry") {
        Some(verdict) => verdict == "true",
        // OpenAI also answers 429 when the account has run out of money.
        None if error["code"] == "insufficient_quota" => false,
        None => status.is_server_error() || matches!(status.as_u16(), 408 | 429),
    };
    if !is_passing {
        return Retry::No;
    }
    let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
    let until = |text| {
        let date = httpdate::parse_http_date(text).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    };
    // Gemini says it in the body.
    let mut details = error["details"].as_array().into_iter().flatten();
    let delay = details.find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s'));
    let waits = [
        header("retry-after-ms")
            .and_then(seconds)
            .map(|it| it / 1000),
        header("retry-after").and_then(seconds),
        header("retry-after").and_then(until),
        delay.and_then(seconds),
    ];
    waits
        .into_iter()
        .flatten()
        .next()
        .map_or(Retry::Soon, Retry::After)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_provider_is_tried_again_as_it_asks() {
        let after = |millis| Retry::After(Duration::from_millis(millis));
        let gemini = json!({"details": [{"violations": []}, {"retryDelay": "1.5s"}]});
        let past = "Sun, 06 Nov 1994 08:49:37 GMT";
        for (status, header, error, expected) in [
            (429, ("retry-after", "7"), Value::Null, after(7_000)),
            (429, ("retry-after-ms", "250"), Value::Null, after(250)),
            (503, ("retry-after", past), Value::Null, after(0)),
            (429, ("retry-after", "-1"), Value::Null, Retry::Soon),
            (429, ("retry-after", "1e99"), Value::Null, Retry::Soon),
            (429, ("x", ""), gemini, after(1_500)),
            (529, ("x", ""), Value::Null, Retry::Soon),
            (
                429,
                ("x", ""),
                json!({"code": "insufficient_quota"}),
                Retry::No,
            ),
            (500, ("x-should-retry", "false"), Value::Null, Retry::No),
            (400, ("retry-after", "1"), Value::Null, Retry::No),
        ] {
            let mut headers = HeaderMap::new();
            headers.insert(header.0, header.1.parse().unwrap());
            let status = StatusCode::from_u16(status).unwrap();
            assert_eq!(
                retry(status, &headers, &error),
                expected,
                "{status} {header:?}"
            );
        }
    }
}
