//! Gives each call of users' code a column of its own, which the executor fills a batch at a time.
//!
//! The column's definition is the call, or `CASE WHEN reached THEN call END` if the expression that held it would skip
//! it for some rows. A call that stays where it is, as in a join's residual condition, is made a row at a time.

use std::mem::take;

use super::build::{self, and, filter, is_not_false, is_null, is_true, map, not, only_when};
use super::context::Context;
use super::facts::{conjuncts, sides};
use crate::expr::{ColumnId, Comparison, Expr, ExprKind};
use crate::logical::Plan;

pub fn lift_calls(plan: &mut Plan, context: &mut Context) {
    if !plan.expressions().into_iter().any(Expr::has_external_call) {
        return;
    }
    match plan {
        // Each conjunct spares those after it some rows.
        Plan::Filter { input, predicate } => {
            let (costly, cheap) = conjuncts(build::take(predicate)).into_iter().partition(Expr::has_external_call);
            *plan = Vec::into_iter(costly).fold(filter(take(input), cheap), |mut input, mut predicate| {
                Lifter::new(&mut input, context).lift(&mut predicate);
                filter(input, vec![predicate])
            });
        }
        Plan::Map { input, columns } => {
            let mut lifter = Lifter::new(input, context);
            for (column, mut expr) in take(columns) {
                lifter.lift(&mut expr);
                *lifter.input = map(take(lifter.input), vec![(column, expr)]);
            }
            *plan = take(input);
        }
        Plan::Join { left, right, on, .. } => {
            let left_columns = left.output_columns();
            let is_key = |condition: &&mut Expr| matches!(sides(condition, &left_columns), Some((Comparison::Eq, ..)));
            for key in on.iter_mut().filter(is_key).flat_map(Expr::children_mut) {
                let input = if key.columns().is_subset(&left_columns) { &mut *left } else { &mut *right };
                Lifter::new(input, context).lift(key);
            }
        }
        Plan::Aggregate { input, keys, aggregates, .. } => {
            let mut lifter = Lifter::new(input, context);
            keys.iter_mut().for_each(|(_, key)| lifter.lift(key));
            for (_, call) in aggregates {
                call.filter.iter_mut().for_each(|filter| lifter.lift(filter));
                lifter.guards.extend(call.filter.clone().map(is_true));
                call.expressions_mut().for_each(|expr| lifter.lift(expr));
                lifter.guards.clear();
            }
        }
        Plan::Sort { input, keys } => {
            let mut lifter = Lifter::new(input, context);
            keys.iter_mut().for_each(|key| lifter.lift(&mut key.expr));
        }
        Plan::Window { input, partition, order, calls } => {
            let mut lifter = Lifter::new(input, context);
            let unfiltered =
                calls.iter_mut().filter(|(_, call)| call.filter.is_none()).flat_map(|(_, call)| &mut call.args);
            let keys = partition.iter_mut().chain(order.iter_mut().map(|key| &mut key.expr));
            keys.chain(unfiltered).for_each(|expr| lifter.lift(expr));
        }
        Plan::Expand { input, calls, .. } => {
            let mut lifter = Lifter::new(input, context);
            calls.iter_mut().flat_map(|call| &mut call.args).for_each(|arg| lifter.lift(arg));
        }
        _ => {}
    }
}

struct Lifter<'a, 'c> {
    input: &'a mut Plan,
    context: &'a mut Context<'c>,
    /// What holds of a row for which the current part of the expression is evaluated at all.
    guards: Vec<Expr>,
    lifted: Vec<(Expr, ColumnId)>,
}

impl<'a, 'c> Lifter<'a, 'c> {
    fn new(input: &'a mut Plan, context: &'a mut Context<'c>) -> Self {
        Self { input, context, guards: Vec::new(), lifted: Vec::new() }
    }

    fn lift(&mut self, expr: &mut Expr) {
        // A volatile guard cannot be copied.
        if !expr.has_external_call() || self.guards.iter().any(Expr::is_volatile) {
            return;
        }
        let (depth, is_or) = (self.guards.len(), matches!(expr.kind, ExprKind::Or(_)));
        let mut step = |part: &mut Expr, guard_of_rest: &dyn Fn(Expr) -> Expr| {
            self.lift(part);
            self.guards.push(guard_of_rest(part.clone()));
        };
        match &mut expr.kind {
            ExprKind::Coalesce(args) => args.iter_mut().for_each(|arg| step(arg, &is_null)),
            ExprKind::And(args) | ExprKind::Or(args) => args
                .iter_mut()
                .for_each(|arg| step(arg, &|arg| if is_or { not(is_true(arg)) } else { is_not_false(arg) })),
            ExprKind::Case(branches, otherwise) => {
                for (when, then) in branches {
                    self.lift(when);
                    self.guards.push(is_true(when.clone()));
                    self.lift(then);
                    let holds = self.guards.pop().expect("it was just pushed");
                    self.guards.push(not(holds));
                }
                self.lift(otherwise);
            }
            _ => expr.children_mut().into_iter().for_each(|child| self.lift(child)),
        }
        self.guards.truncate(depth);
        if expr.is_external_call() {
            let column = self.column_for(build::take(expr));
            *expr = self.context.expr(column);
        }
    }

    fn column_for(&mut self, call: Expr) -> ColumnId {
        let definition =
            if self.guards.is_empty() { call.clone() } else { only_when(and(self.guards.clone()), call.clone()) };
        let known =
            self.lifted.iter().find(|(known, _)| !call.is_volatile() && (*known == call || *known == definition));
        known.map(|(_, column)| *column).unwrap_or_else(|| {
            let column = self.context.compute(self.input, "result", definition.clone());
            self.lifted.push((definition, column));
            column
        })
    }
}

impl Expr {
    pub fn is_external_call(&self) -> bool {
        matches!(&self.kind, ExprKind::Call(function, _) if function.get().is_external())
    }

    /// Such an expression is never tried on values that no row may have, and only where it must be a row at a time.
    pub fn has_external_call(&self) -> bool {
        self.any(&Self::is_external_call)
    }
}
