//! `(start, end) OVERLAPS (start, end)`, where either end may be a length.

use super::operators::shift;
use crate::function::{Call, Function};
use crate::{Datum, Result, Type};

pub(super) fn declare(table: &mut Vec<Function>) {
    let doc = "Whether two periods share a moment. A period holds its start and not its end.";
    for ty in [Type::Time, Type::Timestamp, Type::TimestampTz] {
        for first in [&ty, &Type::Interval] {
            for second in [&ty, &Type::Interval] {
                let params = [&ty, first, &ty, second].map(Type::clone);
                table.push(Function::scalar("overlaps", params, Type::Bool, doc, overlaps).called_on_null());
            }
        }
    }
}

/// The earlier end and the later. If only one is known, it counts as the earlier.
fn period(call: &Call, index: usize) -> Result<Option<(i64, Option<i64>)>> {
    let (start, mut end) = (call.args[index], call.args[index + 1]);
    if call.types[index + 1] == Type::Interval && !end.is_null() {
        end = if start.is_null() { Datum::Null } else { shift(call, index, call.interval(index + 1))? };
    }
    Ok(match (start, end) {
        (Datum::Int(start), Datum::Int(end)) => Some((start.min(end), Some(start.max(end)))),
        (Datum::Int(known), _) | (_, Datum::Int(known)) => Some((known, None)),
        _ => None,
    })
}

fn overlaps<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (Some(left), Some(right)) = (period(call, 0)?, period(call, 2)?) else { return Ok(Datum::Null) };
    let (first, second) = (left.min(right), left.max(right));
    Ok(match (first.1, second.1) {
        (Some(end), _) if first.0 < second.0 && second.0 < end => true.into(),
        (Some(_), Some(_)) => (first.0 == second.0).into(),
        _ => Datum::Null,
    })
}
