//! Random numbers.

use std::f64::consts::TAU;

use crate::function::{Call, Function};
use crate::{Datum, Result, SqlError, Type, bail, error};

pub(super) fn declare(table: &mut Vec<Function>) {
    use Type::{Float8, Int4, Int8, Numeric};
    let between = |ty: Type, kernel| {
        let doc = "A random number from `min` to `max`, both included.";
        Function::scalar("random", [ty.clone(), ty.clone()], ty, doc, kernel).named(&["min", "max"])
    };
    let functions = [
        Function::scalar::<Type>("random", [], Float8, "A random number from 0 up to, but not including, 1.", |_| {
            Ok(rand::random::<f64>().into())
        }),
        between(Int4, integer_between),
        between(Int8, integer_between),
        between(Numeric, numeric_between),
        Function::scalar(
            "random_normal",
            [Float8, Float8],
            Float8,
            "A random number from a normal distribution.",
            normal,
        )
        .named(&["mean", "stddev"])
        .defaults(&["0", "1"]),
        // Rows are computed on many threads, so no seed could make a query repeat its numbers.
        Function::scalar("setseed", [Float8], Type::Void, "", |_| Err(SqlError::unsupported("setseed"))),
    ];
    table.extend(functions.map(Function::volatile));
}

fn reversed_bounds() -> SqlError {
    error!(INVALID_PARAMETER_VALUE, "lower bound must be less than or equal to upper bound")
}

fn integer_between<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let range = call.int(0)..=call.int(1);
    if range.is_empty() { Err(reversed_bounds()) } else { Ok(rand::random_range(range).into()) }
}

fn numeric_between<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (low, high) = (call.numeric(0), call.numeric(1));
    for (which, bound) in [("lower", &low), ("upper", &high)] {
        if !bound.is_finite() {
            bail!(
                INVALID_PARAMETER_VALUE,
                "{which} bound cannot be {}",
                if bound.is_nan() { "NaN" } else { "infinity" }
            );
        }
    }
    if low > high { Err(reversed_bounds()) } else { call.new_numeric(&low.random_up_to(&high)) }
}

/// The Box-Muller transform.
fn normal<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (radius, angle) = ((-2.0 * (1.0 - rand::random::<f64>()).ln()).sqrt(), TAU * rand::random::<f64>());
    Ok((call.float(0) + call.float(1) * radius * angle.sin()).into())
}
