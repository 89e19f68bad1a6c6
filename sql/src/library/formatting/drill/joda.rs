//! Joda-Time's patterns, such as `yyyy-MM-dd'T'HH:mm:ss.SSS`, in English.

use jiff::tz::TimeZone;

use super::take_quoted;
use crate::datetime::*;
use crate::library::formatting::{names, take_if, take_word};
use crate::{Env, Result, bail};

const LETTERS: &str = "GCYyxwDMdeEaKhHkmsSzZ";

/// The most digits of a year, and of a fraction of a second.
const DIGITS_MAX: usize = 9;

enum Node {
    /// A letter, and how many times it is repeated.
    Field(char, usize),
    Literal(String),
}

pub(super) struct Pattern(Vec<Node>);

/// The words that a field is written with, if it is not a number, and the value of the first.
fn words(letter: char, count: usize) -> Option<(impl Iterator<Item = &'static str>, i64)> {
    Some(match letter {
        'G' => (names(&["BC", "AD"], true), 0),
        'a' => (names(&["AM", "PM"], true), 0),
        'M' if count >= 3 => (names(&MONTH_NAMES, count > 3), 1),
        'E' => (names(&DAY_NAMES, count > 3), 0),
        _ => return None,
    })
}

impl Pattern {
    pub fn parse(pattern: &str) -> Result<Self> {
        let (mut rest, mut nodes) = (pattern, Vec::new());
        while let Some(next) = rest.chars().next() {
            if let Some(text) = take_quoted(&mut rest) {
                nodes.push(Node::Literal(text));
                continue;
            }
            let (run, after) = rest.split_at(rest.len() - rest.trim_start_matches(next).len());
            nodes.push(match next {
                _ if !next.is_ascii_alphabetic() => Node::Literal(run.into()),
                _ if LETTERS.contains(next) => Node::Field(next, run.len()),
                _ => bail!(INVALID_DATETIME_FORMAT, "illegal component \"{run}\" in Joda pattern \"{pattern}\""),
            });
            rest = after;
        }
        Ok(Self(nodes))
    }

    pub fn write(&self, instant: i64, zone: &TimeZone, out: &mut Vec<u8>) {
        let (days, time) = split_timestamp(to_local(zone, instant));
        let ((year, month, day), (hour, minute, second, fraction)) = (civil_from_days(days), split_clock(time));
        for node in &self.0 {
            let (letter, count) = match *node {
                Node::Field(letter @ ('z' | 'Z'), count) => {
                    write_zone(letter, count, instant, zone, out);
                    continue;
                }
                Node::Field(letter, count) => (letter, count),
                Node::Literal(ref text) => {
                    out.extend_from_slice(text.as_bytes());
                    continue;
                }
            };
            let value = match letter {
                'G' => (year > 0).into(),
                'C' => era_number(year, 1).abs() / 100,
                'Y' => era_number(year, 1).abs(),
                'y' => year,
                'x' => iso_week(days).0,
                'w' => iso_week(days).1,
                'D' => day_of_year(days),
                'M' => month,
                'd' => day,
                'e' => iso_weekday(days),
                'E' => weekday(days),
                'a' => hour / 12,
                'K' => hour % 12,
                'h' => (hour + 11) % 12 + 1,
                'H' => hour,
                'k' => (hour + 23) % 24 + 1,
                'm' => minute,
                's' => second,
                _ => fraction,
            };
            match (words(letter, count), letter, count) {
                (Some((mut words, first)), ..) => out.extend(words.nth((value - first) as usize).unwrap_or("").bytes()),
                (_, 'S', _) => {
                    let start = out.len();
                    write_signed(value, 6, out);
                    out.resize(start + count, b'0');
                }
                (_, 'y' | 'Y' | 'x', 2) => write_signed(value.abs() % 100, 2, out),
                _ => write_signed(value, count, out),
            }
        }
    }

    /// Gives a reading of the session's clock. What the pattern lacks is taken from the start of 1970.
    pub fn read(&self, mut text: &str, env: &Env) -> Result<i64, Fault> {
        let (text, mut fields, mut zone) = (&mut text, Fields([None; _]), None);
        for (index, node) in self.0.iter().enumerate() {
            match *node {
                Node::Literal(ref literal) => _ = take_word(text, [literal.as_str()]).ok_or(Fault::Syntax)?,
                Node::Field(letter @ ('z' | 'Z'), count) => {
                    zone = Some(take_zone(text, letter == 'Z' && count < 3, env)?)
                }
                Node::Field(letter, count) => {
                    let digits_follow = matches!(
                        self.0.get(index + 1),
                        Some(&Node::Field(next, count)) if words(next, count).is_none() && !matches!(next, 'z' | 'Z')
                    );
                    fields.0[slot(letter)] =
                        Some(take_field(text, letter, count, digits_follow, env).ok_or(Fault::Syntax)?);
                }
            }
        }
        if !text.is_empty() {
            return Err(Fault::Syntax);
        }
        let (days, time) = fields.days().zip(fields.time()).ok_or(Fault::FieldOverflow)?;
        let local = join_timestamp(days, time).and_then(|local| match zone {
            Some(zone) => Ok(to_local(&env.time_zone, zone.to_instant(local)?)),
            None => checked_timestamp(local),
        });
        local.or(Err(Fault::FieldOverflow))
    }
}

/// `z` is the abbreviation, `Z` is `+0530`, `ZZ` is `+05:30` and `ZZZ` is the zone's name.
fn write_zone(letter: char, count: usize, instant: i64, zone: &TimeZone, out: &mut Vec<u8>) {
    let info = offset_info(zone, instant);
    match (letter, zone.iana_name()) {
        ('z', _) => out.extend(info.abbreviation().bytes()),
        (_, Some(name)) if count >= 3 => out.extend(name.bytes()),
        _ => {
            let minutes = u64::from(info.offset().seconds().unsigned_abs() / 60);
            out.push(if info.offset().seconds() < 0 { b'-' } else { b'+' });
            write_padded(minutes / 60, 2, out);
            out.extend((count > 1).then_some(b':'));
            write_padded(minutes % 60, 2, out);
        }
    }
}

fn take_zone(text: &mut &str, is_offset: bool, env: &Env) -> Result<Zone, Fault> {
    if is_offset && take_if(text, |c| c == 'Z') {
        return Ok(UTC.clone().into());
    }
    let in_name = |c: char| {
        c.is_ascii_digit() || "+-:".contains(c) || !is_offset && (c.is_ascii_alphabetic() || "/_".contains(c))
    };
    let name;
    (name, *text) = text.split_at(text.len() - text.trim_start_matches(in_name).len());
    match parse_offset(name) {
        Err(Fault::Syntax) if !is_offset => Zone::find(name, &env.time_zone).or(Err(Fault::UnknownZone(name.into()))),
        offset => Zone::fixed(offset?).ok_or(Fault::OffsetOverflow),
    }
}

fn take_field(text: &mut &str, letter: char, count: usize, digits_follow: bool, env: &Env) -> Option<i64> {
    // Either length of a name is read, whichever the pattern has.
    if let Some(((whole, first), (short, _))) = words(letter, count).and(words(letter, 4).zip(words(letter, 3))) {
        return Some(take_word(text, whole).or_else(|| take_word(text, short))? as i64 + first);
    }
    let is_year = matches!(letter, 'y' | 'Y' | 'x');
    let width = match letter {
        'S' => count.min(DIGITS_MAX),
        _ if is_year && digits_follow => count.min(DIGITS_MAX),
        _ if is_year => DIGITS_MAX,
        'D' => 3,
        'e' => 1,
        _ => 2,
    };
    let negative = is_year && take_if(text, |c| c == '-');
    let digits;
    (digits, *text) = text.split_at(text.bytes().take(width).take_while(u8::is_ascii_digit).count());
    let value = digits.parse::<i64>().ok()?;
    Some(match letter {
        'S' => value * MICROS_PER_SECOND / 10_i64.pow(digits.len() as u32),
        _ if negative => -value,
        _ if is_year && count == 2 && digits.len() == 2 => {
            // Joda's hundred years start 80 before this one.
            let first = civil_from_days(timestamp_to_date(env.local_now())).0 - 80;
            first + (value - first).rem_euclid(100)
        }
        _ => value,
    })
}

fn slot(letter: char) -> usize {
    LETTERS.find(letter).expect("the pattern was checked")
}

/// What was read for each of [`LETTERS`].
struct Fields([Option<i64>; LETTERS.len()]);

impl Fields {
    fn get(&self, letter: char) -> Option<i64> {
        self.0[slot(letter)]
    }

    /// The outer `None` means that the field is out of range.
    fn within(&self, letter: char, range: std::ops::RangeInclusive<i64>) -> Option<Option<i64>> {
        Some(self.get(letter)).filter(|value| value.is_none_or(|value| range.contains(&value)))
    }

    fn days(&self) -> Option<i64> {
        let year = self.get('y').or(self.get('Y')).or(self.get('x')).or(self.get('C').map(|century| century * 100));
        let year = year.map_or(1970, |year| if self.get('G') == Some(0) { 1 - year } else { year });
        let weekday = self.within('e', 1..=7)?.or(self.get('E').map(|day| (day + 6) % 7 + 1));
        let days = match (self.get('D'), self.get('w')) {
            (Some(day), _) => Some(days_from_civil(year, 1, day)).filter(|&days| civil_from_days(days).0 == year),
            (_, Some(week)) => Some(iso_year_start(year) + (week - 1) * 7).filter(|&days| iso_week(days).0 == year),
            _ => existing_day(year, self.get('M').unwrap_or(1), self.get('d').unwrap_or(1)),
        }?;
        // As in Joda, a day of the week moves the date within its week.
        Some(weekday.map_or(days, |weekday| days - iso_weekday(days) + weekday))
    }

    fn time(&self) -> Option<i64> {
        let of_half_day = self.within('h', 1..=12)?.or(self.within('K', 0..=11)?).unwrap_or(0) % 12;
        let of_day = self.within('H', 0..=23)?.or(self.within('k', 1..=24)?);
        let hour = of_day.map_or(of_half_day + 12 * self.get('a').unwrap_or(0), |hour| hour % 24);
        let micros = self.within('s', 0..=59)?.unwrap_or(0) * MICROS_PER_SECOND + self.get('S').unwrap_or(0);
        existing_time(hour, self.get('m').unwrap_or(0), micros)
    }
}
