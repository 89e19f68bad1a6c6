//! The proleptic Gregorian calendar, and the range of each type.
//!
//! `jiff` ends at year 9999 and PostgreSQL does not, so the calendar is counted here.

use crate::{Result, SqlError, error};

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND;
pub const MICROS_PER_HOUR: i64 = 60 * MICROS_PER_MINUTE;
pub const MICROS_PER_DAY: i64 = 24 * MICROS_PER_HOUR;

pub const DATE_INFINITY: i64 = i32::MAX as i64;
pub const DATE_NEG_INFINITY: i64 = i32::MIN as i64;

/// 2000-01-01, which PostgreSQL counts from.
pub(crate) const POSTGRES_EPOCH_DAYS: i64 = days_from_civil(2000, 1, 1);
pub(crate) const POSTGRES_EPOCH_MICROS: i64 = POSTGRES_EPOCH_DAYS * MICROS_PER_DAY;
/// The Julian day number of 1970-01-01.
pub(crate) const EPOCH_JULIAN_DAY: i64 = 2_440_588;
/// The calendar repeats, weekdays included, every 400 years.
pub(crate) const DAYS_PER_CYCLE: i64 = 146_097;
/// From 0000-03-01, where the cycles are counted from, to 1970-01-01.
const CYCLE_START_DAYS: i64 = 719_468;

pub const DATES: std::ops::Range<i64> = -EPOCH_JULIAN_DAY..days_from_civil(5_874_898, 1, 1);
/// Ends with the last whole year that 64 bits reach from 1970, which leaves room to add a zone's offset.
pub const TIMESTAMPS: std::ops::Range<i64> =
    DATES.start * MICROS_PER_DAY..days_from_civil(294_247, 1, 1) * MICROS_PER_DAY;

pub const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(crate) const DAY_NAMES: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// Days since 1970-01-01. The month is from 1 to 12; a day past the month's end runs on into the next.
#[inline]
pub const fn days_from_civil(year: i64, month: i64, day: i64) -> i64 {
    // With years that start in March, the leap day comes last.
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    let year_of_cycle = year.rem_euclid(400);
    let day_of_cycle = year_of_cycle * 365 + year_of_cycle / 4 - year_of_cycle / 100 + (153 * month + 2) / 5 + day - 1;
    year.div_euclid(400) * DAYS_PER_CYCLE + day_of_cycle - CYCLE_START_DAYS
}

/// The year, month and day that lie `days` after 1970-01-01.
#[inline]
pub const fn civil_from_days(days: i64) -> (i64, i64, i64) {
    let days = days + CYCLE_START_DAYS;
    let day_of_cycle = days.rem_euclid(DAYS_PER_CYCLE) as u32;
    let year = (day_of_cycle - day_of_cycle / 1460 + day_of_cycle / 36_524 - day_of_cycle / 146_096) / 365;
    let day_of_year = day_of_cycle - (365 * year + year / 4 - year / 100);
    let month = (5 * day_of_year + 2) / 153;
    let day = (day_of_year - (153 * month + 2) / 5 + 1) as i64;
    let year = days.div_euclid(DAYS_PER_CYCLE) * 400 + year as i64;
    if month < 10 { (year, month as i64 + 3, day) } else { (year + 1, month as i64 - 9, day) }
}

pub fn days_in_month(year: i64, month: i64) -> i64 {
    match month {
        2 => 28 + i64::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// Days since 1970-01-01, if the calendar has such a day.
pub(crate) fn existing_day(year: i64, month: i64, day: i64) -> Option<i64> {
    ((1..=12).contains(&month) && (1..=days_in_month(year, month)).contains(&day))
        .then(|| days_from_civil(year, month, day))
}

/// From 0 for Sunday.
pub(crate) fn weekday(days: i64) -> i64 {
    (days + 4).rem_euclid(7)
}

/// From 1 for Monday.
pub(crate) fn iso_weekday(days: i64) -> i64 {
    (days + 3).rem_euclid(7) + 1
}

pub(crate) fn day_of_year(days: i64) -> i64 {
    days - days_from_civil(civil_from_days(days).0, 1, 1) + 1
}

/// The ISO year and week. A week belongs to the year that holds its Thursday.
pub(crate) fn iso_week(days: i64) -> (i64, i64) {
    let thursday = days - iso_weekday(days) + 4;
    (civil_from_days(thursday).0, (day_of_year(thursday) - 1) / 7 + 1)
}

/// The Monday of an ISO year's first week.
pub(crate) fn iso_year_start(year: i64) -> i64 {
    let fourth = days_from_civil(year, 1, 4);
    fourth - iso_weekday(fourth) + 1
}

/// Which run of `length` years holds `year`, counted from 1 and from -1 as years and centuries are.
pub(crate) fn era_number(year: i64, length: i64) -> i64 {
    if year > 0 { (year + length - 1) / length } else { -((length - year) / length) }
}

/// The day and the time of day.
#[inline]
pub(crate) fn split_timestamp(micros: i64) -> (i64, i64) {
    (micros.div_euclid(MICROS_PER_DAY), micros.rem_euclid(MICROS_PER_DAY))
}

/// Hours, minutes, seconds and microseconds, each with the sign of the whole.
#[inline]
pub(crate) fn split_clock(micros: i64) -> (i64, i64, i64, i64) {
    let seconds = micros / MICROS_PER_SECOND;
    (seconds / 3600, seconds / 60 % 60, seconds % 60, micros % MICROS_PER_SECOND)
}

/// The time that a clock shows, if it is one. A leap second and 24:00:00 are.
pub(crate) fn existing_time(hour: i64, minute: i64, micros: i64) -> Option<i64> {
    let fits = (0..=24).contains(&hour) && (0..60).contains(&minute) && (0..61 * MICROS_PER_SECOND).contains(&micros);
    fits.then(|| hour * MICROS_PER_HOUR + minute * MICROS_PER_MINUTE + micros).filter(|&time| time <= MICROS_PER_DAY)
}

#[inline]
pub(crate) fn is_finite_date(days: i64) -> bool {
    days != DATE_INFINITY && days != DATE_NEG_INFINITY
}

#[inline]
pub(crate) fn is_finite_timestamp(micros: i64) -> bool {
    micros != i64::MAX && micros != i64::MIN
}

#[inline]
pub(crate) fn checked_date(days: i64) -> Result<i64> {
    if DATES.contains(&days) { Ok(days) } else { Err(out_of_range("date")) }
}

#[inline]
pub(crate) fn checked_timestamp(micros: impl TryInto<i64>) -> Result<i64> {
    micros.try_into().ok().filter(|micros| TIMESTAMPS.contains(micros)).ok_or_else(|| out_of_range("timestamp"))
}

/// A day and a time of day as one reading of a clock. It may lie just out of range, since a zone may bring it back.
#[inline]
pub(crate) fn join_timestamp(days: i64, time: i64) -> Result<i64> {
    let micros = days.checked_mul(MICROS_PER_DAY).and_then(|start| start.checked_add(time));
    let near = TIMESTAMPS.start - MICROS_PER_DAY..TIMESTAMPS.end + MICROS_PER_DAY;
    micros.filter(|micros| near.contains(micros)).ok_or_else(|| out_of_range("timestamp"))
}

#[cold]
pub(crate) fn out_of_range(what: &str) -> SqlError {
    error!(DATETIME_FIELD_OVERFLOW, "{what} out of range")
}
