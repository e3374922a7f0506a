//! From genai's stream to our reply.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crosstie_engine::Usage;
use futures::StreamExt;
use genai::chat::{
    ChatOptions, ChatStream, ChatStreamEvent, ContentPart, StopReason, StreamEnd, ToolCall,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tracing::instrument::WithSubscriber;

use super::relay::Ticket;
use super::{Model, Retry, Trouble};
use crate::model::Provider;
use crate::model::transcript::{BYTES_PER_TOKEN, Ending, FunctionCall, Reply, Thought};

/// A reply that is coming in.
pub(in crate::model) struct Incoming<'a> {
    model: &'a Model,
    stream: ChatStream,
    ticket: Ticket,
    frames: Arc<Mutex<Frames>>,
    request_size: usize,
    limit: usize,
    /// The bytes of text, reasoning and arguments so far.
    size: usize,
    /// How many of them are each call's, by its id. genai repeats a call as it grows.
    call_sizes: HashMap<String, usize>,
}

pub(in crate::model) enum Progress {
    Text(String),
    Done(Reply),
}

/// What genai does not pass on.
#[derive(Default)]
pub(super) struct Frames {
    /// It says why Gemini blocked a prompt, or why Ollama stopped.
    last: String,
    /// Servers that call it `reasoning_content` want it back. Those that call it `reasoning` refuse it.
    has_reasoning_content: bool,
}

pub(super) fn watched(options: ChatOptions) -> (ChatOptions, Arc<Mutex<Frames>>) {
    let frames = Arc::new(Mutex::new(Frames::default()));
    let seen = Arc::clone(&frames);
    let options = options.with_raw_frame_fn(move |_, frame| {
        let mut seen = seen.lock();
        frame.data.clone_into(&mut seen.last);
        seen.has_reasoning_content |= frame.data.contains("\"reasoning_content\"");
    });
    (options, frames)
}

/// The reasons to stop with which a provider says that its reply is not whole.
const EARLY_ENDS: [&str; 4] = [
    "error",
    "abort",
    "insufficient_system_resource",
    "pause_turn",
];

impl<'a> Incoming<'a> {
    pub(super) fn new(
        model: &'a Model,
        stream: ChatStream,
        ticket: Ticket,
        frames: Arc<Mutex<Frames>>,
        request_size: usize,
        limit: usize,
    ) -> Self {
        Self {
            model,
            stream,
            ticket,
            frames,
            request_size,
            limit,
            size: 0,
            call_sizes: HashMap::new(),
        }
    }

    /// Nothing is lost if this future is dropped.
    pub(in crate::model) async fn next(&mut self) -> Result<Progress, Trouble> {
        loop {
            // genai logs whole addresses and error replies, and either may hold a key.
            let event = self
                .stream
                .next()
                .with_subscriber(tracing::Dispatch::none());
            match event.await {
                Some(Ok(ChatStreamEvent::Chunk(chunk))) => {
                    self.grow(chunk.content.len())?;
                    return Ok(Progress::Text(chunk.content));
                }
                Some(Ok(
                    ChatStreamEvent::ReasoningChunk(chunk)
                    | ChatStreamEvent::ThoughtSignatureChunk(chunk),
                )) => self.grow(chunk.content.len())?,
                Some(Ok(ChatStreamEvent::ToolCallChunk(chunk))) => {
                    self.grow_call(chunk.tool_call)?
                }
                Some(Ok(ChatStreamEvent::Start | ChatStreamEvent::Heartbeat)) => {}
                Some(Ok(ChatStreamEvent::End(end))) => return self.finish(end).map(Progress::Done),
                Some(Err(error)) => return self.broken(error.into()).map(Progress::Done),
                None => return self.broken(Trouble::broken()).map(Progress::Done),
            }
        }
    }

    fn grow(&mut self, bytes: usize) -> Result<(), Trouble> {
        self.size += bytes;
        if self.size > self.limit {
            return Err(Trouble::too_large(self.limit));
        }
        Ok(())
    }

    fn grow_call(&mut self, call: ToolCall) -> Result<(), Trouble> {
        let Value::String(so_far) = &call.fn_arguments else {
            return self.grow(call.size());
        };
        let size = call.fn_name.len() + so_far.len();
        let before = self.call_sizes.insert(call.call_id, size);
        self.grow(size.saturating_sub(before.unwrap_or(0)))
    }

    /// A stream that ended badly, unless its last frame tells better.
    fn broken(&self, trouble: Trouble) -> Result<Reply, Trouble> {
        let last = &self.frames.lock().last;
        let frame: Value = serde_json::from_str(last).unwrap_or_default();
        match frame["promptFeedback"]["blockReason"].as_str() {
            Some(why) => Ok(Reply {
                ending: Ending::Filtered(why.to_owned()),
                usage: self.usage(None),
                ..Reply::default()
            }),
            None if frame["error"].is_null() => Err(self.ticket.trouble().unwrap_or(trouble)),
            None => Err(Trouble::in_stream(&frame)),
        }
    }

    fn finish(&self, end: StreamEnd) -> Result<Reply, Trouble> {
        let provider = self.model.spec.provider;
        let ending = match &end.captured_stop_reason {
            // For these two, genai takes the end of the connection for the end of the reply.
            None if matches!(provider, Provider::Gemini | Provider::Ollama) => {
                return self.broken(Trouble::broken());
            }
            Some(StopReason::MaxTokens(_)) => Ending::CutOff,
            Some(StopReason::ContentFilter(why)) => Ending::Filtered(why.clone()),
            Some(StopReason::Other(why))
                if provider == Provider::Gemini || EARLY_ENDS.contains(&why.as_str()) =>
            {
                return Err(Trouble::new("its reply ended early", Retry::Soon).saying(why));
            }
            _ => Ending::Finished,
        };
        let mut reply = Reply {
            ending,
            usage: self.usage(end.captured_usage.as_ref()),
            by: self.model.author(),
            ..Reply::default()
        };
        let mut calls = Vec::new();
        for part in end.captured_content.into_iter().flatten() {
            match part {
                ContentPart::Text(text) => reply.text += &text,
                ContentPart::ToolCall(call) => calls.push(call),
                ContentPart::ReasoningContent(it) => reply.thoughts.push(Thought::Reasoning(it)),
                ContentPart::ThoughtSignature(it) => reply.thoughts.push(Thought::Signature(it)),
                ContentPart::Custom(custom) => reply.thoughts.push(Thought::Block(custom.data)),
                ContentPart::Binary(_) | ContentPart::ToolResponse(_) => {}
            }
        }
        if calls.is_empty() && matches!(end.captured_stop_reason, Some(StopReason::ToolCall(_))) {
            return Err(Trouble::new("its calls cannot be read", Retry::No));
        }
        if provider == Provider::OpenAi && self.frames.lock().has_reasoning_content {
            let reasoning = end.captured_reasoning_content;
            reply.thoughts.extend(reasoning.map(Thought::Reasoning));
        }
        reply.calls = function_calls(calls, provider);
        Ok(reply)
    }

    /// A server that does not count must not make the budget endless.
    fn usage(&self, counted: Option<&genai::chat::Usage>) -> Usage {
        let tokens = |counted: Option<i32>, bytes: usize| {
            let counted = counted.and_then(|count| u64::try_from(count).ok());
            counted.unwrap_or(bytes.div_ceil(BYTES_PER_TOKEN) as u64)
        };
        Usage {
            turns: 1,
            input_tokens: tokens(counted.and_then(|it| it.prompt_tokens), self.request_size),
            output_tokens: tokens(counted.and_then(|it| it.completion_tokens), self.size),
        }
    }
}

fn function_calls(mut calls: Vec<ToolCall>, provider: Provider) -> Vec<FunctionCall> {
    if provider == Provider::OpenAi {
        // Where a server's indexes skip a number, genai fills the gap with the next call's start.
        calls.reverse();
        calls.dedup_by(|filler, call| {
            (&filler.call_id, &filler.fn_name) == (&call.call_id, &call.fn_name)
                && (filler.fn_arguments.is_string() || filler.fn_arguments == call.fn_arguments)
        });
        calls.reverse();
    }
    let mut ids = HashSet::new();
    let calls = calls.into_iter().map(|call| {
        let is_gemini = provider == Provider::Gemini;
        let signatures = call.thought_signatures.filter(|_| is_gemini);
        // Gemini needs no ids, and genai knows the ones that it made up for it.
        let is_usable = is_gemini || ids.insert(call.call_id.clone());
        let arguments = match call.fn_arguments {
            none if none.is_null() || none == "" => json!({}),
            arguments => arguments,
        };
        FunctionCall {
            name: call.fn_name,
            arguments: arguments.into(),
            id: if is_usable {
                call.call_id
            } else {
                String::new()
            },
            signature: signatures.and_then(|all| all.into_iter().next()),
        }
    });
    calls.collect()
}
