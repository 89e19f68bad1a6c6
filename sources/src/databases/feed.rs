//! Carries rows from the tasks that talk to a source to the statement that reads them.
//!
//! Invariants:
//! 1. The rows end without an error only if every part ran to its end.
//! 2. Tasks run ahead by a bounded number of batches, which the query's budget counts.
//! 3. Dropping the batches stops the tasks.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::mpsc::{Receiver, Sender, channel};
use tokio::task::JoinSet;
use wimble_sql::pushdown::Selection;
use wimble_sql::{Arena, Cancel, Datum, Env, Result, SqlError, Type};
use wimble_storage::builder::ChunkBuilder;
use wimble_storage::memory::Budget;
use wimble_storage::remote::{Batch, Batches};

use super::Origin;
use crate::{block_on, runtime};

const BATCH_ROWS_MAX: usize = 8192;
/// A batch takes one part in this many of the budget, within these limits.
const BUDGET_SHARE: usize = 256;
const BATCH_BYTES_MIN: usize = 64 << 10;
const BATCH_BYTES_MAX: usize = 4 << 20;
const BATCHES_AHEAD: usize = 2;

/// A share of a scan that one connection reads.
pub(super) trait Part: Send + 'static {
    fn read(self, outlet: &mut Outlet) -> impl Future<Output = Result<()>> + Send;
}

/// Reads `width` parts at a time, taking them in order.
pub(super) fn start<P: Part>(
    origin: &Origin,
    selection: &Selection,
    (parts, width): (Vec<P>, usize),
    budget: &Arc<Budget>,
    cancel: &Cancel,
) -> Batches {
    let width = width.min(parts.len()).max(1);
    let ((sender, receiver), mut tasks) = (channel(BATCHES_AHEAD * width), JoinSet::new());
    let parts = Arc::new(Mutex::new(parts.into_iter()));
    for _ in 0..width {
        let (parts, mut outlet) = (parts.clone(), Outlet::new(selection, sender.clone(), budget));
        let task = async move {
            let next_part = || parts.lock().next();
            let work = async {
                while let Some(part) = next_part() {
                    part.read(&mut outlet).await?;
                    outlet.flush().await?;
                }
                Ok(())
            };
            let panicked = |_| Err(SqlError::internal("the scan failed unexpectedly"));
            if let Err(error) = AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(panicked) {
                _ = outlet.sender.send(Err(error)).await;
            }
        };
        tasks.spawn_on(task, runtime().handle());
    }
    Box::new(Feed { origin: origin.clone(), cancel: cancel.clone(), receiver, _tasks: tasks })
}

struct Feed {
    origin: Origin,
    cancel: Cancel,
    receiver: Receiver<Result<Batch>>,
    _tasks: JoinSet<()>,
}

impl Iterator for Feed {
    type Item = Result<Vec<Batch>>;

    fn next(&mut self) -> Option<Self::Item> {
        let (mut arrived, most) = (Vec::new(), self.receiver.max_capacity());
        match block_on(self.receiver.recv_many(&mut arrived, most), &self.cancel) {
            Ok(0) => None,
            Ok(_) => Some(arrived.into_iter().collect::<Result<_>>().map_err(|error| self.origin.blame(error))),
            Err(canceled) => Some(Err(canceled)),
        }
    }
}

/// Where a part puts its rows.
pub(super) struct Outlet {
    sender: Sender<Result<Batch>>,
    budget: Arc<Budget>,
    types: Vec<Type>,
    builders: Vec<ChunkBuilder>,
    arena: Arena,
    env: Env,
    rows: usize,
    bytes: usize,
    /// About how much to ask the source for at once.
    pub batch_bytes: usize,
}

/// One row's place in an [`Outlet`]. It must be given a value for each column, in order.
pub(super) struct Row<'a> {
    pub arena: &'a Arena,
    pub env: &'a Env,
    pub types: &'a [Type],
    builders: std::slice::IterMut<'a, ChunkBuilder>,
    bytes: &'a mut usize,
}

impl Row<'_> {
    #[inline]
    pub fn push(&mut self, value: Datum) {
        let length = if let Datum::Text(_) | Datum::Bytes(_) = value { value.bytes().len() } else { 0 };
        *self.bytes += size_of::<u128>() + length;
        self.builders.next().expect("a value for each column").push(value);
    }
}

impl Outlet {
    fn new(selection: &Selection, sender: Sender<Result<Batch>>, budget: &Arc<Budget>) -> Self {
        let types: Vec<_> = selection.outputs.iter().map(|(_, ty)| ty.clone()).collect();
        Self {
            sender,
            budget: budget.clone(),
            builders: types.iter().map(ChunkBuilder::new).collect(),
            types,
            arena: Arena::new(),
            env: Env::default(),
            rows: 0,
            bytes: 0,
            batch_bytes: (budget.limit() / BUDGET_SHARE).clamp(BATCH_BYTES_MIN, BATCH_BYTES_MAX),
        }
    }

    #[inline]
    pub fn row(&mut self) -> Row<'_> {
        self.arena.reset();
        self.rows += 1;
        let Self { arena, env, types, builders, bytes, .. } = self;
        Row { arena, env, types, builders: builders.iter_mut(), bytes }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.rows >= BATCH_ROWS_MAX || self.bytes >= self.batch_bytes
    }

    /// Waits while the statement is behind.
    pub async fn flush(&mut self) -> Result<()> {
        if self.rows == 0 {
            return Ok(());
        }
        let finish = |(builder, ty)| Arc::new(std::mem::replace(builder, ChunkBuilder::new(ty)).finish());
        let chunks: Vec<_> = self.builders.iter_mut().zip(&self.types).map(finish).collect();
        let memory = self.budget.reserve(chunks.iter().map(|chunk| chunk.memory()).sum())?;
        let batch = Batch { rows: std::mem::take(&mut self.rows), chunks, memory };
        self.bytes = 0;
        self.sender.send(Ok(batch)).await.map_err(|_| Cancel::error())
    }
}
