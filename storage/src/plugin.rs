//! What the server asks of any source of tables.

use std::sync::Arc;

use wimble_sql::{Cancel, Field, Result, Value};

use crate::files::Workspace;
use crate::formats::SkippedRow;
use crate::options::{Hints, Options};
use crate::store::File;
use crate::table::{ColumnPath, Table};

/// One schema's worth of tables. Its methods block, so call them from a thread outside rayon's pool.
pub trait Plugin: Send + Sync {
    /// The tables that have a bare name, in order. It opens none of them.
    fn tables(&self) -> Result<Vec<String>>;

    /// The table as it is now, or `None` if nothing has that name.
    fn open(&self, name: &str, request: &Request) -> Result<Option<Arc<dyn Source>>>;

    fn as_workspace(&self) -> Option<&Workspace> {
        None
    }
}

/// Says for each file whether it may have rows that the statement needs, from the columns that its path gives:
/// `dir0`…, `key=value` folders and the implicit ones. When in doubt it says true.
/// For stored columns, a file has all their least values and then all their greatest, with NULL for the unknown.
pub type FileFilter<'a> = &'a (dyn Fn(&[Field], &[Vec<Value>]) -> Vec<bool> + 'a);

/// Fails unless the user may read these files. It is asked before any cache is.
pub type Admit = Arc<dyn Fn(&[File]) -> Result<()> + Send + Sync>;

#[derive(Clone, Default)]
pub struct Request<'a> {
    pub options: Options,
    pub hints: Hints,
    /// The name was in double quotes, so it does not match in another case.
    pub exact_name: bool,
    /// Files that it rejects are not opened and add nothing to the schema. The scan must still filter rows.
    pub filter: Option<FileFilter<'a>>,
    pub cancel: Cancel,
    pub admit: Option<Admit>,
}

/// A [`Table`], with what binding and planning need to know of it.
pub trait Source: Table {
    /// How many of the first fields `*` stands for. The rest are read only by name.
    fn visible_fields(&self) -> usize;

    /// Within one process, equal versions mean the same fields and rows.
    fn version(&self) -> u64;

    /// What to tell the client of each statement that reads the table.
    fn notices(&self) -> Vec<String>;

    /// The first few malformed rows of each file that was read with the option to skip them, with the file's path.
    fn skipped_rows(&self) -> Vec<(Arc<str>, SkippedRow)> {
        Vec::new()
    }

    fn rows(&self) -> usize;

    /// `None` unless another node that opens it can prove that it has the same fields, splits and rows.
    fn sharing(&self) -> Option<&Sharing> {
        None
    }

    /// For each split, its rows and bounds on an integer column. `None` unless it is certain that there is no NULL.
    fn split_bounds(&self, _column: &ColumnPath) -> Option<Vec<(usize, [i64; 2])>> {
        None
    }

    /// It may read a few splits. A failure to do so gives poor estimates here, and an error in the scan.
    fn statistics(&self, column: &ColumnPath) -> Arc<ColumnStatistics>;
}

pub struct Sharing {
    /// Equal on two nodes only if they have the same table.
    pub identity: u64,
    /// By [`Split::id`](crate::table::Split::id). A split keeps its key while other files come and go.
    pub split_keys: Vec<u64>,
}

/// Estimates. They decide costs and never an answer.
#[derive(Clone, Debug, Default)]
pub struct ColumnStatistics {
    pub distinct: Option<f64>,
    pub null_fraction: f64,
    pub min: Option<Value>,
    pub max: Option<Value>,
    /// Whether the rows are stored in this column's order.
    pub sorted: bool,
    /// The values of the same few rows for every column of the table.
    pub sample: Option<Arc<[Value]>>,
}
