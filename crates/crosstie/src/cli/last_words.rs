//! What programs last wrote to standard error, kept back in case one of them fails.

use std::collections::{HashMap, VecDeque};
use std::fmt::Debug;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

const MOST_LINES: usize = 20;

/// Lines by the name of their program.
type Lines = HashMap<String, VecDeque<String>>;

#[derive(Clone, Default)]
pub(super) struct LastWords(Arc<Mutex<Lines>>);

impl LastWords {
    /// Takes the place of the log.
    pub(super) fn listen(&self) {
        let programs = Targets::new().with_target("crosstie_agents::process", Level::INFO);
        tracing_subscriber::registry()
            .with(self.clone().with_filter(programs))
            .init();
    }

    pub(super) fn of(&self, program: &str) -> VecDeque<String> {
        self.lines().get(program).cloned().unwrap_or_default()
    }

    fn lines(&self) -> MutexGuard<'_, Lines> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<S: Subscriber> Layer<S> for LastWords {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut said = Said::default();
        event.record(&mut said);
        let mut lines = self.lines();
        let lines = lines.entry(said.program).or_default();
        // A server that fails is started a second time, and says it all again.
        if !lines.contains(&said.line) {
            lines.push_back(said.line);
            lines.drain(..lines.len().saturating_sub(MOST_LINES));
        }
    }
}

#[derive(Default)]
struct Said {
    program: String,
    line: String,
}

impl Visit for Said {
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "program" => self.program = value.into(),
            "line" => self.line = value.into(),
            _ => {}
        }
    }

    fn record_debug(&mut self, _: &Field, _: &dyn Debug) {}
}
