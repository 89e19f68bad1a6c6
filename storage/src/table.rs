//! A table as one statement sees it: one version of its data, cut into splits.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};
use wimble_sql::{Cancel, Field, Result, Type, Value};

use crate::chunk::Chunk;
use crate::remote::Remote;

/// A top-level column's index, then the index of a field in each `Struct` below it.
pub type ColumnPath = Vec<u32>;

/// The scan needs only rows whose column lies within these inclusive limits, and so is not NULL.
#[derive(Clone, Debug)]
pub struct Bound {
    pub column: ColumnPath,
    pub min: Option<Value>,
    pub max: Option<Value>,
}

/// A unit of reading and caching, such as a row group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Split {
    /// Means something only to the table that gave it.
    pub id: usize,
    pub rows: usize,
}

/// How much of a table a scan reads, and how much of that is at hand.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Coverage {
    pub rows: usize,
    pub files: usize,
    pub pruned_files: usize,
    pub splits: usize,
    pub pruned_splits: usize,
    /// A chunk is one column of one split.
    pub cached_chunks: usize,
    pub uncached_chunks: usize,
}

impl Coverage {
    pub fn of(splits: &[Split]) -> Self {
        Self { rows: splits.iter().map(|split| split.rows).sum(), splits: splits.len(), ..Self::default() }
    }
}

impl std::ops::AddAssign for Coverage {
    fn add_assign(&mut self, other: Self) {
        self.rows += other.rows;
        self.files += other.files;
        self.pruned_files += other.pruned_files;
        self.splits += other.splits;
        self.pruned_splits += other.pruned_splits;
        self.cached_chunks += other.cached_chunks;
        self.uncached_chunks += other.uncached_chunks;
    }
}

/// Methods are called from many threads at once, and may use the current rayon pool.
pub trait Table: Send + Sync {
    fn fields(&self) -> &[Field];

    /// Present if another database sends the rows. They are then read through this, and there are no splits.
    fn remote(&self) -> Option<Arc<dyn Remote>> {
        None
    }

    /// The splits that may hold rows within all the bounds, in the table's order.
    fn splits(&self, bounds: &[Bound]) -> Result<Vec<Split>>;

    /// About how many rows a scan with no bounds reads. It is cheap, even where making the splits is not.
    fn rows_to_scan(&self) -> usize {
        self.splits(&[]).unwrap_or_default().iter().map(|split| split.rows).sum()
    }

    /// The machines that hold the split on their own disks, best first. It may do a little I/O.
    fn hosts(&self, _split: Split) -> Vec<String> {
        Vec::new()
    }

    /// Each scan calls this once, so that the cache knows what is used often.
    fn note_scan(&self, _splits: &[Split], _columns: &[ColumnPath]) {}

    /// For the profile of a scan of these splits. It reads nothing.
    fn coverage(&self, splits: &[Split], _columns: &[ColumnPath]) -> Coverage {
        Coverage::of(splits)
    }

    /// A chunk for each column, of that column's type, from the cache where it is there.
    fn read(&self, split: Split, columns: &[ColumnPath]) -> Result<Vec<Arc<Chunk>>>;

    /// Reads all the splits in parallel, for a scan that specializes its code on what they hold.
    /// Gives `None` if they would not fit the memory budget together: the scan then reads a split at a time.
    ///
    /// The result has a chunk for each column and split, in that order. Either all of a column's chunks share one
    /// dictionary or none has one. A column has one if it has few distinct values, or if it is among `keys`
    /// (the query groups by it) and its values repeat.
    fn pin(
        &self,
        splits: &[Split],
        columns: &[ColumnPath],
        keys: &[ColumnPath],
        cancel: &Cancel,
    ) -> Result<Option<Vec<Vec<Arc<Chunk>>>>>;
}

pub fn column_type<'a>(fields: &'a [Field], path: &[u32]) -> &'a Type {
    let top = &fields[path[0] as usize].ty;
    path[1..].iter().fold(top, |ty, &at| &ty.fields().expect("a path goes through structs")[at as usize].ty)
}

/// A number that no other table of this process has.
pub fn next_version() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}
