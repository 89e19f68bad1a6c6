//! `to_char`, `to_date` and `to_timestamp` with templates such as `YYYY-MM-DD`.

mod assemble;
mod read;
mod template;
mod write;

use std::cell::Ref;

pub(crate) use read::read_exactly;
use template::Node;

use crate::Type::{Date, Interval, Text, Timestamp, TimestampTz};
use crate::datetime::{checked_date, join_timestamp, round_timestamp, to_instant};
use crate::function::{Call, Function};
use crate::{Datum, Result};

pub(super) fn declare(table: &mut Vec<Function>) {
    for ty in [Timestamp, TimestampTz, Interval] {
        table.push(Function::scalar("to_char", [ty, Text], Text, "Writes a date or a time by a template.", to_char));
    }
    table.extend([
        Function::scalar("to_date", [Text, Text], Date, "Reads a date by a template.", |call| {
            Ok(checked_date(read::read(call.text(0), &template(call)?, call.env)?.days)?.into())
        }),
        Function::scalar("to_timestamp", [Text, Text], TimestampTz, "Reads a timestamp by a template.", to_timestamp),
    ]);
}

fn template<'a>(call: &Call<'a>) -> Result<Ref<'a, Vec<Node>>> {
    call.memo.get(call.text(1), || Ok(template::parse(call.text(1))))
}

fn to_char<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    match write::Parts::of(&call.types[0], call.args[0], call.env) {
        Some(parts) if !call.text(1).is_empty() => call.build_text(|out| parts.write(&template(call)?, out)),
        _ => Ok(Datum::Null),
    }
}

fn to_timestamp<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let moment = read::read(call.text(0), &template(call)?, call.env)?;
    let local = join_timestamp(moment.days, moment.time)?;
    let instant = moment.zone.map_or_else(|| to_instant(&call.env.time_zone, local), |zone| zone.to_instant(local))?;
    Ok(moment.precision.map_or(Ok(instant), |digits| round_timestamp(instant, digits.into()))?.into())
}
