//! `extract` and `date_part`.
//!
//! A constant field has one scale for all values, so `extract` then gives a `Decimal`, which is far faster than a
//! `Numeric`. A `Decimal` has no infinity, so the year of an infinite value in a column is refused.

use crate::Type::{Date, Float8, Text, Time, Timestamp, TimestampTz};
use crate::datetime::*;
use crate::function::{Argument, Call, Function, Returns};
use crate::numeric::{Numeric, POWERS_OF_TEN};
use crate::{Datum, Result, SqlError, Type, error};

pub(super) fn declare(table: &mut Vec<Function>) {
    for ty in [Date, Time, Timestamp, TimestampTz, Type::Interval] {
        let doc = "One field of a date, time or interval, such as the year.";
        table.push(Function::scalar("extract", [Text, ty.clone()], Returns::Computed(extract_type), doc, extract));
        table.push(Function::scalar("date_part", [Text, ty], Float8, doc, date_part));
    }
}

enum Field {
    /// In units of the field's [`scale`].
    Scaled(i128),
    /// A Julian day and a time of day.
    Julian(i64, i64),
    Infinite {
        positive: bool,
    },
    /// A field that keeps going round, such as the month, has no value at infinity.
    Undefined,
}

fn scale(unit: Unit, ty: &Type) -> u8 {
    match unit {
        Unit::Millisecond => 3,
        Unit::Second => 6,
        Unit::Epoch if *ty != Date => 6,
        _ => 0,
    }
}

fn is_infinite(ty: &Type, value: Datum) -> bool {
    match ty {
        Date => !is_finite_date(value.int()),
        Type::Interval => !Interval::from_wide(value.wide()).is_finite(),
        _ => !is_finite_timestamp(value.int()),
    }
}

fn extract_type(args: &[Argument]) -> Result<Type> {
    let ty = &args[1].ty;
    let Some(unit) = args[0].constant.and_then(Datum::non_null).and_then(|name| Unit::find(name.text())) else {
        return Ok(Type::Numeric);
    };
    let infinite = args[1].constant.and_then(Datum::non_null).is_some_and(|value| is_infinite(ty, value));
    if infinite || unit == Unit::Julian && *ty != Date {
        return Ok(Type::Numeric);
    }
    let precision = match (unit, ty) {
        (Unit::Epoch, Type::Interval) => 23,
        (Unit::Epoch, Timestamp | TimestampTz) => 19,
        (Unit::Epoch, _) => 15,
        (Unit::Julian, _) | (_, Type::Interval) => 10,
        _ => 8,
    };
    Ok(Type::Decimal { precision, scale: scale(unit, ty) })
}

fn extract<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (field, scale) = read(call, &call.types[1], call.args[1])?;
    let number = match field {
        Field::Undefined => return Ok(Datum::Null),
        Field::Scaled(units) if *call.returns != Type::Numeric => return Ok(Datum::Wide(units)),
        Field::Scaled(units) => Numeric::new(units, scale),
        Field::Julian(day, time) => &Numeric::from(day) + &Numeric::from(time).divide(&MICROS_PER_DAY.into())?,
        Field::Infinite { .. } if *call.returns != Type::Numeric => {
            let what = format!("extracting the {} from a column's infinite value", call.text(0));
            return Err(SqlError::unsupported(what).hint("Use date_part, or test the value with isfinite."));
        }
        Field::Infinite { positive: true } => Numeric::INFINITY,
        Field::Infinite { positive: false } => Numeric::NEGATIVE_INFINITY,
    };
    Ok(number.to_datum(call.arena))
}

fn date_part<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (field, scale) = match &call.types[1] {
        Date => read(call, &Timestamp, date_to_timestamp(call.int(1))?.into())?,
        ty => read(call, ty, call.args[1])?,
    };
    Ok(Datum::Float(match field {
        Field::Undefined => return Ok(Datum::Null),
        Field::Scaled(units) => units as f64 / POWERS_OF_TEN[usize::from(scale)] as f64,
        Field::Julian(day, time) => day as f64 + time as f64 / MICROS_PER_DAY as f64,
        Field::Infinite { positive } => f64::INFINITY.copysign(if positive { 1.0 } else { -1.0 }),
    }))
}

/// The field that the first argument names, and its scale.
#[inline]
fn read(call: &Call, ty: &Type, value: Datum) -> Result<(Field, u8)> {
    let name = call.text(0);
    let unit = Unit::find(name).ok_or_else(|| unknown_unit(name, ty))?;
    let field = match ty {
        Date => of_date(unit, value.int()),
        Time if unit == Unit::Epoch => Some(Field::Scaled(value.int().into())),
        Time => of_clock(unit, value.int()).map(|units| Field::Scaled(units.into())),
        Timestamp => of_timestamp(unit, value.int(), None),
        TimestampTz => of_timestamp(unit, value.int(), Some(offset_at(&call.env.time_zone, value.int()))),
        _ => of_interval(unit, Interval::from_wide(value.wide())),
    };
    Ok((field.ok_or_else(|| unsupported_unit(name, ty))?, scale(unit, ty)))
}

pub(super) fn unknown_unit(name: &str, ty: &Type) -> SqlError {
    error!(INVALID_PARAMETER_VALUE, "unit \"{}\" not recognized for type {ty}", name.to_lowercase())
}

pub(super) fn unsupported_unit(name: &str, ty: &Type) -> SqlError {
    error!(FEATURE_NOT_SUPPORTED, "unit \"{}\" not supported for type {ty}", name.to_lowercase())
}

fn at_infinity(unit: Unit, positive: bool) -> Field {
    use Unit::*;
    let keeps_growing = matches!(unit, Year | Decade | Century | Millennium | IsoYear | Julian | Epoch);
    if keeps_growing { Field::Infinite { positive } } else { Field::Undefined }
}

fn of_date(unit: Unit, days: i64) -> Option<Field> {
    let units = if unit == Unit::Epoch { days * 86_400 } else { of_day(unit, days)? };
    Some(if is_finite_date(days) { Field::Scaled(units.into()) } else { at_infinity(unit, days > 0) })
}

fn of_timestamp(unit: Unit, micros: i64, offset: Option<i64>) -> Option<Field> {
    if !is_finite_timestamp(micros) {
        return Some(at_infinity(unit, micros > 0));
    }
    let (days, time) = split_timestamp(micros.saturating_add(offset.unwrap_or(0) * MICROS_PER_SECOND));
    let units = match unit {
        Unit::Epoch => micros,
        Unit::Julian => return Some(Field::Julian(days + EPOCH_JULIAN_DAY, time)),
        Unit::Zone => offset?,
        Unit::ZoneHour => offset? / 3600,
        Unit::ZoneMinute => offset? / 60 % 60,
        _ => of_clock(unit, time).or_else(|| of_day(unit, days))?,
    };
    Some(Field::Scaled(units.into()))
}

#[inline]
fn of_clock(unit: Unit, micros: i64) -> Option<i64> {
    Some(match unit {
        Unit::Microsecond | Unit::Millisecond | Unit::Second => micros % MICROS_PER_MINUTE,
        Unit::Minute => micros / MICROS_PER_MINUTE % 60,
        Unit::Hour => micros / MICROS_PER_HOUR,
        _ => return None,
    })
}

#[inline]
fn of_day(unit: Unit, days: i64) -> Option<i64> {
    let (year, month, day) = civil_from_days(days);
    Some(match unit {
        Unit::Day => day,
        Unit::Week => iso_week(days).1,
        Unit::Month => month,
        Unit::Quarter => (month + 2) / 3,
        Unit::Year => era_number(year, 1),
        Unit::Decade => year.div_euclid(10),
        Unit::Century => era_number(year, 100),
        Unit::Millennium => era_number(year, 1000),
        Unit::Weekday => weekday(days),
        Unit::IsoWeekday => iso_weekday(days),
        Unit::DayOfYear => day_of_year(days),
        Unit::IsoYear => era_number(iso_week(days).0, 1),
        Unit::Julian => days + EPOCH_JULIAN_DAY,
        _ => return None,
    })
}

fn of_interval(unit: Unit, interval: Interval) -> Option<Field> {
    let (months, days, micros) = interval.counts();
    let units = match unit {
        Unit::Epoch => {
            // A year is 365.25 days here, though twelve months are 360.
            let hours = months / 12 * 8766 + (months % 12 * DAYS_PER_MONTH + days) * 24;
            i128::from(hours) * i128::from(MICROS_PER_HOUR) + micros
        }
        Unit::Day => days.into(),
        Unit::Week => (days / 7).into(),
        Unit::Month => (months % 12).into(),
        Unit::Quarter => (months % 12 / 3 + if months < 0 { -1 } else { 1 }).into(),
        _ => of_clock(unit, interval.micros).or_else(|| Some(months / unit.months()?))?.into(),
    };
    Some(match unit {
        _ if interval.is_finite() => Field::Scaled(units),
        Unit::Hour | Unit::Day => Field::Infinite { positive: months > 0 },
        _ => at_infinity(unit, months > 0),
    })
}
