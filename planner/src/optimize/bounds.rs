//! Speeds up a join that compares many `Decimal` values with each of a few `Numeric` ones, such as averages.
//!
//! `price > average` holds just when `price` is at least the first possible price above the average.
//! That is worked out once for each average, and the pairs compare as integers.

use wimble_sql::{Result, Type, Value};

use super::build::{call, case, cast, integer, null};
use super::context::Context;
use super::estimate::Estimator;
use super::facts::{may_fail, sides};
use super::narrowing::{digits, widened};
use super::simplify::simplify;
use crate::expr::{Comparison, Expr};
use crate::logical::{JoinKind, Plan};

/// Rounding a bound costs about as much as this many comparisons.
const ROUNDING_COST: f64 = 3.0;

pub fn round_bounds(plan: &mut Plan, estimator: &mut Estimator, context: &mut Context) -> Result<()> {
    use Comparison::*;
    let Plan::Join { kind, left, right, on } = plan else { return Ok(()) };
    let is_numeric = |condition: &&mut Expr| condition.children().iter().all(|side| side.ty == Type::Numeric);
    for condition in on.iter_mut().filter(is_numeric).filter(|_| !matches!(kind, JoinKind::In(_))) {
        for bounds_left in [true, false] {
            let (few, many) = if bounds_left { (&mut **left, &**right) } else { (&mut **right, &**left) };
            if let Some((comparison @ (Less | LessOrEq | Greater | GreaterOrEq), value, bound)) =
                sides(condition, &many.output_columns())
                && let Some(value) = widened(value).filter(|_| !may_fail(bound))
                && estimator.estimate(few).size.rows * ROUNDING_COST < estimator.estimate(many).size.rows
            {
                *condition = compare_rounded(comparison, value, bound, few, context)?;
                break;
            }
        }
    }
    Ok(())
}

/// Makes `few` compute the first or last value of its type that passes `value comparison bound`, or NULL if none does.
fn compare_rounded(
    comparison: Comparison,
    value: &Expr,
    bound: &Expr,
    few: &mut Plan,
    context: &mut Context,
) -> Result<Expr> {
    use Comparison::*;
    let (rounding, step, inclusive) = match comparison {
        Greater => ("floor", 1, GreaterOrEq),
        GreaterOrEq => ("ceil", 0, GreaterOrEq),
        Less => ("ceil", -1, LessOrEq),
        _ => ("floor", 0, LessOrEq),
    };
    let (whole, scale) = digits(&value.ty).unwrap_or_default();
    let unit = Expr::constant(Value::Wide(1), Type::Decimal { precision: scale.max(1), scale });
    let units_in_one = call("/", vec![integer(1, Type::Int4), unit.clone()])?;
    let units = call(rounding, vec![call("*", vec![bound.clone(), units_in_one])?])?;
    let mut rounded = call("*", vec![call("+", vec![units, integer(step, Type::Int4)])?, unit])?;
    simplify(&mut rounded, context.env);
    let rounded = context.compute(few, "rounded", rounded);
    let rounded = context.expr(rounded);

    let [min, max] = match value.ty {
        Type::Int2 => [i16::MIN, i16::MAX].map(|end| Value::Int(end.into())),
        Type::Int4 => [i32::MIN, i32::MAX].map(|end| Value::Int(end.into())),
        Type::Int8 => [i64::MIN, i64::MAX].map(Value::Int),
        _ => [-1, 1].map(|sign| Value::Wide(sign * (10i128.pow((whole + scale).into()) - 1))),
    };
    // A bound beyond all values, as NaN is, lets through all of them or none.
    let beyond = [(Less, min, GreaterOrEq), (Greater, max, LessOrEq)].map(|(side, end, passes_all)| {
        let end = Expr::constant(end, value.ty.clone());
        let is_beyond = Expr::compare(side, rounded.clone(), cast(end.clone(), rounded.ty.clone()));
        (is_beyond, if inclusive == passes_all { end } else { null(value.ty.clone()) })
    });
    let mut bound = case(beyond.into(), cast(rounded, value.ty.clone()));
    simplify(&mut bound, context.env);
    let bound = context.compute(few, "bound", bound);
    Ok(Expr::compare(inclusive, value.clone(), context.expr(bound)))
}
