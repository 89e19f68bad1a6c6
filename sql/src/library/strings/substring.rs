//! Parts of strings and of binary strings, by position.

use super::{char_count, check_size, find, join, split_after};
use crate::Type::{Bytea, Int4, Text};
use crate::function::{Call, Function};
use crate::{Datum, Result, bail};

pub(super) fn declare(table: &mut Vec<Function>) {
    for ty in [Text, Bytea] {
        for name in ["substring", "substr"] {
            for params in [vec![ty.clone(), Int4], vec![ty.clone(), Int4, Int4]] {
                let doc = "The part from a position, counted from 1, of a given length or to the end.";
                table.push(Function::scalar(name, params, ty.clone(), doc, |call| {
                    slice(call.args[0], call.int(1), call.args.get(2).map(|count| count.int()))
                }));
            }
        }
        for params in [vec![ty.clone(), ty.clone(), Int4], vec![ty.clone(), ty.clone(), Int4, Int4]] {
            table.push(Function::scalar("overlay", params, ty.clone(), "Replaces the part at a position.", overlay));
        }
    }
    for (name, ty) in [("position", Text), ("strpos", Text), ("position", Bytea)] {
        let doc = "Where a substring first occurs, counted from 1, or 0.";
        table.push(Function::scalar(name, [ty.clone(), ty], Int4, doc, |call| {
            Ok(Datum::Int(match (find(call.bytes(0), call.bytes(1)), call.args[0]) {
                (None, _) => 0,
                (Some(at), Datum::Text(text)) => char_count(&text[..at]) + 1,
                (Some(at), _) => at as i64 + 1,
            }))
        }));
    }
    table.extend([
        Function::scalar("left", [Text, Int4], Text, "The first n characters, or all but the last -n.", |call| {
            let (text, count) = (call.text(0), call.int(1));
            Ok(split_after(text, if count < 0 { char_count(text) + count } else { count }).0.into())
        }),
        Function::scalar("right", [Text, Int4], Text, "The last n characters, or all but the first -n.", |call| {
            let (text, count) = (call.text(0), call.int(1));
            // PostgreSQL's negation wraps, so the least integer skips nothing.
            let skipped = if count < 0 { (count as i32).wrapping_neg().into() } else { char_count(text) - count };
            Ok(split_after(text, skipped).1.into())
        }),
    ]);
}

/// Positions before the first count towards `count`.
#[inline]
fn slice(string: Datum<'_>, start: i64, count: Option<i64>) -> Result<Datum<'_>> {
    if count.is_some_and(|count| count < 0) {
        bail!(SUBSTRING_ERROR, "negative substring length not allowed");
    }
    let skipped = start.max(1) - 1;
    let taken = count.map(|count| (start - 1 + count - skipped).max(0));
    if let Datum::Text(text) = string {
        let rest = split_after(text, skipped).1;
        return Ok(taken.map_or(rest, |taken| split_after(rest, taken).0).into());
    }
    let rest = string.bytes().get(skipped as usize..).unwrap_or_default();
    Ok(Datum::Bytes(taken.and_then(|taken| rest.get(..taken as usize)).unwrap_or(rest)))
}

fn overlay<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (string, placed, start) = (call.args[0], call.args[1], call.int(2));
    let count = match (call.args.get(3), placed) {
        (Some(count), _) => count.int(),
        (None, Datum::Text(text)) => char_count(text),
        (None, bytes) => bytes.bytes().len() as i64,
    };
    let before = slice(string, 1, Some(start - 1))?;
    if i32::try_from(start + count).is_err() {
        bail!(NUMERIC_VALUE_OUT_OF_RANGE, "integer out of range");
    }
    let pieces = [before, placed, slice(string, start + count, None)?];
    if let Datum::Text(_) = string {
        return join(call, &pieces.map(Datum::text));
    }
    check_size(pieces.iter().map(|piece| piece.bytes().len()).sum())?;
    Ok(call.new_bytes(&pieces.map(Datum::bytes).concat()))
}
