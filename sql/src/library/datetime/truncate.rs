//! `date_trunc` and `date_bin`.

use jiff::tz::TimeZone;

use super::extract::{unknown_unit, unsupported_unit};
use crate::Type::{Text, Timestamp, TimestampTz};
use crate::datetime::*;
use crate::function::{Call, Function};
use crate::{Datum, Result, Type, bail};

pub(super) fn declare(table: &mut Vec<Function>) {
    let doc = "The start of the year, month, day or other unit that holds the value.";
    table.extend([
        Function::scalar("date_trunc", [Text, Timestamp], Timestamp, doc, |call| {
            let (unit, local) = (unit(call)?, call.int(1));
            Ok(if is_finite_timestamp(local) { checked_timestamp(start_of(unit, local))? } else { local }.into())
        }),
        Function::scalar("date_trunc", [Text, TimestampTz], TimestampTz, doc, |call| {
            truncate_instant(call, &call.env.time_zone)
        }),
        Function::scalar("date_trunc", [Text, TimestampTz, Text], TimestampTz, doc, |call| {
            truncate_instant(call, &call.zone_rules(2, call.int(1))?)
        }),
        Function::scalar("date_trunc", [Text, Type::Interval], Type::Interval, "Drops the smaller units.", |call| {
            match unit(call)? {
                Unit::Week => {
                    Err(unsupported_unit("week", call.returns).detail("Months usually have fractional weeks."))
                }
                unit => Ok(call.interval(1).truncate(unit).into()),
            }
        }),
    ]);
    for ty in [Timestamp, TimestampTz] {
        let doc = "The start of the stride that holds the second argument, with strides counted from the third.";
        table.push(Function::scalar("date_bin", [Type::Interval, ty.clone(), ty.clone()], ty, doc, date_bin));
    }
}

#[inline]
fn unit(call: &Call) -> Result<Unit> {
    match Unit::find(call.text(0)) {
        Some(unit) if unit <= Unit::Millennium => Ok(unit),
        Some(Unit::Zone | Unit::ZoneHour | Unit::ZoneMinute) => Err(unsupported_unit(call.text(0), call.returns)),
        _ => Err(unknown_unit(call.text(0), call.returns)),
    }
}

#[inline]
fn start_of(unit: Unit, local: i64) -> i64 {
    if let Some(length) = unit.micros() {
        return local.saturating_sub(local.rem_euclid(length));
    }
    let days = split_timestamp(local).0;
    let first_day = match unit.months() {
        None if unit == Unit::Week => days - iso_weekday(days) + 1,
        None => days,
        Some(length) => {
            let (year, month, _) = civil_from_days(days);
            // Centuries and millennia start at year 1, and decades at year 0.
            let origin = if unit >= Unit::Century { 12 } else { 0 };
            let months = year * 12 + month - 1;
            let months = months - (months - origin).rem_euclid(length);
            days_from_civil(months.div_euclid(12), months.rem_euclid(12) + 1, 1)
        }
    };
    first_day.saturating_mul(MICROS_PER_DAY)
}

/// Within a day the offset stays as it was, so the two runs of a repeated hour stay apart.
fn truncate_instant(call: &Call, zone: &TimeZone) -> Result<Datum<'static>> {
    let (unit, instant) = (unit(call)?, call.int(1));
    if !is_finite_timestamp(instant) {
        return Ok(instant.into());
    }
    let local = to_local(zone, instant);
    let start = start_of(unit, local);
    Ok(if unit >= Unit::Day { to_instant(zone, start) } else { checked_timestamp(instant - (local - start)) }?.into())
}

fn date_bin<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (stride, moment, origin) = (call.interval(0), call.int(1), call.int(2));
    if !is_finite_timestamp(moment) {
        return Ok(moment.into());
    }
    if !is_finite_timestamp(origin) {
        return Err(out_of_range("origin"));
    }
    if !stride.is_finite() {
        bail!(DATETIME_FIELD_OVERFLOW, "timestamps cannot be binned into infinite intervals");
    }
    if stride.months != 0 {
        bail!(FEATURE_NOT_SUPPORTED, "timestamps cannot be binned into intervals containing months or years");
    }
    let (Ok(stride), Some(distance)) = (i64::try_from(stride.span()), moment.checked_sub(origin)) else {
        return Err(out_of_range("interval"));
    };
    if stride <= 0 {
        bail!(DATETIME_FIELD_OVERFLOW, "stride must be greater than zero");
    }
    Ok(checked_timestamp(moment.saturating_sub(distance.rem_euclid(stride)))?.into())
}
