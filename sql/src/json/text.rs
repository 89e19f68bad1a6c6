//! Finds the parts of JSON text that is known to be valid, without reading more than it must.

use std::borrow::Cow;

use memchr::memchr2;

use crate::{Result, SqlError, error};

/// The length of the string that starts `bytes`, with its quotes.
fn string_len(bytes: &[u8]) -> usize {
    let mut at = 1;
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr2(b'"', b'\\', rest)) {
        if bytes[at + found] == b'"' {
            return at + found + 1;
        }
        at += found + 2;
    }
    bytes.len()
}

fn value_len(bytes: &[u8]) -> usize {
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

    fn next(&mut self) -> Option<&'a str> {
        let start = self.0.bytes().position(|byte| !matches!(byte, b',' | b':' | ..=b' '))?;
        let (piece, rest) = self.0[start..].split_at(value_len(&self.0.as_bytes()[start..]));
        self.0 = rest;
        (!piece.is_empty()).then_some(piece)
    }
}

/// What lies between the quotes, if the value is a string.
pub fn string_body(text: &str) -> Option<&str> {
    text.strip_prefix('"')?.strip_suffix('"')
}

pub fn invalid(detail: impl Into<String>) -> SqlError {
    error!(INVALID_TEXT_REPRESENTATION, "invalid input syntax for type json").detail(detail)
}

/// Fails on the escapes that `json` lets in but text cannot hold: zero, and half of a surrogate pair.
pub fn unescape(body: &str) -> Result<Cow<'_, str>> {
    if !body.contains('\\') {
        return Ok(body.into());
    }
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
    Ok((string + rest).into())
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
