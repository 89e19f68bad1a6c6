//! Runs fragments as compiled pipelines.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use wimble_planner::physical::PhysicalPlan;
use wimble_sql::{Datum, Env, Result, SqlError};
use wimble_storage::memory::Budget;
use wimble_storage::table::Table;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ExecutionMode {
    #[default]
    Auto,
    Interpreted,
    Compiled,
}

/// What all queries of a process share. They run on rayon's global pool.
pub struct Executor {}

pub struct Request {
    pub plan: Arc<PhysicalPlan>,
    /// Indexed by `TableId`.
    pub tables: Vec<Arc<dyn Table>>,
    pub env: Arc<Env>,
    pub mode: ExecutionMode,
    /// Once set, the query soon fails with 57014.
    pub canceled: Arc<AtomicBool>,
    /// Count each operator's rows.
    pub analyze: bool,
    /// Keep each pipeline's IR and LLVM IR as text.
    pub keep_code: bool,
}

impl Executor {
    pub fn new(_budget: Arc<Budget>) -> Arc<Self> {
        Arc::new(Self {})
    }

    /// Does no work: that starts with the first [`Query::next_batch`].
    pub fn start(self: &Arc<Self>, _request: Request) -> Query {
        Query {}
    }

    /// Drops all cached machine code.
    pub fn discard_code(&self) {}
}

/// A running query. It holds no thread between calls, and dropping it stops its work.
pub struct Query {}

impl Query {
    /// Blocks until there are rows. Call it from a thread outside rayon's pool.
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        Err(SqlError::unsupported("execution"))
    }

    pub fn profile(&self) -> Profile {
        Profile::default()
    }
}

/// Rows of the result, in order. It is `Send`, `Sync` and never empty.
pub struct Batch {}

impl Batch {
    pub fn rows(&self) -> usize {
        0
    }

    pub fn value(&self, _row: usize, _column: usize) -> Datum<'_> {
        Datum::Null
    }
}

#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// The rows that each plan node gave, by its id.
    pub node_rows: std::collections::HashMap<u32, u64>,
    pub pipelines: Vec<PipelineProfile>,
}

#[derive(Clone, Debug, Default)]
pub struct PipelineProfile {
    /// Its operators, from source to sink.
    pub description: String,
    pub rows: u64,
    pub time: Duration,
    pub compile_time: Duration,
    pub compiled: bool,
    pub ir: Option<String>,
    pub llvm_ir: Option<String>,
}
