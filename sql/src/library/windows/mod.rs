//! The window functions. The executor computes them, since they need whole partitions.

use crate::Type::{Float8, Int4, Int8};
use crate::function::WindowFunction::*;
use crate::function::{Body, Function, Param, Returns};

pub(super) fn declare(table: &mut Vec<Function>) {
    let mut add = |name, params: &[Param], returns: Returns, function, doc| {
        let function = Function::new(name, params.to_vec(), returns, Body::Window(function), doc).called_on_null();
        // Only the forms of `lag` and `lead` that take a default.
        table.push(if params.len() == 3 { function.unifying() } else { function });
    };
    add("row_number", &[], Int8.into(), RowNumber, "The row's place in its partition, from 1.");
    add("rank", &[], Int8.into(), Rank, "The place of the row's first peer.");
    add("dense_rank", &[], Int8.into(), DenseRank, "The place of the row's group of peers.");
    add("percent_rank", &[], Float8.into(), PercentRank, "(rank - 1) / (rows - 1).");
    add("cume_dist", &[], Float8.into(), CumeDist, "The share of rows that come before the row or are its peers.");
    add("ntile", &[Int4.into()], Int4.into(), Ntile, "The row's bucket, of this many of nearly equal size.");

    let params = [Param::Element, Int4.into(), Param::Element];
    for count in 1..=params.len() {
        let params = &params[..count];
        add("lag", params, Returns::Element, Lag, "The value some rows before (1 by default), or else a default.");
        add("lead", params, Returns::Element, Lead, "The value some rows after (1 by default), or else a default.");
    }
    add("first_value", &params[..1], Returns::Element, FirstValue, "The value at the frame's first row.");
    add("last_value", &params[..1], Returns::Element, LastValue, "The value at the frame's last row.");
    add("nth_value", &params[..2], Returns::Element, NthValue, "The value at the frame's nth row.");
}
