//! How much room tables take.

use crate::Type::{Int8, Name, Oid, Text};
use crate::cast::checked_integer;
use crate::function::{Call, Function};
use crate::numeric::Numeric;
use crate::{Datum, Reg, Result, SqlError, Type, bail, io};

pub(super) fn declare(table: &mut Vec<Function>) {
    for name in ["pg_table_size", "pg_relation_size", "pg_total_relation_size"] {
        table.push(Function::scalar(name, [Type::Reg(Reg::Class)], Int8, "The bytes in a table's files.", |call| {
            Ok(call.env.session()?.table_bytes(call.int(0) as u32).map(|bytes| bytes as i64).into())
        }));
    }
    for name in ["pg_database_size", "pg_tablespace_size"] {
        table.extend([Oid, Name].map(|ty| {
            Function::scalar(name, [ty], Int8, "The bytes in the files of all tables.", |call| {
                Ok(Datum::Int(call.env.session()?.database_bytes() as i64))
            })
        }));
    }
    let doc = "A number of bytes, in a fitting unit.";
    table.extend([
        Function::scalar("pg_size_pretty", [Int8], Text, doc, |call| {
            Ok(call.new_text(&pretty_size(call.int(0).into())))
        }),
        Function::scalar("pg_size_pretty", [Type::Numeric], Text, doc, pretty_numeric_size),
        Function::scalar("pg_size_bytes", [Text], Int8, "The bytes in a size such as `1.5 GB`.", size_bytes),
    ]);
}

fn pretty_numeric_size<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let text = io::to_text(&call.types[0], call.args[0], call.env);
    let whole = text.split_once('.').map_or(&*text, |(whole, _)| whole);
    Ok(call.new_text(&match whole.parse::<i128>() {
        Ok(bytes) if bytes.unsigned_abs() >= UNIT_MAX.into() => pretty_size(bytes),
        Err(_) if call.numeric(0).is_finite() => return Err(SqlError::unsupported("a size of more than 38 digits")),
        Err(_) => format!("{text} PB"),
        _ => format!("{text} bytes"),
    }))
}

fn size_bytes<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let text = io::trim_space(call.text(0));
    let (number, unit) = text.split_at(text.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len());
    let steps = match &*unit.to_ascii_lowercase() {
        "" | "b" | "bytes" => Some(0),
        _ => UNITS.iter().position(|known| known.eq_ignore_ascii_case(unit)).map(|index| index + 1),
    };
    let (Ok(number), Some(steps)) = (Numeric::parse(number), steps) else {
        bail!(INVALID_PARAMETER_VALUE, "invalid size: \"{}\"", call.text(0));
    };
    checked_integer(call.returns, (&number * &(1 << (10 * steps)).into()).to_i64())
}

const UNITS: [&str; 5] = ["kB", "MB", "GB", "TB", "PB"];
/// A unit is used until its number would round to this.
const UNIT_MAX: u64 = 10 * 1024;

fn pretty_size(bytes: i128) -> String {
    let (mut number, mut unit) = (bytes, "bytes");
    for (larger, shift) in UNITS.into_iter().zip((9..).step_by(10)) {
        if number.unsigned_abs() < UNIT_MAX.into() {
            break;
        }
        let halves = bytes / (1 << shift);
        (number, unit) = ((halves + halves.signum()) / 2, larger);
    }
    format!("{number} {unit}")
}
