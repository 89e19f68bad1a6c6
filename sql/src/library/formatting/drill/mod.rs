//! Drill's `TO_CHAR`, `TO_DATE`, `TO_TIME`, `TO_TIMESTAMP` and `TO_NUMBER`, which take Java's patterns.

mod decimal_format;
mod joda;

use std::cell::Ref;

use decimal_format::DecimalFormat;

use crate::Type::{Date, Float8, Int8, Numeric, Text, Time, Timestamp, TimestampTz};
use crate::datetime::*;
use crate::function::{Call, Function, Kernel};
use crate::{Datum, Dialect, Result, Type, error};

pub(super) fn declare(table: &mut Vec<Function>) {
    let mut add = |name, params: &[Type], returns: Type, doc, kernel: Kernel| {
        table.push(Function::scalar(name, params.to_vec(), returns, doc, kernel).only_in(Dialect::Drill));
    };
    for ty in [Date, Time, Timestamp, TimestampTz] {
        add("to_char", &[ty, Text], Text, "Writes a date or a time by a Joda pattern.", write_moment);
    }
    for ty in [Int8, Float8, Numeric] {
        add("to_char", &[ty, Text], Text, "Writes a number by a DecimalFormat pattern.", |call| {
            call.build_text(|out| decimal_format(call).map(|format| format.write(call, out)))
        });
    }
    add("to_number", &[Text, Text], Float8, "Reads a number by a DecimalFormat pattern.", |call| {
        Ok(decimal_format(call)?.read(call.text(0))?.into())
    });
    add("to_date", &[Text, Text], Date, "Reads a date by a Joda pattern.", |call| {
        Ok(timestamp_to_date(read_moment(call)?).into())
    });
    add("to_time", &[Text, Text], Time, "Reads a time by a Joda pattern.", |call| {
        Ok(split_timestamp(read_moment(call)?).1.into())
    });
    add("to_timestamp", &[Text, Text], Timestamp, "Reads a timestamp by a Joda pattern.", |call| {
        Ok(read_moment(call)?.into())
    });
    add("to_date", &[Int8], Date, "The date so many milliseconds after 1970.", |call| {
        Ok(checked_date(call.int(0).div_euclid(MICROS_PER_DAY / 1000))?.into())
    });
    add("to_time", &[Int8], Time, "The time so many milliseconds after midnight.", |call| {
        Ok((call.int(0).rem_euclid(MICROS_PER_DAY / 1000) * 1000).into())
    });
    add("to_timestamp", &[Float8], Timestamp, "The timestamp so many seconds after 1970.", |call| {
        Ok(from_epoch_seconds(call.float(0))?.into())
    });
}

fn decimal_format<'a>(call: &Call<'a>) -> Result<Ref<'a, DecimalFormat>> {
    call.memo.get(call.text(1), || DecimalFormat::parse(call.text(1)))
}

fn joda_pattern<'a>(call: &Call<'a>) -> Result<Ref<'a, joda::Pattern>> {
    call.memo.get(call.text(1), || joda::Pattern::parse(call.text(1)))
}

fn write_moment<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let moment = if call.types[0] == Date { date_to_timestamp(call.int(0))? } else { call.int(0) };
    if !is_finite_timestamp(moment) {
        return Ok(Datum::Null);
    }
    let zone = if call.types[0] == TimestampTz { &call.env.time_zone } else { &UTC };
    call.build_text(|out| joda_pattern(call).map(|pattern| pattern.write(moment, zone, out)))
}

fn read_moment(call: &Call) -> Result<i64> {
    let (text, pattern) = (call.text(0), call.text(1));
    joda_pattern(call)?.read(text, call.env).map_err(|fault| match fault {
        Fault::Syntax => error!(INVALID_DATETIME_FORMAT, "\"{text}\" does not match the pattern \"{pattern}\"")
            .hint("In Joda patterns, yyyy is the year, MM the month, dd the day and mm the minute."),
        _ => fault.report(call.returns, text),
    })
}

/// Takes text in single quotes, within which and outside which `''` is a quote.
fn take_quoted(pattern: &mut &str) -> Option<String> {
    *pattern = pattern.strip_prefix('\'')?;
    let mut text = String::new();
    loop {
        let (run, rest) = pattern.split_once('\'').unwrap_or((pattern, ""));
        (text, *pattern) = (text + run, rest);
        if text.is_empty() {
            return Some("'".into());
        }
        if !super::take_if(pattern, |c| c == '\'') {
            return Some(text);
        }
        text.push('\'');
    }
}
