//! Writes dates, times and intervals as `DateStyle = ISO` and `IntervalStyle = postgres` or `iso_8601` do.

use super::*;
use crate::{Datum, Env, Type};

/// Appends the text of a date, time, timestamp or interval.
pub fn write_text(ty: &Type, value: Datum, env: &Env, out: &mut Vec<u8>) {
    match ty {
        Type::Interval if env.writes_iso_intervals => write_iso_interval(Interval::from_wide(value.wide()), out),
        Type::Interval => write_interval(Interval::from_wide(value.wide()), out),
        Type::Time => write_clock(value.int().unsigned_abs(), out),
        Type::Date if !is_finite_date(value.int()) => write_infinity(value.int() > 0, out),
        Type::Date => write_day(value.int(), out, |_| {}),
        _ if !is_finite_timestamp(value.int()) => write_infinity(value.int() > 0, out),
        _ => {
            let offset = (*ty == Type::TimestampTz).then(|| offset_at(&env.time_zone, value.int()));
            let (days, time) = split_timestamp(value.int().saturating_add(offset.unwrap_or(0) * MICROS_PER_SECOND));
            write_day(days, out, |out| {
                out.push(b' ');
                write_clock(time.unsigned_abs(), out);
                if let Some(offset) = offset {
                    write_offset(offset, out);
                }
            });
        }
    }
}

/// Appends a number with zeros in front, up to `width` digits.
#[inline]
pub(crate) fn write_padded(value: u64, width: usize, out: &mut Vec<u8>) {
    let pair = |value: u64| [b'0' + value as u8 / 10, b'0' + value as u8 % 10];
    match (width, value) {
        (2, ..100) => out.extend_from_slice(&pair(value)),
        (4, ..10_000) => out.extend_from_slice([pair(value / 100), pair(value % 100)].as_flattened()),
        _ => write_any_padded(value, width, out),
    }
}

fn write_any_padded(value: u64, width: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value);
    out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
    out.extend_from_slice(digits.as_bytes());
}

/// As [`write_padded`], after a minus sign if the number is negative.
#[inline]
pub(crate) fn write_signed(value: i64, width: usize, out: &mut Vec<u8>) {
    if value < 0 {
        out.push(b'-');
    }
    write_padded(value.unsigned_abs(), width, out);
}

fn write_infinity(positive: bool, out: &mut Vec<u8>) {
    out.extend_from_slice(if positive { b"infinity" } else { b"-infinity" });
}

/// The era comes last, after whatever `write_time` adds.
fn write_day(days: i64, out: &mut Vec<u8>, write_time: impl FnOnce(&mut Vec<u8>)) {
    let (year, month, day) = civil_from_days(days);
    write_padded(era_number(year, 1).unsigned_abs(), 4, out);
    for part in [month, day] {
        out.push(b'-');
        write_padded(part as u64, 2, out);
    }
    write_time(out);
    if year <= 0 {
        out.extend_from_slice(b" BC");
    }
}

fn write_clock(micros: u64, out: &mut Vec<u8>) {
    let (seconds, fraction) = (micros / MICROS_PER_SECOND as u64, micros % MICROS_PER_SECOND as u64);
    write_padded(seconds / 3600, 2, out);
    for part in [seconds / 60 % 60, seconds % 60] {
        out.push(b':');
        write_padded(part, 2, out);
    }
    if fraction != 0 {
        out.push(b'.');
        write_padded(fraction, 6, out);
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

/// Appends `+05`, `+05:30` or `+05:53:28`, whichever is the shortest that is exact.
fn write_offset(seconds_east: i64, out: &mut Vec<u8>) {
    let seconds = seconds_east.unsigned_abs();
    out.push(if seconds_east < 0 { b'-' } else { b'+' });
    write_padded(seconds / 3600, 2, out);
    for (rest, part) in [(seconds % 3600, seconds / 60 % 60), (seconds % 60, seconds % 60)] {
        if rest != 0 {
            out.push(b':');
            write_padded(part, 2, out);
        }
    }
}

fn write_interval(interval: Interval, out: &mut Vec<u8>) {
    if !interval.is_finite() {
        return write_infinity(interval.months > 0, out);
    }
    let start = out.len();
    // A positive part shows its sign after a negative one.
    let mut after_negative = false;
    let mut write_sign = |negative: bool, out: &mut Vec<u8>| {
        if out.len() > start {
            out.push(b' ');
        }
        if negative || after_negative {
            out.push(if negative { b'-' } else { b'+' });
        }
        after_negative = negative;
    };
    for (count, unit) in [(interval.months / 12, " year"), (interval.months % 12, " mon"), (interval.days, " day")] {
        if count != 0 {
            write_sign(count < 0, out);
            write_padded(count.unsigned_abs().into(), 1, out);
            out.extend_from_slice(unit.as_bytes());
            out.extend((count != 1).then_some(b's'));
        }
    }
    if interval.micros != 0 || out.len() == start {
        write_sign(interval.micros < 0, out);
        write_clock(interval.micros.unsigned_abs(), out);
    }
}

fn write_iso_interval(interval: Interval, out: &mut Vec<u8>) {
    if !interval.is_finite() {
        return write_infinity(interval.months > 0, out);
    }
    let Interval { months, days, micros } = interval;
    let part = |count: i64, unit| if count == 0 { String::new() } else { format!("{count}{unit}") };
    let (minutes, seconds) = (micros / (60 * MICROS_PER_SECOND), micros % (60 * MICROS_PER_SECOND));
    let date = part((months / 12).into(), 'Y') + &part((months % 12).into(), 'M') + &part(days.into(), 'D');
    let mut time = part(minutes / 60, 'H') + &part(minutes % 60, 'M');
    if seconds != 0 || (date.is_empty() && time.is_empty()) {
        time += &format!("{}S", seconds as f64 / MICROS_PER_SECOND as f64);
    }
    out.extend_from_slice(format!("P{date}{}{time}", if time.is_empty() { "" } else { "T" }).as_bytes());
}
