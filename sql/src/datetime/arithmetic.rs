//! Arithmetic between timestamps and intervals.

use jiff::tz::TimeZone;

use super::*;
use crate::{Result, bail};

/// The digits of a second that values hold.
pub(crate) const PRECISION_MAX: i64 = 6;

/// Adds months, then days, then time. Months and days move the clock of `zone`, so a day may have 23 or 25 hours.
#[inline]
pub(crate) fn add_interval(mut moment: i64, interval: Interval, zone: Option<&TimeZone>) -> Result<i64> {
    if !interval.is_finite() {
        let sum = if interval.months > 0 { i64::MAX } else { i64::MIN };
        return if is_finite_timestamp(moment) || moment == sum { Ok(sum) } else { Err(out_of_range("timestamp")) };
    }
    if !is_finite_timestamp(moment) {
        return Ok(moment);
    }
    if interval.months != 0 {
        moment = move_day(moment, zone, |days| add_months(days, interval.months.into()))?;
    }
    if interval.days != 0 {
        moment = move_day(moment, zone, |days| days + i64::from(interval.days))?;
    }
    checked_timestamp(moment.saturating_add(interval.micros))
}

#[inline]
fn move_day(moment: i64, zone: Option<&TimeZone>, to_day: impl Fn(i64) -> i64) -> Result<i64> {
    let (days, time) = split_timestamp(zone.map_or(moment, |zone| to_local(zone, moment)));
    let moved = join_timestamp(to_day(days), time)?;
    zone.map_or_else(|| checked_timestamp(moved), |zone| to_instant(zone, moved))
}

/// A day that the new month lacks becomes its last.
fn add_months(days: i64, months: i64) -> i64 {
    let (year, month, day) = civil_from_days(days);
    let months = year * 12 + month - 1 + months;
    let (year, month) = (months.div_euclid(12), months.rem_euclid(12) + 1);
    days_from_civil(year, month, day.min(days_in_month(year, month)))
}

/// The difference, if either timestamp is infinite.
fn infinite_difference(end: i64, start: i64) -> Option<Result<Interval>> {
    (!is_finite_timestamp(end) || !is_finite_timestamp(start))
        .then(|| if end == start { Err(out_of_range("interval")) } else { Ok(Interval::infinite(end > start)) })
}

/// The time that passed, in days of 24 hours.
#[inline]
pub(crate) fn difference(end: i64, start: i64) -> Result<Interval> {
    infinite_difference(end, start).unwrap_or_else(|| {
        let micros = end.checked_sub(start).ok_or_else(|| out_of_range("interval"))?;
        Interval::new(0, micros / MICROS_PER_DAY, micros % MICROS_PER_DAY)
    })
}

/// The difference by the calendar and the clocks of `zone`. A borrowed month is as long as the earlier one's.
pub(crate) fn age(end: i64, start: i64, zone: &TimeZone) -> Result<Interval> {
    if let Some(infinite) = infinite_difference(end, start) {
        return infinite;
    }
    let read = |moment| {
        let (days, time) = split_timestamp(to_local(zone, moment));
        (civil_from_days(days), time)
    };
    let ((later, later_time), (earlier, earlier_time)) = (read(end.max(start)), read(end.min(start)));
    let (borrowed_day, micros) = split_timestamp(later_time - earlier_time);
    let mut months = (later.0 - earlier.0) * 12 + later.1 - earlier.1;
    let mut days = later.2 - earlier.2 + borrowed_day;
    if days < 0 {
        (months, days) = (months - 1, days + days_in_month(earlier.0, earlier.1));
    }
    let sign = if end < start { -1 } else { 1 };
    Interval::new(sign * months, sign * days, sign * micros)
}

/// Rounds the seconds to so many digits. Halves go away from PostgreSQL's epoch.
pub(crate) fn round_timestamp(moment: i64, digits: i64) -> Result<i64> {
    if !is_finite_timestamp(moment) {
        return Ok(moment);
    }
    checked_timestamp(
        round_micros(moment.saturating_sub(POSTGRES_EPOCH_MICROS), digits)? + i128::from(POSTGRES_EPOCH_MICROS),
    )
}

/// Rounds the seconds to so many digits. Halves go away from zero.
pub(crate) fn round_micros(micros: i64, digits: i64) -> Result<i128> {
    if digits < 0 {
        bail!(INVALID_PARAMETER_VALUE, "precision {digits} must not be negative");
    }
    let step = 10_u64.pow((PRECISION_MAX - digits).max(0) as u32);
    Ok(i128::from((micros.unsigned_abs() + step / 2) / step * step) * i128::from(micros.signum()))
}
