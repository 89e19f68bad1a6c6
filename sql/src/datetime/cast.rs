//! Casts among dates, times, timestamps and intervals.

use super::*;
use crate::function::{Call, Kernel};
use crate::{Datum, Result, Type, bail, error};

/// The cast between two different date and time types, if PostgreSQL has one.
pub fn cast_kernel(from: &Type, to: &Type) -> Option<Kernel> {
    use Type::{Date, Time, Timestamp, TimestampTz};
    Some(match (from, to) {
        (Date, Timestamp) => |call| Ok(date_to_timestamp(call.int(0))?.into()),
        (Date, TimestampTz) => |call| Ok(to_instant(&call.env.time_zone, date_to_timestamp(call.int(0))?)?.into()),
        (Timestamp, Date) => |call| Ok(timestamp_to_date(call.int(0)).into()),
        (Timestamp, Time) => |call| Ok(time_of_day(call.int(0))),
        (Timestamp, TimestampTz) => |call| Ok(to_instant(&call.env.time_zone, call.int(0))?.into()),
        (TimestampTz, Date) => |call| Ok(timestamp_to_date(local(call)).into()),
        (TimestampTz, Time) => |call| Ok(time_of_day(local(call))),
        (TimestampTz, Timestamp) => |call| {
            Ok(if is_finite_timestamp(call.int(0)) { checked_timestamp(local(call))? } else { call.int(0) }.into())
        },
        (Time, Type::Interval) => |call| Ok(Interval::from_micros(call.int(0)).into()),
        (Type::Interval, Time) => interval_to_time,
        _ => return None,
    })
}

fn local(call: &Call) -> i64 {
    to_local(&call.env.time_zone, call.int(0))
}

#[inline]
pub(crate) fn date_to_timestamp(days: i64) -> Result<i64> {
    match days {
        DATE_INFINITY => Ok(i64::MAX),
        DATE_NEG_INFINITY => Ok(i64::MIN),
        _ => checked_timestamp(days.saturating_mul(MICROS_PER_DAY))
            .map_err(|_| error!(DATETIME_FIELD_OVERFLOW, "date out of range for timestamp")),
    }
}

#[inline]
pub(crate) fn timestamp_to_date(micros: i64) -> i64 {
    match micros {
        i64::MAX => DATE_INFINITY,
        i64::MIN => DATE_NEG_INFINITY,
        _ => split_timestamp(micros).0,
    }
}

/// The timestamp that lies so many seconds after 1970.
pub(crate) fn from_epoch_seconds(seconds: f64) -> Result<i64> {
    if seconds.is_nan() {
        bail!(DATETIME_FIELD_OVERFLOW, "timestamp cannot be NaN");
    }
    if seconds.is_infinite() {
        return Ok(seconds as i64);
    }
    // Counted from PostgreSQL's epoch, so that the last microsecond rounds as it does there.
    let micros = ((seconds - (POSTGRES_EPOCH_MICROS / MICROS_PER_SECOND) as f64) * 1e6).round_ties_even();
    checked_timestamp((micros as i64).saturating_add(POSTGRES_EPOCH_MICROS))
}

fn time_of_day(micros: i64) -> Datum<'static> {
    is_finite_timestamp(micros).then(|| split_timestamp(micros).1).into()
}

fn interval_to_time<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let interval = Interval::from_wide(call.args[0].wide());
    if !interval.is_finite() {
        bail!(DATETIME_FIELD_OVERFLOW, "cannot convert infinite interval to time");
    }
    Ok(interval.micros.rem_euclid(MICROS_PER_DAY).into())
}
