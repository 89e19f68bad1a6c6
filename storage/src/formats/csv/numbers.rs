//! The spellings of numbers that are recognised without being declared.

use crate::formats::text::seen::Seen;

/// The no-break spaces that may stand between thousands where the decimal mark is a comma.
const GROUP_SPACES: [char; 2] = ['\u{A0}', '\u{202F}'];

/// Full-width forms lie this far above the ASCII characters that they stand for.
const FULL_WIDTH_OFFSET: u32 = '０' as u32 - '0' as u32;

/// No longer text is worth a second look.
const RESPELLED_BYTES_MAX: usize = 128;

pub fn classify(text: &str, has_decimal_commas: bool) -> Option<Seen> {
    plain(text, has_decimal_commas).or_else(|| {
        let (signed, is_in_ledger_style) = with_leading_sign(text)?;
        let kind = plain(&signed, has_decimal_commas).or_else(|| with_comma_groups(&signed))?;
        match kind {
            // A grade or a range may end in a dash, and a footnote's number is in brackets.
            Seen::INT if is_in_ledger_style => text.ends_with(')').then_some(Seen::BRACKETED),
            kind => Some(kind),
        }
    })
}

/// A number of a column with these conventions, spelled as PostgreSQL reads it.
pub fn standard(text: &str, conventions: Seen) -> String {
    let text = with_leading_sign(text).map_or_else(|| text.to_owned(), |(signed, _)| signed);
    if conventions.has(Seen::COMMA) {
        text.replace(|character| character == '.' || GROUP_SPACES.contains(&character), "").replace(',', ".")
    } else if conventions.has(Seen::COMMA_GROUPS) && with_comma_groups(&text).is_some() {
        text.replace(',', "")
    } else {
        text
    }
}

/// The text in ASCII digits with any minus first, and whether it was `(7.25)` or `7.25-`.
fn with_leading_sign(text: &str) -> Option<(String, bool)> {
    let narrow = |character| match character {
        '\u{2212}' => '-',
        '０'..='９' | '－' | '．' | '，' => char::from((u32::from(character) - FULL_WIDTH_OFFSET) as u8),
        other => other,
    };
    let may_be_part = |character| matches!(character, '('..='9' | 'e' | 'E') || GROUP_SPACES.contains(&character);
    if text.len() > RESPELLED_BYTES_MAX || !text.chars().map(narrow).all(may_be_part) {
        return None;
    }
    let text: String = text.chars().map(narrow).collect();
    match text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).or_else(|| text.strip_suffix('-')) {
        Some(magnitude) => Some((format!("-{magnitude}"), true)),
        None => Some((text, false)),
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_whole(text: &str) -> bool {
    is_digits(text) && (text.len() == 1 || !text.starts_with('0'))
}

fn has_groups(text: &str, mark: char) -> bool {
    let Some((first, rest)) = text.split_once(mark) else { return false };
    let is_group = |group: &str| group.len() == 3 && is_digits(group);
    first.len() <= 3 && is_whole(first) && first != "0" && rest.split(mark).all(is_group)
}

fn with_comma_groups(text: &str) -> Option<Seen> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    match unsigned.split_once('.') {
        Some((whole, fraction)) => {
            (has_groups(whole, ',') && is_digits(fraction)).then_some(Seen::POINT | Seen::COMMA_GROUPS)
        }
        None if !has_groups(unsigned, ',') => None,
        None if unsigned.len() <= "123,456".len() => Some(Seen::COMMA_OR_THOUSANDS),
        None => Some(Seen::of_integer(&text.replace(',', "")) | Seen::COMMA_GROUPS),
    }
}

/// Leading zeros, and a plus sign on an integer, say that it is a code or a phone number and not an amount.
fn plain(text: &str, has_decimal_commas: bool) -> Option<Seen> {
    let is_grouped = |text: &str| has_decimal_commas && has_groups(text, '.');
    if has_decimal_commas && text.contains(GROUP_SPACES) {
        let kind = plain(&text.replace(GROUP_SPACES, "."), true).filter(|_| !text.contains('.'))?;
        return kind.has(Seen::COMMA | Seen::POINT_OR_THOUSANDS | Seen::THOUSANDS).then_some(Seen::COMMA);
    }
    if !text.bytes().all(|byte| matches!(byte, b'+'..=b'9' | b'e' | b'E')) {
        return None;
    }
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (mantissa, exponent) =
        unsigned.split_once(['e', 'E']).map_or((unsigned, None), |(left, right)| (left, Some(right)));
    if exponent.is_some() && !text.replace(',', ".").parse().is_ok_and(f64::is_finite) {
        return None;
    }
    match mantissa.split_once(',') {
        Some((whole, fraction)) => {
            (has_decimal_commas && (is_whole(whole) || is_grouped(whole)) && is_digits(fraction)).then_some(Seen::COMMA)
        }
        None if is_whole(mantissa) && exponent.is_some() => Some(Seen::FLOAT),
        None if is_whole(mantissa) => (!text.starts_with('+')).then(|| Seen::of_integer(text)),
        None if is_grouped(mantissa) && exponent.is_none() => {
            Some(if mantissa.len() <= "123.456".len() { Seen::POINT_OR_THOUSANDS } else { Seen::THOUSANDS })
        }
        None => {
            let (whole, fraction) = mantissa.split_once('.')?;
            ((whole.is_empty() || is_whole(whole)) && is_digits(fraction)).then_some(Seen::POINT)
        }
    }
}
