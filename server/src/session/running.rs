//! A query that has been handed to the executor.
//!
//! It has a place in a queue until its first rows. By then it has built its tables, groups and sorts, and a client who
//! is slow to read the rest must keep no one waiting.

use std::sync::Arc;
use std::time::Duration;

use wimble_exec::{Batch, Profile, Query};
use wimble_planner::physical::PhysicalPlan;
use wimble_sql::{Cancel, Result};

use super::{Backend, Session};
use crate::engine::Engine;
use crate::profiles::Launch;

/// A query that handles fewer rows never waits, so that one can always look at the server and cancel what it runs.
const QUEUED_ROWS_MIN: f64 = 100_000.0;

pub(super) struct Running {
    query: Query,
    cancel: Cancel,
    /// Until it has started.
    handled_rows: Option<f64>,
    engine: Arc<Engine>,
    backend: Arc<Backend>,
    launch: Option<Launch>,
}

impl Running {
    pub fn new(session: &Session, query: Query, plan: &Arc<PhysicalPlan>, cancel: Cancel, handled_rows: f64) -> Self {
        let (engine, backend) = (session.engine.clone(), session.backend.clone());
        let recorder = session.recorder.as_ref();
        let launch = recorder.map(|it| it.launch(plan.clone(), handled_rows, cancel.clone(), query.monitor()));
        Self { query, cancel, handled_rows: Some(handled_rows), engine, backend, launch }
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        self.next(Query::next_batch)
    }

    pub fn next_batch_to_keep(&mut self) -> Result<Option<Batch>> {
        self.next(Query::next_batch_to_keep)
    }

    pub fn profile(&self) -> Profile {
        self.query.profile()
    }

    fn next(&mut self, next: fn(&mut Query) -> Result<Option<Batch>>) -> Result<Option<Batch>> {
        self.backend.watch(&self.cancel);
        let enter = |rows: f64| {
            let settings = self.backend.settings.lock();
            let is_large = rows > settings.limit("exec.queue.threshold").unwrap_or(0) as f64;
            let patience =
                settings.limit("exec.queue.timeout_millis").map(|millis| Duration::from_millis(millis as u64));
            drop(settings);
            let [small, large] = &self.engine.queues;
            let queue = if is_large { large } else { small };
            self.launch.iter().for_each(|launch| launch.enqueue(queue.name));
            queue.enter(self.backend.pid, &self.cancel, patience)
        };
        let _place = self.handled_rows.take().filter(|&rows| rows >= QUEUED_ROWS_MIN).map(enter).transpose()?;
        self.launch.iter().for_each(Launch::run);
        next(&mut self.query).inspect_err(|error| self.launch.iter().for_each(|launch| launch.fail(error)))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.launch.iter().for_each(|launch| launch.end(self.profile()));
    }
}
