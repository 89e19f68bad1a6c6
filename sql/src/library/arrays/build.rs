//! Joins, trims and fills arrays.

use super::DEEPEST;
use super::shape::lengths;
use crate::Type::Int4;
use crate::function::{Argument, Call, Function, Kernel, Param, Returns};
use crate::nested::{self, array_items, array_len};
use crate::{Datum, Result, SqlError, Type, bail, check_size, error};

/// As in PostgreSQL.
const DIMENSIONS_MAX: usize = 6;

pub(super) fn declare(table: &mut Vec<Function>) {
    use Param::{Array, DeepArray, Element};
    let joins: [(_, _, _, _, Kernel); _] = [
        ("array_cat", [DeepArray, DeepArray], DEEPEST, "Joins two arrays. A NULL array counts as empty.", concatenate),
        ("array_append", [DeepArray, Element], Returns::Array, "Adds an element at the end.", |call| {
            call.new_array(extended(call, 0)?.chain([call.args[1]]))
        }),
        ("array_prepend", [Element, DeepArray], Returns::Array, "Adds an element at the start.", |call| {
            call.new_array([call.args[0]].into_iter().chain(extended(call, 1)?))
        }),
    ];
    for (name, params, returns, doc, kernel) in joins {
        for name in [name, "||"] {
            table
                .push(Function::scalar(name, params.clone(), returns.clone(), doc, kernel).unifying().called_on_null());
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

/// An array of one dimension fewer than the other becomes one item of it.
fn concatenate<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let dimensions = call.returns.dimensions();
    let incompatible =
        |detail: &str| error!(ARRAY_SUBSCRIPT_ERROR, "cannot concatenate incompatible arrays").detail(detail);
    let promoted = |index: usize| match (call.args[index], dimensions - call.types[index].dimensions()) {
        (array, missing) if missing == 0 || array.is_null() || array_len(array) == 0 => Ok(array),
        (array, 1) => Ok(nested::array(call.arena, [array])),
        _ => Err(incompatible("Arrays may differ by at most one in their number of dimensions.")),
    };
    let (left, right) = (promoted(0)?, promoted(1)?);
    if left.is_null() || right.is_null() {
        return Ok(left.non_null().unwrap_or(right));
    }
    let item_shape = |array| lengths(call.returns, array).skip(1);
    if array_len(left) > 0 && array_len(right) > 0 && !item_shape(left).eq(item_shape(right)) {
        return Err(incompatible("Arrays with differing dimensions are not compatible for concatenation."));
    }
    call.new_array(array_items(left).chain(array_items(right)))
}

/// The elements of the array that one is added to. NULL has none.
fn extended<'a>(call: &Call<'a>, index: usize) -> Result<impl Iterator<Item = Datum<'a>> + use<'a>> {
    if lengths(&call.types[index], call.args[index]).count() > 1 {
        bail!(DATA_EXCEPTION, "argument must be empty or one-dimensional array");
    }
    Ok(call.args[index].non_null().into_iter().flat_map(array_items))
}

fn trim<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let len = array_len(call.args[0]);
    let Some(kept) = usize::try_from(call.int(1)).ok().and_then(|dropped| len.checked_sub(dropped)) else {
        bail!(ARRAY_SUBSCRIPT_ERROR, "number of elements to trim must be between 0 and {len}");
    };
    call.new_array(array_items(call.args[0]).take(kept))
}

fn filled_type(args: &[Argument]) -> Result<Type> {
    if args[0].ty.element().is_some() {
        bail!(UNDEFINED_OBJECT, "could not find array type for data type {}", args[0].ty.name());
    }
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

    if lengths.iter().any(|&length| length < 0) {
        bail!(PROGRAM_LIMIT_EXCEEDED, "array size exceeds the maximum allowed");
    }
    if lengths.is_empty() || lengths.contains(&0) {
        return Ok(nested::array(call.arena, []));
    }
    if lengths.len() != call.returns.dimensions() {
        return Err(SqlError::unsupported("array_fill of several dimensions whose lengths are not constants"));
    }
    let mut item_bytes = Vec::new();
    lengths.iter().rev().try_fold(call.args[0], |item, &length| {
        item_bytes.clear();
        nested::push_item(&mut item_bytes, item);
        check_size(item_bytes.len().saturating_mul(length as usize))?;
        call.new_array(std::iter::repeat_n(item, length as usize))
    })
}
