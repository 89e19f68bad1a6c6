//! Arithmetic on dates, times, timestamps and intervals.

use jiff::tz::TimeZone;

use crate::Type::{Bool, Date, Float8, Int4, Text, Time, Timestamp, TimestampTz};
use crate::datetime::*;
use crate::function::{Call, Function, Kernel};
use crate::{Datum, Result, Type, bail};

const INTERVAL: Type = Type::Interval;

pub(super) fn declare(table: &mut Vec<Function>) {
    let mut operator = |name, params: [Type; 2], returns: Type, doc, kernel: Kernel| {
        table.push(Function::scalar(name, params, returns, doc, kernel));
    };
    operator("+", [Date, Int4], Date, "Adds days.", |call| add_days(call.int(0), call.int(1)));
    operator("+", [Int4, Date], Date, "Adds days.", |call| add_days(call.int(1), call.int(0)));
    operator("-", [Date, Int4], Date, "Subtracts days.", |call| add_days(call.int(0), -call.int(1)));
    operator("-", [Date, Date], Int4, "The number of days between two dates.", days_between);
    operator("+", [Date, Time], Timestamp, "A time on a date.", |call| at_time(call.int(0), call.int(1)));
    operator("+", [Time, Date], Timestamp, "A time on a date.", |call| at_time(call.int(1), call.int(0)));
    operator("-", [Time, Time], INTERVAL, "The time between two times.", |call| {
        Ok(Interval::from_micros(call.int(0) - call.int(1)).into())
    });
    for (ty, returns) in [(Date, Timestamp), (Time, Time), (Timestamp, Timestamp), (TimestampTz, TimestampTz)] {
        let (add, subtract) = ("Adds an interval.", "Subtracts an interval.");
        operator("+", [ty.clone(), INTERVAL], returns.clone(), add, |call| shift(call, 0, call.interval(1)));
        operator("+", [INTERVAL, ty.clone()], returns.clone(), add, |call| shift(call, 1, call.interval(0)));
        operator("-", [ty, INTERVAL], returns, subtract, |call| shift(call, 0, call.interval(1).checked_neg()?));
    }
    for ty in [Timestamp, TimestampTz] {
        operator("-", [ty.clone(), ty], INTERVAL, "The time that passed, in days of 24 hours.", |call| {
            Ok(difference(call.int(0), call.int(1))?.into())
        });
    }
    operator("+", [INTERVAL; 2], INTERVAL, "Adds intervals.", |call| {
        Ok(call.interval(0).checked_add(call.interval(1))?.into())
    });
    operator("-", [INTERVAL; 2], INTERVAL, "Subtracts intervals.", |call| {
        Ok(call.interval(0).checked_sub(call.interval(1))?.into())
    });
    operator("*", [INTERVAL, Float8], INTERVAL, "Multiplies an interval.", |call| {
        Ok(call.interval(0).checked_mul(call.float(1))?.into())
    });
    operator("*", [Float8, INTERVAL], INTERVAL, "Multiplies an interval.", |call| {
        Ok(call.interval(1).checked_mul(call.float(0))?.into())
    });
    operator("/", [INTERVAL, Float8], INTERVAL, "Divides an interval.", |call| {
        Ok(call.interval(0).checked_div(call.float(1))?.into())
    });
    declare_functions(table);
}

fn declare_functions(table: &mut Vec<Function>) {
    let mut add = |name, params: &[Type], returns: Type, doc, kernel: Kernel| {
        table.push(Function::scalar(name, params.to_vec(), returns, doc, kernel));
    };
    add("-", &[INTERVAL], INTERVAL, "Negates an interval.", |call| Ok(call.interval(0).checked_neg()?.into()));
    for params in [&[TimestampTz, INTERVAL][..], &[TimestampTz, INTERVAL, Text]] {
        add("date_add", params, TimestampTz, "Adds an interval by the clocks of a zone.", |call| {
            shift_in_zone(call, call.interval(1))
        });
        add("date_subtract", params, TimestampTz, "Subtracts an interval by the clocks of a zone.", |call| {
            shift_in_zone(call, call.interval(1).checked_neg()?)
        });
    }
    let finite = "Whether the value is neither infinity nor -infinity.";
    add("isfinite", &[Date], Bool, finite, |call| Ok(is_finite_date(call.int(0)).into()));
    add("isfinite", &[INTERVAL], Bool, finite, |call| Ok(call.interval(0).is_finite().into()));
    for ty in [Timestamp, TimestampTz] {
        let two = [ty.clone(), ty];
        add("isfinite", &two[..1], Bool, finite, |call| Ok(is_finite_timestamp(call.int(0)).into()));
        add("age", &two, INTERVAL, "The difference in years, months and days.", |call| {
            Ok(age(call.int(0), call.int(1), clock_of(call))?.into())
        });
        add("age", &two[..1], INTERVAL, "The years, months and days from then to the start of today.", |call| {
            let midnight = date_to_timestamp(timestamp_to_date(call.env.local_now()))?;
            Ok(age(to_instant(clock_of(call), midnight)?, call.int(0), clock_of(call))?.into())
        });
    }
    add("justify_hours", &[INTERVAL], INTERVAL, "Turns each 24 hours into a day.", |call| {
        justify(call, |interval| {
            Ok(Interval { months: interval.months, ..spread(Interval { months: 0, ..interval }, None)? })
        })
    });
    add("justify_days", &[INTERVAL], INTERVAL, "Turns each 30 days into a month.", |call| {
        justify(call, |interval| {
            Ok(Interval {
                micros: interval.micros,
                ..spread(Interval { micros: 0, ..interval }, Some(DAYS_PER_MONTH))?
            })
        })
    });
    add("justify_interval", &[INTERVAL], INTERVAL, "Turns hours into days and days into months.", |call| {
        justify(call, |interval| spread(interval, Some(DAYS_PER_MONTH)))
    });
}

/// The zone whose clocks the first argument is read by.
fn clock_of<'a>(call: &Call<'a>) -> &'a TimeZone {
    if call.types[0] == TimestampTz { &call.env.time_zone } else { &UTC }
}

fn add_days(date: i64, days: i64) -> Result<Datum<'static>> {
    Ok(if is_finite_date(date) { checked_date(date + days)? } else { date }.into())
}

fn days_between<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    if !is_finite_date(call.int(0)) || !is_finite_date(call.int(1)) {
        bail!(DATETIME_FIELD_OVERFLOW, "cannot subtract infinite dates");
    }
    Ok((call.int(0) - call.int(1)).into())
}

fn at_time(date: i64, time: i64) -> Result<Datum<'static>> {
    Ok(add_interval(date_to_timestamp(date)?, Interval::from_micros(time), None)?.into())
}

/// Adds an interval to the date, time or timestamp at `index`. A time wraps around midnight.
pub(super) fn shift(call: &Call, index: usize, interval: Interval) -> Result<Datum<'static>> {
    let value = call.int(index);
    Ok(Datum::Int(match call.types[index] {
        Date => add_interval(date_to_timestamp(value)?, interval, None)?,
        Time if !interval.is_finite() => bail!(DATETIME_FIELD_OVERFLOW, "cannot add infinite interval to time"),
        // The sum wraps in PostgreSQL too.
        Time => value.wrapping_add(interval.micros).rem_euclid(MICROS_PER_DAY),
        TimestampTz => add_interval(value, interval, Some(&call.env.time_zone))?,
        _ => add_interval(value, interval, None)?,
    }))
}

fn shift_in_zone(call: &Call, interval: Interval) -> Result<Datum<'static>> {
    Ok(add_interval(call.int(0), interval, Some(&call.zone_rules(2, call.int(0))?))?.into())
}

fn justify(call: &Call, justify: impl Fn(Interval) -> Result<Interval>) -> Result<Datum<'static>> {
    let interval = call.interval(0);
    Ok(if interval.is_finite() { justify(interval)? } else { interval }.into())
}

/// The same length with one sign throughout, in as many days, and then months, as it holds.
fn spread(interval: Interval, days_per_month: Option<i64>) -> Result<Interval> {
    let (span, day) = (interval.span(), i128::from(MICROS_PER_DAY));
    let days = (span / day) as i64;
    let (months, days) = days_per_month.map_or((0, days), |length| (days / length, days % length));
    Interval::new(months, days, span % day)
}
