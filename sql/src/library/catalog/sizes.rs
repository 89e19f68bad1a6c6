//! How much room tables take.

use crate::Type::{Int8, Name, Oid, Text};
use crate::function::{Call, Function};
use crate::{Datum, Reg, Result, Type, io};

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
        Function::scalar("pg_size_pretty", [Int8], Text, doc, |call| Ok(call.new_text(&pretty_size(call.int(0))))),
        Function::scalar("pg_size_pretty", [Type::Numeric], Text, doc, pretty_numeric_size),
    ]);
}

fn pretty_numeric_size<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let text = io::to_text(&call.types[0], call.args[0], call.env);
    let whole = text.split_once('.').map_or(&*text, |(whole, _)| whole);
    Ok(call.new_text(&match whole.parse::<i64>() {
        Ok(bytes) if bytes.unsigned_abs() >= UNIT_MAX => pretty_size(bytes),
        _ => format!("{text} bytes"),
    }))
}

/// A unit is used until its number would round to this.
const UNIT_MAX: u64 = 10 * 1024;

fn pretty_size(bytes: i64) -> String {
    let (mut number, mut unit) = (bytes, "bytes");
    for (larger, shift) in ["kB", "MB", "GB", "TB", "PB"].into_iter().zip((9..).step_by(10)) {
        if number.unsigned_abs() < UNIT_MAX {
            break;
        }
        let halves = bytes / (1 << shift);
        (number, unit) = ((halves + halves.signum()) / 2, larger);
    }
    format!("{number} {unit}")
}
