//! Groups one side of a join before the join, where that leaves the join and the final grouping far fewer rows.
//!
//! The early groups keep every column that anything above them uses, so each stands for rows that would all have
//! been treated alike.

use std::mem::take;

use wimble_sql::{Result, Type};

use super::Calls;
use super::partial::{Combination, is_decomposable};
use crate::column_set::ColumnSet;
use crate::expr::{AggregateCall, ColumnId, Expr, ExprKind};
use crate::logical::{JoinKind, Plan};
use crate::optimize::build::{self, aggregate, map};
use crate::optimize::context::{Context, Renaming};
use crate::optimize::estimate::Estimator;
use crate::optimize::facts::{inline, is_null_constant, is_null_with, may_fail};

/// Below this cost, in nanoseconds, one more pipeline costs more than it can save.
const COST_MIN: f64 = 1e6;
/// Estimates are rough, so a rewrite must promise a clear gain.
const COST_RATIO_MAX: f64 = 0.85;
const GROUPS_PER_ROW_MAX: f64 = 0.5;

pub fn group_early(plan: &mut Plan, estimator: &mut Estimator, context: &mut Context) -> Result<()> {
    match plan {
        Plan::Join { kind: JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_), .. } => {
            thin_tested_side(plan, estimator, context)
        }
        _ => split_aggregate(plan, estimator, context),
    }
}

/// A join that only asks whether there is a match has no use for duplicates, so its right side may be grouped too.
fn thin_tested_side(plan: &mut Plan, estimator: &mut Estimator, context: &mut Context) -> Result<()> {
    let Plan::Join { kind, left, right, on } = plan else { return Ok(()) };
    if !matches!(**right, Plan::Join { kind: JoinKind::Inner, .. }) {
        return Ok(());
    }
    let tested: Vec<_> = build::and(on.clone()).columns().intersection(&right.output_columns()).iter().collect();
    let keys = context.twins(&tested);
    let mut grouped = aggregate((**right).clone(), context.assign(&keys, &tested), Vec::new());
    split_aggregate(&mut grouped, estimator, context)?;
    // Only an early grouping is of use, and not the final one.
    let Plan::Aggregate { input, keys, .. } = grouped else { return Ok(()) };
    let renaming = Renaming::new(tested.into_iter().zip(keys.iter().filter_map(|(_, key)| key.as_column())));
    if *input != **right {
        let mut trial = build::join(*kind, (**left).clone(), *input, on.clone());
        renaming.uses(&mut trial);
        if estimator.estimate(&trial).size.cost < estimator.estimate(plan).size.cost {
            *plan = trial;
        }
    }
    Ok(())
}

fn split_aggregate(plan: &mut Plan, estimator: &mut Estimator, context: &mut Context) -> Result<()> {
    let Some(grouping) = Grouping::new(plan) else { return Ok(()) };
    let mut places = Vec::new();
    grouping.find_places(grouping.input, &mut Vec::new(), &ColumnSet::default(), &mut places);
    if places.is_empty() {
        return Ok(());
    }
    let mut cost_max = estimator.estimate(plan).size.cost * COST_RATIO_MAX;
    if cost_max < COST_MIN {
        return Ok(());
    }
    let mut best = None;
    for place in &places {
        if let Some(trial) = grouping.split_at(place, estimator, context)? {
            let cost = estimator.estimate(&trial).size.cost;
            if cost < cost_max {
                (cost_max, best) = (cost, Some(trial));
            }
        }
    }
    if let Some(best) = best {
        *plan = best;
    }
    Ok(())
}

/// An `Aggregate` in terms of the columns of the joins below it.
pub struct Grouping<'a> {
    pub input: &'a Plan,
    pub keys: Vec<(ColumnId, Expr)>,
    pub calls: Calls,
    /// The columns of the calls that must see every row.
    arguments: ColumnSet,
}

/// A side of a join that has all the arguments.
struct Place<'a> {
    plan: &'a Plan,
    /// Which input to take at each step down to it.
    path: Vec<usize>,
    /// What the joins and filters on the way use.
    tested: ColumnSet,
}

impl<'a> Grouping<'a> {
    pub fn new(plan: &'a Plan) -> Option<Self> {
        let Plan::Aggregate { input, keys, aggregates, .. } = plan else { return None };
        let (mut input, mut keys, mut calls) = (&**input, keys.clone(), aggregates.clone());
        while let Plan::Map { input: below, columns } = input {
            let arguments = calls.iter_mut().flat_map(|(_, call)| call.expressions_mut());
            for expr in keys.iter_mut().map(|(_, key)| key).chain(arguments) {
                *expr = inline(expr, columns)?;
            }
            input = below;
        }
        let mut arguments = ColumnSet::default();
        for (_, call) in &mut calls {
            if !is_decomposable(call) || call.expressions().any(may_fail) {
                return None;
            }
            condition_to_filter(call);
            if !ignores_duplicates(call) {
                call.args.iter().for_each(|arg| arg.add_columns(&mut arguments));
            }
        }
        (!keys.iter().any(|(_, key)| key.is_volatile())).then_some(Self { input, keys, calls, arguments })
    }

    fn find_places(&self, plan: &'a Plan, path: &mut Vec<usize>, tested: &ColumnSet, places: &mut Vec<Place<'a>>) {
        let sides = match plan {
            _ if plan.expressions().into_iter().any(Expr::is_volatile) => 0,
            Plan::Join { kind: JoinKind::Full | JoinKind::Single, .. } => 0,
            Plan::Join { kind: JoinKind::Inner, .. } => 2,
            Plan::Join { kind: JoinKind::Left, right, .. } => {
                1 + usize::from(self.ignores_nulls(&right.output_columns()))
            }
            Plan::Join { .. } | Plan::Filter { .. } => 1,
            _ => 0,
        };
        let mut tested = tested.clone();
        plan.expressions().into_iter().for_each(|expr| expr.add_columns(&mut tested));
        for (index, side) in plan.inputs().into_iter().enumerate().take(sides) {
            if self.arguments.is_subset(&side.output_columns()) {
                path.push(index);
                if matches!(plan, Plan::Join { .. }) {
                    places.push(Place { plan: side, path: path.clone(), tested: tested.clone() });
                }
                self.find_places(side, path, &tested, places);
                path.pop();
            }
        }
    }

    /// Whether every call skips the rows that an outer join fills with NULLs for these columns.
    pub fn ignores_nulls(&self, columns: &ColumnSet) -> bool {
        self.calls.iter().all(|(_, call)| call.args.first().is_some_and(|arg| is_null_with(arg, columns)))
    }

    /// The plan that groups first at this place, unless that would hardly shrink it.
    fn split_at(&self, place: &Place, estimator: &mut Estimator, context: &mut Context) -> Result<Option<Plan>> {
        let available = place.plan.output_columns();
        let is_early = |expr: &Expr| expr.columns().is_subset(&available);
        let (early_calls, late_calls): (Calls, Calls) =
            self.calls.iter().cloned().partition(|(_, call)| call.args.iter().all(is_early));
        let late_filters =
            early_calls.iter().filter_map(|(_, call)| call.filter.as_ref()).filter(|filter| !is_early(filter));
        let late = late_filters.chain(late_calls.iter().flat_map(|(_, call)| call.expressions()));
        let mut kept = place.tested.clone();
        self.keys.iter().map(|(_, key)| key).chain(late).for_each(|expr| expr.add_columns(&mut kept));
        let kept: Vec<_> = kept.intersection(&available).iter().collect();
        let kept_exprs: Vec<_> = kept.iter().map(|&column| context.expr(column)).collect();

        // Equal values of other types may differ in ways that something above could see.
        let is_plain = |key: &Expr| key.ty.compares_as_held() || matches!(key.ty, Type::Char(Some(_)));
        let estimate = estimator.estimate(place.plan);
        if kept.is_empty()
            || !kept_exprs.iter().all(is_plain)
            || estimate.groups(&kept_exprs) > estimate.size.rows * GROUPS_PER_ROW_MAX
        {
            return Ok(None);
        }

        let mut partials = Calls::new();
        let mut combination = Combination { calls: late_calls, results: Vec::new() };
        for (column, call) in &early_calls {
            let mut early = call.clone();
            let late_filter = early.filter.take_if(|filter| !is_early(filter));
            let partial = partials.iter().find(|(_, known)| *known == early).map(|(partial, _)| *partial);
            let partial = partial.unwrap_or_else(|| {
                partials.push((context.twin(*column), early));
                partials[partials.len() - 1].0
            });
            combination.add(*column, call, partial, context)?.filter = late_filter;
        }
        let early_keys = context.twins(&kept);
        let renaming = Renaming::new(kept.into_iter().zip(early_keys.iter().copied()));
        let mut plan = aggregate(self.input.clone(), self.keys.clone(), combination.calls);
        let mut node = &mut plan;
        for &index in [0].iter().chain(&place.path) {
            renaming.uses(node);
            node = node.inputs_mut().swap_remove(index);
        }
        *node = aggregate(take(node), early_keys.into_iter().zip(kept_exprs).collect(), partials);
        Ok(Some(map(plan, combination.results)))
    }
}

fn ignores_duplicates(call: &AggregateCall) -> bool {
    matches!(call.function.get().name, "min" | "max")
}

/// `sum(CASE WHEN c THEN x END)` is `sum(x) FILTER (WHERE c)`, whose `x` and `c` may come from different sides.
fn condition_to_filter(call: &mut AggregateCall) {
    if let ([Expr { kind: ExprKind::Case(branches, otherwise), ty }], None) = (&mut call.args[..], &call.filter)
        && let ([(when, then)], true) = (&mut branches[..], is_null_constant(otherwise))
    {
        call.filter = Some(build::take(when));
        call.args = vec![build::cast(build::take(then), ty.clone())];
    }
}
