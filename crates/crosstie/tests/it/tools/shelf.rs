//! The resources and the prompt. The prompt asks for its `tone` if that is `ask`.

use rmcp::ErrorData;
use rmcp::model::{
    GetPromptRequestParams, GetPromptResponse, ListResourceTemplatesResult, ListResourcesResult,
    ReadResourceResult,
};
use serde_json::json;

use super::asking::typed;

/// One to a page.
pub(super) fn resources(cursor: Option<String>) -> ListResourcesResult {
    let uris = [
        "test://open/notes.txt",
        "test://open/logo.png",
        "test://closed/pay.txt",
    ];
    let index = cursor.map_or(0, |cursor| cursor.parse().unwrap());
    let next = (index + 1 < uris.len()).then(|| (index + 1).to_string());
    typed(json!({"resources": [{"uri": uris[index], "name": "A file"}], "nextCursor": next}))
}

pub(super) fn templates() -> ListResourceTemplatesResult {
    typed(json!({"resourceTemplates": [{"uriTemplate": "test://people/{id}", "name": "Someone"}]}))
}

pub(super) fn read(uri: &str) -> Result<ReadResourceResult, ErrorData> {
    let mut contents = match (uri.rsplit_once('.'), uri.strip_prefix("test://people/")) {
        (_, Some(id)) => {
            let text = format!(r#"{{"id": "{id}", "number": 9007199254740993}}"#);
            json!({"mimeType": "application/json", "text": text})
        }
        (Some((_, "txt")), _) => json!({"text": format!("The text of {uri}")}),
        (Some((_, "png")), _) => json!({"mimeType": "image/png", "blob": "AAEC"}),
        _ => return Err(ErrorData::resource_not_found("no such resource", None)),
    };
    contents["uri"] = uri.into();
    Ok(typed(json!({"contents": [contents]})))
}

pub(super) fn prompt(request: GetPromptRequestParams) -> Result<GetPromptResponse, ErrorData> {
    if request.name != "review" {
        return Err(ErrorData::invalid_params("no such prompt", None));
    }
    let mut arguments = request.arguments.unwrap_or_default();
    if let Some(responses) = request.input_responses {
        arguments["tone"] = responses["tone"]["content"]["tone"].clone();
    } else if arguments.get("tone") == Some(&json!("ask")) {
        let schema = json!({"type": "object", "properties": {"tone": {"type": "string"}}});
        let params = json!({"message": "Which tone?", "requestedSchema": schema});
        return Ok(GetPromptResponse::InputRequired(typed(json!({
            "resultType": "input_required",
            "inputRequests": {"tone": {"method": "elicitation/create", "params": params}},
        }))));
    }
    let image = json!({"type": "image", "data": "AAEC", "mimeType": "image/png"});
    Ok(GetPromptResponse::Complete(typed(json!({"messages": [
        {"role": "user", "content": {"type": "text", "text": json!(arguments).to_string()}},
        {"role": "assistant", "content": image},
    ]}))))
}
