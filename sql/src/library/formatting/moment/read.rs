//! Reads the fields of a date and a time out of text, by a template.

use super::assemble::{Fields, Moment};
use super::template::Pattern::*;
use super::template::{Field, Node, ROMAN_MONTHS, is_separator, is_space};
use crate::datetime::{DAY_NAMES, MONTH_NAMES, Zone, join_timestamp};
use crate::library::formatting::{names, take_if, take_word};
use crate::{Env, Result, SqlError, Type, bail, error};

/// The longest abbreviation of a zone.
const ABBREVIATION_BYTES_MAX: usize = 10;

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
    /// `FX` has been met.
    exact: bool,
    /// How many more spaces and separators the input has had than the template, since the last field.
    surplus: isize,
    fields: Fields,
}

pub(super) fn read(text: &str, template: &[Node], env: &Env) -> Result<Moment> {
    let mut reader = Reader { text, rest: text, exact: false, surplus: 0, fields: Fields::default() };
    for (index, node) in template.iter().enumerate() {
        if reader.rest.is_empty() {
            break;
        }
        match node {
            Node::Field(Field { pattern: Exact, .. }) => reader.exact = true,
            Node::Field(field) => {
                reader.skip_spaces();
                reader.field(
                    field,
                    digits_follow(template, index) && !field.unpadded && field.ordinal.is_none(),
                    env,
                )?;
                reader.surplus = 0;
                reader.skip_spaces();
            }
            _ => {
                if index == 0 {
                    reader.skip_spaces();
                }
                reader.pass(node);
            }
        }
    }
    reader.fields.assemble(text)
}

/// Reads as SQL/JSON does: the text must match the whole template, whose fields decide the type.
/// Gives the type, the value, and for a `timestamptz` also its local time.
pub(crate) fn read_exactly(text: &str, template: &str, env: &Env) -> Result<(Type, i64, i64)> {
    let template = super::template::parse(template);
    let mut reader = Reader { text, rest: text, exact: true, surplus: 0, fields: Fields::default() };
    let (mut has_date, mut has_time) = (false, false);
    for (index, node) in template.iter().enumerate() {
        match node {
            _ if reader.rest.is_empty() => {
                bail!(INVALID_DATETIME_FORMAT, "input string is too short for datetime format")
            }
            Node::Field(field) => {
                reader.field(field, digits_follow(&template, index), env)?;
                match field.pattern {
                    ZoneName | Offset | OffsetHours | OffsetMinutes => {}
                    Meridiem { .. } | Hour12 | Hour24 | Minute | Second | SecondOfDay => has_time = true,
                    Millisecond | Microsecond | Fraction { .. } => has_time = true,
                    _ => has_date = true,
                }
            }
            Node::Separator(wanted) if take_if(&mut reader.rest, |found| found == char::from(*wanted)) => {}
            Node::Literal(wanted) if take_if(&mut reader.rest, |found| found == *wanted) => {}
            _ => bail!(INVALID_DATETIME_FORMAT, "input string does not match datetime format at \"{}\"", reader.rest),
        }
    }
    if !reader.rest.trim_start_matches(is_space).is_empty() {
        bail!(INVALID_DATETIME_FORMAT, "trailing characters remain in input string after datetime format");
    }
    let moment = reader.fields.assemble(text)?;
    let local = join_timestamp(moment.days, moment.time)?;
    Ok(match (has_date, has_time, moment.zone) {
        (true, true, Some(zone)) => (Type::TimestampTz, zone.to_instant(local)?, local),
        (true, true, None) => (Type::Timestamp, local, local),
        (true, false, None) => (Type::Date, moment.days, local),
        (false, true, None) => (Type::Time, moment.time, local),
        (false, true, Some(_)) => return Err(SqlError::unsupported("type time with time zone")),
        _ => bail!(INVALID_DATETIME_FORMAT, "datetime format is not timed"),
    })
}

/// Whether the field at `index` must have its full width, since no separator ends it.
fn digits_follow(template: &[Node], index: usize) -> bool {
    match template.get(index + 1) {
        Some(Node::Field(next)) => next.pattern.is_digits(),
        Some(Node::Literal(next)) => next.is_ascii_digit(),
        _ => false,
    }
}

/// A field may be given twice if both agree.
fn set(slot: &mut i64, value: i64, field: &Field) -> Result<()> {
    if *slot != 0 && *slot != value {
        let error =
            error!(INVALID_DATETIME_FORMAT, "conflicting values for \"{}\" field in formatting string", field.keyword);
        return Err(error.detail("This value contradicts a previous setting for the same field type."));
    }
    *slot = value;
    Ok(())
}

fn invalid(value: &str, field: &Field) -> SqlError {
    error!(INVALID_DATETIME_FORMAT, "invalid value \"{value}\" for \"{}\"", field.keyword)
}

/// A year of fewer than four digits is the nearest one to 2020.
fn complete_year(year: i64) -> i64 {
    match year {
        ..70 | 100..520 => year + 2000,
        70..100 => year + 1900,
        520..1000 => year + 1000,
        _ => year,
    }
}

impl Reader<'_> {
    fn skip_spaces(&mut self) {
        while !self.exact && take_if(&mut self.rest, is_space) {
            self.surplus += 1;
        }
    }

    /// Passes over the input that a separator or a literal stands for.
    fn pass(&mut self, node: &Node) {
        match node {
            Node::Separator(_) if !self.exact => self.surplus -= isize::from(!take_if(&mut self.rest, is_separator)),
            _ if !self.exact && self.surplus > 0 => self.surplus -= 1,
            _ => _ = take_if(&mut self.rest, |_| true),
        }
    }

    /// An integer and the bytes it took. If `fixed`, it has exactly `width` characters.
    #[inline]
    fn integer(&mut self, field: &Field, width: usize, fixed: bool) -> Result<(i64, usize)> {
        let digits = self.rest.bytes().take(if fixed { width } else { width + 1 }).take_while(u8::is_ascii_digit);
        match digits.fold((0, 0), |(value, len), digit| (value * 10 + i64::from(digit - b'0'), len + 1)) {
            (value, len) if len == width => {
                self.rest = &self.rest[len..];
                Ok((value, len))
            }
            _ => self.irregular_integer(field, width, fixed),
        }
    }

    fn irregular_integer(&mut self, field: &Field, width: usize, fixed: bool) -> Result<(i64, usize)> {
        let text = self.rest.trim_start_matches(is_space);
        let head = &text[..text.floor_char_boundary(width)];
        let hint = "If your source string is not fixed-width, try using the \"FM\" modifier.";
        if fixed && text.len() < width {
            let error =
                error!(INVALID_DATETIME_FORMAT, "source string too short for \"{}\" formatting field", field.keyword);
            return Err(error.hint(hint));
        }
        let source = if fixed { head } else { text };
        let sign = usize::from(source.starts_with(['+', '-']));
        let len = sign + source[sign..].bytes().take_while(u8::is_ascii_digit).count();
        if len == sign {
            return Err(invalid(head, field).detail("Value must be an integer."));
        }
        if fixed && len < width {
            return Err(invalid(head, field).hint(hint));
        }
        let Ok(value) = source[..len].parse::<i32>() else {
            bail!(DATETIME_FIELD_OVERFLOW, "value for \"{}\" in source string is out of range", field.keyword);
        };
        let taken = self.rest.len() - text.len() + len;
        self.rest = &text[len..];
        Ok((value.into(), taken))
    }

    fn word<'a>(&mut self, field: &Field, words: impl IntoIterator<Item = &'a str>) -> Result<i64> {
        take_word(&mut self.rest, words).map(|index| index as i64).ok_or_else(|| {
            invalid(self.rest.split(is_space).next().unwrap_or_default(), field)
                .detail("The given value did not match any of the allowed values for this field.")
        })
    }

    fn field(&mut self, field: &Field, fixed: bool, env: &Env) -> Result<()> {
        if let Some(iso) = field.pattern.is_iso()
            && *self.fields.iso.get_or_insert(iso) != iso
        {
            let error = error!(INVALID_DATETIME_FORMAT, "invalid combination of date conventions");
            return Err(error.hint("Do not mix Gregorian and ISO week date conventions in a formatting template."));
        }
        let value = match field.pattern {
            Era { dots } => self.word(field, if dots { ["A.D.", "B.C."] } else { ["AD", "BC"] })?,
            Meridiem { dots } => self.word(field, if dots { ["A.M.", "P.M."] } else { ["AM", "PM"] })?,
            MonthName { whole } => self.word(field, names(&MONTH_NAMES, whole))? + 1,
            DayName { whole } => self.word(field, names(&DAY_NAMES, whole))? + 1,
            // Backwards, so that `II` is tried before `I`.
            RomanMonth => 12 - self.word(field, ROMAN_MONTHS.into_iter().rev())?,
            ZoneName if self.rest.starts_with(|c: char| c.is_ascii_alphabetic()) => {
                return self.abbreviation(field, env);
            }
            ZoneName | Offset | OffsetHours => return self.offset(field, fixed),
            _ => self.number(field, fixed)?,
        };
        let fields = &mut self.fields;
        fields.twelve_hour |= matches!(field.pattern, Hour12 | Meridiem { .. });
        let slot = match field.pattern {
            Era { .. } => &mut fields.before_christ,
            Century => &mut fields.century,
            Year { .. } | YearWithComma => &mut fields.year,
            Month | MonthName { .. } | RomanMonth => &mut fields.month,
            Week { .. } => &mut fields.week,
            WeekOfMonth => &mut fields.week_of_month,
            DayOfYear { .. } => &mut fields.day_of_year,
            Day => &mut fields.day,
            Weekday { .. } | DayName { .. } => &mut fields.weekday,
            Julian => &mut fields.julian,
            Meridiem { .. } => &mut fields.afternoon,
            Hour12 | Hour24 => &mut fields.hour,
            Minute => &mut fields.minute,
            Second => &mut fields.second,
            SecondOfDay => &mut fields.second_of_day,
            Millisecond => &mut fields.millis,
            Microsecond | Fraction { .. } => &mut fields.micros,
            OffsetMinutes => &mut fields.offset_minutes,
            Quarter | ZoneName | Offset | OffsetHours | Exact => return Ok(()),
        };
        set(slot, value, field)
    }

    fn number(&mut self, field: &Field, fixed: bool) -> Result<i64> {
        let width = match field.pattern {
            Hour12 | Hour24 | OffsetMinutes => 2,
            Millisecond | DayOfYear { .. } => 3,
            Microsecond => 6,
            Fraction { digits } => digits.into(),
            Weekday { .. } => 1,
            _ => field.keyword.len(),
        };
        let (mut value, len) = self.integer(field, width, fixed && field.pattern != YearWithComma)?;
        let scaled = |digits: usize| value * 10_i64.pow(digits.saturating_sub(len) as u32);
        match field.pattern {
            Year { digits, .. } => {
                self.fields.short_year = digits <= 2;
                value = if digits < 4 && len < 4 { complete_year(value) } else { value };
            }
            YearWithComma if take_if(&mut self.rest, |c| c == ',') => {
                let fixed = self.rest.bytes().take_while(u8::is_ascii_digit).count() > 3;
                value = value * 1000 + self.integer(field, 3, fixed)?.0;
            }
            YearWithComma => return Err(invalid(self.text, field)),
            Weekday { iso: true } => value = if value >= 7 { 1 } else { value + 1 },
            Millisecond => value = scaled(3),
            Microsecond => value = scaled(6),
            Fraction { digits } => (value, self.fields.precision) = (scaled(6), Some(digits)),
            OffsetMinutes => _ = self.fields.offset_sign.get_or_insert(1),
            _ => {}
        }
        if field.ordinal.is_some() {
            self.rest = self.rest.char_indices().nth(2).map_or("", |(index, _)| &self.rest[index..]);
        }
        Ok(value)
    }

    fn abbreviation(&mut self, field: &Field, env: &Env) -> Result<()> {
        let letters = self.rest.bytes().take(ABBREVIATION_BYTES_MAX).take_while(u8::is_ascii_alphabetic).count();
        let (len, zone) = (1..=letters)
            .rev()
            .find_map(|len| Some((len, Zone::abbreviated(&self.rest[..len], &env.time_zone)?)))
            .ok_or_else(|| invalid(self.rest, field).detail("Time zone abbreviation is not recognized."))?;
        (self.rest, self.fields.zone, self.fields.offset_sign) = (&self.rest[len..], Some(zone), None);
        Ok(())
    }

    fn offset(&mut self, field: &Field, fixed: bool) -> Result<()> {
        // A minus sign may already have been passed over as a separator.
        let signed = take_if(&mut self.rest, |c| matches!(c, '+' | '-' | ' ')) || self.surplus > 0;
        let negative = signed && self.text[..self.text.len() - self.rest.len()].ends_with('-');
        self.fields.offset_sign = Some(if negative { -1 } else { 1 });
        let hours = self.integer(field, 2, fixed)?.0;
        set(&mut self.fields.offset_hours, hours, field)?;
        if field.pattern != OffsetHours && take_if(&mut self.rest, |c| c == ':') {
            let minutes = self.integer(field, 2, fixed)?.0;
            set(&mut self.fields.offset_minutes, minutes, field)?;
        }
        Ok(())
    }
}
