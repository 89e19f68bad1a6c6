//! Percentiles and `mode`, which take their values in any order.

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
    table.push(Function::new(
        "mode",
        [Param::Element],
        Returns::Element,
        Body::OrderedSet(|| start(Values::mode)),
        doc,
    ));
}

#[derive(Default)]
struct Values {
    descending: bool,
    /// Integers, and floats as integers in the same order, which are quick to sort. Other types are in `others`.
    words: Vec<i64>,
    others: Items,
}

fn from_word(ty: &Type, word: i64) -> Datum<'static> {
    if ty.is_float() { Datum::Float(f64::from_bits(flip_negative(word) as u64)) } else { Datum::Int(word) }
}

impl Values {
    fn mode<'a>(&self, call: &Call<'a>) -> Result<Datum<'a>> {
        let (ty, mut words, mut others) = (call.returns, self.words.clone(), Vec::from_iter(self.others.iter()));
        words.sort_unstable();
        call.env.cancel.sort_by(&mut others, |a, b| compare(ty, *a, *b))?;
        let word = self.most_frequent(&words, |a, b| compare(ty, from_word(ty, *a), from_word(ty, *b)).is_eq());
        let other = self.most_frequent(&others, |a, b| compare(ty, *a, *b).is_eq());
        Ok(word.map(|word| from_word(ty, word)).or(other).map(|value| value.copy_to(call.arena)).into())
    }

    fn most_frequent<T: Copy>(&self, ascending: &[T], is_equal: impl Fn(&T, &T) -> bool) -> Option<T> {
        let runs = ascending.chunk_by(is_equal);
        // Of the longest runs this gives the last.
        if self.descending { runs.max_by_key(|run| run.len()) } else { runs.rev().max_by_key(|run| run.len()) }
            .map(|run| run[0])
    }

    #[inline]
    fn push(&mut self, value: Datum) -> Result<()> {
        match value {
            Datum::Null => {}
            Datum::Int(value) => self.words.push(value),
            Datum::Float(value) if value.is_nan() => self.words.push(i64::MAX),
            Datum::Float(value) => self.words.push(flip_negative(value.to_bits() as i64)),
            value => self.others.push(value)?,
        }
        Ok(())
    }
}

impl State for Values {
    fn update(&mut self, call: &Call) -> Result<()> {
        self.push(call.args[0])
    }

    fn merge(&mut self, later: &Self) -> Result<()> {
        self.words.extend(&later.words);
        self.others.merge(&later.others)
    }

    fn sort_by_itself(&mut self, descending: bool) -> bool {
        self.descending = descending;
        true
    }
}

#[derive(Default)]
struct Percentiles {
    /// One fraction, or an array of them.
    fractions: Option<Value>,
    values: Values,
}

/// Gives the value of a rank, counted from 0.
type Ranked<'r, 'v> = &'r mut dyn FnMut(usize) -> Datum<'v>;

/// Gives the percentile of this many values, of which there is at least one.
type Percentile = for<'v> fn(Ranked<'_, 'v>, usize, f64) -> Result<Datum<'v>>;

/// Turns a float's bits into an integer in the same order, and back.
fn flip_negative(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

impl Percentiles {
    fn finish<'a>(&self, call: &Call<'a>, percentile: Percentile) -> Result<Datum<'a>> {
        let (mut words, mut others) = (self.values.words.clone(), Vec::from_iter(self.values.others.iter()));
        let count = words.len() + others.len();
        let mut ranked = |rank| {
            let rank = if self.values.descending { count - 1 - rank } else { rank };
            if others.is_empty() {
                return from_word(&call.types[1], *words.select_nth_unstable(rank).1);
            }
            *others.select_nth_unstable_by(rank, |a, b| compare(&call.types[1], *a, *b)).1
        };
        let Some(fractions) = &self.fractions else { return Ok(Datum::Null) };
        let mut at = |fraction: Datum| match fraction {
            Datum::Float(0.0..=1.0) if count > 0 => percentile(&mut ranked, count, fraction.float()),
            Datum::Float(0.0..=1.0) | Datum::Null => Ok(Datum::Null),
            _ => {
                let fraction = io::to_text(&Type::Float8, fraction, call.env);
                bail!(NUMERIC_VALUE_OUT_OF_RANGE, "percentile value {fraction} is not between 0 and 1")
            }
        };
        match fractions.datum() {
            Datum::Bytes(_) if count == 0 => Ok(Datum::Null),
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
        self.values.push(call.args[1])
    }

    fn merge(&mut self, later: &Self) -> Result<()> {
        self.fractions = self.fractions.take().or_else(|| later.fractions.clone());
        self.values.merge(&later.values)
    }

    fn sort_by_itself(&mut self, descending: bool) -> bool {
        self.values.sort_by_itself(descending)
    }
}

fn pick<'v>(ranked: Ranked<'_, 'v>, count: usize, fraction: f64) -> Result<Datum<'v>> {
    Ok(ranked(((fraction * count as f64).ceil() as usize).saturating_sub(1)))
}

fn interpolate<'v>(ranked: Ranked<'_, 'v>, count: usize, fraction: f64) -> Result<Datum<'v>> {
    let place = fraction * (count - 1) as f64;
    Ok(match (ranked(place.floor() as usize), ranked(place.ceil() as usize)) {
        (exact, _) if place.fract() == 0.0 => exact,
        (Datum::Float(low), Datum::Float(high)) => (low + place.fract() * (high - low)).into(),
        (low, high) => {
            let (low, high) = (Interval::from_wide(low.wide()), Interval::from_wide(high.wide()));
            high.checked_sub(low)?.checked_mul(place.fract())?.checked_add(low)?.into()
        }
    })
}
