//! The protocol on gRPC's wire: protobuf messages, their frames, and statuses.
//!
//! The server and the client carry these over the HTTP stack that their other bindings use, so
//! limits, TLS and the handling of connections are the same on all three.

mod convert;
mod frame;
mod status;
#[cfg(test)]
mod tests;
mod value;

pub use a2a_pb::proto as pb;
pub use convert::Convert;
pub use frame::{FrameError, PREFIX_LENGTH, put_frame, take_frame};
pub use status::{Code, Status};

/// A method's path is this, a slash and the method's name.
pub const SERVICE_PATH: &str = "/lf.a2a.v1.A2AService";

/// The media type of requests and responses.
pub const MEDIA_TYPE: &str = "application/grpc";

/// Whether a request or a response says that it holds protobuf messages in gRPC's frames.
pub fn is_declared(headers: &http::HeaderMap) -> bool {
    let declared = headers.get(http::header::CONTENT_TYPE);
    let rest = declared.and_then(|value| value.as_bytes().strip_prefix(MEDIA_TYPE.as_bytes()));
    rest.is_some_and(|rest| {
        matches!(
            rest.strip_prefix(b"+proto").unwrap_or(rest),
            [] | [b';', ..]
        )
    })
}

/// A card as protobuf. Cards are rare and have open parts, so they go by way of JSON.
pub fn card(card: &crate::AgentCard) -> Result<impl prost::Message + use<>, crate::Error> {
    let card = serde_json::from_value::<a2a_pb::protojson::AgentCard>(serde_json::json!(card));
    card.map_err(|error| crate::Error::new(crate::ErrorKind::Internal, error.to_string()))
}
