//! Reads dates, times and intervals in every spelling that PostgreSQL takes with `DateStyle = ISO, MDY`.
//!
//! Plain ISO 8601 is read directly. All else is cut into [`tokens`], whose meaning [`moment`] or [`interval`] works out.

mod interval;
mod iso;
mod moment;
mod tokens;

use moment::Reading;

use super::*;
use crate::{Datum, Env, Result, SqlError, Type, error};

/// Reads a date, time, timestamp or interval.
pub fn parse_text(ty: &Type, text: &str, env: &Env) -> Result<Datum<'static>> {
    if *ty == Type::Interval {
        return Ok(parse_interval(text, IntervalFields::ALL)?.into());
    }
    if let Some(value) = iso::read(ty, text.as_bytes(), env) {
        return Ok(value.into());
    }
    let reading = moment::read(text, *ty == Type::Time, env).map_err(|fault| fault.report(ty, text))?;
    let value = match (ty, reading) {
        (Type::Date, Reading::Infinite { future }) => Ok(if future { DATE_INFINITY } else { DATE_NEG_INFINITY }),
        (_, Reading::Infinite { future }) => Ok(if future { i64::MAX } else { i64::MIN }),
        (Type::Date, Reading::Finite { days, .. }) => checked_date(days),
        (Type::Time, Reading::Finite { time, .. }) => Ok(time),
        (_, Reading::Finite { days, time, zone }) => join_timestamp(days, time).and_then(|local| match (ty, zone) {
            (Type::Timestamp, _) => checked_timestamp(local),
            (_, Some(zone)) => zone.to_instant(local),
            (_, None) => to_instant(&env.time_zone, local),
        }),
    };
    value.map(Datum::Int).map_err(|error| SqlError::new(error.state, format!("{}: \"{text}\"", error.message)))
}

/// Reads an interval. A number without a unit counts the smallest of `fields`.
pub(crate) fn parse_interval(text: &str, fields: IntervalFields) -> Result<Interval> {
    interval::read(text, fields).map_err(|fault| fault.report(&Type::Interval, text))?.finish()
}

/// Why text is not a value.
#[derive(Debug, PartialEq)]
pub(crate) enum Fault {
    Syntax,
    FieldOverflow,
    /// The month and the day may be the other way round.
    MonthOrDayOverflow,
    OffsetOverflow,
    UnknownZone(String),
}

type Parsed<T> = Result<T, Fault>;

impl Fault {
    #[cold]
    pub fn report(self, ty: &Type, text: &str) -> SqlError {
        match self {
            Self::Syntax => {
                let name = ty.to_string();
                let name = name.trim_end_matches(" without time zone");
                error!(INVALID_DATETIME_FORMAT, "invalid input syntax for type {name}: \"{text}\"")
            }
            Self::FieldOverflow if *ty == Type::Interval => {
                error!(INTERVAL_FIELD_OVERFLOW, "interval field value out of range: \"{text}\"")
            }
            Self::FieldOverflow => error!(DATETIME_FIELD_OVERFLOW, "date/time field value out of range: \"{text}\""),
            Self::MonthOrDayOverflow => Self::FieldOverflow
                .report(ty, text)
                .hint("Write the date as year-month-day, or give its pattern to to_date."),
            Self::OffsetOverflow => {
                error!(INVALID_TIME_ZONE_DISPLACEMENT_VALUE, "time zone displacement out of range: \"{text}\"")
            }
            Self::UnknownZone(name) => error!(INVALID_PARAMETER_VALUE, "time zone \"{name}\" not recognized"),
        }
    }
}

/// Reads `+8`, `-0330` or `+05:30:15` as seconds east of Greenwich.
pub(crate) fn parse_offset(text: &str) -> Parsed<i64> {
    let digits = text.strip_prefix(['+', '-']).ok_or(Fault::Syntax)?;
    tokens::offset(text.starts_with('-'), digits)
}
