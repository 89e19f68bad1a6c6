//! Puts an array's items in another order.

use rand::seq::SliceRandom;

use crate::Type::{Bool, Int4};
use crate::compare::compare;
use crate::function::{Call, Function, Param, Returns};
use crate::nested::{self, array_items, array_len};
use crate::{Datum, Result, bail};

pub(super) fn declare(table: &mut Vec<Function>) {
    let sort_params = [Param::Array, Bool.into(), Bool.into()];
    for count in 1..=3 {
        let doc = "Sorts the items. NULL counts as the greatest unless `nulls_first` is given.";
        let function = Function::scalar("array_sort", sort_params[..count].to_vec(), Returns::Array, doc, sort);
        table.push(function.named(&["array", "descending", "nulls_first"][..count]));
    }
    table.extend([
        Function::scalar("array_reverse", [Param::Array], Returns::Array, "Reverses the items.", |call| {
            Ok(reorder(call, |items| items.reverse()))
        }),
        Function::scalar("array_shuffle", [Param::Array], Returns::Array, "Shuffles the items.", |call| {
            Ok(reorder(call, |items| items.shuffle(&mut rand::rng())))
        })
        .volatile(),
        Function::scalar("array_sample", [Param::Array, Int4.into()], Returns::Array, "Picks items at random.", sample)
            .volatile(),
    ]);
}

fn reorder<'a>(call: &Call<'a>, arrange: impl FnOnce(&mut Vec<Datum<'a>>)) -> Datum<'a> {
    let mut items = array_items(call.args[0]).collect();
    arrange(&mut items);
    nested::array(call.arena, items)
}

fn sort<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let ty = call.returns.element().expect("the result is an array");
    let descending = call.args.get(1).is_some_and(|flag| flag.bool());
    let nulls_first = call.args.get(2).map_or(descending, |flag| flag.bool());
    Ok(reorder(call, |items| {
        items.sort_by(|&left, &right| match (left.is_null(), right.is_null()) {
            (false, false) if descending => compare(ty, right, left),
            (false, false) => compare(ty, left, right),
            (left_null, right_null) => (left_null != nulls_first).cmp(&(right_null != nulls_first)),
        });
    }))
}

fn sample<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let len = array_len(call.args[0]);
    let Some(size) = usize::try_from(call.int(1)).ok().filter(|&size| size <= len) else {
        bail!(INVALID_PARAMETER_VALUE, "sample size must be between 0 and {len}");
    };
    Ok(reorder(call, |items| {
        items.shuffle(&mut rand::rng());
        items.truncate(size);
    }))
}
