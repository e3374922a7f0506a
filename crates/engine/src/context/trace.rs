//! A call's place in its task's trace.

use super::Context;
use crate::telemetry::{Span, Tracer};

impl Context {
    /// Inside a call or a step: the headers, or keys of `_meta`, that put the other side's spans
    /// beneath it. There are none unless the task is traced.
    pub fn trace_fields(&self) -> Vec<(&'static str, String)> {
        match &self.0.run.origin.trace {
            Some(trace) => trace.of_entry(self.id(), &self.0.path).fields(),
            None => Vec::new(),
        }
    }

    /// Inside a call: fills in its span. `describe` runs only if the task's trace is kept.
    pub fn describe(&self, describe: impl FnOnce(&mut Span)) {
        let run = &self.0.run;
        if run.origin.trace.as_ref().is_some_and(|it| it.is_sampled)
            && Tracer::installed().is_some()
        {
            run.update(|machine| describe(machine.trail.span_at(&self.0.path)));
        }
    }
}
