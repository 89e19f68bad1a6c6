//! Looks for values in arrays.

use super::{depth, element_type, elements};
use crate::Type::{Bool, Int4};
use crate::compare::compare;
use crate::function::{Call, Function, Param, Returns};
use crate::nested::{self, array_items, array_len};
use crate::{Datum, Result, Type, bail};

/// Up to this many elements, comparing each pair beats sorting.
const SCANNED_ELEMENTS_MAX: usize = 32;

pub(super) fn declare(table: &mut Vec<Function>) {
    use Param::{Array, Element};
    table.extend([
        Function::scalar(
            "@>",
            [Array, Array],
            Bool,
            "Whether the first array has each element of the second.",
            |call| Ok((!any_element(call, 1, 0, false)).into()),
        ),
        Function::scalar(
            "<@",
            [Array, Array],
            Bool,
            "Whether the second array has each element of the first.",
            |call| Ok((!any_element(call, 0, 1, false)).into()),
        ),
        Function::scalar("&&", [Array, Array], Bool, "Whether the arrays share an element.", |call| {
            Ok(any_element(call, 0, 1, true).into())
        }),
    ]);
    let position = "The subscript of the first element that equals a value, at or after a start.";
    let finding_null = [
        Function::scalar("array_position", [Array, Element], Int4, position, first_position),
        Function::scalar("array_position", [Array, Element, Int4.into()], Int4, position, first_position),
        Function::scalar(
            "array_positions",
            [Array, Element],
            Type::array(Int4),
            "The subscripts of a value.",
            |call| Ok(positions(call)?.map_or(Datum::Null, |found| nested::array(call.arena, found.map(Datum::Int)))),
        ),
        Function::scalar("array_remove", [Array, Element], Returns::Array, "Drops a value wherever it is.", |call| {
            substitute(call, None)
        }),
        Function::scalar("array_replace", [Array, Element, Element], Returns::Array, "Replaces a value.", |call| {
            substitute(call, Some(call.args[2]))
        }),
    ];
    table.extend(finding_null.map(Function::called_on_null));
}

/// Whether some element of one argument is in the other, or with `present` false, is not. NULL is in no array.
fn any_element(call: &Call, sought: usize, searched: usize, present: bool) -> bool {
    let ty = element_type(&call.types[0]);
    let all = |index: usize| elements(&call.types[index], call.args[index]);
    let candidates = || all(searched).filter(|element| !element.is_null());
    if [sought, searched].iter().any(|&index| all(index).nth(SCANNED_ELEMENTS_MAX).is_none()) {
        let has = |value| candidates().any(|element| compare(ty, element, value).is_eq());
        return all(sought).any(|value| (!value.is_null() && has(value)) == present);
    }
    let mut sorted: Vec<Datum> = candidates().collect();
    sorted.sort_unstable_by(|&left, &right| compare(ty, left, right));
    let has = |value| sorted.binary_search_by(|&element| compare(ty, element, value)).is_ok();
    all(sought).any(|value| (!value.is_null() && has(value)) == present)
}

/// Each item of the first argument, and whether it is not distinct from the second.
fn matches<'a>(call: &Call<'a>) -> Result<Option<impl Iterator<Item = (Datum<'a>, bool)> + use<'a>>> {
    let (Some(array), sought, ty) = (call.args[0].non_null(), call.args[1], &call.types[1]) else { return Ok(None) };
    if depth(ty) > 0 && array_len(array) > 0 {
        bail!(FEATURE_NOT_SUPPORTED, "searching for elements in multidimensional arrays is not supported");
    }
    Ok(Some(array_items(array).map(move |item| match (item, sought) {
        (Datum::Null, _) | (_, Datum::Null) => (item, item == sought),
        _ => (item, compare(ty, item, sought).is_eq()),
    })))
}

fn positions<'a>(call: &Call<'a>) -> Result<Option<impl Iterator<Item = i64> + use<'a>>> {
    Ok(matches(call)?.map(|items| items.zip(1..).filter_map(|((_, matched), position)| matched.then_some(position))))
}

fn first_position<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let Some(mut positions) = positions(call)? else { return Ok(Datum::Null) };
    let Datum::Int(start) = call.args.get(2).copied().unwrap_or(Datum::Int(1)) else {
        bail!(NULL_VALUE_NOT_ALLOWED, "initial position must not be null");
    };
    Ok(positions.find(|&position| position >= start).into())
}

fn substitute<'a>(call: &Call<'a>, replacement: Option<Datum<'a>>) -> Result<Datum<'a>> {
    let Some(items) = matches(call)? else { return Ok(Datum::Null) };
    Ok(nested::array(call.arena, items.filter_map(|(item, matched)| if matched { replacement } else { Some(item) })))
}
