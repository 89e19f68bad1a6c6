//! Makes one date and time of the fields that a template read.

use crate::datetime::*;
use crate::{Result, Type, bail, error};

/// As in PostgreSQL, a field that is 0 counts as not given.
#[derive(Default)]
pub(super) struct Fields {
    /// Whether the date is of the ISO week calendar, once a field has told.
    pub iso: Option<bool>,
    pub before_christ: i64,
    pub century: i64,
    pub year: i64,
    /// The year came from `YY` or `Y`, so that a century completes it.
    pub short_year: bool,
    pub month: i64,
    pub week: i64,
    pub week_of_month: i64,
    pub day_of_year: i64,
    pub day: i64,
    /// From 1 for Sunday.
    pub weekday: i64,
    pub julian: i64,
    pub twelve_hour: bool,
    pub afternoon: i64,
    pub hour: i64,
    pub minute: i64,
    pub second: i64,
    pub second_of_day: i64,
    pub millis: i64,
    pub micros: i64,
    pub precision: Option<u8>,
    pub offset_sign: Option<i64>,
    pub offset_hours: i64,
    pub offset_minutes: i64,
    pub zone: Option<Zone>,
}

pub(super) struct Moment {
    pub days: i64,
    pub time: i64,
    pub zone: Option<Zone>,
    /// The digits that the seconds are to be rounded to.
    pub precision: Option<u8>,
}

fn given(value: i64) -> Option<i64> {
    (value != 0).then_some(value)
}

impl Fields {
    pub fn assemble(self, text: &str) -> Result<Moment> {
        let report = |fault: Fault| fault.report(&Type::Timestamp, text);
        let (Some(time), Some(days)) = (self.time()?, self.days()?) else { return Err(report(Fault::FieldOverflow)) };
        let zone = match (self.offset_sign, self.offset_hours, self.offset_minutes) {
            (None, ..) => self.zone,
            (Some(sign), hours @ 0..=OFFSET_HOURS_MAX, minutes @ 0..60) => {
                Zone::fixed(sign * (hours * 60 + minutes) * 60)
            }
            _ => return Err(report(Fault::OffsetOverflow)),
        };
        Ok(Moment { days, time, zone, precision: self.precision })
    }

    /// `None` if a field is out of range.
    fn time(&self) -> Result<Option<i64>> {
        let mut hour = given(self.hour).unwrap_or(self.second_of_day / 3600);
        let minute = given(self.minute).unwrap_or(self.second_of_day / 60 % 60);
        let second = given(self.second).unwrap_or(self.second_of_day % 60);
        if self.twelve_hour {
            if !(1..=12).contains(&hour) {
                let error = error!(INVALID_DATETIME_FORMAT, "hour \"{hour}\" is invalid for the 12-hour clock");
                return Err(error.hint("Use the 24-hour clock, or give an hour between 1 and 12."));
            }
            hour = hour % 12 + 12 * self.afternoon;
        }
        let fraction = self.millis * 1000 + self.micros;
        let fits = hour < 24 && (0..60).contains(&second) && (0..MICROS_PER_SECOND).contains(&fraction);
        Ok(existing_time(hour, minute, second * MICROS_PER_SECOND + fraction).filter(|_| fits))
    }

    /// The astronomical year, if any field gives one.
    fn year(&self) -> Option<i64> {
        let sign = 1 - 2 * self.before_christ;
        let of_century = match (given(self.year), given(self.century)) {
            (Some(year), Some(_)) if self.short_year => given(year % 100).unwrap_or(100),
            (Some(year), _) => return Some(sign * year + i64::from(sign * year < 0)),
            (None, Some(century)) if sign * century < 0 => 100,
            (None, Some(_)) => 1,
            (None, None) => return None,
        };
        let years = (self.century.abs() - 1) * 100 + of_century;
        Some(if sign * self.century < 0 { 1 - years } else { years })
    }

    /// `None` if a field is out of range.
    fn days(&self) -> Result<Option<i64>> {
        let iso = self.iso == Some(true);
        let (mut year, mut month, mut day) = (self.year(), None, None);
        let whole = |days| {
            let (year, month, day) = civil_from_days(days);
            (Some(year), Some(month), Some(day))
        };
        if let Some(julian) = given(self.julian) {
            (year, month, day) = whole(julian - EPOCH_JULIAN_DAY);
        }
        let mut day_of_year = given(self.day_of_year);
        match given(self.week) {
            Some(week) if iso => {
                let since_monday = given(self.weekday).map_or(0, |weekday| if weekday > 1 { weekday - 2 } else { 6 });
                (year, month, day) = whole(iso_year_start(year.unwrap_or(0)) + (week - 1) * 7 + since_monday);
            }
            Some(week) => day_of_year = Some(week * 7 - 6),
            None => {}
        }
        day = given(self.week_of_month).map(|week| week * 7 - 6).or(given(self.day)).or(day);
        month = given(self.month).or(month);
        let (has_month, has_day) = (month > Some(1), day > Some(1));
        if let Some(day_of_year) = day_of_year.filter(|_| !has_month || !has_day) {
            let number = year.unwrap_or(0);
            if number == 0 && self.before_christ == 0 {
                bail!(INVALID_DATETIME_FORMAT, "cannot calculate day of year without year information");
            }
            let start = if iso { iso_year_start(number) } else { days_from_civil(number, 1, 1) };
            let found = whole(start + day_of_year - 1);
            match iso {
                true => (year, month, day) = found,
                false if found.0 != Some(number) => return Ok(None),
                false => (month, day) = (if has_month { month } else { found.1 }, if has_day { day } else { found.2 }),
            }
        }
        let (month, day) = (month.unwrap_or(1), day.unwrap_or(1));
        Ok(match year {
            Some(year) => existing_day(year, month, day),
            None => existing_day(0, 1, day).and(existing_day(0, month, 1)).map(|first| first + day - 1),
        })
    }
}
