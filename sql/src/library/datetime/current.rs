//! The current date and time, and the rounding that `timestamp(p)` and interval qualifiers call for.

use crate::Type::{Date, Int4, Text, Time, Timestamp, TimestampTz};
use crate::datetime::*;
use crate::function::{Call, Function, Kernel, Returns};
use crate::{Datum, Result, SqlError, Type};

const NO_PARAMS: [Type; 0] = [];

pub(super) fn declare(table: &mut Vec<Function>) {
    let began = "When the transaction began.";
    let rounded: [(_, _, _, Kernel); _] = [
        ("current_timestamp", TimestampTz, began, |call| round_now(call, call.env.transaction_start)),
        ("localtimestamp", Timestamp, "The local date and time when the transaction began.", |call| {
            round_now(call, call.env.local_now())
        }),
        ("localtime", Time, "The local time when the transaction began.", |call| {
            round_now(call, split_timestamp(call.env.local_now()).1)
        }),
    ];
    for (name, returns, doc, kernel) in rounded {
        table.push(Function::scalar(name, NO_PARAMS, returns.clone(), doc, kernel));
        table.push(Function::scalar(name, [Int4], returns, doc, kernel));
    }
    for name in ["now", "transaction_timestamp"] {
        table.push(Function::scalar(name, NO_PARAMS, TimestampTz, began, |call| Ok(call.env.transaction_start.into())));
    }
    table.extend([
        Function::scalar("current_date", NO_PARAMS, Date, "The local date when the transaction began.", |call| {
            Ok(timestamp_to_date(call.env.local_now()).into())
        }),
        Function::scalar("statement_timestamp", NO_PARAMS, TimestampTz, "When the statement began.", |call| {
            Ok(call.env.statement_start.into())
        }),
        Function::scalar("clock_timestamp", NO_PARAMS, TimestampTz, "The instant of the call.", |_| {
            Ok(jiff::Timestamp::now().as_microsecond().into())
        })
        .volatile(),
        Function::scalar("timeofday", NO_PARAMS, Text, "The instant of the call, as text.", |call| {
            let now = jiff::Timestamp::now().to_zoned_datetime(call.env.time_zone.clone());
            Ok(call.new_text(&now.strftime("%a %b %d %H:%M:%S%.6f %Y %Z").to_string()))
        })
        .volatile(),
        Function::scalar("current_time", [Int4], Returns::Computed(|_| Err(no_zoned_time())), "", |_| {
            Err(no_zoned_time())
        })
        .defaults(&["6"]),
        Function::scalar("$precision", [Type::Interval, Int4], Type::Interval, "", round_interval),
        Function::scalar("$interval_fields", [Type::Interval, Text], Type::Interval, "", |call| {
            Ok(call.interval(0).truncate(IntervalFields::parse(call.text(1))?.finest()).into())
        }),
        Function::scalar("$interval_literal", [Text, Text], Type::Interval, "", |call| {
            let fields = IntervalFields::parse(call.text(1))?;
            Ok(parse_interval(call.text(0), fields)?.truncate(fields.finest()).into())
        }),
    ]);
    for ty in [Time, Timestamp, TimestampTz] {
        table.push(Function::scalar("$precision", [ty.clone(), Int4], ty, "", |call| {
            round(call.returns, call.int(0), call.int(1))
        }));
    }
}

fn no_zoned_time() -> SqlError {
    SqlError::unsupported("type time with time zone").hint("Use localtime or current_timestamp.")
}

fn round_now(call: &Call, now: i64) -> Result<Datum<'static>> {
    round(call.returns, now, call.args.first().map_or(PRECISION_MAX, |digits| digits.int()))
}

fn round(ty: &Type, value: i64, digits: i64) -> Result<Datum<'static>> {
    Ok(if *ty == Time { round_micros(value, digits)? as i64 } else { round_timestamp(value, digits)? }.into())
}

fn round_interval<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let interval = call.interval(0);
    if !interval.is_finite() {
        return Ok(call.args[0]);
    }
    Ok(Interval::new(interval.months, interval.days, round_micros(interval.micros, call.int(1))?)?.into())
}
