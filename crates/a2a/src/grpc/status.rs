use std::collections::HashMap;

use http::HeaderMap;
use prost::Message;
pub use tonic::Code;
use tonic_types::{ErrorDetails, RpcStatusExt, StatusExt};

use crate::error::DOMAIN;
use crate::types::protojson;
use crate::{Error, ErrorKind};

const DETAILS: &str = "grpc-status-details-bin";

/// A status travels in headers, where its message stands three times and clients allow 8 KiB.
const LONGEST_TEXT: usize = 600;

/// How a call ended.
#[derive(Debug, PartialEq)]
pub struct Status {
    /// gRPC's own class of the error.
    pub code: Code,
    /// What a person should read.
    pub message: String,
    /// The protocol's error, if it is one.
    pub kind: Option<ErrorKind>,
    /// The field of the request that is wrong, if one is.
    pub field: Option<String>,
}

impl Status {
    /// The error with this code.
    pub fn of(code: Code, error: Error) -> Self {
        Self {
            code,
            message: error.message,
            kind: Some(error.kind),
            field: error.field,
        }
    }

    /// The protocol's error, if it is one.
    pub fn error(&self) -> Option<Error> {
        Some(Error {
            kind: self.kind?,
            message: self.message.clone(),
            field: self.field.clone(),
        })
    }

    /// The code as `google.rpc.Code` spells it, such as `NOT_FOUND`.
    pub fn code_name(&self) -> String {
        let mut name = String::new();
        for letter in format!("{:?}", self.code).chars() {
            if letter.is_ascii_uppercase() && !name.is_empty() {
                name.push('_');
            }
            name.push(letter.to_ascii_uppercase());
        }
        name
    }

    /// Adds it to a response's trailers, or to its headers if it has no body.
    pub fn write(&self, headers: &mut HeaderMap) {
        let message = shortened(&self.message);
        let mut details = ErrorDetails::new();
        if let Some(kind) = self.kind {
            details.set_error_info(kind.reason(), DOMAIN, HashMap::new());
        }
        if let Some(field) = &self.field {
            details.add_bad_request_violation(shortened(field), message);
        }
        tonic::Status::with_error_details(self.code, message, details)
            .add_header(headers)
            .expect("the message is percent-encoded and the details are base64");
    }

    /// The status in these headers or trailers, if they have one.
    pub fn read(mut headers: HeaderMap) -> Option<Self> {
        // tonic panics at details that are not base64, so it does not get to see them.
        let details = headers.remove(DETAILS).and_then(|details| {
            let bytes = protojson::bytes(details.to_str().ok()?).ok()?;
            tonic_types::Status::decode(&bytes[..]).ok()
        });
        let details = details.unwrap_or_default();
        let status = tonic::Status::from_header_map(&headers)?;
        let info = details.get_details_error_info();
        let violations = details.get_details_bad_request();
        let violation = violations.and_then(|bad| bad.field_violations.into_iter().next());
        Some(Self {
            code: status.code(),
            message: status.message().into(),
            kind: info.and_then(|info| ErrorKind::from_reason(&info.reason)),
            field: violation.map(|violation| violation.field),
        })
    }
}

fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST_TEXT)]
}
