//! The dates and times that a path's methods make of strings.

use std::sync::LazyLock;

use jiff::tz::{Offset, TimeZone};

use super::evaluate::Flow;
use super::item::Item;
use super::{DatetimeMethod, Query, Stop};
use crate::datetime::{MICROS_PER_SECOND, round_timestamp};
use crate::json::{Jsonb, to_jsonb};
use crate::library::read_exactly;
use crate::pattern::regex::{Flags, Regex};
use crate::{Cancel, Datum, Env, Result, SqlError, Type, cast, error, io};

#[derive(Clone, Debug)]
pub struct Datetime {
    pub ty: Type,
    value: i64,
    /// The offset that a `timestamptz` was written with, in microseconds. It prints with the same.
    offset: Option<i64>,
}

impl Datetime {
    pub(super) fn to_jsonb<'a>(&self, query: &Query<'a>) -> Result<Jsonb<'a>> {
        let offset = self.offset.and_then(|offset| Offset::from_seconds((offset / MICROS_PER_SECOND) as i32).ok());
        let env = offset.map(|offset| Env { time_zone: TimeZone::fixed(offset), ..query.env.clone() });
        to_jsonb(&self.ty, Datum::Int(self.value), env.as_ref().unwrap_or(query.env), query.arena)
    }

    /// `None` if the types do not convert.
    pub(super) fn value_as(&self, to: &Type, query: &Query) -> Result<Option<i64>> {
        let from = &self.ty;
        if from != to && (*from == Type::Time || *from == Type::Date && *to == Type::Time) {
            return Ok(None);
        }
        if (*from == Type::TimestampTz) != (*to == Type::TimestampTz) && !query.uses_time_zone {
            let (from, to) = (from.catalog_name(), to.catalog_name());
            return Err(error!(
                FEATURE_NOT_SUPPORTED,
                "cannot convert value from {from} to {to} without time zone usage"
            )
            .hint("Use *_tz() function for time zone support."));
        }
        Ok(Some(cast::convert(from, to, Datum::Int(self.value), query.env, query.arena)?.int()))
    }
}

impl<'a> Query<'a> {
    pub(super) fn datetime(&self, name: &str, method: &DatetimeMethod, item: &Item<'a>) -> Flow<Item<'a>> {
        let text = item.as_str().ok_or_else(|| {
            error!(
                INVALID_ARGUMENT_FOR_SQL_JSON_DATETIME,
                "jsonpath item method .{name}() can only be applied to a string"
            )
        })?;
        let unrecognized =
            || error!(INVALID_ARGUMENT_FOR_SQL_JSON_DATETIME, "{name} format is not recognized: \"{text}\"");
        let (ty, value, local) = match method {
            DatetimeMethod::Template(template) => read_exactly(text, template, self.env)?,
            _ => {
                let ty = iso_type(text, &self.env.cancel).map_err(Stop::Fatal)?.ok_or_else(unrecognized)?;
                let read = |ty| io::parse_text(ty, text, self.env, self.arena).map_err(|_| unrecognized());
                let value = read(&ty)?.int();
                let local = if ty == Type::TimestampTz { read(&Type::Timestamp)?.int() } else { value };
                (ty, value, local)
            }
        };
        let found = Datetime { offset: (ty == Type::TimestampTz).then(|| local - value), ty, value };
        let DatetimeMethod::To(ty, digits) = method else { return Ok(Item::Datetime(found)) };
        let value = found.value_as(ty, self).map_err(Stop::Fatal)?.ok_or_else(unrecognized)?;
        let value = match digits {
            Some(digits) => round_timestamp(value, (*digits).clamp(0, 6).into())?,
            None => value,
        };
        Ok(Item::Datetime(Datetime { ty: ty.clone(), value, ..found }))
    }
}

/// The type of a date or time in one of the ISO forms that a path accepts.
fn iso_type(text: &str, cancel: &Cancel) -> Result<Option<Type>> {
    static FORMS: LazyLock<Regex> = LazyLock::new(|| {
        let (date, time, zone) = (r"\d+-\d\d?-\d\d?", r"\d\d?:\d\d?:\d\d?(?:\.\d+)?", r"[-+]\d\d?(?::\d\d)?|[A-Za-z]+");
        let pattern = format!("^({date})?(?:(?:^|[ T])({time}) ?({zone})?)?$");
        Regex::new(&pattern, Flags::default()).expect("the pattern is valid")
    });
    Ok(match FORMS.search(text.trim_ascii(), 0, true, cancel).next()?.map(|found| found.groups) {
        Some([_, Some(_), None, _]) => Some(Type::Date),
        Some([_, Some(_), _, None]) => Some(Type::Timestamp),
        Some([_, Some(_), _, _]) => Some(Type::TimestampTz),
        Some([_, None, Some(_), None]) => Some(Type::Time),
        Some([_, None, Some(_), _]) => return Err(SqlError::unsupported("type time with time zone")),
        _ => None,
    })
}
