//! MySQL's types and values, as Wimble's.

use mysql_async::Value as Sent;
use wimble_sql::datetime::{
    MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, civil_from_days, days_from_civil,
    days_in_month,
};
use wimble_sql::{Class, DECIMAL_DIGITS_MAX, Datum, Env, Field, Result, Type, Value, bail, error, io};

use super::Driver;
use super::mysql::Mysql;
use super::table::{Column, Index};
use crate::databases::feed::Row;

/// MySQL sorts and groups by only so many bytes of a string.
pub const SORTED_BYTES_MAX: usize = 4096;
const UNSIGNED_BIGINT: Type = Type::Decimal { precision: 20, scale: 0 };

#[derive(Clone, Copy)]
pub struct Readings {
    pub tiny_is_bool: bool,
    pub zero_date_is_null: bool,
}

/// A column's name, type, whole type, character set, length, precision and scale, and whether it may be NULL.
pub type Listed = (String, String, String, Option<String>, Option<u64>, Option<u8>, Option<u8>, bool);

pub fn column(listed: Listed, readings: Readings) -> Column {
    use Type::*;
    let (name, kind, declared, charset, length, precision, scale, is_nullable) = listed;
    let (sql, is_unsigned) = (Mysql::quoted(&name), declared.contains("unsigned"));
    let opaque = |ty, read| Column::new(Field::new(&name, ty), read, is_nullable);
    let computed = |ty, read| opaque(ty, read).compared_as_read();
    let plain = |ty| computed(ty, sql.clone());
    let fits = |bytes_for_each: usize| length.is_some_and(|it| it <= (SORTED_BYTES_MAX / bytes_for_each) as u64);
    let dated = |ty| match readings.zero_date_is_null {
        true => Column { is_nullable: true, ..computed(ty, format!("IF(MONTH({sql}) * DAY({sql}) = 0, NULL, {sql})")) },
        // On a column that is `NOT NULL`, MySQL takes `IS NULL` to mean the zero date.
        false if !is_nullable => Column { read: format!("COALESCE({sql})"), ..plain(ty) },
        false => plain(ty),
    };
    match &*kind.to_lowercase() {
        "tinyint" if readings.tiny_is_bool && declared == "tinyint(1)" => computed(Bool, format!("({sql} <> 0)")),
        "bit" if precision == Some(1) => computed(Bool, format!("({sql} <> 0)")),
        "bit" if precision == Some(64) => computed(UNSIGNED_BIGINT, format!("CAST({sql} AS UNSIGNED)")),
        "bit" => computed(Int8, format!("CAST({sql} AS UNSIGNED)")),
        // Compared as it is, it would take 70 for 1970.
        "year" => computed(Int2, format!("CAST({sql} AS SIGNED)")),
        "tinyint" => plain(Int2),
        "smallint" => plain(if is_unsigned { Int4 } else { Int2 }),
        "mediumint" => plain(Int4),
        "int" => plain(if is_unsigned { Int8 } else { Int4 }),
        "bigint" => plain(if is_unsigned { UNSIGNED_BIGINT } else { Int8 }),
        "decimal" => match precision.zip(scale) {
            Some((precision @ ..=DECIMAL_DIGITS_MAX, scale)) => plain(Decimal { precision, scale }),
            _ => opaque(Numeric, sql.clone()),
        },
        // One with a scale is equal to all that rounds to it. Groups would tell the two zeros apart.
        float @ ("float" | "double") => {
            let ty = if float == "float" { Float4 } else { Float8 };
            if scale.is_some() { opaque(ty, sql.clone()) } else { Column { sorts: false, ..plain(ty) } }
        }
        "date" => dated(Date),
        "datetime" => dated(Timestamp),
        "timestamp" => dated(TimestampTz),
        "time" => plain(Time),
        "json" => opaque(Json, sql.clone()),
        "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" => {
            Column { sorts: fits(1), ..plain(Bytea) }
        }
        "uuid" | "inet4" | "inet6" => opaque(Text, format!("CAST({sql} AS CHAR)")),
        _ if charset.is_none() => opaque(Bytea, sql.clone()),
        kind => {
            let ty = length.filter(|&length| kind == "varchar" && length > 0).map(|it| Varchar(Some(it as u32)));
            let is_unicode = charset.as_deref() == Some("utf8mb4");
            Column {
                // A collation may ignore case, accents and spaces at the end.
                compared: Some(format!("CAST(CONVERT({sql} USING utf8mb4) AS BINARY)")),
                index: if matches!(kind, "char" | "varchar") { Index::Narrows { is_unicode } } else { Index::None },
                sorts: fits(char::MAX_LEN_UTF8),
                ..opaque(ty.unwrap_or(Text), sql.clone())
            }
        }
    }
}

/// `None` if MySQL has no such value.
pub fn parameter(ty: &Type, value: &Value) -> Option<Sent> {
    let clock = |micros: i64| {
        let part = |unit, above| (micros % above / unit) as u8;
        let (minutes, seconds) = (part(MICROS_PER_MINUTE, MICROS_PER_HOUR), part(MICROS_PER_SECOND, MICROS_PER_MINUTE));
        ((micros / MICROS_PER_HOUR) as u8, minutes, seconds, (micros % MICROS_PER_SECOND) as u32)
    };
    let moment = |days, micros| {
        let ((year, month, day), (hours, minutes, seconds, micros)) = (civil_from_days(days), clock(micros));
        // An earlier year could be taken for one of two digits.
        let year = (1000..=9999).contains(&year).then_some(year as u16)?;
        Some(Sent::Date(year, month as u8, day as u8, hours, minutes, seconds, micros))
    };
    match (ty, value.datum()) {
        (Type::Date, Datum::Int(days)) => moment(days, 0),
        (Type::Timestamp | Type::TimestampTz, Datum::Int(micros)) => {
            moment(micros.div_euclid(MICROS_PER_DAY), micros.rem_euclid(MICROS_PER_DAY))
        }
        (Type::Time, Datum::Int(micros)) => {
            let (hours, minutes, seconds, micros) = clock(micros);
            (hours < 24).then_some(Sent::Time(false, 0, hours, minutes, seconds, micros))
        }
        (_, Datum::Int(number)) => Some(Sent::Int(number)),
        (_, Datum::Float(number)) => number.is_finite().then_some(Sent::Double(number)),
        (Type::Decimal { .. }, value) => Some(io::to_text(ty, value, &Env::default()).into()),
        (_, value) => Some(Sent::Bytes(value.bytes().into())),
    }
}

pub(super) fn add_row(received: &mysql_async::Row, mut row: Row) -> Result<()> {
    let (arena, env) = (row.arena, row.env);
    let micros = |hours: i64, minutes: u8, seconds: u8, micros: u32| {
        ((hours * 60 + i64::from(minutes)) * 60 + i64::from(seconds)) * MICROS_PER_SECOND + i64::from(micros)
    };
    let parse = |ty, text: String| io::parse_text(ty, arena.alloc_str(&text), env, arena);
    for (index, ty) in row.types.iter().enumerate() {
        let value = match (ty, received.as_ref(index)) {
            (_, Some(Sent::NULL)) => Datum::Null,
            (Type::Int8, Some(&Sent::Int(number))) => Datum::Int(number),
            (Type::Int4, Some(&Sent::Int(number))) if i32::try_from(number).is_ok() => Datum::Int(number),
            (Type::Int2, Some(&Sent::Int(number))) if i16::try_from(number).is_ok() => Datum::Int(number),
            (Type::Bool, Some(&Sent::Int(number))) => (number != 0).into(),
            (_, Some(Sent::Int(number))) => parse(ty, number.to_string())?,
            (_, Some(Sent::UInt(number))) => parse(ty, number.to_string())?,
            (Type::Float4 | Type::Float8, Some(&Sent::Float(number))) => Datum::Float(number.into()),
            (Type::Float8, Some(&Sent::Double(number))) => Datum::Float(number),
            (Type::Bytea, Some(Sent::Bytes(bytes))) => Datum::Bytes(bytes),
            (_, Some(Sent::Bytes(bytes))) => match str::from_utf8(bytes) {
                Ok(text) if ty.class() == Class::Text => Datum::Text(text),
                Ok(text) => io::parse_text(ty, text, env, arena)?,
                Err(_) => bail!(CHARACTER_NOT_IN_REPERTOIRE, "invalid byte sequence for encoding \"UTF8\""),
            },
            (Type::Date, Some(&Sent::Date(year, month, day, ..))) => Datum::Int(days(year, month, day)?),
            (
                Type::Timestamp | Type::TimestampTz,
                Some(&Sent::Date(year, month, day, hours, minutes, seconds, rest)),
            ) => Datum::Int(days(year, month, day)? * MICROS_PER_DAY + micros(hours.into(), minutes, seconds, rest)),
            (Type::Time, Some(&Sent::Time(is_negative, days, hours, minutes, seconds, rest))) => {
                match micros(i64::from(days.min(2)) * 24 + i64::from(hours), minutes, seconds, rest) {
                    time @ ..=MICROS_PER_DAY if !is_negative => Datum::Int(time),
                    _ => bail!(DATETIME_FIELD_OVERFLOW, "a value of type TIME is not a time of day"),
                }
            }
            _ => bail!(SERIALIZATION_FAILURE, "the table's definition changed while it was being read"),
        };
        row.push(value);
    }
    Ok(())
}

fn days(year: u16, month: u8, day: u8) -> Result<i64> {
    let (year, month, day) = (year.into(), month.into(), day.into());
    if (1..=12).contains(&month) && (1..=days_in_month(year, month)).contains(&day) {
        return Ok(days_from_civil(year, month, day));
    }
    Err(error!(DATETIME_FIELD_OVERFLOW, "date out of range: \"{year:04}-{month:02}-{day:02}\"")
        .hint("To read zero dates as NULL, add zeroDateTimeBehavior=convertToNull to the URL."))
}
