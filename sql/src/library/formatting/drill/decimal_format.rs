//! Java's `DecimalFormat` patterns, such as `#,##0.00;(#)`, in the US locale. Halves round to even.

use std::io::Write;

use super::take_quoted;
use crate::function::Call;
use crate::library::formatting::take_if;
use crate::numeric::Numeric;
use crate::{Datum, Result, SqlError, bail, error};

/// As in Java.
const FRACTION_DIGITS_MAX: usize = 340;

#[derive(Clone, Default, PartialEq)]
struct Affixes {
    prefix: String,
    suffix: String,
}

pub(super) struct DecimalFormat {
    positive: Affixes,
    negative: Affixes,
    /// 100 for a pattern with `%`.
    multiplier: i64,
    whole_min: usize,
    /// The digits from one comma to the next.
    group: Option<usize>,
    fraction_min: usize,
    fraction_max: usize,
    always_point: bool,
    /// The least digits of the exponent, if there is one.
    exponent_min: Option<usize>,
}

/// Takes the text on one side of the digits.
fn take_affix(pattern: &mut &str, multiplier: &mut i64) -> String {
    let mut affix = String::new();
    while let Some(next) = pattern.chars().next().filter(|&next| !"#0,.;".contains(next)) {
        if let Some(text) = take_quoted(pattern) {
            affix += &text;
            continue;
        }
        *multiplier = match next {
            '%' => 100,
            '‰' => 1000,
            _ => *multiplier,
        };
        affix.push(if next == '¤' { '$' } else { next });
        *pattern = &pattern[next.len_utf8()..];
    }
    affix
}

/// Takes all up to a `;`, and gives the affixes, the digits and the exponent's zeros.
fn take_half<'a>(pattern: &mut &'a str, multiplier: &mut i64) -> (Affixes, &'a str, Option<usize>) {
    let prefix = take_affix(pattern, multiplier);
    let digits;
    (digits, *pattern) = pattern.split_at(pattern.find(|c| !"#0,.".contains(c)).unwrap_or(pattern.len()));
    let exponent = take_if(pattern, |c| c == 'E').then(|| (0..).take_while(|_| take_if(pattern, |c| c == '0')).count());
    (Affixes { prefix, suffix: take_affix(pattern, multiplier) }, digits, exponent)
}

impl DecimalFormat {
    pub fn parse(pattern: &str) -> Result<Self> {
        let (mut rest, mut multiplier) = (pattern, 1);
        let (positive, digits, exponent_min) = take_half(&mut rest, &mut multiplier);
        let negative = take_if(&mut rest, |c| c == ';').then(|| take_half(&mut rest, &mut 1).0);
        let negative = negative
            .filter(|negative| *negative != positive && *negative != Affixes::default())
            .unwrap_or_else(|| Affixes { prefix: format!("-{}", positive.prefix), ..positive.clone() });
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        if !rest.is_empty()
            || whole.replace(',', "").contains("0#")
            || whole.ends_with(',')
            || fraction.contains([',', '.'])
            || fraction.contains("#0")
            || exponent_min == Some(0)
        {
            bail!(INVALID_PARAMETER_VALUE, "malformed DecimalFormat pattern \"{pattern}\"");
        }
        if exponent_min.is_some() && whole.len() != 1 {
            return Err(SqlError::unsupported("an exponent with other than one digit before the point"));
        }
        let zeros = |part: &str| part.matches('0').count();
        // With a point and no `0`, Java takes the `#` next to the point for one.
        let implied_zero = zeros(digits) == 0 && digits.contains('.');
        Ok(Self {
            positive,
            negative,
            multiplier,
            whole_min: zeros(whole).max(usize::from(implied_zero && !whole.is_empty())),
            group: whole.rsplit_once(',').map(|(_, last)| last.len()),
            fraction_min: zeros(fraction).max(usize::from(implied_zero && whole.is_empty())).min(fraction.len()),
            fraction_max: fraction.len().min(FRACTION_DIGITS_MAX),
            always_point: digits.ends_with('.') || digits.starts_with('.'),
            exponent_min,
        })
    }

    /// Writes the call's first argument.
    pub fn write(&self, call: &Call, out: &mut Vec<u8>) {
        let places = self.fraction_max;
        let float = |value: f64| match value * self.multiplier as f64 {
            value if self.exponent_min.is_some() => format!("{value:.places$e}"),
            value => format!("{value:.places$}"),
        };
        let text = match call.args[0] {
            Datum::Float(value) => float(value),
            _ => match call.numeric(0) {
                number if self.exponent_min.is_some() || !number.is_finite() => float(number.to_f64()),
                number => {
                    let sign = if number.is_negative() { "-" } else { "" };
                    format!("{sign}{}", round_half_even(&(&number.abs() * &self.multiplier.into()), places as i32))
                }
            },
        };
        let (affixes, text) = text.strip_prefix('-').map_or((&self.positive, &*text), |text| (&self.negative, text));
        if text == "NaN" {
            return out.extend(text.bytes());
        }
        out.extend(affixes.prefix.bytes());
        match text.split_once('e').zip(self.exponent_min) {
            _ if text == "inf" => out.extend("∞".bytes()),
            None => self.write_digits(text, out),
            Some(((mantissa, exponent), width)) => {
                self.write_digits(mantissa, out);
                let (sign, exponent) = exponent.split_at(usize::from(exponent.starts_with('-')));
                write!(out, "E{sign}{}{exponent}", "0".repeat(width.saturating_sub(exponent.len())))
                    .expect("a vector takes all");
            }
        }
        out.extend(affixes.suffix.bytes());
    }

    fn write_digits(&self, text: &str, out: &mut Vec<u8>) {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let whole = whole.trim_start_matches('0');
        let fraction = &fraction[..fraction.trim_end_matches('0').len().max(self.fraction_min).min(fraction.len())];
        let width = whole.len().max(self.whole_min).max(usize::from(fraction.is_empty()));
        for (index, digit) in std::iter::repeat_n(b'0', width - whole.len()).chain(whole.bytes()).enumerate() {
            if index > 0 && self.group.is_some_and(|group| (width - index).is_multiple_of(group)) {
                out.push(b',');
            }
            out.push(digit);
        }
        if self.always_point || !fraction.is_empty() {
            out.push(b'.');
            out.extend(fraction.bytes());
        }
    }

    /// As in Java, whatever follows the suffix is passed over.
    pub fn read(&self, text: &str) -> Result<f64> {
        let with = |affixes: &Affixes, sign: f64| {
            let rest = text.strip_prefix(&affixes.prefix)?;
            let len = rest.find(|c: char| !(c.is_ascii_digit() || c == '.' || c == ',' && self.group.is_some()));
            let (digits, rest) = rest.split_at(len.unwrap_or(rest.len()));
            let number = digits.replace(',', "") + rest;
            let (value, len) = fast_float2::parse_partial::<f64, _>(&number).ok().filter(|_| !digits.is_empty())?;
            let fit = affixes.prefix.len() + affixes.suffix.len();
            number[len..].starts_with(&affixes.suffix).then_some((fit, sign * value / self.multiplier as f64))
        };
        let best =
            [with(&self.positive, 1.0), with(&self.negative, -1.0)].into_iter().flatten().max_by_key(|read| read.0);
        best.map(|read| read.1)
            .ok_or_else(|| error!(INVALID_TEXT_REPRESENTATION, "\"{text}\" does not match the number pattern"))
    }
}

/// For a number that is not negative.
fn round_half_even(number: &Numeric, places: i32) -> Numeric {
    let (up, down) = (number.round(places), number.trunc(places));
    let is_half = &up - number == number - &down;
    if is_half && down.to_string().ends_with(['0', '2', '4', '6', '8']) { down } else { up }
}
