//! A server's result as A2A parts.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64;
use bytes::Bytes;
use crosstie_a2a::{Json, Part, Payload};
use crosstie_engine::Content;
use indexmap::IndexMap;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents, ServerResult};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::failure::{Failure, Refusal};
use super::verbatim;

/// The media type of a result as its server wrote it.
pub const WHOLE_TYPE: &str = "application/vnd.crosstie.mcp-result+json";

/// A tool's result. `is_wrapped` says that the tool's schema has fastmcp's mark.
pub(super) fn content(reply: ServerResult, is_wrapped: bool) -> Result<Content, Failure> {
    let result = tool_result(reply)?;
    let data = result.structured_content.as_ref().map(verbatim::unpack);
    if result.is_error == Some(true) {
        return Err(Failure::refused(reason(&result.content, data.flatten())));
    }
    let parts = result.content.into_iter().map(part);
    let mut parts = parts.collect::<Result<Vec<_>, _>>()?;
    if let Some(data) = data {
        let data = data.ok_or_else(too_deep)?;
        let inner = is_wrapped.then(|| unwrapped(&data)).flatten();
        parts.push(Part::data(inner.unwrap_or(data)));
    }
    Ok(parts.into())
}

fn tool_result(reply: ServerResult) -> Result<CallToolResult, Failure> {
    match reply {
        ServerResult::CallToolResult(result) => Ok(result),
        // How rmcp reads a result that has nothing in it.
        ServerResult::EmptyResult(_) | ServerResult::TaskAckResult(_) => Ok(Default::default()),
        ServerResult::CustomResult(result) if is_only_meta(&result.0) => Ok(Default::default()),
        _ => Err(Failure::lost("its reply is not the result of a tool")),
    }
}

/// Any result as one data part, less what is only about its way to us.
pub(super) fn whole(reply: ServerResult) -> Result<Content, Failure> {
    type Members = IndexMap<String, Json>;
    let invalid = |_| Failure::lost("its reply is not valid MCP");
    let mut refusal = None;
    let mut members: Members = match verbatim::result(&reply) {
        Some(result) => result.parse().map_err(invalid)?,
        None => {
            let mut result = tool_result(reply)?;
            let data = result.structured_content.take();
            let data = data.map(|it| verbatim::unpack(&it).ok_or_else(too_deep));
            let data = data.transpose()?;
            if result.is_error == Some(true) {
                refusal = Some(reason(&result.content, data.clone()));
            }
            let members = Json::new(&result).and_then(|it| it.parse::<Members>());
            let data = data.map(|data| ("structuredContent".to_owned(), data));
            members.map_err(invalid)?.into_iter().chain(data).collect()
        }
    };
    members.retain(|name, _| !["resultType", "ttlMs", "cacheScope"].contains(&name.as_str()));
    let result = Json::new(&members).map_err(invalid)?;
    match refusal {
        Some(why) => Err(Failure::refused_with(why, Refusal::Result(result))),
        None => Ok(Content::from(Part {
            media_type: WHOLE_TYPE.into(),
            ..Part::data(result)
        })),
    }
}

/// What was read of a resource. Text is text here, and JSON is data too.
pub(super) fn contents(reply: &ServerResult) -> Result<Content, Failure> {
    #[derive(Deserialize)]
    struct Read {
        contents: Vec<ResourceContents>,
    }
    let mut parts = Vec::new();
    for contents in parsed::<Read>(reply)?.contents {
        let ResourceContents::TextResourceContents {
            mime_type, text, ..
        } = contents
        else {
            parts.push(resource(contents)?);
            continue;
        };
        let media_type = mime_type.unwrap_or_default();
        let essence = media_type.split(';').next().unwrap_or_default().trim();
        let is_json = essence == "application/json" || essence.ends_with("+json");
        let data = is_json.then(|| verbatim::unpack(&text.trim_start_matches('\u{feff}').into()));
        parts.push(Part {
            media_type,
            ..Part::text(text)
        });
        parts.extend(data.flatten().map(Part::data));
    }
    Ok(parts.into())
}

/// A prompt's messages, each a part with its `role` in the metadata.
pub(super) fn messages(reply: &ServerResult) -> Result<Content, Failure> {
    #[derive(Deserialize)]
    struct Prompt {
        messages: Vec<Message>,
    }
    #[derive(Deserialize)]
    struct Message {
        role: String,
        content: ContentBlock,
    }
    let messages = parsed::<Prompt>(reply)?.messages.into_iter();
    let parts = messages.map(|message| {
        Ok(Part {
            metadata: Some(json!({"role": message.role}).into()),
            ..part(message.content)?
        })
    });
    parts.collect::<Result<Vec<_>, _>>().map(Content::from)
}

fn parsed<T: DeserializeOwned>(reply: &ServerResult) -> Result<T, Failure> {
    let result = verbatim::result(reply).and_then(|result| result.parse().ok());
    result.ok_or_else(|| Failure::lost("its reply is not valid MCP"))
}

fn too_deep() -> Failure {
    Failure::lost("its structured content nests too deep (`limits.json_depth`)")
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
    match (texts.join("\n"), data) {
        (text, _) if !text.trim().is_empty() => text,
        (_, Some(data)) => data.to_string(),
        (_, None) => "it gave no reason".into(),
    }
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
        _ => return Err(Failure::lost("its reply has an unknown kind of content")),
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
        _ => Err(Failure::lost("its reply has an unknown kind of resource")),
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
        .map_err(|_| Failure::lost("a file in its reply is not base64"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(reply: &str, is_wrapped: bool) -> Result<Content, Failure> {
        let reply = verbatim::reply(&reply.parse().unwrap());
        content(reply.unwrap(), is_wrapped)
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
            Err(Failure::Refused { why, .. }) => why,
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
