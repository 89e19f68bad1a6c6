//! The plan that the binder makes and the optimizer rewrites.
//!
//! A node's output is a set of column ids. An expression may name a column of an enclosing query,
//! or of the left side of a lateral join, until unnesting removes all such references.

use serde::{Deserialize, Serialize};
use wimble_sql::function::FunctionId;

use crate::catalog::{ColumnPath, TableId};
use crate::expr::{AggregateCall, ColumnId, Columns, Expr, SortKey, WindowCall};

/// A bound query.
#[derive(Clone, Debug)]
pub struct Query {
    pub plan: Plan,
    /// The result's columns, with the names that the client sees. An id may repeat.
    pub output: Vec<(String, ColumnId)>,
    pub columns: Columns,
}

/// Names a `With` or a `Recursive` node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CteId(pub u32);

/// A plan whose rows are taken by position.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Relation {
    pub plan: Plan,
    pub columns: Vec<ColumnId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Plan {
    Scan {
        table: TableId,
        name: String,
        columns: Vec<(ColumnId, ColumnPath)>,
    },
    /// A query with no `FROM` reads one row of no columns.
    Values {
        columns: Vec<ColumnId>,
        rows: Vec<Vec<Expr>>,
    },
    Filter {
        input: Box<Plan>,
        predicate: Expr,
    },
    /// Adds columns to those of its input. An expression may use the ones before it.
    Map {
        input: Box<Plan>,
        columns: Vec<(ColumnId, Expr)>,
    },
    /// `right` may name the columns of `left`, which makes the join lateral.
    Join {
        kind: JoinKind,
        left: Box<Plan>,
        right: Box<Plan>,
        on: Vec<Expr>,
    },
    /// Gives only its keys and aggregates. With no keys and no `sets` it gives exactly one row.
    Aggregate {
        input: Box<Plan>,
        keys: Vec<(ColumnId, Expr)>,
        aggregates: Vec<(ColumnId, AggregateCall)>,
        sets: Option<GroupingSets>,
    },
    Window {
        input: Box<Plan>,
        partition: Vec<Expr>,
        order: Vec<SortKey>,
        calls: Vec<(ColumnId, WindowCall)>,
    },
    /// Repeats each input row for the values of set-returning functions, which advance in step
    /// and are padded with NULL. `ordinality` counts them from 1.
    Expand {
        input: Box<Plan>,
        calls: Vec<SetCall>,
        ordinality: Option<ColumnId>,
    },
    /// Its order lasts through the `Map`, `Filter`, `Expand` and `Limit` nodes above it.
    Sort {
        input: Box<Plan>,
        keys: Vec<SortKey>,
    },
    Limit {
        input: Box<Plan>,
        offset: u64,
        count: Option<u64>,
    },
    /// The inputs' columns already have the types of `columns`.
    SetOperation {
        operator: SetOperator,
        all: bool,
        inputs: Vec<Relation>,
        columns: Vec<ColumnId>,
    },
    /// `definition` runs at most once. The optimizer may copy it into its readers unless it is `materialized` or volatile.
    With {
        id: CteId,
        definition: Box<Relation>,
        materialized: bool,
        body: Box<Plan>,
    },
    /// Reads a `With`, or within a `Recursive` step the rows of the round before.
    CteScan {
        id: CteId,
        columns: Vec<ColumnId>,
    },
    Recursive {
        id: CteId,
        start: Box<Relation>,
        step: Box<Relation>,
        all: bool,
        columns: Vec<ColumnId>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum JoinKind {
    Inner,
    Left,
    Full,
    Semi,
    Anti,
    /// Like `Left`, but a second match is an error.
    Single,
    /// Each left row, with whether it has a match.
    Mark(ColumnId),
    /// Each left row, with the three-valued result of `IN`. Its one condition is `left key = right key`.
    In(ColumnId),
}

impl JoinKind {
    /// Whether it asks only if a left row has a match.
    pub fn tests_existence(self) -> bool {
        matches!(self, Self::Semi | Self::Anti | Self::Mark(_))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GroupingSets {
    /// Indexes into the keys. A key that a set leaves out is NULL in that set's rows.
    pub sets: Vec<Vec<usize>>,
    /// An `integer`: the index of the set that a row belongs to.
    pub set_index: ColumnId,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SetCall {
    pub function: FunctionId,
    pub args: Vec<Expr>,
    pub column: ColumnId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SetOperator {
    Union,
    Intersect,
    Except,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subquery {
    pub kind: SubqueryKind,
    pub plan: Plan,
    /// The left side of `Any`: expressions of the enclosing query.
    pub operands: Vec<Expr>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SubqueryKind {
    /// The column of the plan's only row, or NULL if it has none.
    Scalar(ColumnId),
    Exists,
    /// No query, and its plan is empty. It is the last operand, in which these columns stand for the others.
    Let(Vec<ColumnId>),
    /// The three-valued `OR` of `test` over the plan's rows. `ALL` is `NOT ANY` of the negated test.
    /// In `test`, `operand_columns` stand for the operands.
    Any {
        operand_columns: Vec<ColumnId>,
        test: Expr,
    },
}
