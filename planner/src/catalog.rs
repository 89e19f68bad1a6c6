//! What the planner asks about tables.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wimble_sql::Value;

/// A place in the list of tables that one statement reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TableId(pub u32);

/// A top-level column's index, then the index of a field in each `Struct` below it.
pub type ColumnPath = Vec<u32>;

/// Estimates. They decide costs and never an answer.
#[derive(Clone, Debug, Default)]
pub struct ColumnStatistics {
    pub distinct: Option<f64>,
    pub null_fraction: f64,
    pub min: Option<Value>,
    pub max: Option<Value>,
    /// Whether the rows are stored in this column's order.
    pub sorted: bool,
}

pub trait Statistics {
    fn rows(&self, table: TableId) -> f64;
    fn column(&self, table: TableId, path: &ColumnPath) -> ColumnStatistics;
    /// The values of the same few rows for every column of a table, if they are cheap to get.
    fn sample(&self, table: TableId, path: &ColumnPath) -> Option<Arc<[Value]>>;
}

/// Finds tables by name for the binder.
pub trait Catalog {}
