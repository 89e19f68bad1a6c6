//! What can be proved about expressions and plans from their form alone. Statistics play no part.

use wimble_sql::cast::{Coercion, coercion};
use wimble_sql::function::FunctionId;
use wimble_sql::{Class, Type, Value};

use crate::column_set::ColumnSet;
use crate::expr::{ColumnId, Comparison, Expr, ExprKind, SortKey};
use crate::logical::Plan;

/// An expression is not put in the place of its column if the result has more parts than this.
/// Without a limit, a chain of definitions that each use the last one twice would grow exponentially.
const INLINED_PARTS_MAX: usize = 400;

/// The operands of an `AND`, at any depth.
pub fn conjuncts(predicate: Expr) -> Vec<Expr> {
    match predicate.kind {
        ExprKind::And(operands) => operands.into_iter().flat_map(conjuncts).collect(),
        ExprKind::Constant(Value::Int(1)) => Vec::new(),
        _ => vec![predicate],
    }
}

pub fn as_bool(expr: &Expr) -> Option<bool> {
    expr.as_constant()?.datum().non_null().map(|value| value.bool())
}

pub fn is_null_constant(expr: &Expr) -> bool {
    expr.as_constant().is_some_and(Value::is_null)
}

pub fn is_integer(ty: &Type) -> bool {
    matches!(ty, Type::Int2 | Type::Int4 | Type::Int8)
}

/// The name of a function that means the same in every dialect.
pub fn standard_name(function: FunctionId) -> Option<&'static str> {
    function.get().dialect.is_none().then_some(function.get().name)
}

pub fn size(expr: &Expr) -> usize {
    1 + expr.children().into_iter().map(size).sum::<usize>()
}

/// The expression in terms of the input of a `Map` or an `Aggregate` that has these definitions,
/// unless that would repeat a volatile call or grow too large.
pub fn inline(expr: &Expr, definitions: &[(ColumnId, Expr)]) -> Option<Expr> {
    let mut result = expr.clone();
    let mut used = expr.columns();
    let parts_max = size(expr) + INLINED_PARTS_MAX;
    for (column, definition) in definitions.iter().rev() {
        if used.contains(*column) {
            result.rewrite(&mut |part| {
                if part.as_column() == Some(*column) {
                    *part = definition.clone();
                }
            });
            if definition.is_volatile() || size(&result) > parts_max {
                return None;
            }
            definition.add_columns(&mut used);
        }
    }
    Some(result)
}

/// The two sides of a comparison, if one uses only `first` and the other uses none of it. That one comes first.
pub fn sides<'a>(predicate: &'a Expr, first: &ColumnSet) -> Option<(Comparison, &'a Expr, &'a Expr)> {
    let ExprKind::Compare(comparison, left, right) = &predicate.kind else { return None };
    let (left_columns, right_columns) = (left.columns(), right.columns());
    let splits =
        |a: &ColumnSet, b: &ColumnSet| a.is_subset(first) && !b.intersects(first) && !a.is_empty() && !b.is_empty();
    if predicate.is_volatile() {
        None
    } else if splits(&left_columns, &right_columns) {
        Some((*comparison, left, right))
    } else {
        splits(&right_columns, &left_columns).then_some((comparison.flipped(), right, left))
    }
}

/// Whether the expression is NULL whenever all these columns are.
pub fn is_null_with(expr: &Expr, nulls: &ColumnSet) -> bool {
    let is_null = |expr: &Expr| is_null_with(expr, nulls);
    match &expr.kind {
        ExprKind::Column(column) => nulls.contains(*column),
        ExprKind::Constant(value) => value.is_null(),
        ExprKind::Call(function, args) => function.get().strict && args.iter().any(is_null),
        ExprKind::Cast(arg) | ExprKind::InList(arg, _) | ExprKind::Not(arg) | ExprKind::Field(arg, _) => is_null(arg),
        ExprKind::Compare(comparison, left, right) => {
            *comparison != Comparison::Same && (is_null(left) || is_null(right))
        }
        ExprKind::And(args) | ExprKind::Or(args) | ExprKind::Coalesce(args) => args.iter().all(is_null),
        ExprKind::Case(branches, otherwise) => {
            is_null(otherwise) && branches.iter().all(|(when, then)| is_null(then) || rejects_nulls(when, nulls))
        }
        ExprKind::IsNull(_) | ExprKind::Subquery(_) => false,
    }
}

/// Whether the predicate drops every row in which all these columns are NULL.
pub fn rejects_nulls(predicate: &Expr, nulls: &ColumnSet) -> bool {
    match &predicate.kind {
        ExprKind::And(args) => args.iter().any(|arg| rejects_nulls(arg, nulls)),
        ExprKind::Or(args) => args.iter().all(|arg| rejects_nulls(arg, nulls)),
        ExprKind::Not(arg) if let ExprKind::IsNull(tested) = &arg.kind => is_null_with(tested, nulls),
        _ => is_null_with(predicate, nulls),
    }
}

/// Whether some row could make the expression raise an error other than an overflow.
/// Such an expression must not meet rows that the statement keeps from it.
pub fn may_fail(expr: &Expr) -> bool {
    const TOTAL: &[&str] = &[
        "+",
        "-",
        "*",
        "||",
        "abs",
        "round",
        "length",
        "lower",
        "upper",
        "greatest",
        "least",
        "date_trunc",
        "extract",
    ];
    /// These fail only for certain values of the arguments after the first.
    const TOTAL_WITH_CONSTANTS: &[&str] = &["/", "%", "~~", "!~~", "~~*", "!~~*", "substring", "substr"];
    let is_plain_constant = |arg: &Expr| {
        arg.as_constant().is_some_and(|value| !matches!(value, Value::Int(..=0) | Value::Wide(0) | Value::Float(0.0)))
    };
    expr.any(&|expr| match &expr.kind {
        ExprKind::Call(function, args) => {
            let name = function.get().name;
            !(TOTAL.contains(&name) || TOTAL_WITH_CONSTANTS.contains(&name) && args[1..].iter().all(is_plain_constant))
        }
        ExprKind::Cast(arg) => {
            expr.ty.class() != Class::Text
                && (arg.ty.class() == Class::Text || coercion(&arg.ty, &expr.ty) != Some(Coercion::Implicit))
        }
        ExprKind::Subquery(_) => true,
        _ => false,
    })
}

pub fn may_overflow(expr: &Expr) -> bool {
    expr.any(&|part| {
        is_integer(&part.ty) && matches!(&part.kind, ExprKind::Call(function, _) if matches!(function.get().name, "+" | "-" | "*" | "abs"))
    })
}

pub fn is_empty(plan: &Plan) -> bool {
    matches!(plan, Plan::Values { rows, .. } if rows.is_empty())
}

/// Whether the plan is one row of no columns.
pub fn is_unit(plan: &Plan) -> bool {
    matches!(plan, Plan::Values { columns, rows } if columns.is_empty() && rows.len() == 1)
}

pub fn has_exactly_one_row(plan: &Plan) -> bool {
    use crate::logical::JoinKind::{Inner, Single};
    match plan {
        Plan::Values { rows, .. } => rows.len() == 1,
        Plan::Aggregate { keys, sets, .. } => keys.is_empty() && sets.is_none(),
        Plan::Map { input, .. } | Plan::Sort { input, .. } | Plan::Join { kind: Single, left: input, .. } => {
            has_exactly_one_row(input)
        }
        Plan::Join { kind: Inner, left, right, on } => {
            on.is_empty() && has_exactly_one_row(left) && has_exactly_one_row(right)
        }
        _ => false,
    }
}

/// Whether no row of a join's left side can match two rows of `right`.
pub fn matches_at_most_once(right: &Plan, on: &[Expr]) -> bool {
    let right_columns = right.output_columns();
    let fixed = on.iter().filter_map(|condition| match sides(condition, &right_columns)? {
        (Comparison::Eq | Comparison::Same, key, _) => key.as_column(),
        _ => None,
    });
    is_unique_on(right, &fixed.collect())
}

/// Whether no two rows of the plan agree on all these columns.
pub fn is_unique_on(plan: &Plan, columns: &ColumnSet) -> bool {
    use crate::logical::JoinKind::{Anti, In, Mark, Semi, Single};
    match plan {
        Plan::Values { rows, .. } => rows.len() <= 1,
        Plan::Limit { count: Some(0 | 1), .. } => true,
        Plan::Aggregate { keys, sets: None, .. } => keys.iter().all(|(key, _)| columns.contains(*key)),
        Plan::Map { input, .. }
        | Plan::Filter { input, .. }
        | Plan::Sort { input, .. }
        | Plan::Limit { input, .. }
        | Plan::Window { input, .. }
        | Plan::Join { kind: Semi | Anti | Single | Mark(_) | In(_), left: input, .. } => is_unique_on(input, columns),
        _ => has_exactly_one_row(plan),
    }
}

/// The order in which the plan is bound to give its rows.
pub fn order_of(plan: &Plan) -> &[SortKey] {
    match plan {
        Plan::Sort { keys, .. } => keys,
        Plan::Map { input, .. }
        | Plan::Filter { input, .. }
        | Plan::Expand { input, .. }
        | Plan::Limit { input, .. } => order_of(input),
        _ => &[],
    }
}
