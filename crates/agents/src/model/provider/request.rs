//! From our transcript to genai's request.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use crosstie_a2a::{Json, Part};
use crosstie_engine::Content;
use genai::chat::{
    Binary, ChatMessage, ChatOptions, ChatRequest, ContentPart, MessageContent, ReasoningEffort,
    Tool, ToolCall, ToolResponse,
};
use serde_json::{Map, Value};

use super::{Model, Prompt};
use crate::model::Provider;
use crate::model::files::{self, Form};
use crate::model::transcript::{Entry, Reply, Thought};

impl Model {
    pub(super) fn request(&self, prompt: &Prompt) -> ChatRequest {
        let mut messages = Vec::new();
        for entry in &prompt.entries {
            match &**entry {
                Entry::Said(content) => {
                    let mut parts = self.show(content.parts.iter());
                    if parts.is_empty() {
                        parts.push("[an empty message]".into());
                    }
                    messages.push(ChatMessage::user(MessageContent::from_parts(parts)));
                }
                Entry::Replied(reply, results) => self.add_turn(reply, results, &mut messages),
            }
        }
        let tools = prompt.offer.functions.iter().map(|(name, function)| {
            Tool::new(name.as_str())
                .with_description(&function.description)
                .with_schema(object(&function.parameters))
        });
        let mut request = ChatRequest::new(messages);
        request.system = Some(prompt.system.clone()).filter(|it| !it.trim().is_empty());
        request.tools = Some(tools.collect::<Vec<_>>()).filter(|tools| !tools.is_empty());
        request
    }

    pub(super) fn options(&self) -> ChatOptions {
        let spec = &self.spec;
        let mut body = spec.extra_body.clone();
        if spec.provider != Provider::Gemini {
            body.entry("model").or_insert(spec.model.as_str().into());
        }
        ChatOptions {
            temperature: spec.temperature,
            max_tokens: spec.max_tokens.map(Into::into),
            extra_body: Some(body.into()),
            capture_content: Some(true),
            capture_tool_calls: Some(true),
            capture_usage: Some(true),
            // Gemini would be asked for its thoughts, which not all of its models allow.
            capture_reasoning_content: Some(spec.provider != Provider::Gemini),
            ..ChatOptions::default()
        }
    }

    /// genai reads the end of a name such as `qwen-max` as an effort of reasoning. It gets a name
    /// that it cannot mistake, and the body or the address has the real one.
    pub(super) fn name_for_genai(&self) -> String {
        let name = &self.spec.model;
        match ReasoningEffort::from_model_name(name) {
            (Some(_), _) if self.spec.provider != Provider::Ollama => format!("{name}_"),
            _ => name.clone(),
        }
    }

    fn add_turn(&self, reply: &Reply, results: &[Content], messages: &mut Vec<ChatMessage>) {
        let is_own = reply.by == self.author();
        let position = messages.len();
        let calls = reply
            .calls
            .iter()
            .enumerate()
            .map(|(index, call)| ToolCall {
                call_id: match is_own && !call.id.is_empty() {
                    true => call.id.clone(),
                    // Nine letters and digits, which is all that the strictest provider takes.
                    false => format!("c{position:04}{index:04}"),
                },
                fn_name: call.name.clone(),
                fn_arguments: object(&call.arguments),
                thought_signatures: call.signature.clone().filter(|_| is_own).map(|it| vec![it]),
            });
        let calls: Vec<_> = calls.collect();
        let has_text = !reply.text.trim().is_empty();
        if calls.is_empty() && !has_text {
            return;
        }
        let thoughts = reply.thoughts.iter().filter(|_| is_own);
        let mut parts: Vec<_> = thoughts.map(thought).collect();
        parts.extend(has_text.then(|| reply.text.as_str().into()));
        parts.extend(calls.iter().cloned().map(ContentPart::ToolCall));
        messages.push(ChatMessage::assistant(MessageContent::from_parts(parts)));

        // Of several results in one message, genai would send Ollama only the last.
        let mut attached = Vec::new();
        for (call, result) in calls.iter().zip(results) {
            let response = ToolResponse::from_tool_call(call, self.result(result, &mut attached));
            let response = MessageContent::from_parts(vec![ContentPart::ToolResponse(response)]);
            messages.push(ChatMessage::tool(response));
        }
        if !attached.is_empty() {
            attached.insert(0, "[the files of the results above]".into());
            messages.push(ChatMessage::user(MessageContent::from_parts(attached)));
        }
    }

    /// A result can only be text, so its files are attached to a message of their own.
    fn result(&self, result: &Content, attached: &mut Vec<ContentPart>) -> String {
        let repeated = repeated_data(result);
        let parts = result.parts.iter().enumerate();
        let parts = parts.filter_map(|(index, part)| (Some(index) != repeated).then_some(part));
        let texts = self.show(parts).into_iter().map(|part| match part {
            ContentPart::Text(text) => text,
            file => {
                attached.push(file);
                "[a file, which follows]".into()
            }
        });
        let text = texts.collect::<Vec<_>>().join("\n");
        match text.is_empty() {
            true => "[no output]".into(),
            false => text,
        }
    }

    /// Blank text is left out, as providers refuse it. Texts in a row become one, as genai would
    /// run them together for Ollama.
    fn show<'a>(&self, parts: impl Iterator<Item = &'a Part>) -> Vec<ContentPart> {
        let mut shown = Vec::new();
        for part in parts {
            let text = match files::form(part, self) {
                Form::Text(text) => text,
                Form::Unreadable => files::absent(part),
                Form::File(media_type, bytes) => {
                    let name = Some(part.filename.as_str()).filter(|name| !name.is_empty());
                    let name = Some(name.unwrap_or("file").to_owned());
                    shown
                        .push(Binary::from_base64(media_type, STANDARD.encode(bytes), name).into());
                    continue;
                }
            };
            match shown.last_mut() {
                _ if text.trim().is_empty() => {}
                Some(ContentPart::Text(before)) => before.extend(["\n\n", &text]),
                _ => shown.push(ContentPart::Text(text)),
            }
        }
        shown
    }
}

/// About how many bytes of words a request has.
pub(super) fn size(request: &ChatRequest) -> usize {
    let parts = request.messages.iter().flat_map(|it| it.content.parts());
    let parts = parts
        .filter(|part| !part.is_binary())
        .map(ContentPart::size);
    let tools = request.tools.iter().flatten().map(Tool::size);
    request
        .system
        .iter()
        .map(String::len)
        .chain(parts)
        .chain(tools)
        .sum()
}

/// A tool usually gives its data as text too, and the model need not pay for both.
fn repeated_data(content: &Content) -> Option<usize> {
    let data: Value = content.data()?.parse().ok()?;
    let is_same =
        |text| data == text || serde_json::from_str::<Value>(text).is_ok_and(|it| it == data);
    let is_repeated = content.parts.iter().filter_map(Part::as_text).any(is_same);
    let place = content.parts.iter().position(|it| it.as_data().is_some());
    place.filter(|_| is_repeated)
}

fn thought(thought: &Thought) -> ContentPart {
    match thought {
        Thought::Reasoning(text) => ContentPart::ReasoningContent(text.clone()),
        Thought::Signature(text) => ContentPart::ThoughtSignature(text.clone()),
        Thought::Block(block) => ContentPart::from_custom(block.clone(), None),
    }
}

/// Providers refuse a transcript in which the model's own arguments are not an object.
fn object(json: &Json) -> Value {
    json.parse::<Map<_, _>>().unwrap_or_default().into()
}
