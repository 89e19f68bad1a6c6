//! Tests a condition against the least and greatest values that a file has in each column.

use wimble_sql::compare::compare;
use wimble_sql::{Arena, Env, Type, Value};

use crate::eval::Evaluator;
use crate::expr::{Comparison, Expr, ExprKind};

/// Gives false for a file only if the condition is true of no row. A file has the least value of each column, and
/// then the greatest, with NULL for one that is not known.
pub(super) type MayHold<'a> = Box<dyn Fn(&[Value]) -> bool + 'a>;

pub(super) fn may_hold<'a>(test: &Expr, env: &'a Env) -> MayHold<'a> {
    let each = |tests: &[Expr]| Vec::from_iter(tests.iter().map(|test| may_hold(test, env)));
    let constant = |expr: &Expr| {
        let value = || {
            Some(
                Evaluator::new(expr)
                    .evaluate(&|_| unreachable!("it has no columns"), env, &Arena::new())
                    .ok()?
                    .to_value(),
            )
        };
        expr.columns().is_empty().then(value)?.filter(|value| !value.is_null())
    };
    match &test.kind {
        ExprKind::And(tests) => {
            let tests = each(tests);
            Box::new(move |file| tests.iter().all(|test| test(file)))
        }
        ExprKind::Or(tests) => {
            let tests = each(tests);
            Box::new(move |file| tests.iter().any(|test| test(file)))
        }
        ExprKind::Compare(comparison, tested, other) if let Some(value) = constant(other) => {
            against(*comparison, tested, vec![value], env)
        }
        ExprKind::Compare(comparison, other, tested) if let Some(value) = constant(other) => {
            against(comparison.flipped(), tested, vec![value], env)
        }
        ExprKind::InList(tested, values) => against(Comparison::Eq, tested, values.clone(), env),
        _ => Box::new(|_| true),
    }
}

/// Whether it is a column, or a cast of one that keeps its order.
fn keeps_order(expr: &Expr) -> bool {
    let is_exact =
        |ty: &Type| matches!(ty, Type::Int2 | Type::Int4 | Type::Int8 | Type::Decimal { .. } | Type::Numeric);
    let is_calendar = |ty: &Type| matches!(ty, Type::Date | Type::Timestamp);
    match &expr.kind {
        ExprKind::Cast(inner) => {
            (is_exact(&inner.ty) && is_exact(&expr.ty) || is_calendar(&inner.ty) && is_calendar(&expr.ty))
                && keeps_order(inner)
        }
        kind => matches!(kind, ExprKind::Column(_)),
    }
}

fn against<'a>(comparison: Comparison, tested: &Expr, values: Vec<Value>, env: &'a Env) -> MayHold<'a> {
    if !keeps_order(tested) || comparison == Comparison::NotEq {
        return Box::new(|_| true);
    }
    let (evaluator, ty) = (Evaluator::new(tested), tested.ty.clone());
    Box::new(move |file| {
        let (arena, (least, greatest)) = (Arena::new(), file.split_at(file.len() / 2));
        let [least, greatest] = [least, greatest]
            .map(|ends| evaluator.evaluate(&|column| ends[column.0 as usize].datum(), env, &arena).ok()?.non_null());
        values.iter().any(|value| {
            let [low, high] = [least, greatest].map(|end| Some(compare(&ty, end?, value.datum())));
            match comparison {
                Comparison::Less | Comparison::LessOrEq => low.is_none_or(|order| comparison.holds(order)),
                Comparison::Greater | Comparison::GreaterOrEq => high.is_none_or(|order| comparison.holds(order)),
                _ => low.is_none_or(|order| order.is_le()) && high.is_none_or(|order| order.is_ge()),
            }
        })
    })
}
