//! Looks for values in arrays.

use super::{DEEPEST, elements};
use crate::Type::{Bool, Int4};
use crate::compare::compare;
use crate::function::{Call, Function, Param};
use crate::nested::{self, array_items, array_len};
use crate::{Datum, Result, Type, bail, check_size};

/// Up to this many elements, comparing each pair beats sorting.
const SCANNED_ELEMENTS_MAX: usize = 32;

pub(super) fn declare(table: &mut Vec<Function>) {
    use Param::{DeepArray as Array, Element};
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
        Function::scalar("array_remove", [Array, Element], DEEPEST, "Drops a value wherever it is.", |call| {
            let Some(elements) = matches(call)? else { return Ok(Datum::Null) };
            Ok(nested::array(call.arena, elements.filter_map(|(element, matched)| (!matched).then_some(element))))
        }),
        Function::scalar("array_replace", [Array, Element, Element], DEEPEST, "Replaces a value.", |call| {
            if call.args[0].is_null() {
                return Ok(Datum::Null);
            }
            if let Datum::Text(_) | Datum::Bytes(_) = call.args[2] {
                let count = elements(&call.types[0], call.args[0]).filter(|element| is_sought(call, *element)).count();
                check_size(count * call.bytes(2).len())?;
            }
            Ok(replace(call, &call.types[0], call.args[0]))
        }),
    ];
    table.extend(finding_null.map(|function| function.unifying().called_on_null()));
}

/// Whether some element of one argument is in the other, or with `present` false, is not. NULL is in no array.
fn any_element(call: &Call, sought: usize, searched: usize, present: bool) -> bool {
    let ty = call.types[0].leaf();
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

/// Whether an element is not distinct from the second argument.
fn is_sought(call: &Call, element: Datum) -> bool {
    match (element, call.args[1]) {
        (Datum::Null, other) | (other, Datum::Null) => other.is_null(),
        (_, sought) => compare(&call.types[1], element, sought).is_eq(),
    }
}

/// Each element of the first argument, and whether it is the one sought.
fn matches<'a>(&call: &Call<'a>) -> Result<Option<impl Iterator<Item = (Datum<'a>, bool)> + use<'a>>> {
    let Some(array) = call.args[0].non_null() else { return Ok(None) };
    if call.types[0].dimensions() > 1 && array_len(array) > 0 {
        bail!(FEATURE_NOT_SUPPORTED, "searching for elements in multidimensional arrays is not supported");
    }
    Ok(Some(array_items(array).map(move |element| (element, is_sought(&call, element)))))
}

fn positions<'a>(call: &Call<'a>) -> Result<Option<impl Iterator<Item = i64> + use<'a>>> {
    Ok(matches(call)?.map(|items| items.zip(1..).filter_map(|((_, matched), position)| matched.then_some(position))))
}

fn first_position<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let Some(mut positions) = positions(call)?.filter(|_| array_len(call.args[0]) > 0) else { return Ok(Datum::Null) };
    let Datum::Int(start) = call.args.get(2).copied().unwrap_or(Datum::Int(1)) else {
        bail!(NULL_VALUE_NOT_ALLOWED, "initial position must not be null");
    };
    Ok(positions.find(|&position| position >= start).into())
}

fn replace<'a>(call: &Call<'a>, ty: &Type, value: Datum<'a>) -> Datum<'a> {
    match ty.element() {
        None if is_sought(call, value) => call.args[2],
        Some(item_type) if !value.is_null() => {
            nested::array(call.arena, array_items(value).map(|item| replace(call, item_type, item)))
        }
        _ => value,
    }
}
