//! A query that has been handed to the executor.
//!
//! It has a place in a queue until its first rows. By then it has built its tables, groups and sorts, and a client who
//! is slow to read the rest must keep no one waiting.

use std::sync::Arc;
use std::time::Duration;

use wimble_exec::{Batch, Profile, Query};
use wimble_planner::physical::PhysicalPlan;
use wimble_sql::{Cancel, Result};

use super::query::{PlannedQuery, Recording};
use super::{Backend, Session};
use crate::cluster::Foreman;
use crate::engine::Engine;
use crate::profiles::Launch;

/// A query that handles fewer rows never waits, so that one can always look at the server and cancel what it runs.
const QUEUED_ROWS_MIN: f64 = 100_000.0;

type Next = fn(&mut Query) -> Result<Option<Batch>>;

pub(super) struct Running {
    query: Query,
    /// As it runs, with any exchanges.
    pub plan: Arc<PhysicalPlan>,
    foreman: Option<Foreman>,
    has_given_rows: bool,
    cancel: Cancel,
    /// Until it has started.
    handled_rows: Option<f64>,
    engine: Arc<Engine>,
    backend: Arc<Backend>,
    launch: Option<Launch>,
}

impl Running {
    pub fn new(session: &Session, planned: &PlannedQuery, recording: Recording) -> Self {
        let (PlannedQuery { plan, catalog, .. }, handled_rows) = (planned, planned.handled_rows());
        let query = catalog.scope.start(plan.clone(), catalog.tables(), catalog.env.clone(), recording, None);
        let (recorder, cancel) = (session.recorder.as_ref(), catalog.env.cancel.clone());
        Self {
            launch: recorder.map(|it| it.launch(plan.clone(), handled_rows, cancel.clone(), query.monitor())),
            query,
            plan: plan.clone(),
            foreman: planned.foreman(recording),
            has_given_rows: false,
            cancel,
            handled_rows: Some(handled_rows),
            engine: session.engine.clone(),
            backend: session.backend.clone(),
        }
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        self.next(Query::next_batch)
    }

    pub fn next_batch_to_keep(&mut self) -> Result<Option<Batch>> {
        self.next(Query::next_batch_to_keep)
    }

    pub fn profile(&self) -> Profile {
        let own = self.query.profile();
        if let Some(foreman) = &self.foreman { foreman.complete(own) } else { own }
    }

    fn next(&mut self, next: Next) -> Result<Option<Batch>> {
        self.backend.watch(&self.cancel);
        let engine = self.engine.clone();
        let enter = |rows: f64| {
            let settings = self.backend.settings.lock();
            let is_large = rows > settings.limit("exec.queue.threshold").unwrap_or(0) as f64;
            let patience =
                settings.limit("exec.queue.timeout_millis").map(|millis| Duration::from_millis(millis as u64));
            drop(settings);
            let [small, large] = &engine.queues;
            let queue = if is_large { large } else { small };
            self.launch.iter().for_each(|launch| launch.enqueue(queue.name));
            queue.enter(self.backend.pid, &self.cancel, patience)
        };
        let starting = self.handled_rows.take();
        let _place = starting.filter(|&rows| rows >= QUEUED_ROWS_MIN).map(enter).transpose()?;
        self.launch.iter().for_each(Launch::run);
        let batch = self.next_from_any_nodes(next, starting.is_some());
        batch.inspect_err(|error| self.launch.iter().for_each(|launch| launch.fail(error)))
    }

    fn next_from_any_nodes(&mut self, next: Next, mut is_starting: bool) -> Result<Option<Batch>> {
        let Some(foreman) = &mut self.foreman else { return next(&mut self.query) };
        loop {
            if is_starting {
                (self.query, self.plan) = foreman.start()?;
                self.launch.iter().for_each(|launch| launch.replan(self.plan.clone(), self.query.monitor()));
            }
            foreman.watch();
            match next(&mut self.query) {
                Ok(batch) => return Ok(batch.inspect(|_| self.has_given_rows = true)),
                Err(error) => foreman.recover(error, self.has_given_rows)?,
            }
            is_starting = true;
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.launch.iter().for_each(|launch| launch.end(self.profile()));
    }
}
