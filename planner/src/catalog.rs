//! What the planner asks about tables.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wimble_sql::{Field, Result, Type, Value};

use crate::parse::Name;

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
pub trait Catalog {
    /// Fails with 42P01 if there is no such table.
    fn table(&self, request: &TableRequest) -> Result<TableSource>;

    /// The names of the folders directly within a table's folder, for `MAXDIR` and its family.
    /// Both arguments are as the user wrote them, such as `dfs.data` and `logs`.
    fn directories(&self, workspace: &str, table: Option<&str>) -> Result<Vec<String>>;
}

/// One mention of a table in `FROM`, with what is known of its use before its columns are.
pub struct TableRequest<'a> {
    pub name: &'a [Name],
    /// What the rest of the statement calls it.
    pub alias: &'a str,
    /// The arguments of `table(name(option => value, …))`, with names as written and values as text.
    /// An inline schema is not among them.
    pub options: &'a [(String, String)],
    /// The columns that the option `schema => 'inline=(…)'` declares.
    pub schema: Option<&'a [Field]>,
    pub mentions: &'a Mentions,
    /// The `LIMIT` plus the `OFFSET` of a statement that reads only this table, with no filter, order or grouping.
    pub preview: Option<u64>,
    /// Present if a `WHERE` clause may rule out whole files.
    pub file_filter: Option<&'a FileFilter<'a>>,
}

/// Takes the columns that a file's path alone decides (`dir0`, `key=value` folders, `filename`…) and a row of their
/// values for each file. Gives, for each file, whether the statement may need it. No file may hold a column of its
/// own that takes the place of one of these.
pub type FileFilter<'a> = dyn Fn(&[Field], &[Vec<Value>]) -> Vec<bool> + 'a;

/// The columns that a statement may read, of any of its tables.
#[derive(Clone, Debug, Default)]
pub struct Mentions {
    /// The statement has a `*` or the like, so it may read every column.
    pub all: bool,
    /// Every name and dotted path, as spelled, and to be matched in any case. Since a path may start with a table's
    /// name, each of its tails is here too: `t.a.b` gives `[t, a, b]`, `[a, b]` and `[b]`.
    pub paths: Vec<Vec<String>>,
}

pub enum TableSource {
    Table {
        /// Two requests get the same id only if they have the same fields and rows, which pruning may prevent.
        id: TableId,
        /// In the order of the table's fields.
        columns: Vec<TableColumn>,
    },
    /// The text of a view's query, in the `postgres` dialect.
    View(String),
}

#[derive(Clone, Debug)]
pub struct TableColumn {
    pub name: String,
    pub ty: Type,
    /// Left out of `*`, as `filename` is.
    pub hidden: bool,
}
