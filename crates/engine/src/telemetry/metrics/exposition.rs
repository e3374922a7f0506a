//! The metrics as Prometheus reads them.

use std::fmt::Result;

use crosstie_a2a::TaskState;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use super::atoms::{Counter, Histogram};
use super::{Called, Delivery, METRICS, Refused, Served};
use crate::telemetry::{Binding, Method};

/// The media type of the metrics' text.
pub const CONTENT_TYPE: &str = prometheus_text::CONTENT_TYPE;

/// What an engine says of itself at the time of a scrape.
#[derive(Debug)]
pub(crate) struct Gauges {
    pub(crate) agents: Vec<String>,
    pub(crate) running: u64,
    /// Without the states that the store could not count.
    pub(crate) waiting: Vec<(TaskState, u64)>,
    /// Whether each peer is up, of those that have been tried.
    pub(crate) peers: Vec<(String, bool)>,
}

pub(crate) fn expose(gauges: Gauges) -> String {
    METRICS.agents.add(gauges.agents.iter().map(String::as_str));
    let mut registry = Registry::with_prefix("crosstie");
    registry.register_collector(Box::new(gauges));
    let mut text = String::new();
    prometheus_text::encode(&mut text, &registry).expect("writing to a string cannot fail");
    text
}

impl Collector for Gauges {
    fn encode(&self, encoder: DescriptorEncoder<'_>) -> Result {
        let mut page = Page(encoder);
        page.requests()?;
        page.tasks()?;
        page.calls()?;
        page.engine(self)
    }
}

type Labels = Vec<(&'static str, String)>;

fn label(key: &'static str, value: impl ToString) -> Labels {
    vec![(key, value.to_string())]
}

/// One row for each of `counters`, whose words go under one more label.
fn split<'a>(
    labels: Labels,
    key: &'static str,
    words: &'a [&str],
    counters: &'a [Counter],
) -> impl Iterator<Item = (Labels, u64)> + 'a {
    let rows = words.iter().zip(counters);
    rows.map(move |(word, counter)| ([labels.clone(), label(key, word)].concat(), counter.get()))
}

struct Page<'a>(DescriptorEncoder<'a>);

impl Page<'_> {
    fn requests(&mut self) -> Result {
        let mut rows = Vec::new();
        for (binding, methods) in Binding::NAMES.iter().zip(&METRICS.requests) {
            for (method, timed) in Method::NAMES.iter().zip(methods) {
                if timed.durations.count() > 0 {
                    let labels = [label("binding", binding), label("method", method)];
                    rows.push((labels.concat(), timed));
                }
            }
        }
        let counts = (rows.iter()).flat_map(|(labels, it)| {
            split(labels.clone(), "outcome", &Served::NAMES, &it.outcomes)
        });
        self.counters("requests", "Requests of A2A and MCP.", counts)?;
        let durations = rows.into_iter().map(|(labels, it)| (labels, &it.durations));
        let help = "The time to the reply, or to the start of the stream.";
        self.histograms("request_duration_seconds", help, durations)?;
        let refusals = split(Vec::new(), "reason", &Refused::NAMES, &METRICS.refusals);
        self.counters("refusals", "Requests refused at the door.", refusals)
    }

    fn tasks(&mut self) -> Result {
        let agents = METRICS.agents.all();
        let rows = || {
            agents
                .iter()
                .map(|(name, it)| (label("agent", name), &**it))
        };
        let started = rows().map(|(labels, tasks)| (labels, tasks.started.get()));
        self.counters("tasks_started", "Tasks that were stored.", started)?;
        let ended = rows().flat_map(|(labels, tasks)| {
            let states = TaskState::ALL.into_iter().filter(|it| it.is_terminal());
            states.map(move |state| {
                let labels = [labels.clone(), label("state", state)].concat();
                (labels, tasks.ended.outcomes[state as usize].get())
            })
        });
        self.counters("tasks_ended", "Tasks that have ended.", ended)?;
        let durations = rows().map(|(labels, tasks)| (labels, &tasks.ended.durations));
        let help = "The time from a task's submission to its end, waits included.";
        self.histograms("task_duration_seconds", help, durations)
    }

    fn calls(&mut self) -> Result {
        let callees = METRICS.callees.all();
        let rows = || {
            callees
                .iter()
                .map(|(name, it)| (label("callee", name), &**it))
        };
        let counts =
            rows().flat_map(|(labels, it)| split(labels, "outcome", &Called::NAMES, &it.outcomes));
        let help = "Attempts at calls to tools, models, programs and peers.";
        self.counters("calls", help, counts)?;
        let durations = rows().map(|(labels, it)| (labels, &it.durations));
        let help = "The time from an attempt's intent to its outcome.";
        self.histograms("call_duration_seconds", help, durations)?;
        let models = METRICS.tokens.all();
        let tokens = (models.iter()).flat_map(|(name, it)| {
            split(label("model", name), "type", &["input", "output"], &**it)
        });
        self.counters("model_tokens", "Tokens that models reported.", tokens)
    }

    fn engine(&mut self, gauges: &Gauges) -> Result {
        let deliveries = split(Vec::new(), "outcome", &Delivery::NAMES, &METRICS.deliveries);
        let help = "Attempts to deliver push notifications, notices and cancels.";
        self.counters("deliveries", help, deliveries)?;
        let failures = [(Vec::new(), METRICS.failed_commits.get())];
        self.counters("failed_commits", "Commits that failed.", failures)?;
        let running = [(Vec::new(), gauges.running)];
        self.gauges("tasks_running", "Tasks in this node's memory.", running)?;
        let waiting = (gauges.waiting.iter()).map(|(state, count)| (label("state", state), *count));
        self.gauges("tasks_waiting", "Stored tasks that wait.", waiting)?;
        let peers =
            (gauges.peers.iter()).map(|(name, is_up)| (label("peer", name), u64::from(*is_up)));
        self.gauges("peer_up", "Whether a peer can be used.", peers)?;
        let version = [(label("version", env!("CARGO_PKG_VERSION")), 1)];
        self.gauges("build_info", "The server's version.", version)
    }

    fn counters(
        &mut self,
        name: &str,
        help: &str,
        rows: impl IntoIterator<Item = (Labels, u64)>,
    ) -> Result {
        let mut metric = (self.0).encode_descriptor(name, help, None, MetricType::Counter)?;
        rows.into_iter().try_for_each(|(labels, count)| {
            let mut row = metric.encode_family(&labels)?;
            row.encode_counter::<NoLabelSet, _, u64>(&count, None)
        })
    }

    fn gauges(
        &mut self,
        name: &str,
        help: &str,
        rows: impl IntoIterator<Item = (Labels, u64)>,
    ) -> Result {
        let mut metric = (self.0).encode_descriptor(name, help, None, MetricType::Gauge)?;
        rows.into_iter()
            .try_for_each(|(labels, value)| metric.encode_family(&labels)?.encode_gauge(&value))
    }

    /// One that is empty is left out: it has twenty lines, and an agent may never be called.
    fn histograms<'h>(
        &mut self,
        name: &str,
        help: &str,
        rows: impl Iterator<Item = (Labels, &'h Histogram)>,
    ) -> Result {
        let mut metric = (self.0).encode_descriptor(name, help, None, MetricType::Histogram)?;
        for (labels, histogram) in rows {
            let (sum, buckets) = histogram.read();
            let count = buckets.iter().map(|(_, count)| count).sum();
            if count > 0 {
                let mut row = metric.encode_family(&labels)?;
                row.encode_histogram::<NoLabelSet>(sum, count, &buckets, None)?;
            }
        }
        Ok(())
    }
}
