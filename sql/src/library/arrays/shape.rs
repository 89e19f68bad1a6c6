//! The dimensions and bounds of an array.

use super::elements;
use crate::Type::{Int4, Text};
use crate::function::{Call, Function, Param};
use crate::nested::{array_items, array_len};
use crate::{Datum, Type};

pub(super) fn declare(table: &mut Vec<Function>) {
    let along = || [Param::Array, Int4.into()];
    table.extend([
        Function::scalar("array_length", along(), Int4, "The length of a dimension.", |call| Ok(length(call).into())),
        Function::scalar("array_upper", along(), Int4, "A dimension's last subscript.", |call| Ok(length(call).into())),
        Function::scalar("array_lower", along(), Int4, "A dimension's first subscript.", |call| {
            Ok(length(call).map(|_| 1_i64).into())
        }),
        Function::scalar("array_ndims", [Param::Array], Int4, "The number of dimensions.", |call| {
            Ok((array_len(call.args[0]) > 0).then(|| call.types[0].dimensions() as i64).into())
        }),
        Function::scalar("array_dims", [Param::Array], Text, "The bounds, such as `[1:2][1:3]`.", |call| {
            let bounds: String = lengths(&call.types[0], call.args[0]).map(|length| format!("[1:{length}]")).collect();
            Ok(if bounds.is_empty() { Datum::Null } else { call.new_text(&bounds) })
        }),
        Function::scalar("cardinality", [Param::Array], Int4, "The number of elements.", |call| {
            let (ty, array) = (&call.types[0], call.args[0]);
            Ok(Datum::Int(if ty.dimensions() == 1 { array_len(array) } else { elements(ty, array).count() } as i64))
        }),
    ]);
}

/// The length of each dimension. An empty array has no dimensions.
pub(super) fn lengths<'a>(ty: &Type, array: Datum<'a>) -> impl Iterator<Item = usize> + use<'a> {
    let mut remaining = ty.dimensions();
    let firsts = std::iter::successors(array.non_null().filter(|_| remaining > 0), move |&outer| {
        remaining -= 1;
        array_items(outer).next()?.non_null().filter(|_| remaining > 0)
    });
    firsts.map(array_len).take_while(|&length| length > 0)
}

/// The length of the first argument along the dimension that the second gives.
pub(super) fn length(call: &Call) -> Option<i64> {
    Some(lengths(&call.types[0], call.args[0]).nth(usize::try_from(call.int(1) - 1).ok()?)? as i64)
}
