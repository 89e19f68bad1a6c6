//! The plan that the executor runs. It has no subqueries and no outer references, and it serializes.
//!
//! An operator passes on every column that it or its inputs define, unless it says otherwise.
//! A value is computed or loaded only where something uses it, so there is no projection.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wimble_sql::Value;
use wimble_sql::pushdown::{Filter, Order, Output};

use crate::catalog::{ColumnPath, TableId};
use crate::expr::{AggregateCall, ColumnId, Columns, Expr, SortKey, WindowCall};
use crate::logical::{CteId, SetCall};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PhysicalPlan {
    pub root: Fragment,
    pub columns: Columns,
}

impl PhysicalPlan {
    /// The result, if it is one row that was wholly folded and so needs no running.
    pub fn constant_row(&self) -> Option<Vec<Value>> {
        let Operator::Map { input, columns } = &*self.root.node.operator else { return None };
        let Operator::Values { rows, .. } = &*input.operator else { return None };
        let is_direct =
            matches!(&rows[..], [row] if row.is_empty()) && columns.iter().map(|(id, _)| id).eq(&self.root.output);
        is_direct.then(|| columns.iter().map(|(_, expr)| expr.as_constant().cloned()).collect())?
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A tree of operators whose rows are taken by position.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fragment {
    pub node: Node,
    pub output: Vec<ColumnId>,
    /// Fragments that this one reads through `CteScan`. Each runs once, when it is first read.
    /// A child may read the children before it, and those of any fragment above.
    pub children: Vec<(CteId, Fragment)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub runs_on: Nodes,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Node {
    /// Unique within the plan. `EXPLAIN ANALYZE` reports by it.
    pub id: u32,
    pub estimated_rows: f64,
    pub operator: Box<Operator>,
}

/// Names the set of keys that a join found on its build side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FilterId(pub u32);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Operator {
    Scan(Scan),
    Values {
        columns: Vec<ColumnId>,
        rows: Vec<Vec<Expr>>,
    },
    /// Keeps the rows for which every predicate is true, testing them in order.
    Filter {
        input: Node,
        predicates: Vec<Expr>,
    },
    /// An expression may use the ones before it.
    Map {
        input: Node,
        columns: Vec<(ColumnId, Expr)>,
    },
    Join(Join),
    /// Gives only its keys and aggregates. With no keys it gives exactly one row.
    Aggregate {
        input: Node,
        keys: Vec<(ColumnId, Expr)>,
        aggregates: Vec<(ColumnId, AggregateCall)>,
    },
    /// Gives its rows sorted by `partition` and `order`.
    Window {
        input: Node,
        partition: Vec<Expr>,
        order: Vec<SortKey>,
        calls: Vec<(ColumnId, WindowCall)>,
    },
    Expand {
        input: Node,
        calls: Vec<SetCall>,
        ordinality: Option<ColumnId>,
    },
    /// With a `limit`, only that many of the first rows are kept.
    Sort {
        input: Node,
        keys: Vec<SortKey>,
        limit: Option<u64>,
    },
    Limit {
        input: Node,
        offset: u64,
        count: Option<u64>,
    },
    /// `UNION ALL`. Each input lists its columns in the order of `columns`.
    Union {
        inputs: Vec<(Node, Vec<ColumnId>)>,
        columns: Vec<ColumnId>,
    },
    /// Each column comes with its position in the fragment's output.
    CteScan {
        id: CteId,
        columns: Vec<(ColumnId, usize)>,
    },
    /// Runs `step`, and its children, again and again on the rows of the round before.
    Recursive {
        id: CteId,
        start: Fragment,
        step: Fragment,
        all: bool,
        columns: Vec<ColumnId>,
    },
    Exchange(Exchange),
}

/// Moves rows between the nodes of a cluster. What is below it, down to the next ones, is a major fragment, and each
/// sender's run of that is a minor fragment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exchange {
    pub input: Node,
    /// It gives only these.
    pub columns: Vec<ColumnId>,
    pub senders: Nodes,
    pub receivers: Nodes,
    pub route: Route,
    /// The filters that each receiver has its own of. The senders' scans keep what any of those would.
    pub filters: Vec<FilterId>,
}

/// The nodes of a query are numbered from its foreman, which took it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Nodes {
    #[default]
    Foreman,
    All,
}

impl Nodes {
    pub fn count(self, all: usize) -> usize {
        if self == Self::All { all } else { 1 }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Route {
    /// To the foreman.
    Gather,
    /// Likewise, keeping the order that each sender's rows have. The keys are among the columns.
    Merge {
        keys: Vec<SortKey>,
        limit: Option<u64>,
    },
    Broadcast,
    /// Rows with equal keys go to one node, unless they are `hot`.
    Partition {
        keys: Vec<Expr>,
        by: Partitioning,
        hot: Option<Hot>,
    },
}

impl Route {
    pub fn expressions(&self) -> Vec<&Expr> {
        match self {
            Self::Gather | Self::Broadcast => Vec::new(),
            Self::Merge { keys, .. } => keys.iter().map(|key| &key.expr).collect(),
            Self::Partition { keys, hot, .. } => {
                keys.iter().chain(hot.iter().map(|(Hot::Stays(test) | Hot::GoesEverywhere(test))| test)).collect()
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Partitioning {
    Hash,
    /// Of one integer key. Each node but the first starts at one of these values, and the first has the NULLs.
    Range(Arc<[i64]>),
}

/// Tests for the keys that are so common that one node would be left with most of a join.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Hot {
    Stays(Expr),
    GoesEverywhere(Expr),
}

/// The rows that a node reads of a table that all have.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Share {
    /// The splits that the foreman has dealt it.
    Splits,
    /// As by [`Partitioning::Range`], of a column that has no NULL.
    Range(ColumnId, Arc<[i64]>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scan {
    pub table: TableId,
    pub name: String,
    pub columns: Vec<(ColumnId, ColumnPath)>,
    /// Tested in order, after the simple ones that cannot fail.
    pub predicates: Vec<Expr>,
    /// Rows whose column is not among a join's keys may be dropped. The scan may also ignore a filter.
    #[serde(default, skip_serializing_if = "is_default")]
    pub runtime_filters: Vec<(FilterId, ColumnId)>,
    /// With none, it reads all rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub share: Option<Share>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pushed: Option<Box<Pushed>>,
}

/// What the database behind a scan does before the scan's own predicates. Expressions in it are only for `EXPLAIN`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Pushed {
    /// One that the source applies loosely is among the scan's predicates too.
    pub filters: Vec<(Expr, Filter)>,
    /// The columns of runtime filters whose keys are sent, if they turn out to be few.
    pub keys: Vec<(ColumnId, ColumnPath)>,
    /// Present if the scan's columns are keys and aggregates.
    pub grouped: Option<Vec<(ColumnId, Output)>>,
    pub order: Vec<(SortKey, Order)>,
    pub limit: Option<u64>,
}

/// The build side runs to its end before anything on the probe side starts.
/// With no keys and no range, every pair of rows is tested.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Join {
    pub kind: JoinKind,
    pub probe: Node,
    pub build: Node,
    pub keys: Vec<JoinKey>,
    pub range: Option<JoinRange>,
    /// What else a pair must satisfy to match.
    pub residual: Vec<Expr>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JoinKey {
    pub probe: Expr,
    pub build: Expr,
    pub nulls_match: bool,
    /// Publishes this key's build values to scans on the probe side.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filter: Option<FilterId>,
}

/// Sorts the build side so that a probe row visits only `lower <= build <= upper`.
/// It narrows the search and no more: the exact conditions are also in the residual.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JoinRange {
    pub build: Expr,
    pub lower: Option<Expr>,
    pub upper: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JoinKind {
    Inner,
    /// Also gives the probe rows that have no match.
    ProbeOuter,
    /// Also gives the build rows that have no match.
    BuildOuter,
    Full,
    /// `ProbeOuter`, where a second match is an error.
    Single,
    ProbeSemi,
    ProbeAnti,
    BuildSemi,
    BuildAnti,
    /// Each probe row, with whether it has a match.
    ProbeMark(ColumnId),
    BuildMark(ColumnId),
    /// Each probe row, with the three-valued result of `probe key IN (build keys)`. It has one key and no residual.
    ProbeIn(ColumnId),
}

macro_rules! inputs {
    ($name:ident, $iter:ident, $($mut:tt)?) => {
        /// The nodes directly below this one in its fragment. A join's probe side comes first.
        pub fn $name(&$($mut)? self) -> Vec<&$($mut)? Node> {
            match &$($mut)? *self.operator {
                Operator::Scan(_) | Operator::Values { .. } | Operator::CteScan { .. } | Operator::Recursive { .. } => Vec::new(),
                Operator::Filter { input, .. }
                | Operator::Map { input, .. }
                | Operator::Aggregate { input, .. }
                | Operator::Window { input, .. }
                | Operator::Expand { input, .. }
                | Operator::Sort { input, .. }
                | Operator::Limit { input, .. }
                | Operator::Exchange(Exchange { input, .. }) => vec![input],
                Operator::Join(Join { probe, build, .. }) => vec![probe, build],
                Operator::Union { inputs, .. } => inputs.$iter().map(|(input, _)| input).collect(),
            }
        }
    };
}

impl Node {
    inputs!(inputs, iter,);
    inputs!(inputs_mut, iter_mut, mut);

    /// The columns of the rows that it gives.
    pub fn columns(&self) -> Vec<ColumnId> {
        fn ids<T>(columns: &[(ColumnId, T)]) -> Vec<ColumnId> {
            columns.iter().map(|(column, _)| *column).collect()
        }
        match &*self.operator {
            Operator::Scan(scan) => ids(&scan.columns),
            Operator::CteScan { columns, .. } => ids(columns),
            Operator::Exchange(Exchange { columns, .. })
            | Operator::Values { columns, .. }
            | Operator::Union { columns, .. }
            | Operator::Recursive { columns, .. } => columns.clone(),
            Operator::Filter { input, .. } | Operator::Sort { input, .. } | Operator::Limit { input, .. } => {
                input.columns()
            }
            Operator::Map { input, columns } => [input.columns(), ids(columns)].concat(),
            Operator::Window { input, calls, .. } => [input.columns(), ids(calls)].concat(),
            Operator::Aggregate { keys, aggregates, .. } => [ids(keys), ids(aggregates)].concat(),
            Operator::Expand { input, calls, ordinality } => {
                input.columns().into_iter().chain(calls.iter().map(|call| call.column)).chain(*ordinality).collect()
            }
            Operator::Join(join) => match join.kind {
                JoinKind::ProbeSemi | JoinKind::ProbeAnti => join.probe.columns(),
                JoinKind::BuildSemi | JoinKind::BuildAnti => join.build.columns(),
                JoinKind::ProbeMark(mark) | JoinKind::ProbeIn(mark) => [join.probe.columns(), vec![mark]].concat(),
                JoinKind::BuildMark(mark) => [join.build.columns(), vec![mark]].concat(),
                _ => [join.probe.columns(), join.build.columns()].concat(),
            },
        }
    }

    /// Its own expressions.
    pub fn expressions(&self) -> Vec<&Expr> {
        fn keys_of(keys: &[SortKey]) -> impl Iterator<Item = &Expr> {
            keys.iter().map(|key| &key.expr)
        }
        match &*self.operator {
            Operator::Scan(Scan { predicates, .. }) | Operator::Filter { predicates, .. } => {
                predicates.iter().collect()
            }
            Operator::Values { rows, .. } => rows.iter().flatten().collect(),
            Operator::Map { columns, .. } => columns.iter().map(|(_, expr)| expr).collect(),
            Operator::Join(Join { keys, range, residual, .. }) => {
                let bounds =
                    range.iter().flat_map(|range| range.lower.iter().chain(&range.upper).chain([&range.build]));
                keys.iter().flat_map(|key| [&key.probe, &key.build]).chain(bounds).chain(residual).collect()
            }
            Operator::Aggregate { keys, aggregates, .. } => keys
                .iter()
                .map(|(_, key)| key)
                .chain(aggregates.iter().flat_map(|(_, call)| call.expressions()))
                .collect(),
            Operator::Window { partition, order, calls, .. } => partition
                .iter()
                .chain(keys_of(order))
                .chain(calls.iter().flat_map(|(_, call)| call.expressions()))
                .collect(),
            Operator::Expand { calls, .. } => calls.iter().flat_map(|call| &call.args).collect(),
            Operator::Sort { keys, .. } => keys_of(keys).collect(),
            Operator::Exchange(exchange) => exchange.route.expressions(),
            Operator::Limit { .. } | Operator::Union { .. } | Operator::CteScan { .. } | Operator::Recursive { .. } => {
                Vec::new()
            }
        }
    }

    /// Calls `visit` on this node and on all below it, those of a recursion too, parents first.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Node)) {
        visit(self);
        self.inputs().into_iter().for_each(|input| input.walk(visit));
        if let Operator::Recursive { start, step, .. } = &*self.operator {
            [start, step].into_iter().for_each(|fragment| fragment.walk(visit));
        }
    }

    pub fn any(&self, test: impl Fn(&Node) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |node| found = found || test(node));
        found
    }
}

impl Fragment {
    /// Calls `visit` on each node of it and of its children.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Node)) {
        self.node.walk(visit);
        self.children.iter().for_each(|(_, child)| child.walk(visit));
    }
}
