//! The set-returning functions: `unnest`, `generate_subscripts`, and `generate_series` over numbers.

use super::{elements, shape};
use crate::Type::{Bool, Int4, Int8};
use crate::function::{Call, Function, Param, Returns, Rows};
use crate::nested::array_items;
use crate::numeric::Numeric;
use crate::{Datum, Dialect, Result, Type, bail};

pub(super) fn declare(table: &mut Vec<Function>) {
    let element = Returns::Computed(|args| Ok(args[0].ty.leaf().clone()));
    table.extend([
        Function::set("unnest", [Param::Array], element, "A row for each element.", |call| {
            Ok(Box::new(elements(&call.types[0], call.args[0]).map(Ok)))
        }),
        Function::set(
            "unnest",
            [Param::Array],
            Returns::Element,
            "A row for each item, which may be a list.",
            |call| Ok(Box::new(array_items(call.args[0]).map(Ok))),
        )
        .only_in(Dialect::Drill),
    ]);
    for count in [2, 3] {
        let params = [Param::Array, Int4.into(), Bool.into()].into_iter().take(count);
        let doc = "The subscripts of a dimension, backwards if the last argument is true.";
        table.push(Function::set("generate_subscripts", params, Int4, doc, subscripts));
        let doc = "Numbers from a start to a stop, in steps of 1 or of the third argument.";
        table.extend(
            [Int4, Int8].map(|ty| Function::set("generate_series", vec![ty.clone(); count], ty, doc, integers)),
        );
        table.push(Function::set("generate_series", vec![Type::Numeric; count], Type::Numeric, doc, numerics));
    }
}

fn subscripts<'a>(call: &Call<'a>) -> Result<Rows<'a>> {
    let length = shape::length(call).unwrap_or(0);
    let backwards = call.args.get(2).is_some_and(|flag| flag.bool());
    Ok(Box::new((0..length).map(move |index| Ok(Datum::Int(if backwards { length - index } else { index + 1 })))))
}

fn integers<'a>(call: &Call<'a>) -> Result<Rows<'a>> {
    let (stop, step) = (call.int(1), call.args.get(2).map_or(1, |step| step.int()));
    if step == 0 {
        bail!(INVALID_PARAMETER_VALUE, "step size cannot equal zero");
    }
    let values = std::iter::successors(Some(call.int(0)), move |last| last.checked_add(step));
    Ok(Box::new(values.take_while(move |value| value.cmp(&stop) != step.cmp(&0)).map(|value| Ok(Datum::Int(value)))))
}

fn numerics<'a>(call: &Call<'a>) -> Result<Rows<'a>> {
    let finite = |index: usize, what: &str| {
        let number = if index < call.args.len() { call.numeric(index) } else { Numeric::from(1) };
        if !number.is_finite() {
            bail!(INVALID_PARAMETER_VALUE, "{what} cannot be {}", if number.is_nan() { "NaN" } else { "infinity" });
        }
        Ok(number)
    };
    let (start, stop, step) = (finite(0, "start value")?, finite(1, "stop value")?, finite(2, "step size")?);
    if step.is_zero() {
        bail!(INVALID_PARAMETER_VALUE, "step size cannot equal zero");
    }
    let (beyond, arena) = (step.signum().cmp(&0), call.arena);
    let values = std::iter::successors(Some(start), move |last| Some(last + &step));
    Ok(Box::new(values.take_while(move |value| value.cmp(&stop) != beyond).map(|value| Ok(value.to_datum(arena)))))
}
