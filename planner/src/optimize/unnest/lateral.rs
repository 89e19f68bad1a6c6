//! Joins a plan to the rows that it depends on, after lifting what it can of that plan above the join.

use std::mem::take;

use wimble_sql::function::{Body, Call, Memo};
use wimble_sql::{Arena, Result, Type, Value};

use super::domain;
use crate::column_set::ColumnSet;
use crate::expr::{AggregateCall, ColumnId, Expr};
use crate::logical::{JoinKind, Plan, SetCall};
use crate::optimize::build::{self, and, boolean, by_existence, coalesce, filter, map, only_when};
use crate::optimize::context::Context;
use crate::optimize::facts::{conjuncts, has_exactly_one_row, inline, is_null_with, is_unit, may_fail};

/// A join in which `right` may use the columns of `left`, as a plan in which it does not.
pub fn join(kind: JoinKind, left: Plan, mut right: Plan, mut on: Vec<Expr>, context: &mut Context) -> Result<Plan> {
    let wants_existence = kind.tests_existence();
    if wants_existence {
        right = without_needless_top(right, &on);
        if on.is_empty() && right.free_columns().is_empty() && !has_exactly_one_row(&right) {
            right = Plan::Limit { input: Box::new(right), offset: 0, count: Some(1) };
        }
    }
    let may_lift = |plan: &Plan, predicates: &[Expr], outer: &ColumnSet| {
        kind == JoinKind::Inner || !domain::links_tables(plan, predicates, outer)
    };
    let mut lifted = Vec::new();
    let outer = loop {
        let free = right.free_columns();
        let outer = if free.is_empty() { free } else { free.intersection(&left.output_columns()) };
        right = match right {
            _ if outer.is_empty() => break outer,
            Plan::Sort { input, .. } => *input,
            Plan::Filter { input, predicate } if may_lift(&input, &conjuncts(predicate.clone()), &outer) => {
                on.splice(..0, conjuncts(predicate));
                *input
            }
            Plan::Map { .. } | Plan::Expand { .. } if kind == JoinKind::Inner => {
                let input = take(right.inputs_mut().remove(0));
                *right.inputs_mut()[0] = join(kind, left, input, Vec::new(), context)?;
                return Ok(filter(right, on));
            }
            Plan::Map { input, columns }
                if let Some(inlined) = on.iter().map(|condition| inline(condition, &columns)).collect() =>
            {
                on = inlined;
                if !wants_existence {
                    lifted.splice(..0, columns);
                }
                *input
            }
            _ => break outer,
        };
    };
    let always_matches = on.is_empty() && has_exactly_one_row(&right);
    if !always_matches {
        null_unless_matched(&mut right, &mut lifted, context);
    }
    let joined = match right {
        _ if outer.is_empty() => build::join(kind, left, right, on),
        Plan::Aggregate { input, keys, mut aggregates, .. }
            if keys.is_empty() && (always_matches || !matches!(kind, JoinKind::Left | JoinKind::Single)) =>
        {
            // Each outer row has exactly one row here: its group's, or the values for no rows.
            let defaults = defaults_for_no_rows(&mut aggregates, context)?;
            let joined = map(domain::join_groups(left, *input, aggregates, &outer, context)?, defaults);
            if wants_existence { by_existence(kind, joined, and(on)) } else { filter(joined, on) }
        }
        Plan::Expand { input, mut calls, ordinality: None }
            if kind == JoinKind::Left && on.is_empty() && is_unit(&input) =>
        {
            // Functions advance in step, so one that gives one row pads the others if they give none.
            let (function, args, ty) = build::resolve("generate_series", vec![build::integer(1, Type::Int4); 2])?;
            calls.push(SetCall { function, args, column: context.columns.add("once", ty) });
            Plan::Expand { input: Box::new(left), calls, ordinality: None }
        }
        _ => {
            let (mut trial, mut conditions) = (right.clone(), Vec::new());
            lift_filters(&mut trial, &outer, &mut conditions);
            if trial.free_columns().intersects(&outer) || !may_lift(&trial, &conditions, &outer) {
                domain::join(kind, left, right, on, &outer, context)?
            } else {
                build::join(kind, left, trial, [conditions, on].concat())
            }
        }
    };
    Ok(map(joined, lifted))
}

/// Drops the operators that cannot change whether a plan has a row that meets the conditions.
fn without_needless_top(plan: Plan, on: &[Expr]) -> Plan {
    match plan {
        Plan::Sort { input, .. } => without_needless_top(*input, on),
        Plan::Map { input, .. } | Plan::Limit { input, offset: 0, count: None | Some(1..) } if on.is_empty() => {
            without_needless_top(*input, on)
        }
        Plan::Aggregate { input, keys, aggregates, .. }
            if !keys.is_empty() && (aggregates.is_empty() || on.is_empty()) =>
        {
            if on.is_empty() {
                without_needless_top(*input, on)
            } else {
                map(*input, keys)
            }
        }
        _ => plan,
    }
}

/// Readies the columns of a `Map` over `right` to be computed above an outer join with it.
fn null_unless_matched(right: &mut Plan, columns: &mut [(ColumnId, Expr)], context: &mut Context) {
    let mut nulls = right.output_columns();
    let mut matched = None;
    for (column, expr) in columns {
        if !is_null_with(expr, &nulls) || may_fail(expr) {
            let matched = *matched.get_or_insert_with(|| context.compute(right, "matched", boolean(true)));
            *expr = only_when(context.expr(matched), build::take(expr));
        }
        nulls.insert(*column);
    }
}

/// Takes out the conjuncts that use `outer`, wherever they could as well be tested at the top of the plan.
fn lift_filters(plan: &mut Plan, outer: &ColumnSet, lifted: &mut Vec<Expr>) {
    let lift = |predicates: &mut Vec<Expr>, lifted: &mut Vec<Expr>| {
        lifted.extend(predicates.extract_if(.., |predicate| predicate.columns().intersects(outer)));
    };
    match plan {
        Plan::Filter { input, predicate } => {
            lift_filters(input, outer, lifted);
            let mut predicates = conjuncts(build::take(predicate));
            lift(&mut predicates, lifted);
            *plan = filter(take(input), predicates);
        }
        Plan::Join { kind: JoinKind::Inner, left, right, on } => {
            lift_filters(left, outer, lifted);
            lift_filters(right, outer, lifted);
            lift(on, lifted);
        }
        Plan::Join { kind: JoinKind::Full | JoinKind::Single, .. } => {}
        Plan::Join { left: input, .. }
        | Plan::Map { input, .. }
        | Plan::Sort { input, .. }
        | Plan::Expand { input, .. }
        | Plan::With { body: input, .. } => lift_filters(input, outer, lifted),
        _ => {}
    }
}

/// An outer join leaves NULL for a missing group, but `count` must be 0. This gives such aggregates new ids,
/// and returns the definitions of their old ones.
pub fn defaults_for_no_rows(
    aggregates: &mut [(ColumnId, AggregateCall)],
    context: &mut Context,
) -> Result<Vec<(ColumnId, Expr)>> {
    let mut defaults = Vec::new();
    for (column, call) in aggregates {
        let value = value_for_no_rows(call, context)?;
        if !value.is_null() {
            let original = std::mem::replace(column, context.twin(*column));
            defaults.push((original, coalesce(context.expr(*column), Expr::constant(value, call.ty.clone()))));
        }
    }
    Ok(defaults)
}

fn value_for_no_rows(call: &AggregateCall, context: &Context) -> Result<Value> {
    let (Body::Aggregate(start) | Body::OrderedSet(start)) = call.function.get().body else { return Ok(Value::Null) };
    let types: Vec<Type> = call.args.iter().map(|arg| arg.ty.clone()).collect();
    let (arena, memo) = (Arena::new(), Memo::default());
    let finish = Call { args: &[], types: &types, returns: &call.ty, env: context.env, arena: &arena, memo: &memo };
    Ok(start().finish(&finish)?.to_value())
}
