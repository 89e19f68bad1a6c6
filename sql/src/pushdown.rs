//! The part of a query that another database may be asked to do. It is here because both the planner, which does no
//! I/O, and the sources, which see no plan, speak of it.

use serde::{Deserialize, Serialize};

use crate::{Type, Value};

/// A top-level column's index, then the index of a field in each `Struct` below it.
type ColumnPath = Vec<u32>;

/// What a source is to send. The steps apply in the order of the fields.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// A row must pass them all.
    pub filters: Vec<Filter>,
    /// Whether the outputs are those of groups, with the plain columns among them as keys.
    pub is_grouped: bool,
    pub outputs: Vec<(Output, Type)>,
    /// It only decides which rows are within the limit.
    pub order: Vec<Order>,
    /// So many rows are enough, though more do no harm.
    pub limit: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Output {
    Column(ColumnPath),
    CountRows,
    Count(ColumnPath),
    Sum(ColumnPath),
    Min(ColumnPath),
    Max(ColumnPath),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    pub column: ColumnPath,
    pub descending: bool,
    pub nulls_first: bool,
}

/// It has no `NOT`, so a row passes or does not, and there is no third outcome. No list in it is empty.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Filter {
    Test(ColumnPath, Test),
    All(Vec<Filter>),
    Any(Vec<Filter>),
}

/// Values are of the column's type, are not NULL, and compare as [`crate::compare`] has it: text by its bytes, and NaN
/// above all numbers. NULL passes only `Null`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Test {
    In(Vec<Value>),
    NotIn(Vec<Value>),
    Below { value: Value, or_equal: bool },
    Above { value: Value, or_equal: bool },
    Null,
    NotNull,
}

/// How well a source applies a filter, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Support {
    None,
    /// It sends every row that passes, and perhaps others.
    Loose,
    Exact,
}

/// What a source can do with Wimble's meaning. These methods do no I/O.
pub trait Abilities {
    fn filter(&self, filter: &Filter) -> Support;

    /// Whether it is worth sending it the keys of a join's small side, where `filter` allows their values.
    fn looks_up(&self, column: &[u32]) -> bool;

    /// Whether it can give this for groups. A plain column is a key.
    fn groups(&self, _output: &Output) -> bool {
        false
    }

    fn orders(&self, _column: &[u32]) -> bool {
        false
    }
}

impl Output {
    pub fn column(&self) -> Option<&ColumnPath> {
        match self {
            Self::CountRows => None,
            Self::Column(path) | Self::Count(path) | Self::Sum(path) | Self::Min(path) | Self::Max(path) => Some(path),
        }
    }
}

impl Filter {
    pub fn tests(&self) -> Vec<(&ColumnPath, &Test)> {
        match self {
            Self::Test(column, test) => vec![(column, test)],
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::tests).collect(),
        }
    }

    /// For a source that joins any tests that it can apply.
    pub fn support(&self, of_test: impl Fn(&[u32], &Test) -> Support) -> Support {
        self.tests().into_iter().map(|(column, test)| of_test(column, test)).min().unwrap_or(Support::None)
    }
}

impl Test {
    pub fn values(&self) -> &[Value] {
        match self {
            Self::In(values) | Self::NotIn(values) => values,
            Self::Below { value, .. } | Self::Above { value, .. } => std::slice::from_ref(value),
            Self::Null | Self::NotNull => &[],
        }
    }
}
