//! What `/metrics` shows.

use std::sync::atomic::AtomicU64;

use perennial_protocol::{event::Event, usage::Usage};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::ConstGauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use super::spans::{Span, Work, word};
use crate::wire::DaemonStatus;

type Labels = Vec<(&'static str, String)>;

struct Durations(Family<Labels, Histogram>);

impl Default for Durations {
    /// From 10 ms to about three hours.
    fn default() -> Self {
        Self(Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.01, 2.0, 21))))
    }
}

#[derive(Default)]
pub(super) struct Metrics {
    turns: Durations,
    model_calls: Durations,
    tool_calls: Durations,
    tokens: Family<Labels, Counter>,
    cost: Family<Labels, Counter<f64, AtomicU64>>,
    resumed: Counter,
}

impl Metrics {
    pub fn count(&self, event: &Event) {
        match event {
            Event::Replied(completion) => self.spend(&completion.model, completion.usage),
            Event::Spent { model, usage } => self.spend(model, *usage),
            Event::Resumed { .. } => drop(self.resumed.inc()),
            _ => {}
        }
    }

    fn spend(&self, model: &str, usage: Usage) {
        let kinds =
            [("input", usage.input_tokens), ("cached", usage.cached_tokens), ("output", usage.output_tokens)];
        for (kind, tokens) in kinds {
            self.tokens.get_or_create(&vec![label("model", model), label("kind", kind)]).inc_by(tokens);
        }
        self.cost.get_or_create(&vec![label("model", model)]).inc_by(usage.cost);
    }

    pub fn time(&self, span: &Span) {
        let (durations, labels) = match &span.work {
            Work::Turn { agent, status, .. } => {
                (&self.turns, vec![label("agent", agent), label("status", &word(status))])
            }
            Work::Model { model, .. } => (&self.model_calls, vec![label("model", model)]),
            Work::Tool { tool, verdict } => {
                (&self.tool_calls, vec![label("tool", tool), label("verdict", &word(verdict))])
            }
        };
        durations
            .0
            .get_or_create(&labels)
            .observe(span.ended.duration_since(span.began).as_secs_f64().max(0.0));
    }

    pub fn render(&self, status: &DaemonStatus) -> String {
        let mut registry = Registry::with_prefix("perennial");
        registry.register("turn_seconds", "Turns that have ended", self.turns.0.clone());
        registry.register(
            "model_call_seconds",
            "Model calls of turns, with their retries",
            self.model_calls.0.clone(),
        );
        registry.register("tool_call_seconds", "Tool calls", self.tool_calls.0.clone());
        registry.register(
            "tokens",
            "Tokens of sessions' model calls; cached ones are input too",
            self.tokens.clone(),
        );
        registry.register("cost_dollars", "What sessions' model calls cost", self.cost.clone());
        registry.register(
            "resumed_turns",
            "Turns that went on after a crash or a restart",
            self.resumed.clone(),
        );
        let counts = status.counts;
        let gauges = [
            ("uptime_seconds", "Time since the daemon started", status.uptime_seconds as f64),
            ("actors", "Actors in the tree", counts.actors as f64),
            (
                "degraded_actors",
                "Actors that are degraded or waiting to restart",
                status.degraded.len() as f64,
            ),
            ("actor_restarts", "Restarts of the actors now in the tree", counts.restarts as f64),
            ("live_sessions", "Sessions in memory", counts.live_sessions as f64),
            ("unfinished_sessions", "Sessions with work left", counts.unfinished_sessions as f64),
            ("clients", "Connections that gave a name", counts.clients as f64),
            ("unread_notices", "Notices that the owner has not read", status.notices.len() as f64),
        ];
        for (name, help, value) in gauges {
            registry.register(name, help, ConstGauge::new(value));
        }
        let mut text = String::new();
        encode(&mut text, &registry).expect("a string takes any text");
        text
    }
}

fn label(name: &'static str, value: &str) -> (&'static str, String) {
    (name, value.into())
}
