//! `width_bucket`: the bucket of a histogram that a value falls in.

use crate::cast::checked_integer;
use crate::compare::compare;
use crate::function::{Call, Function, Param};
use crate::nested::array_items;
use crate::{Datum, Result, Type, bail};

pub(super) fn declare(table: &mut Vec<Function>) {
    use Type::{Float8, Int4, Numeric};
    let doc = "The bucket that a value falls in, of a count of equal buckets between two bounds.";
    table.extend([
        Function::scalar("width_bucket", [Float8, Float8, Float8, Int4], Int4, doc, of_floats),
        Function::scalar("width_bucket", [Numeric, Numeric, Numeric, Int4], Int4, doc, of_numerics),
        Function::scalar(
            "width_bucket",
            [Param::Element, Param::Array],
            Int4,
            "The bucket that a value falls in, given the buckets' sorted lower bounds.",
            of_thresholds,
        )
        .unifying(),
    ]);
}

/// `inside` gives the bucket, from 0, of a value between the bounds.
fn equal_width<'a, T: PartialOrd>(
    call: &Call<'a>,
    numbers @ [value, low, high]: &[T; 3],
    [is_nan, is_finite]: [fn(&T) -> bool; 2],
    inside: impl FnOnce(i64) -> Result<i64>,
) -> Result<Datum<'a>> {
    let count = call.int(3);
    let problem = match () {
        _ if count <= 0 => "count must be greater than zero",
        _ if numbers.iter().any(is_nan) => "operand, lower bound, and upper bound cannot be NaN",
        _ if !is_finite(low) || !is_finite(high) => "lower and upper bounds must be finite",
        _ if low == high => "lower bound cannot equal upper bound",
        _ => {
            let (before, after) = if low < high { (value < low, value >= high) } else { (value > low, value <= high) };
            let bucket = if before {
                -1
            } else if after {
                count
            } else {
                inside(count)?.min(count - 1)
            };
            return checked_integer(call.returns, Some(bucket + 1));
        }
    };
    bail!(INVALID_ARGUMENT_FOR_WIDTH_BUCKET_FUNCTION, "{problem}")
}

fn of_floats<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let numbers @ [value, low, high] = [0, 1, 2].map(|index| call.float(index));
    equal_width(call, &numbers, [|x| x.is_nan(), |x| x.is_finite()], |count| {
        // Halves keep the distance between huge bounds finite.
        let unit = if (high - low).is_finite() { 1.0 } else { 2.0 };
        Ok((count as f64 * ((value / unit - low / unit) / (high / unit - low / unit))) as i64)
    })
}

fn of_numerics<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let numbers @ [value, low, high] = &[0, 1, 2].map(|index| call.numeric(index));
    equal_width(call, numbers, [|x| x.is_nan(), |x| x.is_finite()], |count| {
        Ok((&(value - low) * &count.into()).divide_whole(&(high - low))?.to_i64().unwrap_or(count))
    })
}

fn of_thresholds<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let thresholds: Vec<Datum> = array_items(call.args[1]).collect();
    if thresholds.contains(&Datum::Null) {
        bail!(NULL_VALUE_NOT_ALLOWED, "thresholds array must not contain NULLs");
    }
    Ok((thresholds.partition_point(|bound| compare(&call.types[0], *bound, call.args[0]).is_le()) as i64).into())
}
