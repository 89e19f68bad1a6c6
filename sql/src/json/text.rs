//! Finds the parts of JSON text that is known to be valid, without reading more than it must.

use std::borrow::Cow;

use crate::{Result, SqlError, error};

/// How many bytes come before the first quote, backslash or control character. Eight are tested at a time.
#[inline]
pub fn plain_len(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7);
    let (words, tail) = bytes.as_chunks();
    for (index, word) in words.iter().map(|word| u64::from_le_bytes(*word)).enumerate() {
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let special = equal(b'"') | equal(b'\\') | below(word, b' ');
        if special != 0 {
            return index * 8 + special.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + tail.iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')).count()
}

/// The length of the string that starts `bytes`, with its quotes.
#[inline]
fn string_len(bytes: &[u8]) -> usize {
    let mut at = 1;
    while let Some(rest) = bytes.get(at..) {
        at += plain_len(rest);
        match bytes.get(at) {
            Some(b'"') => return at + 1,
            Some(b'\\') => at += 2,
            _ => at += 1,
        }
    }
    bytes.len()
}

#[inline]
fn value_len(bytes: &[u8]) -> usize {
    if bytes.first() == Some(&b'"') {
        return string_len(bytes);
    }
    let (mut at, mut depth) = (0, 0);
    while let Some(byte) = bytes.get(at) {
        match byte {
            b',' | b':' | b']' | b'}' | ..=b' ' if depth == 0 => break,
            b'"' => at += string_len(&bytes[at..]) - 1,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    at
}

/// The items of an array, or the keys and values of an object in turn.
pub struct Pieces<'a>(&'a str);

impl<'a> Pieces<'a> {
    /// None unless `text` starts with `bracket`.
    pub fn new(text: &'a str, bracket: char) -> Self {
        Self(text.strip_prefix(bracket).unwrap_or(""))
    }

    /// For an object. A key comes without its quotes, but still escaped.
    pub fn pairs(mut self) -> impl Iterator<Item = (&'a str, &'a str)> {
        std::iter::from_fn(move || Some((string_body(self.next()?)?, self.next()?)))
    }
}

impl<'a> Iterator for Pieces<'a> {
    type Item = &'a str;

    #[inline]
    fn next(&mut self) -> Option<&'a str> {
        let start = self.0.bytes().position(|byte| !matches!(byte, b',' | b':' | ..=b' '))?;
        let (piece, rest) = self.0[start..].split_at(value_len(&self.0.as_bytes()[start..]));
        self.0 = rest;
        (!piece.is_empty()).then_some(piece)
    }
}

/// What lies between the quotes, if the value is a string.
#[inline]
pub fn string_body(text: &str) -> Option<&str> {
    text.strip_prefix('"')?.strip_suffix('"')
}

pub fn invalid(detail: impl Into<String>) -> SqlError {
    error!(INVALID_TEXT_REPRESENTATION, "invalid input syntax for type json").detail(detail)
}

/// Fails on the escapes that `json` lets in but text cannot hold: zero, and half of a surrogate pair.
#[inline]
pub fn unescape(body: &str) -> Result<Cow<'_, str>> {
    if plain_len(body.as_bytes()) == body.len() { Ok(body.into()) } else { unescape_all(body).map(Cow::Owned) }
}

fn unescape_all(body: &str) -> Result<String> {
    let mut string = String::with_capacity(body.len());
    let mut rest = body;
    while let Some(at) = rest.find('\\') {
        string.push_str(&rest[..at]);
        rest = &rest[at..];
        if !rest.starts_with("\\u") {
            let mut chars = rest[1..].chars();
            string.extend(chars.next().map(control_character));
            rest = chars.as_str();
            continue;
        }
        let units = std::iter::from_fn(|| {
            let (digits, after) = rest.strip_prefix("\\u")?.split_at_checked(4)?;
            u16::from_str_radix(digits, 16).ok().inspect(|_| rest = after)
        });
        match char::decode_utf16(units).next() {
            Some(Ok('\0')) => {
                return Err(error!(UNTRANSLATABLE_CHARACTER, "unsupported Unicode escape sequence")
                    .detail("\\u0000 cannot be converted to text."));
            }
            Some(Ok(char)) => string.push(char),
            _ => return Err(invalid("Unicode low surrogate must follow a high surrogate.")),
        }
    }
    Ok(string + rest)
}

/// What a character stands for after a backslash.
pub fn control_character(escaped: char) -> char {
    match escaped {
        'b' => '\x08',
        'f' => '\x0C',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        other => other,
    }
}
