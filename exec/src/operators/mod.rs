//! Each operator as a generator of IR.
//!
//! [`open`] gives the pipelines that produce a node's rows, not yet run and with no sink. An operator that streams adds
//! its code to its input's pipelines. One that must see all its input ends them with a sink, runs them, and starts a
//! new pipeline on what they stored. There are several pipelines where rows come from several places, as in a union.

mod aggregate;
mod aggregate_states;
mod exchange;
mod expand;
mod external;
mod join_build;
mod join_keys;
mod join_probe;
mod partition;
mod relation;
mod remote;
mod scan;
mod scan_tests;
mod sort;
mod window;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use exchange::{Received, WINDOW_BYTES, send};
pub use relation::stream_fragment;
use wimble_planner::expr::{ColumnId, Expr, ExprKind};
use wimble_planner::physical::{Node, Operator};
use wimble_sql::{Result, Value};

use crate::codegen::Pipeline;
use crate::run::Run;

/// How the rows of a node will be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// All of them, before anything comes out.
    Whole,
    /// By a client, who should get the first ones soon.
    AsItComes,
    /// Perhaps only the first few.
    UpToLimit,
}

/// What the operators above want of a node. It may name columns that the node does not have.
#[derive(Clone)]
struct Demand {
    columns: BTreeSet<ColumnId>,
    /// Those that an aggregation's keys are made from, which are best given as dictionary codes.
    group_keys: BTreeSet<ColumnId>,
    /// Integer columns whose larger values a filter right above their window drops.
    at_most: Vec<(ColumnId, i64)>,
    reading: Reading,
}

impl Demand {
    fn new(columns: impl IntoIterator<Item = ColumnId>, reading: Reading) -> Self {
        Self { columns: columns.into_iter().collect(), group_keys: BTreeSet::new(), at_most: Vec::new(), reading }
    }

    fn whole(&self) -> Self {
        Self { reading: Reading::Whole, ..self.clone() }
    }

    fn and<'a>(mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Self {
        exprs.into_iter().for_each(|expr| expr.walk(&mut |part| self.columns.extend(part.as_column())));
        self
    }

    /// The columns that are wanted of this node itself.
    fn of(&self, node: &Node) -> Vec<ColumnId> {
        node.columns().into_iter().filter(|column| self.columns.contains(column)).collect()
    }
}

/// There is at least one pipeline. They must run in order.
fn open(run: &Arc<Run>, node: &Node, demand: &Demand) -> Result<Vec<Pipeline>> {
    run.as_operator(node.id, || open_operator(run, node, demand))
}

fn open_operator(run: &Arc<Run>, node: &Node, demand: &Demand) -> Result<Vec<Pipeline>> {
    run.checkpoint()?;
    let mut pipelines = match &*node.operator {
        Operator::Scan(scan) => vec![scan::open(run, scan, node.estimated_rows, demand)?],
        Operator::Values { columns, rows } => vec![relation::open_values(run, columns, rows)?],
        Operator::Filter { input, predicates } => {
            let mut below = demand.clone().and(predicates);
            if let Operator::Window { calls, .. } = &*input.operator {
                let bounds = predicates.iter().filter_map(scan_tests::upper_bound);
                below.at_most =
                    bounds.filter(|(bounded, _)| calls.iter().any(|(column, _)| column == bounded)).collect();
            }
            let mut pipelines = open(run, input, &below)?;
            pipelines.iter_mut().try_for_each(|p| filter(p, predicates.iter()))?;
            pipelines
        }
        Operator::Map { input, columns } => open_map(run, input, columns, demand)?,
        Operator::Join(join) => join_probe::open(run, node, join, demand)?,
        Operator::Aggregate { input, keys, aggregates } => {
            vec![aggregate::open(run, input, keys, aggregates, node.estimated_rows, demand)?]
        }
        Operator::Window { input, partition, order, calls } => {
            vec![window::open(run, input, partition, order, calls, demand)?]
        }
        Operator::Expand { input, calls, ordinality } => expand::open(run, input, calls, *ordinality, demand)?,
        Operator::Sort { input, keys, limit } => vec![sort::open(run, input, keys, *limit, demand)?],
        Operator::Limit { .. } => vec![relation::open_limit(run, node, demand)?],
        Operator::Union { inputs, columns } => open_union(run, inputs, columns, demand)?,
        Operator::CteScan { id, columns } => vec![relation::open_cte(run, *id, columns)?],
        Operator::Recursive { id, start, step, all, columns } => {
            vec![relation::open_recursive(run, *id, start, step, *all, columns)?]
        }
        Operator::Exchange(exchange) => vec![exchange::open(run, node.id, exchange, demand)?],
    };
    for p in &mut pipelines {
        p.estimated_rows = node.estimated_rows.min(p.rows_max as f64);
        p.end_operator(node.id);
    }
    Ok(pipelines)
}

/// Tests predicates with no branch and ends the stage, so that what follows sees only the rows that pass.
/// The stage also ends before a predicate that calls a function, to spare it the rows that are already out.
fn filter<'a>(p: &mut Pipeline, predicates: impl Iterator<Item = &'a Expr>) -> Result<()> {
    let has_call = |predicate: &Expr| {
        let mut found = false;
        predicate.walk(&mut |part| found |= matches!(part.kind, ExprKind::Call(..)));
        found
    };
    for together in predicates.collect::<Vec<_>>().chunk_by(|_, next| !has_call(next)) {
        let passes = p.test_all(together.iter().copied())?;
        p.drop_unless(passes);
    }
    Ok(())
}

fn open_map(run: &Arc<Run>, input: &Node, columns: &[(ColumnId, Expr)], demand: &Demand) -> Result<Vec<Pipeline>> {
    let (mut below, mut wanted) = (demand.clone(), Vec::new());
    for (column, expr) in columns.iter().rev() {
        if below.columns.contains(column) {
            below = below.and([expr]);
            if below.group_keys.contains(column) {
                below.group_keys.extend(expr.columns().iter());
            }
            wanted.push((*column, expr));
        }
    }
    let mut pipelines = open(run, input, &below)?;
    for p in &mut pipelines {
        for &(column, expr) in wanted.iter().rev() {
            if let Some((call, guard)) = external::lifted(expr) {
                external::bind(p, column, call, guard)?;
            } else if expr.is_volatile() {
                let val = p.eval(expr)?;
                p.bind(column, move |p| Ok(p.fetch(&val)));
            } else {
                bind_expr(p, column, expr.clone());
            }
        }
    }
    Ok(pipelines)
}

fn open_union(
    run: &Arc<Run>,
    inputs: &[(Node, Vec<ColumnId>)],
    columns: &[ColumnId],
    demand: &Demand,
) -> Result<Vec<Pipeline>> {
    let mut all = Vec::new();
    for (input, own) in inputs {
        let wanted: Vec<_> = columns.iter().zip(own).filter(|(column, _)| demand.columns.contains(column)).collect();
        for mut p in open(run, input, &Demand::new(wanted.iter().map(|(_, own)| **own), demand.reading))? {
            for &(&column, &own) in wanted.iter().filter(|(column, own)| column != own) {
                bind_expr(&mut p, column, run.plan.columns.expr(own));
            }
            all.push(p);
        }
    }
    Ok(all)
}

fn bind_expr(p: &mut Pipeline, column: ColumnId, expr: Expr) {
    p.bind(column, move |p| p.eval(&expr));
}

fn bind_nulls(p: &mut Pipeline, columns: impl IntoIterator<Item = ColumnId>) {
    for column in columns {
        bind_expr(p, column, Expr::constant(Value::Null, p.run.plan.columns.ty(column).clone()));
    }
}

fn rows_max(pipelines: &[Pipeline]) -> u64 {
    pipelines.iter().fold(0, |total, p| p.rows_max.saturating_add(total))
}
