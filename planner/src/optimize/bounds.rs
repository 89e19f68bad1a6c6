//! Speeds up a join that compares many `Decimal` values with each of a few `Numeric` ones, such as averages.
//!
//! `price > average` holds just when `price` is above the average rounded down to the scale of prices.
//! That is worked out once for each average, and the pairs compare as integers.

use wimble_sql::{DECIMAL_DIGITS_MAX, Result, Type, Value};

use super::build::{call, case, cast};
use super::context::Context;
use super::estimate::Estimator;
use super::facts::{may_fail, sides};
use super::narrowing::{digits, widened};
use crate::expr::{Comparison, Expr};
use crate::logical::Plan;

/// Rounding a bound costs about as much as this many comparisons.
const ROUNDING_COST: f64 = 3.0;

pub fn round_bounds(plan: &mut Plan, estimator: &mut Estimator, context: &mut Context) -> Result<()> {
    let Plan::Join { left, right, on, .. } = plan else { return Ok(()) };
    for condition in on.iter_mut().filter(|condition| condition.children().iter().all(|side| side.ty == Type::Numeric))
    {
        for bounds_left in [true, false] {
            let (few, many) = if bounds_left { (&mut **left, &**right) } else { (&mut **right, &**left) };
            if let Some((comparison, value, bound)) = sides(condition, &many.output_columns())
                && let Some(value) = widened(value)
                && let Some(rounded) = rounded(comparison, &value.ty, bound)?
                && estimator.estimate(few).size.rows * ROUNDING_COST < estimator.estimate(many).size.rows
            {
                let value = cast(value.clone(), rounded.ty.clone());
                let bound = context.compute(few, "bound", rounded);
                *condition = Expr::compare(comparison, value, context.expr(bound));
                break;
            }
        }
    }
    Ok(())
}

/// The `Decimal` with which each value of `ty` compares as it does with `bound`.
fn rounded(comparison: Comparison, ty: &Type, bound: &Expr) -> Result<Option<Expr>> {
    let rounding = match comparison {
        Comparison::Greater | Comparison::LessOrEq => "floor",
        Comparison::Less | Comparison::GreaterOrEq => "ceil",
        _ => return Ok(None),
    };
    let Some((whole, scale)) =
        digits(ty).filter(|(whole, scale)| whole + scale < DECIMAL_DIGITS_MAX && !may_fail(bound))
    else {
        return Ok(None);
    };
    let ty = Type::Decimal { precision: whole + scale + 1, scale };
    let decimal = |units: i128| Expr::constant(Value::Wide(units), ty.clone());
    let units_in_one =
        Expr::constant(Value::Wide(10i128.pow(scale.into())), Type::Decimal { precision: scale + 1, scale: 0 });
    let units = call(rounding, vec![call("*", vec![bound.clone(), units_in_one])?])?;
    let within = cast(call("*", vec![units, decimal(1)])?, ty.clone());
    // A bound beyond all values, NaN too, is as good as the nearest one that is.
    let beyond = [(Comparison::Greater, 1), (Comparison::Less, -1)].map(|(comparison, sign)| {
        let limit = decimal(sign * 10i128.pow((whole + scale).into()));
        (Expr::compare(comparison, bound.clone(), cast(limit.clone(), Type::Numeric)), limit)
    });
    Ok(Some(case(beyond.into(), within)))
}
