//! Counts, extremes, and the folds of bits and booleans.

use super::{Start, State, start};
use crate::compare::{compare, require_order};
use crate::function::{Accumulator, Argument, Body, Call, Function, Param, Returns};
use crate::library::math::INTEGERS;
use crate::{Datum, Result, Type, Value, bail};

const AND: u8 = b'&';
const OR: u8 = b'|';
const XOR: u8 = b'^';

pub(super) fn declare(table: &mut Vec<Function>) {
    let mut add = |name, params: &[Param], returns: Returns, start: Start, doc| {
        table.push(Function::new(name, params.to_vec(), returns, Body::Aggregate(start), doc));
    };
    let count: Start = || start(|count: &Count, _| Ok(count.0.into()));
    add("count", &[], Type::Int8.into(), count, "Counts the rows. It is written `count(*)`.");
    add("count", &[Param::Any], Type::Int8.into(), count, "Counts the values that are not NULL.");

    // Strings have overloads of their own, so that `varchar` gives `text`.
    for param in [Param::Element, Type::Text.into(), Type::Char(None).into()] {
        let params = [param];
        add(
            "min",
            &params,
            Returns::Computed(|args| extreme_type("min", args)),
            extreme::<false>,
            "The smallest value.",
        );
        add("max", &params, Returns::Computed(|args| extreme_type("max", args)), extreme::<true>, "The largest value.");
    }
    let any: Start = || start(|first: &First, call| Ok(copy(&first.0, call)));
    add("any_value", &[Param::Element], Returns::Element, any, "One of the values that are not NULL.");

    let mut add_fold = |name, ty: &Type, start, doc| add(name, &[ty.clone().into()], ty.clone().into(), start, doc);
    add_fold("bool_and", &Type::Bool, bits::<AND>, "Whether all values are true.");
    add_fold("every", &Type::Bool, bits::<AND>, "Whether all values are true.");
    add_fold("bool_or", &Type::Bool, bits::<OR>, "Whether any value is true.");
    for ty in &INTEGERS {
        add_fold("bit_and", ty, bits::<AND>, "The bitwise AND of the values.");
        add_fold("bit_or", ty, bits::<OR>, "The bitwise OR of the values.");
        add_fold("bit_xor", ty, bits::<XOR>, "The bitwise exclusive OR of the values.");
    }
}

fn copy<'a>(value: &Option<Value>, call: &Call<'a>) -> Datum<'a> {
    value.as_ref().map_or(Datum::Null, |value| value.datum().copy_to(call.arena))
}

#[derive(Default)]
struct Count(i64);

impl State for Count {
    fn update(&mut self, _: &Call) -> Result<()> {
        self.merge(&Count(1))
    }

    fn merge(&mut self, later: &Self) -> Result<()> {
        self.0 += later.0;
        Ok(())
    }
}

#[derive(Default)]
struct First(Option<Value>);

impl State for First {
    fn update(&mut self, call: &Call) -> Result<()> {
        self.0.get_or_insert_with(|| call.args[0].to_value());
        Ok(())
    }

    fn merge(&mut self, later: &Self) -> Result<()> {
        self.0 = self.0.take().or_else(|| later.0.clone());
        Ok(())
    }
}

fn extreme_type(name: &str, args: &[Argument]) -> Result<Type> {
    let ty = &args[0].ty;
    if matches!(ty, Type::Bool | Type::Uuid | Type::Json | Type::Jsonb | Type::JsonPath) {
        bail!(UNDEFINED_FUNCTION, "function {name}({ty}) does not exist");
    }
    require_order(ty)?;
    Ok(ty.clone())
}

fn extreme<const MAX: bool>() -> Box<dyn Accumulator> {
    start(|extreme: &Extreme<MAX>, call| {
        Ok(extreme.0.as_ref().map(|(_, best)| best.datum().copy_to(call.arena)).into())
    })
}

#[derive(Default)]
struct Extreme<const MAX: bool>(Option<(Type, Value)>);

impl<const MAX: bool> Extreme<MAX> {
    fn offer(&mut self, ty: &Type, value: Datum) {
        let Some((_, best)) = &mut self.0 else { return self.0 = Some((ty.clone(), value.to_value())) };
        let order = compare(ty, value, best.datum());
        // Of equal values that print differently, such as 1.0 and 1.00, PostgreSQL keeps the last.
        if (if MAX { order.is_ge() } else { order.is_le() }) && value != best.datum() {
            *best = value.to_value();
        }
    }
}

impl<const MAX: bool> State for Extreme<MAX> {
    fn update(&mut self, call: &Call) -> Result<()> {
        self.offer(&call.types[0], call.args[0]);
        Ok(())
    }

    fn merge(&mut self, later: &Self) -> Result<()> {
        if let Some((ty, value)) = &later.0 {
            self.offer(ty, value.datum());
        }
        Ok(())
    }
}

fn bits<const OPERATOR: u8>() -> Box<dyn Accumulator> {
    start(|bits: &Bits<OPERATOR>, _| Ok(bits.0.into()))
}

#[derive(Default)]
struct Bits<const OPERATOR: u8>(Option<i64>);

impl<const OPERATOR: u8> State for Bits<OPERATOR> {
    fn update(&mut self, call: &Call) -> Result<()> {
        self.merge(&Self(Some(call.int(0))))
    }

    fn merge(&mut self, later: &Self) -> Result<()> {
        self.0 = self.0.into_iter().chain(later.0).reduce(|a, b| match OPERATOR {
            AND => a & b,
            OR => a | b,
            _ => a ^ b,
        });
        Ok(())
    }
}
