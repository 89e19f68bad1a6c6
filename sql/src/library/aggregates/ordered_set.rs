//! Percentiles and `mode`, over values that arrive sorted.

use super::collect::Items;
use super::{Start, State, start};
use crate::compare::compare;
use crate::datetime::Interval;
use crate::function::{Body, Call, Function, Param, Returns};
use crate::nested::{self, array_items};
use crate::{Datum, Result, Type, Value, bail, io};

pub(super) fn declare(table: &mut Vec<Function>) {
    use Type::Float8;
    let mut add = |name, params: [Param; 2], returns: Returns, start: Start, doc| {
        table.push(Function::new(name, params, returns, Body::OrderedSet(start), doc));
    };
    let fractions = || Type::array(Float8).into();

    let continuous: Start = || start(|sorted: &Percentiles, call| sorted.finish(call, interpolate));
    let doc = "The value at a fraction of the way through the order, between two values if need be.";
    for ty in [Float8, Type::Interval] {
        add("percentile_cont", [Float8.into(), ty.clone().into()], ty.clone().into(), continuous, doc);
        add("percentile_cont", [fractions(), ty.clone().into()], Type::array(ty).into(), continuous, doc);
    }

    let discrete: Start = || start(|sorted: &Percentiles, call| sorted.finish(call, pick));
    let doc = "The first value at or past a fraction of the way through the order.";
    add("percentile_disc", [Float8.into(), Param::Element], Returns::Element, discrete, doc);
    add("percentile_disc", [fractions(), Param::Element], Returns::Array, discrete, doc);

    let doc = "The most frequent value, or the first of several.";
    table.push(Function::new("mode", [Param::Element], Returns::Element, Body::OrderedSet(|| start(mode)), doc));
}

fn mode<'a>(items: &Items, call: &Call<'a>) -> Result<Datum<'a>> {
    let values: Vec<Datum> = items.iter().collect();
    let runs = values.chunk_by(|a, b| compare(&call.types[0], *a, *b).is_eq());
    Ok(runs.rev().max_by_key(|run| run.len()).map(|run| run[0].copy_to(call.arena)).into())
}

#[derive(Default)]
struct Percentiles {
    /// One fraction, or an array of them.
    fractions: Option<Value>,
    values: Items,
}

/// Gives the percentile of values that are sorted and not empty.
type Percentile = for<'v> fn(&[Datum<'v>], f64) -> Result<Datum<'v>>;

impl Percentiles {
    fn finish<'a>(&self, call: &Call<'a>, percentile: Percentile) -> Result<Datum<'a>> {
        let values: Vec<Datum> = self.values.iter().collect();
        let Some(fractions) = &self.fractions else { return Ok(Datum::Null) };
        let at = |fraction: Datum| match fraction {
            Datum::Float(0.0..=1.0) if !values.is_empty() => percentile(&values, fraction.float()),
            Datum::Float(0.0..=1.0) | Datum::Null => Ok(Datum::Null),
            _ => {
                let fraction = io::to_text(&Type::Float8, fraction, call.env);
                bail!(NUMERIC_VALUE_OUT_OF_RANGE, "percentile value {fraction} is not between 0 and 1")
            }
        };
        match fractions.datum() {
            Datum::Bytes(_) if values.is_empty() => Ok(Datum::Null),
            array @ Datum::Bytes(_) => {
                Ok(nested::array(call.arena, array_items(array).map(at).collect::<Result<Vec<_>>>()?))
            }
            fraction => Ok(at(fraction)?.copy_to(call.arena)),
        }
    }
}

impl State for Percentiles {
    fn update(&mut self, call: &Call) -> Result<()> {
        self.fractions.get_or_insert_with(|| call.args[0].to_value());
        call.args[1].non_null().map_or(Ok(()), |value| self.values.push(value))
    }

    fn merge(&mut self, later: &Self) -> Result<()> {
        self.fractions = self.fractions.take().or_else(|| later.fractions.clone());
        self.values.merge(&later.values)
    }
}

fn pick<'v>(values: &[Datum<'v>], fraction: f64) -> Result<Datum<'v>> {
    Ok(values[((fraction * values.len() as f64).ceil() as usize).saturating_sub(1)])
}

fn interpolate<'v>(values: &[Datum<'v>], fraction: f64) -> Result<Datum<'v>> {
    let place = fraction * (values.len() - 1) as f64;
    Ok(match (values[place.floor() as usize], values[place.ceil() as usize]) {
        (exact, _) if place.fract() == 0.0 => exact,
        (Datum::Float(low), Datum::Float(high)) => (low + place.fract() * (high - low)).into(),
        (low, high) => {
            let (low, high) = (Interval::from_wide(low.wide()), Interval::from_wide(high.wide()));
            high.checked_sub(low)?.checked_mul(place.fract())?.checked_add(low)?.into()
        }
    })
}
