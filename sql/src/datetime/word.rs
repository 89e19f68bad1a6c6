//! The words of date and time input, which are matched without regard to case.

use super::{DAY_NAMES, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, MONTH_NAMES};
use crate::{Result, bail};

/// PostgreSQL tells words apart by this many letters.
const WORD_BYTES_MAX: usize = 10;

/// The word's significant letters in lower case, without allocating.
pub(super) fn lower_case<'a>(word: &str, buffer: &'a mut [u8; WORD_BYTES_MAX]) -> &'a str {
    let buffer = &mut buffer[..word.len().min(WORD_BYTES_MAX)];
    buffer.iter_mut().zip(word.bytes()).for_each(|(slot, byte)| *slot = byte.to_ascii_lowercase());
    str::from_utf8(buffer).unwrap_or_default()
}

/// A unit of an interval, or a field of `extract` and `date_trunc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Unit {
    Microsecond,
    Millisecond,
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
    Decade,
    Century,
    Millennium,
    Zone,
    ZoneHour,
    ZoneMinute,
    // The rest are known only to `extract`.
    Epoch,
    Weekday,
    IsoWeekday,
    DayOfYear,
    IsoYear,
    Julian,
}

impl Unit {
    #[inline]
    pub fn find(word: &str) -> Option<Self> {
        Self::spelled(word).or_else(|| Self::spelled(lower_case(word, &mut [0; _])))
    }

    fn spelled(word: &str) -> Option<Self> {
        Some(match word {
            "year" | "years" | "y" | "yr" | "yrs" => Self::Year,
            "month" | "months" | "mon" | "mons" => Self::Month,
            "day" | "days" | "d" => Self::Day,
            "hour" | "hours" | "h" | "hr" | "hrs" => Self::Hour,
            "minute" | "minutes" | "m" | "min" | "mins" => Self::Minute,
            "second" | "seconds" | "s" | "sec" | "secs" => Self::Second,
            "millisecon" | "ms" | "msec" | "msecs" | "msecond" | "mseconds" => Self::Millisecond,
            "microsecon" | "us" | "usec" | "usecs" | "usecond" | "useconds" => Self::Microsecond,
            "week" | "weeks" | "w" => Self::Week,
            "quarter" | "qtr" => Self::Quarter,
            "decade" | "decades" | "dec" | "decs" => Self::Decade,
            "century" | "centuries" | "c" | "cent" => Self::Century,
            "millennium" | "millennia" | "mil" | "mils" => Self::Millennium,
            "timezone" => Self::Zone,
            "timezone_h" => Self::ZoneHour,
            "timezone_m" => Self::ZoneMinute,
            "epoch" => Self::Epoch,
            "dow" => Self::Weekday,
            "isodow" => Self::IsoWeekday,
            "doy" => Self::DayOfYear,
            "isoyear" => Self::IsoYear,
            "julian" | "j" | "jd" => Self::Julian,
            _ => return None,
        })
    }

    /// The length of a unit below a day.
    pub fn micros(self) -> Option<i64> {
        Some(match self {
            Self::Microsecond => 1,
            Self::Millisecond => 1000,
            Self::Second => MICROS_PER_SECOND,
            Self::Minute => MICROS_PER_MINUTE,
            Self::Hour => MICROS_PER_HOUR,
            _ => return None,
        })
    }

    /// The length of a unit that is made of months.
    pub fn months(self) -> Option<i64> {
        Some(match self {
            Self::Month => 1,
            Self::Quarter => 3,
            Self::Year => 12,
            Self::Decade => 120,
            Self::Century => 1200,
            Self::Millennium => 12_000,
            _ => return None,
        })
    }
}

/// The qualifier of an interval type, such as `DAY TO SECOND`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct IntervalFields {
    pub largest: Unit,
    pub smallest: Unit,
}

impl IntervalFields {
    pub const ALL: Self = Self { largest: Unit::Year, smallest: Unit::Second };

    /// The smallest unit that values keep. Seconds keep their fraction.
    pub fn finest(self) -> Unit {
        if self.smallest == Unit::Second { Unit::Microsecond } else { self.smallest }
    }

    pub fn parse(qualifier: &str) -> Result<Self> {
        use Unit::*;
        let unit = |word: Option<&str>| word.and_then(Unit::find);
        match (unit(qualifier.split(' ').next()), unit(qualifier.rsplit(' ').next())) {
            (Some(largest @ (Year | Month)), Some(smallest @ (Year | Month)))
            | (Some(largest @ (Day | Hour | Minute | Second)), Some(smallest @ (Day | Hour | Minute | Second)))
                if smallest <= largest =>
            {
                Ok(Self { largest, smallest })
            }
            _ => bail!(SYNTAX_ERROR, "syntax error at or near \"{qualifier}\""),
        }
    }
}

/// A word in a date or a time, other than a zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Keyword {
    Month(i64),
    Weekday,
    Meridiem {
        afternoon: bool,
    },
    Era {
        before_christ: bool,
    },
    /// `yesterday`, `today` or `tomorrow`, as days from today.
    Day(i64),
    Now,
    Epoch,
    Infinity,
    Midnight,
    SummerTime,
    /// The `J` before a Julian day.
    Julian,
    /// The `T` before a time.
    Time,
    /// A letter such as the `H` of `10H30`. It ends at a digit, though only an interval may hold it.
    Unit,
    Filler,
}

impl Keyword {
    pub fn find(word: &str) -> Option<Self> {
        Some(match lower_case(word, &mut [0; _]) {
            "t" => Self::Time,
            "am" => Self::Meridiem { afternoon: false },
            "pm" => Self::Meridiem { afternoon: true },
            "ad" => Self::Era { before_christ: false },
            "bc" => Self::Era { before_christ: true },
            "yesterday" => Self::Day(-1),
            "today" => Self::Day(0),
            "tomorrow" => Self::Day(1),
            "now" => Self::Now,
            "epoch" => Self::Epoch,
            "infinity" => Self::Infinity,
            "allballs" => Self::Midnight,
            "dst" => Self::SummerTime,
            "j" | "jd" | "julian" => Self::Julian,
            "y" | "m" | "d" | "h" | "mm" | "s" | "dow" | "doy" | "isodow" | "isoyear" => Self::Unit,
            "at" | "on" => Self::Filler,
            "sept" => Self::Month(9),
            "tues" | "weds" | "thur" | "thurs" => Self::Weekday,
            word => {
                let names = |name: &&str| name.eq_ignore_ascii_case(word) || name[..3].eq_ignore_ascii_case(word);
                match MONTH_NAMES.iter().position(names) {
                    Some(index) => Self::Month(index as i64 + 1),
                    None => return DAY_NAMES.iter().any(names).then_some(Self::Weekday),
                }
            }
        })
    }
}
