//! Tables whose rows another database sends. Their number is not known beforehand, and they are never cached.

use std::sync::Arc;

use wimble_sql::pushdown::{Abilities, Selection};
use wimble_sql::{Cancel, Field, Result, SqlError};

use crate::chunk::Chunk;
use crate::memory::{Budget, Reservation};
use crate::plugin::{ColumnStatistics, Source};
use crate::table::{Bound, ColumnPath, Split, Table, next_version};

pub trait Remote: Abilities + Send + Sync {
    fn fields(&self) -> &[Field];

    fn estimated_rows(&self) -> usize;

    fn statistics(&self, _column: &[u32]) -> ColumnStatistics {
        ColumnStatistics::default()
    }

    fn notices(&self) -> Vec<String> {
        Vec::new()
    }

    /// The selection asks only for what [`Abilities`] allowed.
    fn scan(self: Arc<Self>, selection: Selection, budget: &Arc<Budget>, cancel: &Cancel) -> Result<Batches>;
}

/// Each step blocks until there are rows, so take it outside rayon's pool, and gives all that have come.
/// The source runs a bounded way ahead, and stops when this is dropped.
pub type Batches = Box<dyn Iterator<Item = Result<Vec<Batch>>> + Send>;

pub struct Batch {
    pub rows: usize,
    /// One for each of the selection's outputs.
    pub chunks: Vec<Arc<Chunk>>,
    pub memory: Reservation,
}

/// A [`Remote`] as a plugin gives it.
pub struct RemoteSource {
    remote: Arc<dyn Remote>,
    version: u64,
}

impl RemoteSource {
    pub fn of(remote: impl Remote + 'static) -> Arc<dyn Source> {
        Arc::new(Self { remote: Arc::new(remote), version: next_version() })
    }
}

fn no_splits<T>() -> Result<T> {
    Err(SqlError::internal("a remote table has no splits"))
}

impl Table for RemoteSource {
    fn fields(&self) -> &[Field] {
        self.remote.fields()
    }

    fn remote(&self) -> Option<Arc<dyn Remote>> {
        Some(self.remote.clone())
    }

    fn splits(&self, _: &[Bound]) -> Result<Vec<Split>> {
        no_splits()
    }

    fn rows_to_scan(&self) -> usize {
        self.rows()
    }

    fn read(&self, _: Split, _: &[ColumnPath]) -> Result<Vec<Arc<Chunk>>> {
        no_splits()
    }

    fn pin(&self, _: &[Split], _: &[ColumnPath], _: &[ColumnPath], _: &Cancel) -> Result<Option<Vec<Vec<Arc<Chunk>>>>> {
        no_splits()
    }
}

impl Source for RemoteSource {
    fn visible_fields(&self) -> usize {
        self.fields().len()
    }

    fn version(&self) -> u64 {
        self.version
    }

    fn notices(&self) -> Vec<String> {
        self.remote.notices()
    }

    fn rows(&self) -> usize {
        self.remote.estimated_rows()
    }

    fn statistics(&self, column: &ColumnPath) -> Arc<ColumnStatistics> {
        Arc::new(self.remote.statistics(column))
    }
}
