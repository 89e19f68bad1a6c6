//! Moves each predicate as far down as it can go, and simplifies the joins that it passes.
//!
//! Predicates keep their order, lower ones first, so that a test still guards one that was written after it.

use std::mem::take;

use wimble_sql::Value;

use super::build::{boolean, empty_like, filter, join, map, not, null};
use super::context::{Context, Renaming};
use super::facts::{conjuncts, has_exactly_one_row, inline, is_empty, is_unit, matches_at_most_once, rejects_nulls};
use super::implied;
use super::simplify::{deduplicate, simplify};
use crate::column_set::ColumnSet;
use crate::expr::{ColumnId, Expr, ExprKind};
use crate::logical::{JoinKind, Plan};

pub fn push_filters(plan: &mut Plan, context: &mut Context) {
    push_into(plan, Vec::new(), context);
}

fn push_into(plan: &mut Plan, predicates: Vec<Expr>, context: &mut Context) {
    *plan = push(take(plan), predicates, context);
}

fn push(mut plan: Plan, mut predicates: Vec<Expr>, context: &mut Context) -> Plan {
    if predicates.iter().any(is_never_true) {
        return empty_like(&plan);
    }
    // Whether an empty input makes an empty result.
    let mut needs_input = true;
    match &mut plan {
        Plan::Filter { input, predicate } => {
            let (volatile, mut all): (Vec<_>, _) =
                conjuncts(super::build::take(predicate)).into_iter().partition(Expr::is_volatile);
            all.extend(predicates);
            return filter(push(take(input), all, context), volatile);
        }
        Plan::Join { kind, left, right, on } => {
            let on = take(on).into_iter().flat_map(conjuncts).collect();
            return push_join(*kind, take(left), take(right), on, predicates, context);
        }
        Plan::Map { input, columns } => {
            let passed = pass(&mut predicates, |predicate| inline(predicate, columns), context);
            push_into(input, passed, context);
        }
        Plan::Aggregate { input, keys, .. } => {
            needs_input = !keys.is_empty();
            let key_columns = keys.iter().map(|(key, _)| *key).collect();
            let through_keys = |predicate: &Expr| {
                (needs_input && predicate.columns().is_subset(&key_columns)).then(|| inline(predicate, keys))?
            };
            let passed = pass(&mut predicates, through_keys, context);
            push_into(input, passed, context);
        }
        Plan::Window { input, partition, .. } => {
            let keys = partition.iter().filter_map(Expr::as_column).collect();
            push_into(input, extract_within(&mut predicates, &keys), context);
        }
        Plan::Expand { input, .. } => {
            let columns = input.output_columns();
            push_into(input, extract_within(&mut predicates, &columns), context);
        }
        Plan::Sort { input, .. } => push_into(input, take(&mut predicates), context),
        Plan::Limit { count: Some(0), .. } => return empty_like(&plan),
        Plan::Limit { input, .. } => push_filters(input, context),
        Plan::SetOperation { inputs, columns, .. } => {
            for input in inputs.iter_mut() {
                let renaming = Renaming::new(columns.iter().copied().zip(input.columns.iter().copied()));
                let mut own = predicates.clone();
                own.iter_mut().for_each(|predicate| renaming.expr(predicate));
                push_into(&mut input.plan, own, context);
            }
            inputs.retain(|input| !is_empty(&input.plan));
            return match &mut inputs[..] {
                [] => empty_like(&plan),
                [only] => map(take(&mut only.plan), context.assign(columns, &only.columns)),
                _ => plan,
            };
        }
        Plan::With { definition, body, .. } => {
            push_filters(&mut definition.plan, context);
            push_into(body, predicates, context);
            return plan;
        }
        Plan::Scan { .. } | Plan::Values { .. } | Plan::CteScan { .. } | Plan::Recursive { .. } => {
            plan.inputs_mut().into_iter().for_each(|input| push_filters(input, context));
        }
    }
    if is_empty(&plan) || needs_input && plan.inputs().first().is_some_and(|input| is_empty(input)) {
        return empty_like(&plan);
    }
    deduplicate(&mut predicates);
    filter(plan, predicates)
}

fn is_never_true(predicate: &Expr) -> bool {
    matches!(predicate.as_constant(), Some(Value::Null | Value::Int(0)))
}

/// Takes out the predicates that can be restated for a node's input, and gives them restated.
fn pass(predicates: &mut Vec<Expr>, restate: impl Fn(&Expr) -> Option<Expr>, context: &mut Context) -> Vec<Expr> {
    let mut passed = Vec::new();
    predicates.retain(|predicate| {
        let Some(mut restated) = restate(predicate) else { return true };
        if restated != *predicate {
            simplify(&mut restated, context.env);
        }
        passed.extend(conjuncts(restated));
        false
    });
    passed
}

fn extract_within(predicates: &mut Vec<Expr>, columns: &ColumnSet) -> Vec<Expr> {
    predicates.extract_if(.., |predicate| predicate.columns().is_subset(columns) && !predicate.is_volatile()).collect()
}

fn push_join(
    kind: JoinKind,
    left: Plan,
    mut right: Plan,
    mut on: Vec<Expr>,
    mut above: Vec<Expr>,
    context: &mut Context,
) -> Plan {
    use JoinKind::*;
    let (left_columns, right_columns) = (left.output_columns(), right.output_columns());
    let rejects = |columns| above.iter().any(|predicate| rejects_nulls(predicate, columns));
    let simpler = match kind {
        Full if rejects(&left_columns) => Some(Left),
        Full if rejects(&right_columns) => return push_join(Left, right, left, on, above, context),
        Left if rejects(&right_columns) || on.is_empty() && has_exactly_one_row(&right) => Some(Inner),
        Single if matches_at_most_once(&right, &on) => Some(Left),
        Single if on.is_empty() && rejects(&right_columns) && !is_unit(&left) => {
            // The check for a second row needs no left side, and an inner join can be reordered.
            right = join(Single, Plan::default(), right, Vec::new());
            Some(Inner)
        }
        Semi if matches_at_most_once(&right, &on) => Some(Inner),
        _ => None,
    };
    if let Some(simpler) = simpler {
        return push_join(simpler, left, right, on, above, context);
    }
    if let Mark(mark) | In(mark) = kind {
        let requires = |wanted: Expr| above.contains(&wanted);
        let is_matched = requires(context.expr(mark));
        if is_matched || kind == Mark(mark) && requires(not(context.expr(mark))) {
            let filtering = join(if is_matched { Semi } else { Anti }, left, right, on);
            return push(map(filtering, vec![(mark, boolean(is_matched))]), above, context);
        }
    }
    if kind == Left && above.iter().any(|predicate| requires_no_match(predicate, &on, &right_columns)) {
        // The right side's ids now name the NULLs, so its own columns need new ones.
        let nulls = nulls_for(&right, context);
        let twins: Vec<_> = right_columns.iter().map(|column| (column, context.twin(column))).collect();
        let renaming = Renaming::new(twins);
        renaming.apply(&mut right);
        on.iter_mut().for_each(|condition| renaming.expr(condition));
        return push(map(join(Anti, left, right, on), nulls), above, context);
    }

    if kind == Inner {
        on.append(&mut above);
    }
    let (mut to_left, mut to_right) = (Vec::new(), Vec::new());
    let derived = implied::across_equalities(&on, &above);
    if kind != Full {
        to_left = extract_within(&mut above, &left_columns);
    }
    if matches!(kind, Inner | Semi) {
        on.extend(derived);
        to_left.splice(..0, extract_within(&mut on, &left_columns));
        to_left.extend(implied::from_disjunctions(&on, &left_columns, context.env));
    } else if !matches!(kind, Full | In(_)) {
        to_right.extend(derived.into_iter().filter(|predicate| predicate.columns().is_subset(&right_columns)));
    }
    if !matches!(kind, Full | In(_)) {
        to_right.splice(..0, extract_within(&mut on, &right_columns));
        to_right.extend(implied::from_disjunctions(&on, &right_columns, context.env));
    }
    deduplicate(&mut on);
    let (left, right) = (push(left, to_left, context), push(right, to_right, context));
    filter(without_trivial_side(kind, left, right, on, context), above)
}

/// Does without a join if one side is empty, or is one row of no columns.
fn without_trivial_side(kind: JoinKind, left: Plan, right: Plan, on: Vec<Expr>, context: &Context) -> Plan {
    use JoinKind::*;
    let nulls = |plan| nulls_for(plan, context);
    match kind {
        Full if is_empty(&left) => map(right, nulls(&left)),
        _ if is_empty(&left) => empty_like(&join(kind, left, right, on)),
        Inner | Semi if is_empty(&right) => empty_like(&join(kind, left, right, on)),
        Left | Single | Full if is_empty(&right) => map(left, nulls(&right)),
        Mark(mark) | In(mark) if is_empty(&right) => map(left, vec![(mark, boolean(false))]),
        Anti if is_empty(&right) => left,
        Inner if is_unit(&left) => filter(right, on),
        Inner if is_unit(&right) => filter(left, on),
        _ => join(kind, left, right, on),
    }
}

fn nulls_for(plan: &Plan, context: &Context) -> Vec<(ColumnId, Expr)> {
    plan.output_columns().iter().map(|column| (column, null(context.columns.ty(column).clone()))).collect()
}

/// Whether the predicate wants a NULL in a column of an outer join's right side where no match has one.
fn requires_no_match(predicate: &Expr, on: &[Expr], right_columns: &ColumnSet) -> bool {
    let ExprKind::IsNull(tested) = &predicate.kind else { return false };
    tested.as_column().is_some_and(|column| {
        right_columns.contains(column)
            && on.iter().any(|condition| rejects_nulls(condition, &ColumnSet::from_iter([column])))
    })
}
