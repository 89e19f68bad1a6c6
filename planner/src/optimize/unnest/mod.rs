//! Turns subqueries and lateral joins into ordinary joins, after Neumann and Kemper's *Unnesting Arbitrary Queries*.
//!
//! The pass goes from the leaves up, so it always works on plans that hold no subquery. A column of a query
//! further out is treated as a constant until that query's turn comes.
//!
//! 1. This module takes a subquery out of its expression and makes it the right side of a lateral join.
//! 2. [`lateral`] lifts correlated filters and maps above that join, which is often enough.
//! 3. [`domain`] rewrites what is still correlated so that it runs for all outer rows at once.

mod any;
mod domain;
mod lateral;

use std::mem::take;

use wimble_sql::{Result, Type};

use super::build::{self, and, case, filter, integer, is_null, is_true, map, not, only_when};
use super::context::{Context, Shared};
use super::facts::{conjuncts, inline, matches_at_most_once, may_fail, may_overflow, order_of};
use super::simplify::simplify;
use crate::expr::{Comparison, Expr, ExprKind, SortKey};
use crate::logical::{JoinKind, Plan, Subquery, SubqueryKind};
use crate::renaming::Renaming;

/// Unnests one node, whose inputs and subqueries are already unnested.
pub fn unnest(plan: &mut Plan, context: &mut Context) -> Result<()> {
    if let Plan::Join { kind, left, right, on } = plan {
        *plan = unnest_join(*kind, take(left), take(right), take(on), context)?;
        return Ok(());
    }
    compute_values(plan, context);
    if !plan.expressions().into_iter().any(Expr::has_subquery) {
        return Ok(());
    }
    // Joins lose the order of a sorted input, so it is sorted again.
    let order = order_of(plan).to_vec();
    match plan {
        Plan::Filter { input, predicate } => *plan = unnest_filter(take(input), build::take(predicate), context)?,
        Plan::Map { input, columns } => {
            let mut input = take(&mut **input);
            for (column, mut expr) in take(columns) {
                Extractor::new(&mut input, context).extract(&mut expr, false)?;
                input = map(input, vec![(column, expr)]);
            }
            *plan = input;
        }
        _ => {
            let mut input = take(plan.inputs_mut().remove(0));
            let order = order_of(&input).to_vec();
            for expr in plan.expressions_mut() {
                Extractor::new(&mut input, context).extract(expr, false)?;
            }
            *plan.inputs_mut()[0] = sorted(input, order);
            return Ok(());
        }
    }
    *plan = sorted(take(plan), order);
    Ok(())
}

fn sorted(input: Plan, keys: Vec<SortKey>) -> Plan {
    if keys.is_empty() { input } else { Plan::Sort { input: Box::new(input), keys } }
}

/// Makes `VALUES` that use columns or subqueries a `Map` over the numbers of their rows.
fn compute_values(plan: &mut Plan, context: &mut Context) {
    let Plan::Values { columns, rows } = plan else { return };
    let is_dependent = |expr: &Expr| matches!(expr.kind, ExprKind::Column(_) | ExprKind::Subquery(_));
    if !rows.iter().flatten().any(|expr| expr.any(&is_dependent)) {
        return;
    }
    let number = context.columns.add("row", Type::Int4);
    let numbers: Vec<_> = (0..rows.len()).map(|row| integer(row as i64, Type::Int4)).collect();
    let Some((last, others)) = rows.split_last_mut() else { return };
    let definitions = columns.iter().enumerate().map(|(index, &column)| {
        let is_row = numbers.iter().map(|row| Expr::compare(Comparison::Eq, context.expr(number), row.clone()));
        let branches: Vec<_> = is_row.zip(others.iter_mut().map(|row| build::take(&mut row[index]))).collect();
        let otherwise = build::take(&mut last[index]);
        (column, if branches.is_empty() { otherwise } else { case(branches, otherwise) })
    });
    let definitions = definitions.collect();
    *plan = map(
        Plan::Values { columns: vec![number], rows: numbers.into_iter().map(|row| vec![row]).collect() },
        definitions,
    );
}

/// Tests the conjuncts that have no subquery first, as PostgreSQL does.
fn unnest_filter(input: Plan, predicate: Expr, context: &mut Context) -> Result<Plan> {
    let (nested, plain) = conjuncts(predicate).into_iter().partition::<Vec<_>, _>(Expr::has_subquery);
    let mut plan = filter(input, plain);
    for mut predicate in nested {
        Extractor::new(&mut plan, context).extract(&mut predicate, true)?;
        plan = filter(plan, vec![predicate]);
    }
    Ok(plan)
}

fn unnest_join(kind: JoinKind, mut left: Plan, mut right: Plan, on: Vec<Expr>, context: &mut Context) -> Result<Plan> {
    let (nested, mut on) = on.into_iter().flat_map(conjuncts).partition::<Vec<_>, _>(Expr::has_subquery);
    if kind == JoinKind::Inner {
        let joined = lateral::join(kind, left, right, on, context)?;
        return unnest_filter(joined, and(nested), context);
    }
    if kind == JoinKind::Full && nested.iter().any(|predicate| has_subquery_of_both(predicate, &left, &right)) {
        return full_join_in_halves(left, right, [on, nested].concat(), context);
    }
    for mut predicate in nested {
        if !predicate.columns().intersects(&right.output_columns()) {
            Extractor::new(&mut left, context).extract(&mut predicate, true)?;
        } else if kind == JoinKind::Full {
            extract_by_side(&mut predicate, &mut left, &mut right, context)?;
        } else {
            // Where the subquery makes the join lateral, the other conditions must still narrow its pairs.
            let earlier =
                if predicate.columns().intersects(&left.output_columns()) { take(&mut on) } else { Vec::new() };
            right = unnest_filter(filter(right, earlier), predicate, context)?;
            continue;
        }
        on.push(predicate);
    }
    lateral::join(kind, left, right, on, context)
}

fn has_subquery_of_both(predicate: &Expr, left: &Plan, right: &Plan) -> bool {
    let sides = [left.output_columns(), right.output_columns()];
    predicate.any(&|part| {
        matches!(part.kind, ExprKind::Subquery(_)) && sides.iter().all(|side| part.columns().intersects(side))
    })
}

/// A left join, and then the right rows that match nothing. Each side runs once.
fn full_join_in_halves(left: Plan, right: Plan, on: Vec<Expr>, context: &mut Context) -> Result<Plan> {
    let columns = left.output_columns().union(&right.output_columns());
    let sides = [left, right].map(|side| Shared::new(side, context));
    let [left, right] = sides.each_ref().map(Shared::read);
    let lone = unnest_join(JoinKind::Anti, right.clone(), left.clone(), on.clone(), context)?;
    let halves = vec![unnest_join(JoinKind::Left, left, right, on, context)?, lone];
    sides.into_iter().try_fold(context.union_padded(halves, &columns)?, |body, side| side.around(body, context))
}

/// Neither side of a full join may depend on the other, so each subquery goes to the side that it uses.
fn extract_by_side(expr: &mut Expr, left: &mut Plan, right: &mut Plan, context: &mut Context) -> Result<()> {
    let columns = expr.columns();
    if !columns.intersects(&right.output_columns()) {
        Extractor::new(left, context).extract(expr, false)
    } else if !columns.intersects(&left.output_columns()) {
        Extractor::new(right, context).extract(expr, false)
    } else {
        expr.children_mut().into_iter().try_for_each(|child| extract_by_side(child, left, right, context))
    }
}

/// Joins the subqueries of an expression to `input`, and leaves columns in their places.
struct Extractor<'a, 'c> {
    input: &'a mut Plan,
    context: &'a mut Context<'c>,
    /// What holds of a row for which the current part of the expression is evaluated at all.
    guards: Vec<Expr>,
}

impl<'a, 'c> Extractor<'a, 'c> {
    fn new(input: &'a mut Plan, context: &'a mut Context<'c>) -> Self {
        Self { input, context, guards: Vec::new() }
    }

    /// `null_is_false` says that the expression's user cannot tell the two apart.
    fn extract(&mut self, expr: &mut Expr, null_is_false: bool) -> Result<()> {
        if !expr.has_subquery() {
            return Ok(());
        }
        let depth = self.guards.len();
        let is_or = matches!(expr.kind, ExprKind::Or(_));
        match &mut expr.kind {
            ExprKind::Case(branches, otherwise) => {
                for (when, then) in branches {
                    self.extract(when, true)?;
                    self.settle(when);
                    self.guards.push(is_true(when.clone()));
                    self.extract(then, null_is_false)?;
                    self.guards.pop();
                    self.guards.push(not(is_true(when.clone())));
                }
                self.extract(otherwise, null_is_false)?;
            }
            ExprKind::Coalesce(args) => {
                for arg in args {
                    self.extract(arg, false)?;
                    self.settle(arg);
                    self.guards.push(is_null(arg.clone()));
                }
            }
            ExprKind::And(args) | ExprKind::Or(args) => {
                for arg in args {
                    self.extract(arg, null_is_false)?;
                    self.settle(arg);
                    self.guards.push(if is_or { not(is_true(arg.clone())) } else { build::is_not_false(arg.clone()) });
                }
            }
            ExprKind::Subquery(subquery) if let SubqueryKind::Let(columns) = &subquery.kind => {
                let columns = columns.clone();
                let mut value = Plan::holding(subquery.operands.pop().expect("the value comes last"));
                for (column, mut operand) in columns.iter().zip(take(&mut subquery.operands)) {
                    self.extract(&mut operand, false)?;
                    let computed = self.context.compute(self.input, "argument", guarded(&self.guards, operand));
                    Renaming::new([(*column, computed)]).apply(&mut value);
                }
                *expr = build::take(value.expressions_mut()[0]);
                self.extract(expr, null_is_false)?;
            }
            ExprKind::Subquery(subquery) => {
                let Subquery { kind, plan, operands } = &mut **subquery;
                for operand in operands.iter_mut() {
                    self.extract(operand, false)?;
                    self.settle(operand);
                }
                *expr = self.join(kind.clone(), take(plan), take(operands), null_is_false)?;
            }
            _ => expr.children_mut().into_iter().try_for_each(|child| self.extract(child, false))?,
        }
        self.guards.truncate(depth);
        Ok(())
    }

    /// Makes an expression safe to copy: a volatile one is computed once, for the rows that reach it.
    fn settle(&mut self, expr: &mut Expr) {
        if expr.is_volatile() {
            let guarded = guarded(&self.guards, build::take(expr));
            let column = self.context.compute(self.input, "value", guarded);
            *expr = self.context.expr(column);
        }
    }

    fn join(&mut self, kind: SubqueryKind, mut plan: Plan, operands: Vec<Expr>, null_is_false: bool) -> Result<Expr> {
        // The binder may have copied the subquery, as for the two comparisons of `BETWEEN`.
        let renaming = self.context.refresh(&mut plan)?;
        let guard = (!self.guards.is_empty()).then(|| and(self.guards.clone()));
        if let Some(guard) = &guard {
            self.guard_failures(&mut plan, guard);
        }
        match kind {
            SubqueryKind::Scalar(mut column) => {
                renaming.column(&mut column);
                if !plan.output_columns().contains(column) {
                    column = self.context.compute(&mut plan, "value", self.context.expr(column));
                }
                let may_repeat = !matches_at_most_once(&plan, &[]);
                let on = guard.filter(|_| may_repeat).into_iter().collect();
                *self.input = lateral::join(JoinKind::Single, take(self.input), plan, on, self.context)?;
                Ok(self.context.expr(column))
            }
            SubqueryKind::Exists => self.exists(plan, Vec::new()),
            SubqueryKind::Let(_) => unreachable!("it needs no join"),
            SubqueryKind::Any { operand_columns, mut test } => {
                renaming.expr(&mut test);
                let operands: Vec<_> = (operand_columns.into_iter().zip(operands))
                    .map(|(column, operand)| {
                        (
                            column,
                            if may_fail(&operand) || may_overflow(&operand) {
                                guarded(&self.guards, operand)
                            } else {
                                operand
                            },
                        )
                    })
                    .collect();
                let mut test = inline(&test, &operands).unwrap_or_else(|| {
                    *self.input = map(take(self.input), operands);
                    test
                });
                simplify(&mut test, self.context.env);
                if null_is_false { self.exists(plan, conjuncts(test)) } else { self.any(plan, test) }
            }
        }
    }

    fn exists(&mut self, plan: Plan, on: Vec<Expr>) -> Result<Expr> {
        let mark = self.context.columns.add("exists", Type::Bool);
        *self.input = lateral::join(JoinKind::Mark(mark), take(self.input), plan, on, self.context)?;
        Ok(self.context.expr(mark))
    }

    /// Makes whatever may fail in a subquery depend on the guard, so that it is evaluated only where that holds.
    fn guard_failures(&mut self, plan: &mut Plan, guard: &Expr) {
        let (mut reached, outer) = (None, plan.free_columns());
        let mut only_if_reached = |expr: &mut Expr| {
            let reached = *reached.get_or_insert_with(|| self.context.compute(self.input, "reached", guard.clone()));
            *expr = only_when(self.context.expr(reached), build::take(expr));
        };
        let mut protect = |expr: &mut Expr| {
            if may_fail(expr) {
                return only_if_reached(expr);
            }
            // Guarding only the outer row's arithmetic leaves an equality that can be hashed.
            let mut parts = vec![expr];
            while let Some(part) = parts.pop_if(|_| !outer.is_empty()) {
                match may_overflow(part) {
                    true if part.columns().is_subset(&outer) => only_if_reached(part),
                    true => parts.extend(part.children_mut()),
                    false => {}
                }
            }
        };
        protect_expressions(plan, &mut protect);
    }
}

fn protect_expressions(plan: &mut Plan, protect: &mut impl FnMut(&mut Expr)) {
    match plan {
        Plan::Filter { predicate, .. } => {
            let mut all = conjuncts(build::take(predicate));
            all.iter_mut().for_each(&mut *protect);
            *predicate = and(all);
        }
        Plan::Values { .. } => {}
        // This join must keep its one equality, and a right side that depends on nothing.
        Plan::Join { kind: JoinKind::In(_), left, right, on } => {
            let columns = right.output_columns();
            on.iter_mut()
                .flat_map(Expr::children_mut)
                .filter(|key| !key.columns().intersects(&columns))
                .for_each(&mut *protect);
            return protect_expressions(left, protect);
        }
        _ => plan.expressions_mut().into_iter().for_each(&mut *protect),
    }
    plan.inputs_mut().into_iter().for_each(|input| protect_expressions(input, protect));
}

fn guarded(guards: &[Expr], expr: Expr) -> Expr {
    if guards.is_empty() { expr } else { only_when(and(guards.to_vec()), expr) }
}
