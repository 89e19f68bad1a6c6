//! Runs fragments as compiled pipelines.
//!
//! `operators` walks the plan and has `codegen` write each pipeline's IR; `runtime` runs it, a morsel at a time.
//! A pipeline is generated only when all that it reads is ready, so its code is made for the data that is really there.

pub mod cluster;
mod codegen;
mod form;
mod operators;
mod profile;
mod run;
mod runtime;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use wimble_llvm::CodeCache;
use wimble_planner::physical::PhysicalPlan;
use wimble_sql::{Datum, Env, Result};
use wimble_storage::memory::{Budget, Reservation};
use wimble_storage::table::Table;

pub use crate::operators::WINDOW_BYTES;
pub use crate::profile::{Monitor, OperatorProfile};
use crate::run::{Owner, Run};
use crate::runtime::disk::Disk;
use crate::runtime::rows::Relation;
use crate::runtime::scheduler::contain_panic;
use crate::runtime::stream::Stream;

/// Cached code takes at most this much, or one part in `CODE_SHARE` of a small budget.
const CODE_BYTES_MAX: usize = 32 << 20;
const CODE_SHARE: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ExecutionMode {
    #[default]
    Auto,
    Interpreted,
    Compiled,
}

/// What all queries of a process share. They run on rayon's global pool.
pub struct Executor {
    /// The share of the process's budget that queries hold.
    pub budget: Arc<Budget>,
    disk: Arc<Disk>,
    code: CodeCache,
    code_memory: Mutex<Reservation>,
}

pub struct Request {
    pub plan: Arc<PhysicalPlan>,
    /// Indexed by `TableId`.
    pub tables: Vec<Arc<dyn Table>>,
    pub env: Arc<Env>,
    pub mode: ExecutionMode,
    /// The query's own limits, within those of the process.
    pub memory_bytes_max: Option<usize>,
    pub threads_max: Option<usize>,
    /// Where a `LIMIT` ends a pipeline, wait for its tasks, so that the profile has all that they did.
    pub analyze: bool,
    /// Keep each pipeline's IR and LLVM IR as text.
    pub keep_code: bool,
    /// If the plan has exchanges.
    pub place: Option<cluster::Place>,
}

impl Executor {
    /// What does not fit the budget goes to files in `spill_folders`, of which there must be one.
    pub fn new(budget: &Arc<Budget>, spill_folders: Vec<PathBuf>, spill_bytes_max: usize) -> Arc<Self> {
        Arc::new(Self {
            budget: budget.share(budget.limit()),
            disk: Disk::new(spill_folders, spill_bytes_max, budget),
            code: CodeCache::new(CODE_BYTES_MAX.min(budget.limit() / CODE_SHARE)),
            code_memory: Mutex::new(budget.reservation()),
        })
    }

    pub fn code_bytes(&self) -> usize {
        self.code.bytes()
    }

    /// What all spill files take now.
    pub fn spilled_bytes(&self) -> usize {
        self.disk.used()
    }

    /// Does no work: that starts with the first [`Query::next_batch`].
    pub fn start(self: &Arc<Self>, request: Request) -> Query {
        // If queries hold all of the budget, the code is counted by a later one.
        _ = self.code_memory.lock().resize(self.code_bytes());
        Query { stream: None, run: Arc::new(Owner(Run::new(self.clone(), request))) }
    }

    /// Drops all cached machine code.
    pub fn discard_code(&self) {
        self.code.clear();
    }
}

/// A running query. It holds no thread between calls, and dropping it stops its work.
pub struct Query {
    stream: Option<Stream>,
    run: Arc<Owner>,
}

impl Query {
    /// Blocks until there are rows. Call it from a thread outside rayon's pool.
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        self.next(Stream::next)
    }

    /// For a caller that keeps every batch. Those that do not fit the budget are on disk.
    pub fn next_batch_to_keep(&mut self) -> Result<Option<Batch>> {
        self.next(Stream::next_to_keep)
    }

    fn next(&mut self, next: fn(&mut Stream) -> Result<Option<Relation>>) -> Result<Option<Batch>> {
        contain_panic(|| {
            let stream = match &mut self.stream {
                Some(stream) => stream,
                None => self.stream.insert(operators::stream_fragment(
                    &self.run,
                    &self.run.plan.root,
                    operators::Reading::AsItComes,
                )?),
            };
            Ok(next(stream)?.map(Batch))
        })
        .and_then(|batch| self.run.env.cancel.check().map(|()| batch))
    }

    pub fn profile(&self) -> Profile {
        self.run.profile_so_far()
    }

    pub fn monitor(&self) -> Monitor {
        Monitor(Arc::downgrade(&self.run))
    }

    /// Take it before any rows.
    pub fn sender(&self) -> cluster::Sender {
        self.run.declare_children(&self.run.plan.root);
        cluster::Sender(self.run.clone())
    }
}

/// Rows of the result, in order. It is `Send`, `Sync` and never empty.
pub struct Batch(Relation);

impl Batch {
    pub fn rows(&self) -> usize {
        self.0.rows.len()
    }

    #[inline]
    pub fn value(&self, row: usize, column: usize) -> Datum<'_> {
        self.0.fields[column].read(self.0.rows[row])
    }
}

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Profile {
    /// The rows that each plan node gave, by its id.
    pub node_rows: std::collections::HashMap<u32, u64>,
    /// By id too.
    pub operators: std::collections::HashMap<u32, OperatorProfile>,
    pub pipelines: Vec<PipelineProfile>,
    /// The most that the query was seen to hold.
    pub memory_bytes: u64,
    pub spilled_bytes: u64,
}

impl Profile {
    /// Takes in another node's part of the same query.
    pub fn add(&mut self, node: &str, other: Self) {
        other.node_rows.into_iter().for_each(|(id, rows)| *self.node_rows.entry(id).or_default() += rows);
        self.pipelines.extend(other.pipelines.into_iter().map(|it| PipelineProfile { node: Some(node.into()), ..it }));
        other.operators.into_iter().for_each(|(id, operator)| self.operators.entry(id).or_default().add(operator));
        self.memory_bytes += other.memory_bytes;
        self.spilled_bytes += other.spilled_bytes;
    }
}

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct PipelineProfile {
    /// The address of its node, if the query ran on several.
    pub node: Option<String>,
    /// Its operators, from source to sink.
    pub description: String,
    pub rows: u64,
    pub time: Duration,
    pub compile_time: Duration,
    pub compiled: bool,
    pub ir: Option<String>,
    pub llvm_ir: Option<String>,
}
