//! The JSON-RPC 2.0 envelope.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::{Error, ErrorKind};

/// A request whose parameters have not been read yet.
#[derive(Debug)]
pub struct Request<'a> {
    /// What the response must repeat.
    pub id: &'a RawValue,
    /// The operation.
    pub method: String,
    params: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow, default)]
    jsonrpc: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present")]
    id: Option<&'a RawValue>,
    #[serde(borrow, default)]
    method: Option<&'a RawValue>,
    #[serde(borrow, default)]
    params: Option<&'a RawValue>,
}

fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

impl<'a> Request<'a> {
    /// Reads a request. An error comes with the id to answer under.
    pub fn parse(body: &'a [u8]) -> Result<Self, (&'a RawValue, Error)> {
        let invalid = |id, problem: &str| (id, Error::new(ErrorKind::InvalidRequest, problem));
        let unreadable = |error: &dyn std::error::Error| {
            let message = format!("the request is not JSON: {error}");
            (RawValue::NULL, Error::new(ErrorKind::Parse, message))
        };
        // Once for the whole, or each pass would check each string again.
        let body = str::from_utf8(body).map_err(|error| unreadable(&error))?;
        let envelope = match serde_json::from_str::<Envelope<'a>>(body) {
            Err(error) if !error.is_data() && !is_json(body) => return Err(unreadable(&error)),
            Ok(envelope) if body.trim_ascii_start().starts_with('{') => envelope,
            _ => return Err(invalid(RawValue::NULL, "send one JSON-RPC request object")),
        };
        // Every operation has a result, so a notification can only be a mistake.
        let Some(id) = envelope
            .id
            .filter(|id| !id.get().starts_with(['{', '[', 't', 'f']))
        else {
            return Err(invalid(RawValue::NULL, "`id` must be a string or a number"));
        };
        if envelope.jsonrpc.map(RawValue::get) != Some(r#""2.0""#) {
            return Err(invalid(id, r#"`jsonrpc` must be "2.0""#));
        }
        let Some(Ok(method)) = envelope.method.map(|raw| serde_json::from_str(raw.get())) else {
            return Err(invalid(id, "`method` must be a string"));
        };
        let params = envelope.params;
        Ok(Self { id, method, params })
    }

    /// Reads the parameters. An error names the field that is wrong.
    pub fn params<T: DeserializeOwned>(&self) -> Result<T, Error> {
        read_text(self.params.map_or("{}", RawValue::get))
    }
}

fn is_json(body: &str) -> bool {
    serde_json::from_str::<&RawValue>(body).is_ok()
}

/// Reads the parameters of an operation. An error names the field that is wrong.
pub fn read_object<T: DeserializeOwned>(json: &[u8]) -> Result<T, Error> {
    read_text(str::from_utf8(json).map_err(|error| Error::invalid_field("params", error))?)
}

fn read_text<T: DeserializeOwned>(json: &str) -> Result<T, Error> {
    if !json.trim_ascii_start().starts_with('{') {
        return Err(Error::invalid_field("params", "expected a JSON object"));
    }
    serde_json::from_str(json).map_err(|error| {
        // Tracking the path costs time, so it is done only for a request that is known to be bad.
        let again = &mut serde_json::Deserializer::from_str(json);
        match serde_path_to_error::deserialize::<_, T>(again) {
            Err(located) => Error::invalid_field(located.path().to_string(), located.inner()),
            Ok(_) => Error::invalid_field("params", error),
        }
    })
}

/// A successful response.
#[derive(Debug, Serialize)]
pub struct Success<'a, T> {
    jsonrpc: &'static str,
    id: &'a RawValue,
    result: T,
}

impl<'a, T> Success<'a, T> {
    /// The response to the request with this id.
    pub fn new(id: &'a RawValue, result: T) -> Self {
        Self {
            jsonrpc: "2.0",
            id,
            result,
        }
    }
}

/// An error response.
#[derive(Debug, Serialize)]
pub struct Failure<'a> {
    jsonrpc: &'static str,
    id: &'a RawValue,
    error: ErrorObject,
}

impl<'a> Failure<'a> {
    /// The response to the request with this id.
    pub fn new(id: &'a RawValue, error: &Error) -> Self {
        Self {
            jsonrpc: "2.0",
            id,
            error: ErrorObject {
                code: error.kind.code(),
                message: error.message.clone(),
                data: error.details().into(),
            },
        }
    }
}

/// The `error` of a response.
#[derive(Debug, Serialize, Deserialize)]
pub struct ErrorObject {
    /// See [`ErrorKind::code`].
    pub code: i64,
    /// What a person should read.
    #[serde(default)]
    pub message: String,
    /// See [`Error::details`].
    #[serde(default)]
    pub data: serde_json::Value,
}
