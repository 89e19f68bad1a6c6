//! Works out a date, a time and a zone from tokens, by the rules of PostgreSQL's appendix B.
//!
//! A token's meaning depends on which parts came before it, and no part may be given twice.

use super::tokens::{self, Token, Tokens, take_number};
use super::{Fault, Parsed};
use crate::Env;
use crate::datetime::word::Keyword;
use crate::datetime::*;

pub(super) enum Reading {
    Infinite { future: bool },
    Finite { days: i64, time: i64, zone: Option<Zone> },
}

/// A set of the constants below.
type Parts = u16;

const YEAR: Parts = 1;
const MONTH: Parts = 1 << 1;
const DAY: Parts = 1 << 2;
const TIME: Parts = 1 << 3;
const ZONE: Parts = 1 << 4;
const MERIDIEM: Parts = 1 << 5;
const ERA: Parts = 1 << 6;
const WEEKDAY: Parts = 1 << 7;
const SUMMER_TIME: Parts = 1 << 8;
const DATE: Parts = YEAR | MONTH | DAY;

/// How the year was written, which decides what it stands for.
#[derive(Clone, Copy, Default, PartialEq)]
enum YearForm {
    #[default]
    Full,
    TwoDigits,
    /// Worked out from a count of days.
    Exact,
}

#[derive(Default)]
struct Moment {
    time_only: bool,
    seen: Parts,
    /// A `J` or a `T` that says what the next number is.
    prefix: Option<Keyword>,
    year: i64,
    year_form: YearForm,
    before_christ: bool,
    month: i64,
    month_is_named: bool,
    day: i64,
    day_of_year: Option<i64>,
    hour: i64,
    minute: i64,
    micros: i64,
    afternoon: bool,
    zone: Option<Zone>,
    /// What `epoch` or `infinity` stands for.
    special: Option<Reading>,
}

pub(super) fn read(text: &str, time_only: bool, env: &Env) -> Parsed<Reading> {
    let tokens = Tokens::split(text)?;
    let tokens = tokens.as_slice();
    let mut moment = Moment { time_only, ..Moment::default() };
    // A time may follow a date, which is then checked and dropped.
    let starts_with_date = matches!(tokens, [_, Token::Clock(_), ..] | [_, .., Token::Joined(_)]);
    for (index, &token) in tokens.iter().enumerate() {
        let may_be_date = !time_only || index == 0 && starts_with_date;
        match token {
            Token::Number(text) => moment.number(text, may_be_date)?,
            Token::Joined(text) => moment.joined(text, may_be_date)?,
            Token::Clock(text) => moment.clock(text)?,
            Token::Word(word) => moment.word(word, env)?,
            Token::Signed { negative, text } if text.eq_ignore_ascii_case("infinity") => {
                moment.set_special(Reading::Infinite { future: !negative })?;
            }
            Token::Signed { negative, text } => moment.set_offset(tokens::offset(negative, text)?)?,
        }
    }
    moment.finish()
}

impl Moment {
    fn has(&self, parts: Parts) -> bool {
        self.seen & parts == parts
    }

    fn claim(&mut self, parts: Parts) -> Parsed<()> {
        let repeated = self.seen & parts != 0;
        self.seen |= parts;
        if repeated { Err(Fault::Syntax) } else { Ok(()) }
    }

    fn set_days(&mut self, days: i64) -> Parsed<()> {
        (self.year, self.month, self.day) = civil_from_days(days);
        self.year_form = YearForm::Exact;
        self.claim(DATE)
    }

    fn set_time(&mut self, micros: i64) -> Parsed<()> {
        (self.hour, self.minute) = (micros / MICROS_PER_HOUR, micros / MICROS_PER_MINUTE % 60);
        self.micros = micros % MICROS_PER_MINUTE;
        self.claim(TIME)
    }

    fn set_zone(&mut self, zone: Zone) -> Parsed<()> {
        self.zone = Some(zone);
        self.claim(ZONE)
    }

    fn set_offset(&mut self, seconds_east: i64) -> Parsed<()> {
        self.set_zone(Zone::fixed(seconds_east).ok_or(Fault::OffsetOverflow)?)
    }

    fn set_special(&mut self, special: Reading) -> Parsed<()> {
        self.special = Some(special);
        if self.time_only { Err(Fault::Syntax) } else { self.claim(DATE | TIME | ZONE) }
    }

    fn set_year(&mut self, year: i64, digits: usize) -> Parsed<()> {
        self.year = year;
        self.year_form = if digits <= 2 { YearForm::TwoDigits } else { YearForm::Full };
        self.claim(YEAR)
    }

    fn clock(&mut self, text: &str) -> Parsed<()> {
        if self.prefix.take().is_some_and(|prefix| prefix != Keyword::Time) {
            return Err(Fault::Syntax);
        }
        (self.hour, self.minute, self.micros) = tokens::clock(text, false)?;
        existing_time(self.hour, self.minute, self.micros).ok_or(Fault::FieldOverflow)?;
        self.claim(TIME)
    }

    fn joined(&mut self, text: &str, may_be_date: bool) -> Parsed<()> {
        if may_be_date && self.prefix.is_none() && !self.has(MONTH | DAY) {
            return self.date(text);
        }
        if self.prefix.is_none() && !text.starts_with(|c: char| c.is_ascii_digit()) {
            return self.set_zone(Zone::named(text).ok_or_else(|| Fault::UnknownZone(text.to_ascii_lowercase()))?);
        }
        let (digits, offset) = text.split_once('-').filter(|_| !self.has(TIME)).ok_or(Fault::Syntax)?;
        self.set_offset(tokens::offset(true, offset)?)?;
        if self.prefix.is_some() { self.number(digits, may_be_date) } else { self.run_together(digits, may_be_date) }
    }

    /// A whole date in one token. A month's name is taken first, since it tells what the numbers are.
    fn date(&mut self, text: &str) -> Parsed<()> {
        let parts = || text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty());
        let is_word = |part: &&str| part.starts_with(|c: char| c.is_ascii_alphabetic());
        let named_before = std::mem::take(&mut self.month_is_named);
        for word in parts().filter(is_word) {
            let Some(Keyword::Month(month)) = Keyword::find(word) else { return Err(Fault::Syntax) };
            (self.month, self.month_is_named) = (month, true);
            self.claim(MONTH)?;
        }
        parts().filter(|part| !is_word(part)).try_for_each(|digits| self.date_part(digits))?;
        self.month_is_named = named_before;
        if self.seen & !ZONE == DATE { Ok(()) } else { Err(Fault::Syntax) }
    }

    fn number(&mut self, mut text: &str, may_be_date: bool) -> Parsed<()> {
        match (self.prefix.take(), text.find('.')) {
            (Some(Keyword::Julian), _) => {
                self.set_days(i64::from(take_number::<i32>(&mut text)?) - EPOCH_JULIAN_DAY)?;
                let time = tokens::fraction(text)? * MICROS_PER_DAY as f64;
                if text.is_empty() { Ok(()) } else { self.set_time(time as i64) }
            }
            (Some(_), _) => self.run_together(text, false),
            (None, Some(_)) if may_be_date && self.seen & DATE == 0 => self.date(text),
            (None, Some(3..)) => self.run_together(text, false),
            _ if self.time_only => self.run_together(text, false),
            _ if text.len() >= 6 && (self.seen & DATE == 0 || !self.has(TIME)) => self.run_together(text, true),
            _ => self.date_part(text),
        }
    }

    /// A number that is the next part of the date.
    fn date_part(&mut self, text: &str) -> Parsed<()> {
        let mut rest = text;
        let value = take_number::<i32>(&mut rest)?.into();
        if !rest.is_empty() {
            self.micros = self.micros - self.micros % MICROS_PER_SECOND + tokens::fraction_micros(rest)?;
        }
        let long = text.len() >= 3;
        match (self.seen & YEAR != 0, self.seen & MONTH != 0, self.seen & DAY != 0) {
            (true, false, false) if text.len() == 3 && (1..=366).contains(&value) => {
                self.day_of_year = Some(value);
                self.claim(MONTH | DAY)
            }
            (false, false, false) if long => self.set_year(value, text.len()),
            (false, true, false) if long && self.month_is_named => self.set_year(value, text.len()),
            (false, true, true) => self.set_year(value, text.len()),
            (_, false, false) | (false, false, true) => {
                self.month = value;
                self.claim(MONTH)
            }
            (_, true, false) => {
                self.day = value;
                self.claim(DAY)
            }
            (true, true, true) => self.run_together(text, false),
            (true, false, true) => Err(Fault::Syntax),
        }
    }

    /// `yyyymmdd`, `yymmdd`, `hhmmss` or `hhmm`.
    fn run_together(&mut self, text: &str, may_be_date: bool) -> Parsed<()> {
        let mut rest = text;
        let value = take_number::<i64>(&mut rest)?;
        let (digits, fraction) = (text.len() - rest.len(), tokens::fraction_micros(rest)?);
        if may_be_date && rest.is_empty() && digits >= 6 && !self.has(DATE) {
            (self.month, self.day) = (value / 100 % 100, value % 100);
            self.claim(MONTH | DAY)?;
            return self.set_year(i32::try_from(value / 10_000).or(Err(Fault::FieldOverflow))?.into(), digits - 4);
        }
        let value = match digits {
            6 => value,
            4 => value * 100,
            _ => return Err(Fault::Syntax),
        };
        (self.hour, self.minute) = (value / 10_000, value / 100 % 100);
        self.micros = value % 100 * MICROS_PER_SECOND + fraction;
        self.claim(TIME)
    }

    fn word(&mut self, word: &str, env: &Env) -> Parsed<()> {
        let Some(keyword) = Keyword::find(word) else {
            let zone = Zone::abbreviated(word, &env.time_zone).or_else(|| Zone::named(word));
            return self.set_zone(zone.ok_or(Fault::Syntax)?);
        };
        let now = || split_timestamp(env.local_now());
        match keyword {
            Keyword::Month(_) | Keyword::Weekday | Keyword::Day(_) if self.time_only => Err(Fault::Syntax),
            Keyword::Month(month) => {
                // In `8 January`, the 8 was taken for a month.
                let was_day =
                    self.seen & (MONTH | DAY) == MONTH && !self.month_is_named && (1..=31).contains(&self.month);
                if was_day {
                    self.day = self.month;
                }
                (self.month, self.month_is_named) = (month, true);
                self.claim(if was_day { DAY } else { MONTH })
            }
            Keyword::Weekday => self.claim(WEEKDAY),
            Keyword::Meridiem { afternoon } => {
                self.afternoon = afternoon;
                self.claim(MERIDIEM)
            }
            Keyword::Era { before_christ } => {
                self.before_christ = before_christ;
                self.claim(ERA)
            }
            Keyword::Day(ahead) => self.set_days(now().0 + ahead),
            Keyword::Now => {
                self.set_days(now().0)?;
                self.set_time(now().1)?;
                self.set_offset(offset_at(&env.time_zone, env.transaction_start))
            }
            Keyword::Epoch => self.set_special(Reading::Finite { days: 0, time: 0, zone: Zone::fixed(0) }),
            Keyword::Infinity => self.set_special(Reading::Infinite { future: true }),
            Keyword::Midnight => self.set_time(0).and_then(|()| self.set_offset(0)),
            Keyword::SummerTime => self.claim(SUMMER_TIME),
            Keyword::Time if !self.time_only && !self.has(DATE) => Err(Fault::Syntax),
            Keyword::Julian | Keyword::Time => self.prefix.replace(keyword).map_or(Ok(()), |_| Err(Fault::Syntax)),
            Keyword::Unit => Err(Fault::Syntax),
            Keyword::Filler => Ok(()),
        }
    }

    /// The day, if all of a date was given. The parts that were given must be in range either way.
    fn days(&self) -> Parsed<Option<i64>> {
        let year = match self.year_form {
            YearForm::Exact => self.year,
            YearForm::TwoDigits if !self.before_christ => self.year + if self.year < 70 { 2000 } else { 1900 },
            _ if self.has(YEAR) && self.year == 0 => return Err(Fault::FieldOverflow),
            _ if self.before_christ => 1 - self.year,
            _ => self.year,
        };
        if let Some(day) = self.day_of_year {
            return Ok(Some(days_from_civil(year, 1, day)));
        }
        if self.has(MONTH) && !(1..=12).contains(&self.month) || self.has(DAY) && !(1..=31).contains(&self.day) {
            return Err(Fault::MonthOrDayOverflow);
        }
        self.has(DATE).then(|| existing_day(year, self.month, self.day).ok_or(Fault::FieldOverflow)).transpose()
    }

    fn finish(mut self) -> Parsed<Reading> {
        if self.prefix.is_some() {
            return Err(Fault::Syntax);
        }
        if let Some(special) = self.special {
            return Ok(special);
        }
        let days = self.days()?;
        if self.has(MERIDIEM) {
            if self.hour > 12 {
                return Err(Fault::FieldOverflow);
            }
            self.hour = self.hour % 12 + if self.afternoon { 12 } else { 0 };
        }
        if self.has(SUMMER_TIME) {
            let standard = self.zone.as_ref().and_then(Zone::fixed_offset).ok_or(Fault::Syntax)?;
            self.zone = Zone::fixed(standard + 3600);
        }
        if !self.time_only {
            let time = self.hour * MICROS_PER_HOUR + self.minute * MICROS_PER_MINUTE + self.micros;
            return Ok(Reading::Finite { days: days.ok_or(Fault::Syntax)?, time, zone: self.zone });
        }
        let time = existing_time(self.hour, self.minute, self.micros).ok_or(Fault::FieldOverflow)?;
        if !self.has(TIME) || days.is_none() && self.zone.as_ref().is_some_and(Zone::needs_date) {
            return Err(Fault::Syntax);
        }
        Ok(Reading::Finite { days: 0, time, zone: None })
    }
}
