//! What the pipelines of one query share.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use foldhash::HashMap;
use parking_lot::Mutex;
use wimble_planner::logical::CteId;
use wimble_planner::physical::{FilterId, Fragment, PhysicalPlan};
use wimble_sql::{Env, Result, Value};
use wimble_storage::memory::Budget;
use wimble_storage::pool;
use wimble_storage::table::Table;

use crate::cluster::Place;
use crate::operators::Received;
use crate::profile::Ledger;
use crate::runtime::key_set::KeySet;
use crate::runtime::rows::Relation;
use crate::{ExecutionMode, Executor, PipelineProfile, Profile, Request};

/// Each round of a recursive query adds pipelines. A profile stops at this many.
const PROFILED_PIPELINES_MAX: usize = 1000;

#[derive(Clone)]
pub enum Cte {
    /// With its rows, once it has been read.
    Shared(Arc<(Fragment, OnceLock<Result<Arc<Relation>>>)>),
    /// The rows of a recursion's last round.
    Round(Arc<Relation>),
}

/// Frees what a run has kept. Rows keep alive the sinks that hold their strings, and those may refer back to the run.
pub struct Owner(pub Arc<Run>);

impl std::ops::Deref for Owner {
    type Target = Arc<Run>;

    fn deref(&self) -> &Arc<Run> {
        &self.0
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.ctes.lock().clear();
        self.received.lock().clear();
    }
}

pub struct Run {
    /// Tells it from the other queries of this process.
    pub number: u64,
    pub executor: Arc<Executor>,
    pub plan: Arc<PhysicalPlan>,
    pub tables: Vec<Arc<dyn Table>>,
    pub env: Arc<Env>,
    pub mode: ExecutionMode,
    budget: Arc<Budget>,
    /// The most tasks that one pipeline may have.
    pub threads: usize,
    pub started: Instant,
    pub spilled_bytes: AtomicU64,
    pub is_analyzed: bool,
    pub keeps_code: bool,
    pub filters: Mutex<HashMap<FilterId, KeySet>>,
    /// The same keys as values, where they are few and a database may be sent them.
    pub key_values: Mutex<HashMap<FilterId, Vec<Value>>>,
    pub ctes: Mutex<HashMap<CteId, Cte>>,
    /// It is locked before `profile`.
    pub ledger: Mutex<Ledger>,
    pub profile: Mutex<Profile>,
    pub place: Option<Place>,
    /// By the exchange.
    pub received: Mutex<HashMap<u32, Received>>,
}

impl Run {
    pub fn new(executor: Arc<Executor>, request: Request) -> Arc<Self> {
        let Request { plan, tables, env, mode, memory_bytes_max, threads_max, analyze, keep_code, place } = request;
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
        Arc::new(Self {
            number: NEXT_NUMBER.fetch_add(1, Relaxed),
            budget: executor.budget.share(memory_bytes_max.unwrap_or(usize::MAX)),
            threads: pool::threads().min(threads_max.unwrap_or(usize::MAX)),
            executor,
            plan,
            tables,
            env,
            mode,
            started: Instant::now(),
            spilled_bytes: 0.into(),
            is_analyzed: analyze,
            keeps_code: keep_code,
            filters: Mutex::default(),
            key_values: Mutex::default(),
            ctes: Mutex::default(),
            ledger: Mutex::default(),
            profile: Mutex::default(),
            place,
            received: Mutex::default(),
        })
    }

    pub fn declare_children(&self, fragment: &Fragment) {
        let shared = |child: &Fragment| Cte::Shared(Arc::new((child.clone(), OnceLock::new())));
        self.ctes.lock().extend(fragment.children.iter().map(|(id, child)| (*id, shared(child))));
    }

    pub fn budget(&self) -> &Arc<Budget> {
        &self.budget
    }

    /// Any long loop calls this.
    #[inline]
    pub fn checkpoint(&self) -> Result<()> {
        if self.spilled_bytes.load(Relaxed) > 0 {
            self.executor.disk.wait_for_release();
        }
        self.env.cancel.check()
    }

    /// Does the work for each item in parallel, taking turns with other queries.
    pub fn in_parallel<I: Send, T: Send>(
        &self,
        items: impl IntoIterator<Item = I>,
        work: impl Fn(I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        pool::map(items, &self.env.cancel, |item| self.checkpoint().and_then(|()| work(item)))
    }

    /// Gives the pipeline's place in the profile, if that has room.
    pub fn add_pipeline(&self, pipeline: PipelineProfile) -> Option<usize> {
        let pipelines = &mut self.profile.lock().pipelines;
        (pipelines.len() < PROFILED_PIPELINES_MAX).then(|| {
            pipelines.push(pipeline);
            pipelines.len() - 1
        })
    }

    pub fn record(&self, pipeline: Option<usize>, record: impl FnOnce(&mut Profile, usize)) {
        if let Some(pipeline) = pipeline {
            record(&mut self.profile.lock(), pipeline);
        }
    }
}
