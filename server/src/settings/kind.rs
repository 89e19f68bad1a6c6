//! The kinds of value that settings take, and how each is spelled.

use std::ops::RangeInclusive;

use wimble_sql::io::parse_bool;
use wimble_sql::{Result, SqlError, bail, datetime, error};

/// Largest first, as a duration is shown in the largest unit that divides it.
const TIME_UNITS: [(&str, u64); 5] = [("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000), ("ms", 1)];

pub enum Kind {
    /// Shown as `on` or `off`, or as `true` or `false` if it is one of Drill's options.
    Bool,
    Integer(RangeInclusive<i64>),
    Duration,
    OneOf(&'static [&'static str]),
    Text,
    TimeZone,
    DateStyle,
    Encoding,
    Names,
    /// A setting of this kind that Wimble honours only at this value. It refuses others rather than ignore them.
    Only(&'static Kind, &'static str),
    ReadOnly,
}

impl Kind {
    /// Checks a value, and gives it as `SHOW` prints it.
    pub fn normalize(&self, name: &str, value: &str) -> Result<String> {
        let invalid = || error!(INVALID_PARAMETER_VALUE, "invalid value for parameter \"{name}\": \"{value}\"");
        let refused = |only: &str| {
            SqlError::unsupported(format_args!("{name} = \"{value}\"")).hint(format!("Wimble supports only {only}."))
        };
        Ok(match self {
            Kind::Bool => match (parse_bool(value), super::is_drill_option(name)) {
                (None, _) => bail!(INVALID_PARAMETER_VALUE, "parameter \"{name}\" requires a Boolean value"),
                (Some(on), true) => on.to_string(),
                (Some(on), false) => if on { "on" } else { "off" }.into(),
            },
            Kind::Integer(range) => {
                let number: i64 = value.trim().parse().map_err(|_| invalid())?;
                if !range.contains(&number) {
                    let (min, max) = (range.start(), range.end());
                    bail!(
                        INVALID_PARAMETER_VALUE,
                        "{number} is outside the valid range for parameter \"{name}\" ({min} .. {max})"
                    );
                }
                number.to_string()
            }
            Kind::Duration => {
                let millis = milliseconds(value).ok_or_else(invalid)?;
                let unit = TIME_UNITS.iter().find(|(_, size)| millis > 0 && millis % size == 0);
                unit.map_or("0".into(), |(unit, size)| format!("{}{unit}", millis / size))
            }
            Kind::OneOf(choices) => match choices.iter().find(|choice| choice.eq_ignore_ascii_case(value)) {
                Some(choice) => (*choice).into(),
                None => return Err(invalid().hint(format!("Available values: {}.", choices.join(", ")))),
            },
            Kind::Text => value.into(),
            Kind::TimeZone => time_zone_name(value)?,
            Kind::DateStyle => {
                let words = split_names(value).ok_or_else(invalid)?;
                if !words
                    .iter()
                    .all(|word| ["iso", "mdy", "us", "noneuro", "noneuropean", "default"].contains(&&**word))
                {
                    return Err(refused("\"ISO, MDY\""));
                }
                "ISO, MDY".into()
            }
            Kind::Encoding if is_utf8(value) => "UTF8".into(),
            // It asks for the server's bytes as they are.
            Kind::Encoding if value.eq_ignore_ascii_case("SQL_ASCII") => "SQL_ASCII".into(),
            Kind::Encoding => return Err(refused("UTF8")),
            Kind::Names => split_names(value).map(|_| value.into()).ok_or_else(invalid)?,
            Kind::Only(kind, only) if kind.normalize(name, value)?.eq_ignore_ascii_case(only) => (*only).into(),
            Kind::Only(_, only) => return Err(refused(&format!("\"{only}\""))),
            Kind::ReadOnly => bail!(CANT_CHANGE_RUNTIME_PARAM, "parameter \"{name}\" cannot be changed"),
        })
    }

    /// As `pg_settings.vartype` has it.
    pub fn type_name(&self) -> &'static str {
        match self {
            Kind::Bool => "bool",
            Kind::Integer(_) | Kind::Duration => "integer",
            Kind::OneOf(_) => "enum",
            Kind::Only(kind, _) => kind.type_name(),
            _ => "string",
        }
    }
}

/// A number of hours is shown as the POSIX zone that it stands for, whose sign is the opposite.
fn time_zone_name(value: &str) -> Result<String> {
    let zone = datetime::time_zone(value)?;
    if value.trim().parse::<f64>().is_err() {
        return Ok(zone.iana_name().unwrap_or(value).into());
    }
    let east = zone.to_offset(jiff::Timestamp::UNIX_EPOCH);
    let digits = &east.to_string()[1..];
    Ok(if east.is_negative() { format!("<-{digits}>+{digits}") } else { format!("<+{digits}>-{digits}") })
}

/// Punctuation in an encoding's name means nothing.
pub fn is_utf8(encoding: &str) -> bool {
    matches!(
        encoding.replace(|c: char| !c.is_ascii_alphanumeric(), "").to_ascii_lowercase().as_str(),
        "utf8" | "unicode"
    )
}

/// Reads `1500`, `1.5s` or `2 min`.
pub fn milliseconds(value: &str) -> Option<u64> {
    let (number, unit) = value.split_at(value.find(char::is_alphabetic).unwrap_or(value.len()));
    let size = if unit.is_empty() { 1 } else { TIME_UNITS.iter().find(|(name, _)| *name == unit.trim())?.1 };
    let millis = (number.trim().parse::<f64>().ok()? * size as f64).round();
    (0.0..=f64::from(i32::MAX)).contains(&millis).then_some(millis as u64)
}

/// Reads names with commas between them. Those not in double quotes are folded to lower case.
pub fn split_names(list: &str) -> Option<Vec<String>> {
    let mut names = vec![String::new()];
    let mut quoted = false;
    let mut characters = list.chars().peekable();
    while let Some(character) = characters.next() {
        let name = names.last_mut()?;
        match character {
            '"' if quoted && characters.next_if_eq(&'"').is_some() => name.push('"'),
            '"' => quoted = !quoted,
            _ if quoted => name.push(character),
            ',' => names.push(String::new()),
            _ if character.is_whitespace() => {}
            _ => name.push(character.to_ascii_lowercase()),
        }
    }
    names.retain(|name| !name.is_empty());
    (!quoted).then_some(names)
}
