//! A tool's reply as A2A parts.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64;
use bytes::Bytes;
use crosstie_a2a::{Json, Part, Payload};
use crosstie_engine::Content;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents, ServerResult};
use serde_json::Value;

use super::failure::{ConnectError, Failure};
use super::verbatim;

/// A failure's reason is stored and shown in many places, so it is cut here.
const MAX_REASON_BYTES: usize = 4096;

/// `is_wrapped` says that the tool's schema has fastmcp's mark.
pub(super) fn content(reply: ServerResult, is_wrapped: bool) -> Result<Content, Failure> {
    let result = match reply {
        ServerResult::CallToolResult(result) => result,
        // How rmcp reads a result that has nothing in it.
        ServerResult::EmptyResult(_) | ServerResult::TaskAckResult(_) => CallToolResult::default(),
        ServerResult::CustomResult(result) if is_only_meta(&result.0) => CallToolResult::default(),
        ServerResult::InputRequiredResult(_) => {
            let why = "it asked for more input, which Crosstie cannot give to a tool";
            return Err(Failure::Refused(why.into()));
        }
        _ => return Err(unreadable("its reply is not the result of a tool")),
    };
    let data = result.structured_content.as_ref().map(verbatim::unpack);
    if result.is_error == Some(true) {
        return Err(Failure::Refused(reason(&result.content, data.flatten())));
    }
    let parts = result.content.into_iter().map(part);
    let mut parts = parts.collect::<Result<Vec<_>, _>>()?;
    if let Some(data) = data {
        let data = data.ok_or_else(|| unreadable("its structured content nests too deep"))?;
        let inner = is_wrapped.then(|| unwrapped(&data)).flatten();
        parts.push(Part::data(inner.unwrap_or(data)));
    }
    Ok(parts.into())
}

fn unwrapped(wrapper: &Json) -> Option<Json> {
    let mut members = wrapper.parse::<HashMap<String, Json>>().ok()?;
    members.remove("result")
}

fn is_only_meta(result: &Value) -> bool {
    let members = result.as_object();
    members.is_some_and(|members| members.keys().all(|key| key == "_meta"))
}

fn reason(blocks: &[ContentBlock], data: Option<Json>) -> String {
    let texts = blocks.iter().filter_map(ContentBlock::as_text);
    let texts: Vec<_> = texts.map(|block| block.text.as_str()).collect();
    let mut reason = match (texts.join("\n"), data) {
        (text, _) if !text.trim().is_empty() => text,
        (_, Some(data)) => data.to_string(),
        (_, None) => "it gave no reason".into(),
    };
    if reason.len() > MAX_REASON_BYTES {
        reason.truncate(reason.floor_char_boundary(MAX_REASON_BYTES));
        reason.push_str("...");
    }
    reason
}

fn part(block: ContentBlock) -> Result<Part, Failure> {
    Ok(match block {
        ContentBlock::Text(block) => Part::text(block.text),
        ContentBlock::Image(image) => file(decode(&image.data)?, "", Some(image.mime_type)),
        ContentBlock::Audio(audio) => file(decode(&audio.data)?, "", Some(audio.mime_type)),
        ContentBlock::ResourceLink(link) => {
            file(Payload::Url(link.uri), &link.name, link.mime_type)
        }
        ContentBlock::Resource(embedded) => resource(embedded.resource)?,
        _ => return Err(unreadable("its reply has an unknown kind of content")),
    })
}

fn resource(resource: ResourceContents) -> Result<Part, Failure> {
    match resource {
        ResourceContents::TextResourceContents {
            uri,
            mime_type,
            text,
            ..
        } => {
            let media_type = mime_type.or_else(|| Some("text/plain".into()));
            Ok(file(Payload::Raw(text.into()), &filename(&uri), media_type))
        }
        ResourceContents::BlobResourceContents {
            uri,
            mime_type,
            blob,
            ..
        } => Ok(file(decode(&blob)?, &filename(&uri), mime_type)),
        _ => Err(unreadable("its reply has an unknown kind of resource")),
    }
}

fn file(payload: Payload, filename: &str, media_type: Option<String>) -> Part {
    Part {
        filename: filename.to_owned(),
        media_type: media_type.unwrap_or_default(),
        ..payload.into()
    }
}

/// The last segment of a URI's path.
fn filename(uri: &str) -> String {
    let path = uri.split(['?', '#']).next().unwrap_or(uri);
    let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
    path.rsplit(['/', '\\']).next().unwrap_or("").to_owned()
}

/// Some encoders break their lines.
fn decode(base64: &str) -> Result<Payload, Failure> {
    BASE64
        .decode(base64.replace(['\r', '\n'], ""))
        .map(|bytes| Payload::Raw(Bytes::from(bytes)))
        .map_err(|_| unreadable("a file in its reply is not base64"))
}

/// The tool ran, but we cannot tell what came of it.
fn unreadable(why: &str) -> Failure {
    Failure::Lost(ConnectError::new(why))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(reply: &str, is_wrapped: bool) -> Result<Content, Failure> {
        let message = format!(r#"{{"result": {reply}}}"#);
        let mut message: Value = serde_json::from_str(&verbatim::pack(&message)).unwrap();
        content(
            serde_json::from_value(message["result"].take()).unwrap(),
            is_wrapped,
        )
    }

    fn parts(reply: Value, is_wrapped: bool) -> Result<Value, Failure> {
        Ok(serde_json::to_value(read(&reply.to_string(), is_wrapped)?).unwrap())
    }

    #[test]
    fn structured_content_is_kept_as_it_was_written() {
        let data = r#"[123456789012345678901234567890, 1.10, 1e999, "é\"\n"]"#;
        for (written, is_wrapped) in [
            (data.into(), false),
            (format!(r#"{{"result": {data}}}"#), true),
        ] {
            let reply = format!(r#"{{"structuredContent": {written}, "content": []}}"#);
            let content = read(&reply, is_wrapped).unwrap();
            assert_eq!(content.parts[0].as_data().unwrap().as_str(), data);
        }
        let deep = "[".repeat(200) + &"]".repeat(200);
        let reply = format!(r#"{{"structuredContent": {deep}}}"#);
        assert!(matches!(read(&reply, false), Err(Failure::Lost(_))));
    }

    #[test]
    fn every_kind_of_block_becomes_a_part() {
        let reply = json!({"structuredContent": {"n": 7}, "content": [
            {"type": "text", "text": "hello"},
            {"type": "image", "data": "AA\nEC", "mimeType": "image/png"},
            {"type": "audio", "data": "/w", "mimeType": "audio/wav"},
            {"type": "resource", "resource": {"uri": "file:///a/caf%C3%A9.txt?v=1", "text": "hi"}},
            {"type": "resource", "resource": {"uri": "x://..%2Fb.pdf", "blob": "AAEC"}},
            {"type": "resource_link", "uri": "https://example.com/c", "name": "c.csv"},
        ]});
        let expected = json!([
            {"text": "hello"},
            {"raw": "AAEC", "mediaType": "image/png"},
            {"raw": "/w==", "mediaType": "audio/wav"},
            {"raw": "aGk=", "filename": "café.txt", "mediaType": "text/plain"},
            {"raw": "AAEC", "filename": "b.pdf"},
            {"url": "https://example.com/c", "filename": "c.csv"},
            {"data": {"n": 7}},
        ]);
        assert_eq!(parts(reply, false).unwrap(), expected);
    }

    #[test]
    fn only_a_marked_wrapper_is_taken_off() {
        let reply = json!({"content": [], "structuredContent": {"result": [1]}});
        assert_eq!(parts(reply.clone(), true).unwrap(), json!([{"data": [1]}]));
        assert_eq!(
            parts(reply, false).unwrap(),
            json!([{"data": {"result": [1]}}])
        );
    }

    #[test]
    fn an_empty_result_is_a_success() {
        for reply in [
            json!({}),
            json!({"content": []}),
            json!({"resultType": "complete"}),
            json!({"_meta": {"a": 1}}),
        ] {
            assert_eq!(parts(reply, false).unwrap(), json!([]));
        }
    }

    #[test]
    fn an_error_always_has_a_short_reason() {
        let reason = |reply| match parts(reply, false) {
            Err(Failure::Refused(reason)) => reason,
            other => panic!("{other:?}"),
        };
        assert_eq!(reason(json!({"isError": true})), "it gave no reason");
        let data = json!({"isError": true, "structuredContent": {"code": 7}});
        assert_eq!(reason(data), r#"{"code":7}"#);
        let long = json!({"type": "text", "text": "€".repeat(9000)});
        assert!(reason(json!({"isError": true, "content": [long]})).len() < 5000);
    }

    #[test]
    fn a_reply_that_cannot_be_read_is_no_definite_failure() {
        let bad_file = json!({"type": "image", "data": "!", "mimeType": "image/png"});
        for reply in [json!({"content": [bad_file]}), json!({"content": 7})] {
            assert!(matches!(parts(reply, false), Err(Failure::Lost(_))));
        }
    }
}
