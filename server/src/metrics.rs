//! This node's figures, for Prometheus.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use wimble_storage::pool;
use wimble_system::resident;

use crate::engine::Engine;
use crate::profiles::State;

/// Of the queries that have ended.
pub struct QueryMetrics {
    /// In the order of [`State::FINAL`].
    ended: [Counter; 3],
    rows: Counter,
    seconds: Histogram,
}

impl Default for QueryMetrics {
    fn default() -> Self {
        let from_a_millisecond_to_minutes = exponential_buckets(0.001, 4.0, 10);
        Self {
            ended: Default::default(),
            rows: Counter::default(),
            seconds: Histogram::new(from_a_millisecond_to_minutes),
        }
    }
}

impl QueryMetrics {
    pub fn count(&self, state: State, time: Duration, rows: u64) {
        self.ended().filter(|(counted, _)| *counted == state).for_each(|(_, counter)| _ = counter.inc());
        self.rows.inc_by(rows);
        self.seconds.observe(time.as_secs_f64());
    }

    pub fn ended(&self) -> impl Iterator<Item = (State, &Counter)> {
        State::FINAL.into_iter().zip(&self.ended)
    }
}

/// Each with its name and its meaning.
pub fn gauges(engine: &Engine) -> Vec<(&'static str, &'static str, usize)> {
    let Engine { budget, executor, queues, .. } = engine;
    let mut gauges = vec![
        ("sessions", "Open sessions", engine.backends.all().len()),
        ("queries_running", "Queries that have not ended", engine.profiles.running()),
        ("queries_queued", "Queries that wait in a queue", queues.iter().map(|queue| queue.waiting()).sum()),
        ("memory_limit_bytes", "The budget of queries and cached data", budget.limit()),
        ("memory_used_bytes", "What queries and cached data hold", budget.used()),
        ("query_memory_bytes", "What queries hold", executor.budget.used()),
        ("code_bytes", "Cached machine code", executor.code_bytes()),
        ("spill_bytes", "What spill files take", executor.spilled_bytes()),
        ("threads", "Threads that run queries", pool::threads()),
        ("threads_busy", "Those that are working", pool::busy_threads()),
    ];
    gauges.extend(resident().map(|resident| ("resident_bytes", "What the process has in memory", resident.total)));
    gauges
}

/// In the OpenMetrics text format.
pub fn text(engine: &Engine) -> String {
    let (mut registry, queries) = (Registry::with_prefix("wimble"), &engine.profiles.metrics);
    for (state, counter) in queries.ended() {
        let state = state.name().to_lowercase();
        registry.register(format!("queries_{state}"), format!("Queries that ended as {state}"), counter.clone());
    }
    registry.register("rows_sent", "Rows that were sent to clients", queries.rows.clone());
    registry.register("query_duration_seconds", "How long queries took", queries.seconds.clone());
    for (name, meaning, value) in gauges(engine) {
        registry.register(name, meaning, ConstGauge::new(value as i64));
    }
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).expect("writing to memory cannot fail");
    text
}
