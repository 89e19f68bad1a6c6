//! Builds dates, times, timestamps and intervals from numbers.

use crate::Type::{Date, Float8, Int4, Text, Time, Timestamp, TimestampTz};
use crate::cast::float_overflow;
use crate::datetime::*;
use crate::function::{Call, Function};
use crate::{Datum, Result, Type, bail, error};

pub(super) fn declare(table: &mut Vec<Function>) {
    const PARAMS: [Type; 7] = [Int4, Int4, Int4, Int4, Int4, Float8, Text];
    const NAMES: &[&str] = &["year", "month", "mday", "hour", "min", "sec", "timezone"];
    let zoned = "The instant at which a zone's clocks show a date and a time.";
    table.extend([
        Function::scalar("make_date", [Int4, Int4, Int4], Date, "A date. A negative year is BC.", |call| {
            Ok(checked_date(day(call)?)?.into())
        })
        .named(&["year", "month", "day"]),
        Function::scalar("make_time", [Int4, Int4, Float8], Time, "A time of day.", |call| Ok(time(call, 0)?.into()))
            .named(&NAMES[3..6]),
        Function::scalar("make_timestamp", PARAMS[..6].to_vec(), Timestamp, "A date with a time.", |call| {
            Ok(checked_timestamp(local(call)?)?.into())
        })
        .named(&NAMES[..6]),
        Function::scalar("make_timestamptz", PARAMS[..6].to_vec(), TimestampTz, zoned, |call| {
            Ok(to_instant(&call.env.time_zone, local(call)?)?.into())
        })
        .named(&NAMES[..6]),
        Function::scalar("make_timestamptz", PARAMS, TimestampTz, zoned, |call| {
            let (local, name) = (local(call)?, call.text(6));
            Ok(call.memo.get(name, || offset_or_zone(name, call))?.to_instant(local)?.into())
        })
        .named(NAMES),
        Function::scalar(
            "make_interval",
            [Int4, Int4, Int4, Int4, Int4, Int4, Float8],
            Type::Interval,
            "An interval from counts that each default to 0.",
            make_interval,
        )
        .named(&["years", "months", "weeks", "days", "hours", "mins", "secs"])
        .defaults(&["0"; 7]),
        Function::scalar("to_timestamp", [Float8], TimestampTz, "The instant so many seconds after 1970.", |call| {
            Ok(from_epoch_seconds(call.float(0))?.into())
        }),
    ]);
}

fn day(call: &Call) -> Result<i64> {
    let (year, month, day) = (call.int(0), call.int(1), call.int(2));
    existing_day(year + i64::from(year < 0), month, day)
        .filter(|_| year != 0)
        .ok_or_else(|| error!(DATETIME_FIELD_OVERFLOW, "date field value out of range: {year}-{month:02}-{day:02}"))
}

fn time(call: &Call, first: usize) -> Result<i64> {
    let (hour, minute, second) = (call.int(first), call.int(first + 1), call.float(first + 2));
    let micros = (second * MICROS_PER_SECOND as f64).round_ties_even();
    existing_time(hour, minute, micros as i64)
        .filter(|_| micros <= MICROS_PER_MINUTE as f64)
        .ok_or_else(|| error!(DATETIME_FIELD_OVERFLOW, "time field value out of range: {hour}:{minute:02}:{second:02}"))
}

fn local(call: &Call) -> Result<i64> {
    join_timestamp(day(call)?, time(call, 3)?)
}

/// Here, unlike in `AT TIME ZONE`, `+08` is east of Greenwich.
fn offset_or_zone(name: &str, call: &Call) -> Result<Zone> {
    if name.starts_with(|c: char| c.is_ascii_digit()) {
        let error = error!(INVALID_PARAMETER_VALUE, "invalid input syntax for type numeric time zone: \"{name}\"");
        return Err(error.hint("Numeric time zones must have \"-\" or \"+\" as first character."));
    }
    match parse_offset(name).map(Zone::fixed) {
        Ok(Some(zone)) => Ok(zone),
        Err(Fault::Syntax) => Zone::find(name, &call.env.time_zone),
        _ => bail!(INVALID_PARAMETER_VALUE, "numeric time zone \"{name}\" out of range"),
    }
}

fn make_interval<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let micros = (call.float(6) * MICROS_PER_SECOND as f64).round_ties_even();
    if !micros.is_finite() {
        return Err(if call.float(6).is_finite() { float_overflow() } else { out_of_range("interval") });
    }
    let minutes = i128::from(call.int(4) * 60 + call.int(5));
    let micros = (micros as i128).saturating_add(minutes * i128::from(MICROS_PER_MINUTE));
    Ok(Interval::new(call.int(0) * 12 + call.int(1), call.int(2) * 7 + call.int(3), micros)?.into())
}
