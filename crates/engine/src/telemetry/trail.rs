//! What a commit adds to the metrics, the log and the task's trace.
//!
//! Spans are made from the journal once their end is stored. So a span can last through a wait or
//! a restart, and a replay never repeats one.

use std::collections::HashMap;

use crosstie_a2a::{Part, TaskState};
use opentelemetry::trace::SpanKind;
use serde_json::json;

use super::metrics::{self, Called};
use super::{Span, TraceContext, Tracer};
use crate::journal::{Closing, Entry, Intent, Outcome, Path, Record};
use crate::machine::Machine;
use crate::{Content, FailureKind, Verdict};

/// What has happened to a task since its last commit.
#[derive(Default)]
pub(crate) struct Trail {
    closed: Vec<Path>,
    /// What callees have said of their running calls.
    described: Option<HashMap<Path, Span>>,
}

impl Trail {
    pub(crate) fn note(&mut self, record: &Record) {
        if let Record::Closed(path, _) = record {
            self.closed.push(path.clone());
        }
    }

    /// The span of the call at `path`, for its callee to fill in.
    pub(crate) fn span_at(&mut self, path: &Path) -> &mut Span {
        let described = self.described.get_or_insert_default().entry(path.clone());
        described.or_insert_with(|| Span::new(SpanKind::Client, ""))
    }
}

/// Takes in a commit that has been stored. `has_ended` if it is the one that ended the task.
pub(crate) fn committed(machine: &mut Machine, has_ended: bool) {
    let closed = std::mem::take(&mut machine.trail.closed);
    let trace = machine.origin.trace.as_deref();
    for entry in closed.iter().filter_map(|path| machine.journal.entry(path)) {
        count_call(machine, entry, trace);
    }
    let head = &machine.head;
    let ending = has_ended.then(|| (head.state, head.updated_at.since(machine.submission().1)));
    if head.version == 1 || has_ended {
        metrics::count_task(&head.agent, head.version == 1, ending);
    }
    if let Some((state, took)) = ending {
        macro_rules! log {
            ($level:ident) => {
                tracing::$level!(
                    target: "crosstie::task",
                    task = %head.id,
                    agent = head.agent,
                    caller = head.owner,
                    %state,
                    micros = took.as_micros() as u64,
                    trace_id = trace.map(TraceContext::trace_name),
                    "a task has ended",
                )
            };
        }
        match state {
            TaskState::Failed => log!(info),
            _ => log!(debug),
        }
    }
    if let Some(above) = trace.filter(|trace| trace.is_sampled)
        && let Some(tracer) = Tracer::installed()
    {
        export(tracer, &above.clone(), machine, closed, has_ended);
    }
}

fn count_call(machine: &Machine, entry: &Entry, trace: Option<&TraceContext>) {
    let (Intent::Call { callee, .. }, Some(closing)) = (&entry.opening.intent, &entry.closing)
    else {
        return;
    };
    let (called, took) = (called(entry), closing.at.since(entry.opening.at));
    metrics::count_call(callee, called, took);
    tracing::debug!(
        target: "crosstie::call",
        task = %machine.head.id,
        agent = machine.head.agent,
        callee,
        outcome = Called::NAMES[called as usize],
        micros = took.as_micros() as u64,
        trace_id = trace.map(TraceContext::trace_name),
        "made a call",
    );
}

fn called(entry: &Entry) -> Called {
    match entry.closing.as_ref().map(|closing| &closing.outcome) {
        Some(Outcome::Done(_) | Outcome::Ruled(_)) => Called::Ok,
        Some(Outcome::Unknown(_)) => Called::Unknown,
        Some(Outcome::Failed(failure)) if failure.kind != FailureKind::Stopped => {
            match entry.opening.intent {
                Intent::Call { effect: None, .. } => Called::NotMade,
                _ => Called::Failed,
            }
        }
        Some(Outcome::Failed(_)) | None => Called::Stopped,
    }
}

fn export(
    tracer: &Tracer,
    above: &TraceContext,
    machine: &mut Machine,
    mut paths: Vec<Path>,
    has_ended: bool,
) {
    let (id, now) = (machine.head.id, machine.head.updated_at);
    let task = above.of_task(id);
    if has_ended {
        let open = machine.journal.open_from(&Path::default());
        paths.extend(open.into_iter().map(|(path, _)| path));
    }
    for path in paths {
        let described = (machine.trail.described.as_mut()).and_then(|it| it.remove(&path));
        if let Some(entry) = machine.journal.entry(&path)
            && let Some(mut span) = entry_span(entry, described)
        {
            span.text("a2a.task.id", id);
            if tracer.captures_content {
                capture_entry(&mut span, entry);
            }
            let ended = entry.closing.as_ref().map_or(now, |closing| closing.at);
            let context = above.of_entry(id, &path);
            tracer.export(span, &context, task.span_id, (entry.opening.at, ended));
        }
    }
    if has_ended {
        let mut span = task_span(machine);
        if tracer.captures_content {
            capture_task(&mut span, machine);
        }
        let began = machine.submission().1;
        tracer.export(span, &task, above.span_id, (began, now));
    }
}

/// A child has the span of its own task, and a scope has none.
fn entry_span(entry: &Entry, described: Option<Span>) -> Option<Span> {
    let internal = |name: &dyn std::fmt::Display| Span::new(SpanKind::Internal, name);
    let mut span = match &entry.opening.intent {
        Intent::Child { .. } | Intent::Scope => return None,
        Intent::Call { callee, effect, .. } => {
            let mut span = described.unwrap_or_else(|| Span::new(SpanKind::Client, ""));
            if span.name.is_empty() {
                span.name(format_args!("call {callee}"));
            }
            if let Some(effect) = effect {
                span.text("crosstie.effect", effect);
            }
            span.text("crosstie.callee", callee);
            span
        }
        Intent::Item { kind, callee, .. } => internal(&format_args!("inbox {kind} {callee}")),
        Intent::Step(name) => internal(name),
        Intent::Question(_) => internal(&"wait for an answer"),
        Intent::Credential(_) => internal(&"wait for a credential"),
        Intent::Timer => internal(&"sleep"),
        Intent::Count(decision) => {
            let mut span = internal(&"count ballots");
            span.count("crosstie.decision.round", decision.round.into());
            span.set("crosstie.decision.dissent", decision.has_dissent());
            span
        }
    };
    if let Some(step) = &entry.opening.step {
        span.text("crosstie.step", step);
    }
    if let Some(Closing {
        outcome: Outcome::Ruled(ruling),
        ..
    }) = &entry.closing
    {
        let verdict = match ruling.verdict {
            Verdict::Approve => "approve",
            Verdict::Deny => "deny",
            Verdict::Retry => "retry",
            Verdict::Settle(_) => "settle",
        };
        span.set("crosstie.verdict", verdict);
    }
    let called = called(entry);
    let outcome = Called::NAMES[called as usize];
    span.set("crosstie.outcome", outcome);
    if !matches!(called, Called::Ok | Called::Stopped) {
        span.fail(outcome);
    }
    Some(span)
}

fn task_span(machine: &Machine) -> Span {
    let head = &machine.head;
    let name = format!("invoke_agent {}", head.agent);
    let mut span = Span::new(SpanKind::Internal, name);
    span.set("gen_ai.operation.name", "invoke_agent")
        .text("gen_ai.agent.name", &head.agent)
        .text("gen_ai.conversation.id", &head.context_id)
        .text("a2a.task.id", head.id)
        .set("a2a.task.state", head.state.name());
    if head.state == TaskState::Failed {
        span.fail("task_failed");
    }
    for at in &machine.journal.restarts {
        span.event("crosstie.restart", *at);
    }
    span
}

fn capture_entry(span: &mut Span, entry: &Entry) {
    let outcome = entry.closing.as_ref().map(|closing| &closing.outcome);
    if let Intent::Call { arguments, .. } = &entry.opening.intent
        && span.get("gen_ai.tool.name").is_some()
    {
        span.text("gen_ai.tool.call.arguments", arguments);
        if let Some(Outcome::Done(result)) = outcome {
            match result.data() {
                Some(data) => span.text("gen_ai.tool.call.result", data),
                None => span.text("gen_ai.tool.call.result", result.text()),
            };
        }
    }
    match outcome {
        Some(Outcome::Failed(failure)) => span.explain(&failure.reason),
        Some(Outcome::Unknown(why)) => span.explain(why),
        _ => {}
    }
}

fn capture_task(span: &mut Span, machine: &Machine) {
    let task = machine.snapshot(machine.seq());
    let input = message_parts(&machine.submission().0.parts);
    let input = json!([{"role": "user", "parts": input}]);
    span.set("gen_ai.input.messages", input.to_string());
    if task.status.state == TaskState::Completed {
        let artifacts = task.artifacts.iter();
        let result = artifacts.flat_map(|it| Content::from_chunks(&it.parts).parts);
        let parts = message_parts(&result.collect::<Vec<_>>());
        let output = json!([{"role": "assistant", "parts": parts, "finish_reason": "stop"}]);
        span.set("gen_ai.output.messages", output.to_string());
    }
    if let Some(message) = &task.status.message {
        span.explain(&message.text());
    }
}

/// Text and data as one text part, without files. It is cut here, so that the JSON stays whole.
fn message_parts(parts: &[Part]) -> serde_json::Value {
    let texts = parts.iter().filter_map(|part| {
        let data = || part.as_data().map(|data| data.as_str());
        part.as_text().or_else(data)
    });
    let text = super::span::clean(texts.collect::<Vec<_>>().join("\n"));
    json!([{"type": "text", "content": text}])
}
