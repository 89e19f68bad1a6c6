//! Turns the finished logical plan into the executor's operators.

use std::mem::take;

use wimble_sql::{Result, SqlError};

use super::build;
use super::estimate::{Estimate, Estimator};
use super::facts::{conjuncts, sides};
use crate::column_set::ColumnSet;
use crate::expr::{ColumnId, Comparison, Expr, ExprKind};
use crate::logical::{self, CteId, Plan};
use crate::physical::{Fragment, Join, JoinKey, JoinKind, JoinRange, Node, Nodes, Operator, Scan};

/// Up to this many build rows of one key, testing each costs no more than a search among them.
const UNSORTED_ROWS_MAX: f64 = 8.0;

pub fn choose(mut plan: Plan, output: Vec<ColumnId>, estimator: &mut Estimator) -> Result<Fragment> {
    Ok(Chooser { estimator, next_id: 0, children: Vec::new() }.fragment(&mut plan, output)?.0)
}

struct Chooser<'a, 'e> {
    estimator: &'a mut Estimator<'e>,
    next_id: u32,
    /// Those of the fragment that is being made.
    children: Vec<(CteId, Fragment)>,
}

impl Chooser<'_, '_> {
    fn fragment(&mut self, plan: &mut Plan, output: Vec<ColumnId>) -> Result<(Fragment, Estimate)> {
        let enclosing = take(&mut self.children);
        let (node, estimate) = self.node(take(plan))?;
        Ok((
            Fragment {
                node,
                output,
                children: std::mem::replace(&mut self.children, enclosing),
                runs_on: Nodes::Foreman,
            },
            estimate,
        ))
    }

    fn node(&mut self, mut plan: Plan) -> Result<(Node, Estimate)> {
        let (mut nodes, mut fragments, mut inputs) = (Vec::new(), Vec::new(), Vec::new());
        let is_recursive = matches!(plan, Plan::Recursive { .. });
        for (index, mut input) in plan.inputs_mut().into_iter().map(take).collect::<Vec<_>>().into_iter().enumerate() {
            if is_recursive || index == 0 && matches!(plan, Plan::With { .. }) {
                let (fragment, estimate) = self.fragment(&mut input, plan.relations()[index].columns.clone())?;
                match plan {
                    Plan::With { id, .. } => self.children.push((id, fragment)),
                    _ => fragments.push(fragment),
                }
                inputs.push(estimate);
            } else {
                let (node, estimate) = self.node(input)?;
                nodes.push(node);
                inputs.push(estimate);
            }
            self.estimator.note_inputs(&plan, &inputs);
        }
        let estimate = self.estimator.node(&plan, inputs.clone());
        let operator = match plan {
            Plan::Scan { table, name, columns } => {
                let (predicates, runtime_filters) = Default::default();
                Operator::Scan(Scan { table, name, columns, predicates, runtime_filters, pushed: None, share: None })
            }
            Plan::Values { columns, rows } => Operator::Values { columns, rows },
            Plan::Filter { predicate, .. } => self.filter(nodes.remove(0), &inputs[0], conjuncts(predicate)),
            Plan::Map { columns, .. } => map(nodes.remove(0), columns),
            Plan::Join { kind, on, .. } => {
                let (right, left) = (nodes.remove(1), nodes.remove(0));
                Operator::Join(self.join(kind, (left, &inputs[0]), (right, &inputs[1]), on)?)
            }
            Plan::Aggregate { keys, aggregates, .. } => {
                Operator::Aggregate { input: nodes.remove(0), keys, aggregates }
            }
            Plan::Window { partition, order, calls, .. } => {
                Operator::Window { input: nodes.remove(0), partition, order, calls }
            }
            Plan::Expand { calls, ordinality, .. } => Operator::Expand { input: nodes.remove(0), calls, ordinality },
            Plan::Sort { keys, .. } => Operator::Sort { input: nodes.remove(0), keys, limit: None },
            Plan::Limit { offset, count, .. } => {
                if let Some(count) = count {
                    limit_sort(&mut nodes[0], offset.saturating_add(count));
                }
                Operator::Limit { input: nodes.remove(0), offset, count }
            }
            Plan::SetOperation { inputs, columns, .. } => Operator::Union {
                inputs: nodes.into_iter().zip(inputs.into_iter().map(|input| input.columns)).collect(),
                columns,
            },
            Plan::With { .. } => return Ok((nodes.remove(0), estimate)),
            Plan::CteScan { id, columns } => Operator::CteScan { id, columns: columns.into_iter().zip(0..).collect() },
            Plan::Recursive { id, all, columns, .. } => {
                Operator::Recursive { id, start: fragments.remove(0), step: fragments.remove(0), all, columns }
            }
        };
        self.next_id += 1;
        Ok((Node { id: self.next_id, estimated_rows: estimate.size.rows, operator: Box::new(operator) }, estimate))
    }

    /// Simple tests go first, the most selective in front. The others keep their order, as one may guard the next.
    fn filter(&mut self, input: Node, estimate: &Estimate, predicates: Vec<Expr>) -> Operator {
        let mut rank =
            |predicate: &Expr| if is_simple(predicate) { self.estimator.fraction(estimate, &[predicate]) } else { 2.0 };
        let mut ranked: Vec<_> = predicates.into_iter().map(|predicate| (rank(&predicate), predicate)).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        let predicates: Vec<_> = ranked.into_iter().map(|(_, predicate)| predicate).collect();
        match *input.operator {
            Operator::Scan(mut scan) if !predicates.iter().any(Expr::is_volatile) => {
                scan.predicates.extend(predicates);
                Operator::Scan(scan)
            }
            _ => Operator::Filter { input, predicates },
        }
    }

    fn join(
        &self,
        kind: logical::JoinKind,
        left: (Node, &Estimate),
        right: (Node, &Estimate),
        on: Vec<Expr>,
    ) -> Result<Join> {
        use logical::JoinKind::*;
        let columns = [left.1.column_set(), right.1.column_set()];
        if let In(result) = kind {
            let keys = vec![in_key(on, &columns[1])?];
            return Ok(Join {
                kind: JoinKind::ProbeIn(result),
                probe: left.0,
                build: right.0,
                keys,
                range: None,
                residual: Vec::new(),
            });
        }
        let mut builds_left =
            self.estimator.link(left.1, right.1, &on).choose(kind, left.1.size, right.1.size).builds_left;
        let estimates = [left.1, right.1];
        let mut ranges = [0, 1].map(|side| {
            let keys: Vec<_> =
                on.iter().filter_map(|condition| Some(as_key(condition, &columns[side])?.build)).collect();
            let rows_for_each_key = estimates[side].size.rows / estimates[side].groups(&keys);
            best_range(&on, &columns[side])
                .filter(|_| rows_for_each_key > if keys.is_empty() { 1.0 } else { UNSORTED_ROWS_MAX })
        });
        if matches!(kind, Inner | Left | Full) && left.1.size.rows.min(right.1.size.rows) > UNSORTED_ROWS_MAX {
            // A search between two bounds beats any saving on the build.
            let [left_bounds, right_bounds] = ranges.each_ref().map(|range| range.as_ref().map_or(0, bound_count));
            if (left_bounds == 2) != (right_bounds == 2) {
                builds_left = left_bounds == 2;
            }
        }
        let kind = match (kind, builds_left) {
            (Inner, _) => JoinKind::Inner,
            (Full, _) => JoinKind::Full,
            (Single, _) => JoinKind::Single,
            (Left, false) => JoinKind::ProbeOuter,
            (Left, true) => JoinKind::BuildOuter,
            (Semi, false) => JoinKind::ProbeSemi,
            (Semi, true) => JoinKind::BuildSemi,
            (Anti, false) => JoinKind::ProbeAnti,
            (Anti, true) => JoinKind::BuildAnti,
            (Mark(mark) | In(mark), false) => JoinKind::ProbeMark(mark),
            (Mark(mark) | In(mark), true) => JoinKind::BuildMark(mark),
        };
        let built = usize::from(!builds_left);
        let (build, probe) = if builds_left { (left.0, right.0) } else { (right.0, left.0) };
        let range = ranges[built].take();
        let mut join = Join { kind, probe, build, keys: Vec::new(), range, residual: Vec::new() };
        for condition in on {
            match as_key(&condition, &columns[built]) {
                Some(key) => join.keys.push(key),
                None => join.residual.push(condition),
            }
        }
        Ok(join)
    }
}

fn map(input: Node, added: Vec<(ColumnId, Expr)>) -> Operator {
    match *input.operator {
        Operator::Map { input, columns } => Operator::Map { input, columns: [columns, added].concat() },
        _ => Operator::Map { input, columns: added },
    }
}

/// Whether a scan can test it without computing anything.
fn is_simple(predicate: &Expr) -> bool {
    !predicate.any(&|part| matches!(part.kind, ExprKind::Call(..) | ExprKind::Cast(_) | ExprKind::Field(..)))
}

fn limit_sort(node: &mut Node, rows: u64) {
    match &mut *node.operator {
        Operator::Map { input, .. } => limit_sort(input, rows),
        Operator::Sort { limit, .. } => *limit = Some(rows),
        _ => return,
    }
    node.estimated_rows = node.estimated_rows.min(rows as f64);
}

fn as_key(condition: &Expr, build_columns: &ColumnSet) -> Option<JoinKey> {
    let (comparison @ (Comparison::Eq | Comparison::Same), build, probe) = sides(condition, build_columns)? else {
        return None;
    };
    Some(JoinKey {
        probe: probe.clone(),
        build: build.clone(),
        nulls_match: comparison == Comparison::Same,
        filter: None,
    })
}

fn in_key(on: Vec<Expr>, build_columns: &ColumnSet) -> Result<JoinKey> {
    let ExprKind::Compare(_, a, b) = build::and(on).kind else { return Err(SqlError::internal("IN has lost its key")) };
    let (build, probe) = if a.columns().intersects(build_columns) { (*a, *b) } else { (*b, *a) };
    Ok(JoinKey { probe, build, nulls_match: false, filter: None })
}

/// The expression of the build side that the conditions bound best.
fn best_range(on: &[Expr], build_columns: &ColumnSet) -> Option<JoinRange> {
    let mut ranges: Vec<JoinRange> = Vec::new();
    for (comparison, build, bound) in on.iter().filter_map(|condition| sides(condition, build_columns)) {
        if !ranges.iter().any(|range| range.build == *build) {
            ranges.push(JoinRange { build: build.clone(), lower: None, upper: None });
        }
        for range in ranges.iter_mut().filter(|range| range.build == *build) {
            match comparison {
                Comparison::Greater | Comparison::GreaterOrEq => range.lower = Some(bound.clone()),
                Comparison::Less | Comparison::LessOrEq => range.upper = Some(bound.clone()),
                _ => {}
            }
        }
    }
    ranges.into_iter().filter(|range| bound_count(range) > 0).max_by_key(bound_count)
}

fn bound_count(range: &JoinRange) -> usize {
    usize::from(range.lower.is_some()) + usize::from(range.upper.is_some())
}
