//! What the binder calls for constructors, subscripts and the like. It works out the types of the results itself.

use std::cmp::Ordering;
use std::hash::{DefaultHasher, Hasher};

use crate::compare::compare;
use crate::function::{Body, Call, Function, FunctionId, Kernel, Param, Rows};
use crate::nested::{self, array_items, array_len};
use crate::numeric::Numeric;
use crate::{Datum, Result, Type, bail, cast, check_size};

pub(super) fn declare(table: &mut Vec<Function>) {
    let hidden = |name, kernel: Kernel| Function::scalar(name, [Param::Any], Type::Unknown, "", kernel).variadic();
    table.extend([
        hidden("$row", make_row).called_on_null(),
        hidden("$make_array", make_array).called_on_null(),
        hidden("$item", item),
        hidden("$slice", |call| Ok(slice(call, call.args[0], &call.types[0], &call.args[1..]))),
        hidden("$any", any).called_on_null(),
        hidden("$spread", spread).called_on_null(),
        hidden("$constrain", constrain),
        hidden("$fit_length", |call| cast::fit_length(call.returns, call.args[0], call.env, call.arena)),
        hidden("$not_null", not_null).called_on_null(),
        hidden("$limit", limit),
        hidden("$offset", offset),
        hidden("$draw", draw),
        Function::set("$once", [Param::Any], Type::Unknown, "", once).called_on_null(),
    ]);
}

fn make_row<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    call.build(|out| {
        call.args.iter().for_each(|item| nested::push_item(out, *item));
        // The text form doubles its quotes at each level, and printing cannot fail.
        check_size(out.len().saturating_mul(2_usize.saturating_pow(quoting_depth(call.returns))))?;
        Ok(call.new_bytes(out))
    })
}

fn quoting_depth(ty: &Type) -> u32 {
    let inner = ty.leaf().fields().map(|fields| fields.iter().map(|field| quoting_depth(&field.ty)).max());
    u32::from(ty.element().is_some()) + inner.map_or(0, |inner| inner.unwrap_or(0) + 1)
}

/// The second argument is the column's name.
fn not_null<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    if call.args[0].is_null() {
        bail!(NOT_NULL_VIOLATION, "null value in column \"{}\" violates not-null constraint", call.text(1));
    }
    Ok(call.args[0])
}

fn make_array<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let items = call.args.iter().copied();
    // A file's lists of lists may be ragged, but PostgreSQL's arrays may not.
    if let Some(element @ Type::Array(_)) = call.returns.element() {
        let mut shapes = items.clone().map(|item| shape(item, element));
        let first = shapes.next().unwrap_or_default();
        if shapes.any(|shape| shape != first) {
            bail!(
                ARRAY_SUBSCRIPT_ERROR,
                "multidimensional arrays must have array expressions with matching dimensions"
            );
        }
        if first.is_empty() {
            return Ok(nested::array(call.arena, []));
        }
    }
    call.new_array(items)
}

/// The length of each dimension. An array that is empty or NULL has none.
fn shape(mut array: Datum, mut ty: &Type) -> Vec<usize> {
    let mut lengths = Vec::new();
    while let Some(element) = ty.element()
        && let Some(first) = array.non_null().and_then(|array| array_items(array).next())
    {
        lengths.push(array_len(array));
        (array, ty) = (first, element);
    }
    lengths
}

/// Counts from 0.
fn item<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let offset = usize::try_from(call.int(1)).ok();
    Ok(offset.and_then(|offset| array_items(call.args[0]).nth(offset)).unwrap_or(Datum::Null))
}

/// `bounds` has the first and the last offset to keep in each dimension, counted from 0.
fn slice<'a>(call: &Call<'a>, array: Datum<'a>, ty: &Type, bounds: &[Datum]) -> Datum<'a> {
    let [first, last, inner @ ..] = bounds else { return array };
    let Some(element) = ty.element().filter(|_| !array.is_null()) else { return nested::array(call.arena, []) };
    let kept = (0..).zip(array_items(array)).filter(|(offset, _)| (first.int()..=last.int()).contains(offset));
    let items = kept.map(|(_, item)| slice(call, item, element, inner));
    nested::array(call.arena, items.filter(|item| inner.is_empty() || array_len(*item) > 0))
}

/// Takes a value, an array, and whether the test passes when the value is less than, equal to or greater than an item.
fn any<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    Ok(any_within(call, call.args[1], &call.types[1]).into())
}

fn any_within(call: &Call, item: Datum, ty: &Type) -> Option<bool> {
    let item = item.non_null()?;
    let Some(element) = ty.element() else {
        return Some(call.bool(match compare(ty, call.args[0].non_null()?, item) {
            Ordering::Less => 2,
            Ordering::Equal => 3,
            Ordering::Greater => 4,
        }));
    };
    let mut result = Some(false);
    for item in array_items(item) {
        match any_within(call, item, element) {
            Some(true) => return Some(true),
            Some(false) => {}
            None => result = None,
        }
    }
    result
}

/// `VARIADIC`. Takes a function's place in the table, its first arguments, and an array of the others.
fn spread<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (function, last) = (FunctionId::all().nth(call.int(0) as usize).map(FunctionId::get), call.args.len() - 1);
    let Some(&Function { name, strict, body: Body::Scalar(kernel), .. }) = function else {
        bail!(FEATURE_NOT_SUPPORTED, "VARIADIC is not supported for a function that is not scalar");
    };
    // To `format`, a NULL array is an empty one.
    if call.args[last].is_null() && name != "format" {
        return Ok(Datum::Null);
    }
    let mut items = vec![call.args[last]];
    for _ in 0..call.types[last].dimensions() {
        items = items.into_iter().filter(|array| !array.is_null()).flat_map(array_items).collect();
    }
    let types = [&call.types[1..last], &vec![call.types[last].leaf().clone(); items.len()]].concat();
    let args = [&call.args[1..last], &items].concat();
    if strict && args.iter().any(|arg| arg.is_null()) {
        return Ok(Datum::Null);
    }
    Ok(kernel(&Call { args: &args, types: &types, ..*call })?.copy_to(call.arena))
}

fn constrain<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let value = Numeric::from_datum(&call.types[0], call.args[0]);
    Ok(value.constrain(call.int(1) as i32, call.int(2) as i32)?.to_datum(call.arena))
}

fn limit<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    if call.int(0) < 0 {
        bail!(INVALID_ROW_COUNT_IN_LIMIT_CLAUSE, "LIMIT must not be negative");
    }
    Ok(call.args[0])
}

fn offset<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    if call.int(0) < 0 {
        bail!(INVALID_ROW_COUNT_IN_RESULT_OFFSET_CLAUSE, "OFFSET must not be negative");
    }
    Ok(call.args[0])
}

/// A number in `[0, 1)` that a row decides, for a repeatable sample.
fn draw<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let mut hasher = DefaultHasher::new();
    hasher.write(call.bytes(0));
    let bits = hasher.finish() >> (u64::BITS - f64::MANTISSA_DIGITS);
    Ok(Datum::Float(bits as f64 / (1u64 << f64::MANTISSA_DIGITS) as f64))
}

/// The one row of a scalar function in `FROM`.
fn once<'a>(call: &Call<'a>) -> Result<Rows<'a>> {
    Ok(Box::new(std::iter::once(Ok(call.args[0]))))
}
