//! Joins, trims and fills arrays.

use super::shape::lengths;
use crate::Type::Int4;
use crate::function::{Argument, Call, Function, Kernel, Param, Returns};
use crate::nested::{self, array_items, array_len};
use crate::{Datum, Result, SqlError, Type, bail, error};

/// As in PostgreSQL.
const DIMENSIONS_MAX: usize = 6;

/// `array_fill` makes much from little, outside the memory budget, so what it makes is capped.
const FILLED_BYTES_MAX: usize = 1 << 28;

pub(super) fn declare(table: &mut Vec<Function>) {
    use Param::{Array, Element};
    let joins: [(_, _, _, Kernel); _] = [
        ("array_cat", [Array, Array], "Joins two arrays. A NULL array counts as empty.", concatenate),
        ("array_append", [Array, Element], "Adds an item at the end.", |call| add_item(call, 0, 1)),
        ("array_prepend", [Element, Array], "Adds an item at the start.", |call| add_item(call, 1, 0)),
    ];
    for (name, params, doc, kernel) in joins {
        for name in [name, "||"] {
            table.push(Function::scalar(name, params.clone(), Returns::Array, doc, kernel).called_on_null());
        }
    }
    let doc = "Drops the last so many items.";
    table.push(Function::scalar("trim_array", [Array, Int4.into()], Returns::Array, doc, trim));
    let fill_params = [Element, Type::array(Int4).into(), Type::array(Int4).into()];
    for count in [2, 3] {
        let (params, doc) = (fill_params[..count].to_vec(), "An array of the given lengths that repeats one value.");
        table.push(Function::scalar("array_fill", params, Returns::Computed(filled_type), doc, fill).called_on_null());
    }
}

fn items_or_none<'a>(array: Datum<'a>) -> impl Iterator<Item = Datum<'a>> {
    array.non_null().into_iter().flat_map(array_items)
}

/// Items that are arrays must all have one shape.
fn check_shapes(call: &Call, left: Option<Datum>, right: Option<Datum>) -> Result<()> {
    if let (Some(ty), Some(left), Some(right)) = (call.returns.element(), left, right)
        && !lengths(ty, left).eq(lengths(ty, right))
    {
        let error = error!(ARRAY_SUBSCRIPT_ERROR, "cannot concatenate incompatible arrays");
        return Err(error.detail("Arrays with differing dimensions are not compatible for concatenation."));
    }
    Ok(())
}

fn concatenate<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (left, right) = (call.args[0], call.args[1]);
    if left.is_null() || right.is_null() {
        return Ok(left.non_null().unwrap_or(right));
    }
    check_shapes(call, array_items(left).next(), array_items(right).next())?;
    Ok(nested::array(call.arena, array_items(left).chain(array_items(right))))
}

fn add_item<'a>(call: &Call<'a>, array_index: usize, item_index: usize) -> Result<Datum<'a>> {
    let (array, item) = (call.args[array_index], call.args[item_index]);
    let item_type = &call.types[item_index];
    if item_type.element().is_some() && lengths(item_type, item).next().is_none() {
        return Ok(array);
    }
    check_shapes(call, items_or_none(array).next(), Some(item))?;
    Ok(match item_index {
        0 => nested::array(call.arena, [item].into_iter().chain(items_or_none(array))),
        _ => nested::array(call.arena, items_or_none(array).chain([item])),
    })
}

fn trim<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let len = array_len(call.args[0]);
    let Some(kept) = usize::try_from(call.int(1)).ok().and_then(|dropped| len.checked_sub(dropped)) else {
        bail!(ARRAY_SUBSCRIPT_ERROR, "number of elements to trim must be between 0 and {len}");
    };
    Ok(nested::array(call.arena, array_items(call.args[0]).take(kept)))
}

fn filled_type(args: &[Argument]) -> Result<Type> {
    let dimensions = args[1].constant.and_then(Datum::non_null).map_or(1, array_len);
    if dimensions > DIMENSIONS_MAX {
        bail!(
            PROGRAM_LIMIT_EXCEEDED,
            "number of array dimensions ({dimensions}) exceeds the maximum allowed ({DIMENSIONS_MAX})"
        );
    }
    Ok((0..dimensions.max(1)).fold(args[0].ty.clone(), |ty, _| Type::array(ty)))
}

fn fill<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    if call.args[1..].iter().any(|bounds| bounds.is_null()) {
        bail!(NULL_VALUE_NOT_ALLOWED, "dimension array or low bound array cannot be null");
    }
    if call.args[1..].iter().any(|&bounds| array_items(bounds).any(Datum::is_null)) {
        bail!(NULL_VALUE_NOT_ALLOWED, "dimension values cannot be null");
    }
    let lengths: Vec<i64> = array_items(call.args[1]).map(Datum::int).collect();
    if let Some(&lower_bounds) = call.args.get(2) {
        if array_len(lower_bounds) != lengths.len() {
            bail!(ARRAY_SUBSCRIPT_ERROR, "wrong number of array subscripts");
        }
        if array_items(lower_bounds).any(|bound| bound.int() != 1) {
            return Err(SqlError::unsupported("an array with a lower bound other than 1"));
        }
    }
    let too_large =
        || error!(PROGRAM_LIMIT_EXCEEDED, "array size exceeds the maximum allowed ({FILLED_BYTES_MAX} bytes)");
    if lengths.iter().any(|&length| length < 0) {
        return Err(too_large());
    }
    if lengths.is_empty() || lengths.contains(&0) {
        return Ok(nested::array(call.arena, []));
    }
    if super::depth(&call.types[0]) + lengths.len() != super::depth(call.returns) {
        return Err(SqlError::unsupported("array_fill with several lengths that are not constants"));
    }
    let mut item_bytes = Vec::new();
    lengths.iter().rev().try_fold(call.args[0], |item, &length| {
        item_bytes.clear();
        nested::push_item(&mut item_bytes, item);
        if item_bytes.len().saturating_mul(length as usize) > FILLED_BYTES_MAX {
            return Err(too_large());
        }
        Ok(nested::array(call.arena, std::iter::repeat_n(item, length as usize)))
    })
}
